"""The sections about a whole application. Each is None where the profile has nothing for it."""

from collections.abc import Iterable, Sequence

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.application.fusion import named
from aicprof.analyzers.application.idle import MEANINGS, Gap
from aicprof.analyzers.application.ranks import Rank
from aicprof.analyzers.application.steps import Step
from aicprof.analyzers.application.totals import Total
from aicprof.analyzers.metrics import instruction_sums
from aicprof.analyzers.metrics.readings import other_counters
from aicprof.analyzers.quantities import percent, size
from aicprof.profiler.base.messages import Message, in_context
from aicprof.reports.sections.overview import PARTS_OF_TIME
from aicprof.reports.sections.section import (
    COUNT,
    PIPE,
    SHARE,
    TIME_US,
    TOTAL_US,
    Cell,
    Column,
    Row,
    Section,
    figures,
    microseconds,
)

_TYPE, _UNIT, _CYCLES = Column(Message("type")), Column(Message("unit")), figures(Message("cycles"))
_BREAKDOWN_COLUMNS = (TIME_US, *map(figures, PARTS_OF_TIME.values()))
_TOTAL_COLUMNS = (COUNT, TOTAL_US, figures(Message("mean")), figures(Message("longest")), SHARE)


def ranks(analysis: Analysis, most: int) -> Section | None:
    if (compared := analysis.application.ranks) is None:
        return None
    ordered = compared.rows
    if len(ordered) > most:
        ordered = sorted(ordered, key=lambda rank: -(rank.kept_waiting_us or 0))
    rows = (
        (
            _rank_label(rank),
            str(rank.steps) if rank.steps else Message("none"),
            *_breakdown_cells(rank),
            _time(rank.waited_us),
            _time(rank.kept_waiting_us),
        )
        for rank in ordered
    )
    columns = (
        Column(Message("rank")),
        figures(Message("steps")),
        *_BREAKDOWN_COLUMNS,
        figures(Message("waited")),
        figures(Message("kept waiting")),
    )
    notes = [Message("Waited: for ranks that came later. Kept waiting: the others' mean wait for this one.")]
    if (shown := analysis.profile.source.rank) is not None:
        notes.append(Message("All else here is about rank {rank}: --rank chooses another.", rank=shown))
    return _first_rows("ranks", Message("Ranks"), columns, rows, most, notes)


def _rank_label(rank: Rank) -> str:
    if rank.problem:
        return Message("{rank} unread", rank=rank.rank)
    return Message("{rank} slow", rank=rank.rank) if rank.slow else str(rank.rank)


def steps(analysis: Analysis, most: int) -> Section | None:
    all_steps = analysis.application.steps
    if len(all_steps) <= 1:
        return None
    has_several_devices = len({step.device for step in all_steps}) > 1

    def label(step: Step) -> str:
        if has_several_devices:
            return Message("{step} on device {device}", step=step.step, device=step.device)
        return str(step.step)

    rows = ((label(step), f"{step.launches:,}", *_breakdown_cells(step)) for step in all_steps)
    columns = Column(Message("step")), figures(Message("launches")), *_BREAKDOWN_COLUMNS
    return _first_rows("steps", Message("Steps"), columns, rows, most)


def idle_causes(analysis: Analysis, most: int) -> Section | None:
    if (idle := analysis.application.idle) is None:
        return None
    idle_us = sum(idle.by_cause_us.values())
    causes = sorted(
        ((time_us, cause) for cause, time_us in idle.by_cause_us.items() if time_us), reverse=True
    )
    rows = ((MEANINGS[cause], _time(time_us), percent(time_us / idle_us)) for time_us, cause in causes)
    columns = Column(Message("cause")), TIME_US, SHARE
    return _first_rows("why-the-device-idled", Message("Why the device idled"), columns, rows, most)


def longest_gaps(analysis: Analysis, most: int) -> Section | None:
    gaps = analysis.application.idle.longest(most) if analysis.application.idle else []
    rows = (
        (gap.after, gap.before, MEANINGS[gap.cause], _gap_link(gap), _time(gap.duration_us)) for gap in gaps
    )
    columns = (
        Column(in_context("the task that a gap follows", "after")),
        Column(in_context("the task that ends a gap", "before")),
        Column(Message("main cause")),
        figures(Message("at µs")),
        TIME_US,
    )
    return _first_rows("longest-gaps", Message("Longest gaps"), columns, rows, most)


def _gap_link(gap: Gap) -> Cell:
    end_us = gap.start_us + gap.duration_us
    return Cell(_time(gap.start_us), link="gap", target=f"{gap.start_us} {end_us}")


def operator_types(analysis: Analysis, most: int) -> Section | None:
    totals = analysis.application.by_type
    if len(totals) <= 1:
        return None
    rows = ((*type_and_unit, *_total_cells(total)) for type_and_unit, total in totals.items())
    notes = []
    if not analysis.profile.launches.type.any():
        notes.append(Message("No types were recorded: these are read from the names."))
    columns = _TYPE, _UNIT, *_TOTAL_COLUMNS
    return _first_rows("operator-types", Message("Operator types"), columns, rows, most, notes)


def units(analysis: Analysis, most: int) -> Section | None:
    totals = analysis.application.by_unit
    if len(totals) <= 1:
        return None
    return _totals("units", Message("Units"), _UNIT, totals.items(), most)


def models(analysis: Analysis, most: int) -> Section | None:
    totals = (
        (Message("none") if model is None else str(model), total)
        for model, total in analysis.application.by_model.items()
    )
    return _totals("compiled-models", Message("Compiled models"), Column(Message("model")), totals, most)


