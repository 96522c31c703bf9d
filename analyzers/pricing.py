"""What a piece of advice is worth: the program is changed as it says, and played again."""

from collections.abc import Sequence
from typing import NamedTuple

from aicprof.analyzers.kernels import Kernel
from aicprof.analyzers.quantities import duration, percent
from aicprof.analyzers.rules import Judgement, Status, Trial
from aicprof.profiler.edits.editor import Editor, NotPlayableError
from aicprof.profiler.errors import KernelError
from aicprof.profiler.profile import PS_PER_US
from aicprof.profiler.timing.tables import durations_us

WORTHWHILE = 0.02  # of the kernel's time: less is within the model's error on a change
_AS_GOOD = 0.01  # of that time: an earlier trial asks less of the author


class Price(NamedTuple):
    judgement: Judgement
    gain_us: float | None = None
    worthwhile: bool | None = None
    unplayed: str | None = None


def price(kernel: Kernel, judgement: Judgement) -> Price:
    """A rule that passes, but has trials, warns if one of them pays. One that does not pay never fails."""
    results = [_play(kernel, trial) for trial in judgement.trials]
    played = [each for each in results if not isinstance(each, str)]
    if not played:
        return Price(judgement, unplayed=str(results[0]))
    most = max(gain_us for gain_us, _ in played)
    gain_us, advice = next(each for each in played if each[0] >= most - _AS_GOOD * kernel.time_us)
    evidence, worthwhile = (
        judgement.evidence + _compared(judgement.trials, results),
        gain_us >= WORTHWHILE * kernel.time_us,
    )
    status = (
        Status.WARN if judgement.status is (Status.PASS if worthwhile else Status.FAIL) else judgement.status
    )
    if not worthwhile:
        share = percent(abs(gain_us) / kernel.time_us)
        advice = f"Not worth doing, as it would {'gain only' if gain_us >= 0 else 'cost'} {share}: {advice}"
    return Price(judgement._replace(status=status, evidence=evidence, advice=advice), gain_us, worthwhile)


def _play(kernel: Kernel, trial: Trial) -> tuple[float, str] | str:
    """The gain and the advice, or why it cannot be played."""
    profile = kernel.profile
    assert profile.program is not None
    assert profile.chip is not None
    editor = Editor(profile.program, profile.chip, kernel.launches.tolist())
    try:
        advice = trial.edit(editor)
        after_us = durations_us(editor.program(), profile.chip).sum()
    except NotPlayableError as error:
        return str(error)
    except KernelError:
        return "its flags do not fit the changed loop"
    # With only some of the launches, L2 holds other data than it did in the whole run.
    narrowed = bool(profile.source.only)
    before_us = (
        durations_us(profile.program, profile.chip).sum()
        if narrowed
        else profile.launches.duration_ps.sum() / PS_PER_US
    )
    return round(float(before_us - after_us), 4) + 0.0, advice if isinstance(advice, str) else trial.advice


def _compared(trials: Sequence[Trial], results: Sequence[tuple[float, str] | str]) -> str:
    told = [
        f"{trial.label}: {result}"
        if isinstance(result, str)
        else f"{trial.label} {'gains' if result[0] >= 0 else 'costs'} {duration(abs(result[0]))}"
        for trial, result in zip(trials, results, strict=True)
    ]
    return f" Played again, {'; '.join(told)}." if len(told) > 1 else ""
