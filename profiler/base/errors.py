"""The two ways in which a command fails. Each carries the one message that a person sees."""

from collections.abc import Sequence

from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.base.messages import Message, located, on_lines


class Failure(Exception):
    """`location` is the user's line, where there is one. `text` is the message after that line."""

    def __init__(self, message: Message, location: Location = NOWHERE) -> None:
        super().__init__(message, location)
        self.message, self.location = message, location

    @property
    def text(self) -> Message:
        return located(self.location, self.message)

    def __str__(self) -> str:
        return str(self.text)


class InputError(Failure):
    """The call or its input is bad. Exit status 2."""


class KernelError(Failure):
    """The kernel is at fault: a wrong result, an overflow, a deadlock. Exit status 1."""


class ProgramFailed(KernelError):
    """The user's program, or its check, reported a failure by itself. What it printed may say why."""


def wrong_result(evidence: Message, warnings: Sequence[Message]) -> ProgramFailed:
    """The warnings may say why."""
    clues = (Message("warning: {message}", message=warning) for warning in warnings)
    return ProgramFailed(on_lines(Message("wrong result: {evidence}", evidence=evidence), *clues))
