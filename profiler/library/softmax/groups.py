"""The rows that a softmax works on at once, in ND or in NZ, and the steps that it takes on them in floats.

A *statistic*, such as the sums or the maxima, has one value for each row. That value usually fills a block.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.library.chains import OperationChain
from aicprof.profiler.library.constraints import expect_padded_rows
from aicprof.profiler.library.folding import (
    BLOCK_REDUCE,
    MOST_ROWS,
    WHOLE_REDUCE,
    fold_columns,
    reduce_repeats,
    with_blocks,
)
from aicprof.profiler.library.matrices import LANES, PER_BLOCK, scratch_of, usable_scratch
from aicprof.profiler.library.short_scratch import note_parts
from aicprof.profiler.model.hardware import FRACTAL_ROWS, REPEAT_BLOCKS, Pipe, ceil_div, round_up
from aicprof.profiler.ops.copies import DataCopyParams, data_copy
from aicprof.profiler.ops.flags import pipe_barrier
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.ops.vector.operation import Binary
from aicprof.profiler.ops.vector.reductions import ReduceOrder
from aicprof.profiler.ops.vector.repeats import BinaryRepeatParams, UnaryRepeatParams
from aicprof.profiler.ops.vector.shuffles import brcb
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import DType, float32, per_block
from aicprof.profiler.recording.tensors import LocalTensor

_LONG_ROW = LANES * PER_BLOCK  # from here on, the first step reduces blocks
_SHORT_ROW = 192  # below this, a statistic is applied to one block of every row at a time
_BASIC_GROUP_LIMIT = 2**14  # elements
_STRIP = FRACTAL_ROWS  # the columns of NZ that lie together
_STRIP_PAIRS = BinaryRepeatParams(1, 2, 2, REPEAT_BLOCKS, 2 * REPEAT_BLOCKS, 2 * REPEAT_BLOCKS)
_PACKED = UnaryRepeatParams(dst_rep_stride=1)
_SAME_VALUES = UnaryRepeatParams(dst_rep_stride=1, src_rep_stride=0)
_FROM_HALF_BLOCKS = UnaryRepeatParams(dst_rep_stride=1, src_rep_stride=1)
_TO_HALF_BLOCKS = UnaryRepeatParams(src_blk_stride=0, dst_rep_stride=1, src_rep_stride=1)


class SoftmaxLayout(NamedTuple):
    """What the template arguments and the tiling of a call say."""

    nz_rows: int = 0  # in NZ, the rows of a strip of 16 columns; 0 for ND
    is_basic_block: bool = False
    one_value_per_row: bool = False  # SOFTMAX_OUTPUT_WITHOUT_BRC
    tiled_rows: int = 0  # the rows of a group; 0 leaves that to the size of the scratch buffer


PLAIN_ROWS = SoftmaxLayout()


class SoftmaxMatrix(NamedTuple):
    rows: int
    columns: int
    used: int
    dtype: DType
    layout: SoftmaxLayout

    @property
    def size(self) -> int:
        return (self.layout.nz_rows or self.rows) * self.columns

    @property
    def copies(self) -> int:
        """How many copies it takes to compute on a tensor of this matrix."""
        return 0 if self.dtype == float32 and not self.layout.nz_rows else 1

    def statistic(self, tensor: LocalTensor | None) -> tuple[LocalTensor | None, int]:
        """The tensor, and the number of its elements."""
        if tensor is None or self.layout.one_value_per_row:
            return tensor, self.rows
        return tensor, self.rows * per_block(tensor.dtype)

    def groups(
        self, work: LocalTensor | None, copies: int, statistics: int, reduces: bool = True
    ) -> Iterator["SoftmaxGroup"]:
        """The rows, in groups that have scratch for so many float `copies` and `statistics`."""
        layout = self.layout
        expect_padded_rows(self.rows, self.columns, self.used, self.dtype)
        columns = round_up(self.columns, per_block(self.dtype))
        if layout.nz_rows and columns % _STRIP:
            raise KernelError(
                Message(
                    "{call} has rows of {columns} in NZ: make them a multiple of 16",
                    call=current_core().parent,
                    columns=columns,
                )
            )
        if layout.nz_rows:
            partial_width = 2 * _STRIP
        elif layout.is_basic_block and columns == 2 * _LONG_ROW:
            partial_width = 2 * LANES
        else:
            partial_width = LANES
        widths = [partial_width if reduces or layout.nz_rows else 0]
        widths += [PER_BLOCK] * statistics + [columns] * copies
        at_once = self._rows_at_once(work, sum(widths) * float32.itemsize)
        sizes = [at_once * width for width in widths]
        if layout.nz_rows:  # a strip has less than the 8 blocks that Brcb writes
            sizes[0] = max(sizes[0], LANES)
        *starts, total = itertools.accumulate(sizes, initial=0)
        tensors = []
        if total:
            pool = scratch_of(work, total)
            tensors = [pool[start:] for start in starts]
        group_type = NzSoftmaxGroup if layout.nz_rows else SoftmaxGroup
        pipe_barrier(Pipe.V)
        for first in range(0, self.rows, at_once):
            matrix = self._replace(rows=min(at_once, self.rows - first), columns=columns)
            yield group_type(matrix, first, tensors, statistics)

    def _rows_at_once(self, work: LocalTensor | None, row_bytes: int) -> int:
        layout, most = self.layout, max(1, min(self.rows, MOST_ROWS))
        if not row_bytes:
            return most
        # With one value for each row, the statistics of each group must start on a block.
        unit = min(most, per_block(self.dtype)) if layout.one_value_per_row else 1
        given, room_bytes = usable_scratch(work, unit * row_bytes)
        fit = max(unit, min(most, room_bytes // row_bytes))
        note_parts(ceil_div(most, fit), room_bytes, is_given=given is not None)
        if layout.tiled_rows:
            fit = max(unit, min(fit, layout.tiled_rows))
        elif layout.is_basic_block and self.rows % PER_BLOCK == 0 and fit > PER_BLOCK:
            fit = max(rows for rows in range(PER_BLOCK, fit + 1, PER_BLOCK) if self.rows % rows == 0)
            while fit * self.columns >= _BASIC_GROUP_LIMIT and fit >= 2 * max(unit, PER_BLOCK):
                fit //= 2
        step = max(unit, PER_BLOCK)
        return fit - fit % step if step < fit < self.rows else fit


class SoftmaxGroup:
    """Rows in ND, from `first` on. `partial` is free between the steps, for up to four statistics."""

    def __init__(
        self, matrix: SoftmaxMatrix, first: int, scratch: list[LocalTensor], statistics: int
    ) -> None:
        self.matrix, self.first, self.rows = matrix, first, matrix.rows
        self._scratch = scratch
        self.statistics, self.copies = scratch[1 : 1 + statistics], scratch[1 + statistics :]
        self._is_narrow = matrix.layout.one_value_per_row
        self.on_statistic = OperationChain(self.rows if self._is_narrow else self.rows * PER_BLOCK)
        self._on_all = OperationChain(self.rows * matrix.columns)

    @property
    def partial(self) -> LocalTensor:
        return self._scratch[0]

    def spare_statistic(self, index: int) -> LocalTensor:
        return self.partial[index * self.rows * PER_BLOCK :]

    def floats(self, tensor: LocalTensor, copy: int = 0) -> LocalTensor:
        """These rows of `tensor` as floats. If they must be converted, they go to `copies[copy]`."""
        own = tensor[self.first * self.matrix.columns :]
        if tensor.dtype == float32:
            return own
        self._on_all(cast, self.copies[copy], own, RoundMode.CAST_NONE)
        return self.copies[copy]

    def target(self, tensor: LocalTensor) -> LocalTensor:
        """Where to compute these rows of `tensor`. `finish` brings them into it."""
        return tensor[self.first * self.matrix.columns :] if tensor.dtype == float32 else self.copies[0]

    def finish(self, tensor: LocalTensor) -> None:
        if tensor.dtype != float32:
            self._on_all(
                cast, tensor[self.first * self.matrix.columns :], self.copies[0], RoundMode.CAST_NONE
            )

    def on_elements(
        self, operation: Callable[..., None], y: LocalTensor, *operands: LocalTensor | float
    ) -> None:
        self._on_all(operation, y, *operands)

    def _rows_of(self, statistic: LocalTensor) -> LocalTensor:
        return statistic[self.first * (1 if self._is_narrow else per_block(statistic.dtype)) :]

    def load(self, statistic: LocalTensor, spare: int | LocalTensor) -> LocalTensor:
        """These rows of a statistic as floats. Halves go to `spare`, or to that spare statistic."""
        own = self._rows_of(statistic)
        if statistic.dtype == float32:
            return own
        into = self.spare_statistic(spare) if isinstance(spare, int) else spare
        if self._is_narrow:
            cast(into, own, RoundMode.CAST_NONE, self.rows)
        else:
            cast(into, own, RoundMode.CAST_NONE, mask=PER_BLOCK, repeat=self.rows, params=_FROM_HALF_BLOCKS)
        pipe_barrier(Pipe.V)
        return into

    def place_for(self, statistic: LocalTensor | None, spare: LocalTensor) -> LocalTensor:
        """Where to compute these rows of a statistic. `store` brings them into it."""
        return self._rows_of(statistic) if statistic is not None and statistic.dtype == float32 else spare

    def store(self, statistic: LocalTensor | None, values: LocalTensor) -> None:
        if statistic is None or (own := self._rows_of(statistic)) is values:
            return
        if statistic.dtype == float32:
            moves.copy(own, values, self.on_statistic.count)
        elif self._is_narrow:
            cast(own, values, RoundMode.CAST_NONE, self.rows)
        else:  # a block of halves takes two of floats
            cast(
                own, values, RoundMode.CAST_NONE, mask=2 * PER_BLOCK, repeat=self.rows, params=_TO_HALF_BLOCKS
            )
        pipe_barrier(Pipe.V)

    def reduce(self, combine: Binary, statistic: LocalTensor, x: LocalTensor) -> None:
        """Reduces each row of `x` into a statistic of floats."""
        rows, columns, used, _, layout = self.matrix
        if used < LANES:
            reduce_repeats(combine, self._results_for(statistic), x, (rows, columns, used))
            self._spread_results(statistic)
        elif layout.is_basic_block and used == 2 * _LONG_ROW:
            for source, count in ((x, used), (self.partial, used // PER_BLOCK)):
                OperationChain(rows * count)(BLOCK_REDUCE[combine], self.partial, source)
            width = used // LANES
            reduce_repeats(combine, self._results_for(statistic), self.partial, (rows, width, width))
            self._spread_results(statistic)
        elif rows == 1 and not self._is_narrow:  # 8 repeats on the same values fill its block
            folded = self._fold(combine, x)
            WHOLE_REDUCE[combine](
                statistic,
                folded,
                mask=LANES,
                repeat=PER_BLOCK,
                params=_SAME_VALUES,
                order=ReduceOrder.ORDER_ONLY_VALUE,
            )
            pipe_barrier(Pipe.V)
        else:
            self.reduce_to_blocks(combine, self.partial, x)
            self.reduce_blocks(combine, statistic, self.partial)

    def reduce_to_blocks(self, combine: Binary, blocks: LocalTensor, x: LocalTensor) -> None:
        """Reduces each row of `x` to 8 values. Of the first 512 columns, each takes 64 that lie together."""
        folded = self._fold(combine, x)
        OperationChain(self.rows * LANES)(BLOCK_REDUCE[combine], blocks, folded)

    def _fold(self, combine: Binary, x: LocalTensor) -> LocalTensor:
        """The rows of `x`, each reduced to one repeat."""
        rows, columns, used, _, layout = self.matrix
        block_reduce, partial = BLOCK_REDUCE[combine], self.partial
        if used == columns == LANES:
            return x
        if layout.is_basic_block and used == _LONG_ROW:
            OperationChain(rows * used)(block_reduce, partial, x)
        elif used >= _LONG_ROW:
            for row in range(rows):
                block_reduce(
                    partial[row * LANES :], x[row * columns :], mask=LANES, repeat=PER_BLOCK, params=_PACKED
                )
            fold_columns(combine, partial, x, (rows, columns, used), folded=PER_BLOCK)
        else:
            fold_columns(combine, partial, x, (rows, columns, used))
        return partial

    def reduce_blocks(self, combine: Binary, statistic: LocalTensor, blocks: LocalTensor) -> None:
        OperationChain(self.rows * PER_BLOCK)(BLOCK_REDUCE[combine], self._results_for(statistic), blocks)
        self._spread_results(statistic)

    def _results_for(self, statistic: LocalTensor) -> LocalTensor:
        """Where one value for each row goes. `Brcb` writes 8 rows, so other numbers of them take a detour."""
        return statistic if self._is_narrow or self.rows % PER_BLOCK else self.partial

    def _spread_results(self, statistic: LocalTensor) -> None:
        if self._is_narrow:
            return
        if self.rows % PER_BLOCK:
            self._spread(self.partial, statistic)
            self.on_statistic(moves.copy, statistic, self.partial)
        else:
            self._spread(statistic, self.partial)

    def _spread(self, blocks: LocalTensor, values: LocalTensor) -> None:
        brcb(blocks, values, ceil_div(self.rows, PER_BLOCK))
        pipe_barrier(Pipe.V)

    def apply(self, operation: Binary, y: LocalTensor, x: LocalTensor, statistic: LocalTensor) -> None:
        """Puts `operation` of each row of `x` and its value of the statistic into `y`."""
        rows, columns, _, _, layout = self.matrix
        if self._is_narrow:
            self._spread(self.partial, statistic)
            statistic = self.partial
        if layout.is_basic_block or columns >= _SHORT_ROW:
            with_blocks(operation, y, x, statistic, rows, columns, by_rows=not layout.is_basic_block)
            return
        pitch = columns // PER_BLOCK
        strides = BinaryRepeatParams(pitch, pitch, 1, columns, columns, REPEAT_BLOCKS)
        for start in range(0, columns, PER_BLOCK):
            operation(y[start:], x[start:], statistic, rows * PER_BLOCK, params=strides)
        pipe_barrier(Pipe.V)


class NzSoftmaxGroup(SoftmaxGroup):
    """Rows in NZ. They are copied out of each strip, and each step takes an instruction for each strip."""

    @property
    def _strip_size(self) -> int:
        return self.rows * _STRIP

    def _strips(self) -> range:
        """Where each strip starts in a copy."""
        return range(0, self.rows * self.matrix.columns, self._strip_size)

    def _move(self, tensor: LocalTensor, copy: LocalTensor, outwards: bool) -> None:
        for index, start in enumerate(self._strips()):
            own = tensor[(index * self.matrix.layout.nz_rows + self.first) * _STRIP :]
            into, source = (own, copy[start:]) if outwards else (copy[start:], own)
            if tensor.dtype == float32:
                data_copy(into, source, self._strip_size)
            else:
                cast(into, source, RoundMode.CAST_NONE, self._strip_size)
        pipe_barrier(Pipe.V)

    def floats(self, tensor: LocalTensor, copy: int = 0) -> LocalTensor:
        self._move(tensor, self.copies[copy], outwards=False)
        return self.copies[copy]

    def target(self, tensor: LocalTensor) -> LocalTensor:
        return self.copies[0]

    def finish(self, tensor: LocalTensor) -> None:
        self._move(tensor, self.copies[0], outwards=True)

    def on_elements(
        self, operation: Callable[..., None], y: LocalTensor, *operands: LocalTensor | float
    ) -> None:
        for start in self._strips():
            own = (operand[start:] if isinstance(operand, LocalTensor) else operand for operand in operands)
            operation(y[start:], *own, self._strip_size)
        pipe_barrier(Pipe.V)

    def reduce(self, combine: Binary, statistic: LocalTensor, x: LocalTensor) -> None:
        whole, tail = divmod(self.matrix.used, _STRIP)
        if not whole:
            reduce_repeats(combine, self._results_for(statistic), x, (self.rows, _STRIP, tail))
            self._spread_results(statistic)
            return
        partial, do, starts = self.partial, OperationChain(self._strip_size), self._strips()
        do(moves.copy, partial, x)
        for start in starts[1:whole]:
            do(combine, partial, partial, x[start:])
        if tail:
            strides = BinaryRepeatParams(1, 1, 1, 2, 2, 2)
            combine(partial, partial, x[starts[whole] :], mask=tail, repeat=self.rows, params=strides)
            pipe_barrier(Pipe.V)
        blocks = partial[self._strip_size :]
        combine(blocks, partial, partial[PER_BLOCK:], self.rows * PER_BLOCK, params=_STRIP_PAIRS)
        pipe_barrier(Pipe.V)
        self.reduce_blocks(combine, statistic, blocks)

    def apply(self, operation: Binary, y: LocalTensor, x: LocalTensor, statistic: LocalTensor) -> None:
        for start in (0, PER_BLOCK):  # a row of a strip takes two blocks
            data_copy(self.partial[start:], statistic, DataCopyParams(self.rows, 1, 0, 1))
        pipe_barrier(Pipe.V)
        for start in self._strips():
            operation(y[start:], x[start:], self.partial, self._strip_size)
        pipe_barrier(Pipe.V)
