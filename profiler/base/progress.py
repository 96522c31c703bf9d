"""Long work says what it is doing. Only the command line listens."""

import contextlib
from collections.abc import Callable, Iterator

listeners: list[Callable[[str, int, int], None]] = []
_outer: list[str] = []


def show(what: str, done: int = 0, total: int = 0) -> None:
    for listener in listeners:
        listener(", ".join([*_outer, what]), done, total)


def clear() -> None:
    """Before anything else is printed."""
    for listener in listeners:
        listener("", 0, 0)


@contextlib.contextmanager
def doing(what: str) -> Iterator[None]:
    _outer.append(what)
    try:
        yield
    finally:
        _outer.pop()
