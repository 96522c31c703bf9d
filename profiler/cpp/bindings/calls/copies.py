"""The copies, as C++ spells them."""

from typing import Any

from aicprof.profiler.cpp.bindings.calls import Calls
from aicprof.profiler.cpp.bindings.wire import TYPES
from aicprof.profiler.library import layouts
from aicprof.profiler.model.hardware import Memory
from aicprof.profiler.ops import atomics, copies, pad_register
from aicprof.profiler.recording.tensors import LocalTensor, Tensor


def data_copy(dst: Tensor, src: Tensor, size: Any) -> None:
    """Some overloads of DataCopy take several instructions, and so are in the library."""
    if isinstance(size, layouts.Nz2NdParams):
        layouts.nz_to_nd(dst, src, size)
    elif isinstance(size, copies.Nd2NzParams) and isinstance(dst, LocalTensor) and dst.memory is Memory.UB:
        layouts.nd_to_nz_in_ub(dst, src, size)
    else:
        copies.data_copy(dst, src, size)


CALLS: Calls = {
    "DataCopy": data_copy,
    "DataCopySlices": layouts.copy_slices,
    "DataCopyPad": pad_register.data_copy_pad,
    "SetPadValue": pad_register.set_pad_value,
    "InitOutput": layouts.fill_global,
    "SetAtomic": lambda how, type_name: atomics.set_atomic(how, TYPES[type_name]),
}
