"""The switch that makes every stage work on every call of a kernel, and not once for a repeated stretch.

The results are the same either way. It is there to show that, and is read from the environment so that
child processes have it too.
"""

import contextlib
import os
from collections.abc import Iterator

_VARIABLE = "AICPROF_UNFOLD"


def is_unfolded() -> bool:
    return os.environ.get(_VARIABLE, "") not in ("", "0")


@contextlib.contextmanager
def unfolded() -> Iterator[None]:
    """Turns the switch on within it."""
    earlier = os.environ.get(_VARIABLE, "")
    os.environ[_VARIABLE] = "1"
    try:
        yield
    finally:
        os.environ[_VARIABLE] = earlier
