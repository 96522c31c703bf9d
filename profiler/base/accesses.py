"""The log of the paths that a case of a suite uses. Without a suite there is none, and these do nothing."""

import contextlib
import os
from collections.abc import Iterator
from enum import StrEnum

LOG_VARIABLE = "AICPROF_ACCESSES"


class FileAccess(StrEnum):
    """The first letter of an entry. suites/accesses.cpp writes all but the last two."""

    READ = "r"
    PROBE = "p"  # a test for a file, which may be absent
    WRITE = "w"
    APPEND = "a"
    LIST = "l"
    LINK = "k"
    UNKNOWN = "?"  # the C library opened files that the log does not have
    SEARCH = "s"  # FOLDER/NAME: for the C++ files anywhere below a folder that have this name in their path
    IMPORT = "i"  # the listing of this folder was only for Python's imports


def note(access: FileAccess, path: str | os.PathLike[str]) -> None:
    if log := os.environ.get(LOG_VARIABLE):
        with open(log, "ab") as file:  # noqa: PTH123
            file.write(os.fsencode(f"{access}{os.fspath(path)}\0"))


@contextlib.contextmanager
def logged_in(log: str) -> Iterator[None]:
    earlier = os.environ.get(LOG_VARIABLE, "")
    os.environ[LOG_VARIABLE] = log
    try:
        yield
    finally:
        os.environ[LOG_VARIABLE] = earlier


def unlogged() -> contextlib.AbstractContextManager[None]:
    """For a search, which notes what it looks for. A new file of another name then changes nothing."""
    return logged_in("") if os.environ.get(LOG_VARIABLE) else contextlib.nullcontext()
