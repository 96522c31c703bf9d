"""From a path to the profile that is asked for, and to a summary of each rank beside it."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from aicprof.analyzers.analysis import RankLoader
from aicprof.analyzers.application.ranks import Rank, RankSummary, summarise
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.jobs import run_jobs
from aicprof.profiler.base.messages import Message, on_lines
from aicprof.profiler.hazards.silencing import silenced
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.model.selection import named, of_device, of_kernels, of_step

if TYPE_CHECKING:
    from aicprof.profiler.importers.runs import Run


def load_one(path: Path, rank: int | None) -> Profile:
    """The profile of the only run at the path, or of the one with this rank."""
    with _runs_at(path) as runs:
        return _read_one(runs, path, rank)


def _read_one(runs: list["Run"], path: Path, rank: int | None) -> Profile:
    chosen = [run for run in runs if rank is None or run.rank == rank]
    if len(chosen) == 1:
        return chosen[0].read()
    if len(runs) == 1 and rank is not None:
        return of_rank(runs[0].read(), rank)
    if chosen:
        problem = Message(
            "{path} holds {runs} runs, which are ranks. Give one of them:", path=path, runs=len(runs)
        )
    else:
        problem = Message("{path} has no rank {rank}. Give one of them:", path=path, rank=rank)
    rows = (Message("  rank {rank}: {path}", rank=run.rank, path=run.path) for run in runs)
    raise InputError(on_lines(problem, *rows))


@contextlib.contextmanager
def _runs_at(path: Path) -> Iterator[list["Run"]]:
    from aicprof.profiler.importers.archives import unpacked
    from aicprof.profiler.importers.discovery import find_runs

    with unpacked(path) as readable:
        yield find_runs(readable)


def of_rank(profile: Profile, rank: int) -> Profile:
    """The part of the profile that is this rank's. Where no rank is recorded, a device stands for it."""
    if profile.source.rank == rank:
        return profile
    if profile.source.rank is None and rank >= 0 and rank in profile.launches.device:
        return of_device(profile, rank)
    raise InputError(
        Message(
            "{name} has no rank {rank}: give the folder around all ranks", name=profile.source.name, rank=rank
        )
    )


def load_with_peers(
    path: Path, step: int | None, scheduler: str | None, rank: int | None
) -> tuple[Profile, list[RankSummary]]:
    """The profile of this rank, or of the first that can be read. Of several ranks, a summary of each."""
    from aicprof.profiler.importers.archives import archive_of

    if scheduler and archive_of(path):
        raise InputError(
            Message("the workers of --scheduler cannot see into {path}: unpack it where they can", path=path)
        )
    with _runs_at(path) as runs:
        if len(runs) == 1:
            return _read_one(runs, path, rank), []
        chosen = None if rank is None else _read_one(runs, path, rank)
        peers = run_jobs(functools.partial(_summary, step=step), runs, Message("ranks"), scheduler)
        return chosen or runs[_first_usable(peers, step)].read(), peers


def _first_usable(peers: list[RankSummary], step: int | None) -> int:
    """The index of the first rank that could be read. If a step is asked for, one that marks steps wins."""
    readable = [index for index, peer in enumerate(peers) if not peer.row.problem]
    if step is not None:
        readable = [index for index in readable if peers[index].row.steps] or readable
    return min(readable, default=0)


class Selection(NamedTuple):
    """The part of a profile that is asked for, the chip that it ran on, and the hazards to silence."""

    step: int | None = None
    kernel: str | None = None
    chip: Chip | None = None
    ignore: tuple[str, ...] = ()

    def of(self, profile: Profile) -> Profile:
        profile = silenced(profile, self.ignore)
        if self.step is not None:
            profile = of_step(profile, self.step)
        if self.kernel is not None:
            profile = of_kernels(profile, self.kernel)
        if self.chip is None:
            return profile
        if profile.source.format == "aicprof":
            raise InputError(
                Message("--chip names the chip of a real profile: to time a trace on another, use whatif")
            )
        return replace(profile, chip=self.chip, source=replace(profile.source, chip=self.chip.name))


def load_ranks(path: Path, scheduler: str | None) -> dict[int, Profile | Message]:
    """Each rank's profile, or why it cannot be read."""
    with _runs_at(path) as runs:
        profiles = run_jobs(_profile_or_problem, runs, Message("ranks"), scheduler)
    return {run.rank or 0: profile for run, profile in zip(runs, profiles, strict=True)}


def select_ranks(job: RankLoader, selection: Selection) -> dict[int, Profile | Message]:
    """The selected part of each rank that has the kernel, or why there is none.

    A rank that marks no steps is taken whole.
    """
    selected: dict[int, Profile | Message] = {}
    for rank, loaded in job().items():
        if not isinstance(loaded, Profile):
            selected[rank] = loaded
        elif selection.kernel is None or named(loaded, f"*{selection.kernel}*").any():
            marks_steps = (loaded.launches.step >= 0).any()
            rank_selection = selection if marks_steps else selection._replace(step=None)
            try:
                selected[rank] = rank_selection.of(loaded)
            except InputError as error:
                selected[rank] = error.text
    return selected


def _profile_or_problem(run: "Run") -> Profile | Message:
    try:
        return run.read()
    except InputError as error:
        return error.text


def _summary(run: "Run", step: int | None) -> RankSummary:
    """The summary of a rank's tasks in the step. A rank that marks no steps is taken whole."""
    try:
        launches = run.read(tasks_only=True).launches
        if step is not None and (launches.step >= 0).any():
            launches = launches.take(launches.step == step)
        if not len(launches):
            if step is None:
                raise InputError(Message("it has no task"))
            raise InputError(Message("it has no task in step {step}", step=step))
    except InputError as error:
        return RankSummary(Rank(run.rank or 0, problem=error.text), {})
    return summarise(run.rank or 0, launches)
