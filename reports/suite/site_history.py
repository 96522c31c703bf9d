"""The times of a suite's cases over the commits, laid out as a small plot for each case."""

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import Annotated, NamedTuple

import msgspec

from aicprof.profiler.base.language import translated
from aicprof.profiler.base.messages import Message, listed

MOST_COMMITS = 200  # in a plot, which is a few hundred pixels wide
_LEAST_SPAN = 0.1  # of the longest time, so that a tiny change does not fill the plot


class CommitFigures(msgspec.Struct, frozen=True):
    """A line of a history file. A case that did not run has no time. `failed` are those that did not pass."""

    commit: Annotated[str, msgspec.Meta(min_length=1)]
    date: Annotated[datetime, msgspec.Meta(tz=True)]
    dirty: bool
    model: int
    suite: str
    duration_us: dict[str, Annotated[float, msgspec.Meta(ge=0)] | None]
    failed: list[str]


class Plot(NamedTuple):
    """The paths are SVG's. Their x is the number of the commit, and y goes from 0 at `high_us` to 100."""

    low_us: float
    high_us: float
    line: str
    points: str
    dirty_points: str
    failed_points: str
    times_us: list[float | None]
    failed: list[int]


def model_changes(commits: Sequence[CommitFigures]) -> list[int]:
    """The numbers of the commits whose model is not that of the one before."""
    return [number for number, (old, new) in enumerate(pairwise(commits), 1) if old.model != new.model]


def plot_of(name: str, commits: Sequence[CommitFigures]) -> Plot | None:
    """None if the case has no time. The line breaks where a time is missing, and where the model changes."""
    times_us = [commit.duration_us.get(name) for commit in commits]
    known = {number: time_us for number, time_us in enumerate(times_us) if time_us is not None}
    if not known:
        return None
    least_us, most_us = min(known.values()), max(known.values())
    span_us = max(most_us - least_us, most_us * _LEAST_SPAN) or 1
    high_us = max((least_us + most_us + span_us) / 2, span_us)
    places = {
        number: f"{number} {(high_us - time_us) / span_us * 100:z.0f}" for number, time_us in known.items()
    }
    breaks = model_changes(commits)
    failed = [number for number, commit in enumerate(commits) if name in commit.failed]

    def points(numbers: Sequence[int]) -> str:
        return "".join(f"M{places[number]}h0" for number in numbers if number in places)

    return Plot(
        low_us=high_us - span_us,
        high_us=high_us,
        line="".join(
            f"{'L' if number - 1 in places and number not in breaks else 'M'}{place}"
            for number, place in places.items()
        ),
        points=points([*places]),
        dirty_points=points([number for number in places if commits[number].dirty]),
        failed_points=points(failed),
        times_us=times_us,
        failed=failed,
    )


def commit_labels(commits: Sequence[CommitFigures]) -> list[str]:
    """What a plot says of each commit, in the current language."""
    labels, changes = [], model_changes(commits)
    for number, commit in enumerate(commits):
        parts: list[str] = [commit.commit[:8], commit.date.date().isoformat()]
        if commit.dirty:
            parts.append(Message("with uncommitted changes"))
        if number in changes:
            parts.append(Message("the model changes to version {version}", version=commit.model))
        labels.append(translated(listed(parts)))
    return labels
