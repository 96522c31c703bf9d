"""Tasks that run on the AI CPU or on DVPP, and not on AI Cores."""

import numpy as np

from aicprof.analyzers.application.stakes import at_stake
from aicprof.analyzers.application.totals import totals
from aicprof.analyzers.quantities import duration, plural
from aicprof.analyzers.rules import Judgement
from aicprof.profiler.model.application import Activity
from aicprof.profiler.model.profile import PS_PER_US, Profile
from aicprof.profiler.model.table import Ints, Texts

_ADVICE = {
    "ai-cpu": "An operator falls back to the AI CPU for a type or shape that AI Cores lack, "
    "most often int64 or "
    "float64: use int32 or float32, or another operator.",
    "dvpp": "Batch the images, and decode on a stream of its own, ahead of the model.",
}


def dvpp_tasks(profile: Profile) -> tuple[Texts, Ints]:
    """Those that are not launches: their names and durations."""
    spans = profile.spans.take(profile.spans.activity == Activity.DVPP)
    return spans.name, spans.end_ps - spans.start_ps


def judge(profile: Profile, types: Texts, whole_us: float) -> dict[str, Judgement]:
    launches, judgements = profile.launches, {}
    for rule, unit in (("ai-cpu", "AI_CPU"), ("dvpp", "DVPP")):
        rows = launches.unit == unit
        names = np.where(launches.input_types == "", types, types + " of " + launches.input_types)[rows]
        times = launches.duration_ps[rows]
        if unit == "DVPP":
            names, times = (
                np.append(*each) for each in zip((names, times), dvpp_tasks(profile), strict=True)
            )
        if len(times):
            total_us, (name, longest) = int(times.sum()) / PS_PER_US, next(iter(totals(names, times).items()))
            evidence = (
                f"{duration(total_us)} in {plural(len(times), 'task')} on {unit}. "
                f"The most is {name}: {duration(longest.total_us)}."
            )
            judgements[rule] = at_stake(total_us, whole_us, evidence, _ADVICE[rule])
    return judgements
