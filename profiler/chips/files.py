"""Reads and writes chip files. The built-in ones lie beside this module.

A file gives every figure of a `Chip`, or `extends` a built-in chip and gives only those that differ.
"""

import tomllib
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec
import tomli_w
from msgspec.structs import replace

from aicprof.profiler.base.errors import Failure, InputError
from aicprof.profiler.base.inputs import read_text
from aicprof.profiler.base.messages import Message, as_text, listed, sentences, verbatim
from aicprof.profiler.chips.migration import RETIRED, Figures, completed, refitted, value_at
from aicprof.profiler.chips.names import builtin_name
from aicprof.profiler.model.chip import MODEL, Chip, CopyPath, PositiveInt, Rate
from aicprof.profiler.model.hardware import Pipe

DEFAULT_CHIP = "910b1"
_UNCHECKED = Message("this chip has not been checked against measurements.")
_LABELS = ("name", "description", "caveat", "fitted", "ranges")  # the keys that are no figures
_WITHOUT_RANGE = ("triton",)  # kinds of launch for which only a calibrated chip has one


class _BadFile(Failure):
    """What is wrong in a chip file. `load_chip` adds the file's name."""


def builtin_chips() -> dict[str, Path]:
    """The file of each built-in chip, by its name."""
    paths = sorted(Path(__file__).parent.glob("*.toml"), key=lambda path: ("_" in path.stem, path))
    return {path.stem: path for path in paths}


def chip_file(chip: str | Path) -> Path:
    """The file of a built-in chip, or the user's own."""
    builtin = builtin_chips()
    path = builtin.get(builtin_name(str(chip)) or "", Path(chip))
    if not path.is_file():
        raise InputError(
            Message(
                "no chip {chip!r}: give one of {names}, or a chip file", chip=str(chip), names=listed(builtin)
            )
        )
    return path


def load_chip(chip: str | Path = DEFAULT_CHIP) -> Chip:
    """The chip of this name, or of this file. Raises `InputError` if there is none, or its file is bad."""
    path = chip_file(chip)
    try:
        loaded = msgspec.convert(_figures(path), Chip) if _is_builtin(path) else _users_chip(path)
        _check_architecture(loaded)
    except (_BadFile, OSError, ValueError, msgspec.ValidationError) as error:
        problem = error.message if isinstance(error, _BadFile) else _in_keys(error)
        raise InputError(Message("{path}: {problem}", path=path, problem=problem)) from error
    return loaded


def changed_file(chip: str | Path, changes: Figures) -> str:
    """The text of a chip file that is `chip` with these figures."""
    path = chip_file(chip)
    if _is_builtin(path):
        base = {"extends": path.stem}
    else:
        builtin = _nearest_builtin(given := _figures(path))
        figures = completed(given, builtin)
        base = _as_written(path) if figures["model"] == MODEL else refitted(figures, builtin)
    return tomli_w.dumps(_merged(base | {"model": MODEL}, changes))


def readable_figures(saved: Figures) -> Figures:
    """The figures that a trace of any release saved, with their values kept and the newer ones added."""
    return completed(saved, _nearest_builtin(saved))


def for_todays_model(chip: Chip) -> Chip:
    """The chip of a trace, as today's timing model simulates it."""
    if chip.model >= MODEL:
        return chip
    figures = msgspec.to_builtins(chip, enc_hook=str)  # the caveat may be a message
    return msgspec.convert(refitted(figures, _nearest_builtin(figures)), Chip)


def _is_builtin(path: Path) -> bool:
    return path in builtin_chips().values()


def _as_written(path: Path) -> Figures:
    return tomllib.loads(read_text(path))


def _figures(path: Path) -> Figures:
    """The file's figures, and those of the chip that it extends."""
    own = _as_written(path)
    base = own.pop("extends", None)
    if base is None:
        return own
    builtin = builtin_chips()
    base_path = builtin.get(str(base).lower())
    if base_path is None:
        raise _BadFile(
            Message("`extends` is {base!r}: give one of {names}", base=base, names=listed(builtin))
        )
    labels = {"name": as_text(path.stem), "description": f"{base}, changed"}
    inherited = _figures(base_path)
    inherited["fitted"] = {key: fit for key, fit in inherited["fitted"].items() if value_at(own, key) is None}
    if "fitted" in own and not _is_builtin(path):  # version 2 wrote no number into a calibrated file
        inherited["model"] = 2
    return _merged(inherited, labels | own)


def _merged(base: Figures, changes: Figures) -> Figures:
    """`base` with these changes. A table that both have is merged in turn, but `ranges` is replaced whole."""
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict) and key != "ranges":
            merged[key] = _merged(base[key], value)
        else:
            merged[key] = value
    return merged


def _nearest_builtin(figures: Figures) -> Figures:
    """The built-in chip that these figures were copied from or extend, or else the default one."""
    builtin = builtin_chips()
    extended, _, _ = str(figures.get("description")).partition(",")
    names = str(figures.get("name")), extended.lower(), DEFAULT_CHIP
    return _figures(next(builtin[name] for name in names if name in builtin))


