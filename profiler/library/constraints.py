"""Enforces the rules of pages.py. The vendor's code relies on them, though aicprof's often does not."""

from collections.abc import Mapping
from typing import NamedTuple

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message, listed
from aicprof.profiler.library.pages import PAGES, Page, SizeRule
from aicprof.profiler.model.hardware import BLOCK_BYTES, REPEAT_BYTES
from aicprof.profiler.ops.overlaps import forbid_overlap, may_meet
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import NAMES, DType, Number
from aicprof.profiler.recording.tensors import LocalTensor

# By name, each operand and the number of its elements that the call uses. Only tensors are checked.
SizedOperands = Mapping[str, tuple[LocalTensor | Number | None, int]]

_BASIC_COLUMNS_UNIT, _BASIC_COLUMNS_LIMIT, _BASIC_ROWS_UNIT = 64, 2048, 8


class ScratchNeed(NamedTuple):
    """A call's scratch buffer, and the least size that the vendor's host function gives for it."""

    work: LocalTensor | None
    least_bytes: int
    touched_bytes: int | None = None  # where the vendor's code can do with less, or needs more for its tiling


_NO_SCRATCH = ScratchNeed(None, 0)


def check_call(
    page_name: str,
    results: SizedOperands,
    sources: SizedOperands,
    scratch: ScratchNeed = _NO_SCRATCH,
    **sizes: int,
) -> None:
    """Checks a call's type, sizes, overlaps and scratch buffer. `sizes` have the names of the page."""
    page, call = PAGES[page_name], current_core().parent or page_name
    written, read = _extents(results), _extents(sources)
    typed, _ = next(iter((read or written).values()))
    if typed.dtype not in page.types:
        _reject_type(call, page, typed.dtype)
    for bound in page.bounds:
        if bound.name in sizes:
            check_bound(bound, sizes[bound.name])
    if apart := {name: extent for name, extent in read.items() if name in page.apart}:
        for result_name, result in written.items():
            for name, source in apart.items():
                # A result that lies exactly on the data does no harm. One on the weights does.
                forbid_overlap(call, in_place=name.startswith("src"), **{result_name: result, name: source})
    if scratch.work is not None and scratch.least_bytes:
        _check_scratch(call, scratch.work, scratch, written | read)


def _extents(operands: SizedOperands) -> dict[str, tuple[LocalTensor, int]]:
    """The tensors among the operands, with their sizes in bytes."""
    return {
        name: (operand, count * operand.dtype.itemsize)
        for name, (operand, count) in operands.items()
        if isinstance(operand, LocalTensor)
    }


def _reject_type(call: str, page: Page, dtype: DType) -> None:
    types = listed(NAMES[allowed] for allowed in page.types)
    if dtype not in page.unlisted_types:
        raise KernelError(
            Message(
                "{call} does not take {dtype}: cast src to one of {types}",
                call=call,
                dtype=NAMES[dtype],
                types=types,
            )
        )
    message = Message(
        "The reference does not list {dtype} for {call}, though the vendor's code takes it.",
        call=call,
        dtype=NAMES[dtype],
    )
    advice = Message("To be safe, use ReinterpretCast to one of {types}.", types=types)
    current_core().report("discouraged", message, advice, call)


def check_bound(bound: SizeRule, value: int) -> None:
    if value % bound.multiple_of:
        rule = Message("a multiple of {unit}", unit=bound.multiple_of)
    elif value < bound.least:
        rule = Message("at least {least}", least=bound.least)
    elif bound.most is not None and value > bound.most:
        rule = Message("at most {most}", most=bound.most)
    else:
        return
    core = current_core()
    if bound.kind == "stop":
        raise KernelError(
            Message(
                "{name} of {call} is {value}: make it {rule}",
                name=bound.name,
                call=core.parent,
                value=value,
                rule=rule,
            )
        )
    message = Message(
        "{name} of {call} is {value}, which the reference does not allow.",
        name=bound.name,
        call=core.parent,
        value=value,
    )
    core.report(bound.kind, message, Message("Make it {rule}.", rule=rule), core.parent)


