"""A suite's site: its index, each case's report and diff, and one copy of BokehJS for all of them."""

import functools
import hashlib
import importlib.util
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from aicprof.analyzers.suite import CaseResult, SuiteResult
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.inputs import read_text
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, counted
from aicprof.reports.sections.section import microseconds
from aicprof.reports.suite import site_history, summary
from aicprof.reports.suite.site_folder import BOKEH, DIFFS, INDEX, REPORTS
from aicprof.reports.suite.site_history import MOST_COMMITS, CommitFigures, Plot
from aicprof.reports.templating import page_templates

_WORD = re.compile(r"[a-z0-9]+(?:_[a-z0-9]+)*")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d")
_LONGEST_STEM = 80
_LONGEST_SOURCE_LINE = 200


class CasePages(NamedTuple):
    """The HTML of a case's pages, where it has them."""

    report: str | None
    diff: str | None


class _IndexEntry(NamedTuple):
    """`report` and `diff` are the paths of its pages, or are empty."""

    case: CaseResult
    stem: str
    report: str
    diff: str
    plot: Plot | None


def site_files(
    result: SuiteResult, pages: Iterable[CasePages], history: Sequence[CommitFigures] = ()
) -> Iterator[tuple[str, bytes]]:
    """Each file with its path in the site. `pages` has the order of the cases, and `history` that of time."""
    commits, entries = history[-MOST_COMMITS:], []
    for case, (report, diff) in zip(result.cases, pages, strict=True):
        stem, paths = file_stem(case.name), []
        for folder, page in ((REPORTS, report), (DIFFS, diff)):
            paths.append(f"{folder}/{stem}.html" if page else "")
            if page:
                yield paths[-1], _encoded(page)
        entries.append(_IndexEntry(case, stem, paths[0], paths[1], site_history.plot_of(case.name, commits)))
    if any(entry.report or entry.diff for entry in entries):
        yield BOKEH, _bokeh_js()
    yield INDEX, _encoded(_index(result, entries, commits, len(history)))


def file_stem(name: str) -> str:
    """A name for a case's files that every file system and URL takes, and that no other case has.

    It depends on no other case, so that a link to a published page lasts.
    """
    stem = "-".join(_WORD.findall(name.lower()))[:_LONGEST_STEM]
    if stem == name and not _WINDOWS_DEVICE.fullmatch(stem):
        return stem
    return f"{stem or 'case'}--{hashlib.sha256(_encoded(name)).hexdigest()[:12]}"


def _index(
    result: SuiteResult, entries: Sequence[_IndexEntry], commits: Sequence[CommitFigures], commit_count: int
) -> str:
    lines_of = functools.cache(_lines_of)

    def source_line(location: Location) -> str:
        lines = lines_of(result.root / location.file) if location.line else []
        return (
            lines[location.line - 1].strip()[:_LONGEST_SOURCE_LINE] if 0 < location.line <= len(lines) else ""
        )

    index = page_templates().get_template("index.html")
    return index.render(
        result=result,
        entries=entries,
        commits=commits,
        commit_count=commit_count,
        has_several_chips=len({case.figures.chip for case in result.cases if case.figures}) > 1,
        summary=summary,
        site_history=site_history,
        microseconds=microseconds,
        source_line=source_line,
        count_of_warnings=_count_of_warnings,
    )


def _count_of_warnings(count: int) -> Message:
    return counted("{count:,} warning", "{count:,} warnings", count)


def _lines_of(path: Path) -> list[str]:
    try:
        return read_text(path).split("\n") if path.is_file() else []
    except (OSError, InputError):
        return []


def _bokeh_js() -> bytes:
    """From Bokeh's package, without the second that it takes to import it."""
    package = importlib.util.find_spec("bokeh")
    assert package is not None
    assert package.origin is not None
    return (Path(package.origin).parent / "server/static/js" / BOKEH).read_bytes()


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # a file's name may hold bytes that are not UTF-8
