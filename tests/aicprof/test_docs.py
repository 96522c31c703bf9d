"""The manual's commands and programs run as they are written."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import aicprof
from aicprof import ascendc
from aicprof.commands.main import main
from tests.rig import ROOT


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "README.zh-CN.md",
        *(f"docs/{each}.md" for each in ("tutorial", "tuning", "checklist", "report", "host", "ci")),
        *(
            f"docs/{each}.md"
            for each in ("accuracy", "chips", "commands", "matmul", "ascend-c", "performance", "patch")
        ),
    ],
)
def test_a_pages_commands_succeed_and_print_the_times_that_it_quotes(folder, page):
    commands, printed = re.findall(r"(?m)(?:^|/)aicprof (.*)", "".join(blocks(page, "sh"))), ""
    for command in commands:
        arguments, _, target = command.partition(" > ")
        result = CliRunner().invoke(main, shlex.split(arguments, comments=True), catch_exceptions=False)
        assert result.exit_code == 0, command
        if target:
            Path(target.split()[0]).write_text(result.stdout)
        printed += result.stdout
    assert {path.name for path in folder.glob("*.html")} == set(re.findall(r"\w+\.html", " ".join(commands)))
    assert [
        each for each in re.findall(r"\*\*([\d.]+ µs)\*\*", (ROOT / page).read_text()) if each not in printed
    ] == []


def test_the_ascend_c_page_lists_only_calls_that_the_headers_have():
    page = (ROOT / "docs/ascend-c.md").read_text().split("## Supported")[1]
    headers = "".join(path.read_text() for path in (ROOT / "profiler/cpp/include").rglob("*.h"))
    supported, lacking = (set(re.findall(r"`([A-Za-z]\w+)`", part)) for part in page.split("\n## ")[:2])
    known = set(re.findall(r"\w+", headers))
    assert supported - known == set()
    assert lacking & known == {"CO2", "DataCopy"}


def test_ci_calls_the_readmes_test_command():
    assert blocks("README.md", "sh")[1].strip() in (ROOT / ".ci/run").read_text()


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(*blocks("docs/python.md", "python"), {})
    assert "less time" in Path("diff.html").read_text()


@pytest.mark.parametrize(("page", "name"), [("trace-format", "busy_ps"), ("library", "y")])
def test_a_pages_program_runs(folder, page, name):
    exec(*blocks(f"docs/{page}.md", "python"), made := {})
    assert made[name].sum() > 0


def test_the_chip_page_gives_a_chip_that_runs(tmp_path):
    (tmp_path / "own.toml").write_text(*blocks("docs/chips.md", "toml"))
    assert aicprof.run("gelu", chip=tmp_path / "own.toml").source.chip == "own"


def test_the_kernel_page_runs_and_names_every_call(tmp_path):
    (tmp_path / "double.py").write_text(blocks("docs/kernels.md", "python")[0])
    assert aicprof.run(tmp_path / "double.py").counters.gm_bytes.sum() == 2 * 4 << 18
    page = "".join((ROOT / "docs" / each).read_text() for each in ("kernels.md", "vector-operations.md"))
    calls = [name for name in ascendc.__all__ if name.islower() and callable(getattr(ascendc, name))]
    assert [name for name in calls if name.removesuffix("_max").removesuffix("_min") not in page] == []
