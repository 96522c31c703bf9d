"""What is to be built: the files, their purpose, and the macros that they are compiled with."""

import os
import re
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from aicprof.profiler.base.inputs import read_text
from aicprof.profiler.model.chip import Chip

SOURCES = (".asc", ".cpp", ".cc", ".cxx", ".cce")
HEADERS = (".h", ".hpp", ".hh")
_COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/")


class Purpose(Enum):
    """Of a `KERNEL`, only what its launch can reach is compiled. A `HOST` is an operator's host half."""

    PROGRAM = 0
    KERNEL = 1
    HOST = 2


class Sources(NamedTuple):
    """`headers` are files for names that are not in `include_dirs`. `macros` are NAME or NAME=VALUE.

    `absent_headers` are names that the files may include, and that no file has. They only save time: the
    compiler stops at the first header that it misses, so it would run once more for each.
    """

    files: tuple[Path, ...]
    include_dirs: tuple[Path, ...] = ()
    root: Path | None = None  # what files are named from, if not the first one's folder
    purpose: Purpose = Purpose.PROGRAM
    headers: tuple[tuple[str, Path], ...] = ()
    macros: tuple[str, ...] = ()
    absent_headers: tuple[str, ...] = ()

    def absolute(self) -> "Sources":
        """Returns the same sources, named in a way that does not depend on the working directory."""
        return self._replace(
            files=_absolute(self.files), include_dirs=_absolute(self.include_dirs), root=None
        )

    def macros_for(self, chip: Chip) -> tuple[str, ...]:
        """Returns the macros of a build: those that our headers read, the vendor's, and the user's."""
        npu_arch = chip.npu_arch or chip.lacks("npu_arch")
        ours = [f"AICPROF_{name}={value}" for name, value in _told_to_headers(chip).items()]
        ours.append(f"AICPROF_{self.purpose.name}")
        if self.purpose is Purpose.HOST:
            return (*ours, *self.macros)
        return (*ours, f"__NPU_ARCH__={npu_arch}", "__CCE__", *chip.architecture.kernel_macros, *self.macros)


def _absolute(paths: tuple[Path, ...]) -> tuple[Path, ...]:
    return tuple(Path(os.path.normpath(path.absolute())) for path in paths)


def _told_to_headers(chip: Chip) -> dict[str, str | int]:
    """Returns what our headers know of the chip and its architecture, each as C++ text."""
    architecture = chip.architecture
    soc = re.sub(r"\W", "", chip.name, flags=re.ASCII).upper()
    family = chip.soc_family.removeprefix("ascend").upper()
    return {
        "SOC_NAME": f'"Ascend{soc}"',
        "SOC_FAMILY": f'"Ascend{family}"',
        "PARENT_SOC_FAMILY": f'"{architecture.soc_family}"',
        "SOC_VERSION": architecture.soc_family.upper(),
        "NPU_ARCH": architecture.npu_arch,
        "SHARES_CORES": int(architecture.shares_cores),
        "TOTAL_UB_BYTES": architecture.total_ub_bytes,
        "TOTAL_L1_BYTES": architecture.total_l1_bytes,
        "HIDDEN_FROM_HOST_BYTES": architecture.hidden_from_host_bytes,
    }


def without_comments(text: str) -> str:
    """Returns the C++ text without its comments. Lines keep their numbers."""
    return _COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), text)


def code_in(file: Path) -> str:
    """Returns the file's text without its comments."""
    return without_comments(read_text(file))
