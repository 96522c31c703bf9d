"""Each faulty kernel marks the line that must be named."""

import inspect

import numpy as np
import pytest

import aicprof
from aicprof import ascendc as ac
from tests.rig import launch

FAULTS = []


def fault(*phrases):
    return lambda kernel: FAULTS.append(pytest.param(kernel, phrases, id=kernel.__name__))


def queue(buffers=1, depth=None):
    return ac.TPipe().queue(ac.VECIN, buffers, 64, ac.float32, depth)


def plain(size=64, dtype=ac.float32):
    return ac.TPipe().buffer(ac.VECCALC, size, dtype)


@fault("UB overflows by 32 B", "smaller tile")
def ub_overflow(x):
    plain(8)
    ac.TPipe().queue(ac.VECIN, 2, 96 * 1024, ac.uint8)  # here


@fault("L0A overflows by 512 B")
def l0_overflow(x):
    ac.TPipe().buffer(ac.A2, 32769, ac.half)  # here


@fault("UB overflows", "Lower its address")
def static_overflow(x):
    ac.LocalTensor(ac.VECCALC, 192 * 1024 - 32, 16, ac.float32)  # here


@fault("misaligned", "0x10", "multiple of 32")
def static_misaligned(x):
    ac.LocalTensor(ac.VECCALC, 16, 16, ac.float32)  # here


@fault("src is misaligned", "multiple of 8 elements")
def slice_misaligned(x):
    a = plain()
    ac.exp(a, a[3:], 8)  # here


@fault("dst is misaligned")
def copy_misaligned(x):
    ac.data_copy(plain()[4:], x, 8)  # here


@fault("dst is out of bounds", "288 B", "256 B")
def local_bounds(x):
    ac.data_copy(plain(), x, 72)  # here


@fault("src is out of bounds")
def stride_bounds(x):
    a = plain()
    ac.exp(a, a, mask=64, params=ac.UnaryRepeatParams(src_blk_stride=2))  # here


@fault("out of bounds", "global tensor x")
def global_bounds_on_a_later_pass(x):
    a = plain()
    for offset in (0, 64):
        ac.data_copy(a, x[offset:], 64)  # here


@fault("[101:]", "100 elements")
def slice_bounds(x):
    x[101:]  # here


@fault("element -1 is out of bounds")
def negative_index(x):
    x.get_value(-1)  # here


@fault("all 2 buffers", "more buffers")
def alloc_with_none_free(x):
    tensors = queue(2)
    tensors.alloc(), tensors.alloc()
    tensors.alloc()  # here


@fault("empty queue")
def deque_from_empty(x):
    queue().deque()  # here


@fault("depth 1")
def enque_past_depth(x):
    tensors = queue(2, depth=1)
    tensors.enque(tensors.alloc())
    tensors.enque(tensors.alloc())  # here


@fault("not from the queue")
def enque_to_another_queue(x):
    queue().enque(queue().alloc())  # here


@fault("cannot free", "was freed")
def double_free(x):
    tensors = queue()
    a = tensors.alloc()
    tensors.free(a)
    tensors.free(a)  # here


@fault("was freed")
def use_after_free(x):
    tensors = queue()
    a = tensors.alloc()
    for _ in range(2):
        ac.exp(a, a, 8)  # here
        tensors.free(a)


@fault("still in its queue")
def use_before_deque(x):
    tensors = queue()
    a = tensors.alloc()
    tensors.enque(a)
    a.get_value(0)  # here


@fault("deadlock", "WaitFlag MTE2_V", "no SetFlag")
def wait_for_another_id(x):
    ac.set_flag(ac.HardEvent.MTE2_V, 0)
    ac.wait_flag(ac.HardEvent.MTE2_V, 1)  # here


@fault("deadlock", "Move that set")
def waits_in_a_cycle(x):
    ac.wait_flag(ac.HardEvent.MTE2_V)  # here
    ac.wait_flag(ac.HardEvent.V_MTE2)
    ac.set_flag(ac.HardEvent.MTE2_V)
    ac.set_flag(ac.HardEvent.V_MTE2)


@fault("deadlock", "holds the S pipe")
def scalar_waits_for_what_it_has_yet_to_issue(x):
    ac.wait_flag(ac.HardEvent.V_S)  # here
    ac.set_flag(ac.HardEvent.V_S)


@fault("no event id 8")
def event_id(x):
    ac.set_flag(ac.HardEvent.MTE2_V, 8)  # here


@fault("no Add for bfloat16", "cast")
def type_that_the_chip_lacks(x):
    a = plain(dtype=ac.bfloat16)
    ac.add(a, a, a, 8)  # here


@fault("dst is float16, src is float32")
def mixed_types(x):
    ac.data_copy(plain(dtype=ac.half), x, 16)  # here


@fault("repeat is 256", "0 to 255")
def too_many_repeats(x):
    ac.duplicate(plain(16384), 0, mask=64, repeat=256)  # here


@fault("whole repeats", "multiple of 64")
def compare_part_of_a_repeat(x):
    ac.compare_scalar(plain(dtype=ac.uint8), plain(), 0, ac.CmpMode.LT, 10)  # here


@fault("tensor in UB", "GlobalTensor")
def vector_operation_on_global_memory(x):
    ac.exp(plain(), x, 8)  # here


@fault("L1 is on Cube cores")
def both_kinds_of_core(x):
    plain()
    ac.TPipe().buffer(ac.A1, 16, ac.half)  # here


@fault("invalidate_cache before each read")
def polling(x):
    while x.get_value(0) == 0:  # here
        pass


@fault("mode 2", "mix=(1, 2)")
def flag_to_a_core_that_the_kernel_lacks(x):
    ac.cross_core_set_flag(2, ac.PIPE_MTE3, 0)  # here


@fault("is a list", "tuple of two words")
def mask_as_a_list(x):
    ac.duplicate(plain(), 0, mask=[255, 0])  # here


@fault("ZeroDivisionError")
def plain_python_error(x):
    plain(1 // ac.get_block_idx())  # here


@pytest.mark.parametrize(("kernel", "phrases"), FAULTS)
def test_a_fault_stops_the_kernel_at_its_line_and_says_what_to_change(kernel, phrases):
    lines, first = inspect.getsourcelines(kernel)
    (line,) = (first + index for index, text in enumerate(lines) if "# here" in text)
    with pytest.raises(aicprof.KernelError) as caught:
        launch(kernel, np.zeros(100, np.float32))
    assert caught.value.location.endswith(f"test_faults.py:{line}")
    for phrase in phrases:
        assert phrase in caught.value.message


def test_buffers_may_fill_ub_exactly():
    program = launch(lambda: ac.TPipe().queue(ac.VECIN, 2, 96 * 1024, ac.uint8)).program
    assert program.buffers[0].end == 192 * 1024


@pytest.mark.parametrize(
    ("array", "phrase"),
    [(np.zeros(8), "no float64"), (np.zeros((4, 4), np.float32).T, "x is not contiguous")],
)
def test_an_array_that_the_chip_cannot_hold_is_refused(array, phrase):
    with pytest.raises(aicprof.KernelError, match=phrase):
        launch(lambda x: None, array)
