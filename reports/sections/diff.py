"""What changed between two profiles, and why."""

from collections.abc import Mapping, Sequence

import numpy as np

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.changes.diff import Delta, Diff, kernel_label
from aicprof.analyzers.changes.kernels import (
    IMPROVED,
    MERGED,
    REGRESSED,
    SAME,
    SIMULATED_FLOORS,
    SLOWER,
    WITHIN_NOISE,
    KernelChange,
)
from aicprof.analyzers.changes.matching import Identity, match_kernels
from aicprof.analyzers.changes.parts import PartOfChange
from aicprof.analyzers.quantities import duration, percent
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, counted, in_context
from aicprof.profiler.model.table import Ints
from aicprof.reports.sections.checklist import STATUS_WORDS
from aicprof.reports.sections.section import (
    INPUT_SHAPES,
    KERNEL,
    METRIC,
    ON_CRITICAL_PATH,
    RULE,
    Cell,
    Column,
    Row,
    Section,
    Tone,
    figures,
    microseconds,
    number,
)
from aicprof.reports.sections.shapes import short_shapes
from aicprof.reports.sections.source_lines import source_line

BASE, NEW = Message("base"), Message("new")
_PART, _CHANGE = Column(Message("part")), figures(Message("change"))
_TIME_COLUMNS = (figures(Message("base µs")), figures(Message("new µs")), _CHANGE)
_MOST_REGRESSIONS, _MOST_RANKS, _CODE_CHARACTERS = 200, 16, 60


def timeline_titles(diff: Diff) -> tuple[Message, Message]:
    """Those of the base and of the new profile. Of two jobs, they name the rank."""
    if not diff.ranks or diff.detailed_rank is None:
        return BASE, NEW
    base, new = (Message("{side}, rank {rank}", side=side, rank=diff.detailed_rank) for side in (BASE, NEW))
    return base, new


def sections(diff: Diff, most: int) -> list[Section]:
    pipe_column = ON_CRITICAL_PATH if diff.by_line else _PART
    lines = [_with_code(diff, part) for part in diff.by_line]
    found = (
        _model_error(diff),
        kernels(diff, most),
        _ranks(diff),
        _parts("by-pipe", Message("By pipe"), pipe_column, diff.by_pipe, most),
        _parts("by-cause-of-waiting", Message("By cause of waiting"), _PART, diff.by_cause, most),
        _parts("by-source-line", Message("By source line"), ON_CRITICAL_PATH, lines, most),
        _metrics(diff),
        _checklist(diff),
    )
    return [section for section in found if section]


def _with_code(diff: Diff, part: PartOfChange) -> PartOfChange:
    """If the part is a line of the new source, its name is followed by the code on that line."""
    if isinstance(part.name, Location) and (code := source_line(diff.new, part.name)):
        return part._replace(name=f"{part.name}  {code[:_CODE_CHARACTERS].rstrip()}")
    return part


def kernels(diff: Diff, most: int) -> Section | None:
    """The change of each kernel. Regressions come first, and may take more than `most` rows."""
    if not diff.all_kernels:
        return None
    ranked = sorted(diff.all_kernels, key=_urgency)
    regressions = sum(1 for change in ranked if change.regression)
    most = max(most, min(_MOST_REGRESSIONS, regressions))
    shown, others = ranked[:most], ranked[most:]
    names = {change.name for change in shown}
    all_shapes = short_shapes(
        [(change.name, change.input_shapes) for change in ranked if change.name in names]
    )
    has_shapes, targets = any(all_shapes), _targets(diff)

    def row(
        name: str | Cell, times: Row, shapes: str = "", verdict: str | Cell = "", launches: str = ""
    ) -> Row:
        return (name, shapes, verdict, launches, *times) if has_shapes else (name, verdict, launches, *times)

    rows = [
        row(
            _kernel_link(diff, change, targets),
            _times(change.base_us, change.new_us),
            shapes,
            _verdict(change),
            _launches(change),
        )
        for change, shapes in zip(shown, all_shapes, strict=False)
    ]
    if others:
        rows.append(row(_count_of_others(others), _summed_times(others)))
    outside_kernels = [] if diff.ranks else diff.by_kernel[len(ranked) :]
    for part in outside_kernels:
        verdict = Cell(REGRESSED, "bad") if diff.between_kernels else ""
        rows.append(row(part.name, _times(part.base_us, part.new_us), verdict=verdict))
    columns = (
        *([KERNEL, INPUT_SHAPES] if has_shapes else [KERNEL]),
        Column(Message("verdict")),
        figures(Message("launches")),
        *_TIME_COLUMNS,
    )
    return Section("by-kernel", Message("By kernel"), columns, tuple(rows), (_what_counts(diff),))


