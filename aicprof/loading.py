"""From a path to the profile that is asked for, and to a summary of each rank beside it."""

import functools
from pathlib import Path

from aicprof.analyzers.application.ranks import Rank, Summary, summarise
from aicprof.jobs import run_jobs
from aicprof.profiler.errors import InputError
from aicprof.profiler.importers.discovery import find_runs
from aicprof.profiler.importers.runs import Run
from aicprof.profiler.profile import Profile
from aicprof.profiler.selection import of_device


def load_one(path: Path, rank: int | None) -> Profile:
    runs = find_runs(path)
    chosen = [run for run in runs if rank is None or run.rank == rank]
    if len(chosen) == 1:
        return chosen[0].read()
    if len(runs) == 1 and rank is not None:
        return of_rank(runs[0].read(), rank)
    problem = f"holds {len(runs)} runs, which are ranks" if chosen else f"has no rank {rank}"
    raise InputError(
        f"{path} {problem}. Give one of them:" + "".join(f"\n  rank {run.rank}: {run.path}" for run in runs)
    )


def of_rank(profile: Profile, rank: int) -> Profile:
    """Where no rank is recorded, a device stands for it."""
    if profile.source.rank == rank:
        return profile
    if profile.source.rank is None and rank >= 0 and rank in profile.launches.device:
        return of_device(profile, rank)
    raise InputError(f"{profile.source.name} has no rank {rank}: give the folder around all ranks")


def load_with_peers(path: Path, step: int | None, scheduler: str | None) -> tuple[Profile, list[Summary]]:
    """Of several ranks, the first that can be read."""
    runs = find_runs(path)
    if len(runs) == 1:
        return runs[0].read(), []
    peers = run_jobs(functools.partial(_summary, step=step), runs, "ranks", scheduler)
    sound = [
        (not peer.row.steps and step is not None, index)
        for index, peer in enumerate(peers)
        if not peer.row.problem
    ]
    return runs[min(sound)[1] if sound else 0].read(), peers


def _summary(run: Run, step: int | None) -> Summary:
    """A rank that marks no steps is taken whole."""
    try:
        launches = run.read(tasks_only=True).launches
        if step is not None and (launches.step >= 0).any():
            launches = launches.take(launches.step == step)
        if not len(launches):
            raise InputError("it has no task" + f" in step {step}" * (step is not None))
    except InputError as error:
        return Summary(Rank(run.rank or 0, problem=str(error)), {})
    return summarise(run.rank or 0, launches)
