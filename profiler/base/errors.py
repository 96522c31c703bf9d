"""The two ways in which a command fails. Each carries the one message that a person sees."""

from collections.abc import Sequence


class Failure(Exception):
    """`location` is the user's line, where there is one."""

    def __init__(self, message: str, location: str = "") -> None:
        super().__init__(f"{location}: {message}" if location else message)
        self.message, self.location = message, location


class InputError(Failure):
    """The call or its input is bad. Exit status 2."""


class KernelError(Failure):
    """The kernel is at fault: a wrong result, an overflow, a deadlock. Exit status 1."""


def wrong_result(evidence: str, warnings: Sequence[str]) -> KernelError:
    """The warnings may say why."""
    return KernelError("\n".join([f"wrong result: {evidence}", *(f"warning: {each}" for each in warnings)]))
