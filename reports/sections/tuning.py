"""What a sweep found."""

from aicprof.analyzers.quantities import duration, percent
from aicprof.analyzers.tuning import Choice, Tuning, spelt
from aicprof.profiler.base.language import translated
from aicprof.profiler.base.messages import Message, counted, sentences
from aicprof.reports.sections.section import TIME_US, Column, Row, Section, figures, microseconds

_PLOT_CELLS = 30


def heading(tuning: Tuning) -> Message:
    subject = " ".join(filter(None, (tuning.name, spelt(tuning.fixed))))
    return Message("{subject}, simulated on {chip}", subject=subject, chip=tuning.chip)


def verdict(tuning: Tuning) -> Message:
    why_incomplete = next((trial.incomplete for trial in tuning.trials if trial.incomplete), None)
    return sentences(_outcome(tuning), tuning.checked, why_incomplete)


def _outcome(tuning: Tuning) -> Message:
    trials = _what_was_tried(tuning)
    if tuning.shapes:
        return counted(
            "The best setting for each of {count:,} shape, from {trials}.",
            "The best setting for each of {count:,} shapes, from {trials}.",
            len(tuning.dispatch),
            trials=trials,
        )
    if (best := tuning.best) is None:
        return Message("No setting works: {trials}.", trials=trials)
    return Message(
        "Best: {setting}, at {time} (simulated), from {trials}.",
        setting=spelt(best.params),
        time=duration(best.duration_us or 0),
        trials=trials,
    )


def _what_was_tried(tuning: Tuning) -> Message:
    trials = counted("{count:,} trial", "{count:,} trials", len(tuning.trials))
    if failed := sum(trial.error is not None for trial in tuning.trials):
        trials = Message("{trials}, of which {failed} failed", trials=trials, failed=failed)
    if tuning.settings * len(tuning.by_shape) > len(tuning.trials):
        return Message(
            "{trials}, in a search of {settings:,} settings that may have missed a better one",
            trials=trials,
            settings=tuning.settings,
        )
    return trials


def sections(tuning: Tuning, most: int) -> list[Section]:
    """The tables of a sweep, with the `most` fastest trials of each shape."""
    found = _dispatch(tuning), _fastest_trials(tuning, most), _failed_trials(tuning)
    return [section for section in found if section]


def _fastest_trials(tuning: Tuning, most: int) -> Section | None:
    rows: list[Row] = []
    left_out = 0
    for trials in tuning.by_shape.values():
        timed = sorted(
            (trial for trial in trials if trial.duration_us), key=lambda trial: trial.duration_us or 0
        )
        shown = timed[:most]
        left_out += len(timed) - len(shown)
        times_us = [trial.duration_us or 0 for trial in shown]
        for trial, time_us in zip(shown, times_us, strict=True):
            bar = "█" * max(1, round(_PLOT_CELLS * time_us / max(times_us)))
            of_best = f"{time_us / min(times_us):.2f}×"
            rows.append((*map(str, trial.params.values()), microseconds(time_us), of_best, bar))
    if not rows:
        return None
    notes = []
    if left_out:
        notes.append(
            counted(
                "{count} slower trial is left out; the JSON output has all.",
                "{count} slower trials are left out; the JSON output has all.",
                left_out,
            )
        )
    columns = (
        *map(figures, tuning.trials[0].params),
        TIME_US,
        figures(Message("of best")),
        Column(Message("time")),
    )
    return Section("trials", Message("Trials"), columns, tuple(rows), tuple(notes))


def _failed_trials(tuning: Tuning) -> Section | None:
    rows = tuple((spelt(trial.params), _first_line(trial.error)) for trial in tuning.trials if trial.error)
    if not rows:
        return None
    columns = Column(Message("setting")), Column(Message("why"))
    return Section("failed-trials", Message("Failed trials"), columns, rows)


def _first_line(error: str) -> str:
    """It is translated here already, as a part of a message no longer can be."""
    return translated(error).partition("\n")[0]


def _dispatch(tuning: Tuning) -> Section | None:
    if not tuning.shapes:
        return None
    columns = (
        Column(Message("for")),
        Column(Message("use")),
        TIME_US,
        figures(Message("fixed µs")),
        figures(Message("saves")),
    )
    if best_fixed := tuning.best_fixed:
        note = Message("Fixed is the best single setting: {setting}.", setting=spelt(best_fixed))
    else:
        note = Message("No one setting works for all shapes.")
    rows = tuple(map(_choice_row, tuning.dispatch))
    return Section("dispatch-table", Message("Dispatch table"), columns, rows, (note,))


def _choice_row(choice: Choice) -> Row:
    return (
        spelt(choice.shape),
        spelt(choice.params) if choice.params else Message("none works"),
        microseconds(choice.duration_us),
        microseconds(choice.fixed_us),
        percent(1 - choice.duration_us / choice.fixed_us) if choice.duration_us and choice.fixed_us else "",
    )
