"""The proof of each estimated gain: follow the advice in the source, run that, and compare."""

import pickle
import re
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest

import aicprof
from aicprof import ascendc as ac
from aicprof.analyzers.checklist import trials
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.editor import CannotSimulateError
from aicprof.profiler.edits.queues import SetBuffers
from aicprof.profiler.ops.atomics import set_atomic
from benchmarks.accuracy import add_ladder, copies
from benchmarks.accuracy.add_ladder import CONFLICT_FREE, DOUBLE, Rung
from tests.analyzers.rules import flaws
from tests.rig import finding, launch, ub

PAST_L2 = ac.CacheMode.CACHE_MODE_DISABLE


@ac.kernel
def scale(x, y, how):
    tile, blocks, block = how["tile"], ac.get_block_num(), ac.get_block_idx()
    pipe = ac.TPipe()
    inputs = pipe.queue(ac.VECIN, how["buffers"], tile, x.dtype)
    outputs = pipe.queue(ac.VECOUT, how["buffers"], tile, x.dtype)
    if how["bypass"]:
        x.set_l2_cache_hint(PAST_L2)
    share = x.size // blocks // how["first_shares"]
    start, stop = block * share, x.size if block == blocks - 1 else (block + 1) * share
    end = stop - (stop - start) % tile if how["scalar_tail"] else stop
    for offset in range(start, end, tile):
        count = min(tile, end - offset)
        a = inputs.alloc()
        if how["row"]:
            for row in range(0, count, how["row"]):
                ac.data_copy(a[row:], x[offset + row :], how["row"])
        else:
            ac.data_copy_pad(a, x[offset:], count)
        inputs.enque(a)
        a, b = inputs.deque(), outputs.alloc()
        if how["scalar"]:
            for index in range(count):
                b.set_value(index, a.get_value(index) + 1)
        else:
            ac.adds(b, a, 1, count)
        for _ in range(how["exps"]):
            ac.exp(b, b, count)
        if how["barrier"]:
            ac.pipe_barrier(ac.PIPE_ALL)
        outputs.enque(b)
        inputs.free(a)
        b = outputs.deque()
        ac.data_copy_pad(y[offset:], b, count)
        outputs.free(b)
    for index in range(end, stop):
        y.set_value(index, x.get_value(index) + 1)


def scaled(n=1 << 19, cores=4, **how):
    off = dict.fromkeys(("bypass", "scalar", "scalar_tail", "barrier", "row", "exps"), 0)
    how = off | {"tile": 4096, "buffers": 2, "first_shares": 1} | how
    return aicprof.run(
        lambda: scale[cores](np.zeros(n, np.float32), np.zeros(n, np.float32), how), data=n < 1 << 22
    )


def reading(**how):
    return aicprof.run(partial(copies.main, copies.Reading(**how)), data=False)


@ac.kernel
def product(a, b, c, resident):
    """A of 128 × 512 meets 8 panels of B, each 512 × 32."""
    pipe = ac.TPipe()
    l1_a, l1_b = (pipe.queue(at, 2, size, a.dtype) for at, size in ((ac.A1, 128 * 64), (ac.B1, 64 * 32)))
    l0_a, l0_b = (pipe.queue(at, 2, size, a.dtype) for at, size in ((ac.A2, 128 * 64), (ac.B2, 64 * 32)))
    l0_c, whole_a = (
        pipe.queue(ac.CO1, 2, 128 * 32, c.dtype),
        resident and pipe.buffer(ac.A1, 128 * 512, a.dtype),
    )
    for panel in range(8):
        total = l0_c.alloc()
        for step in range(8):
            a1, b1 = whole_a[step * 128 * 64 :] if resident else l1_a.alloc(), l1_b.alloc()
            if not (resident and panel):
                ac.data_copy(a1, a[step * 64 :], ac.Nd2NzParams(128, 64, 512, 128))
            ac.data_copy(b1, b[(panel * 8 + step) * 64 * 32 :], 64 * 32)
            queued = [(l1_b, b1)] if resident else [(l1_a, a1), (l1_b, b1)]
            for queue, tensor in queued:
                queue.enque(tensor)
            for queue, _ in queued:
                queue.deque()
            a2, b2 = l0_a.alloc(), l0_b.alloc()
            ac.load_data(a2, a1, ac.LoadData2DParams(0, 32, src_stride=1))
            ac.load_data(b2, b1, ac.LoadData2DParams(0, 8, src_stride=1))
            l0_a.enque(a2)
            l0_b.enque(b2)
            for queue, tensor in queued:
                queue.free(tensor)
            a2, b2 = l0_a.deque(), l0_b.deque()
            ac.mmad(total, a2, b2, ac.MmadParams(128, 32, 64, cmatrix_init_val=step == 0))
            l0_a.free(a2)
            l0_b.free(b2)
        l0_c.enque(total)
        total = l0_c.deque()
        ac.fixpipe(c[panel * 32 :], total, ac.FixpipeParams(32, 128, 128, 256))
        l0_c.free(total)


