import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from aicprof.commands.main import main

KERNEL = """\
import numpy as np
from aicprof import ascendc as ac

@ac.kernel
def fill(y, size):
    local = ac.TPipe().buffer(ac.VECOUT, size, y.dtype)
    ac.duplicate(local, 1, 64); ac.pipe_barrier(ac.PIPE_ALL)
    ac.data_copy(y, local, 64)

def main(size=64, expect=1.0, label="x", loud=False):
    y = np.zeros(64, np.float32)
    fill[1](y, size)
    print(label, loud)
    np.testing.assert_array_equal(y, expect)
"""


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("fill.py").write_text(KERNEL)
    return lambda line: CliRunner().invoke(main, line, catch_exceptions=False)


def test_run_then_diff_and_gate(cli):
    assert cli("run gelu -D buffers=1 -o single.json").exit_code == 0
    assert cli("run gelu -D buffers=2 -o double.json.gz --html double.html").exit_code == 0
    assert cli("diff single.json double.json.gz --fail-if 'duration_us>+5%'").exit_code == 0
    slower = cli(
        "diff double.json.gz single.json --fail-if 'duration_us>+5%' --junit gate.xml --html "
        "d.html --format json"
    )
    assert (slower.exit_code, json.loads(slower.stdout)["gate"]["passed"]) == (1, False)
    assert "duration_us went from" in ElementTree.parse("gate.xml").find(".//failure").get("message")
    assert "FAILED" in Path("d.html").read_text()


def test_analyze_of_a_saved_trace_prints_what_run_printed(cli):
    printed = cli("run softmax -o trace.json --format json").stdout
    assert cli("analyze trace.json --format json").stdout == printed


def test_the_kernels_own_printing_goes_to_stderr_and_defines_take_their_defaults_type(cli):
    result = cli("run fill.py -D label=007 -D loud=true -D size=0x80 --format json")
    assert "007 True" in result.stderr
    assert json.loads(result.stdout)["source"]["params"]["size"] == "128"


@pytest.mark.parametrize(
    ("line", "status", "phrase"),
    [
        ("run fill.py -D size=99999", 1, "fill.py:6: UB overflows"),
        ("run fill.py -D size=8", 1, "fill.py:7: dst is out of bounds"),
        ("run fill.py -D expect=2", 1, "fill.py:14: wrong result"),
        ("run fill.py --fail-if 'duration_us>0'", 1, "gate failed"),
        ("run fill.py --fail-if 'aic_mte2_ratio>0.9'", 2, "no Cube core ran"),
        ("run fill.py -D tile=8", 2, "it takes size, expect"),
        ("run fill.py -D size=big", 2, "size=big is not a valid int"),
        ("run fill.py -D size", 2, "-D size=VALUE"),
        ("run fill.py --chip 999", 2, "910b1"),
        ("run fill.py -o fill.py", 2, "would be overwritten"),
        ("run fill.py -o fill.py/trace.json", 2, "cannot write"),
        ("run softmax -D cols=100", 2, "multiple of 64"),
        ("run absent.py", 2, "does not exist"),
        ("analyze absent", 2, "does not exist"),
        ("analyze fill.py", 2, "use aicprof run"),
        ("examples absent", 2, "gelu"),
    ],
)
def test_a_failure_is_one_message_and_its_exit_status(cli, line, status, phrase):
    result = cli(line)
    assert result.exit_code == status
    assert phrase in result.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("def main(:", "k.py:1"),
        ("x = 1", "has no main()"),
        ("def main(): pass", "launched no kernel"),
        ("import absent", "k.py:1: ModuleNotFound"),
    ],
)
def test_a_file_that_is_no_kernel_is_bad_input(cli, text, phrase):
    Path("k.py").write_text(text)
    result = cli("run k.py")
    assert (result.exit_code, phrase in result.stderr) == (2, True)


def test_a_failed_run_leaves_the_old_output_alone(cli):
    Path("trace.json").write_text("old")
    assert cli("run fill.py -D size=8 -o trace.json").exit_code == 1
    assert Path("trace.json").read_text() == "old"


def test_a_printed_example_and_a_printed_chip_run_as_files(cli):
    assert {"add", "gelu", "flash_attention", "triton_softmax"} <= set(cli("examples").stdout.split())
    assert "910b1" in cli("chips").stdout
    Path("mine.py").write_text(cli("examples add").stdout)
    Path("mine.toml").write_text(cli("chips 910b1").stdout)
    own, builtin = (
        json.loads(cli(f"run {arguments} --format json").stdout)
        for arguments in ("mine.py --chip mine.toml", "add")
    )
    assert own["metrics"] == builtin["metrics"]


def test_a_users_own_profiler_and_reports_are_theirs(cli):
    Path("profiler.py").write_text("OWN = 1")
    Path("reports").mkdir()
    Path("reports/__init__.py").write_text("OWN = 2")
    Path("fill.py").write_text(f"import profiler, reports\nassert profiler.OWN + reports.OWN == 3\n{KERNEL}")
    subprocess.run(
        [sys.executable, "-m", "aicprof", "run", "fill.py", "--html", "reports/a.html"],
        check=True,
        capture_output=True,
    )
    assert Path("reports/a.html").exists()


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "aicprof", "--help"]
    imported = {
        line.split("|")[-1].strip()
        for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "click" in imported
    assert imported.isdisjoint({"numpy", "pandas", "bokeh"})
