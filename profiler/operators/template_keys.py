"""A kernel that is a template: the arguments that a tiling key stands for, and what is declared for those.

The kernel's ASCENDC_TPL_SEL lists selections. Our header leaves each as `aicprof_selection(CLAUSE, ...)`
among the tokens. A clause either limits the values of one template parameter, or declares the kinds of core
or the tiling struct of that selection. ASCENDC_TPL_ARGS_DECL is left as `aicprof_parameters(CLAUSE, ...)`,
with a clause for each parameter.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.bindings.data_types import kernel_type
from aicprof.profiler.cpp.rewriting.tokens import Unit

_TASK_TYPES = {
    0: "AIV_ONLY",
    1: "AIC_ONLY",
    4: "MIX_AIV_1_0",
    5: "MIX_AIC_1_0",
    6: "MIX_AIC_1_1",
    7: "MIX_AIC_1_2",
    8: "AICORE",
    9: "VECTORCORE",
}
_UI_LIST = 1  # the vendor's ASCENDC_TPL_UI_LIST: values are only listed, with no ranges before them


class TemplateParameter(Struct):
    """It has `bits` bits of the tiling key. They hold an index into `values` or, with none, the value."""

    name: str
    bits: int
    is_type: bool
    values: list[int]


class Instance(NamedTuple):
    """`task_type` and `struct` are empty unless ASCENDC_TPL_SEL names them."""

    arguments: list[str]
    task_type: str = ""
    struct: str = ""
    is_deterministic: bool = False


class _Clause(NamedTuple):
    """`kind(subject, operands...)`. In a clause that limits a parameter, `subject` is that one's name."""

    kind: str
    subject: str
    operands: list[str]


def declared_template(unit: Unit) -> list[TemplateParameter]:
    """The parameters that the kernel declares, by which the vendor's build reads a key.

    There are none unless it has one declaration, and that has only plain numbers.
    """
    declarations = unit.indices_of("aicprof_parameters")
    if len(declarations) != 1:
        return []
    template = []
    for clause in map(_clause, unit.arguments(declarations[0] + 1)):
        if not (numbers := _numbers(clause)):
            return []
        bits, *described = numbers
        values = [value for span in _spans(described) for value in span] if described else []
        template.append(TemplateParameter(clause.subject, bits, clause.kind == "aicprof_type", values))
    return template


def instance_for(key: int, template: Sequence[TemplateParameter], unit: Unit) -> Instance:
    """The instance of the kernel that a tiling key selects."""
    values = _values_in_key(key, template)
    if values is None:
        raise KernelError(
            Message(
                "the tiling key selects no kernel: give GET_TPL_TILING_KEY a value of each parameter in "
                "ASCENDC_TPL_ARGS_DECL"
            )
        )
    arguments = [
        kernel_type(values[parameter.name]) if parameter.is_type else str(values[parameter.name])
        for parameter in template
    ]
    selections = [*_selections(unit)]
    for is_deterministic in (False, True):  # frameworks do not ask for that by default
        settings = {"deterministic": int(is_deterministic)} | values
        for clauses in selections:
            if all(_admits(clause, settings) for clause in clauses):
                subjects = {clause.kind: clause.subject for clause in clauses}
                struct = subjects.get("aicprof_struct", "")
                return Instance(arguments, _task_type(subjects, values), struct, is_deterministic)
    return Instance(arguments)


def _values_in_key(key: int, template: Sequence[TemplateParameter]) -> dict[str, int] | None:
    """The value of each parameter, or None if the key does not fit the template."""
    values = {}
    for parameter in template:
        key, bit_field = divmod(key, 1 << parameter.bits)
        if not parameter.values:
            values[parameter.name] = bit_field
        elif bit_field < len(parameter.values):
            values[parameter.name] = parameter.values[bit_field]
        else:
            return None
    has_bits_left = key != 0
    return None if has_bits_left or not template else values


def _selections(unit: Unit) -> Iterator[list[_Clause]]:
    for index, word in enumerate(unit.words):
        if word == "aicprof_selection":
            yield [_clause(words) for words in unit.arguments(index + 1)]


def _clause(words: Sequence[str]) -> _Clause:
    within_brackets = "".join(words[2:-1])
    subject, *operands = within_brackets.replace('"', "").split(",")
    return _Clause(words[0], subject, operands)


def _task_type(subjects: Mapping[str, str], values: Mapping[str, int]) -> str:
    """The task type of a selection. A template parameter may give it, or else a number."""
    parameter = subjects.get("aicprof_cores_by", "")
    code = values[parameter] if parameter in values else _number(subjects.get("aicprof_cores", ""))
    return "" if code is None else _TASK_TYPES.get(code, "")


def _admits(clause: _Clause, values: Mapping[str, int]) -> bool:
    """Whether the clause allows these values. One with an operand that is not a plain number allows all."""
    numbers = _numbers(clause)
    if clause.subject not in values or numbers is None:
        return True
    value = values[clause.subject]
    if clause.kind != "aicprof_ranges":
        return value in numbers
    return any(value in span for span in _spans(numbers))


def _spans(described: Sequence[int]) -> list[range]:
    """The values after a form: a list, or else a count of ranges, their ends, and a list."""
    form, *rest = described
    range_count = 0 if form == _UI_LIST else rest.pop(0)
    bounds, single_values = rest[: 2 * range_count], rest[2 * range_count :]
    ranges = [range(low, high + 1) for low, high in zip(bounds[::2], bounds[1::2], strict=False)]
    return [*ranges, *(range(value, value + 1) for value in single_values)]


def _numbers(clause: _Clause) -> list[int] | None:
    """The clause's operands, or None if one is not a plain number."""
    numbers = [number for number in map(_number, clause.operands) if number is not None]
    return numbers if len(numbers) == len(clause.operands) else None


def _number(text: str) -> int | None:
    """The value of a C++ literal that is a whole number or a bool, or else None."""
    digits = {"true": "1", "false": "0"}.get(text, text)
    match = re.fullmatch(r"\(*(?P<digits>\d+)[uUlL]*\)*", digits)
    return int(match["digits"]) if match else None
