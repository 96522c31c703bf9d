import numpy as np
import pytest

import aicprof
from aicprof import acl
from aicprof import ascendc as ac
from aicprof.profiler.recording.core import current_core
from tests.rig import launch, source_at, ub

LOADED, ROOM = 104, 128


def found(profile, kind="unwritten-value"):
    return [hazard for hazard in profile.hazards if hazard.kind == kind]


def with_a_tail(then, stored=ROOM, **options):
    """`then` gets a tile of which the last 24 elements were not loaded, and a tile of zeros to be stored."""

    def kernel(x, y):
        tile, out = ub(0, ROOM), ub(0x1000, ROOM)
        ac.data_copy(tile, x, LOADED)
        ac.duplicate(out, 0, ROOM)
        ac.pipe_barrier(ac.PIPE_ALL)
        then(tile, out)
        ac.pipe_barrier(ac.PIPE_ALL)
        ac.data_copy(y, out, stored)

    return launch(kernel, np.ones(ROOM, np.float32), np.zeros(ROOM, np.float32), **options)


def test_a_tail_that_is_computed_and_dropped_is_no_fault():
    assert not found(with_a_tail(lambda tile, out: ac.exp(out, tile, ROOM), stored=LOADED))


def test_a_tail_that_is_stored_is_an_error_on_the_line_that_read_it():
    profile = with_a_tail(lambda tile, out: ac.exp(out, tile, ROOM))
    (hazard,) = found(profile)
    assert hazard.is_error
    assert "ac.exp" in source_at(profile, hazard.location)
    assert "first at byte 416" in hazard.message
    assert "bytes 416 to 511 of `y`" in hazard.message
    assert "LocalTensor" in source_at(profile, hazard.message.split(" from ")[1].split()[0])


def test_unwritten_bytes_past_the_end_of_a_buffer_are_not_placed_in_it():
    def overrun(tile, out):
        current_core().launch.lenient = True  # as for C++, where such a read only warns
        ac.duplicate(short := ub(0x2000, 32), 1, 32)
        ac.pipe_barrier(ac.PIPE_ALL)
        ac.exp(out, short, 64)

    (hazard,) = found(with_a_tail(overrun))
    assert "reads past the end of" in hazard.message
    assert "which has 128 B. Nothing was written there, first at byte 128." in hazard.message


def test_zero_times_an_unwritten_float_is_unwritten():
    def masked_sum(tile, out):
        ac.muls(tile, tile, 0, ROOM)
        ac.reduce_sum(out, tile, ub(0x2000, ROOM), ROOM)

    (hazard,) = found(with_a_tail(masked_sum))
    assert hazard.message.startswith("Muls reads")
    assert "bytes 0 to 3 of" in hazard.message


def test_of_two_tails_the_one_that_reaches_the_result_is_named():
    def two_tails(tile, out):
        other = ub(0x2000, ROOM)
        ac.duplicate(other, 1, ROOM)
        ac.exp(other, ub(0x3000, ROOM), 8)
        ac.absolute(tile, tile, ROOM)
        ac.add(out, tile, other, ROOM)

    (hazard,) = found(with_a_tail(two_tails, stored=LOADED))
    assert hazard.message.startswith("Exp reads")


@pytest.mark.parametrize(
    ("use", "told"),
    [
        (lambda value, out: value + 1, None),
        (lambda value, out: ac.duplicate(out[LOADED:], value, 8), None),
        (lambda value, out: out.set_value(2, 1 / (np.float32(3) + value)), "reaches bytes 8 to 11"),
        (lambda value, out: ac.adds(out, out, value * 2, 8), "reaches bytes 0 to 31"),
        (lambda value, out: 1 if value > 0 else 2, "decides a branch"),
        (lambda value, out: out.get_value(value.astype(np.int32)), "is used in an address"),
        (lambda value, out: float(value), "is turned into a plain number"),
    ],
)
def test_the_scalar_unit_carries_an_unwritten_value(use, told):
    hazards = found(with_a_tail(lambda tile, out: use(tile.get_value(LOADED), out), stored=LOADED))
    assert [told in hazard.message for hazard in hazards] == [True] * bool(told)


def test_unwritten_offsets_of_a_gather_are_an_error():
    (hazard,) = found(with_a_tail(lambda tile, out: ac.gather(out, tile, ub(0x2000, 8, np.uint32), 0, 8)))
    assert "address" in hazard.message


@pytest.mark.parametrize(("pad", "is_error"), [(None, False), ((True, 0, 3), False), ((False, 0, 3), True)])
def test_padding_with_no_value_is_unwritten(pad, is_error):
    def kernel(x, y):
        ac.data_copy_pad(ub(0, 8), x, 5, pad and ac.DataCopyPadExtParams(*pad))
        ac.data_copy(y, ub(0, 8), 8)

    assert bool(found(launch(kernel, np.ones(8, np.float32), np.zeros(8, np.float32)))) == is_error


