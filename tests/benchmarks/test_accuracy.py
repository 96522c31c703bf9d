"""The quick rows of the accuracy benchmark, against what was measured on a chip."""

import numpy as np
import pytest

from aicprof import ascendc as ac
from aicprof.profiler.chips.files import load_chip
from benchmarks.accuracy import add_ladder, llm_step, operators, pto_kernels, relayout, tables, triton_kernels
from benchmarks.accuracy.cases import CASES, HELD_OUT
from benchmarks.accuracy.scalar_loops import LOOPS
from tests.rig import CORPUS, ROOT, SHARED, needs_corpus

SLOW = ("1 × 64", "8192³")
QUICK = [case for case in CASES + HELD_OUT if case.name not in SLOW]


@pytest.fixture(scope="module")
def results():
    return {case.name: case.simulate() for case in QUICK}


def test_the_model_meets_its_goals(results):
    assert tables.missed_goals(results) == []


def test_a_goal_that_is_missed_is_named(results):
    worse = results | {"L2 bypassed": results["L2 bypassed"] | {"task": 300}}
    assert {"task", "double buffered to L2 bypassed"} <= set(tables.missed_goals(worse))


@pytest.fixture(scope="module")
def rows():
    return operators.read_rows(SHARED / "silicon")


@needs_corpus
def test_the_published_table_is_that_of_the_left_out_times_and_of_todays_model(results, rows):
    page = (ROOT / "docs/accuracy.md").read_text()
    lines = [*tables.of_classes(rows), tables.of_samples("not fitted", HELD_OUT, results)]
    assert [line for line in lines if tables.line_of(line) not in page] == []


@needs_corpus
def test_the_built_in_ranges_are_those_of_the_left_out_times_and_hold_for_each_kind(rows):
    for kind, factors in operators.ranges(rows).items():
        assert load_chip().ranges[kind] == pytest.approx(factors, abs=0.005)
        assert 0.75 <= operators.share_in_range([row for row in rows if row.kind == kind], rows) <= 0.9


def test_the_published_errors_and_the_range_of_triton_kernels_are_those_of_their_rows():
    rows = triton_kernels.read_rows()
    assert (len(rows), len(triton_kernels.bound_by_the_chip(rows))) == (72, 59)
    assert tables.of_triton() in (ROOT / "docs/accuracy.md").read_text()
    assert load_chip().ranges["triton_mixed"] == pytest.approx(triton_kernels.mixed_range(rows), abs=0.005)


def test_the_published_errors_of_pto_kernels_are_those_of_their_rows():
    rows = pto_kernels.read_rows()
    assert len(rows) == len(triton_kernels.bound_by_the_chip(rows)) == 60
    assert tables.of_pto() in (ROOT / "docs/accuracy.md").read_text()


def test_no_measured_pto_kernel_passes_flags_faster_than_the_limit_of_triton_kernels():
    flag_ns = [1000 * row.measured_us / row.flags for row in pto_kernels.read_rows() if row.flags]
    assert min(flag_ns) > load_chip().task.triton_flag_ns


def test_our_scalar_loops_take_about_as_long_as_measured_loops_of_their_kind():
    assert [loop.simulate() for loop in LOOPS] == pytest.approx([loop.cycles for loop in LOOPS], rel=0.4)


def test_the_benchmarks_add_computes_its_sum():
    x, y = np.random.default_rng(0).random((2, 100, add_ladder.SIDE)).astype(np.float16)
    z = np.zeros_like(x)
    add_ladder.add[48](x, y, z, add_ladder.Rung(48, 16256, add_ladder.CONFLICT_FREE, bypass=True))
    np.testing.assert_array_equal(z, x + y)


def test_the_benchmarks_relayout_gives_nz():
    x = np.random.default_rng(0).integers(0, 2**16, (relayout.SIDE, relayout.SIDE), ac.uint16)
    z = np.zeros_like(x)
    relayout.relayout[48](x, z, 145)
    assert np.array_equal(z.reshape(-1, relayout.SIDE, 16), x.reshape(relayout.SIDE, -1, 16).swapaxes(0, 1))


@needs_corpus
def test_a_real_task_that_outgrows_l2_comes_out_within_20_percent():
    task = llm_step.Task("Cast", 77791232, ("FLOAT",), "DT_BF16", in_place=False, blocks=40)
    measured = llm_step.measured_tasks(CORPUS)
    assert task.simulate() == pytest.approx(measured[task].median_us, rel=0.2)
