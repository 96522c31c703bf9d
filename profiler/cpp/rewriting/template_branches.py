"""The branches that the arguments of a kernel's template rule out.

A kernel that is a template chooses among many classes by those arguments, often with a plain `if` and in the
functions that it hands them on to. The compiler would build every class.
"""

import itertools
import operator
import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from aicprof.profiler.cpp.rewriting.declarations import Declaration, head_indices
from aicprof.profiler.cpp.rewriting.tokens import ANGLE_DEPTH, BRACKET_DEPTH, Unit

Values = Mapping[str, int]  # of a function's template parameters, where they are known

_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_WHOLE_NUMBER = re.compile(r"(0|[1-9]\d*)[uUlL]*")


def known_arguments(
    unit: Unit, function: Declaration, users: Mapping[Declaration, Values], live_words: Sequence[str]
) -> Values:
    """Returns the arguments of a function template that are the same number wherever it is named.

    `users` are all the other declarations that name it, each with what is known of its own parameters.
    """
    (name,) = function.names
    parameters = [_parameter_name(words) for words in _in_angles(unit, function.start + 1)]
    instances = []
    for user, values in users.items():
        for at in range(user.start, min(user.end, len(live_words))):
            if live_words[at] == name:
                arguments = (_value(words, values) for words in _in_angles(unit, at + 1))
                instances.append(set(zip(parameters, arguments, strict=False)))
    agreed = set.intersection(*instances) if instances else set()
    return {parameter: value for parameter, value in agreed if value is not None}


def is_procedure_template(unit: Unit, declaration: Declaration) -> bool:
    """Returns whether it defines a function template that returns nothing, and that does not name itself."""
    if declaration.is_class or len(declaration.names) != 1 or not unit.has(declaration.start, "template"):
        return False
    head = [unit.words[at] for at in head_indices(unit, declaration.start)]
    is_named_once = unit.words[declaration.start : declaration.end].count(declaration.names[0]) == 1
    return head[-4:] == ["void", declaration.names[0], "(", "{"] and is_named_once


def dead_blocks(unit: Unit, function: Declaration, values: Values) -> Iterator[range]:
    """Yields the inside of each block of an `if` or an `else` that cannot run with these values."""
    passed_over: set[int] = set()  # what follows the `else` of a branch that is taken
    for at in range(function.start, function.end):
        if unit.words[at] == "{" and at in passed_over:
            yield range(at + 1, unit.past(at) - 1)
        if unit.words[at] != "if":
            continue
        opening = at + 2 if unit.has(at + 1, "constexpr") else at + 1
        brace = unit.past(opening)
        if not unit.has(brace, "{"):
            continue
        end, truth = unit.past(brace), _value(unit.words[opening:brace], values)
        if at in passed_over or truth == 0:
            yield range(brace + 1, end - 1)
        if (at in passed_over or truth) and unit.has(end, "else"):
            passed_over.add(end + 1)


def _in_angles(unit: Unit, opening: int) -> list[list[str]]:
    """Returns the words of each argument within the `<` there. There are none if it is another token."""
    if not unit.has(opening, "<"):
        return []
    arguments: list[list[str]] = [[]]
    at, angles = opening + 1, 1
    while at < len(unit.words) and (angles := angles + ANGLE_DEPTH.get(unit.words[at], 0)):
        if unit.words[at] == "," and angles == 1:
            arguments.append([])
        else:
            arguments[-1] += unit.words[at : unit.past(at)]
        at = unit.past(at)
    return arguments


def _parameter_name(words: Sequence[str]) -> str:
    """A pack has no name here, as it stands for several values."""
    declarator = [*itertools.takewhile(lambda word: word != "=", words)]
    return declarator[-1] if declarator and "." not in declarator else ""


def _value(words: Sequence[str], values: Values) -> int | None:
    """Returns the value of a condition of `||`, `&&`, `!` and comparisons. None if it is not known."""
    outer = _outside_brackets(words)
    outer_words = {words[at] for at in outer}
    may_hold_template = outer_words >= {"<", ">"}
    if may_hold_template or not outer_words.isdisjoint(("?", ",", ";")) or _assigns(words, outer):
        return None
    for sign, deciding in (("|", True), ("&", False)):
        cuts = [at for at in outer if words[at : at + 2] == [sign, sign]]
        if cuts:
            starts, ends = [0, *(at + 2 for at in cuts)], [*cuts, len(words)]
            operands = [_value(words[start:end], values) for start, end in zip(starts, ends, strict=True)]
            if any(operand is not None and bool(operand) == deciding for operand in operands):
                return deciding
            return None if None in operands else not deciding
    signs = "".join(words[at] for at in outer[1:] if words[at] in "=!<>")
    if signs not in _COMPARISONS:
        return _operand(words, values)
    first = next(at for at in outer[1:] if words[at] in "=!<>")
    left, right = _operand(words[:first], values), _operand(words[first + len(signs) :], values)
    return None if left is None or right is None else _COMPARISONS[signs](left, right)


def _operand(words: Sequence[str], values: Values) -> int | None:
    match words:
        case ["!", *negated]:
            value = _operand(negated, values)
            return None if value is None else not value
        case ["(", *inner, ")"] if _outside_brackets(words) == [0]:
            return _value(inner, values)
        case ["true" | "false" as word]:
            return word == "true"
        case [word]:
            number = _WHOLE_NUMBER.fullmatch(word)
            return int(number[1]) if number else values.get(word)
    return None


def _outside_brackets(words: Sequence[str]) -> list[int]:
    """Returns the index of each word that no bracket encloses. A bracket counts by its opening."""
    depths = itertools.accumulate((BRACKET_DEPTH.get(word, 0) for word in words), initial=0)
    return [at for at, depth in zip(range(len(words)), depths, strict=False) if depth == 0]


def _assigns(words: Sequence[str], outer: Collection[int]) -> bool:
    """Returns whether a `=` is no part of a comparison."""
    return any(
        words[at] == "=" and words[at - 1] not in "=!<>" and words[at + 1 : at + 2] != ["="] for at in outer
    )
