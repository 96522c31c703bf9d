"""Tells the hazards that a patch brings from those of the original, whose lines it may have moved."""

from collections.abc import Hashable, Iterator, Mapping
from pathlib import PurePosixPath

from msgspec.structs import replace

from aicprof.analyzers.patch import line_changes
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, restored
from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.model.profile import Profile


class LineOrigins:
    """`texts` has each changed file before and after, by the name that locations use."""

    def __init__(self, texts: Mapping[str, tuple[str, str]]) -> None:
        self._changes = {name: line_changes(before, after) for name, (before, after) in texts.items()}

    def of(self, location: Location) -> Location:
        """Where a line was before. One that was added has no line."""
        shift = 0
        for old, new in self._changes.get(location.file, ()):
            if location.line - 1 in new:
                within = min(location.line - 1 - new.start, len(old) - 1)
                return Location(location.file, old.start + within + 1 if old else 0)
            if location.line > new.stop:
                shift = old.stop - new.stop
        return Location(location.file, location.line + shift)

    def message(self, message: Message) -> Message:
        """The message, with each line that it names where that was before."""

        def moved(field: str) -> str:
            if isinstance(field, Message):
                return self.message(field)
            location = Location.parse(field)
            return self.of(location) if location.line else field

        fields = {name: moved(field) for name, field in message.fields.items()}
        if fields == message.fields:
            return message
        return restored(message.template, message.plural, message.number, fields)

    def identity(self, hazard: Hazard) -> Hashable:
        """A file of aicprof's own has another path from the copy, so only a file's name counts."""
        lines = map(self.of, (hazard.location, hazard.other_location))
        return hazard.kind, frozenset((PurePosixPath(line.file).name, line.line) for line in lines)


UNMOVED = LineOrigins({})


def new_faults(before: Profile, after: Profile, origins: LineOrigins) -> Iterator[Message]:
    """The errors, the warnings and the remarks on a line that only the run `after` has."""
    known = {UNMOVED.identity(hazard) for hazard in before.hazards or ()}
    for hazard in after.hazards or ():
        if hazard.severity != "note" and origins.identity(hazard) not in known:
            yield Message(
                "{location}: {kind}: {message}",
                location=hazard.location,
                kind=hazard.kind,
                message=hazard.message,
            )
    known_remarks = {*map(_wording, before.source.notes)}
    for note in after.source.notes:
        if "location" in note.fields and _wording(note) not in known_remarks:
            yield note


def _wording(message: Message) -> Hashable:
    """The message without its names and figures."""
    inner = (field for field in message.fields.values() if isinstance(field, Message))
    return message.template, *map(_wording, inner)


def silenced_as(before: Profile, after: Profile, origins: LineOrigins) -> Profile:
    """The run `after`, in which the hazards that the user ignores are silenced on their new lines."""
    ignored = {UNMOVED.identity(hazard) for hazard in before.hazards or () if hazard.silenced}
    hazards = (
        replace(hazard, silenced=origins.identity(hazard) in ignored) for hazard in after.hazards or ()
    )
    return replace(after, hazards=tuple(hazards))