def _urgency(change: KernelChange) -> int:
    """A key that sorts regressions first, those of communication after the others, and no change last."""
    if change.regression:
        return 1 if change.communicates else 0
    return 3 if change.verdict in (SAME, WITHIN_NOISE) else 2


def _targets(diff: Diff) -> dict[Identity, str]:
    """For each kernel that is compared, the target of a link to its launches in both timelines."""

    def kernel_of_launch(side: Analysis) -> Ints:
        numbers = np.zeros(len(side.profile.launches), np.int64)
        for index, kernel in enumerate(side.kernel_groups):
            numbers[kernel.launches] = index
        return numbers

    in_base, in_new = kernel_of_launch(diff.base), kernel_of_launch(diff.new)
    return {
        match.identity: ";".join(
            ",".join(map(str, set(numbers.tolist()))) for numbers in (in_base[match.base], in_new[match.new])
        )
        for match in match_kernels(diff.base.profile, diff.new.profile)
    }


def _kernel_link(diff: Diff, change: KernelChange, targets: Mapping[Identity, str]) -> Cell:
    label = kernel_label(change)
    if change.base_name:
        label = Message("{kernel} (was {base_name})", kernel=label, base_name=change.base_name)
    target = targets.get(Identity(change.name, change.type, change.input_shapes, change.communicates))
    if target and (change.rank is None or diff.detailed_rank in (None, change.rank)):
        return Cell(label, link="kernels", target=target)
    return Cell(label)


def _verdict(change: KernelChange) -> Cell:
    text = change.verdict
    if change.regression not in (None, SLOWER):
        text = Message("regressed: {cause}", cause=change.regression)
    if change.communicates:
        text = Message("{verdict} (communication)", verdict=text)
    tone: Tone = ""
    if change.regression:
        tone = "bad"
    elif change.verdict in (IMPROVED, MERGED):
        tone = "good"
    return Cell(text, tone)


def _launches(change: KernelChange) -> str:
    if change.base_launches == change.new_launches:
        return f"{change.new_launches:,}"
    return f"{change.base_launches:,} → {change.new_launches:,}"


def _what_counts(diff: Diff) -> Message:
    share, time = percent(diff.floors.relative), duration(diff.floors.absolute_us)
    if diff.floors is SIMULATED_FLOORS or diff.model_error:
        return Message("A change counts from {share} and {time}.", share=share, time=time)
    return Message(
        "A change counts from {share} and {time}, and past twice the standard error of repeated launches.",
        share=share,
        time=time,
    )


