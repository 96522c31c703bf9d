"""The figures that a calibration may change."""

import functools
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from aicprof.profiler.model.chip import CallCycles, Chip, CodeBytes
from aicprof.profiler.model.scalar_work import CLASSES

# By its key in a chip file: by what factor a figure may plausibly be off.
FIGURES = {
    **{f"scalar.operation_cycles.{name}": 1.7 for name in (*CLASSES, "read", "write", "turnaround")},
    **{f"scalar.call_cycles.{name}": 2.5 for name in CallCycles.__struct_fields__},
    "scalar.issue_cycles": 1.5,
    "scalar.access_cycles": 1.5,
    "scalar.cache_miss_ns": 1.5,
    "scalar.barrier_cycles": 1.5,
    "scalar.wake_cycles": 2.0,
    "scalar.flag_cycles": 2.5,
    "vector.mask_cycles": 2.5,
    **{f"task.{when}{name}_ns": 2.0 for when in ("", "cold.") for name in ("start", "per_core", "prologue")},
    "task.cross_core_ns": 2.0,
    "task.fetch.kib_ns": 2.0,
    "task.fetch.peer_kib_ns": 2.0,
    "task.fetch.mixed_ns": 2.5,
    "task.fetch.from_l2": 1.5,
    **{f"task.fetch.code_bytes.{name}": 1.8 for name in CodeBytes.__struct_fields__},
    **{f"paths.{path}.latency_ns": 1.3 for path in ("gm_to_ub", "ub_to_gm")},
    **{f"paths.{path}.bytes_per_cycle": 1.3 for path in ("gm_to_ub", "ub_to_gm", "gm_to_l1_nz", "l0c_to_gm")},
    "paths.ub_to_gm.unaligned_row_cycles": 1.5,
    "paths.gm_to_l1.miss_cycles": 1.6,
    "paths.gm_to_l1_nz.miss_cycles": 1.4,
    "lines.miss_cycles": 1.3,
    "lines.turn_cycles": 1.3,
    "lines.turns.read_cycles": 1.5,
    "lines.turns.write_cycles": 1.5,
    "hbm.reached_gb_s": 1.3,
    "hbm.latency_ns": 1.5,
    "hbm.turnaround": 1.3,
    "l2.gb_s": 1.3,
    "l2.read_wait": 2.0,
    "l2.write_wait": 1.5,
    "l2.dirty_share": 1.5,
}


def _part(whole: Any, key: str) -> Any:
    """A field of a struct or an entry of a dict. None if it, or the whole, is absent."""
    return whole.get(key) if isinstance(whole, dict) else whole and getattr(whole, key)


def value_of(chip: Chip, name: str) -> float:
    """The figure with this key, or 0 where the chip lacks it."""
    value: Any = functools.reduce(_part, name.split("."), chip)
    return float(value or 0)


def scaled(chip: Chip, factors: Mapping[str, float]) -> Chip:
    """The chip with each figure multiplied by its factor."""

    def changed(whole: Any, keys: list[str], factor: float) -> Any:
        if not keys:
            return whole * factor
        part = {keys[0]: changed(_part(whole, keys[0]), keys[1:], factor)}
        return whole | part if isinstance(whole, dict) else replace(whole, **part)

    for name, factor in factors.items():
        chip = changed(chip, name.split("."), float(factor))
    return chip
