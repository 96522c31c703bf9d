"""Less synchronisation: barriers and flags that order nothing go, and barriers on all pipes get narrower."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, listed, sentences, verbatim, with_and
from aicprof.profiler.edits.change import Change, ChangeAtLine, combined, distinct_lines
from aicprof.profiler.edits.drafts import EditedBlock, EditedCode
from aicprof.profiler.edits.editor import CannotSimulateError, Editor
from aicprof.profiler.hazards.finder import find_hazards
from aicprof.profiler.lowering.actions import Action
from aicprof.profiler.lowering.steps import Lowering
from aicprof.profiler.model.hardware import EVENT_IDS, CoreKind, Pipe
from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Block, Flag, Form

_MOST_NAMED = 2


class PipeOrder(NamedTuple):
    """`target` waits for `source`. That takes a flag, or a barrier on one pipe if they are the same."""

    source: Pipe
    target: Pipe

    @classmethod
    def of_event(cls, event: str) -> "PipeOrder":
        """From the name of a `HardEvent`, such as `MTE2_V`."""
        source, target = event.split("_")
        return cls(Pipe[source], Pipe[target])

    @property
    def words(self) -> Message:
        if self.source is self.target:
            return verbatim(f"PipeBarrier<PIPE_{self.source.name}>")
        return Message("a set and a wait of {event}", event=f"{self.source.name}_{self.target.name}")

    def forms(self, location: Location) -> list[Form]:
        if self.source is self.target:
            return [Form.of(Kind.PIPE_BARRIER, self.source, location=location)]
        flag = Flag(self.source, self.target, EVENT_IDS)
        return [
            Form.of(Kind.SET_FLAG, self.source, flag=flag, location=location),
            Form.of(Kind.WAIT_FLAG, self.target, flag=flag, location=location),
        ]


@dataclass(frozen=True)
class DropSync(Change):
    """Removes the barriers and waits that these `needless-sync` hazards name, and each wait's set."""

    needless: tuple[Hazard, ...]

    def apply(self, editor: Editor) -> Change:
        calls = {(hazard.location, hazard.sync) for hazard in self.needless}
        is_named = editor.where(lambda form: (form.location, Action(form, form.role).name) in calls)
        program = editor.program()
        lowering = Lowering(program, editor.chip)
        blocks = [block for index in editor.chosen for block in program.launches[index].blocks]
        groups: dict[tuple[CoreKind, EditedCode], tuple[Block, list[EditedBlock]]] = {}
        for draft, block in zip(editor.drafts, blocks, strict=True):
            if is_named[draft.listing.used].any():
                _, group = groups.setdefault((block.kind, draft.code), (block, []))
                group.append(draft)
        for block, group in groups.values():
            steps, is_dropped = lowering.steps(block), is_named[group[0].form]
            is_written = steps.action < len(program.forms)  # and not added by the compiler
            dropped_waits = is_dropped[steps.instruction] & (steps.partner >= 0) & is_written
            is_dropped[steps.instruction[steps.partner[dropped_waits]]] = True
            editor.keep(group, ~is_dropped)
        return self

    @property
    def words(self) -> Message:
        steps = [*dict.fromkeys(hazard.advice for hazard in self.needless)]
        if len(steps) <= _MOST_NAMED + 1:
            return sentences(*steps)
        rest = Message(
            "Do the same for {count} more: the JSON output lists them as needless-sync.",
            count=len(steps) - _MOST_NAMED,
        )
        return sentences(*steps[:_MOST_NAMED], rest)

    @property
    def lines(self) -> tuple[Location, ...]:
        return distinct_lines(hazard.location for hazard in self.needless)


@dataclass(frozen=True)
class NarrowBarrier(ChangeAtLine):
    """The barrier on all pipes at `location` keeps only these orders. With none, it is removed."""

    orders: tuple[PipeOrder, ...]

    def apply(self, editor: Editor) -> Change:
        forms = [form for order in self.orders for form in order.forms(self.location)]
        barriers = (
            form
            for form in editor.forms
            if form.kind is Kind.PIPE_BARRIER and form.pipe is None and form.location == self.location
        )
        editor.substitute(dict.fromkeys(barriers, forms))
        return self

    @property
    def words(self) -> Message:
        if not self.orders:
            return Message("Remove the barrier at {location}.", location=self.location)
        return Message(
            "Replace the barrier at {location} with {calls}.",
            location=self.location,
            calls=with_and(order.words for order in self.orders),
        )


@dataclass(frozen=True)
class ReduceSync(Change):
    """Drops what is `needless`, and narrows each of these `barriers` on all pipes as far as is safe.

    How far that is takes a search for races. So the change as made is a `DropSync` and some `NarrowBarrier`.
    """

    needless: tuple[Hazard, ...]
    barriers: tuple[Location, ...]

    def apply(self, editor: Editor) -> Change:
        made = [DropSync(self.needless).apply(editor)] if self.needless else []
        for location in self._needed_barriers:
            if narrowed := narrow_safely(editor, location):
                made.append(narrowed)
        if not made:
            raise CannotSimulateError(Message("no flag can replace the barrier"))
        return combined(made)

    @property
    def words(self) -> Message:
        dropped = DropSync(self.needless).words
        if not self._needed_barriers:
            return dropped
        narrowed = Message(
            "At {locations}, synchronise only the pipes that share data.",
            locations=listed(self._needed_barriers),
        )
        return sentences(dropped, narrowed)

    @property
    def lines(self) -> tuple[Location, ...]:
        return distinct_lines([*DropSync(self.needless).lines, *self.barriers])

    @property
    def _needed_barriers(self) -> Sequence[Location]:
        needless_lines = {hazard.location for hazard in self.needless}
        return [location for location in self.barriers if location not in needless_lines]


def narrow_safely(editor: Editor, location: Location) -> NarrowBarrier | None:
    """Narrows the barrier on all pipes at this line to the orders that the races without it ask for.

    Returns that change. Returns None, and changes nothing, if flags on that line cannot do the barrier's job.
    """
    known_races = races_of(editor)
    unchanged = [(draft.code, draft.addresses) for draft in editor.drafts]
    events: list[str] = []
    while True:
        change = NarrowBarrier(tuple(map(PipeOrder.of_event, events)), location=location)
        change.apply(editor)
        new_race = next((race for key, race in races_of(editor).items() if key not in known_races), None)
        if new_race is None:
            return change
        for draft, (code, addresses) in zip(editor.drafts, unchanged, strict=True):
            draft.code, draft.addresses = code, addresses
        if not new_race.sync or new_race.sync in events:
            return None
        events.append(new_race.sync)


def races_of(editor: Editor) -> dict[tuple[Location, Location, str], Hazard]:
    """The races of the program as it is now, by their two lines and the flag that they lack."""
    program = editor.program()
    hazards = find_hazards(program, Lowering(program, editor.chip), with_needless=False)
    races = (hazard for hazard in hazards if hazard.kind == "race")
    return {(race.location, race.other_location, race.sync): race for race in races}
