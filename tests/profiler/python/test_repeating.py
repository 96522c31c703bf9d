"""A Python kernel whose calls are repeated from the table gives what it gives call by call."""

import contextlib
import random
from pathlib import Path

import numpy as np
import pytest

from aicprof import KernelError
from aicprof import ascendc as ac
from aicprof.profiler.base.unfolding import unfolded
from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.ops import handing_over
from aicprof.profiler.python import repeating
from aicprof.profiler.python.locations import Locations
from aicprof.profiler.recording.core import running
from aicprof.profiler.recording.recorder import Recorder, Settings
from tests.profiler.cpp.test_recall import assert_equal_programs

TILE, BLOCKS, ROWS, COLUMNS = 64, 3, 4, 5
FEATURES = (
    "branch",
    "zeros",
    "flags",
    "sets twice",
    "atomic",
    "rewrites",
    "unwritten",
    "keywords",
    "barrier",
)


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(repeating, "_PAUSE", 20)


@ac.kernel
def tiles(source, target, choices, features, odd, rows):
    pipe = ac.TPipe()
    inputs, outputs = pipe.queue(ac.VECIN, 2, TILE, ac.float32), pipe.queue(ac.VECOUT, 3, TILE, ac.float32)
    if "atomic" in features:
        ac.set_atomic("add")
    for row in range(rows):
        for column in range(COLUMNS):
            trip, count = row * COLUMNS + column, 24 if column == COLUMNS - 1 else TILE
            is_odd = (ac.get_block_idx(), trip) == odd
            at = (ac.get_block_idx() * rows * COLUMNS + trip) * TILE
            x = inputs.alloc()
            ac.data_copy(x, source[at:], 8 if "unwritten" in features and trip < 3 else count)
            inputs.enque(x)
            x, y = inputs.deque(), outputs.alloc()
            ac.add(y, x, x, count)
            if "zeros" in features:
                ac.muls(y, y, (0, -0.0, 0.0, 2)[trip % 4], count)
            if "keywords" in features:
                ac.adds(y, y, 1.5, mask=8 + trip % 2, repeat=1)
            if "branch" in features and choices.get_value(trip) % 2:
                ac.mul(y, y, x, count)
            inputs.free(x)
            if "freed" in features and is_odd:
                ac.sub(y, y, x, count)
            for _ in range(("flags" in features) + ("sets twice" in features and is_odd) * 2):
                ac.set_flag(ac.HardEvent.V_MTE3, 0)
                if not is_odd:
                    ac.wait_flag(ac.HardEvent.V_MTE3, 0)
            outputs.enque(y)
            y = outputs.deque()
            if "overrun" in features and is_odd:
                at = target.size - 8
            ac.data_copy(target[at - TILE * ("rewrites" in features and trip % 3 == 2) :], y, count)
            outputs.free(y)
        if "barrier" in features:
            ac.sync_all()


def record(features=(), odd=(BLOCKS - 1, ROWS * COLUMNS - 1), rows=ROWS, computes=True):
    """The program, and the bytes of the result."""
    source = np.arange(BLOCKS * rows * COLUMNS * TILE, dtype=np.float32) % 7 - 3
    target, choices = np.zeros_like(source), np.arange(rows * COLUMNS, dtype=np.int32) ** 2 % 5
    recorder = Recorder(load_chip(), Locations(Path(__file__).parent).site, Settings(computes=computes))
    with contextlib.ExitStack() as stack:
        running.recorder = recorder
        stack.callback(setattr, running, "recorder", None)
        tiles[BLOCKS](source, target, choices, features, odd, rows)
    return recorder.program(), target.tobytes()


@pytest.mark.parametrize("seed", range(24))
def test_drawn_kernels_give_the_same_program_hazards_and_results(seed):
    drawn = random.Random(seed)
    features = drawn.sample(FEATURES, drawn.randrange(4))
    odd = drawn.randrange(BLOCKS), drawn.choice([ROWS * COLUMNS - 1, drawn.randrange(ROWS * COLUMNS)])
    program, result = record(features, odd, computes=seed % 3 > 0)
    with unfolded():
        expected_program, expected_result = record(features, odd, computes=seed % 3 > 0)
    assert_equal_programs(program, expected_program)
    assert result == expected_result


@pytest.mark.parametrize(("fault", "message"), [("freed", "was freed"), ("overrun", "out of bounds")])
def test_a_fault_in_the_last_trip_is_found(fault, message):
    with pytest.raises(KernelError, match=message):
        record([fault], odd=(BLOCKS - 1, ROWS * COLUMNS - 2))


def test_more_trips_run_no_more_calls_of_a_queue(monkeypatch):
    issued, issue = [], handing_over.issue
    monkeypatch.setattr(handing_over, "issue", lambda *args: issued.append(args) or issue(*args))
    record(rows=24)
    of_few_trips = len(issued)
    record(rows=48)
    assert len(issued) == 2 * of_few_trips < 2 * 8 * 24 * COLUMNS * BLOCKS
