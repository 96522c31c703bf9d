"""What is asked of a whole application: where its time goes between the kernels, and across ranks."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from aicprof.analyzers.application import clock, communication, conversions, fusion, memory, other_units
from aicprof.analyzers.application.idle import Idle
from aicprof.analyzers.application.ranks import Ranks, RankSummary, summarise
from aicprof.analyzers.application.steps import Step, by_step
from aicprof.analyzers.application.totals import Total, operator_types, totals
from aicprof.analyzers.metrics.breakdown import Breakdown
from aicprof.analyzers.rules.rule import Judgement
from aicprof.profiler.model.profile import COMMUNICATION, Profile

APPLICATION_RULES = (
    *("slow-rank", "communication-waits", "communication", "host-late", "host-sync", "copies", "graph-gaps"),
    *("idle", "ai-cpu", "dvpp", "conversions", "fusion", "clock", "memory"),
)


class Application:
    """`peers` are all ranks of the profile's job. Without them, its devices count as its ranks."""

    def __init__(
        self, profile: Profile, parts: Breakdown, whole_us: float | None, peers: Sequence[RankSummary]
    ) -> None:
        self._profile, self._parts, self._whole_us = profile, parts, whole_us or 0
        launches = profile.launches
        self._has_gaps = parts.free is not None
        self.types = operator_types(launches)
        devices = launches.devices
        if not peers and len(devices) > 1 and self._has_gaps:
            peers = [summarise(device, launches.take(launches.device == device)) for device in devices]
        self.ranks = Ranks(peers) if peers else None

    @cached_property
    def steps(self) -> list[Step]:
        return by_step(self._profile.launches) if self._has_gaps else []

    @cached_property
    def idle(self) -> Idle | None:
        return Idle(self._profile, self.types) if self._parts.free else None

    @cached_property
    def by_type(self) -> dict[tuple[str, str], Total]:
        """By type and unit, and without communication, as in `op_statistic.csv`."""
        launches = self._profile.launches
        rows = (launches.unit != COMMUNICATION) & (launches.duration_ps >= 0)
        return totals(zip(self.types[rows], launches.unit[rows], strict=True), launches.duration_ps[rows])

    @cached_property
    def by_collective(self) -> dict[str, Total]:
        rows = self._profile.launches.unit == COMMUNICATION
        names = (operator.rstrip("_") for operator in self.types[rows])
        return totals(names, self._profile.launches.duration_ps[rows])

    @cached_property
    def by_unit(self) -> dict[str, Total]:
        launches, dvpp = self._profile.launches, other_units.dvpp_spans(self._profile)
        rows = (launches.unit != "") & (launches.duration_ps >= 0)
        units = [*launches.unit[rows], *[other_units.DVPP] * len(dvpp)]
        return totals(units, np.append(launches.duration_ps[rows], dvpp.end_ps - dvpp.start_ps))

    @cached_property
    def by_model(self) -> dict[int | None, Total]:
        """None stands for tasks outside any compiled model. Empty where all are."""
        launches = self._profile.launches
        models = [model if model >= 0 else None for model in launches.model.tolist()]
        return totals(models, launches.duration_ps) if (launches.model >= 0).any() else {}

    @cached_property
    def by_host_call(self) -> dict[str, Total]:
        """By the framework's operator, or else the runtime's call."""
        launches = self._profile.launches
        span = np.where(launches.operator >= 0, launches.operator, launches.call)
        return totals(self._profile.spans.name[span[span >= 0]], launches.duration_ps[span >= 0])

    @cached_property
    def by_span_name(self) -> dict[str, Total]:
        spans = self._profile.spans
        return totals(spans.name, spans.end_ps - spans.start_ps)

    @cached_property
    def links(self) -> list[communication.Link]:
        return communication.by_link(self._profile)

    @cached_property
    def chains(self) -> list[fusion.Chain]:
        return fusion.chains(self._profile.launches, self.types) if self._has_gaps else []

    @cached_property
    def peaks(self) -> dict[str, memory.Peak]:
        return memory.peaks(self._profile)

    def judgements(self) -> dict[str, Judgement]:
        """By the name of each rule that the profile has data for. People gate on these names."""
        profile, types, whole_us = self._profile, self.types, self._whole_us
        computing_us = self._parts.computing or 0
        found = {}
        # Waits between ranks are about all kernels, so they cannot be set against some of them.
        if self.ranks and "kernel" not in profile.source.only:
            found["slow-rank"] = self.ranks.judge(profile.source.rank)
        if self._has_gaps and len(profile.launches) > 1:
            found |= communication.judge(profile, types, self._parts, whole_us, self.ranks)
            if self.idle:
                found |= self.idle.judge(whole_us)
            if not profile.source.simulated:
                found["conversions"] = conversions.judge(profile.launches, types, computing_us)
                found["fusion"] = fusion.judge(self.chains, computing_us)
        found |= other_units.judge(profile, types, computing_us)
        return found | clock.judge(profile) | memory.judge(profile, self.peaks)
