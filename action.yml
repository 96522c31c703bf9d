name: aicprof suite
description: Check the Ascend kernels of a repository against its base, with no NPU.

inputs:
  suite:
    description: The suite's TOML file.
    default: suite.toml
  base:
    description: The git revision to compare with. If it is empty, rules about a change are not judged.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
  options:
    description: More options of `aicprof suite`, with spaces between them.
    default: ""
  packages:
    description: More arguments of `pip install`, for the packages that a reference imports.
    default: ""
  python-version:
    description: The Python for aicprof. The job's own Python stays as it is.
    default: "3.11"
  name:
    description: The name of the artifact and of the cache. Give each use in a workflow its own.
    default: aicprof

outputs:
  report:
    description: The folder with site/, summary.md, junit.xml and suite.sarif.
    value: ${{ steps.suite.outputs.report }}

# Inputs reach the scripts only as variables. None is named AICPROF_*, as a kept result depends on all of those.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - name: Install aicprof
      shell: bash
      env:
        SUITE_PYTHON: ${{ steps.python.outputs.python-path }}
        SUITE_PACKAGES: ${{ inputs.packages }}
      run: |
        # Builds are kept for the installation at one path, so every job uses the same.
        read -r -a packages <<< "${SUITE_PACKAGES//$'\n'/ }"
        "$SUITE_PYTHON" -m venv --clear "$RUNNER_TEMP/aicprof/venv"
        "$RUNNER_TEMP/aicprof/venv/bin/pip" install --quiet "${GITHUB_ACTION_PATH}[cpp]" "${packages[@]}"

    - uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/aicprof/cache
        key: aicprof/${{ inputs.name }}/${{ runner.arch }}/${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: aicprof/${{ inputs.name }}/${{ runner.arch }}/

    - id: suite
      name: Run the suite
      shell: bash
      env:
        SUITE_FILE: ${{ inputs.suite }}
        SUITE_BASE: ${{ inputs.base }}
        SUITE_OPTIONS: ${{ inputs.options }}
      run: |
        own=$RUNNER_TEMP/aicprof
        export AICPROF_CACHE=$own/cache/builds ZIG_GLOBAL_CACHE_DIR=$own/cache/zig
        report=$own/report
        rm -rf "$report"
        mkdir -p "$report"
        echo "report=$report" >> "$GITHUB_OUTPUT"

        read -r -a options <<< "${SUITE_OPTIONS//$'\n'/ }"
        base=$SUITE_BASE
        if [[ ! $base =~ ^0*$ ]]; then  # the first push of a branch has zeros
          if ! git rev-parse --quiet --verify --end-of-options "$base^{commit}" > /dev/null; then
            depth=()
            if [[ $(git rev-parse --is-shallow-repository) == true ]]; then depth=(--depth=1); fi
            git fetch --quiet --no-tags "${depth[@]}" --end-of-options origin "${base#origin/}"
            base=$(git rev-parse FETCH_HEAD)
          fi
          options+=("--base=$base")
        fi

        "$own/venv/bin/aicprof" suite "${options[@]}" --format markdown -o "$report/site" \
          --junit "$report/junit.xml" --sarif "$report/suite.sarif" -- "$SUITE_FILE" |
          tee "$report/summary.md" | tee -a "$GITHUB_STEP_SUMMARY"

    - if: always() && steps.suite.outputs.report
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/aicprof/cache
        key: aicprof/${{ inputs.name }}/${{ runner.arch }}/${{ github.run_id }}-${{ github.run_attempt }}

    - if: always() && steps.suite.outputs.report
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.name }}
        path: ${{ steps.suite.outputs.report }}
        overwrite: true
