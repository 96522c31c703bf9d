"""The mark of each result that an instruction computes. This is where a wrap or a narrowing starts one.

The optimiser turns the source's divisions and narrowings into shifts and masks. Those are recognised here,
as a shift or a mask that the source itself has would make a wrapped value harmless.
"""

from collections.abc import Callable

from aicprof.profiler.cpp.instrumenting.conversions import Conversions
from aicprof.profiler.cpp.instrumenting.functions import MOST_DEPTH, Function
from aicprof.profiler.cpp.instrumenting.ir import (
    ARITHMETIC,
    BinaryOperands,
    Cast,
    DebugInfo,
    Instruction,
    is_number,
    value_of,
)
from aicprof.profiler.cpp.instrumenting.mark_writer import MARKED_TYPE_BYTES, NO_MARK, MarkWriter, StepOperand
from aicprof.profiler.cpp.instrumenting.narrowings import Narrowings

_NARROW_BITS = {"i8": 8, "i16": 16, "i32": 32}
_EXTREMES = ("umin", "umax", "smin", "smax")
_LEAST_HASH_SHIFT = 16  # a shorter shift to the right is taken for a division
_LEAST_ROUNDING_BITS = 24  # a mask as wide as this is taken for a division and a product
_MOST_ELEMENT_SHIFT = 3  # an element has up to 8 bytes


