"""Writes a new value in the place of an expression."""

import re
from collections.abc import Iterable, Iterator, Mapping

from aicprof.analyzers.patch import Edit
from aicprof.patches.rewriting import NoPatchError, Way
from aicprof.patches.values.facts import Expression
from aicprof.patches.values.origins import ValueOrigin, is_literal, number_of, origin_of
from aicprof.patches.values.sources import SourceIndex, is_python
from aicprof.profiler.base.messages import Message

_MOST_WAYS = 6  # each takes a build and a run


def replaced(expression: Expression, text: object) -> Edit:
    return Edit(expression.path, expression.start, expression.end, str(text))


def as_factor(sources: SourceIndex, expression: Expression) -> str:
    """Its text, in brackets if a `*` after it would otherwise take only a part of it."""
    text = sources.text_of(expression)
    is_tight = expression.word in ("*", "/") or (expression.kind != "operator" and "?" not in text)
    return text if is_tight and expression.kind not in ("choice", "other") else f"({text})"


def capped(
    sources: SourceIndex, expression: Expression, most: int | str, kind: str = "uint32_t"
) -> list[Edit]:
    """The lesser of the two, which in C++ has the type `kind`."""
    path, text = expression.path, sources.text_of(expression)
    if is_python(path):
        return [replaced(expression, f"min({text}, {most})")]
    edits = [replaced(expression, f"std::min<{kind}>({text}, {most})")]
    source = sources.tree.texts[path]
    if not re.search(r"<algorithm>|std::min\b", source):
        first_include = re.search(r"^[ \t]*#[ \t]*include", source, re.MULTILINE)
        start, newline = first_include.start() if first_include else 0, "\r\n" if "\r\n" in source else "\n"
        edits.append(Edit(path, start, start, f"#include <algorithm>{newline}"))
    return edits


def with_numbers(
    sources: SourceIndex, wanted: Mapping[Expression, int], at_constants: bool = True
) -> list[Edit]:
    """Gives each expression its number: at the constant that it names, if all agree, or in its place."""
    origins = {value: origin_of(sources, value) for value in wanted if at_constants}
    votes: dict[Expression, set[int]] = {}
    for value, origin in origins.items():
        if all(map(is_literal, origin.expressions)):
            for literal in origin.expressions:
                votes.setdefault(literal, set()).add(wanted[value])
    constants = {literal: min(numbers) for literal, numbers in votes.items() if len(numbers) == 1}
    edits, params = list[Edit](), dict(sources.tree.params)
    for value, origin in origins.items():
        for literal, number in origin.settings:
            if literal in constants and number != wanted[value]:
                edits.append(replaced(literal, wanted[value]))
                params = {name: given for name, given in params.items() if name not in origin.names}
    afterwards = SourceIndex(sources.tree._replace(params=params))
    afterwards.numbers.update(constants)
    return edits + [
        replaced(value, number) for value, number in wanted.items() if number_of(afterwards, value) != number
    ]


def distinct(ways: Iterable[Iterable[Edit]], reason: NoPatchError) -> Iterator[Way]:
    """The first few ways that differ and are not empty. Raises the `reason` if there is none."""
    seen: list[list[Edit]] = []
    for way in ways:
        edits = sorted(set(way))
        if edits and edits not in seen:
            seen.append(edits)
            yield edits
        if len(seen) == _MOST_WAYS:
            return
    if not seen:
        raise reason


def set_outside(sources: SourceIndex, origins: Iterable[ValueOrigin]) -> NoPatchError | None:
    """The reason for no patch, if one of these values is not the source's to set."""
    for origin in origins:
        for expression in origin.outside:
            reason = Message(
                "`{name}` comes from the command line or the environment, so change it there",
                name=origin.names[-1] if origin.names else sources.text_of(expression),
            )
            return NoPatchError(reason, sources.location_of(expression))
    return None
