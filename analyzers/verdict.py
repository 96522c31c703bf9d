"""The one sentence that a reader should see first."""

from collections.abc import Sequence

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.metrics.breakdown import Breakdown
from aicprof.analyzers.quantities import duration, percent, plural
from aicprof.analyzers.rules.bound import between_kernels, headline

_NOTABLE_GAPS = 0.02  # of the compute time


def change_in_time(before_us: float, after_us: float) -> str:
    if before_us == after_us:
        return f"No change in time: {duration(before_us)}"
    by = percent(abs(after_us / before_us - 1)) if before_us else duration(after_us)
    return (
        f"{by} {'less' if after_us < before_us else 'more'} time: "
        f"{duration(before_us)} → {duration(after_us)}"
    )


def bound(kernels: Sequence[Kernel], parts: Breakdown) -> str:
    """The verdict's second half, by itself."""
    between = between_kernels(parts)
    words = between.headline if between else next((headline(each) for each in kernels if each.computes), None)
    if not words:
        return "No pipe use was recorded."
    computing = [each for each in kernels if each.computes]
    if not between and len(computing) > 1:
        words = f"in the longest kernel, {computing[0].name}: {words}"
    elif not between and _has_gaps(parts):
        words = f"within the launches: {words}"
    return f"{words[0].upper()}{words[1:]}."


def _has_gaps(parts: Breakdown) -> bool:
    return (parts.free or 0) + (parts.communication or 0) > _NOTABLE_GAPS * (parts.computing or 0)


def verdict(
    kernels: Sequence[Kernel],
    duration_us: float | None,
    parts: Breakdown,
    simulated: bool,
    range_us: tuple[float, float] | None,
) -> str:
    took = "An unknown time" if duration_us is None else duration(duration_us)
    if not kernels:
        return f"{took} of a trace that holds no task of an Ascend chip: it is shown as plain lanes."
    took += " (simulated)" if simulated else " (measured)" if duration_us is not None else ""
    if (launches := sum(len(kernel.launches) for kernel in kernels)) > 1:
        took += f" for {plural(launches, 'launch')}"
    if range_us:
        took += f", probably {duration(range_us[0])} to {duration(range_us[1])} on a chip"
    computing = [kernel for kernel in kernels if kernel.computes]
    if between := between_kernels(parts):
        return _with_bound(took, between.headline)
    words = headline(computing[0]) if computing else None
    if len(computing) > 1:
        took += f". The longest kernel is {computing[0].name} ({duration(computing[0].time_us)})"
    elif computing and _has_gaps(parts):
        took += f". The kernel runs for {duration(parts.computing or 0)} of that"
    return _with_bound(took, words or "no pipe use was recorded, so its bound is unknown")


def _with_bound(time: str, words: str) -> str:
    """All but `bound by` have a verb, and make a sentence of their own."""
    return f"{time}, {words}." if words.startswith("bound by") else f"{time}. {words[0].upper()}{words[1:]}."
