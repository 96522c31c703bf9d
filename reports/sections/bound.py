"""What sets the time, as the table below the verdict."""

from collections.abc import Iterator, Sequence

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.bound.result import WITHIN_COPIES, Bound
from aicprof.analyzers.bound.wording import name_of
from aicprof.analyzers.quantities import duration, percent
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.speeds import Part
from aicprof.reports.sections.section import (
    ON_CRITICAL_PATH,
    SHARE,
    TIME_US,
    Column,
    Row,
    Section,
    figures,
    microseconds,
)
from aicprof.reports.sections.source_lines import short_link

_NOTABLE = 0.05  # of the time
_HELD_BACK = 0.3  # of the time of start-up
_CHAOTIC = 0.6  # of a part's time
_NAMES_WITHOUT_ARTICLE = {
    Part.COPY_LATENCY: Message("latency of dependent copies"),
    Part.SYNC_LATENCY: Message("latency of dependent instructions and flags"),
    Part.HOST: Message("calls and copies of the host"),
}


def time_by_part(analysis: Analysis) -> Section | None:
    if (bound := analysis.bound_by) is None or bound.path is None:
        return None
    parts = _notable_parts(bound)
    columns = [ON_CRITICAL_PATH._replace(wraps=True), TIME_US, SHARE, Column(Message("mostly at"))]
    if bound.gains_us:
        columns.append(figures(Message("saved at 2× speed")))
    rows = tuple(_row(bound, part) for part in parts)
    notes = tuple(_notes(bound, parts))
    return Section("what-sets-the-time", Message("What sets the time"), tuple(columns), rows, notes)


def _notable_parts(bound: Bound) -> list[Part]:
    notable_us = _NOTABLE * bound.time_us
    long_on_path = [part for part, time_us in bound.times_us.items() if time_us >= notable_us]
    long_in_copies = [part for part in WITHIN_COPIES if 2 * bound.gains_us.get(part, 0) >= notable_us]
    return list(dict.fromkeys([*bound.parts, *long_on_path, *long_in_copies]))


def _row(bound: Bound, part: Part) -> Row:
    name = _NAMES_WITHOUT_ARTICLE.get(part) or name_of(part, bound)
    time, share = "", ""
    if part not in WITHIN_COPIES and bound.time_of(part):
        time, share = microseconds(bound.time_of(part)), percent(bound.share(part))
    row = name, time, share, short_link(bound.location(part))
    return (*row, _saved(bound, part)) if bound.gains_us else row


def _saved(bound: Bound, part: Part) -> str:
    if part in bound.gains_us:
        return microseconds(max(0, bound.gains_us[part]))
    return Message("at most {time_us}", time_us=microseconds(bound.limits_us.get(part, 0)))


def _notes(bound: Bound, parts: Sequence[Part]) -> Iterator[Message]:
    if any(part in WITHIN_COPIES for part in parts):
        yield Message("A wait for memory is a part of the time of a copy, so it has no share of its own.")
    start_up_gain_us = bound.gains_us.get(Part.START_UP, bound.time_us)
    if bound.behind_start_up and bound.together_us:
        yield Message(
            "A faster start-up alone saves little: the cores then start closer together, and are held up by "
            "{part}. With both at twice the speed, they save {time}.",
            part=name_of(bound.behind_start_up),
            time=duration(bound.together_us),
        )
    elif bound.together_us:
        yield Message(
            "The first two are both near their limit: together they save {time}.",
            time=duration(bound.together_us),
        )
    if not bound.behind_start_up and start_up_gain_us < _HELD_BACK * bound.time_of(Part.START_UP):
        yield Message("A faster start-up saves less than half of its time, as other waits then grow.")
    if any(
        gain_us > _CHAOTIC * bound.time_of(part) > 0
        for part, gain_us in bound.gains_us.items()
        if part in parts and part not in (Part.HOST, Part.MEMORY)
    ):
        yield Message(
            "A part can save more than half of its time, where fewer cores then meet at one line of memory."
        )