def multiplied(resident=False):
    a, b = np.zeros((128, 512), np.float16), np.zeros((512, 256), np.float16)
    return aicprof.run(lambda: product[1](a, b, np.zeros((128, 256), np.float32), resident))


@ac.kernel
def by_hand(x, y, flags):
    tiles = [ac.LocalTensor(ac.VECCALC, at, 4096, x.dtype) for at in (0, 0x4000)]
    for index in range(32):
        a = tiles[index % 2]
        ac.data_copy(a, x[index * 4096 :], 4096)
        if flags:
            for event in flags:
                ac.set_flag(ac.HardEvent(event))
                ac.wait_flag(ac.HardEvent(event))
        else:
            ac.pipe_barrier(ac.PIPE_ALL)
        ac.exp(a, a, 4096)
        ac.set_flag(ac.HardEvent.V_MTE3)
        ac.wait_flag(ac.HardEvent.V_MTE3)
        ac.data_copy(y[index * 4096 :], a, 4096)


def handled(flags=()):
    return aicprof.run(lambda: by_hand[1](*(np.zeros(32 * 4096, np.float32) for _ in "xy"), flags), l2="warm")


def example(name):
    return lambda **params: aicprof.run(name, params)


def number(advice, before):
    return int(re.search(rf"(\d+) {before}", advice)[1])


WIDE = {"tile": (64, 1024), "shape": (12288, 12288)}
SHARED = {"tile": (128, 64), "shape": (6144, 512)}

