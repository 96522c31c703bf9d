"""What each metric means, and why a profile may lack it."""

import numpy as np

from aicprof.analyzers.metrics.meter import CORE_TIME, Metrics, ratio_name, time_name
from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.profiler.model.profile import Profile

COLLECT_PIPES = "collect it with msprof --aic-metrics=PipeUtilization, or with torch_npu at profiler level 1"
COLLECT_CONFLICTS = "collect it with msprof op --aic-metrics=ResourceConflictRatio"
COLLECT_BYTES = "collect it with msprof op --aic-metrics=Memory"
COLLECT_INSTRUCTIONS = "run the kernel with aicprof run, at --level instruction"

MEANINGS = {
    "duration_us": "From the first launch's start to the last one's end, start-up included",
    "mte2_ratio": "Share of core time spent copying in, over all cores",
    "parallelism": "Copy and compute pipes at work at once, on average: 1 is serial",
    "parallelism_limit": "The most parallelism that overlap alone can reach",
    "overlap_ratio": "Share of the shorter of compute time and copy time that overlaps with the other",
    "bank_conflict_ratio": "Share of Vector time lost to bank conflicts",
    "gm_bandwidth_gb_s": "Bytes to and from global memory, over the duration",
    "bandwidth_ratio": "That bandwidth, over the chip's rated HBM bandwidth; L2 hits can lift it above 1",
    "hbm_bandwidth_gb_s": "Bytes that reach HBM, write-backs included, over the duration",
    "l2_hit_ratio": "Share of the bytes copied, or of a chip's requests, that were in L2 already",
}
for _kind in CoreKind:
    _core = f"{_kind.label} core time"
    MEANINGS[CORE_TIME[_kind]] = f"Mean {_core}"
    MEANINGS[f"{_kind.prefix}_vec_bank_cflt_ratio"] = f"Share of {_core} lost to read-write conflicts"
    MEANINGS[f"{_kind.prefix}_vec_bankgroup_cflt_ratio"] = (
        f"Share of {_core} lost to read-read and write-write conflicts"
    )
    for _pipe in _kind.pipes:
        MEANINGS[ratio_name(_kind, _pipe)] = f"Share of {_core} in which {_pipe.name} ({_pipe.job}) is busy"
        MEANINGS[time_name(_kind, _pipe)] = f"Mean time in which a {_kind.label} core's {_pipe.name} is busy"


def null_reasons(profile: Profile, metrics: Metrics) -> dict[str, str]:
    return {name: _why_null(profile, metrics, name) for name, value in metrics.items() if value is None}


def _why_null(profile: Profile, metrics: Metrics, name: str) -> str:
    kind = next((each for each in CoreKind if name.startswith(each.prefix)), None)
    if not len(profile.launches):
        return "this is not a profile of an Ascend chip, or it holds no task"
    if len(profile.instruction_sums) and not len(profile.counters):
        return "the simulator's sums do not give it: put its trace.json beside them"
    if name == "duration_us":
        return "no duration was recorded: give the folder that holds OpBasicInfo.csv"
    if name == "overlap_ratio":
        if len(profile.events):
            return "no core both computes and copies"
        return f"it needs a timeline of the pipes: {COLLECT_INSTRUCTIONS}, or msprof op simulator"
    is_ours = profile.is_modelled
    if held := _related_counters(profile, name):
        return f"the profile holds only related counters, such as {held[0]}: --all-counters lists them"
    if name.endswith("_time_us") and kind is not None and _has_cycles_only(profile, kind):
        return "the profile has cycles for these cores, but no times"
    if name == "hbm_bandwidth_gb_s" and not is_ours:
        return "only aicprof run has it"
    if name == "l2_hit_ratio" and not is_ours:
        return "hits in L2 were not recorded: collect them with msprof op --aic-metrics=L2Cache"
    if name == "bandwidth_ratio" and profile.chip is None:
        return "the profile does not say which chip it ran on: give it with --chip"
    if "bandwidth" in name:
        return f"bytes moved, or the duration, were not recorded: {COLLECT_BYTES}"
    if not len(profile.counters):
        return f"no counters were recorded: {COLLECT_PIPES}"
    if kind is not None and kind not in profile.counters.kind:
        if kind is CoreKind.VECTOR and metrics[ratio_name(CoreKind.CUBE, Pipe.V)] is not None:
            return "Cube and Vector share a core on this chip: see the aic_ metrics"
        return f"no {kind.label} core ran"
    if name.startswith("aic_vec") and not metrics["aic_vec_ratio"]:
        return "only where Cube and Vector share a core"
    if is_ours:
        return "the pipes that it measures did no work"
    if "cflt" in name or "conflict" in name:
        if metrics["aiv_vec_bank_cflt_ratio"] is None and metrics["aic_vec_bank_cflt_ratio"] is None:
            return f"bank conflicts were not recorded: {COLLECT_CONFLICTS}"
    elif metrics["mte2_ratio"] is not None:
        return "this table has no such column: msprof op records it"
    return f"pipe use was not recorded: {COLLECT_PIPES}"


def _related_counters(profile: Profile, name: str) -> list[str]:
    """Those that are about the same thing, but that the metric cannot be made of."""
    related = {"l2_hit_ratio": "_hit", "gm_bandwidth_gb_s": "main_mem"}.get(name)
    return [each for each in dict.fromkeys(profile.readings.name) if related in each] if related else []


def _has_cycles_only(profile: Profile, kind: CoreKind) -> bool:
    times = profile.counters.time_us[profile.counters.kind == kind]
    return bool(len(times) and np.isnan(times).all())
