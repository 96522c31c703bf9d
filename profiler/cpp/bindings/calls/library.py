"""The high-level calls, as the engine gets them from C++."""

import functools
from typing import Any

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.bindings.calls import Calls, softmax
from aicprof.profiler.library import (
    filters,
    padding,
    quantising,
    reducing,
    rows,
    sorting,
    summing,
    transposing,
)
from aicprof.profiler.library.constraints import check_bound
from aicprof.profiler.library.formulas import compositions
from aicprof.profiler.library.norms import batches, layers, welford
from aicprof.profiler.library.pages import SizeRule
from aicprof.profiler.library.transposing import HeadsLayout
from aicprof.profiler.model.hardware import FRACTAL_ROWS
from aicprof.profiler.ops import high_level
from aicprof.profiler.ops.vector import mask_register
from aicprof.profiler.recording.issuing import composite
from aicprof.profiler.recording.tensors import LocalTensor

_FORMATS = ("ND", "NZ", "NCHW", "NC1HWC0", "NHWC", "NCDHW", "NDC1HWC0", "FRACTAL_Z_3D")


def _compose(name: str, modes: tuple[bool, bool, bool], work: LocalTensor | None, *operands: Any) -> None:
    wide, fast, reuses_source = modes
    mask_register.reset_mask()
    compositions.COMPOSITIONS[name](*operands, work=work, wide=wide, fast=fast, reuses_source=reuses_source)


@composite("DeepNorm")
def _deep_norm(*arguments: Any) -> None:
    *of_layer_norm, alpha, residual, reuses_source, is_basic_block = arguments
    layer_norm = functools.partial(
        layers.layer_norm,
        residual=(alpha, residual),
        reuses_source=reuses_source,
        is_basic_block=is_basic_block,
    )
    layer_norm(*of_layer_norm)


@composite("WelfordFinalize")
def _welford_finalize(*arguments: Any) -> None:
    """The form that is given the counts of a head and of a tail."""
    *tensors, (parts, head_count, head_size, tail_count, tail_size), size, share, work = arguments
    mean, variance, means, squares = tensors
    counts = parts, parts, size
    if tail_size:
        check_bound(SizeRule("tailCount", least=1, kind="invalid-argument"), tail_count)
        check_bound(
            SizeRule("headCountLength + tailCountLength", least=size, most=size), head_size + tail_size
        )
        counts = head_count, tail_count, head_size
    welford.welford_finalize(mean, variance, means, squares, counts, size, share, work)


@composite("AscendAntiQuant")
def _antiquantise(*arguments: Any) -> None:
    """It is given the sizes of `src` and `scale`. k is the rows, or if it is transposed the columns."""
    dst, src, scale, offset, size, k, scale_size, transposed, work = arguments
    check_bound(SizeRule("k", least=1, most=size), k)
    n = size // k
    rows, columns = (n, k) if transposed else (k, n)
    quantising.antiquantise(dst, src, scale, offset, rows, columns, max(1, scale_size // n), transposed, work)


def _transpose(
    how: str, dst: LocalTensor, src: LocalTensor, work: LocalTensor | None, params: tuple[int, ...]
) -> None:
    """Each kind of transposition keeps its shape in other fields of the tiling."""
    param1, param2, param3, param4, param6, param9 = params
    if how == "TRANSPOSE_ND2ND_ONLY":
        transposing.transpose_matrix(dst, src, param1, param2)
        return
    if how not in [*HeadsLayout]:
        raise KernelError(
            Message("Transpose with a tiling has no {kind} on this chip, and then does nothing", kind=how)
        )
    rows = FRACTAL_ROWS * param6
    if how in (HeadsLayout.HEADS_TO_ROWS, HeadsLayout.HEADS_TO_ROWS_IN_NZ):
        rows = param4
    elif how == HeadsLayout.SPLIT_IN_NZ:
        rows = param9
    transposing.rearrange_heads(how, dst, src, (param1, param2, rows, param3), work)


def _convert_format(
    dst: LocalTensor,
    src: LocalTensor,
    given: tuple[int, ...],
    wanted: tuple[int, ...],
    work: LocalTensor | None,
) -> None:
    """`given` and `wanted` are the number of a format, and then its sizes."""
    (src_format, src_shape), (dst_format, dst_shape) = (
        (_FORMATS[side[0]], side[1:]) for side in (given, wanted)
    )
    shape, other_shape = (src_shape, dst_shape) if src_format == "NCDHW" else (dst_shape, src_shape)
    transposing.convert_format(dst, src, src_format, dst_format, shape, work, other_shape)


_OPERATIONS: Calls = {
    **softmax.CALLS,
    "CreateVecIndex": rows.create_vec_index,
    "ArithProgression": rows.arange,
    "Broadcast": rows.broadcast,
    "RmsNorm": layers.rms_norm,
    "LayerNorm": layers.layer_norm,
    "DeepNorm": _deep_norm,
    "Normalize": layers.normalize,
    "LayerNormGrad": layers.layer_norm_grad,
    "LayerNormGradBeta": layers.layer_norm_grad_beta,
    "WelfordUpdate": welford.welford_update,
    "WelfordFinalize": welford.welford_finalize,
    "AscendQuant": quantising.quantise,
    "AscendDequant": quantising.dequantise,
    "WelfordFinalizeByCounts": _welford_finalize,
    "BatchNorm": batches.batch_norm,
    "GroupNorm": batches.group_norm,
    "AscendAntiQuant": _antiquantise,
    "CumSum": summing.cumulative_sum,
    "TopK": sorting.top_k,
    "DropOut": filters.dropout,
    "Pad": padding.pad,
    "UnPad": padding.unpad,
    "DropOutBitModeInit": filters.prepare_dropout,
    "TransposeByTiling": _transpose,
    "TransData": _convert_format,
    "ReduceXorSum": reducing.sum_of_xor,
    "ReduceByPattern": reducing.reduce_by_pattern,
    "SumRows": summing.sum_rows,
    "MeanRows": summing.mean_rows,
    "SelectWithBytesMask": filters.select_by_bytes,
    "Extract": sorting.extract,
    "Sort": sorting.sort,
}
CALLS: Calls = {
    "Compose": _compose,
    "ComposeByData": _compose,
    "Within": high_level.record_within,
    "LibraryFlag": high_level.own_flag,
    "LibraryHandOver": high_level.hand_over,
    **{name: high_level.with_effect_on_mask(name, operation) for name, operation in _OPERATIONS.items()},
}
