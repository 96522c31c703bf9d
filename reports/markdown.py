"""The summary as Markdown in the current language, for a pull request or a job summary."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

from aicprof.profiler.base.language import translated
from aicprof.profiler.base.messages import Message, counted, listed
from aicprof.reports.escaping import printable
from aicprof.reports.sections.checklist import STATUS_WORDS, Entry, worth
from aicprof.reports.sections.section import LINE, RULE, Bar, Cell, Column, Section
from aicprof.reports.summary import Summary

MOST_CHARACTERS = 60_000  # GitHub takes 65,536 in a comment
_MOST_CAVEATS, _LONGEST_TEXT = 10, 600
_BETWEEN_BLOCKS = "\n\n"
# An underscore inside a word is no markup, so metric names stay as people search for them.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@#!]|(?<![^\W_])_|_(?![^\W_])")
_CHECKLIST_COLUMNS = (
    Column(Message("status")),
    RULE,
    Column(Message("worth")),
    LINE,
    Column(Message("evidence")),
    Column(Message("advice")),
)


def as_markdown(summary: Summary, caveats: Sequence[Message]) -> str:
    """What to act on is open, and the rest is folded. Sections that would not fit are left out."""
    blocks = [*_opening(summary, caveats), *_sections(summary)]
    ends = accumulate(len(block) + len(_BETWEEN_BLOCKS) for block in blocks)
    kept = [block for block, end in zip(blocks, ends, strict=True) if end <= MOST_CHARACTERS]
    if len(kept) < len(blocks):
        kept.append(_escaped(Message("The rest is too long for a comment: see the HTML report.")))
    return _BETWEEN_BLOCKS.join(kept) + "\n"


def _opening(summary: Summary, caveats: Sequence[Message]) -> Iterator[str]:
    if summary.errors:
        yield f"**{_escaped(summary.errors.title)}**"
        for hazard in summary.errors.first:
            yield f"- {_escaped(hazard.text)}"
    yield f"**{_escaped(summary.verdict)}**"
    yield from map(_escaped, summary.heading)
    if summary.l2_states:
        yield _escaped(summary.l2_states)
    for caveat in caveats[:_MOST_CAVEATS]:
        yield f"> {_escaped(caveat)}"
    if others := caveats[_MOST_CAVEATS:]:
        more = counted("And {count} more warning.", "And {count} more warnings.", len(others))
        yield f"> {_escaped(more)}"


def _sections(summary: Summary) -> Iterator[str]:
    unfolded = [section for section in (summary.gate, summary.plan, summary.patch) if section]
    folded = [section for section in (summary.bound, *summary.sections) if section]
    if summary.checklist:
        pressing = [entry for entry in summary.checklist if entry.finding.is_open]
        notes = () if pressing else (Message("No rule found a change that is worth making."),)
        unfolded.append(_checklist("checklist", Message("Checklist"), pressing, notes))
        if others := [entry for entry in summary.checklist if not entry.finding.is_open]:
            folded.append(_checklist("other-rules", Message("Other rules"), others))
    elif folded:
        unfolded.append(folded.pop(0))
    for section in unfolded:
        yield f"### {_escaped(section.title)}\n\n{_body(section)}"
    for section in folded:
        yield f"<details><summary>{_escaped(section.title)}</summary>\n\n{_body(section)}\n\n</details>"


def _checklist(
    name: str, title: Message, entries: Sequence[Entry], notes: tuple[Message, ...] = ()
) -> Section:
    rows = tuple(
        (
            STATUS_WORDS[entry.finding.status],
            listed(entry.rules),
            worth(entry.finding),
            entry.finding.location or "",
            entry.evidence,
            entry.advice,
        )
        for entry in entries
    )
    return Section(name, title, _CHECKLIST_COLUMNS, rows, notes)


def _body(section: Section) -> str:
    blocks = [_table(section)] if section.rows else []
    blocks += map(_escaped, section.notes)
    return _BETWEEN_BLOCKS.join(blocks)


def _table(section: Section) -> str:
    headers = [translated(column.header) for column in section.columns]
    alignments = ["---:" if column.align == "right" else "---" for column in section.columns]
    rows = [[_cell(cell) for cell in row] for row in section.rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headers, alignments, *rows))


def _cell(cell: str | Bar | Cell) -> str:
    if isinstance(cell, Bar):
        return f"{cell.ratio:.4f}"
    if isinstance(cell, str):
        return _escaped(cell)
    text = _escaped(cell.text)
    return f"**{text}**" if text and cell.tone == "bad" else text


def _escaped(text: str) -> str:
    """The text in the current language, cut short if it is long, with nothing that Markdown would act on."""
    text = translated(text)
    if len(text) > _LONGEST_TEXT:
        text = f"{text[:_LONGEST_TEXT]}…"
    return _MARKUP.sub(r"\\\g<0>", printable(text))
