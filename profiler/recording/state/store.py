"""Where a core keeps the state that decides what its calls record.

Queues, the ids of flags and the registers take their containers from the core's store, and put only immutable
values into them. The store here gives ordinary Python objects. Each front end has one of its own, with which
it can repeat a call without running it (cpp/process/recall/, python/repeating.py).

A name means the same on every core of a launch, and so must a value: a slot is kept as its number.
"""

import dataclasses
from collections.abc import Hashable, MutableMapping
from typing import Any, TypeVar

Record = TypeVar("Record")


class StateStore:
    def begin_block(self) -> None:
        """Forgets all. A block must ask for its containers again."""

    def mapping(self, name: Hashable) -> MutableMapping[Any, Any]:
        """An empty mapping. The order of its keys means nothing."""
        return {}

    def record(self, name: Hashable, kind: type[Record], **containers: object) -> Record:
        """A new instance of a dataclass. Its fields that have a default value are state."""
        return kind(**containers)

    def note(self, history: str, event: Hashable) -> None:
        """For state that is kept elsewhere: `history` names it, and `event` says how it has changed."""

    def depend_on(self, history: str) -> None:
        """Says that the current call reads such state."""


def defaults_of(kind: Any) -> dict[str, Hashable]:
    """The fields of a dataclass that are state, with their default values."""
    fields = dataclasses.fields(kind)
    return {field.name: field.default for field in fields if field.default is not dataclasses.MISSING}
