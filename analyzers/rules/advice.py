"""Advice that carries more than its text, and the phrases that several rules share."""

import re
from collections.abc import Sequence
from typing import Any, Self, TypeVar

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, listed, sentences

Marked = TypeVar("Marked", bound="MarkedMessage")


class MarkedMessage(Message):
    """A message whose class tells code what it says, so that nothing has to read its text."""

    def __new__(cls, message: Message) -> Self:
        return _marked(cls, str(message), vars(message))

    def __reduce__(self) -> tuple[Any, ...]:
        return _marked, (type(self), str(self), vars(self))


def _marked(kind: type[Marked], text: str, attributes: dict[str, Any]) -> Marked:
    message = str.__new__(kind, text)
    vars(message).update(attributes)
    return message


class NoAdvice(MarkedMessage):
    """It stands where a rule has no advice."""


class Advice(MarkedMessage):
    """Advice that a rule can also give on a measured kernel.

    That kernel may be someone else's, so the checklist gives the advice after a condition. `clause` is its
    wording in that place.
    """

    clause: Message

    def __new__(cls, sentence: Message, clause: Message) -> Self:
        return _marked(cls, str(sentence), vars(sentence) | {"clause": clause})

    def followed_by(self, *more: Message | None) -> "Advice":
        return Advice(sentences(self, *more), sentences(self.clause, *more))


def is_called(kernel: Kernel, name: str) -> bool:
    """Whether the source calls this function, outside a comment. Advice must then not ask for the call."""
    call = re.compile(rf"^(?:(?!//).)*\b{re.escape(name)}\s*[<(]", re.MULTILINE)
    return any(name in text and call.search(text) for text in kernel.profile.files.values())


def do_the_same_at(locations: Sequence[Location]) -> Message | None:
    return Message("Do the same at {locations}.", locations=listed(locations)) if locations else None
