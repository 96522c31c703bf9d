"""Brings the figures of a chip that was written for an older timing model up to today's.

There are two steps, as a trace needs them apart. `completed` only makes the figures readable, so they still
describe the times that the trace recorded. `refitted` makes them those that today's model is to simulate.
"""

from copy import deepcopy
from typing import Any

from aicprof.profiler.chips.old_values import COLD_OF_VERSION_2, OLD_RANGES, old_values
from aicprof.profiler.model.chip import MODEL

Figures = dict[str, Any]  # a chip file, as TOML or JSON gives it

# They chose between the rules of versions 1 and 2.
RETIRED = ("l2.starts_clean", "task.prologue_is_scalar")
# The figures, and the tables of them, that version 2 added.
_ADDED_IN_2 = (
    "scalar.operation_cycles",
    "scalar.call_cycles",
    "scalar.wake_cycles",
    "scalar.flag_cycles",
    "paths.gm_to_l1_nz.row_cycles",
    "paths.gm_to_l1_nz.missed_row_cycles",
    "lines.turns",
    "hbm.turnaround",
    "hbm.request_ns",
    "l2.write_wait",
    "task.cold",
)
# Those of version 3. Their defaults cost no time, which describes the older times.
_ADDED_IN_3 = (
    *(f"scalar.call_cycles.{name}" for name in ("tensor", "buffer", "request", "serve", "tile")),
    "vector.mask_cycles",
    "paths.ub_to_gm.unaligned_row_cycles",
    "paths.gm_to_l1.miss_cycles",
    "paths.gm_to_l1_nz.packed_row_cycles",
    "paths.gm_to_l1_nz.miss_cycles",
    "paths.gm_to_l1_nz.unaligned_block_cycles",
    "l2.read_wait",
    "l2.dirty_share",
    "task.fetch",
)
# A cold trace of version 2 has each cold cost added to the figure beside it.
_COLD_COSTS = {"start_ns": "start_ns", "prologue_ns": "prologue_ns", "per_core_ns": "per_peer_ns"}


def completed(old: Figures, builtin: Figures) -> Figures:
    """The figures without those that are retired, and with the built-in chip's for those that they lack."""
    figures = deepcopy(old)
    # Versions 1 and 2 did not give their number.
    figures.setdefault("model", 2 if value_at(figures, "lines.turns") else 1)
    for key in RETIRED:
        table, _, name = key.partition(".")
        if value_at(figures, key) is not None:
            del figures[table][name]
    if figures["model"] == 1:
        for key in _ADDED_IN_2:
            _fill(figures, builtin, key)
    if of_any_kind := value_at(figures, "ranges.any"):  # version 2 told no kinds of core apart
        figures["ranges"] = {"short": figures["ranges"].get("short", of_any_kind), "vector": of_any_kind}
    before_triton = {kind: factors for kind, factors in builtin["ranges"].items() if kind != "triton_mixed"}
    if figures.get("ranges") == before_triton:  # a copy of the built-in table, which has grown since
        figures["ranges"] = builtin["ranges"]
    return figures


def refitted(old: Figures, builtin: Figures) -> Figures:
    """Completed figures, with today's values in place of built-in ones that have been fitted again."""
    figures = deepcopy(old)
    if value_at(figures, "task.per_peer_ns"):
        _take_cold_costs_apart(figures["task"])
    for key, values in old_values(builtin["name"]).items():
        if value_at(figures, key) in values:
            _take(figures, builtin, key)
    for key in _ADDED_IN_3:
        _take(figures, builtin, key)
    if value_at(figures, "task.cold") not in (None, builtin["task"]["cold"]):
        del figures["task"]["fetch"]  # the user's own cold costs hold the wait for code
    if all(factors in OLD_RANGES for factors in map(tuple, figures.get("ranges", {}).values())):
        figures["ranges"] = builtin["ranges"]
    figures["fitted"] = figures.get("fitted") or builtin["fitted"]
    return figures | {"model": MODEL}


def value_at(figures: Figures, key: str) -> Any:
    """The value of a dotted key, or None."""
    value: Any = figures
    for name in key.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _fill(figures: Figures, builtin: Figures, key: str) -> None:
    """Gives the figure, or each figure of the table, the built-in value where it has none.

    Version 2 saved a figure that a chip lacked as 0 or null. A copy path that the chip lacks stays absent.
    """
    table_key, _, name = key.rpartition(".")
    table = value_at(figures, table_key)
    if not isinstance(table, dict):
        return
    if not table.get(name):
        table[name] = value_at(builtin, key)
    elif isinstance(table[name], dict):
        for inner in value_at(builtin, key):
            _fill(figures, builtin, f"{key}.{inner}")


def _take(figures: Figures, builtin: Figures, key: str) -> None:
    """Replaces the figure with the built-in chip's, if that has one."""
    table_key, _, name = key.rpartition(".")
    table = value_at(figures, table_key) if table_key else figures
    if isinstance(table, dict) and (value := value_at(builtin, key)) is not None:
        table[name] = value


def _take_cold_costs_apart(task: Figures) -> None:
    """Moves the cold costs that version 2 added to `task` back into `task.cold`.

    A kernel's first launch then starts as it did, and its later launches start warm.
    """
    if any(task["cold"].values()):
        return
    for name, holder in _COLD_COSTS.items():
        task["cold"][name] = min(COLD_OF_VERSION_2[name], task[holder])
        task[holder] -= task["cold"][name]
