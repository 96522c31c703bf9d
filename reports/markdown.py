"""The summary as Markdown, for a pull request or a job summary."""

import re

from aicprof.reports.escaping import printable
from aicprof.reports.sections import Bar, Section
from aicprof.reports.summary import Summary, advice, worth

# An underscore inside a word is no markup, so metric names stay as people search for them.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@#!]|(?<![^\W_])_|_(?![^\W_])")


def as_markdown(summary: Summary, caveats: list[str]) -> str:
    blocks = [
        f"**{_plain(summary.verdict)}**",
        *map(_plain, summary.heading),
        *(f"> {_plain(each)}" for each in caveats),
    ]
    rows = tuple(
        (
            each.status,
            each.rule,
            worth(each),
            each.location or "",
            each.evidence,
            advice(each),
        )
        for each in summary.findings
    )
    checklist = (
        Section("Checklist", ("status", "rule", "worth", "line", "evidence", "advice"), "<<<<<<", rows)
        if rows
        else None
    )
    for section in (summary.gate, *summary.sections, checklist):
        if section:
            blocks += [
                f"### {section.title}",
                *([_table(section)] if section.rows else []),
                *map(_plain, section.notes),
            ]
    return "\n\n".join(blocks) + "\n"


def _table(section: Section) -> str:
    lines = [section.headers, ["---:" if align == ">" else "---" for align in section.align]]
    lines += [
        [f"{cell.ratio:.4f}" if isinstance(cell, Bar) else _plain(cell) for cell in row]
        for row in section.rows
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))
