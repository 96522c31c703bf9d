"""High-level calls that work element by element, as chains of basic Vector operations.

A *formula* is a function `(do, y, x, scratch, *extra)` that computes `y` from `x`. `do` runs one operation,
and `scratch` is a list of tensors as long as `x`. If those do not fit, the formula runs on part after part.
"""

from collections.abc import Callable, Sequence
from typing import Any

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.library.constraints import ScratchNeed, check_call, give_up_source
from aicprof.profiler.library.pages import PAGES
from aicprof.profiler.library.short_scratch import note_parts
from aicprof.profiler.model.hardware import BLOCK_BYTES, REPEAT_BYTES, Pipe, ceil_div, round_up
from aicprof.profiler.ops.flags import pipe_barrier
from aicprof.profiler.ops.queues import spare_bytes, spare_ub
from aicprof.profiler.ops.support import require_call
from aicprof.profiler.ops.vector import elementwise as vector
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.ops.vector.comparisons import CmpMode, compare_scalar, select
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import DType, Number, bfloat16, float32, half, per_block
from aicprof.profiler.recording.issuing import parts_of
from aicprof.profiler.recording.tensors import LocalTensor, expect_alike_in_ub

OWN_SEQUENCES_NOTE = Message(
    "High-level calls are timed as aicprof's own sequences of basic operations, which may be longer or "
    "shorter than those of the vendor's library."
)


def nearest_rounding(dtype: DType) -> RoundMode:
    """The mode that rounds a float to the nearest of this type."""
    return RoundMode.CAST_RINT if dtype == bfloat16 else RoundMode.CAST_NONE


