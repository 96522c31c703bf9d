import numpy as np
import pytest

from aicprof import ascendc as ac
from aicprof.profiler.chips.files import load_chip
from tests.rig import cycles_of, inserted, launch, ub

X = np.zeros(64, np.float32)


@pytest.mark.parametrize(
    ("dst", "src", "barriers"),
    [(0x3000, 0x1000, 1), (0, 0x3000, 1), (0x1000, 0x3000, 1), (0x3000, 0, 0), (0x3000, 0x1100, 0)],
    ids=["read after write", "write after read", "write after write", "read after read", "next to it"],
)
def test_a_barrier_goes_between_vector_instructions_only_where_data_depends(dst, src, barriers):
    def kernel():
        ac.exp(ub(0x1000, 64), ub(0, 64), 64)
        ac.exp(ub(dst, 64), ub(src, 64), 64)

    assert inserted(launch(kernel)) == ["PipeBarrier V"] * barriers


def test_interleaved_blocks_do_not_depend_on_each_other():
    def kernel():
        for start in (0, 32):
            ac.duplicate(ub(start, 128), 0, mask=64, params=ac.UnaryRepeatParams(dst_blk_stride=2))

    assert inserted(launch(kernel)) == []


def test_without_auto_sync_dependent_instructions_overlap_their_start_up():
    def kernel():
        for _ in range(10):
            ac.absolute(ub(0, 640), ub(0, 640), 640)

    assert launch(kernel).counters.vec_cycles[0] == pytest.approx(10 * (22 + 10))
    masks = 9 * 4 * load_chip().vector.mask_cycles  # the first call's are among its 22 cycles
    assert launch(kernel, auto_sync=False).counters.vec_cycles[0] == pytest.approx(22 + 10 * 10 + masks)


def test_the_scalar_unit_waits_for_the_pipe_whose_data_it_reads():
    def kernel(x):
        a = ub(0, 64)
        ac.data_copy(a, x, 64)
        a.set_value(0, a.get_value(1))
        ac.data_copy(x, a, 64)

    profile = launch(kernel, X)
    assert inserted(profile) == ["WaitFlag MTE2_S", "WaitFlag S_MTE3"]
    assert cycles_of(profile, "GetValue/SetValue")[0, 0] > cycles_of(profile, "DataCopy")[0, 1]
    unsynced = launch(kernel, X, auto_sync=False)
    assert cycles_of(unsynced, "GetValue/SetValue")[0, 0] < cycles_of(unsynced, "DataCopy")[0, 1]


def test_nothing_is_added_where_the_kernel_has_synchronised():
    def kernel():
        a = ub(0, 64)
        ac.exp(a, a, 64)
        ac.pipe_barrier(ac.PIPE_V)
        ac.exp(a, a, 64)
        ac.set_flag(ac.HardEvent.V_S)
        ac.wait_flag(ac.HardEvent.V_S)
        a.get_value(0)

    assert inserted(launch(kernel)) == []


def test_nothing_is_added_between_copies_and_vector_work_or_on_cube_cores():
    def vector(x):
        ac.data_copy(ub(0, 64), x, 64)
        ac.exp(ub(0, 64), ub(0, 64), 64)

    def cube(x):
        x.set_value(0, 0)
        ac.data_copy(ac.LocalTensor(ac.A1, 0, 64, x.dtype), x, 64)

    assert inserted(launch(vector, X)) == inserted(launch(cube, X)) == []