class ResultMarks:
    """Each method emits the code for a mark, and returns the mark.

    `is_users_code` says whether an instruction stands on a line of the user's.
    """

    def __init__(
        self,
        function: Function,
        writer: MarkWriter,
        debug: DebugInfo,
        conversions: Conversions,
        is_users_code: Callable[[Instruction], bool],
    ) -> None:
        self._function, self._writer, self._debug = function, writer, debug
        self._conversions, self._is_users_code = conversions, is_users_code
        self._narrowings = Narrowings(function, debug)

    def of(self, instruction: Instruction) -> str:
        writer, opcode = self._writer, instruction.opcode
        if opcode == "load":
            size_bytes = MARKED_TYPE_BYTES[instruction.accessed_type()]
            return writer.compute(f"call i32 @aicprof_loaded(ptr {instruction.pointer()}, i32 {size_bytes})")
        if opcode == "getelementptr":
            return writer.joined(writer.operand_marks(instruction))
        if opcode == "select":
            return self._of_select(instruction)
        if opcode in (*_EXTREMES, "abs"):
            return self._of_extreme_or_abs(instruction)
        if opcode in ("zext", "sext", "trunc") and (cast := instruction.as_cast()):
            return self._of_cast(instruction, cast)
        if operands := instruction.as_binary():
            return self._of_binary(instruction, operands)
        return writer.without_wraps(instruction)

    def _of_select(self, instruction: Instruction) -> str:
        writer = self._writer
        condition, if_true, if_false, *_ = instruction.operands()
        *_, condition_type, condition = condition.split()
        if condition_type != "i1":  # it chooses between the lanes of vectors
            return writer.without_wraps(instruction)
        chosen = writer.chosen(condition, value_of(if_true), value_of(if_false))
        return writer.joined([chosen, writer.mark_of(condition)])

    def _of_extreme_or_abs(self, instruction: Instruction) -> str:
        writer = self._writer
        first, second = instruction.as_call().arguments
        type_, first, second = first.split()[0], value_of(first), value_of(second)
        if not type_.startswith("i"):  # a vector
            return writer.without_wraps(instruction)
        if instruction.opcode == "abs":
            return self._of_arithmetic(instruction, "abs", BinaryOperands(type_, first, "0"))
        is_first = writer.compute(f"icmp eq {type_} {instruction.result}, {first}")
        return writer.joined([writer.chosen(is_first, first, second), writer.without_wraps(instruction)])

    def _of_cast(self, instruction: Instruction, cast: Cast) -> str:
        if instruction.opcode == "trunc":
            if cast.target_type in _NARROW_BITS and cast.source_type in (*_NARROW_BITS, "i64"):
                bits = _NARROW_BITS[cast.target_type]
                return self._of_narrowing(instruction, cast.source_type, cast.value, bits)
        elif cast.source_type in _NARROW_BITS:
            operand = self._writer.operand(cast.source_type, cast.value)
            return self._writer.step(instruction.opcode, _NARROW_BITS[cast.source_type], operand)
        return self._writer.without_wraps(instruction)

    def _of_binary(self, instruction: Instruction, operands: BinaryOperands) -> str:
        opcode = instruction.opcode
        if opcode in (*ARITHMETIC, "udiv", "sdiv"):
            return self._of_arithmetic(instruction, opcode, operands)
        if opcode == "or" and instruction.rest.startswith("disjoint"):
            return self._of_arithmetic(instruction, "add", operands)
        if opcode in ("lshr", "ashr") and is_number(operands.right):
            return self._of_right_shift(instruction, operands)
        if opcode == "and" and is_number(operands.right):
            return self._of_mask(instruction, operands)
        return self._writer.without_wraps(instruction)

    def _of_arithmetic(self, instruction: Instruction, operation: str, operands: BinaryOperands) -> str:
        writer = self._writer
        left = writer.operand(operands.type, operands.left)
        right = writer.operand(operands.type, operands.right)
        if operands.type not in _NARROW_BITS:  # nothing wraps here, and what is wrong stays so
            return writer.joined([left.mark, right.mark])
        bits = _NARROW_BITS[operands.type]
        if operation in ARITHMETIC and self._narrowings.is_distorted(instruction.result, bits):
            return writer.given_up(instruction)
        origin = instruction.debug_node if self._is_users_code(instruction) else ""
        return writer.step(operation, bits, left, right, origin)

    def _is_in_source(self, instruction: Instruction) -> bool:
        """Returns whether the source has this mask or shift. One with no line is taken to be there."""
        node = instruction.debug_node
        return not node or self._debug.position(node) in self._conversions.masks_and_shifts

    def _of_right_shift(self, instruction: Instruction, operands: BinaryOperands) -> str:
        is_signed = instruction.opcode == "ashr"
        if int(operands.right) < _LEAST_HASH_SHIFT and not self._is_in_source(instruction):
            division = "sdiv" if is_signed else "udiv"
            return self._of_arithmetic(instruction, division, operands._replace(right="0"))
        # A shift up by 32 bits and down again is how a 64-bit value goes through an int32_t.
        shift_up = self._function.binary_behind(operands.left, "shl")
        if is_signed and shift_up and operands.type == "i64" and shift_up.right == operands.right == "32":
            narrowed = self._of_narrowing(instruction, "i64", shift_up.left, 32)
            return self._writer.step("sext", 32, StepOperand("i64", instruction.result, narrowed))
        return self._writer.without_wraps(instruction)

    def _of_mask(self, instruction: Instruction, operands: BinaryOperands) -> str:
        mask = int(operands.right)
        if mask < 0:  # it rounds down to a multiple
            return self._of_arithmetic(instruction, "and", operands)
        if mask == 0 or self._is_in_source(instruction):
            return self._writer.without_wraps(instruction)
        bits = mask.bit_length()
        has_no_gap = mask | (mask - 1) == (1 << bits) - 1
        if bits in _NARROW_BITS.values() and has_no_gap:
            return self._of_narrowing_and_widening(instruction, operands, bits)
        if operands.type == "i64" and 0 < bits - 32 <= _MOST_ELEMENT_SHIFT:
            return self._of_scaled_index(instruction, operands.left, element_shift=bits - 32)
        if bits >= _LEAST_ROUNDING_BITS:
            return self._of_arithmetic(instruction, "udiv", operands._replace(right="0"))
        return self._writer.without_wraps(instruction)

    def _of_narrowing_and_widening(
        self, instruction: Instruction, operands: BinaryOperands, bits: int
    ) -> str:
        """For a mask that narrows a value to `bits`, may round it down, and widens it again."""
        narrowed = self._of_narrowing(instruction, operands.type, operands.left, bits)
        rounding_mask = StepOperand("i64", int(operands.right) - (1 << bits))
        rounded = self._writer.step(
            "and", bits, StepOperand(operands.type, operands.left, narrowed), rounding_mask
        )
        return self._writer.step("zext", bits, StepOperand(operands.type, instruction.result, rounded))

    def _of_scaled_index(self, instruction: Instruction, product: str, element_shift: int) -> str:
        """For a product that was narrowed to 32 bits and made an index. The element's size is in it now."""
        writer = self._writer
        operands = self._function.binary_behind(product, "shl", "mul")
        if not operands or not operands.right.isdigit():
            return writer.without_wraps(instruction)
        is_shift = self._function.definitions[product].opcode == "shl"
        factor = 1 << int(operands.right) if is_shift else int(operands.right)
        own_factor, remainder = divmod(factor, 1 << element_shift)
        origin = self._narrowings.of_value(operands.left, 32)
        if not origin or remainder or self._narrowings.is_distorted(product, 32):
            return writer.without_wraps(instruction)
        narrowed = self._in_fewer_bits("i64", operands.left, 32, origin)
        wrapped = writer.step("mul", 32, narrowed, StepOperand("i64", own_factor), origin)
        index = writer.compute(f"lshr i64 {instruction.result}, {element_shift}")
        return writer.step("zext", 32, StepOperand("i64", index, wrapped))

    def _of_narrowing(self, instruction: Instruction, type_: str, value: str, bits: int) -> str:
        if self._narrowings.is_packed(value, bits) or self._narrowings.is_distorted(value, bits):
            return self._writer.given_up(instruction)
        origin = self._narrowings.of_any_term(value, bits)
        definition = self._function.definitions.get(value)
        if not origin and bits == 32 and definition:
            # The optimiser may have widened the source's 32-bit arithmetic.
            is_users_arithmetic = definition.opcode in ARITHMETIC and self._is_users_code(definition)
            origin = definition.debug_node if is_users_arithmetic else ""
        if not origin:
            return self._writer.without_wraps(instruction)
        return self._in_fewer_bits(type_, value, bits, origin).mark

    def _in_fewer_bits(self, type_: str, value: str, bits: int, origin: str, depth: int = 0) -> StepOperand:
        """Returns the value with the mark that its arithmetic gives in `bits`.

        That is followed again, as the optimiser leaves the upper bits to chance.
        """
        writer = self._writer
        cast = self._function.cast_behind(value, "zext", "sext")
        if operands := self._function.binary_behind(value, *ARITHMETIC):
            definition = self._function.definitions[value]
            if depth == MOST_DEPTH:
                mark = writer.without_wraps(definition)
            else:
                left = self._in_fewer_bits(type_, operands.left, bits, origin, depth + 1)
                right = self._in_fewer_bits(type_, operands.right, bits, origin, depth + 1)
                mark = writer.step(definition.opcode, bits, left, right, origin)
        elif cast and cast.source_type == f"i{bits}":
            mark = writer.mark_of(cast.value)
        elif value.isdigit() and int(value) < 1 << bits:
            mark = NO_MARK
        else:
            # Above the source's own type lies another field of a struct that came in one register.
            in_source = self._conversions.narrowed_from.get(self._debug.position(origin), 64)
            width = StepOperand("i64", min(int(type_.removeprefix("i")), in_source))
            mark = writer.step("narrow", bits, writer.operand(type_, value), width, origin)
        return StepOperand(type_, value, mark)