def _users_chip(path: Path) -> Chip:
    """The chip of a user's file for today's timing model, with a caveat that says what was changed."""
    given, own = _figures(path), _as_written(path)
    builtin = _nearest_builtin(given)
    figures = completed(given, builtin)
    version = figures["model"]
    if version in range(1, MODEL):
        figures = refitted(figures, builtin)
    elif version != MODEL:
        raise _BadFile(
            Message(
                "`model` is {version!r}, and this aicprof has version {latest} of the timing model",
                version=version,
                latest=MODEL,
            )
        )
    _check_entries(figures)
    if alike := _builtin_alike(figures):
        caveat = alike["caveat"]
    else:
        caveat = _caveat_of_changed(own)
        if figures.get("ranges") == builtin["ranges"]:  # they do not hold for other figures
            figures["ranges"] = {}
    chip = msgspec.convert(figures | {"caveat": caveat}, Chip)

    turned_off = [key for key in RETIRED if value_at(given, key) is False]
    notes = [Message("`{key}` has no effect any more.", key=key) for key in turned_off]
    if version != MODEL:
        notes.append(_migration_note(version, builtin["name"], follows_caveat=bool(chip.caveat)))
    return replace(chip, caveat=sentences(chip.caveat_message, *notes)) if notes else chip


def _builtin_alike(figures: Figures) -> Figures | None:
    """The built-in chip that has all of these figures, if there is one."""
    unlabelled = {key: value for key, value in figures.items() if key not in _LABELS}
    builtins = map(_figures, builtin_chips().values())
    alike = [builtin for builtin in builtins if _merged(builtin, unlabelled) == builtin]
    return min(alike, key=lambda builtin: builtin["ranges"] != figures.get("ranges"), default=None)


def _caveat_of_changed(own: Figures) -> str:
    """A chip with figures of the user's counts as unchecked, unless it was calibrated."""
    is_copied = any(own.get("caveat") == _figures(path)["caveat"] for path in builtin_chips().values())
    return str(own["caveat"]) if "fitted" in own and "caveat" in own and not is_copied else _UNCHECKED


def _migration_note(version: int, builtin: str, follows_caveat: bool) -> Message:
    """A caveat comes after the chip's name and a colon, so its first sentence starts in lower case."""
    if follows_caveat:
        age = Message(
            "This chip file was written for version {version} of the timing model, "
            "and is simulated with today's.",
            version=version,
        )
    else:
        age = Message(
            "this chip file was written for version {version} of the timing model, "
            "and is simulated with today's.",
            version=version,
        )
    advice = Message(
        "Where it lacks a figure, or has an old built-in value, the figure of the {chip} is used. "
        "To drop this note, make it extend a built-in chip and give only your own figures.",
        chip=builtin,
    )
    return sentences(age, advice)


def _check_architecture(chip: Chip) -> None:
    """The architecture must be known, and the keys that repeat its rules must agree with it."""
    try:
        architecture = chip.architecture
        if chip.cores.shared != architecture.shares_cores:
            key = "cores.shared"
        elif chip.vector.orders_itself and not architecture.vector_orders_itself:  # a file may leave it out
            key = "vector.orders_itself"
        else:
            return
    except InputError as error:
        raise _BadFile(error.message) from error
    raise _BadFile(
        Message(
            "`{key}` contradicts the architecture {npu_arch}: change it, or give another `npu_arch`",
            key=key,
            npu_arch=architecture.npu_arch,
        )
    )


def _check_entries(figures: Figures) -> None:
    """Checks the tables whose keys are data. msgspec would take a misspelt key, and not name a bad one."""
    known = _figures(builtin_chips()[DEFAULT_CHIP])
    operations = known["vector"]["repeat_cycles"]
    element_types = {*known["cube"]["fractal_cycles"]}.union(*operations.values())
    queued_pipes = [pipe.name for pipe in Pipe if pipe is not Pipe.S]
    _check_table(figures, "ranges", [*known["ranges"], *_WITHOUT_RANGE], tuple[Rate, Rate])
    _check_table(figures, "paths", known["paths"], CopyPath)
    _check_table(figures, "scalar.queue_depth", queued_pipes, PositiveInt)
    _check_table(figures, "cube.fractal_cycles", element_types, Rate)
    _check_table(figures, "vector.repeat_cycles", operations, dict)
    for operation in operations:
        _check_table(figures, f"vector.repeat_cycles.{operation}", element_types, Rate)


def _check_table(figures: Figures, table_key: str, names: Collection[str], value_type: Any) -> None:
    table = value_at(figures, table_key)
    if not isinstance(table, dict):  # msgspec reports that
        return
    for name, value in table.items():
        key = f"{table_key}.{name}"
        if name not in names:
            (nearest,) = get_close_matches(name, names, n=1, cutoff=0)
            raise _BadFile(
                Message("unknown key `{key}`: did you mean `{nearest}`?", key=key, nearest=nearest)
            )
        try:
            msgspec.convert(value, value_type)
        except msgspec.ValidationError as error:
            raise _BadFile(Message("{problem}, in `{key}`", problem=_in_keys(error), key=key)) from error


def _in_keys(error: Exception) -> Message:
    """A library's error, with msgspec's paths such as `$.hbm.latency_ns` written as the file's keys."""
    return verbatim(str(error).replace("$.", ""))
