"""The history file of a suite: a line of JSON for each commit, so that it diffs and merges well."""

import codecs
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

import msgspec

from aicprof.analyzers.suite import SuiteResult
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message, as_text
from aicprof.profiler.base.output import check_writable, write_whole
from aicprof.profiler.model.chip import MODEL
from aicprof.reports.suite.site_history import CommitFigures
from aicprof.suites.base import git
from aicprof.suites.facts import Checkout, Dependencies

_UNTRACKED = "??"
_DECIMALS = 4  # of a time in µs: finer than a cycle


class HistoryFile:
    """It is made before the cases run. Raises `InputError` if this commit's line could not be added."""

    def __init__(self, path: Path, suite_file: Path, head: Checkout) -> None:
        self.path, self._suite = path, head.name_of(str(suite_file.resolve()))
        try:
            commit = git(head.root, "log", "-1", "--no-show-signature", "--format=%H %cI", "HEAD", "--")
        except InputError as error:
            raise InputError(
                Message("--history needs a git repository with a commit ({error})", error=error.text)
            ) from None
        self._commit, self._date = commit.split()
        self._changes = _changes_in(head)
        check_writable(path)
        self._lines()

    def add(self, result: SuiteResult, dependencies: Iterable[Dependencies]) -> list[CommitFigures]:
        """Writes this commit's line, and keeps the others as they are. Returns all commits, oldest first."""
        read = {self._suite, *(name for of_case in dependencies for name in of_case.files())}
        figures = CommitFigures(
            commit=self._commit,
            date=datetime.fromisoformat(self._date),
            dirty=any(state != _UNTRACKED or name in read for name, state in self._changes.items()),
            model=MODEL,
            suite=as_text(self._suite),
            duration_us={
                case.name: None if case.duration_us is None else round(float(case.duration_us), _DECIMALS)
                for case in result.cases
            },
            failed=[case.name for case in result.cases if case.problems],
        )
        lines = self._lines()  # again, as another command may have added one since
        commits = [known.commit for _, known in lines]
        place = commits.index(self._commit) if self._commit in commits else len(lines)
        lines = [(line, known) for line, known in lines if known.commit != self._commit]
        lines.insert(place, (msgspec.json.format(msgspec.json.encode(figures), indent=0), figures))
        write_whole(self.path, b"".join(line + b"\n" for line, _ in lines))
        by_commit = {known.commit: known for _, known in lines}  # a merge may leave a commit twice
        return sorted(by_commit.values(), key=lambda known: known.date)

    def _lines(self) -> list[tuple[bytes, CommitFigures]]:
        if not self.path.exists():
            return []
        if not self.path.is_file():
            raise InputError(Message("{path} is not a file: give --history another name", path=self.path))
        lines = enumerate(self.path.read_bytes().removeprefix(codecs.BOM_UTF8).splitlines(), 1)
        return [(line, self._parsed(line, number)) for number, line in lines if line.strip()]

    def _parsed(self, line: bytes, number: int) -> CommitFigures:
        try:
            figures = msgspec.json.decode(line, type=CommitFigures)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(
                Message(
                    "{path}:{line} is not a line of a history ({error}): correct it, or give another file",
                    path=self.path,
                    line=number,
                    error=error,
                )
            ) from None
        if figures.commit == self._commit and figures.suite != as_text(self._suite):
            raise InputError(
                Message(
                    "{path} has this commit's figures for {suite}: give each suite a history of its own",
                    path=self.path,
                    suite=figures.suite,
                )
            )
        return figures


def _changes_in(head: Checkout) -> dict[str, str]:
    """git's status of each file that differs from the commit, apart from the command's own outputs."""
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all")
    entries = git(head.root, "--no-optional-locks", "status", *options).split("\0")
    own = tuple(f"{output}/" for output in head.outputs)
    states = {entry[3:]: entry[:2] for entry in entries if entry}
    return {name: state for name, state in states.items() if not f"{name}/".startswith(own)}
