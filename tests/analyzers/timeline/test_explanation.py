from collections import Counter

import numpy as np
import pytest

import aicprof
from aicprof import ascendc as ac
from aicprof.examples import example_files
from aicprof.profiler.chips.files import load_chip
from tests.rig import MHZ, launch, source_at, ub

BUFFERED = [name for name, path in example_files().items() if "buffers: int" in path.read_text()]


@pytest.fixture(scope="module", params=[(name, buffers) for name in BUFFERED for buffers in (1, 2)], ids=str)
def analysis(request):
    name, buffers = request.param
    return aicprof.analyze(aicprof.run(name, {"buffers": buffers}))


def test_the_critical_path_fills_the_duration_and_only_the_start_has_no_event(analysis):
    path = analysis.critical_path
    assert sum(path.by_pipe.values()) == pytest.approx(analysis.duration_us)
    assert (path.stretches.start_ps[1:] == path.stretches.end_ps[:-1]).all()
    assert (path.stretches.event[1:] >= 0).all()


def test_a_pipes_bubbles_and_its_work_fill_its_cores_time(analysis):
    idle = Counter()
    for bubble in analysis.bubbles.rows:
        idle[bubble.core_kind, bubble.pipe] += bubble.time_us
    assert idle
    for (kind, pipe), time_us in idle.items():
        counter = {"V": "vec", "M": "mac", "FIX": "fixpipe"}.get(pipe, pipe.lower())
        core_us = analysis.metrics["aiv_time_us" if kind == "aiv" else "aicore_time_us"]
        assert time_us + analysis.metrics[f"{kind}_{counter}_time_us"] == pytest.approx(core_us, abs=1e-3)


def test_no_run_is_under_its_floor(analysis):
    ((_, floor),) = analysis.floors
    assert floor.start_us < floor.floor_us < analysis.duration_us


def test_the_floor_of_a_product_is_the_cubes_time_on_all_cores():
    ((_, floor),) = aicprof.analyze(aicprof.run("matmul")).floors
    assert floor.operations == 2 * 1024**3
    assert floor.roofs_us["M of all Cube cores"] == pytest.approx((1024 / 16) ** 3 / 24 / MHZ)


def test_with_one_buffer_the_copies_wait_for_it_and_the_vector_pipe_for_the_copy():
    analysis = aicprof.analyze(aicprof.run("gelu", {"buffers": 1}))
    worst = {bubble.pipe: bubble for bubble in reversed(analysis.bubbles.rows)}
    assert (worst["MTE2"].cause, worst["MTE2"].waits_for) == ("no free buffer", "Div")
    assert worst["MTE3"].cause == "instruction"
    assert "ac.div" in source_at(analysis.profile, worst["MTE3"].waits_for_location)


@pytest.mark.parametrize(
    ("between", "cause"), [("barrier", "barrier"), ("flags", "issue"), ("scalars", "instruction")]
)
def test_what_holds_the_scalar_unit_is_the_cause(between, cause):
    def kernel(x):
        ac.duplicate(ub(0, 64), 0, 64)
        ac.data_copy(ub(0x1000, 8192), x, 8192)
        for index in range(400):
            if between == "barrier" and not index:
                ac.pipe_barrier(ac.PIPE_ALL)
            elif between == "flags":
                ac.pipe_barrier(ac.PIPE_MTE3)
            elif between == "scalars":
                ub(0x20000, 512).set_value(index, 0)
        ac.duplicate(ub(0x200, 64), 0, 64)

    rows = aicprof.analyze(launch(kernel, np.zeros(8192, np.float32))).bubbles.rows
    assert next(row.cause for row in rows if row.pipe == "V" and row.cause != "fill and drain") == cause


def test_the_path_crosses_to_the_core_that_was_waited_for():
    def kernel():
        if ac.get_block_idx() == 0:
            for _ in range(40):
                ac.exp(ub(0, 8192), ub(0, 8192), 8192)
        ac.sync_all()
        if ac.get_block_idx() == 1:
            ac.ln(ub(0, 8192), ub(0, 8192), 8192)

    path = aicprof.analyze(launch(kernel, blocks=2)).critical_path
    assert {"Exp", "between cores", "Ln"} <= {share.what for share in path.by_line}
    assert path.by_pipe["between cores"] == pytest.approx(load_chip().task.cross_core_ns / 1000)


def test_start_up_does_not_make_a_kernel_at_the_limit_of_memory_look_bound_by_its_links():
    analysis = aicprof.analyze(aicprof.run("gelu", {"n": 1 << 23, "tile": 4096, "buffers": 3, "cores": 48}))
    assert [finding.rule for finding in analysis.findings if finding.status != "pass"] == [
        "scalar-arithmetic"
    ]
    assert "No rule found a change" in aicprof.render(analysis, "html")