class OperationChain:
    """Runs operations on `count` elements, each after the one before it."""

    def __init__(self, count: int, is_fast: bool = False) -> None:
        self.count, self._is_fast = count, is_fast

    def __call__(self, operation: Callable[..., None], *operands: Any) -> None:
        operation(*operands, self.count)
        pipe_barrier(Pipe.V)

    def in_whole_repeats(self, dtype: DType) -> "OperationChain":
        """The chain with its count rounded up, as `Compare` needs it."""
        return OperationChain(round_up(self.count, REPEAT_BYTES // dtype.itemsize))

    def polynomial(self, y: LocalTensor, x: LocalTensor, coefficients: Sequence[float]) -> None:
        """Puts a polynomial of `x` into `y`, by Horner's rule. The highest power comes first."""
        self(vector.muls, y, x, coefficients[0])
        for coefficient in coefficients[1:-1]:
            self(vector.adds, y, y, coefficient)
            self(vector.mul, y, y, x)
        self(vector.adds, y, y, coefficients[-1])

    def divide(self, y: LocalTensor, x: LocalTensor, divisor: LocalTensor) -> None:
        """A fast chain multiplies by the reciprocal, which it leaves in `divisor`."""
        if self._is_fast:
            self(vector.reciprocal, divisor, divisor)
            self(vector.mul, y, x, divisor)
        else:
            self(vector.div, y, x, divisor)

    def choose(
        self,
        y: LocalTensor,
        test: tuple[LocalTensor, CmpMode, float],
        chosen: LocalTensor,
        otherwise: LocalTensor | float,
        bits: LocalTensor,
    ) -> None:
        """Takes `chosen` where the test holds. Its tensor must be scratch, as it is read in whole repeats."""
        values, mode, bound = test
        self.in_whole_repeats(values.dtype)(compare_scalar, bits, values, bound, mode)
        self(select, y, bits, chosen, otherwise)

    def sign(self, y: LocalTensor, x: LocalTensor, size: LocalTensor) -> None:
        """Puts the sign of `x` into `y`. `size` holds |x|."""
        self(vector.adds, y, size, 1e-38)
        self(vector.div, y, x, y)

    def blend(
        self, y: LocalTensor, other: LocalTensor, step: LocalTensor, x: LocalTensor, bound: float
    ) -> None:
        """Takes `other` into `y` where `x`, which is not negative, reaches `bound`. Both must be finite."""
        self(vector.muls, step, x, 1 / bound)
        self(vector.mins, step, step, 1)
        self(cast, step, step, RoundMode.CAST_FLOOR)
        self(vector.sub, other, other, y)
        self(vector.mul_add_dst, y, other, step)


class Composition:
    """`scratch` is how many tensors the formula needs. One that is `wide` computes in floats."""

    def __init__(
        self,
        name: str,
        formula: Callable[..., None],
        scratch: int = 0,
        wide: bool = False,
        formula_for_halves: Callable[..., None] | None = None,
    ) -> None:
        self.name, self._formula, self._scratch, self._wide = name, formula, scratch, wide
        self._formula_for_halves = formula_for_halves or formula

    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        count: int,
        *extra: Number | LocalTensor,
        work: LocalTensor | None = None,
        wide: bool = False,
        fast: bool = False,
        reuses_source: bool = False,
    ) -> None:
        """`wide`, `fast` and `reuses_source` are highPrecision, highPerformance and isReuseSource."""
        with parts_of(self.name):
            dtype = expect_alike_in_ub(self.name, dst=dst, src=src)
            require_call(self.name)
            recorder = current_core().recorder
            recorder.note(OWN_SEQUENCES_NOTE)
            if fast:
                recorder.note(
                    Message(
                        "{call} with highPerformance uses Reciprocal, "
                        "which is exact here, and coarse on the chip.",
                        call=self.name,
                    )
                )
            reuses = reuses_source and PAGES[self.name].reuses_floats and dtype == float32
            copies = self._check(dst, src, count, extra, work, reuses)
            widens = (wide or self._wide) and dtype in (half, bfloat16)
            float_copies = 1 + sum(isinstance(operand, LocalTensor) for operand in extra) if widens else 0
            part_size, scratch = max(1, count), list[LocalTensor]()
            if count and (tensors := self._scratch + float_copies):
                scratch_type = float32 if widens else dtype
                part_size, scratch = self._take_scratch(tensors, count, dtype, scratch_type, work, copies)
            for first in range(0, count, part_size):
                do, y, x = OperationChain(min(part_size, count - first), fast), dst[first:], src[first:]
                operands = [
                    operand[first:] if isinstance(operand, LocalTensor) else operand for operand in extra
                ]
                if widens:
                    self._run_in_floats(do, y, x, scratch, operands)
                else:
                    self._formula(do, y, x, scratch, *operands)
            if reuses:
                give_up_source(src, (1, count, count), (dst, count))

    def _check(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        count: int,
        extra: Sequence[Number | LocalTensor],
        work: LocalTensor | None,
        reuses: bool,
    ) -> int | None:
        """Checks the call. Returns how many copies of `src` the vendor's takes, if that is known."""
        figures, copies = PAGES[self.name].copies, None
        least_repeats = min(1, self._scratch)
        if figures is not None and src.dtype.itemsize == 2:
            copies = figures.of_halves
            least_repeats = figures.least_of_halves or copies
        elif figures is not None:
            copies = least_repeats = figures.of_floats - reuses
        sources = {"src": (src, count), "src1": (extra[0] if extra else None, count)}
        need = ScratchNeed(work, least_repeats * REPEAT_BYTES, least_repeats * BLOCK_BYTES)
        check_call(self.name, {"dst": (dst, count)}, sources, need)
        return copies

    def _take_scratch(
        self,
        tensors: int,
        count: int,
        src_type: DType,
        dtype: DType,
        work: LocalTensor | None,
        vendors_copies: int | None,
    ) -> tuple[int, list[LocalTensor]]:
        """The size of a part, and so many tensors of `dtype` that hold one.

        A part is no larger than the vendor's would be. Where `work` is enough only for the vendor's sequence,
        spare UB takes its place.
        """
        spare_room_bytes = spare_bytes().size_bytes
        room_bytes = spare_room_bytes if work is None else work.size_bytes
        block, lanes = per_block(src_type), REPEAT_BYTES // dtype.itemsize
        wanted = round_up(count, block)
        if vendors_copies:
            wanted = min(wanted, max(1, room_bytes // (vendors_copies * BLOCK_BYTES)) * block)
            note_parts(ceil_div(count, wanted), room_bytes, is_given=work is not None)
        is_short = vendors_copies == 0 or room_bytes < tensors * REPEAT_BYTES
        if is_short and room_bytes < min(
            spare_room_bytes, tensors * round_up(wanted, lanes) * dtype.itemsize
        ):
            work, room_bytes = None, spare_room_bytes
        unit = lanes if room_bytes >= tensors * REPEAT_BYTES else block
        size = min(round_up(wanted, unit), room_bytes // (tensors * dtype.itemsize) // unit * unit)
        if not size:
            raise KernelError(
                Message(
                    "{call} needs {needed_bytes} B of scratch buffer in UB, and has {room_bytes}: "
                    "give it a larger buffer, or leave more of UB free",
                    call=self.name,
                    needed_bytes=tensors * unit * dtype.itemsize,
                    room_bytes=room_bytes,
                )
            )
        if vendors_copies is None:
            note_parts(ceil_div(count, size), room_bytes, is_given=work is not None)
        pool = spare_ub(size * tensors, dtype) if work is None else work.reinterpret_cast(dtype)
        return min(size, wanted), [pool[index * size : (index + 1) * size] for index in range(tensors)]

    def _run_in_floats(
        self,
        do: OperationChain,
        y: LocalTensor,
        x: LocalTensor,
        scratch: list[LocalTensor],
        operands: Sequence[Number | LocalTensor],
    ) -> None:
        """Runs the formula on float copies of its operands, which take the first tensors of `scratch`."""
        unused = iter(scratch)

        def widened(tensor: LocalTensor) -> LocalTensor:
            copy = next(unused)
            do(cast, copy, tensor, RoundMode.CAST_NONE)
            return copy

        wide_x = widened(x)
        wide_operands = [
            widened(operand) if isinstance(operand, LocalTensor) else operand for operand in operands
        ]
        self._formula_for_halves(do, wide_x, wide_x, list(unused), *wide_operands)
        do(cast, y, wide_x, nearest_rounding(y.dtype))
