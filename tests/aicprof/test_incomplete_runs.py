"""No gate passes on a run whose host stopped early."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import aicprof
from tests.aicprof.test_gates import command
from tests.profiler.cpp.rig import write_program

pytestmark = pytest.mark.usefixtures("folder")

HOST = """import sys
import numpy as np
from aicprof import ascendc as ac

def fill(y):
    ones = ac.LocalTensor(ac.VECCALC, 0, 8, y.dtype)
    ac.data_copy(ones, y, 8), ac.pipe_barrier(ac.PIPE_ALL), ac.adds(ones, ones, 1, 8)
    ac.pipe_barrier(ac.PIPE_ALL)
    ac.data_copy(y, ones, 8)

def later(y):
    fill(y)

first, second = ac.kernel(fill), ac.kernel(later)

def main(twice=True):
    y = np.zeros(8, np.float32)
    first[1](y)
    {}
    if twice:
        second[1](y)
"""


def write_host(check):
    Path("k.py").write_text(HOST.format(check.replace("\n", "\n    ")))


@pytest.mark.parametrize(
    "check",
    [
        "assert y.all()",
        "if not y.all(): sys.exit('wrong')",
        "if not y.all(): sys.exit()",
        "if not y.all(): return 1",
        "if not y.all(): return",
        "twice = y.all()",
        "for _ in range(3):\n    second[1](y)\n    if not y.all(): break\ntwice = False",
    ],
)
def test_a_host_that_stops_at_results_which_were_not_computed_passes_no_gate(check):
    write_host(check)
    assert (
        command("run", "k.py", "-o", "whole.json", "--no-price", "--fail-if", "duration_us>99").exit_code == 0
    )
    result = command("run", "k.py", "--no-data", "--no-price", "-o", "cut.json")
    assert (result.exit_code, "This run is incomplete" in result.stderr) == (0, True)
    assert "incomplete" in result.stdout
    for arguments in (
        ("analyze", "cut.json", "--fail-if", "duration_us>99"),
        ("diff", "whole.json", "cut.json", "--fail-if", "duration_us>+5%"),
        ("diff", "cut.json", "cut.json", "--fail-if", "regressions>0"),
    ):
        result = command(*arguments, "--no-price")
        assert (result.exit_code, "is incomplete" in result.stderr.splitlines()[-1]) == (2, True)


@pytest.mark.parametrize("check", ["assert not ac.has_data() or y.all()", "twice = False"])
def test_a_host_that_does_not_depend_on_its_results_is_complete_without_data(check):
    write_host(check)
    assert aicprof.run("k.py", data=False).source.incomplete == ()


def test_the_budget_of_a_kernel_that_was_not_reached_is_not_skipped():
    write_host("assert y.all()")
    Path("pyproject.toml").write_text("[tool.aicprof]\nbudgets-us = { later = 99 }")
    assert [command("run", "k.py", *options).exit_code for options in ([], ["--no-data"])] == [0, 2]


@pytest.mark.parametrize("to", ["perfetto", "msprof"])
def test_an_export_is_as_incomplete_as_its_trace(to):
    write_host("assert y.all()")
    profile = aicprof.run("k.py", data=False)
    assert (
        aicprof.load(aicprof.export(profile, to, "out.json")).source.incomplete == profile.source.incomplete
    )


def test_tune_says_that_its_trials_are_incomplete():
    write_host("assert y.all()")
    assert "is incomplete" in command("tune", "k.py", "--vary", "twice=0,1", "--no-data").stdout


def test_a_status_that_main_returns_is_a_wrong_result():
    write_host("return 3")
    with pytest.raises(aicprof.KernelError, match="exited with 3"):
        aicprof.run("k.py")


def test_a_launch_whose_error_the_host_catches_is_missing():
    write_host("try: second[1](y[:1])\nexcept Exception: pass")
    (note,) = aicprof.run("k.py").source.incomplete
    assert "k.py:19" in note


def test_a_profiled_script_that_fails_leaves_an_incomplete_trace():
    write_host("assert not y.any()")
    Path("raising.py").write_text("import k\nk.main()")
    subprocess.run(
        [sys.executable, "raising.py"], env=os.environ | {"PROFILING_MODE": "true"}, capture_output=True
    )
    assert aicprof.load("profiling_result/trace.json").source.incomplete
    Path("exiting.py").write_text("import k\nk.first[1](k.np.zeros(8, 'float32'))\nraise SystemExit(1)")
    assert command(f"--application={sys.executable} exiting.py", "--output=out").exit_code == 1
    assert aicprof.load("out/trace.json").source.incomplete


def test_a_cpp_host_that_stops_at_its_check_is_incomplete_whatever_its_status():
    kernel = """__global__ __vector__ void fill(float* y) {
        LocalTensor<float> ones(TPosition::VECCALC, 0, 8); GlobalTensor<float> all; all.SetGlobalBuffer(y);
        DataCopy(ones, all, 8); PipeBarrier<PIPE_ALL>();
        Adds(ones, ones, 1.0f, 8); PipeBarrier<PIPE_ALL>(); DataCopy(all, ones, 8); }"""
    host = """float *y, got; aclrtMalloc((void**)&y, 32, ACL_MEM_MALLOC_HUGE_FIRST);
        fill<<<1>>>(y); aclrtSynchronizeDevice(); aclrtMemcpy(&got, 4, y, 4, ACL_MEMCPY_DEVICE_TO_HOST);
        if (const char* status = getenv("STATUS"); status && got != 1) return atoi(status);
        k<<<1>>>();"""
    program = write_program(main=host, head=" ".join(kernel.split()))
    assert aicprof.run(program, data=False).source.incomplete == ()
    for status, phrase in (("1", "exited with 1"), ("0", "did not reach k.asc:10")):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("STATUS", status)
            (note,) = aicprof.run(program, data=False).source.incomplete
        assert phrase in note
