"""Each rewriter's first way runs, and does what its change says."""

import pytest

from aicprof.analyzers.rules.compute import fusable_calls, needless_calls
from aicprof.analyzers.rules.memory import bank_conflicts
from aicprof.examples import example_files
from aicprof.patches.lines import rewrite_race
from aicprof.patches.rewriting import NoPatchError
from aicprof.profiler.base.messages import verbatim
from aicprof.profiler.edits.barriers import ReduceSync
from aicprof.profiler.edits.copies import BypassL2
from aicprof.profiler.edits.editor import Editor
from tests.aicprof.patches.lines.rig import change_of, conflict_cycles, hazards, needless, rerun, run, ways

KERNEL = """\
import numpy as np
from aicprof import ascendc as asc

@asc.kernel
def double(x, z, one):
    pipe = asc.TPipe()
    a = pipe.buffer(asc.VECCALC, 1024, np.float32)
    b = pipe.buffer(asc.VECCALC, 1024, np.float32)
    for at in range(0, x.size, 1024):
        asc.data_copy(a, x[at:], 1024)
        asc.set_flag(asc.HardEvent.MTE2_V, 0)
        asc.wait_flag(asc.HardEvent.MTE2_V, 0)
        asc.add(b, a, a, 1024)
        asc.set_flag(asc.HardEvent.V_MTE3, 0)
        asc.wait_flag(asc.HardEvent.V_MTE3, 0)
        asc.data_copy(z[at:], b, 1024)
        asc.pipe_barrier(asc.PIPE_ALL)

def main():
    x = np.arange(4096, dtype=np.float32)
    z = np.zeros_like(x)
    double[1](x, z, 1.0)
    assert (z == 2 * x).all()
"""
ADD = "        asc.add(b, a, a, 1024)\n"
SET, WAIT = (f"        asc.{call}_flag(asc.HardEvent.MTE2_V, 0)\n" for call in ("set", "wait"))


@pytest.fixture
def path(folder):
    return folder / "kernel.py"


def test_a_needless_wait_goes_with_its_set_and_its_id(path):
    extra = """\
        event = pipe.fetch_event_id(asc.HardEvent.V_S)
        asc.set_flag(asc.HardEvent.V_S, event)
        asc.wait_flag(asc.HardEvent.V_S, event)
"""
    tree = run(path, KERNEL.replace(ADD, extra + ADD))
    assert rerun(tree, ways(tree, needless(tree)))[0] == KERNEL


def test_a_function_that_serves_other_pipes_too_loses_only_the_needless_call(path):
    sync = "def sync(event):\n    asc.set_flag(event, 0)\n    asc.wait_flag(event, 0)\n"
    tidy = KERNEL.replace(SET + WAIT, "        sync(asc.HardEvent.MTE2_V)\n") + sync
    tree = run(path, tidy.replace(ADD, "        sync(asc.HardEvent.V_S)\n" + ADD))
    assert rerun(tree, ways(tree, needless(tree)))[0] == tidy


@pytest.mark.parametrize("auto_sync", [False, True])
def test_in_a_short_loop_a_barrier_goes_only_if_the_compiler_would_add_it_again(path, auto_sync):
    short = KERNEL.replace("4096", "2048")
    tree = run(path, short.replace(ADD, "        asc.pipe_barrier(asc.PIPE_V)\n" + ADD), auto_sync=auto_sync)
    if auto_sync:
        assert rerun(tree, ways(tree, needless(tree)))[0] == short
    else:
        with pytest.raises(NoPatchError, match="fewer than 3 passes"):
            next(ways(tree, needless(tree)))


def test_two_calls_become_one(path):
    two_calls = "        asc.muls(b, a, 4.0, 1024)\n        asc.muls(b, b, 0.5, 1024)\n"
    tree = run(path, KERNEL.replace(ADD, two_calls))
    text, _ = rerun(tree, ways(tree, change_of(tree, fusable_calls)))
    assert text == KERNEL.replace("add(b, a, a,", "muls(b, a, 4.0 * 0.5,")


def test_a_barrier_on_all_pipes_becomes_flags(path):
    tree = run(path, KERNEL.replace(SET + WAIT, "        asc.pipe_barrier(asc.PIPE_ALL)\n"))
    profile = tree.profile
    barrier = next(form.location for form in profile.program.forms if form.op == "PipeBarrier")
    change = ReduceSync((), (barrier,)).apply(Editor(profile.program, profile.chip))
    text, after = rerun(tree, ways(tree, change))
    assert "mte2_v_id = pipe.fetch_event_id(asc.HardEvent.MTE2_V)" in text
    assert text.count("PIPE_ALL") == 1
    assert not hazards(after)