def host_calls(analysis: Analysis, most: int) -> Section | None:
    title, column = Message("Device time by host call"), Column(Message("launched by"))
    return _totals("device-time-by-host-call", title, column, analysis.application.by_host_call.items(), most)


def links(analysis: Analysis, most: int) -> Section | None:
    rows = (
        (
            link.link,
            f"{link.collectives:,}",
            size(link.size_bytes),
            _time(link.transit_us),
            "" if link.bandwidth_gb_s is None else f"{link.bandwidth_gb_s:.1f}",
        )
        for link in analysis.application.links
    )
    columns = _TYPE, figures(Message("collectives")), figures(Message("moved")), TIME_US, figures("GB/s")
    note = Message("Time is summed over the links of a type, so the bandwidth is that of one link.")
    return _first_rows("links", Message("Links"), columns, rows, most, [note])


def collectives(analysis: Analysis, most: int) -> Section | None:
    return _totals(
        "collectives", Message("Collectives"), _TYPE, analysis.application.by_collective.items(), most
    )


def chains(analysis: Analysis, most: int) -> Section | None:
    rows = (
        (named(chain), f"{chain.times:,}", _time(chain.total_us), _time(chain.saves_us))
        for chain in analysis.application.chains
    )
    columns = Column(Message("tasks")), figures(Message("times")), TOTAL_US, figures(Message("saves at most"))
    return _first_rows("chains-to-fuse", Message("Chains to fuse"), columns, rows, most)


def memory(analysis: Analysis, most: int) -> Section | None:
    peaks = analysis.application.peaks.values()
    rows = ((peak.meaning, peak.near or "", size(peak.size_bytes)) for peak in peaks)
    columns = Column(Message("of")), Column(Message("reached after")), figures(Message("peak"))
    return _first_rows("peak-memory", Message("Peak memory"), columns, rows, most)


def slices(analysis: Analysis, most: int) -> Section | None:
    """The longest spans, of a trace that has no launches."""
    if len(analysis.profile.launches):
        return None
    totals = analysis.application.by_span_name.items()
    note = Message("A slice's time includes that of the slices within it.")
    return _totals("longest-slices", Message("Longest slices"), Column(Message("name")), totals, most, [note])


def other_readings(analysis: Analysis, most: int) -> Section | None:
    rows = (
        (counter, f"{value:,.0f}" if value >= 1000 else f"{value:.4g}")
        for counter, value in other_counters(analysis.profile).items()
    )
    columns = Column(Message("counter")), figures(Message("value"))
    note = Message(
        "As the chip gave them. Rates are means, weighted by each launch's duration; counts are sums."
    )
    return _first_rows("other-counters", Message("Other counters"), columns, rows, most, [note])


def summed_lines(analysis: Analysis, most: int) -> Section | None:
    rows = (
        (line.name, f"{line.calls:,.0f}", f"{line.cycles:,.0f}", _time(line.time_us))
        for line in instruction_sums.by_line(analysis.profile.instruction_sums)
    )
    columns = Column(Message("source")), figures(Message("instructions")), _CYCLES, TIME_US
    note = Message("For the mean core. A line includes the functions that it calls.")
    return _first_rows("costliest-lines", Message("Costliest lines"), columns, rows, most, [note])


def summed_instructions(analysis: Analysis, most: int) -> Section | None:
    rows = (
        (instruction.name, instruction.pipe or "", f"{instruction.calls:,.0f}", f"{instruction.cycles:,.0f}")
        for instruction in instruction_sums.by_instruction(analysis.profile.instruction_sums)
    )
    columns = Column(Message("instruction")), PIPE, figures(Message("calls")), _CYCLES
    note = Message("For the mean core. Instructions overlap, so their cycles add up to more than the core's.")
    return _first_rows(
        "costliest-instructions", Message("Costliest instructions"), columns, rows, most, [note]
    )


def _first_rows(
    name: str,
    title: Message,
    columns: tuple[Column, ...],
    rows: Iterable[Row],
    most: int,
    notes: Sequence[Message] = (),
) -> Section | None:
    """A section with up to `most` of the rows, or None if there are no rows."""
    if not (all_rows := tuple(rows)):
        return None
    if len(all_rows) > most:
        cut = Message("{shown} of {total:,} rows; the JSON output has all.", shown=most, total=len(all_rows))
        notes = [*notes, cut]
    return Section(name, title, columns, all_rows[:most], tuple(notes))


def _totals(
    name: str,
    title: Message,
    label_column: Column,
    totals: Iterable[tuple[str, Total]],
    most: int,
    notes: Sequence[Message] = (),
) -> Section | None:
    rows = ((label, *_total_cells(total)) for label, total in totals)
    return _first_rows(name, title, (label_column, *_TOTAL_COLUMNS), rows, most, notes)


def _total_cells(total: Total) -> Row:
    times = map(_time, (total.total_us, total.mean_us, total.max_us))
    return f"{total.launches:,}", *times, percent(total.share)


def _breakdown_cells(period: Rank | Step) -> Row:
    times_us = (
        period.duration_us,
        period.computing_us,
        period.communication_us,
        period.overlapped_us,
        period.free_us,
    )
    return tuple(map(_time, times_us))


def _time(time_us: float | None) -> str:
    """A long time is given in whole µs."""
    if time_us is None:
        return ""
    return microseconds(time_us) if time_us < 1000 else f"{time_us:,.0f}"
