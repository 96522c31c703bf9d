"""The basic calls of the Cube unit, as C++ spells them."""

from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.bindings import texts
from aicprof.profiler.cpp.bindings.calls import Calls
from aicprof.profiler.model.hardware import Memory
from aicprof.profiler.ops.cube import aipp, fills, fixpipe, fixpipe_registers, images, loads, sparse
from aicprof.profiler.ops.cube import mmad as cube
from aicprof.profiler.recording.tensors import LocalTensor


def _mmad(
    dst: LocalTensor, a: LocalTensor, b: LocalTensor, params: cube.MmadParams, bias: LocalTensor | None = None
) -> None:
    """C++ may give `dst` itself as the bias, where the engine takes none."""
    if bias is not None and bias.memory is Memory.L0C:
        if bias.address != dst.address:
            raise texts.unsupported(Message("Mmad with a bias in another part of L0C"))
        bias = None
    cube.mmad(dst, a, b, params, bias)


CALLS: Calls = {
    "Fill": fills.fill,
    "LoadData": loads.load_data,
    "LoadDataWithTranspose": loads.load_data_with_transpose,
    "LoadDataWithSparse": sparse.load_data_with_sparse,
    "LoadImage": images.load_image,
    "SetFmatrix": images.set_feature_map,
    "SetLoadDataPaddingValue": images.set_padding,
    "SetLoadDataRepeat": images.set_repeat,
    "SetLoadDataBoundary": images.set_boundary,
    "SetAippFunctions": aipp.set_picture,
    "SetAippChroma": aipp.set_chroma,
    "LoadImageToLocal": aipp.load_image_to_local,
    "Mmad": _mmad,
    "MmadWithSparse": cube.mmad_with_sparse,
    "SetHF32Mode": cube.set_hf32_mode,
    "SetHF32TransMode": cube.set_hf32_trans_mode,
    "Fixpipe": fixpipe.fixpipe,
    "FixpipeAsSet": fixpipe_registers.fixpipe_as_set,
    "SetFixpipeMatrices": fixpipe_registers.set_matrices,
    "SetFixpipeScale": fixpipe_registers.set_scale,
    "SetFixpipeScales": fixpipe_registers.set_scales,
}
