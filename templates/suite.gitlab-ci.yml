# Checks the Ascend kernels of a repository against its base, with no NPU. aicprof's docs/ci.md says how to use it.
aicprof:
  image: python:3.11
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  # None is named AICPROF_*, as a kept result depends on all of those.
  variables:
    SUITE_AICPROF: ./third_party/aicprof  # where pip finds aicprof: a folder, or a git+https:// address
    SUITE_FILE: suite.toml
    SUITE_BASE: ""  # by default the base of the merge request, or the commit before the push
    SUITE_OPTIONS: ""  # more options of `aicprof suite`
    SUITE_PACKAGES: ""  # more arguments of `pip install`
    GIT_SUBMODULE_STRATEGY: recursive
  cache:
    key: $CI_JOB_NAME_SLUG
    paths: [.aicprof-cache/]
    when: always
  script:
    - |
      set -eo pipefail
      # Builds are kept for the installation at one path, so every job uses the same.
      venv=${TMPDIR:-/tmp}/aicprof-venv
      wanted="${SUITE_AICPROF}[cpp]"
      if [[ $SUITE_AICPROF == *://* ]]; then wanted="aicprof[cpp] @ $SUITE_AICPROF"; fi
      read -r -a packages <<< "${SUITE_PACKAGES//$'\n'/ }"
      python -m venv --clear "$venv"
      "$venv/bin/pip" install --quiet "$wanted" "${packages[@]}"
    - |
      export AICPROF_CACHE=$CI_PROJECT_DIR/.aicprof-cache/builds ZIG_GLOBAL_CACHE_DIR=$CI_PROJECT_DIR/.aicprof-cache/zig
      report=$CI_PROJECT_DIR/aicprof-report
      rm -rf "$report"
      mkdir -p "$report"

      read -r -a options <<< "${SUITE_OPTIONS//$'\n'/ }"
      # Only a pipeline on the result of a merge has the first of GitLab's variables.
      base=${SUITE_BASE:-${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-${CI_MERGE_REQUEST_DIFF_BASE_SHA:-$CI_COMMIT_BEFORE_SHA}}}
      if [[ ! $base =~ ^0*$ ]]; then  # the first push of a branch has zeros
        if ! git rev-parse --quiet --verify --end-of-options "$base^{commit}" > /dev/null; then
          depth=()
          if [[ $(git rev-parse --is-shallow-repository) == true ]]; then depth=(--depth=1); fi
          git fetch --quiet --no-tags "${depth[@]}" --end-of-options origin "${base#origin/}"
          base=$(git rev-parse FETCH_HEAD)
        fi
        options+=("--base=$base")
      fi

      "$venv/bin/aicprof" suite "${options[@]}" --format markdown -o "$report/site" \
        --junit "$report/junit.xml" --sarif "$report/suite.sarif" -- "$SUITE_FILE" |
        tee "$report/summary.md"
  artifacts:
    when: always
    paths: [aicprof-report/]
    reports:
      junit: aicprof-report/junit.xml
