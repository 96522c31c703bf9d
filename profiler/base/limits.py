"""How much input is taken on. Past a limit comes a quick refusal, and not a machine that swaps."""

import os
from typing import NamedTuple

from aicprof.profiler.base.errors import InputError


class Limit(NamedTuple):
    """The environment variable raises it."""

    variable: str
    default: int
    unit: str

    @property
    def value(self) -> int:
        given = os.environ.get(self.variable, str(self.default))
        if not given.isdecimal():
            raise InputError(f"{self.variable} is {given!r}: give a whole number of {self.unit}")
        return int(given)

    def check(self, amount: float, what: object) -> None:
        if amount > self.value:
            raise InputError(
                f"{what} has over {self.value:,} {self.unit}: if this machine has the memory for it, "
                f"raise {self.variable}"
            )


FILE_SIZE = Limit("AICPROF_MAX_FILE_MIB", 4096, "MiB")  # unpacked
INSTRUCTIONS = Limit("AICPROF_MAX_INSTRUCTIONS", 30_000_000, "instructions")  # of one run
ARCHIVE_FILES = Limit("AICPROF_MAX_ARCHIVE_FILES", 1_000_000, "files")
