"""Simulates a trace's program again, as it is, or with a change to it or to the chip."""

from collections.abc import Mapping, Sequence
from math import isfinite
from typing import NamedTuple

from msgspec.structs import replace

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, clauses_with_and, counted, listed
from aicprof.profiler.chips.files import for_todays_model
from aicprof.profiler.edits.banks import IgnoreBankConflicts
from aicprof.profiler.edits.barriers import DropSync
from aicprof.profiler.edits.copies import BypassL2
from aicprof.profiler.edits.editor import CannotSimulateError, Editor
from aicprof.profiler.edits.queues import SetBuffers
from aicprof.profiler.edits.scalars import KeepResultsInUb, LeaveOut
from aicprof.profiler.edits.speeds import Part, SpeedUp
from aicprof.profiler.hazards.finder import find_hazards
from aicprof.profiler.lowering.steps import Lowering
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.profile import PS_PER_US, Profile, Source, WhatIf, older_times_note
from aicprof.profiler.model.program import Program
from aicprof.profiler.model.traffic import names, traffic_of
from aicprof.profiler.simulation import simulate_program

_PARTS = (
    {part.upper(): part for part in Part}
    | {pipe.counter.upper(): Part.of(pipe) for pipe in Pipe}
    | {"VECTOR": Part.V, "CUBE": Part.M}
)
_MOST_FACTOR = 1000


class WhatIfOptions(NamedTuple):
    """The options of `whatif`, as the user gave them."""

    speed: Mapping[str, float]
    buffers: int | None
    bank_conflicts: bool
    bypass_l2: bool
    needless_sync: bool
    chip: Chip | None
    scalar_waits: bool = True
    without: Sequence[str] = ()


def replay(profile: Profile) -> Profile:
    """Times the profile's program again, on the profile's chip, with today's timing model."""
    source = _for_todays_model(profile.source) if profile.source.has_older_times else profile.source
    return simulate_program(*program_and_chip(profile), source, profile.files)


def _for_todays_model(old: Source) -> Source:
    """The time before an earlier what-if cannot be simulated again, so nothing is compared with it."""
    notes = [note for note in old.notes if note != older_times_note(old.model)]
    notes.append(
        Message(
            "The trace was made with version {model} of the timing model. "
            "Every time here, before and after a change, is simulated again with today's model.",
            model=old.model,
        )
    )
    if old.whatif:
        conditions = clauses_with_and(old.whatif.changes)
        notes.append(Message("The trace was already simulated {conditions}.", conditions=conditions))
    first_model = old.first_model or old.model
    return replace(old, first_model=first_model, notes=tuple(notes), whatif=None)


def program_and_chip(profile: Profile) -> tuple[Program, Chip]:
    """What is needed to simulate the profile again, with today's timing model."""
    if profile.program is None or profile.chip is None:
        raise InputError(
            Message(
                "{name} holds no instructions to time again: "
                "only `aicprof run` at --level instruction keeps them",
                name=profile.source.name,
            )
        )
    return profile.program, for_todays_model(profile.chip)


def simulate_changed(profile: Profile, options: WhatIfOptions) -> Profile:
    if profile.source.has_older_times:
        profile = replay(profile)
    scenario = _Scenario(profile)
    if options.chip:
        scenario.move_to(options.chip)
    if not options.needless_sync:
        scenario.drop_needless_sync()
    if not options.scalar_waits:
        scenario.drop_scalar_waits()
    for line in options.without:
        scenario.leave_out(Location.parse(line))
    if options.buffers is not None:
        scenario.set_buffers(options.buffers)
    if options.bypass_l2:
        scenario.bypass_l2()
    for part, factor in _speeds(options.speed).items():
        scenario.speed_up(part, factor)
    if not options.bank_conflicts:
        scenario.ignore_bank_conflicts()
    return scenario.simulated()