def test_an_accumulator_of_the_cube_that_was_not_cleared_is_an_error():
    def kernel(a, c, clears):
        pipe = ac.TPipe()
        left, right = (pipe.buffer(position, 256, np.float16) for position in (ac.A2, ac.B2))
        total = pipe.buffer(ac.CO1, 256, np.float32)
        ac.load_data(left, a, ac.LoadData2DParams())
        ac.load_data(right, a, ac.LoadData2DParams())
        ac.mmad(total, left, right, ac.MmadParams(16, 16, 16, clears))
        ac.fixpipe(c, total, ac.FixpipeParams(16, 16, 16, 16))

    arrays = np.ones(256, np.float16), np.zeros(256, np.float32)
    assert not found(launch(kernel, *arrays, True))
    (hazard,) = found(launch(kernel, *arrays, False))
    assert hazard.message.startswith("Mmad reads the L0C buffer")


def test_each_block_starts_with_nothing_written():
    def kernel(y):
        if ac.get_block_idx() == 0:
            ac.duplicate(ub(0, 8), 1, 8)
        ac.data_copy(y[8 * ac.get_block_idx() :], ub(0, 8), 8)

    (hazard,) = found(launch(kernel, np.zeros(16, np.float32), blocks=2))
    assert "bytes 32 to 63" in hazard.message


def test_a_call_that_was_clean_on_earlier_trips_is_checked_again():
    def kernel(x, y):
        tile, out = ub(0, 8), ub(0x1000, 8)
        ac.data_copy(tile, x, 8)
        for trip in range(5):
            if trip == 4:
                ac.data_copy(tile, ub(0x2000, 8), 8)
            ac.exp(out, tile, 8)
            ac.data_copy(y[8 * trip :], out, 8)

    (hazard,) = found(launch(kernel, np.ones(8, np.float32), np.zeros(40, np.float32)))
    assert "bytes 128 to 159" in hazard.message


@ac.kernel
def add_into(x, total, count):
    ac.data_copy(ub(0, 16), x, 16)
    ac.pipe_barrier(ac.PIPE_ALL)
    ac.set_atomic("add")
    ac.data_copy(total, ub(0, 16), count)
    ac.set_atomic(None)


def on_the_device(fills=True, cleared=16, reads=True):
    def main():
        x, total, back = acl.malloc(16, np.float32), acl.malloc(16, np.float32), np.zeros(16, np.float32)
        if fills:
            acl.memcpy(x, np.ones(16, np.float32))
        acl.memcpy(total, np.zeros(cleared, np.float32))
        add_into[1](x, total, 8)
        acl.synchronize_device()
        if reads:
            acl.memcpy(back, total)
        acl.free(x, total)

    return aicprof.run(main)


def test_an_atomic_add_needs_a_cleared_target():
    assert not on_the_device().hazards
    (hazard,) = found(on_the_device(cleared=0))
    assert "in global memory" in hazard.message


def test_a_benchmark_that_fills_nothing_and_reads_nothing_is_not_at_fault():
    assert not on_the_device(fills=False, reads=False).hazards
    assert found(on_the_device(fills=False))


def test_bytes_that_nothing_stored_are_named_when_the_host_takes_them():
    (hazard,) = on_the_device(cleared=8).hazards
    assert (hazard.kind, hazard.severity) == ("unwritten-read", "warning")
    assert "bytes 32 to 63" in hazard.message


def test_ignoring_unwritten_reads_silences_unwritten_values():
    profile = with_a_tail(lambda tile, out: ac.exp(out, tile, ROOM))
    assert all(
        hazard.silenced for hazard in found(aicprof.analyze(profile, ignore=["unwritten-read"]).profile)
    )


@pytest.mark.parametrize(
    ("start", "result"), [(lambda: None, 6), (ac.TPipe, 5), (lambda: ac.set_atomic(None), 5)]
)
def test_an_atomic_mode_that_is_left_on_changes_the_next_launch(start, result):
    y = np.ones(8, np.float32)

    def store(y):
        start()
        ac.duplicate(ub(0, 8), 5, 8)
        ac.data_copy(y, ub(0, 8), 8)

    profile = aicprof.run(lambda: (ac.kernel(lambda: ac.set_atomic("add"))[1](), ac.kernel(store)[1](y)))
    assert y[0] == result
    assert [hazard.is_error for hazard in found(profile, "mode-left-on")] == [True] * (result == 6)