# The rule, the kernel, its flaw, and what the advice comes to in its parameters.
PROOFS = {
    "buffers": (
        "double-buffering",
        example("gelu"),
        {"buffers": 1},
        lambda say: {"buffers": number(say, "buffers")},
    ),
    "buffers of the Cube": (
        "double-buffering",
        example("matmul"),
        {"buffers": 1},
        lambda say: {"buffers": number(say, "buffers")},
    ),
    "no room": (
        "buffer-use",
        scaled,
        {"buffers": 1, "tile": 16384, "exps": 1},
        lambda _: {"buffers": 2, "tile": 8192},
    ),
    "small tiles": ("tile-size", scaled, {"tile": 128}, lambda say: {"tile": 128 * number(say, "times")}),
    "small tiles in turn": (
        "tile-size",
        example("add"),
        {"tile": 512},
        lambda say: {"tile": 512 * number(say, "times")},
    ),
    "row by row": ("tile-size", scaled, {"row": 64}, lambda _: {"row": 0}),
    "odd tiles": ("shape", scaled, {"tile": 200, "n": 1 << 16}, lambda _: {"tile": 128}),
    "odd rows": (
        "shape",
        reading,
        {"tile": (64, 256), "shape": (3072, 4095), "to_l1": True},
        lambda _: {"shape": (3072, 4096)},
    ),
    "conflicts": ("bank-conflicts", example("transpose"), {}, lambda say: {"pad": number(say, "B") // 32}),
    "read once": ("l2-bypass", scaled, {"n": 1 << 25, "cores": 48, "tile": 8192}, lambda _: {"bypass": True}),
    "read again": ("l2-reuse", reading, WIDE | {"passes": 4}, lambda say: {"strips": number(say, "parts")}),
    "one address": ("same-address", reading, SHARED | {"order": "same"}, lambda _: {"order": "own"}),
    "scalar loop": ("scalar-loops", scaled, {"scalar": True, "n": 1 << 16}, lambda _: {"scalar": False}),
    "needless barrier": (
        "synchronisation",
        scaled,
        {"barrier": True, "exps": 1},
        lambda _: {"barrier": False},
    ),
    "barrier for a flag": (
        "synchronisation",
        handled,
        {},
        lambda say: {"flags": re.findall(r"wait of (\w+)", say)},
    ),
    "scalar tail": (
        "tails",
        scaled,
        {"scalar_tail": True, "n": (1 << 17) + 4 * 1000},
        lambda _: {"scalar_tail": False},
    ),
    "few cores": ("core-count", scaled, {"cores": 1, "exps": 2}, lambda say: {"cores": number(say, "block")}),
    "too many blocks": (
        "core-count",
        example("add"),
        {"n": 1 << 15, "tile": 512, "cores": 48},
        lambda say: {"cores": number(say, "block")},
    ),
    "few Cube cores": (
        "core-count",
        example("matmul"),
        {"cores": 2},
        lambda say: {"cores": number(say, "block")},
    ),
    "the last core has most": ("core-balance", scaled, {"first_shares": 2}, lambda _: {"first_shares": 1}),
    "loaded again": ("cube-use", multiplied, {}, lambda _: {"resident": True}),
    "loaded again into L1": ("repeated-loads", multiplied, {}, lambda _: {"resident": True}),
    "loaded again into UB": (
        "repeated-loads",
        flaws.by_rows,
        {"body": flaws.weighted, "reloads": True},
        lambda _: {"reloads": False},
    ),
    **{
        name: (rule, flaws.by_rows, {"body": flaw}, lambda _, cure=cure: {"body": cure})
        for name, (rule, flaw, cure) in {
            "a wait for a sum": ("scalar-waits", flaws.by_reduce_sum, flaws.by_whole_reduce_sum),
            "times one": (
                "needless-calls",
                flaws.chain(flaws.times(1), flaws.by_axpy),
                flaws.chain(flaws.by_axpy),
            ),
            "the same in every pass": (
                "needless-calls",
                flaws.chain(flaws.of_weights(True)),
                flaws.chain(flaws.of_weights(False)),
            ),
            "overwritten": ("needless-calls", flaws.cleared, flaws.chain()),
            "Muls and Add": (
                "fusable-calls",
                flaws.chain(flaws.scaled_and_added),
                flaws.chain(flaws.by_axpy),
            ),
            "short calls": ("short-calls", flaws.row_by_row(24), flaws.with_repeats),
        }.items()
    },
    "a division": ("scalar-arithmetic", flaws.divided, {}, lambda _: {"divides": 0}),
    "element by element": ("global-elements", flaws.picked, {}, lambda _: {"copies": True}),
    "cores take turns": ("core-waits", flaws.handed_over, {}, lambda _: {"slots": 2}),
}


@pytest.mark.parametrize(("rule", "kernel", "flaw", "cure"), PROOFS.values(), ids=PROOFS)
def test_a_predicted_gain_is_what_following_the_advice_gains(rule, kernel, flaw, cure):
    before = aicprof.analyze(kernel(**flaw))
    found = finding(before, rule)
    assert (found.gain_basis, found.status != "pass") == ("simulated", True)
    after = aicprof.analyze(kernel(**flaw | cure(found.advice)))
    gained = before.duration_us - after.duration_us
    assert found.gain_us == pytest.approx(gained, abs=0.05 * before.duration_us)
    assert abs(gained) > 0.05 * before.duration_us  # or a prediction of nothing would do
    assert found.worthwhile == (gained > 0)


@pytest.mark.parametrize(("rule", "kernel", "flaw", "_"), PROOFS.values(), ids=PROOFS)
def test_the_bound_of_a_change_that_cannot_be_simulated_is_not_below_its_gain(
    rule, kernel, flaw, _, monkeypatch
):
    profile = kernel(**flaw)
    simulated = finding(profile, rule)
    monkeypatch.setattr(
        "aicprof.analyzers.checklist.findings.simulate_trials",
        lambda asked: [CannotSimulateError(Message("it is held back"))] * len(asked),
    )
    analysis = aicprof.analyze(profile)
    bound = finding(analysis, rule)
    if bound.status != "pass":  # some rules warn only of a gain that was simulated
        assert bound.gain_basis == "at most"
        assert simulated.gain_us - 0.01 * analysis.duration_us <= bound.gain_us < analysis.duration_us


def rung(*settings, rows=add_ladder.SIDE, **how):
    return aicprof.analyze(aicprof.run(partial(add_ladder.main, Rung(*settings, **how), rows), data=rows < 8))


@pytest.mark.parametrize(
    ("settings", "how", "rule"),
    [
        ((1, 4096), {"scalar": True, "rows": 4}, "scalar-loops"),
        ((1, 4096), {"rows": 1024}, "core-count"),
        ((48, 16384), {}, "l2-bypass"),
        ((48, 16384, DOUBLE), {}, "l2-bypass"),
    ],
)
def test_the_first_advice_on_a_rung_of_the_add_is_a_step_that_gains_on_silicon(settings, how, rule):
    first = rung(*settings, **how).findings[0]
    assert (first.rule, first.worthwhile) == (rule, True)


@pytest.mark.parametrize("settings", [(48, 16384, DOUBLE, True), (48, 16256, CONFLICT_FREE, True)])
def test_at_the_top_of_the_add_nothing_is_worth_doing(settings):
    """The last step gains 1.7% on silicon."""
    assert not any(found.worthwhile for found in rung(*settings).findings)


def test_the_list_is_sorted_by_gain_and_says_what_is_not_worth_doing():
    findings = aicprof.analyze(aicprof.run("add", {"buffers": 1})).findings
    gains = [found.gain_us for found in findings if found.gain_us is not None]
    assert [found.gain_us for found in findings[: len(gains)]] == sorted(gains, reverse=True)
    at_the_limit = aicprof.run("add", {"n": 1 << 26, "cores": 48, "buffers": 1}, data=False)
    buffers = finding(at_the_limit, "double-buffering")
    assert (buffers.worthwhile, buffers.advice[:15]) == (False, "Not worth doing")


def test_a_gain_of_a_kind_that_the_model_is_known_to_miss_is_not_called_small():
    banks = finding(aicprof.run("add", {"n": 1 << 24, "cores": 48}), "bank-conflicts")
    assert (banks.worthwhile, "it cannot tell" in banks.advice) == (None, True)


def test_without_estimates_nothing_is_simulated(monkeypatch):
    monkeypatch.setattr("aicprof.analyzers.checklist.trials.times_us", None)
    findings = aicprof.analyze(aicprof.run("gelu", {"buffers": 1}), price=False).findings
    assert {found.gain_us for found in findings} == {None}
    assert all(found.is_unpriced for found in findings if found.rule == "double-buffering")


def test_equal_changes_are_applied_and_simulated_once(monkeypatch):
    (kernel,) = aicprof.analyze(scaled(1 << 16, buffers=1)).kernel_groups
    editors, simulations = Mock(wraps=kernel.editor), Mock(wraps=trials.times_us)
    monkeypatch.setattr(kernel, "editor", editors)
    monkeypatch.setattr(trials, "times_us", simulations)
    two, three, two_again = trials.simulate_trials([(kernel, SetBuffers(count)) for count in (2, 3, 2)])
    assert two == two_again != three
    assert (editors.call_count, simulations.call_count) == (2, 2)


def test_a_finding_keeps_what_it_says_of_itself_when_it_is_pickled():
    findings = aicprof.analyze(scaled(1 << 16, buffers=1, exps=1), price=False).findings
    copied = pickle.loads(pickle.dumps(findings))
    said = [(found.advises, found.is_unpriced) for found in findings]
    assert [(found.advises, found.is_unpriced) for found in copied] == said
    assert {(False, False), (True, True)} <= {*said}


def test_a_second_set_of_static_tensors_is_simulated_though_the_last_flags_have_no_wait():
    single, double = rung(1, 4096, rows=64), rung(1, 4096, rows=64, buffers=DOUBLE)
    found = next(found for found in single.findings if found.rule == "double-buffering")
    assert found.gain_basis == "simulated"
    assert abs(found.gain_us - (single.duration_us - double.duration_us)) < 0.05 * single.duration_us


@pytest.mark.parametrize("atomically", [False, True])
def test_tiles_that_are_summed_are_shared_out_only_if_the_sum_is_stored_atomically(atomically):
    def column_sums(x, y):
        pipe, tile = ac.TPipe(), y.size
        inputs, outputs = pipe.queue(ac.VECIN, 2, tile, x.dtype), pipe.queue(ac.VECOUT, 1, tile, x.dtype)
        total = outputs.alloc()
        ac.duplicate(total, 0, tile)
        for offset in range(0, x.size, tile):
            a = inputs.alloc()
            ac.data_copy(a, x[offset:], tile)
            inputs.enque(a)
            a = inputs.deque()
            ac.add(total, total, a, tile)
            inputs.free(a)
        outputs.enque(total)
        set_atomic("add" if atomically else None)
        ac.data_copy(y, outputs.deque(), tile)

    profile = launch(column_sums, np.ones(1 << 20, np.float32), np.zeros(4096, np.float32))
    found = finding(profile, "core-count")
    if atomically:
        assert found.gain_us > 0
    else:
        assert (found.gain_basis, "one result" in found.unplayed) == ("at most", True)


def test_one_tile_that_cannot_be_cut_has_no_estimate_on_more_cores():
    found = finding(aicprof.run("matmul", {"m": 128, "n": 256, "k": 64, "cores": 1}), "core-count")
    assert (found.gain_basis, "only one tile" in found.unplayed) == ("at most", True)


def test_a_reduction_to_one_line_of_memory_is_not_told_to_take_more_cores():
    def total(x, y):
        ac.data_copy(ub(0, x.size), x, x.size)
        ac.pipe_barrier(ac.PIPE_ALL)
        ac.whole_reduce_sum(ub(0x20000, y.size), ub(0, x.size), mask=64, repeat=x.size // 64)
        ac.pipe_barrier(ac.PIPE_ALL)
        ac.data_copy(y, ub(0x20000, y.size), y.size)

    found = finding(launch(total, np.ones(8192, np.float32), np.zeros(128, np.float32)), "core-count")
    assert (found.status, found.advises, "too short" in found.evidence) == ("pass", False, True)


def _running_sum(b, a, w, spare, row):
    for start in range(32, flaws.WIDTH, 32):
        ac.add(b[start:], b[start - 32 :], a[start:], 32)


def _used_twice(b, a, w, spare, row):
    flaws.scaled_and_added(b, a, w, spare, row)
    ac.div(b, b, spare, flaws.WIDTH)


def _another_scalar_each_time(b, a, w, spare, row):
    ac.duplicate(spare, row, flaws.WIDTH)
    ac.muls(b, b, row + 1, flaws.WIDTH)
    ac.div(b, b, spare, flaws.WIDTH)


def _cleared_for_a_tail(b, a, w, spare, row):
    ac.duplicate(b, 0, flaws.WIDTH)
    ac.exp(b, a, flaws.WIDTH - 3)


@pytest.mark.parametrize(
    ("rule", "body"),
    [
        ("short-calls", _running_sum),
        ("fusable-calls", flaws.chain(_used_twice)),
        ("needless-calls", flaws.chain(_another_scalar_each_time)),
        ("needless-calls", _cleared_for_a_tail),
        ("repeated-loads", flaws.weighted),
    ],
)
def test_a_change_that_would_alter_the_result_is_not_advised(rule, body):
    found = finding(flaws.by_rows(body), rule)
    assert (found.status, found.advises) == ("pass", False)


def test_a_running_sum_is_not_cut_into_other_tiles():
    def body(b, a, w, spare, row):
        ac.add(spare, spare, a, flaws.WIDTH)
        ac.exp(b, spare, flaws.WIDTH)

    profile = flaws.by_rows(body)
    assert all(
        "builds on the result" in finding(profile, rule).unplayed for rule in ("tile-size", "core-count")
    )


def test_rows_with_a_reduction_each_are_not_simulated_as_one_longer_row():
    """A larger tile still takes one `ReduceSum`, and one wait, for each row."""

    def sums(x, y):
        pipe = ac.TPipe()
        inputs, outputs = pipe.queue(ac.VECIN, 2, 128, x.dtype), pipe.queue(ac.VECOUT, 2, 8, x.dtype)
        work = pipe.buffer(ac.VECCALC, 128, x.dtype)
        for row in range(y.size):
            ac.data_copy(a := inputs.alloc(), x[row * 128 :], 128)
            inputs.enque(a)
            ac.reduce_sum(total := outputs.alloc(), a := inputs.deque(), work, 128)
            outputs.enque(total)
            inputs.free(a)
            ac.data_copy_pad(y[row:], total := outputs.deque(), 1)
            outputs.free(total)

    found = finding(launch(sums, np.ones(256 * 128, np.float32), np.zeros(256, np.float32)), "tile-size")
    assert (found.gain_basis, "a reduction of its own" in found.unplayed) == ("at most", True)


def test_more_blocks_for_a_scalar_loop_assume_that_it_carries_no_value_between_tiles():
    assert "carries a value" in finding(scaled(1 << 14, 1, tile=1024, scalar=True), "core-count").advice
    assert "carries a value" not in finding(scaled(cores=1), "core-count").advice
