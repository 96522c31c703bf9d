"""The gate as a project uses it."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import aicprof
from aicprof.cli import main
from aicprof.examples import example_files
from tests.aicprof.test_docs import blocks
from tests.analyzers.test_diff import timed


@pytest.mark.parametrize(("workflow", "buffers", "status"), [(0, 1, 1), (1, 3, 0)], ids=["GitHub", "GitLab"])
def test_the_documented_workflows_compare_a_branch_with_its_base(folder, workflow, buffers, status):
    text = example_files()["gelu"].read_text()
    (folder / "kernel.py").write_text(text)
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@example.org commit -qm base"
    subprocess.run(commit, shell=True, check=True)
    (folder / "kernel.py").write_text(text.replace("buffers: int = 2", f"buffers: int = {buffers}"))
    commands = re.findall(r"(?m)^[ -]+((?:git|aicprof) .*)", blocks("docs/ci.md", "yaml")[workflow])
    names = {"BASE": "HEAD", "CI_MERGE_REQUEST_DIFF_BASE_SHA": "HEAD", "GITHUB_STEP_SUMMARY": "summary.md"}
    environment = os.environ | names | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    job = subprocess.run(
        ["bash", "-ec", "\n".join(commands)], env=environment, capture_output=True, check=False
    )
    assert (job.returncode, (folder / "diff.html").is_file(), b"\x1b" in job.stdout + job.stderr) == (
        status,
        True,
        False,
    )
    assert workflow or "1 kernel regressed: gelu" in (folder / "summary.md").read_text()


def test_rules_and_budgets_come_from_pyproject_where_they_apply(folder):
    def gate(*arguments):
        result = CliRunner().invoke(main, ["run", *arguments, "--format", "json"])
        return result.exit_code, [each["rule"] for each in json.loads(result.stdout)["gate"]["rules"]]

    (folder / "pyproject.toml").write_text(*blocks("docs/ci.md", "toml"))
    assert gate("add") == (0, ["races=fail", "add:duration_us>8"])
    assert gate("add", "-D", "buffers=1") == (1, ["races=fail", "add:duration_us>8"])
    assert gate("add", "-D", "buffers=1", "--no-config") == (0, [])
    (folder / "pyproject.toml").write_text("[tool.aicprof]\nfail_if = []")
    result = CliRunner().invoke(main, ["run", "add"])
    assert (result.exit_code, "unknown field `fail_if`" in result.stderr) == (2, True)


def test_markdown_fits_a_comment_whatever_the_profile():
    profile = timed(**{f"{'|' * 5000}{index}": [1 + index] for index in range(300)})
    text = aicprof.render(profile, "markdown", gate=aicprof.gate(profile, *["duration_us>1"] * 3000))
    assert len(text) < 65_536
    assert "too long for a comment" in text
