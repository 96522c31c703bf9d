"""Where a profile came from, and what its duration is made of."""

import numpy as np

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.quantities import duration, percent
from aicprof.profiler.base.messages import Message, clauses_with_and, counted, sentences, verbatim
from aicprof.profiler.model.application import Activity
from aicprof.profiler.model.intervals import covered_within, union_length
from aicprof.profiler.model.profile import PS_PER_US, Profile
from aicprof.profiler.model.program import L2State
from aicprof.profiler.model.triton_call import is_named_as_block
from aicprof.reports.sections.section import SHARE, TIME_US, Column, Section, microseconds

PARTS_OF_TIME = {  # by the field of `Breakdown`
    "computing": Message("computing"),
    "communication": Message("communication"),
    "overlapped": Message("overlapped"),
    "free": Message("free"),
}
_L2_AT_START = {"cold": Message("a cold L2"), "warm": Message("a warm L2"), "dirty": Message("a dirty L2")}
_MAKERS = {  # by the format of the source
    "msprof_simulator": Message("simulated by msprof"),
    "aicprof_export": Message("simulated by aicprof, and exported"),
    "chrome_trace": Message("a Chrome trace"),
}
_SUBJECT_LENGTH = 150  # so that the whole of it takes two lines
_FIRST_ARRAYS = 2


def origin(analysis: Analysis, is_whole: bool = True) -> Message:
    """One line on what was profiled, and how. Unless it `is_whole`, it may leave out Triton's arguments."""
    source = analysis.profile.source
    shown = source.params if is_whole else _telling_params(analysis.profile)
    params = [f"{name}={value}" for name, value in shown.items()]
    subject = verbatim(" ".join([source.name, *params]))
    if more := len(source.params) - len(shown):
        subject = counted(
            "{subject} and {count} more argument",
            "{subject} and {count} more arguments",
            more,
            subject=subject,
        )
    for option, value in source.only.items():
        subject = Message("{subject}, only {option} {value}", subject=subject, option=option, value=value)
    line = Message("{subject}, {how_made}", subject=subject, how_made=_how_made(analysis.profile))
    if source.incomplete:
        line = Message("{origin}; incomplete, so launches may be missing", origin=line)
    if source.whatif:
        changes = clauses_with_and(source.whatif.changes)
        line = Message("{origin}; simulated again {changes}", origin=line, changes=changes)
    return line


def _telling_params(profile: Profile) -> dict[str, str]:
    """Of a Triton launch: what its author would tune, the first array, and whatever else has room."""
    params = profile.source.params
    call = profile.program.launches[0].triton if profile.program and profile.program.launches else None
    if call is None or "grid" not in params:
        return params
    arrays = [name for name, text in params.items() if ":" in text]
    kept = {"grid", *arrays[:1], *call.options, *filter(is_named_as_block, call.constexprs)}

    def length(names: set[str]) -> int:
        return len(profile.source.name) + sum(
            len(f" {name}={params[name]}") for name in names & params.keys()
        )

    for name in (*arrays[:_FIRST_ARRAYS], *reversed(call.constexprs), *params):
        if length(kept | {name}) <= _SUBJECT_LENGTH:
            kept.add(name)
    return {name: text for name, text in params.items() if name in kept}


def _how_made(profile: Profile) -> Message:
    source = profile.source
    if source.format in _MAKERS:
        return _MAKERS[source.format]
    if source.format != "aicprof":
        if source.chip:
            return Message("measured on a {chip}", chip=source.chip)
        return Message("measured on a chip")
    l2 = _L2_AT_START[source.l2 or "cold"]
    if len(profile.spans):
        how = Message("simulated on {chip} with {l2} and assumed costs for the host", chip=source.chip, l2=l2)
    else:
        how = Message("simulated on {chip} with {l2}", chip=source.chip, l2=l2)
    if profile.chip and profile.chip.caveat:
        return Message("{origin}; the model of this chip is not fully checked", origin=how)
    return how


def other_l2_times(analysis: Analysis) -> list[tuple[L2State, str]]:
    """The two states that the run did not start in, each with its duration. Empty where those are unknown."""
    program, by_state = analysis.profile.program, analysis.duration_by_l2_us
    if program is None or by_state is None:
        return []
    return [(state, duration(time_us)) for state, time_us in by_state.items() if state != program.l2]


