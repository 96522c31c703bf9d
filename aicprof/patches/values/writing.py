"""Writes a new value in the place of an expression."""

import re
from collections.abc import Iterable, Iterator

from aicprof.analyzers.patch import Edit
from aicprof.patches.rewriting import NoPatchError
from aicprof.patches.values.facts import Expression
from aicprof.patches.values.origins import Origin
from aicprof.patches.values.sources import Sources, is_python
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.program import Program

_MOST_WAYS = 4  # each takes a build and a run


def replaced(expression: Expression, text: object) -> Edit:
    return Edit(expression.path, expression.start, expression.end, str(text))


def as_factor(sources: Sources, expression: Expression) -> str:
    """Its text, in brackets if a `*` after it would otherwise take only a part of it."""
    text = sources.text_of(expression)
    is_tight = expression.word in ("*", "/") or (expression.kind != "operator" and "?" not in text)
    return text if is_tight and expression.kind not in ("choice", "other") else f"({text})"


def capped(sources: Sources, expression: Expression, most: int) -> list[Edit]:
    path, text = expression.path, sources.text_of(expression)
    if is_python(path):
        return [replaced(expression, f"min({text}, {most})")]
    edits = [replaced(expression, f"std::min<uint32_t>({text}, {most})")]
    source = sources.tree.texts[path]
    if not re.search(r"<algorithm>|std::min\b", source):
        first_include = re.search(r"^[ \t]*#[ \t]*include", source, re.MULTILINE)
        start, newline = first_include.start() if first_include else 0, "\r\n" if "\r\n" in source else "\n"
        edits.append(Edit(path, start, start, f"#include <algorithm>{newline}"))
    return edits


def distinct(ways: Iterable[Iterable[Edit]], reason: NoPatchError) -> Iterator[list[Edit]]:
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


def set_outside(sources: Sources, origins: Iterable[Origin]) -> NoPatchError | None:
    """The reason for no patch, if one of these values is not the source's to set."""
    for origin in origins:
        for expression in origin.outside:
            reason = Message(
                "`{name}` comes from the command line or the environment, so change it there",
                name=origin.names[-1] if origin.names else sources.text_of(expression),
            )
            return NoPatchError(reason, sources.location_of(expression))
    return None


def program_of(sources: Sources) -> Program:
    assert sources.tree.profile.program is not None
    return sources.tree.profile.program
