"""The registers that hold Fixpipe's settings, for the copies out of L0C that do not give them."""

from msgspec.structs import replace

from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import Memory
from aicprof.profiler.ops.cube import fixpipe, quantisation, unit_flags
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.state.cube_registers import FixpipeMatrices
from aicprof.profiler.recording.tensors import GlobalTensor, LocalTensor, Tensor, expect_in


def set_matrices(count: int, src_stride: int, dst_stride: int) -> None:
    current_core().registers.cube.fixpipe_matrices = FixpipeMatrices(count, src_stride, dst_stride)


def set_scale(word: int) -> None:
    current_core().registers.cube.fixpipe_scale = word


def set_scales(scales: LocalTensor | None, clears_unit_flags: bool) -> None:
    """A tensor in L0C, or none, is given only to clear the unit flags."""
    if clears_unit_flags:
        unit_flags.clear()
    if scales is not None and scales.memory is not Memory.L0C:
        expect_in(Memory.FB, "SetFixPipeConfig", quantPre=scales)
        current_core().registers.cube.fixpipe_scales = scales


def fixpipe_as_set(dst: Tensor, src: LocalTensor, params: fixpipe.FixpipeParams) -> None:
    """The instruction alone. What the registers hold takes the place of the same fields of `params`."""
    registers = current_core().registers.cube
    if isinstance(dst, GlobalTensor) and not params.nz:
        if registers.fixpipe_matrices is None:
            _report_unset("SetFixpipeNz2ndFlag")
        else:
            params = replace(params, **registers.fixpipe_matrices._asdict())
    if params.quant_pre in quantisation.BY_ONE_SCALE:
        if registers.fixpipe_scale is None:
            _report_unset("SetFixpipePreQuantFlag")
        else:
            params = replace(params, deq_scalar=registers.fixpipe_scale)
    fixpipe.copy_out(dst, src, params, registers.fixpipe_scales)


def _report_unset(call: str) -> None:
    message = Message("This copy out of L0C reads a register that no {call} has set.", call=call)
    current_core().report("invalid-argument", message, Message("Call {call} first.", call=call), call)