class _Scenario:
    """A what-if in the making. Each option applies a change, and adds a phrase to `conditions`."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.program, chip = program_and_chip(profile)
        self.editor = Editor(self.program, chip)
        self.conditions: list[Message] = []
        self.notes = list(profile.source.notes)

    def move_to(self, chip: Chip) -> None:
        old = self.editor.chip
        self.editor.chip = replace(chip, supposed=old.supposed)
        check_fit(self.program, self.editor.chip)
        self.notes = [
            *(note for note in self.notes if note not in old.notes),
            *chip.notes,
            Message(
                "The tiles and the number of blocks are those that the kernel chose on the {chip}.",
                chip=old.name,
            ),
        ]
        self.conditions.append(Message("on a {chip}", chip=chip.name))

    def drop_needless_sync(self) -> None:
        hazards = find_hazards(self.program, Lowering(self.program, self.editor.chip))
        needless = tuple(hazard for hazard in hazards if hazard.kind == "needless-sync")
        if not needless:
            self.conditions.append(Message("without needless barriers and flags, of which there are none"))
            return
        DropSync(needless).apply(self.editor)
        calls = (
            Message("{call} at {location}", call=hazard.sync, location=hazard.location) for hazard in needless
        )
        self.conditions.append(Message("without {calls}", calls=listed(dict.fromkeys(calls))))

    def drop_scalar_waits(self) -> None:
        try:
            KeepResultsInUb().apply(self.editor)
        except CannotSimulateError as error:
            raise InputError(
                Message("--no-scalar-waits changes nothing: {reason}", reason=error.message)
            ) from error
        self.conditions.append(Message("with no wait of the scalar unit for a Vector result"))

    def leave_out(self, location: Location) -> None:
        try:
            LeaveOut(location=location).apply(self.editor)
        except CannotSimulateError as error:
            raise InputError(
                Message("{reason}: give FILE:LINE as the report names it", reason=error.message)
            ) from error
        self.conditions.append(Message("without the work of {location}", location=location))

    def set_buffers(self, count: int) -> None:
        if count < 1:
            raise InputError(
                Message("a queue of {count} buffers holds nothing: give at least 1", count=count)
            )
        try:
            made = SetBuffers(count).apply(self.editor)
        except CannotSimulateError as error:
            raise InputError(
                counted(
                    "{count} buffer cannot be simulated: {reason}",
                    "{count} buffers cannot be simulated: {reason}",
                    count,
                    reason=error.message,
                )
            ) from error
        self.notes += [
            Message("The queues in {memory} keep their buffers, as {reason}.", memory=memory, reason=reason)
            for memory, reason in made.full
        ]
        self.conditions.append(
            counted("with {count} buffer in each queue", "with {count} buffers in each queue", count)
        )

    def bypass_l2(self) -> None:
        by_buffer = traffic_of(self.program, self.program.blocks)
        read_once = [buffer for buffer, traffic in by_buffer.items() if traffic.is_read_once]
        if not read_once:
            raise InputError(
                Message(
                    "L2 bypass cannot be simulated: it is for inputs that are read once, and there are none"
                )
            )
        change = BypassL2(frozenset(read_once), names(self.program, read_once))
        change.apply(self.editor)
        self.conditions.append(Message("with {names} read past L2", names=change.names))

    def speed_up(self, part: Part, factor: float) -> None:
        SpeedUp(part, factor).apply(self.editor)
        self.conditions.append(Message("with {part} at {factor:g} times its speed", part=part, factor=factor))

    def ignore_bank_conflicts(self) -> None:
        IgnoreBankConflicts().apply(self.editor)
        self.conditions.append(Message("without bank conflicts"))

    def simulated(self) -> Profile:
        if not self.conditions:
            raise InputError(
                Message(
                    "nothing to change: give --speed, --buffers, --no-bank-conflicts, --bypass-l2, "
                    "--no-needless-barriers, --no-scalar-waits, --without or --chip"
                )
            )
        profile, chip = self.profile, self.editor.chip
        duration_us = int(profile.launches.end_ps.max() - profile.launches.start_ps.min()) / PS_PER_US
        earlier = profile.source.whatif or WhatIf((), duration_us)
        whatif = replace(earlier, changes=(*earlier.changes, *self.conditions))
        source = replace(profile.source, chip=chip.name, notes=tuple(self.notes), whatif=whatif)
        return simulate_program(self.editor.program(), chip, source, profile.files)


def _speeds(given: Mapping[str, float]) -> dict[Part, float]:
    for name, factor in given.items():
        if name.upper() not in _PARTS:
            raise InputError(
                Message(
                    "there is no pipe or other part {name!r}: give one of {parts}",
                    name=name,
                    parts=listed(Part),
                )
            )
        if not (isfinite(factor) and 1 / _MOST_FACTOR <= factor <= _MOST_FACTOR):
            raise InputError(
                Message(
                    "{name}={factor:g} is not a valid speed: give a factor from {least:g} to {most}",
                    name=name,
                    factor=factor,
                    least=1 / _MOST_FACTOR,
                    most=_MOST_FACTOR,
                )
            )
    return {_PARTS[name.upper()]: float(factor) for name, factor in given.items()}


def check_fit(program: Program, chip: Chip) -> None:
    """Raises `InputError` if the program needs more memory than the chip has, or a call that it lacks."""
    try:
        Editor(program, chip).resize({})
        if chip.architecture.shares_cores and any(
            len(dict(launch.members)) > 1 for launch in program.launches
        ):
            raise CannotSimulateError(
                Message("the kernel mixes Cube and Vector cores, which are one core there")
            )
        for form in program.forms:
            if not chip.has(form):
                raise CannotSimulateError(
                    Message(
                        "it has no {op} of {variant} ({location})",
                        op=form.op,
                        variant=form.path or form.dtype,
                        location=form.location,
                    )
                )
    except CannotSimulateError as error:
        raise InputError(
            Message(
                "the trace cannot be simulated on the {chip}: {reason}. Run the kernel with --chip",
                chip=chip.name,
                reason=error.message,
            )
        ) from error