def test_a_missing_wait_is_put_back(path):
    tree = run(path, KERNEL.replace(WAIT, ""))
    assert rerun(tree, rewrite_race(hazards(tree, "race")[0], tree))[0] == KERNEL


def test_every_way_to_add_a_missing_flag_ends_the_race(path):
    tree = run(path, KERNEL.replace(SET + WAIT, ""))
    found = [*rewrite_race(hazards(tree, "race")[0], tree)]
    assert len(found) == 3  # an id from the TPipe, a number, and a barrier
    for edits in found:
        assert not hazards(rerun(tree, iter([edits]))[1])


def test_a_tensor_goes_past_l2(path):
    tree = run(path, KERNEL)
    x = next(index for index, buffer in enumerate(tree.profile.program.buffers) if buffer.name == "x")
    _, after = rerun(tree, ways(tree, BypassL2(frozenset([x]), verbatim("x"))))
    copies = [form for form in after.profile.program.forms if form.op == "DataCopy"]
    assert [any(operand.bypasses_l2 for operand in form.operands) for form in copies] == [True, False]


@pytest.mark.parametrize("call", ["muls(a, a, 1.0, 1024)", "duplicate(b, 0.0, 1024)"])
def test_a_call_that_changes_nothing_is_removed(path, call):
    tree = run(path, KERNEL.replace(ADD, f"        asc.{call}\n" + ADD))
    assert rerun(tree, ways(tree, change_of(tree, needless_calls)))[0] == KERNEL


@pytest.mark.parametrize("call", ["muls(a, a, one, 1024)", "duplicate(b, 0.0, b.size)"])
def test_a_call_that_another_input_may_need_stays(path, call):
    tree = run(path, KERNEL.replace(ADD, f"        asc.{call}\n" + ADD))
    with pytest.raises(NoPatchError, match="another shape or scalar may need it"):
        next(ways(tree, change_of(tree, needless_calls)))


def test_a_call_with_the_same_result_in_every_pass_moves_before_the_loop(path):
    loop, fill = "    for at in", "asc.duplicate(two, 2.0, 1024)\n"
    text = KERNEL.replace(loop, "    two = pipe.buffer(asc.VECCALC, 1024, np.float32)\n" + loop)
    text = text.replace("add(b, a, a,", "mul(b, a, two,")
    tree = run(path, text.replace(SET, f"        {fill}{SET}"))
    assert rerun(tree, ways(tree, change_of(tree, needless_calls)))[0] == text.replace(
        loop, f"    {fill}{loop}"
    )


@pytest.mark.parametrize("is_static", [False, True])
def test_a_moved_buffer_has_fewer_conflicts(path, is_static):
    text = KERNEL
    for address in (0, 4096) if is_static else ():
        text = text.replace("pipe.buffer(asc.VECCALC,", f"asc.LocalTensor(asc.VECCALC, {address},", 1)
    text = text.replace(ADD, "        asc.absolute(b, a, 1024)\n" + ADD.replace("a, a", "a, b"))
    tree = run(path, text)
    _, after = rerun(tree, ways(tree, change_of(tree, bank_conflicts)))
    assert conflict_cycles(after) < conflict_cycles(tree)
    assert not hazards(after)


def test_rows_are_padded_where_the_source_has_a_number_for_that(path):
    text = (
        example_files()["transpose"]
        .read_text()
        .replace("= 1024", "= 128")
        .replace("cores: int = 8", "cores: int = 1")
    )
    tree = run(path, text)
    patched, after = rerun(tree, ways(tree, change_of(tree, bank_conflicts)))
    assert patched == text.replace("pad: int = 0", "pad: int = 1")
    assert conflict_cycles(after) < conflict_cycles(tree)


def test_a_set_stays_if_a_branch_that_did_not_run_waits_for_it(path):
    extra = """\
        asc.set_flag(asc.HardEvent.V_S, 0)
        if x.size % 1024:
            asc.wait_flag(asc.HardEvent.V_S, 0)
        else:
            asc.wait_flag(asc.HardEvent.V_S, 0)
"""
    tree = run(path, KERNEL.replace(ADD, extra + ADD))
    with pytest.raises(NoPatchError, match="Line 15 did not run"):
        next(ways(tree, needless(tree)))
