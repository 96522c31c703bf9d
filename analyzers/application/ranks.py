"""Which rank the others wait for.

A collective ends on all its ranks together, so the one on which it is shortest came last. That needs neither
steps nor clocks that agree: collectives are matched by their names, which hold their group and their number.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import isnan
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.application.stakes import NOTABLE
from aicprof.analyzers.metrics.breakdown import breakdown, duration_us
from aicprof.analyzers.quantities import duration
from aicprof.analyzers.rules.rule import Judgement, Status
from aicprof.profiler.base.messages import Message, counted, sentences
from aicprof.profiler.model.profile import COMMUNICATION, PS_PER_US, Launches


class Rank(NamedTuple):
    """`waited_us` is its wait for later ranks, and `kept_waiting_us` the others' mean wait for it.

    One that could not be read has only its `problem`.
    """

    rank: int
    steps: int = 0
    duration_us: float | None = None
    computing_us: float | None = None
    communication_us: float | None = None
    overlapped_us: float | None = None
    free_us: float | None = None
    waited_us: float | None = None
    kept_waiting_us: float | None = None
    slow: bool = False
    problem: Message | None = None


class Attendance(NamedTuple):
    """One rank's part in a collective. It moved data for `transit_us`, which is NaN if that is unknown."""

    rank: int
    duration_us: float
    transit_us: float


CollectiveKey = tuple[str, int]  # its name, and how many of that name came before it


class RankSummary(NamedTuple):
    """All that is needed of one rank."""

    row: Rank
    collectives: dict[CollectiveKey, Attendance]


def summarise(rank: int, launches: Launches) -> RankSummary:
    own = launches.take(launches.unit == COMMUNICATION)
    times_us = (own.duration_ps / PS_PER_US).tolist()
    seen, collectives = Counter[str](), {}
    for name, time_us, transit_us in zip(own.name, times_us, own.transit_us.tolist(), strict=True):
        collectives[name, seen[name]] = Attendance(rank, time_us, transit_us)
        seen[name] += 1
    steps = len(np.unique(launches.step[launches.step >= 0]))
    return RankSummary(Rank(rank, steps, duration_us(launches), *breakdown(launches)), collectives)


def _shared_collectives(summaries: Sequence[RankSummary]) -> list[list[Attendance]]:
    """For each collective that several ranks have, those ranks. The one that came last is the first."""
    by_collective: dict[CollectiveKey, list[Attendance]] = defaultdict(list)
    for summary in summaries:
        for key, attendance in summary.collectives.items():
            by_collective[key].append(attendance)
    return [
        sorted(members, key=lambda member: member.duration_us)
        for members in by_collective.values()
        if len(members) > 1
    ]


