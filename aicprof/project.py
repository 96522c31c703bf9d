"""The gates that a project keeps under `[tool.aicprof]` in its pyproject.toml."""

import re
import tomllib
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from aicprof.profiler.base.errors import InputError

Amount = Annotated[float, Meta(ge=0, lt=1e15)]


class Noise(Struct, rename="kebab", forbid_unknown_fields=True):
    percent: Amount
    absolute_us: Amount


class ProjectSettings(Struct, rename="kebab", forbid_unknown_fields=True):
    """`budgets_us` has the longest time that each kernel may take."""

    fail_if: tuple[str, ...] = ()
    budgets_us: dict[str, Amount] = {}
    noise: Noise | None = None
    ignore: tuple[str, ...] = ()

    @property
    def rules(self) -> tuple[str, ...]:
        return *self.fail_if, *(f"{kernel}:duration_us>{us:.12g}" for kernel, us in self.budgets_us.items())


class _Tools(Struct):
    aicprof: ProjectSettings = field(default_factory=ProjectSettings)


class _File(Struct):
    tool: _Tools = field(default_factory=_Tools)


def read_settings(path: Path | None) -> ProjectSettings:
    """With no path, of the nearest pyproject.toml from the working folder up, if that speaks of aicprof."""
    nearest = (folder / "pyproject.toml" for folder in (Path.cwd(), *Path.cwd().parents))
    if (chosen := path or next(filter(Path.is_file, nearest), None)) is None:
        return ProjectSettings()
    try:
        text = chosen.read_text("utf-8-sig", "replace")
        if path is None and not re.search(r"(?i)prof|fail.if|budgets.us", text):
            return ProjectSettings()
        document = tomllib.loads(text)
        if misplaced := next(_near_misses(document), None):
            raise InputError(
                f"{chosen}: aicprof does not read {misplaced}. Put the rules under [tool.aicprof]"
            )
        return msgspec.convert(document, _File).tool.aicprof
    except (OSError, ValueError, msgspec.MsgspecError) as error:
        raise InputError(f"{chosen} cannot be read ({error}): correct it, or give --no-config") from error


def _near_misses(document: dict[str, Any]) -> Iterator[str]:
    """Tables whose names are nearly `tool.aicprof`, and our keys outside any table."""

    def is_like(name: str, wanted: str) -> bool:
        return bool(get_close_matches(name.lower(), [wanted], cutoff=0.8))

    for outer, table in document.items():
        if is_like(outer, "fail-if") or is_like(outer, "budgets-us"):
            yield outer
        elif isinstance(table, dict) and (is_like(outer, "aicprof") or is_like(outer, "tool.aicprof")):
            yield f"[{outer}]"
        elif isinstance(table, dict) and is_like(outer, "tool"):
            inner = (name for name in table if is_like(name, "aicprof"))
            yield from (f"[{outer}.{name}]" for name in inner if (outer, name) != ("tool", "aicprof"))
