"""The gates that a project keeps under `[tool.aicprof]` in its pyproject.toml."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field

from aicprof.profiler.errors import InputError

Amount = Annotated[float, Meta(ge=0, lt=1e15)]


class Noise(Struct, rename="kebab", forbid_unknown_fields=True):
    percent: Amount
    absolute_us: Amount


class Settings(Struct, rename="kebab", forbid_unknown_fields=True):
    """`budgets_us` has the longest time that each kernel may take."""

    fail_if: tuple[str, ...] = ()
    budgets_us: dict[str, Amount] = {}
    noise: Noise | None = None

    @property
    def rules(self) -> tuple[str, ...]:
        return *self.fail_if, *(f"{kernel}:duration_us>{us:.12g}" for kernel, us in self.budgets_us.items())


class _Tools(Struct):
    aicprof: Settings = field(default_factory=Settings)


class _File(Struct):
    tool: _Tools = field(default_factory=_Tools)


def read_settings(path: Path | None) -> Settings:
    """With no path, of the nearest pyproject.toml from the working folder up, if that speaks of aicprof."""
    nearest = (folder / "pyproject.toml" for folder in (Path.cwd(), *Path.cwd().parents))
    if (chosen := path or next(filter(Path.is_file, nearest), None)) is None:
        return Settings()
    try:
        text = chosen.read_text("utf-8-sig", "replace")
        return msgspec.toml.decode(text, type=_File).tool.aicprof if path or "aicprof" in text else Settings()
    except (OSError, msgspec.MsgspecError) as error:
        raise InputError(f"{chosen} cannot be read ({error}): mend it, or give --no-config") from error
