"""Reads chip files. The built-in ones lie beside this module."""

import json
import re
import tomllib
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.inputs import as_text
from aicprof.profiler.chips.names import builtin_name
from aicprof.profiler.model.chip import Chip, CopyPath, PositiveInt, Rate
from aicprof.profiler.model.hardware import Pipe

DEFAULT_CHIP = "910b1"
UNCHECKED = "this chip has not been checked against measurements."
_OLD_MODEL = (
    "this chip file has only the figures of version 1 of the timing model. "
    "To use the newer ones, make it extend a built-in chip."
)
_LABELS = ("name", "description", "caveat")


def builtin_chips() -> dict[str, Path]:
    paths = sorted(Path(__file__).parent.glob("*.toml"), key=lambda path: ("_" in path.stem, path))
    return {path.stem: path for path in paths}


def chip_file(chip: str | Path) -> Path:
    """The file of a built-in chip, or the user's own."""
    builtin = builtin_chips()
    path = builtin.get(builtin_name(str(chip)) or "", Path(chip))
    if not path.is_file():
        raise InputError(f"no chip {str(chip)!r}: give one of {', '.join(builtin)}, or a chip file")
    return path


def load_chip(chip: str | Path = DEFAULT_CHIP) -> Chip:
    """A user's chip counts as unchecked, unless every figure that it gives is that of a built-in one."""
    path = chip_file(chip)
    try:
        figures = _figures(path)
        if path not in builtin_chips().values():
            figures["caveat"] = _caveat(path, figures)
            _check_entries(figures, _figures(builtin_chips()[DEFAULT_CHIP]))
        return msgspec.convert(figures, Chip)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {str(error).replace('$.', '')}") from error


def _caveat(path: Path, figures: dict[str, Any]) -> object:
    """Of a user's chip."""
    if isinstance(lines := figures.get("lines"), dict) and "turns" not in lines:
        return _OLD_MODEL
    for builtin in map(_figures, builtin_chips().values()):
        if _merged(builtin, _unlabelled(figures)) == builtin:
            return builtin["caveat"]
    own = _own(path)
    return own.get("caveat", UNCHECKED) if "fitted" in own else UNCHECKED


def changed_file(chip: str | Path, changes: dict[str, Any]) -> str:
    """The text of a chip file that is `chip` with these figures."""
    path = chip_file(chip)
    own = {"extends": path.stem} if path in builtin_chips().values() else _own(path)
    return "".join(f"{key} = {value}\n" for key, value in _flattened(_merged(own, changes)))


def _flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in table.items():
        key = prefix + (
            name if re.fullmatch(r"\w+", name, re.ASCII) else json.dumps(name, ensure_ascii=False)
        )
        if isinstance(value, dict):
            yield from _flattened(value, f"{key}.")
        else:
            yield key, json.dumps(value, ensure_ascii=False)


def _own(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8-sig"))


def _figures(path: Path) -> dict[str, Any]:
    """With `extends`, a file gives only what differs from a built-in chip."""
    own = _own(path)
    if (base := own.pop("extends", None)) is None:
        return own
    if (base_path := builtin_chips().get(str(base).lower())) is None:
        raise ValueError(f"`extends` is {base!r}: give one of {', '.join(builtin_chips())}")
    return _merged(_figures(base_path), {"name": as_text(path.stem), "description": f"{base}, changed"} | own)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merged(base[key], value)
        if isinstance(value, dict) and isinstance(base.get(key), dict)
        else value
        for key, value in changes.items()
    }


def _unlabelled(figures: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in figures.items() if key not in _LABELS}


def _check_entries(figures: dict[str, Any], known: dict[str, Any]) -> None:
    """Checks the tables whose keys are data. msgspec would take a misspelt key, and not name a bad one."""
    operations = known["vector"]["repeat_cycles"]
    variants = {
        *known["cube"]["fractal_cycles"],
        *(variant for each in operations.values() for variant in each),
    }
    tables: list[tuple[tuple[str, ...], Collection[str], Any]] = [
        (("paths",), known["paths"], CopyPath),
        (("scalar", "queue_depth"), [pipe.name for pipe in Pipe if pipe], PositiveInt),
        (("cube", "fractal_cycles"), variants, Rate),
        (("vector", "repeat_cycles"), operations, dict),
        *((("vector", "repeat_cycles", op), variants, Rate) for op in operations),
    ]
    for place, keys, kind in tables:
        table: Any = figures
        for part in place:
            table = table.get(part) if isinstance(table, dict) else None
        for key, value in table.items() if isinstance(table, dict) else ():
            name = ".".join((*place, key))
            if key not in keys:
                raise ValueError(
                    f"unknown key `{name}`: did you mean `{get_close_matches(key, keys, 1, 0)[0]}`?"
                )
            try:
                msgspec.convert(value, kind)
            except msgspec.ValidationError as error:
                raise ValueError(f"{error}, in `{name}`") from error
