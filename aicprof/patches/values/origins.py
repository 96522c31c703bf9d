"""Follows a value back to where it is set, and on to the values that it is computed from."""

import operator
import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from aicprof.patches.values.facts import Expression
from aicprof.patches.values.sources import SourceIndex

_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "*": operator.mul,
    "/": operator.floordiv,
    "+": operator.add,
    "-": operator.sub,
    "<<": operator.lshift,
}
_FROM_OUTSIDE = re.compile(r"argv|getenv|environ|parse_args|ato[il]+|sto[iul]+|strtou?l+")
_ROUNDS = re.compile("align|round", re.IGNORECASE)
_DIVIDES = re.compile("div|ceil", re.IGNORECASE)
_MOST_ORIGINS = 200  # of one value, so that a large tiling takes no long search


class Setting(NamedTuple):
    """An expression that is more than a copy of a variable. `number` is its value, if that is a constant."""

    expression: Expression
    number: int | None


class ValueOrigin(NamedTuple):
    """The `settings` of a value, one for each branch or caller, and the `names` that it goes by.

    The value that was asked for grows with this one if `power` is 1, and shrinks if it is -1.
    `outside` has the settings that read the command line or the environment. They are not among the others.
    `limits` are what it is held to after it is set.
    """

    settings: tuple[Setting, ...]
    names: tuple[str, ...]
    power: int = 1
    outside: tuple[Expression, ...] = ()
    limits: tuple[Expression, ...] = ()

    @property
    def is_constant(self) -> bool:
        return bool(self.settings) and all(setting.number is not None for setting in self.settings)

    @property
    def expressions(self) -> frozenset[Expression]:
        return frozenset(setting.expression for setting in self.settings)

    def is_named(self, pattern: re.Pattern[str]) -> bool:
        return any(pattern.search(name) for name in self.names)


def origin_of(sources: SourceIndex, value: Expression) -> ValueOrigin:
    """Follows the copies of a value."""
    settings, names, outside = list[Setting](), list[str](), list[Expression]()
    waiting: deque[tuple[Expression, int | None]] = deque([(value, None)])
    seen, limits = set[Expression](), list[Expression]()
    while waiting:
        expression, given = waiting.popleft()
        if expression in seen:
            continue
        seen.add(expression)
        is_choice = expression.kind == "choice"
        earlier = [branch for branch in expression.operands if is_choice and not _is_floor(branch)]
        if expression.is_variable:
            names.append(expression.word)
            limits += [limit for limit in sources.limits(expression) if not _is_floor(limit)]
            earlier = sources.settings(expression)
            given = sources.given(expression) if given is None else given
        is_only_given = given is not None and expression.is_variable  # a macro that only -D defines
        if earlier:
            waiting += [(source, given) for source in earlier]
        elif is_only_given or any(_FROM_OUTSIDE.fullmatch(part.word) for part in expression.walk()):
            outside.append(expression)
        else:
            settings.append(Setting(expression, given or _computed(sources, expression)))
    return ValueOrigin(tuple(settings), tuple(dict.fromkeys(names)), 1, tuple(outside), tuple(limits))


def number_of(sources: SourceIndex, value: Expression) -> int | None:
    """The value, if the source gives it only one."""
    origin = origin_of(sources, value)
    numbers = {setting.number for setting in origin.settings}
    return numbers.pop() if len(numbers) == 1 and not origin.outside else None


