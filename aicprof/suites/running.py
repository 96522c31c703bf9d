"""Runs a suite: its cases, then those of the base that differ, then their reports and comparisons."""

import contextlib
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from aicprof.analyzers.suite import BaseState, Problem, located_in
from aicprof.examples import example_files
from aicprof.profiler.base import progress
from aicprof.profiler.base.errors import InputError, KernelError, ProgramFailed
from aicprof.profiler.base.messages import Message
from aicprof.suites import store
from aicprof.suites.base import BaseFiles
from aicprof.suites.facts import Dependencies, States
from aicprof.suites.file import SuiteCase
from aicprof.suites.jobs import Job, RunJob, RunRecord, RunRequest
from aicprof.suites.judging import PAGE, CaseComparison, CaseReport, CompareJob, Judging, ReportJob
from aicprof.suites.store import Store
from aicprof.suites.workers import endings, last_lines

NOT_RUN = "not-run"  # the rule of a problem that says nothing about the kernel, such as a lost worker


class PreparedCase(NamedTuple):
    """`folder` is its working folder, from the root of the repository."""

    case: SuiteCase
    folder: str
    request: RunRequest
    judging: Judging


class Side(NamedTuple):
    """A case in one checkout. It has a `run` that is kept, or else the `problem` that stopped it."""

    run: Path | None = None
    problem: Problem | None = None
    dependencies: Dependencies | None = None
    is_reused: bool = False


@dataclass
class Progress:
    """All that is known of a case so far."""

    prepared: PreparedCase
    head: Side
    base: Side | None = None
    base_state: BaseState | None = None
    report: CaseReport | None = None
    comparison: CaseComparison | None = None
    report_page: Path | None = None
    diff_page: Path | None = None


class Runner:
    """`tell` gets a line as each job ends. `scratch` lasts as long as the runner is used."""

    def __init__(self, scratch: Path, scheduler: str | None, tell: Callable[[Message], None]) -> None:
        self.scratch, self._scheduler, self._tell = scratch, scheduler, tell
        self.store, self._job_count = Store(), 0

    def run(self, cases: Sequence[PreparedCase], states: States) -> list[Side]:
        """Runs those for which no earlier run holds. Cases that differ only in their gates run once."""
        self.store.look()
        keys = [self.store.key(case.folder, case.request) for case in cases]
        sides: dict[str, Side] = {}
        jobs: dict[str, tuple[str, Job]] = {}
        for key, case in _in_turns(dict(zip(keys, cases, strict=True))):
            kept = self.store.run_that_holds(key, states)
            if kept and store.is_whole(kept[0]):
                sides[key] = Side(run=kept[0], dependencies=kept[1], is_reused=True)
            elif not Path(states.checkout.place_of(case.folder)).is_dir():
                absent = Message("its folder {folder} does not exist", folder=case.folder)
                sides[key] = Side(problem=Problem("fault", absent, is_error=True))
            else:
                scratch = self._new_scratch()
                start = (scratch, case.case.timeout_s, scratch.with_suffix(".result"))
                job: Job = RunJob(*start, case.request, states.checkout, case.folder, self.store.folder / key)
                jobs[key] = case.case.name, job
        title = Message("running the base") if states.checkout.prefix else Message("running")
        for key, job, problem in self._do(jobs, title):
            sides[key] = Side(problem=problem) if problem else _side_of(store.load(job.result), job)
            if self._scheduler and (problem := _of_other_environment(sides[key], states)):
                sides[key] = Side(problem=problem)
        return [sides[key] for key in keys]

    def run_base(self, cases: Sequence[Progress], base: BaseFiles, states: States) -> None:
        present = []
        for case in cases:
            request, folder = case.prepared.request, case.prepared.folder
            paths = (Path(folder, name) for name in request.kernel if name not in example_files())
            root = states.checkout.root
            if any((root / path).exists() and not (base.folder / path).exists() for path in paths):
                case.base_state = BaseState.NEW
                continue
            present.append(case)
            if case.head.dependencies:
                base.add_generated(case.head.dependencies)
            if request.reference:
                base.add([os.path.normpath(Path(folder, request.reference.rpartition(":")[0]))])
        for case, side in zip(present, self.run([case.prepared for case in present], states), strict=True):
            case.base = side
            if side.problem:
                case.base_state = BaseState.BROKEN
            else:
                case.base_state = BaseState.SAME if side.run == case.head.run else BaseState.CHANGED

    def judge(self, cases: Sequence[Progress]) -> None:
        """Gives each case that ran its report, and its comparison with a base that differs."""
        jobs: dict[str, tuple[str, Job]] = {}
        wanted: list[tuple[Progress, Job]] = []
        for case in cases:
            for job in self._judging_jobs(case):
                wanted.append((case, job))
                if not (store.is_whole(job.result) and store.is_whole(job.result.with_suffix(PAGE))):
                    jobs[job.result.name] = case.prepared.case.name, job
        problems = {key: problem for key, _, problem in self._do(jobs, Message("analysing"))}
        for case, job in wanted:
            if problem := problems.get(job.result.name):
                case.head = case.head._replace(problem=problem)
            elif isinstance(job, CompareJob):
                case.comparison, case.diff_page = store.load(job.result), job.result.with_suffix(PAGE)
            else:
                case.report, case.report_page = store.load(job.result), job.result.with_suffix(PAGE)

    def _judging_jobs(self, case: Progress) -> Iterator[Job]:
        run, judging, timeout_s = case.head.run, case.prepared.judging, case.prepared.case.timeout_s
        if run is None:
            return
        result = self.store.folder / f"{self.store.key(run.name, judging)}.report"
        yield ReportJob(self._new_scratch(), timeout_s, result, run, judging)
        if case.base and case.base.run not in (None, run):
            assert case.base.run is not None
            result = self.store.folder / f"{self.store.key(run.name, case.base.run.name, judging)}.comparison"
            yield CompareJob(self._new_scratch(), timeout_s, result, run, judging, case.base.run)

    def _do(
        self, jobs: Mapping[str, tuple[str, Job]], title: Message
    ) -> Iterator[tuple[str, Job, Problem | None]]:
        """`jobs` has each by its key, with the name of its case."""
        keys, named = [*jobs], [*jobs.values()]
        progress.show(title, 0, len(jobs))
        with contextlib.closing(endings([job for _, job in named], self._scheduler)) as ended:
            for done, (number, seconds, message, is_lost) in enumerate(ended, 1):
                name, job = named[number]
                self._tell(
                    Message(
                        "{title}, {done} of {total}: {name} ({seconds:.1f} s)",
                        title=title,
                        done=done,
                        total=len(jobs),
                        name=name,
                        seconds=seconds,
                    )
                )
                progress.show(title, done, len(jobs))
                rule = NOT_RUN if is_lost else "fault"
                yield keys[number], job, Problem(rule, message, is_error=True) if message else None
                shutil.rmtree(job.scratch, ignore_errors=True)

    def _new_scratch(self) -> Path:
        self._job_count += 1
        return self.scratch / str(self._job_count)


