import numpy as np
import pytest

import aicprof
from aicprof import ascendc as ac
from tests.rig import launch, ub


@pytest.mark.parametrize("example", ["add", "gelu", "softmax", "transpose", "matmul"])
def test_the_times_are_those_of_a_run_with_data(example):
    real, dry = aicprof.run(example), aicprof.run(example, data=False)
    assert (dry.events, dry.counters) == (real.events, real.counters)
    assert "No results were computed or checked (--no-data)." in dry.source.notes
    assert dry.source.incomplete == ()


def test_the_scalar_unit_may_read_what_the_host_or_it_itself_wrote():
    def kernel(sizes, y):
        local = ub(0, 64)
        ac.data_copy(local, y, 64)
        local.set_value(3, sizes.get_value(1))
        ac.data_copy(y, local, int(local.get_value(3)))
        y.get_value(16)

    y = np.zeros(64, np.float32)
    assert launch(kernel, np.array([8, 16], np.int32), y, data=False).counters.mte3_cycles[0] > 0
    assert not y.any()


def test_lengths_that_are_copied_in_and_computed_on_steer_as_they_do_with_data():
    def kernel(lengths, x, y):
        values = ub(0, 256)
        counts = values.reinterpret_cast(np.int32)
        ac.data_copy(values, x, 256)  # the counts take the place of values that were skipped
        ac.data_copy(counts, lengths, 8)
        ac.muls(counts, counts, 8, 8)
        for index in range(3):
            ac.data_copy(y, x_in(x), int(counts.get_value(index)))

    def x_in(x):
        ac.data_copy(ub(1024, 256), x, 256)
        return ub(1024, 256)

    lengths, x = np.array([1, 4, 9, 0, 0, 0, 0, 0], np.int32), np.ones(256, np.float32)
    real_y, dry_y = np.zeros((2, 256), np.float32)
    real, dry = launch(kernel, lengths, x, real_y), launch(kernel, lengths, x, dry_y, data=False)
    assert (dry.events, dry.counters) == (real.events, real.counters)
    assert (real_y.sum(), dry_y.sum()) == (9 * 8, 0)


def copied_in(x):
    ac.data_copy(ub(0, 8), x, 8)
    ub(0, 8).get_value(7)


def copied_out(x):
    ac.data_copy(ub(0, 8), x, 8), ac.data_copy(x, ub(0, 8), 8)
    x.get_value(7)


def reduced(x):
    ac.data_copy(ub(64, 8), x, 8), ac.reduce_sum(ub(0, 8), ub(64, 8), ub(128, 8), 8)
    ub(0, 8).get_value(0)


def beside_computed_lanes(x):
    ac.data_copy(ub(0, 8), x, 8), ac.duplicate(ub(0, 8), 1, 7)
    ub(0, 8).get_value(6), ub(0, 8).get_value(7)


@pytest.mark.parametrize("kernel", [copied_in, copied_out, reduced, beside_computed_lanes])
def test_reading_a_value_that_was_not_computed_stops_at_that_line(kernel):
    line = kernel.__code__.co_firstlineno + 2
    with pytest.raises(
        aicprof.InputError, match=rf"test_no_data.py:{line}: .*not computed.*without --no-data"
    ):
        launch(kernel, np.zeros(8, np.float32), data=False)