def l2_uses(analysis: Analysis) -> Message:
    """Which measurement each state of L2 stands for."""
    uses = Message(
        "Compare cold with msprof op or a first launch, warm with a benchmark loop, and dirty with a task "
        "within an application."
    )
    if (by_state := analysis.duration_by_l2_us) and by_state["dirty"] < 0.98 * by_state["cold"]:
        uses = sentences(
            uses, Message("Dirty beats cold here, as the code and the first input are then in L2.")
        )
    if len(analysis.profile.launches) == 1:
        return uses
    scope = Message("The state applies only to the start: each launch finds what the earlier ones left.")
    return sentences(uses, scope)


def other_l2_states(analysis: Analysis) -> Message | None:
    """The times in the other states of L2, and what to compare them with."""
    if not (others := other_l2_times(analysis)):
        return None
    (first, first_time), (second, second_time) = others
    times = Message(
        "With --l2 {first} it takes {first_time}, and with --l2 {second} {second_time}.",
        first=first,
        first_time=first_time,
        second=second,
        second_time=second_time,
    )
    return sentences(times, l2_uses(analysis))


def time_breakdown(analysis: Analysis) -> Section | None:
    breakdown, whole_us = analysis.breakdown_us, analysis.duration_us
    if not whole_us or not (breakdown.communication or breakdown.free):
        return None
    rows = tuple(
        (PARTS_OF_TIME[part], microseconds(time_us), percent(time_us / whole_us))
        for part, time_us in breakdown._asdict().items()
        if time_us is not None
    )
    columns = Column(Message("part")), TIME_US, SHARE
    note = Message("Computing and communication each include the overlapped time.")
    return Section("where-the-time-goes", Message("Where the time goes"), columns, rows, (note,))


def extent(analysis: Analysis) -> list[Message]:
    """Sentences on what the duration covers, and on how far it is from the floor."""
    if not analysis.duration_us:
        return []
    told = (
        _coverage(analysis, analysis.duration_us),
        _against_floor(analysis),
        _copies_outside(analysis.profile),
    )
    return [sentence for sentence in told if sentence]


def _coverage(analysis: Analysis, whole_us: float) -> Message | None:
    breakdown = analysis.breakdown_us
    if "kernel" in analysis.profile.source.only:
        return Message("The sum of the chosen launches.")
    if not breakdown.free or breakdown.computing is None:
        return None
    return Message(
        "From the first launch to the end of the last: {computing} computing, {idle} idle.",
        computing=percent(breakdown.computing / whole_us),
        idle=percent(breakdown.free / whole_us),
    )


def _against_floor(analysis: Analysis) -> Message | None:
    """The floor covers only the launches, and not the idle time between them."""
    if len(analysis.floors) != 1:
        return None
    kernel, floor = analysis.floors[0]
    ratio = kernel.time_us / (floor.floor_us or 1)
    if analysis.breakdown_us.free:
        return Message(
            "The launches take {time}, {ratio:.1f} times the floor of {floor}, the least time for this work.",
            time=duration(kernel.time_us),
            ratio=ratio,
            floor=duration(floor.floor_us),
        )
    return Message(
        "{ratio:.1f} times the floor of {floor}, the least time for this work.",
        ratio=ratio,
        floor=duration(floor.floor_us),
    )


def _copies_outside(profile: Profile) -> Message | None:
    """The time of the copies before the first launch and after the last."""
    launches = profile.launches
    if not len(launches) or "kernel" in profile.source.only:
        return None
    copies = profile.spans.take(np.isin(profile.spans.activity, (Activity.COPY, Activity.HOST_COPY)))
    window = np.array([launches.start_ps.min()]), np.array([launches.end_ps.max()])
    inside_ps = int(covered_within(copies.start_ps, copies.end_ps, *window)[0])
    outside_ps = union_length(copies.start_ps, copies.end_ps) - inside_ps
    if not outside_ps:
        return None
    return Message("Copies take {time} more, outside this time.", time=duration(outside_ps / PS_PER_US))
