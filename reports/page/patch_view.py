"""A patch on the page: the source beside the patched source, and a timeline of each."""

import base64
import re
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import NamedTuple

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.patch import Patch, PatchedFile
from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.base.messages import EMPTY, Message, as_text

_CONTEXT_LINES = 3
_WORD_OR_SIGN = re.compile(r"\w+|\W")
_ALIKE = 0.5  # the share of words that two lines must have in common, for the others to be marked


class NumberedLine(NamedTuple):
    number: int
    text: str


class LinePair(NamedTuple):
    """A line before the patch and after it. `location` is that of the line before, if the page lists it."""

    before: NumberedLine | None
    after: NumberedLine | None
    is_changed: bool
    location: Location


def timeline_sides(analysis: Analysis) -> dict[Message, Analysis]:
    """The runs that get a timeline, by its title."""
    if analysis.patch is None or not analysis.patch.steps:
        return {EMPTY: analysis}
    return {Message("original"): analysis, Message("patched"): Analysis(analysis.patch.profile, priced=False)}


def as_address(patch: Patch) -> str:
    """The address from which a browser saves the diff, byte for byte."""
    return f"data:text/x-diff;base64,{base64.b64encode(patch.diff).decode()}"


def hunks(file: PatchedFile, listed_texts: Mapping[str, str]) -> Iterator[list[LinePair]]:
    """Each stretch of changed lines, with a few lines around it. `listed_texts` are the run's files."""
    before, after = _lines(file.before), _lines(file.after)
    same_files = [name for name, text in listed_texts.items() if _lines(text) == before]
    name = next((name for name in same_files if name.endswith(file.path.name)), None)
    matcher = SequenceMatcher(None, [line.text for line in before], [line.text for line in after], False)
    for group in matcher.get_grouped_opcodes(_CONTEXT_LINES):
        yield [
            LinePair(old, new, kind != "equal", Location(name, old.number) if name and old else NOWHERE)
            for kind, old_start, old_end, new_start, new_end in group
            for old, new in zip_longest(before[old_start:old_end], after[new_start:new_end])
        ]


def pieces(line: NumberedLine, other: NumberedLine | None) -> list[tuple[str, bool]]:
    """The line in pieces, each with whether it differs from the `other`. None does if they are not alike."""
    words = _WORD_OR_SIGN.findall(line.text)
    matcher = SequenceMatcher(None, words, _WORD_OR_SIGN.findall(other.text if other else ""), False)
    if matcher.ratio() < _ALIKE:
        return [(line.text, False)]
    return [
        ("".join(words[start:end]), kind != "equal")
        for kind, start, end, _, _ in matcher.get_opcodes()
        if start < end
    ]


def _lines(text: str) -> list[NumberedLine]:
    texts = as_text(text).removeprefix("\ufeff").removesuffix("\n").split("\n")
    return [NumberedLine(number, line.removesuffix("\r")) for number, line in enumerate(texts, 1)]
