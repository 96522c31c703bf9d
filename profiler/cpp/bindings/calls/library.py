"""The high-level calls, as the engine gets them from C++."""

import functools
from collections.abc import Callable
from typing import Any

from aicprof.profiler.cpp.bindings.calls import Calls
from aicprof.profiler.library import (
    compositions,
    constraints,
    filters,
    normalising,
    padding,
    quantising,
    reducing,
    rows,
    softmaxes,
    sorting,
    summing,
)
from aicprof.profiler.ops import high_level
from aicprof.profiler.recording.issuing import composite
from aicprof.profiler.recording.tensors import LocalTensor

_SoftmaxShape = tuple[int, int, int]


def _compose(name: str, wide: bool, has_option: bool, work: LocalTensor | None, *operands: Any) -> None:
    high_level.begin_composition(name, has_option)
    compositions.COMPOSITIONS[name](*operands, work=work, wide=wide)


def _softmax(call: Callable[..., None]) -> Callable[..., None]:
    return lambda shape, work, *tensors: call(*tensors, *shape, work)


def _softmax_flash(
    shape: _SoftmaxShape,
    work: LocalTensor | None,
    dst: LocalTensor,
    sums: LocalTensor,
    maxima: LocalTensor,
    src: LocalTensor,
    *earlier: Any,
) -> None:
    softmaxes.softmax_flash(dst, sums, maxima, src, *shape, work, earlier or None)


def _softmax_grad(
    shape: _SoftmaxShape,
    work: LocalTensor | None,
    dst: LocalTensor,
    grad: LocalTensor,
    src: LocalTensor,
    is_front: bool,
) -> None:
    softmaxes.softmax_grad(dst, grad, src, *shape, work, is_front)


@composite("DeepNorm")
def _deep_norm(*arguments: Any) -> None:
    *of_layer_norm, alpha, residual = arguments
    layer_norm = functools.partial(normalising.layer_norm, residual=(alpha, residual))
    layer_norm(*of_layer_norm)


_OPERATIONS: Calls = {
    "CreateVecIndex": rows.create_vec_index,
    "ArithProgression": rows.arange,
    "Broadcast": rows.broadcast,
    "SoftMax": _softmax(softmaxes.softmax),
    "LogSoftMax": _softmax(softmaxes.log_softmax),
    "SoftmaxFlashV2": _softmax_flash,
    "SoftmaxGrad": _softmax_grad,
    "SimpleSoftMax": _softmax(softmaxes.simple_softmax),
    "AdjustSoftMaxRes": softmaxes.adjust_softmax,
    "RmsNorm": normalising.rms_norm,
    "LayerNorm": normalising.layer_norm,
    "DeepNorm": _deep_norm,
    "Normalize": normalising.normalize,
    "LayerNormGrad": normalising.layer_norm_grad,
    "LayerNormGradBeta": normalising.layer_norm_grad_beta,
    "WelfordUpdate": normalising.welford_update,
    "WelfordFinalize": normalising.welford_finalize,
    "AscendQuant": quantising.quantise,
    "AscendDequant": quantising.dequantise,
    "AscendAntiQuant": quantising.antiquantise,
    "CumSum": reducing.cumulative_sum,
    "TopK": sorting.top_k,
    "DropOut": filters.dropout,
    "Pad": padding.pad,
    "UnPad": padding.unpad,
    "HeadsToRows": padding.heads_to_rows,
    "ReduceByPattern": reducing.reduce_by_pattern,
    "SumRows": summing.sum_rows,
    "MeanRows": summing.mean_rows,
    "SelectWithBytesMask": filters.select_by_bytes,
    "Extract": sorting.extract,
    "Sort": sorting.sort,
}
CALLS: Calls = {
    "Compose": _compose,
    "BasicBlock": constraints.check_basic_block,
    "Within": high_level.record_within,
    "LibraryFlag": high_level.own_flag,
    "LibraryHandOver": high_level.hand_over,
    **{name: high_level.with_effect_on_mask(name, operation) for name, operation in _OPERATIONS.items()},
}