class Ranks:
    """`outside_us` is how long even the last of these ranks waited, for one that was not profiled."""

    def __init__(self, summaries: Sequence[RankSummary]) -> None:
        shared = _shared_collectives(summaries)
        self._shared, self.outside_us = len(shared), 0.0
        waited_us, kept_waiting_us = defaultdict[int, float](float), defaultdict[int, float](float)
        for last, *earlier in shared:
            for member in earlier:
                waited_us[member.rank] += member.duration_us - last.duration_us
            kept_waiting_us[last.rank] += fmean(member.duration_us - last.duration_us for member in earlier)
            if not isnan(last.transit_us):
                self.outside_us += max(0, last.duration_us - last.transit_us)

        rows = [summary.row for summary in summaries]
        self._notable_us = NOTABLE * median([row.duration_us for row in rows if row.duration_us] or [0])
        taking_part = sorted({*waited_us, *kept_waiting_us})
        late_by_us = {rank: kept_waiting_us[rank] - waited_us[rank] for rank in taking_part}
        latest = max(late_by_us, key=late_by_us.__getitem__, default=None)

        def with_waits(row: Rank) -> Rank:
            return row._replace(
                waited_us=waited_us[row.rank],
                kept_waiting_us=kept_waiting_us[row.rank],
                slow=row.rank == latest and late_by_us[row.rank] >= self._notable_us,
            )

        self.rows = [with_waits(row) if row.rank in late_by_us else row for row in rows]

    @property
    def slow(self) -> Rank | None:
        return next((row for row in self.rows if row.slow), None)

    def who_is_late(self) -> Message:
        """One sentence, for the advice of other rules."""
        if not self._shared:
            return Message("These ranks share no collective, so the late one is unknown.")
        slow, all_wait = self.slow, self.outside_us > self._notable_us
        if slow and all_wait:
            return Message(
                "Of these ranks, rank {rank} comes last, but all of them also wait, probably for a rank that "
                "was not given.",
                rank=slow.rank,
            )
        if slow:
            return Message("Of these ranks, rank {rank} comes last.", rank=slow.rank)
        if all_wait:
            return Message(
                "None of these ranks is late, but all of them also wait, probably for a rank that "
                "was not given."
            )
        return Message("None of these ranks is late.")

    def judge(self, detailed_rank: int | None) -> Judgement:
        """The rule `slow-rank`, for a report whose other parts are about `detailed_rank`."""
        if not self._shared:
            evidence = Message("No two ranks share a collective, so who waits for whom is unknown.")
            return Judgement(
                Status.UNKNOWN, evidence, Message("Profile the same steps on all ranks of one job.")
            )
        slow = self.slow
        stake_us = (slow.kept_waiting_us or 0) - (slow.waited_us or 0) if slow else 0
        if self.outside_us > max(stake_us, self._notable_us):
            return self._of_a_rank_not_given(stake_us)
        if slow:
            return self._of_the_slow_rank(slow, stake_us, slow.rank == detailed_rank)
        evidence = counted(
            "No rank is steadily late at {count:,} shared collective.",
            "No rank is steadily late at {count:,} shared collectives.",
            self._shared,
        )
        return Judgement(Status.PASS, evidence)

    def _of_a_rank_not_given(self, stake_us: float) -> Judgement:
        wait = duration(self.outside_us)
        if self.slow:
            evidence = Message(
                "Of these, rank {rank} comes last, by {late}. But even on the last rank to arrive, "
                "collectives move no data for {wait}.",
                rank=self.slow.rank,
                late=duration(stake_us),
                wait=wait,
            )
        else:
            evidence = Message(
                "Even on the last rank to arrive, collectives move no data for {wait}.", wait=wait
            )
        advice = Message("If the job has more ranks, the slowest is among those: profile them too.")
        return Judgement(Status.WARN, evidence, advice, stake_us=stake_us)

    def _of_the_slow_rank(self, slow: Rank, stake_us: float, is_detailed: bool) -> Judgement:
        others = [row for row in self.rows if row.waited_us is not None and not row.slow]
        more_computing_us = (slow.computing_us or 0) - median(row.computing_us or 0 for row in others)
        more_idle_us = (slow.free_us or 0) - median(row.free_us or 0 for row in others)
        if more_computing_us > more_idle_us:
            reason = Message("It computes for {time} longer than they do.", time=duration(more_computing_us))
            advice = Message("Compare its kernels with another rank's, and even out the work.")
        else:
            reason = Message("It idles for {time} longer than they do.", time=duration(more_idle_us))
            advice = Message("Look at its host: data loading, CPU load, garbage collection.")
        evidence = Message(
            "Rank {rank} is the slow one: the others wait {their_wait} for it, and it waits "
            "{own_wait} for them.",
            rank=slow.rank,
            their_wait=duration(slow.kept_waiting_us or 0),
            own_wait=duration(slow.waited_us or 0),
        )
        if max(more_computing_us, more_idle_us) > 0:
            evidence = sentences(evidence, reason)
        if not is_detailed:
            advice = sentences(advice, Message("--rank {rank} analyses it.", rank=slow.rank))
        return Judgement(Status.WARN, evidence, advice, stake_us=stake_us)
