"""The softmax family, as the engine gets it from C++: with a shape, a tiling and template arguments."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.bindings.calls import Calls
from aicprof.profiler.library.constraints import check_basic_block, check_bound
from aicprof.profiler.library.pages import SizeRule
from aicprof.profiler.library.softmax import flash, plain
from aicprof.profiler.library.softmax.groups import SoftmaxLayout
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import Number
from aicprof.profiler.recording.issuing import composite, parts_of
from aicprof.profiler.recording.tensors import LocalTensor


class _SentRows(NamedTuple):
    """`SoftmaxRows` of library/softmax.h."""

    rows: int
    columns: int
    used_rows: int
    used: int
    tiling_rows: int
    tiling_columns: int
    rows_of_group: int
    rows_of_all_groups: int
    is_basic_block: bool
    is_nz: bool
    checks_tiling: bool
    constant_rows: int
    constant_columns: int
    without_broadcast: bool


class _RowsOfCall(NamedTuple):
    rows: int
    columns: int
    used: int
    work: LocalTensor | None
    layout: SoftmaxLayout


def _rows_of_call(call: str, sent: _SentRows, work: LocalTensor | None, dst: LocalTensor) -> _RowsOfCall:
    """The vendor's call follows its tiling if that is for the same shape, and else makes a new one."""
    core, is_v2_in_nd = current_core(), call == "SoftmaxFlashV2" and not sent.is_nz
    rows, columns, used, rows_of_group = sent.rows, sent.columns, sent.used, 0
    fits = (rows, columns) == (sent.tiling_rows, sent.tiling_columns) and rows > 0
    if (is_v2_in_nd and not sent.checks_tiling) or (fits and not sent.is_nz):
        rows, columns, rows_of_group = sent.rows_of_all_groups, sent.tiling_columns, sent.rows_of_group
        if not rows_of_group:
            raise KernelError(
                Message(
                    "{call} has a tiling whose splitM is 0: fill it with the tiling function, "
                    "and give that enough scratch for a row",
                    call=call,
                )
            )
    elif call == "SoftMax":
        rows = min(rows, sent.used_rows)
    check_bound(SizeRule("oriSrcM" if sent.rows else "srcM", least=1), rows)
    if sent.without_broadcast and not is_v2_in_nd:
        message = Message(
            "{call} ignores SOFTMAX_OUTPUT_WITHOUT_BRC here, and fills a block for each row.", call=call
        )
        core.report("discouraged", message, Message("Leave the mode at SOFTMAX_NORMAL."), call)

    is_basic = sent.is_basic_block
    if sent.is_nz or not core.architecture.softmax_has_basic_block:
        is_basic = False
    elif sent.constant_rows and sent.constant_columns and not sent.without_broadcast:
        used = sent.constant_columns
        is_basic = sent.constant_rows % 8 == 0 and used % 64 == 0 and used < 2048
    elif is_basic:
        check_basic_block(call, rows, columns, dst.dtype.itemsize, takes_any_rows=True)
    layout = SoftmaxLayout(
        sent.rows if sent.is_nz else 0, is_basic, sent.without_broadcast and is_v2_in_nd, rows_of_group
    )
    # A basic block has no padding.
    return _RowsOfCall(rows, columns, columns if is_basic else used, work, layout)


def _bound(call: str, run: Callable[..., None]) -> Callable[..., None]:
    """`run` takes a `_RowsOfCall`, and then the operands, of which the first is dst."""

    def bound(sent: tuple[Any, ...], work: LocalTensor | None, *operands: Any) -> None:
        with parts_of(call):
            run(_rows_of_call(call, _SentRows(*sent), work, operands[0]), *operands)

    return bound


def _on_rows(function: Callable[..., None], **options: Any) -> Callable[..., None]:
    def run(given: _RowsOfCall, *tensors: LocalTensor | None) -> None:
        function(*tensors, given.rows, given.columns, given.used, given.work, layout=given.layout, **options)

    return run


def _flash(given: _RowsOfCall, *operands: Any, **options: Any) -> None:
    *tensors, earlier = operands
    _on_rows(flash.softmax_flash, earlier=earlier, **options)(given, *tensors)


def _flash_with_maxima(sent: tuple[Any, ...], work: LocalTensor | None, *operands: Any) -> None:
    """This form always follows its tiling."""
    rows, (*others, own_maxima) = _SentRows(*sent)._replace(checks_tiling=False), operands
    if not rows.without_broadcast:
        message = Message("SoftmaxFlashV2 with outReduceMax does nothing in the mode SOFTMAX_NORMAL.")
        advice = Message("Give it a config whose mode is SOFTMAX_OUTPUT_WITHOUT_BRC.")
        current_core().report("invalid-argument", message, advice, "SoftmaxFlashV2")
        return
    with parts_of("SoftmaxFlashV2"):
        _flash(_rows_of_call("SoftmaxFlashV2", rows, work, others[0]), *others, own_maxima=own_maxima)


def _flash_v3(given: _RowsOfCall, *operands: Any) -> None:
    dst, means, sums, maxima, src, earlier, earlier_means, alpha, parts_so_far, mean_parts = operands
    check_bound(SizeRule("oriSrcK", least=given.columns, kind="invalid-argument"), given.used)
    flash.softmax_flash_shifted(
        dst, means, sums, maxima, src, given.rows, given.columns, float(alpha), given.work,
        earlier, earlier_means, parts_so_far, given.layout, mean_parts,
    )  # fmt: skip


@composite("AdjustSoftMaxRes")
def _adjust(
    result: LocalTensor,
    maxima: LocalTensor,
    bits: int,
    value: Number,
    rows: int,
    columns: int,
    is_nz: bool,
    steps: bool,
) -> bool:
    if is_nz:
        check_bound(SizeRule("stepSizeMode", most=0, kind="invalid-argument"), steps)
    layout = SoftmaxLayout(nz_rows=rows if is_nz else 0, one_value_per_row=steps and not is_nz)
    return plain.adjust_softmax(result, maxima, bits, value, rows, columns, layout)


_RUNS: Calls = {
    "SoftMax": _on_rows(plain.softmax),
    "LogSoftMax": _on_rows(plain.log_softmax),
    "SimpleSoftMax": _on_rows(plain.simple_softmax),
    "SoftmaxGrad": _on_rows(plain.softmax_grad),
    "SoftmaxGradFront": _on_rows(plain.softmax_grad, front=True),
    "SoftmaxFlash": functools.partial(_flash, divides=True),
    "SoftmaxFlashV2": _flash,
    "SoftmaxFlashV3": _flash_v3,
}
CALLS: Calls = {
    **{call: _bound(call, run) for call, run in _RUNS.items()},
    "SoftmaxFlashV2WithMaxima": _flash_with_maxima,
    "AdjustSoftMaxRes": _adjust,
}
