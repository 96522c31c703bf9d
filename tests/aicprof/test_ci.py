"""The gate as a project uses it."""

import json

from click.testing import CliRunner

import aicprof
from aicprof.commands.main import main
from tests.aicprof.test_docs import blocks
from tests.analyzers.changes.test_diff import timed


def test_rules_and_budgets_come_from_pyproject_where_they_apply(folder):
    def gate(*arguments):
        result = CliRunner().invoke(main, ["run", *arguments, "--format", "json"])
        return result.exit_code, [outcome["rule"] for outcome in json.loads(result.stdout)["gate"]["rules"]]

    (folder / "pyproject.toml").write_text(*blocks("docs/ci.md", "toml"))
    assert gate("add") == (0, ["races=fail", "add:duration_us>14"])
    assert gate("add", "-D", "buffers=1") == (1, ["races=fail", "add:duration_us>14"])
    assert gate("add", "-D", "buffers=1", "--no-config") == (0, [])
    (folder / "pyproject.toml").write_text("[tool.aicprof]\nfail_if = []")
    result = CliRunner().invoke(main, ["run", "add"])
    assert (result.exit_code, "unknown field `fail_if`" in result.stderr) == (2, True)


def test_markdown_fits_a_comment_whatever_the_profile():
    profile = timed(**{f"{'|' * 5000}{index}": [1 + index] for index in range(300)})
    text = aicprof.render(profile, "markdown", gate=aicprof.gate(profile, *["duration_us>1"] * 3000))
    assert len(text) < 65_536
    assert "too long for a comment" in text