def _check_scratch(
    call: str, work: LocalTensor, need: ScratchNeed, operands: Mapping[str, tuple[LocalTensor, int]]
) -> None:
    touched_bytes = need.least_bytes if need.touched_bytes is None else need.touched_bytes
    if touched_bytes:
        forbid_overlap(
            call, in_place=False, sharedTmpBuffer=(work, min(work.size_bytes, touched_bytes)), **operands
        )
    if work.size_bytes < touched_bytes:
        kind = "scratch-too-small"
        message = Message(
            "{call} has a scratch buffer of {size_bytes:,} B, and needs at least {least_bytes:,} B. "
            "On the chip it may overwrite what lies after the buffer.",
            call=call,
            size_bytes=work.size_bytes,
            least_bytes=max(need.least_bytes, touched_bytes),
        )
    elif work.size_bytes < need.least_bytes:
        kind = "discouraged"
        message = Message(
            "{call} has a scratch buffer of {size_bytes:,} B. The reference asks for {least_bytes:,} B, "
            "though the vendor's code can do with less.",
            call=call,
            size_bytes=work.size_bytes,
            least_bytes=need.least_bytes,
        )
    else:
        return
    current_core().report(
        kind, message, Message("Ask the call's tiling functions on the host for the size."), call
    )


def expect_whole_blocks(columns: int, dtype: DType) -> None:
    """Stops the run unless each row of so many elements starts on a block."""
    if columns * dtype.itemsize % BLOCK_BYTES:
        raise KernelError(
            Message(
                "{call} has rows of {columns}: make them whole blocks",
                call=current_core().parent,
                columns=columns,
            )
        )


def expect_padded_rows(rows: int, columns: int, used: int, dtype: DType) -> None:
    """Stops the run unless the rows are whole blocks, and hold the `used` elements."""
    if (rows > 1 and columns * dtype.itemsize % BLOCK_BYTES) or not 0 < used <= columns:
        raise KernelError(
            Message(
                "{call} has rows of {columns}, and uses {used}: make them whole blocks, and no shorter",
                call=current_core().parent,
                columns=columns,
                used=used,
            )
        )


def check_basic_block(
    call: str, rows: int, columns: int, itemsize: int, takes_any_rows: bool = False
) -> None:
    """Reports a shape that `isBasicBlock` does not allow.

    A call `takes_any_rows` if its page also accepts what `IsBasicBlockInSoftMax` does.
    """
    least = REPEAT_BYTES // itemsize
    columns_work = columns % _BASIC_COLUMNS_UNIT == 0 and columns < _BASIC_COLUMNS_LIMIT
    rows_fit = rows % _BASIC_ROWS_UNIT == 0
    if columns_work and columns >= least and rows_fit:
        return
    message = Message(
        "{call} has isBasicBlock with a shape of {rows} × {columns}. That needs a multiple of 8 rows, "
        "and a row length that is a multiple of 64, at least {least} and below 2048.",
        call=call,
        rows=rows,
        columns=columns,
        least=least,
    )
    kind = "discouraged" if columns_work and (rows_fit or takes_any_rows) else "invalid-argument"
    current_core().report(kind, message, Message("Leave isBasicBlock false for this shape."), call)


def give_up_source(src: LocalTensor, shape: tuple[int, int, int], *results: tuple[LocalTensor, int]) -> None:
    """Marks a source as unwritten, after a call that was allowed to overwrite it.

    `shape` is its rows, their length and the part used. A source that holds one of the `results`, which come
    with their numbers of elements, is left alone.
    """
    core, (rows, columns, used) = current_core(), shape
    size_bytes = rows * columns * src.dtype.itemsize
    holds_result = any(
        may_meet(result.address, count * result.dtype.itemsize, src.address, size_bytes)
        for result, count in results
    )
    if holds_result or not core.recorder.computes or not size_bytes:
        return
    core.recorder.note(
        Message(
            "{call} with isReuseSource may overwrite src, so src counts as unwritten after it.",
            call=core.parent,
        )
    )
    cells = src.cells(src.elements[:used])
    core.shadows.spoil(cells._replace(shape=(rows, used), strides=(columns * cells.itemsize, cells.itemsize)))
