"""What C++ repeats by itself is what the engine would have recorded, call by call."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from aicprof import InputError, KernelError
from aicprof.profiler.base.unfolding import unfolded
from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.cpp.bindings.calls.table import IN_A_KERNEL
from aicprof.profiler.cpp.process import supervisor
from aicprof.profiler.cpp.process.recall.repeatable import REPEATABLE
from aicprof.profiler.cpp.toolchain.sources import Sources
from aicprof.profiler.recording.recorder import Recording, Settings

SOURCE = Path(__file__).with_name("recall.asc")
OVERRUN, MISALIGNED, SKIPPED_VALUE, FREED_MEMORY = 1, 2, 3, 4
PLAIN_VECTOR_KERNEL = 0  # the seed that draws no features


class Outcome(NamedTuple):
    recording: Recording
    memory: bytes
    answered: int  # the calls that reached the engine


@pytest.fixture
def record(tmp_path):
    def run(first, seeds=1, factor=1, fault=0, computes=True):
        file = tmp_path / "memory"
        arguments = [*map(str, (file, first, seeds, factor, fault))]
        settings = Settings(computes=computes)
        recording = supervisor.run(Sources((SOURCE,)), {}, arguments, load_chip(), settings, 60)
        saved = file.read_bytes()
        return Outcome(recording, saved[:-8], int.from_bytes(saved[-8:], "little"))

    return run


def assert_equal_programs(ours, expected):
    for part in ("launches", "forms", "buffers", "works", "hazards", "calls", "polls", "rewrites"):
        assert getattr(ours, part) == getattr(expected, part), part
    for block in expected.blocks:
        assert ours.instructions_of(block) == expected.instructions_of(block)
        assert ours.code_of(block).work == expected.code_of(block).work


@pytest.mark.parametrize("computes", [True, False], ids=["data", "no data"])
@pytest.mark.parametrize("first", [1, 100])
def test_drawn_kernels_give_the_same_program_hazards_and_results(record, first, computes):
    ours = record(first, seeds=27, computes=computes)
    with unfolded():
        expected = record(first, seeds=27, computes=computes)
    assert_equal_programs(ours.recording.program, expected.recording.program)
    assert ours.recording.warnings == expected.recording.warnings
    assert ours.memory == expected.memory
    assert ours.answered < expected.answered
    kinds = {hazard.kind for hazard in expected.recording.program.hazards}
    assert {"use-after-free", "flag-set-twice", "stale-read"} <= kinds


def test_the_results_of_a_plain_loop_are_its_sums(record):
    left = np.frombuffer(record(PLAIN_VECTOR_KERNEL).memory, np.float32)
    first_tiles = np.arange(3 * 64)  # a row has at least three whole tiles
    assert np.array_equal(left[first_tiles], 2 * (first_tiles**2 % 7))


@pytest.mark.parametrize("computes", [True, False], ids=["data", "no data"])
def test_more_trips_bring_no_more_calls_to_the_engine(record, computes):
    short, long = (record(PLAIN_VECTOR_KERNEL, factor=factor, computes=computes) for factor in (4, 8))
    assert long.recording.program.instruction_count == 2 * short.recording.program.instruction_count
    assert long.answered == short.answered


@pytest.mark.parametrize(
    ("fault", "computes", "message", "code"),
    [
        (OVERRUN, True, "out of bounds", "// overrun"),
        (MISALIGNED, True, "is misaligned", "// misaligned"),
        (SKIPPED_VALUE, False, "was not computed", "// skipped"),
        (FREED_MEMORY, True, "which was freed", "DataCopy(x, source[from], count)"),
    ],
)
def test_a_fault_after_many_repeated_calls_names_its_line(record, fault, computes, message, code):
    with pytest.raises((KernelError, InputError), match=message) as caught:
        record(PLAIN_VECTOR_KERNEL, seeds=2, factor=4, fault=fault, computes=computes)
    line = next(number for number, text in enumerate(SOURCE.read_text().split("\n"), 1) if code in text)
    assert caught.value.location == f"recall.asc:{line}"


def test_every_repeatable_call_is_a_call():
    of_queues = {"AllocTensor", "EnQue", "DeQue", "DeQueInPlace", "FreeTensor", "Occupancy"}
    of_buffers = {"LocalTensor", "SlotAt", "PopStackBuffer"}
    of_matmul = {"MatmulStep", "MatmulTile", "NotModelled"}
    assert REPEATABLE - IN_A_KERNEL.keys() == of_queues | of_buffers | of_matmul