def origins_of(sources: SourceIndex, value: Expression) -> list[ValueOrigin]:
    """The origin of a value, and then those of the variables that it is computed from, the nearest first."""
    found: dict[tuple[frozenset[Expression], tuple[Expression, ...]], ValueOrigin] = {}
    waiting: deque[tuple[Expression, int, tuple[str, ...]]] = deque([(value, 1, ())])
    while waiting and len(found) < _MOST_ORIGINS:
        expression, power, names = waiting.popleft()
        origin = origin_of(sources, expression)._replace(power=power)
        if expression.kind == "number":  # a limit goes by the names of what it limits
            origin = origin._replace(names=names)
        if found.setdefault((origin.expressions, origin.outside), origin) is not origin:
            continue
        for setting in origin.settings:
            factors = set(_factors(sources, setting.expression, power))
            powers = {(sources.text_of(factor), sign) for factor, sign in factors}
            # `length / ALIGN * ALIGN` does not grow with ALIGN.
            kept = (factor for factor in factors if (sources.text_of(factor[0]), -factor[1]) not in powers)
            waiting += [(factor, sign, origin.names) for factor, sign in sorted(kept)]
        waiting += [(limit, power, origin.names) for limit in origin.limits]
    return list(found.values())


def _factors(sources: SourceIndex, expression: Expression, power: int) -> Iterator[tuple[Expression, int]]:
    """The variables, calls and limits that an expression grows or shrinks with."""
    word, operands = expression.word, expression.operands
    if not operands:
        parts = [(result, power) for result in sources.results_of(expression) if expression.kind == "call"]
    elif expression.kind == "choice" or word == "*" or word.lower() in ("min", "max"):
        parts = [(operand, power) for operand in operands]
    elif word in ("+", "-", "<<") or _ROUNDS.search(word) or word == "int":
        parts = [(next((part for part in operands if part.kind != "number"), operands[0]), power)]
    elif word == "/" or _DIVIDES.search(word):
        parts = list(zip(operands, (power, -power), strict=False))
    else:
        parts = [(result, power) for result in sources.results_of(expression) if expression.kind == "call"]
    for part, sign in parts:
        # The least that a divisor can be is a limit too, as in `max(share, 4096)`.
        is_bounded = word.lower() == "min" or (word.lower() == "max" and sign < 0)
        is_limit = is_bounded and part.kind == "number" and not _is_floor(part)
        if is_limit or part.is_variable or (part.kind == "call" and part.word != "sizeof"):
            yield part, sign
        elif part.kind in ("operator", "choice"):
            yield from _factors(sources, part, sign)


def _is_floor(value: Expression) -> bool:
    """Whether it is the 0 or 1 that guards against an empty input, as in `n > 0 ? n : 1`."""
    return value.kind == "number" and int(value.word) <= 1


def _computed(sources: SourceIndex, expression: Expression) -> int | None:
    if expression.kind == "number":
        return sources.numbers.get(expression, int(expression.word))
    if expression.kind != "operator" or expression.word not in _ARITHMETIC:
        return None
    if expression not in sources.numbers:
        sources.numbers[expression] = None  # which also ends a circle of variables
        left = number_of(sources, expression.operands[0])
        right = None if left is None else number_of(sources, expression.operands[1])
        if left is not None and right is not None and right > 0:
            sources.numbers[expression] = _ARITHMETIC[expression.word](left, right)
    return sources.numbers[expression]


def is_division(expression: Expression) -> bool:
    """By an operator, or by a function such as `CeilDiv`."""
    word = expression.word
    divides = word in ("/", "%") or bool(_DIVIDES.search(word) and not _ROUNDS.search(word))
    return divides and len(expression.operands) == 2


def is_literal(expression: Expression) -> bool:
    """Whether it has only numbers, as `4 * 1024` has."""
    return all(part.kind in ("number", "operator") for part in expression.walk())


def twins(sources: SourceIndex, origin: ValueOrigin, pattern: re.Pattern[str]) -> list[Setting]:
    """The other literals with the same value and such a name, as when a kernel and its host each have one."""
    numbers = {setting.number for setting in origin.settings}
    literals = (
        Setting(value, number_of(sources, value))
        for target, value, _ in sources.assignments()
        if pattern.search(target.word) and is_literal(value) and value not in origin.expressions
    )
    return [literal for literal in literals if literal.number in numbers - {None}]