def _ranks(diff: Diff) -> Section | None:
    if not diff.ranks:
        return None
    regressions = {rank: len(of_rank.regressions()) for rank, of_rank in diff.ranks.items()}
    rows: list[Row] = []
    for rank in sorted(regressions, key=lambda rank: -regressions[rank])[:_MOST_RANKS]:
        count = Cell(f"{regressions[rank]:,}", "bad" if regressions[rank] else "")
        duration_us = diff.ranks[rank].duration_us
        name = Cell(str(rank), link="section" if rank == diff.detailed_rank else "", target="timeline")
        rows.append((name, count, *_times(duration_us.base or 0, duration_us.new or 0)))
    notes = []
    if len(diff.ranks) > _MOST_RANKS:
        notes.append(
            Message(
                "{shown} of {total:,} ranks; the JSON output has all.",
                shown=_MOST_RANKS,
                total=len(diff.ranks),
            )
        )
    if (detailed := diff.detailed_rank) is not None:
        notes.append(
            Message("The other tables are about rank {rank}: --rank chooses another.", rank=detailed)
        )
    columns = Column(Message("rank")), figures(Message("regressions")), *_TIME_COLUMNS
    return Section("by-rank", Message("By rank"), columns, tuple(rows), tuple(notes))


def _model_error(diff: Diff) -> Section | None:
    if not diff.model_error:
        return None
    rows = tuple(
        (metric, number(metric, delta.base), number(metric, delta.new), f"{delta.percent:+z.1f}%")
        for metric, delta in diff.model_error.items()
    )
    columns = (
        Column(Message("time")),
        figures(Message("measured")),
        figures(Message("simulated")),
        figures(in_context("of the model", "error")),
    )
    note = Message(
        "If both ran the same launches, this is the model's error. aicprof calibrate can reduce it."
    )
    return Section(
        "simulated-against-measured", Message("Simulated against measured"), columns, rows, (note,)
    )


def _parts(
    name: str, title: Message, label_column: Column, parts: Sequence[PartOfChange], most: int
) -> Section | None:
    if not parts:
        return None
    rows: list[Row] = [(part.label, *_times(part.base_us, part.new_us)) for part in parts[:most]]
    if others := parts[most:]:
        rows.append((_count_of_others(others), *_summed_times(others)))
    return Section(name, title, (label_column, *_TIME_COLUMNS), tuple(rows))


def _count_of_others(others: Sequence[object]) -> Message:
    return counted("{count:,} other", "{count:,} others", len(others))


def _summed_times(changes: Sequence[KernelChange | PartOfChange]) -> Row:
    return _times(sum(change.base_us for change in changes), sum(change.new_us for change in changes))


def _times(base_us: float, new_us: float) -> Row:
    change, _ = _difference("duration_us", Delta(base_us, new_us))
    return microseconds(base_us), microseconds(new_us), change


def _metrics(diff: Diff) -> Section:
    deltas = {"duration_us": diff.duration_us}
    if any(delta.base or delta.new for part, delta in diff.breakdown_us.items() if part != "computing"):
        deltas |= {f"{part}_us": delta for part, delta in diff.breakdown_us.items()}
    deltas |= diff.metrics
    rows = tuple(
        (metric, number(metric, delta.base), number(metric, delta.new), *_difference(metric, delta))
        for metric, delta in deltas.items()
        if delta.base is not None or delta.new is not None
    )
    columns = METRIC, figures(BASE), figures(NEW), _CHANGE, figures("%")
    note = Message("Metrics that are null in both are left out.")
    return Section("metrics", Message("Metrics"), columns, rows, (note,))


def _checklist(diff: Diff) -> Section:
    rows = tuple(
        (new.rule, STATUS_WORDS[base.status], STATUS_WORDS[new.status], new.evidence)
        for base, new in diff.checklist
    )
    columns = RULE, Column(BASE), Column(NEW), Column(Message("evidence now"))
    notes = () if rows else (Message("No rule changed its status."),)
    return Section("checklist-changes", Message("Checklist changes"), columns, rows, notes)


def _difference(metric: str, delta: Delta) -> tuple[str, str]:
    """The change with its sign, and as a percentage."""
    if delta.change is None:
        return "", ""
    magnitude = number(metric, abs(delta.change))
    if magnitude == number(metric, 0):
        return "0", ""
    sign = "+" if delta.change > 0 else "-"
    return sign + magnitude, "" if delta.percent is None else f"{delta.percent:+.1f}%"
