"""`tune` and `--patch` on Triton kernels."""

import subprocess

import numpy as np
import pytest

import aicprof
from aicprof.analyzers.tuning import Trial
from aicprof.sweeps.agreement import TrialWork, wrong_outputs

pytest.importorskip("ascendnpuir")

KERNELS = """\
import triton
import triton.language as tl

@triton.autotune([triton.Config({"BLOCK": size}) for size in (256, 1024, 65536)], key=["n"])
@triton.jit
def row_sums(x, out, n, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    tl.store(out + row, tl.sum(tl.load(x + row * n + columns, mask=columns < n, other=0), 0))

@triton.jit
def double(x, n, BLOCK: tl.constexpr = 16384):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, 2 * tl.load(x + at, mask=at < n), mask=at < n)

def host(x):
    double[(64,)](x, 1 << 20)
"""
SCRIPT = """\
import aicprof, numpy, triton
import triton.language as tl

@triton.jit
def double(x, n):
    for start in range(tl.program_id(0) * 8192, n, tl.num_programs(0) * 8192):
        at = start + tl.arange(0, 8192)
        tl.store(x + at, 2 * tl.load(x + at))

def main(programs=2, again=0):
    x = numpy.arange(1 << 20, dtype=numpy.float32)
    kernel = aicprof.load_kernel(__file__, "double")
    kernel[(programs,)](x, x.size)
    if again:
        kernel[(programs + again,)](x, x.size)
"""
ROWS = {"launch": "row_sums", "arguments": ["float32:4x1000", "float32:4", 1000]}


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    path = tmp_path_factory.mktemp("triton") / "k.py"
    path.write_text(KERNELS)
    return path


def test_the_configurations_are_swept_and_a_block_below_the_row_does_not_win(kernels):
    tuning = aicprof.tune(kernels, grid="4", **ROWS)
    short, whole, huge = tuning.trials
    assert tuning.best == whole
    assert whole.params == {"BLOCK": 1024}
    assert f"reaches {4 * (4 * 256 + 4):,} B of the arrays, and not {4 * (4 * 1000 + 4):,} B" in short.error
    assert "UB overflows" in huge.error
    assert "largest" not in huge.error
    assert "No other trial confirms the outputs of BLOCK=1024" in tuning.checked


@pytest.mark.parametrize("data", [True, False])
def test_a_grid_that_leaves_rows_out_does_not_win(kernels, data):
    tuning = aicprof.tune(kernels, {"grid": [2, "cdiv(4, 1)"]}, {"BLOCK": 1024}, data=data, **ROWS)
    assert tuning.best.params == {"grid": "cdiv(4, 1)"}
    assert tuning.trials[0].error


def test_a_kernel_without_configurations_lists_its_constexprs(kernels):
    with pytest.raises(aicprof.InputError, match=r"(?s)BLOCK = 16384.*--vary BLOCK=4096\.\.65536:x2"):
        aicprof.tune(kernels, launch="double")


@pytest.mark.parametrize(
    ("values", "reached_bytes", "failed"),
    [
        ([1, 1, 2], [4, 4, 8], {0, 1}),  # the majority does less work
        ([1, 1.00001, 2], [8, 8, 8], {2}),  # rounding
        ([1, 1.00001], [4, 8], set()),
        ([1, 2], [8, 8], {0, 1}),  # nothing tells which is right
    ],
)
def test_which_outputs_are_taken_as_right(values, reached_bytes, failed):
    trials = [Trial({"value": value}, 1) for value in values]
    work = dict(enumerate(map(TrialWork, map(str, values), reached_bytes)))
    assert (
        wrong_outputs(trials, work, lambda trial: {"y": np.float32([trial.params["value"]])}).keys() == failed
    )


def test_a_patch_changes_the_default_with_the_grid_and_then_takes_the_time_that_it_says(kernels, folder):
    (folder / "k.py").write_text(KERNELS)
    launch = {"launch": "double", "arguments": ["float32:1048576", 1 << 20]}
    patch = aicprof.patch("k.py", grid="64", **launch).patch
    # 64 programs take two turns on 48 cores. 65,536 floats do not fit in UB.
    assert ([step.rule for step in patch.steps], patch.grid, patch.params) == (["tile-size"], "32", {})
    subprocess.run(["git", "apply"], input=patch.diff, check=True)
    assert (folder / "k.py").read_text() == KERNELS.replace("16384", "32768").replace("(64,)", "(32,)")
    assert (
        aicprof.analyze(aicprof.run("k.py", grid="32", **launch), price=False).duration_us
        == patch.duration_us
    )


def test_a_script_is_patched_where_its_main_sets_the_grid_unless_its_launches_differ(folder):
    (folder / "k.py").write_text(SCRIPT)
    patch = aicprof.patch("k.py", {"programs": 1}).patch
    (file,) = patch.files
    programs = patch.profile.launches.blocks[0]
    assert programs > 2
    assert file.after == SCRIPT.replace("programs=2", f"programs={programs}")
    assert patch.params == {"programs": None}
    assert "bit for bit: x (float32:1048576)" in patch.checked
    refused = aicprof.patch("k.py", {"again": 1}).patch
    assert not refused.diff
    assert "--launch double" in refused.checked
