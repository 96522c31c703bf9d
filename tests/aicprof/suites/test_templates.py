"""action.yml and the GitLab template. Their scripts run as they are written, with a stand-in for pip."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from aicprof.examples import example_files
from aicprof.profiler.cpp.toolchain import compiler
from aicprof.suites import installation
from aicprof.suites.file import read_suite
from tests.aicprof.test_docs import blocks
from tests.rig import ROOT

ACTION, TEMPLATE = ROOT / "action.yml", ROOT / "templates/suite.gitlab-ci.yml"
SUITE_FILE = "my $(touch pasted) suite.toml"
SUITE = """fail-if = ["regressions>0"]
[[case]]
name = "gelu"
run = ["kernels/gelu.py", "-D", "n=65536", "-D", "cores=2", "--no-price"]
"""
# It stands for `python -m venv --clear FOLDER`.
PYTHON = f"""#!/bin/bash
mkdir -p "$4/bin"
printf '#!/bin/bash\\nprintf "%%s\\\\n" "$@" > "$TMPDIR/installed"' > "$4/bin/pip"
echo 'exec {shlex.quote(sys.executable)} -P -m aicprof "$@"' | cat <(echo '#!/bin/sh') - > "$4/bin/aicprof"
chmod +x "$4"/bin/*
"""


def on_github(temporary, checkout, base):
    action = yaml.safe_load(ACTION.read_text())
    inputs = {name: value["default"] for name, value in action["inputs"].items()}
    inputs |= {
        "suite": SUITE_FILE,
        "base": base,
        "packages": "torch\nscipy>=1",
        "options": f"--history {temporary}/aicprof/cache/history.jsonl",
    }
    context = {f"inputs.{name}": value for name, value in inputs.items()}
    context["steps.python.outputs.python-path"] = str(temporary / "python")
    runner = {
        "RUNNER_TEMP": temporary,
        "GITHUB_ACTION_PATH": "./third_party/aicprof",
        "GITHUB_OUTPUT": temporary / "outputs",
        "GITHUB_STEP_SUMMARY": temporary / "summary",
    }
    steps = [
        (step["run"], runner | {name: context[value.strip("${} ")] for name, value in step["env"].items()})
        for step in action["runs"]["steps"]
        if "run" in step
    ]
    (cache,) = {step["with"]["path"] for step in action["runs"]["steps"] if "/cache/" in step.get("uses", "")}
    return steps, Path(cache.replace("${{ runner.temp }}", str(temporary))), temporary / "aicprof/report"


def on_gitlab(temporary, checkout, base):
    job = yaml.safe_load(TEMPLATE.read_text())["aicprof"]
    given = {
        "SUITE_FILE": SUITE_FILE,
        "SUITE_PACKAGES": "torch scipy>=1",
        "SUITE_OPTIONS": "--history .aicprof-cache/history.jsonl",
    }
    runner = {"CI_PROJECT_DIR": checkout, "CI_MERGE_REQUEST_DIFF_BASE_SHA": base}
    steps = [("\n".join(job["script"]), job["variables"] | given | runner)]
    return steps, checkout / job["cache"]["paths"][0], checkout / job["artifacts"]["paths"][0]


@pytest.mark.parametrize("system", [on_github, on_gitlab])
def test_a_job_keeps_its_results_and_its_report_of_a_regression(repository, tmp_path_factory, system):
    temporary = tmp_path_factory.mktemp("runner")
    checkout = temporary / "a checkout"
    (temporary / "python").write_text(PYTHON)
    (temporary / "python").chmod(0o755)
    common = {"PATH": f"{temporary}:{os.environ['PATH']}", "TMPDIR": temporary, "PYTHONPATH": ROOT}

    def job(base):
        steps, cache, report = system(temporary, checkout, base)
        for script, variables in steps:
            done = subprocess.run(
                ["bash", "-eo", "pipefail", "-c", script],
                cwd=checkout,
                env=os.environ | common | variables,
                capture_output=True,
                text=True,
                check=False,
            )
        return done, cache, report

    repository.write({"kernels/gelu.py": example_files()["gelu"].read_text(), SUITE_FILE: SUITE})
    repository.commit()
    base = repository.git("rev-parse", "HEAD").strip()
    repository.git("clone", "-q", "--depth=1", repository.folder.as_uri(), checkout)
    first, cache, report = job("0" * 40)
    assert (first.returncode, "--base was not given" in first.stdout) == (0, True), first.stderr
    wanted = ["install", "--quiet", "./third_party/aicprof[cpp]", "torch", "scipy>=1"]
    assert (temporary / "installed").read_text().split() == wanted
    assert any(cache.glob("builds/suites/*.run"))

    repository.replace("kernels/gelu.py", "buffers: int = 2", "buffers: int = 1")
    repository.commit()
    fresh = f"rm -rf .git && git clone -qn --depth=1 {repository.folder.as_uri()} new && mv new/.git ."
    subprocess.run(f"{fresh} && git reset -q --hard", shell=True, cwd=checkout, check=True)
    second, _, _ = job(base)  # which this clone lacks
    assert second.returncode == 1, second.stderr
    assert ("running, 1 of 1" in second.stderr, "running the base" in second.stderr) == (True, False)
    assert "regressed" in (report / "summary.md").read_text()
    assert "<failure" in (report / "junit.xml").read_text()
    results = json.loads((report / "suite.sarif").read_text())["runs"][0]["results"]
    assert "regressions>0" in [result["ruleId"] for result in results]
    assert "gelu" in (report / "site/index.html").read_text()
    assert len((cache / "history.jsonl").read_text().splitlines()) == 2
    if system is on_github:
        assert (temporary / "summary").read_text() == first.stdout + second.stdout
        assert (temporary / "outputs").read_text().endswith(f"report={report}\n")

    unknown, _, _ = job("--upload-pack=touch pasted")
    assert (unknown.returncode != 0, [*report.iterdir()]) == (True, [])
    assert not (checkout / "pasted").exists()


def test_no_expression_stands_in_a_script_and_a_failure_keeps_the_cache_and_the_report():
    steps = yaml.safe_load(ACTION.read_text())["runs"]["steps"]
    assert [step for step in steps if "${{" in step.get("run", "")] == []
    kept = [step["uses"].partition("@")[0] for step in steps if step.get("if", "").startswith("always()")]
    assert kept == ["actions/cache/save", "actions/upload-artifact"]
    job = yaml.safe_load(TEMPLATE.read_text())["aicprof"]
    assert (job["cache"]["when"], job["artifacts"]["when"]) == ("always", "always")


@pytest.mark.parametrize(
    ("schema", "files"),
    [
        ("github-actions", [ACTION]),
        ("github-workflows", ["0.yml"]),
        ("gitlab-ci", [TEMPLATE, "1.yml"]),
    ],
)
def test_the_templates_and_their_documented_use_fit_the_schemas(folder, schema, files):
    for number, text in enumerate(blocks("docs/ci.md", "yaml")):
        (folder / f"{number}.yml").write_text(text)
    command = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", f"vendor.{schema}", *files]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_page_names_each_input_and_variable():
    names = [*yaml.safe_load(ACTION.read_text())["inputs"], *re.findall(r"SUITE_\w+", TEMPLATE.read_text())]
    assert [name for name in names if f"`{name}`" not in (ROOT / "docs/ci.md").read_text()] == []


def test_results_and_builds_outlive_a_new_installation_of_the_same_versions(folder, monkeypatch):
    monkeypatch.setattr(compiler, "ZIG", folder / "ziglang/zig")
    monkeypatch.setattr(installation, "_PACKAGE", folder / "aicprof")
    monkeypatch.setattr(sys, "path", [str(folder), *sys.path])

    def identities(version, time_s):
        for old in folder.glob("*.dist-info"):
            old.rmdir()
        (folder / f"ziglang-{version}.dist-info").mkdir()
        for path in (compiler.ZIG, folder / "aicprof/a.py", folder / f"aicprof/__pycache__/{time_s}.pyc"):
            path.parent.mkdir(exist_ok=True)
            path.write_text("content")
            os.utime(path, (time_s, time_s))
        return compiler.zig_identity(), installation.fingerprint.__wrapped__()

    first = identities("1.0", 1000)
    assert identities("1.0", 2000) == first
    assert set(identities("1.1", 1000)).isdisjoint(first)


def test_the_projects_own_suite_has_each_example_by_its_path():
    path = ROOT / ".ci/suite.toml"
    kernels = [
        (path.parent / case.arguments[0]).resolve() for case in read_suite(path, path.read_text()).cases
    ]
    assert sorted(kernels) == sorted(file.resolve() for file in example_files().values())