@contextlib.contextmanager
def runner(scheduler: str | None, tell: Callable[[Message], None]) -> Iterator[Runner]:
    with tempfile.TemporaryDirectory(prefix="aicprof-suite-", ignore_cleanup_errors=True) as scratch:
        started = Runner(Path(scratch).resolve(), scheduler, tell)
        yield started
        started.store.trim()


def _in_turns(cases: Mapping[str, PreparedCase]) -> list[tuple[str, PreparedCase]]:
    """One case of each kernel, and then the next of each. Two that start together would both compile it."""
    taken, turn_of = Counter[object](), {}
    for key, case in cases.items():
        taken[case.folder, case.request.kernel] += 1
        turn_of[key] = taken[case.folder, case.request.kernel]
    return sorted(cases.items(), key=lambda pair: turn_of[pair[0]])


def _of_other_environment(side: Side, states: States) -> Problem | None:
    """A Dask worker has variables of its own. Its PATH may differ, as long as the packages do not."""
    for subject, state in side.dependencies.facts.items() if side.dependencies else ():
        if subject.kind == "variable" and subject.name != "PATH" and states.of(subject) != state:
            message = Message(
                "it reads the variable {name}, which differs on the Dask worker: set the same value there",
                name=subject.name,
            )
            return Problem(NOT_RUN, message, is_error=True)
    return None


def _side_of(record: RunRecord, job: Job) -> Side:
    if (failure := record.failure) is None:
        return Side(run=record.path, dependencies=record.dependencies)
    message = failure.message
    if record.reads_working_tree:
        return Side(problem=Problem(NOT_RUN, message, is_error=True))
    # Without a line, only what was printed can say why: a tiling function logs why it refuses its inputs.
    is_unexplained = isinstance(failure, KernelError) and not failure.location
    if (is_unexplained or isinstance(failure, ProgramFailed)) and (printed := last_lines(job.log)):
        message = Message("“{printed}”: {error}", printed=printed, error=message)
    location = located_in(record.folder, failure.location)
    problem = Problem("fault", message, location, is_error=isinstance(failure, InputError))
    return Side(problem=problem, dependencies=record.dependencies)
