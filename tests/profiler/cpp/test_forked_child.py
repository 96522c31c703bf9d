"""A command forks its child, where the Python API starts a new interpreter."""

import subprocess
import sys

import pytest

import aicprof
from aicprof.profiler.base import progress
from aicprof.profiler.base.zig import cache_folder
from tests.profiler.cpp.rig import write_program

pytestmark = pytest.mark.usefixtures("folder")

# The API runs in a process of its own, as an earlier test may have made this one a command's.
API = "import aicprof; print(aicprof.render(aicprof.run('k.asc'), 'json'), end='')"
COMMAND = [sys.executable, "-m", "aicprof", "run", "k.asc", "--format", "json"]
KERNEL = "LocalTensor<float> x(TPosition::VECCALC, 0, 64); Fill(x);"
HEAD = "__aicore__ inline void Fill(LocalTensor<float> x) { Duplicate(x, 1.0f, 64); }"
MAIN = "k<<<1>>>(); if (getchar() == '!') *static_cast<volatile int*>(nullptr) = 1;"


def output_of(command, given=""):
    return subprocess.run(command, input=given, capture_output=True, text=True, check=False)


@pytest.fixture(autouse=True)
def _program(folder):
    write_program(KERNEL, MAIN, HEAD)


def test_both_give_the_same_analysis():
    forked = output_of(COMMAND)
    assert (forked.returncode, forked.stdout) == (0, output_of([sys.executable, "-c", API]).stdout)


def test_the_program_reads_the_commands_input_and_its_crash_is_one_message():
    crashed = output_of(COMMAND, given="!")
    assert crashed.stderr == "error: k.asc:7: the program crashed (SIGSEGV): it used a null pointer\n"


def test_a_second_run_reads_no_debug_information_even_after_a_row_was_cut_short():
    first = output_of(COMMAND)
    latest = max(cache_folder().glob("*.lines"), key=lambda file: file.stat().st_mtime)
    with latest.open("a") as rows:
        rows.write('\n[12, [["k.a')
    without_reader = "import sys; sys.modules['elftools.elf.elffile'] = None; import aicprof.__main__"
    second = output_of([sys.executable, "-c", without_reader, *COMMAND[3:]])
    assert "k.asc:3" in first.stdout
    assert (second.stdout, second.stderr) == (first.stdout, "")


def test_the_blocks_that_the_child_has_recorded_are_shown(monkeypatch):
    heard = []
    monkeypatch.setattr(progress, "listeners", [lambda *call: heard.append(call)])
    aicprof.run(write_program("usleep(400'000);", "k<<<3>>>();", "\n#include <unistd.h>"))
    assert {(done, total) for step, done, total in heard if step == "recording k"} <= {(1, 3), (2, 3)}
    assert any(step == "recording k" for step, _, _ in heard)
