"""What each metric means, and why a profile may lack it."""

import numpy as np

from aicprof.analyzers.metrics.meter import CORE_TIME, FIXPIPE_WAIT, Metrics, ratio_name, time_name
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.profiler.model.profile import Profile

COLLECT_PIPES = Message(
    "collect it with msprof --aic-metrics=PipeUtilization, or with torch_npu at profiler level 1"
)
COLLECT_CONFLICTS = Message("collect it with msprof op --aic-metrics=ResourceConflictRatio")
COLLECT_BYTES = Message("collect it with msprof op --aic-metrics=Memory")
COLLECT_INSTRUCTIONS = Message("run the kernel with aicprof run, at --level instruction")


def _meanings_for(kind: CoreKind) -> dict[str, Message]:
    """Of the metrics that are about one kind of core."""
    meanings = {
        CORE_TIME[kind]: Message("Mean {kind} core time", kind=kind.label),
        f"{kind.prefix}_vec_bank_cflt_ratio": Message(
            "Share of {kind} core time lost to read-write conflicts", kind=kind.label
        ),
        f"{kind.prefix}_vec_bankgroup_cflt_ratio": Message(
            "Share of {kind} core time lost to read-read and write-write conflicts", kind=kind.label
        ),
    }
    for pipe in kind.pipes:
        meanings[ratio_name(kind, pipe)] = Message(
            "Share of {kind} core time in which {pipe} ({job}) is busy",
            kind=kind.label,
            pipe=pipe.name,
            job=pipe.job,
        )
        meanings[time_name(kind, pipe)] = Message(
            "Mean time in which a {kind} core's {pipe} is busy", kind=kind.label, pipe=pipe.name
        )
    return meanings


MEANINGS = {
    "duration_us": Message("From the first launch's start to the last one's end, start-up included"),
    FIXPIPE_WAIT: Message("Share of Cube core time in which Fixpipe waits for Mmad at a unit flag"),
    "mte2_ratio": Message("Share of core time spent copying in, over all cores"),
    "parallelism": Message("Copy and compute pipes at work at once, on average: 1 is serial"),
    "parallelism_limit": Message("The most parallelism that overlap alone can reach"),
    "overlap_ratio": Message(
        "Share of the shorter of compute time and copy time that overlaps with the other"
    ),
    "bank_conflict_ratio": Message("Share of Vector time lost to bank conflicts"),
    "gm_bandwidth_gb_s": Message("Bytes to and from global memory, over the duration"),
    "bandwidth_ratio": Message(
        "That bandwidth, over the chip's rated HBM bandwidth; L2 hits can lift it above 1"
    ),
    "hbm_bandwidth_gb_s": Message("Bytes that reach HBM, write-backs included, over the duration"),
    "l2_hit_ratio": Message("Share of the bytes copied, or of a chip's requests, that were in L2 already"),
}
MEANINGS |= _meanings_for(CoreKind.CUBE) | _meanings_for(CoreKind.VECTOR)


def null_reasons(profile: Profile, metrics: Metrics) -> dict[str, Message]:
    """For each metric that is None, why it is, and how to get it."""
    return {name: _why_null(profile, metrics, name) for name, value in metrics.items() if value is None}


def _why_null(profile: Profile, metrics: Metrics, name: str) -> Message:
    kind = next((kind for kind in CoreKind if name.startswith(kind.prefix)), None)
    if not len(profile.launches):
        return Message("this is not a profile of an Ascend chip, or it holds no task")
    if len(profile.instruction_sums) and not len(profile.counters):
        return Message("the simulator's sums do not give it: put its trace.json beside them")
    if name == "duration_us":
        return Message("no duration was recorded: give the folder that holds OpBasicInfo.csv")
    if name == "overlap_ratio":
        if profile.events:
            return Message("no core both computes and copies")
        return Message(
            "it needs a timeline of the pipes: {how}, or msprof op simulator", how=COLLECT_INSTRUCTIONS
        )
    if related := _related_counter(profile, name):
        return Message(
            "the profile holds only related counters, such as {name}: --all-counters lists them", name=related
        )
    if name.endswith("_time_us") and kind is not None and _has_cycles_only(profile, kind):
        return Message("the profile has cycles for these cores, but no times")
    if name == FIXPIPE_WAIT and profile.source.has_older_times:
        return Message("this trace is older than that counter: record it again")
    if name in ("hbm_bandwidth_gb_s", FIXPIPE_WAIT) and not profile.is_modelled:
        return Message("only aicprof run has it")
    if name == "l2_hit_ratio" and not profile.is_modelled:
        return Message("hits in L2 were not recorded: collect them with msprof op --aic-metrics=L2Cache")
    if name == "bandwidth_ratio" and profile.chip is None:
        return Message("the profile does not say which chip it ran on: give it with --chip")
    if "bandwidth" in name:
        return Message("bytes moved, or the duration, were not recorded: {how}", how=COLLECT_BYTES)
    if not len(profile.counters):
        return Message("no counters were recorded: {how}", how=COLLECT_PIPES)
    if kind is not None and kind not in profile.counters.kind:
        if kind is CoreKind.VECTOR and metrics[ratio_name(CoreKind.CUBE, Pipe.V)] is not None:
            return Message("Cube and Vector share a core on this chip: see the aic_ metrics")
        return Message("no {kind} core ran", kind=kind.label)
    if name.startswith("aic_vec") and not metrics["aic_vec_ratio"]:
        return Message("only where Cube and Vector share a core")
    if profile.is_modelled:
        return Message("the pipes that it measures did no work")
    if "cflt" in name or "conflict" in name:
        if metrics["aiv_vec_bank_cflt_ratio"] is None and metrics["aic_vec_bank_cflt_ratio"] is None:
            return Message("bank conflicts were not recorded: {how}", how=COLLECT_CONFLICTS)
    elif metrics["mte2_ratio"] is not None:
        return Message("this table has no such column: msprof op records it")
    return Message("pipe use was not recorded: {how}", how=COLLECT_PIPES)


def _related_counter(profile: Profile, metric: str) -> str | None:
    """A counter that is about the same thing, but that the metric cannot be made of."""
    word = {"l2_hit_ratio": "_hit", "gm_bandwidth_gb_s": "main_mem"}.get(metric)
    if word is None:
        return None
    return next((name for name in profile.readings.name if word in name), None)


def _has_cycles_only(profile: Profile, kind: CoreKind) -> bool:
    times = profile.counters.time_us[profile.counters.kind == kind]
    return bool(len(times) and np.isnan(times).all())
