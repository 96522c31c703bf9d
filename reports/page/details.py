"""What a bar is called, and what a click on it tells."""

import re
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.metrics.busiest import busiest_pipe
from aicprof.analyzers.metrics.meter import metrics_of
from aicprof.analyzers.quantities import percent, size
from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.base.messages import Message, counted, verbatim
from aicprof.profiler.model.application import Activity, Spans
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Kind, Role
from aicprof.profiler.model.profile import COMMUNICATION, Labels
from aicprof.profiler.model.program import Form, Operand, Program
from aicprof.profiler.model.table import UNKNOWN, Bools, Ints
from aicprof.reports.palette import (
    COMMUNICATION_COLOUR,
    HOST_COLOUR,
    LAUNCH_COLOUR,
    PIPE_COLOURS,
    WAIT_COLOUR,
)

_SHAPE_CHARACTERS = 200
_WAITING_TASK = re.compile(r"(EVENT|NOTIFY|MODEL|MEM)[ _]WAIT([ _]\w+)?", re.IGNORECASE)
_LAUNCH_FACTS = Message("unit"), Message("blocks"), Message("input shapes"), Message("busiest pipe")


class Label(NamedTuple):
    """`callers` has a line of text for each location."""

    name: str
    colour: str
    location: Location = NOWHERE
    waits: bool = False
    callers: str = ""


class Fact(NamedTuple):
    name: str
    value: str


class Detail(NamedTuple):
    """`buffer_lines` are the lines that declare the buffers of an instruction's operands."""

    facts: tuple[Fact, ...] = ()
    buffer_lines: tuple[Location, ...] = ()


class InstructionDetails(NamedTuple):
    """The `distinct` details, and columns with a row for each event. `number` is a place in `distinct`."""

    distinct: list[Detail]
    number: Ints
    gm_offset: Ints
    has_conflict: Bools


def instruction_label(labels: Labels, row: int, pipe: Pipe) -> Label:
    name, parent = labels.title(row), labels.parent[row]
    if parent not in ("", name):
        name = f"{parent}: {name}"
    if labels.inserted[row] == 1:
        name = Message("{instruction} (added by the compiler)", instruction=name)
    waits = bool(labels.role[row] != Role.WORK)
    colour = WAIT_COLOUR if waits else PIPE_COLOURS[pipe]
    return Label(name, colour, labels.location[row], waits, labels.callers[row])


def instruction_details(analysis: Analysis) -> InstructionDetails:
    program, events, labels = analysis.profile.program, analysis.profile.events, analysis.profile.labels
    if program is None:
        count = len(events)
        return InstructionDetails(
            [Detail()], np.zeros(count, np.int64), np.full(count, UNKNOWN), np.zeros(count, bool)
        )
    lost_cycles = {
        form: sum(cycles)
        for kernel in analysis.kernel_groups
        if kernel.bank_fixes
        for form, cycles in kernel.bank_fixes.lost.items()
    }
    # Each of these has an entry for each form, and a last one for the events that have no details.
    details = [*(_of_form(program, form, lost_cycles.get(form, 0)) for form in program.forms), Detail()]
    has_offset = np.array(
        [*(bool(form.path and program.global_operands(form)) for form in program.forms), False]
    )
    has_conflict = np.array([*(lost_cycles.get(form, 0) > 0 for form in program.forms), False])
    is_users_call = (labels.inserted != 1) & ~np.isin(labels.kind, (Kind.ISSUE, Kind.ARITHMETIC))
    number = np.where(is_users_call[events.label], program.forms_at(events.instruction), len(program.forms))
    gm_offset = np.where(has_offset[number], program.offsets_at(events.instruction), UNKNOWN)
    return InstructionDetails(details, number, gm_offset, has_conflict[number])


def launch_labels(analysis: Analysis) -> tuple[list[Label], list[Detail]]:
    """The label and the details of each launch."""
    profile, launches = analysis.profile, analysis.profile.launches
    labels, details = [], []
    for index, metrics in enumerate(metrics_of(analysis.launch_metrics)):
        busiest = busiest_pipe(metrics)
        colour = COMMUNICATION_COLOUR if launches.unit[index] == COMMUNICATION else LAUNCH_COLOUR
        if busiest and not len(profile.events):  # no lanes of pipes below it show what it does
            colour = PIPE_COLOURS[busiest.pipe]
        location = profile.program.launches[index].location if profile.program else NOWHERE
        labels.append(Label(launches.name[index], colour, location))
        values = (
            launches.unit[index],
            str(launches.blocks[index]) if launches.blocks[index] > 0 else "",
            launches.input_shapes[index][:_SHAPE_CHARACTERS],
            f"{busiest.pipe.name}, {percent(busiest.ratio)}" if busiest else "",
        )
        facts = (Fact(name, value) for name, value in zip(_LAUNCH_FACTS, values, strict=True) if value)
        details.append(Detail(tuple(facts)))
    return labels, details


def span_labels(spans: Spans) -> list[Label]:
    """A task in which a stream only waits for another is drawn as a wait."""
    labels = []
    for name, activity in zip(spans.name, spans.activity.tolist(), strict=True):
        waits = activity in (Activity.OTHER, Activity.GRAPH) and bool(_WAITING_TASK.fullmatch(name))
        labels.append(Label(name, WAIT_COLOUR if waits else HOST_COLOUR, waits=waits))
    return labels


def _of_form(program: Program, form: Form, lost_cycles: float) -> Detail:
    facts = [Fact(operand.name, _operand(program, operand)) for operand in form.operands]
    if form.lanes:
        dtype = form.dtype.replace("_", " ")
        work = counted(
            "{count:,} element of {dtype}", "{count:,} elements of {dtype}", form.elements, dtype=dtype
        )
        facts.append(Fact(Message("work"), work))
    if lost_cycles:
        lost = counted("{count:,} cycle lost", "{count:,} cycles lost", round(lost_cycles))
        facts.append(Fact(Message("bank conflicts"), lost))
    buffers = (program.buffers[operand.buffer] for operand in form.operands)
    return Detail(tuple(facts), tuple(buffer.location for buffer in buffers if buffer.location))


def _operand(program: Program, operand: Operand) -> Message:
    """Its size and its place."""
    place = _place(program, operand)
    if not operand.span:
        return place
    if operand.span > operand.total_bytes:
        return counted(
            "{size} in {count} step of {stride} B at {place}",
            "{size} in {count} steps of {stride} B at {place}",
            operand.repeats,
            size=size(operand.total_bytes),
            stride=operand.stride,
            place=place,
        )
    return Message("{size} at {place}", size=size(operand.span), place=place)


def _place(program: Program, operand: Operand) -> Message:
    buffer = program.buffers[operand.buffer]
    if buffer.kind == "global":
        place = Message("GM, {buffer}", buffer=buffer.name)
    else:
        place = verbatim(f"{buffer.memory} {program.address(operand):#x}")
    if buffer.count > 1:
        place = Message(
            "{place} (buffer {slot} of {slots})", place=place, slot=operand.slot + 1, slots=buffer.count
        )
    if buffer.location:
        place = Message("{place} from {location}", place=place, location=buffer.location)
    return place
