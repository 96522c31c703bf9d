"""What holds for any kernel, tried on seeded random ones."""

import numpy as np
import pytest

import aicprof
from aicprof import ascendc as ac
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Role

STEPS = [
    (lambda y, x, n: ac.add(y, y, x, n), lambda y, x: y + x),
    (lambda y, x, n: ac.sub(y, x, y, n), lambda y, x: x - y),
    (lambda y, x, n: ac.maximum(y, y, x, n), np.maximum),
    (lambda y, x, n: ac.muls(y, y, 0.5, n), lambda y, x: y * y.dtype.type(0.5)),
    (lambda y, x, n: ac.absolute(y, y, n), lambda y, x: abs(y)),
    (lambda y, x, n: ac.adds(y, y, x.get_value(0), n), None),
    (lambda y, x, n: ac.pipe_barrier(ac.PIPE_ALL), lambda y, x: y),
]


@ac.kernel
def chain(x, y, steps, tile, buffers):
    pipe = ac.TPipe()
    inputs, outputs = (pipe.queue(at, buffers, tile, x.dtype) for at in (ac.VECIN, ac.VECOUT))
    for offset in range(ac.get_block_idx() * tile, x.size, ac.get_block_num() * tile):
        count, a = min(tile, x.size - offset), inputs.alloc()
        ac.data_copy_pad(a, x[offset:], count)
        inputs.enque(a)
        a, b = inputs.deque(), outputs.alloc()
        ac.muls(b, a, 2, count)
        for step in steps:
            STEPS[step][0](b, a, count)
        inputs.free(a)
        outputs.enque(b)
        ac.data_copy_pad(y[offset:], outputs.deque(), count)
        outputs.free(b)


@pytest.fixture(scope="module", params=range(20))
def case(request):
    random = np.random.default_rng(request.param)
    tile, buffers, blocks = (
        16 * int(random.integers(1, 200)),
        int(random.integers(1, 4)),
        int(random.integers(1, 60)),
    )
    x = random.standard_normal(random.integers(1, 40 * tile)).astype(random.choice([np.float16, np.float32]))
    y, steps = np.zeros_like(x), random.integers(len(STEPS), size=random.integers(6)).tolist()
    chip, l2 = random.choice(["910b1", "910b4", "310b"]), random.choice(["warm", "cold"])
    profile = aicprof.run(lambda: chain[blocks](x, y, steps, tile, buffers), chip=str(chip), l2=str(l2))
    expected = 2 * x
    for step in steps:
        expected = (
            STEPS[step][1](expected, x) if STEPS[step][1] else expected + x[np.arange(len(x)) // tile * tile]
        )
    return profile, y, expected


def test_it_agrees_with_numpy_and_has_no_race(case):
    profile, y, expected = case
    np.testing.assert_array_equal(y, expected)
    assert {each.kind for each in profile.hazards} <= {"needless-sync"}


def test_a_pipe_keeps_its_issue_order_and_no_wait_ends_before_its_set(case):
    profile = case[0]
    events, links = profile.events, profile.links
    assert (events.end_ps[links.target] >= events.end_ps[links.source]).all()
    for lane in np.flatnonzero(profile.lanes.pipe != Pipe.S):
        own = events.take((events.lane == lane) & (profile.labels.role[events.label] == Role.WORK))
        own = own.take(np.argsort(own.start_ps))
        assert (np.diff(own.instruction) > 0).all()
        assert (own.start_ps[1:] >= own.end_ps[:-1]).all()


def test_no_pipe_is_busy_for_longer_than_its_core_and_no_core_beats_the_floor(case):
    analysis, counters = aicprof.analyze(case[0]), case[0].counters
    assert (np.nan_to_num(counters.busy_cycles(*Pipe)) <= counters.cycles).all()
    assert analysis.floors[0][1].floor_us < analysis.duration_us
    assert sum(analysis.critical_path.by_pipe.values()) == pytest.approx(analysis.duration_us)
    assert "null" not in aicprof.render(analysis, "text").split("Checklist")[1].split("Pipe use")[0]


def test_its_trace_reads_back_equal_and_does_not_differ_from_it(case, tmp_path):
    aicprof.save(case[0], tmp_path / "t.json")
    assert aicprof.load(tmp_path / "t.json") == case[0]
    same = aicprof.diff(case[0], tmp_path / "t.json")
    parts = (*same.by_kernel, *same.by_pipe, *same.by_cause, *same.by_line)
    assert ({each.change_us for each in parts}, same.checklist, same.warnings) == ({0}, [], [])
