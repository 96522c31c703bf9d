"""The values that built-in chips had in versions 1 and 2 of the timing model, and no longer have.

Any other value in an old file is the user's own.
"""

from typing import Any

COLD_OF_VERSION_2 = {"start_ns": 418, "per_core_ns": 62.3, "prologue_ns": 897}
OLD_RANGES = ((0.76, 1.54), (0.72, 1.28), (0.67, 2.2))

_OF_ALL_CHIPS: dict[str, tuple[Any, ...]] = {
    "scalar.issue_cycles": (2.2,),
    "scalar.cache_bytes": (16384,),
    "scalar.cache_miss_ns": (180, 173),
    "scalar.barrier_cycles": (2.4,),
    "scalar.wake_cycles": (43.3,),
    "scalar.flag_cycles": (14.2,),
    "scalar.call_cycles.queue": (13,),
    "scalar.call_cycles.copy": (2.92,),
    "scalar.call_cycles.vector": (3.37,),
    "scalar.operation_cycles.integer": (0.459,),
    "scalar.operation_cycles.divide": (25.5,),
    "scalar.operation_cycles.float": (2.55,),
    "scalar.operation_cycles.compare": (13.1,),
    "scalar.operation_cycles.load": (2.91,),
    "scalar.operation_cycles.branch": (1.41,),
    "scalar.operation_cycles.read": (4.23,),
    "scalar.operation_cycles.turnaround": (16.2,),
    "vector.orders_itself": (None, False),
    "vector.latency_cycles": (22,),
    "vector.repeat_cycles.Div.float": (2,),
    "paths.gm_to_ub.bytes_per_cycle": (126, 105),
    "paths.gm_to_ub.latency_ns": (107, 102),
    "paths.ub_to_gm.bytes_per_cycle": (64, 122),
    "paths.ub_to_gm.latency_ns": (90, 127),
    "paths.gm_to_l1_nz.bytes_per_cycle": (86,),
    "paths.gm_to_l1_nz.latency_ns": (225,),
    "paths.l0c_to_gm.bytes_per_cycle": (116,),
    "lines.miss_cycles": (11.3,),
    "lines.turn_cycles": (12, 15),
    "lines.turns.read_cycles": (38.9,),
    "lines.turns.write_cycles": (78.4,),
    "l2.gb_s": (5200,),
    "l2.write_wait": (0.35,),
    "hbm.reached_gb_s": (1470,),
    "hbm.latency_ns": (75, 113),
    "hbm.turnaround": (0.65,),
    "task.start_ns": (500, 399),
    "task.per_core_ns": (120, 43.9),
    "task.prologue_ns": (650, 599),
    "task.cross_core_ns": (200,),
    **{f"task.cold.{name}": (value,) for name, value in COLD_OF_VERSION_2.items()},
}
_OF_ONE_CHIP: dict[str, dict[str, tuple[Any, ...]]] = {
    "910b2": {"l2.gb_s": (5060,), "hbm.reached_gb_s": (1430,)},
    "910b3": {"l2.gb_s": (4220,), "hbm.reached_gb_s": (1430,)},
    "910b4": {"l2.gb_s": (3860,), "hbm.reached_gb_s": (650, 745)},
    "910_9362": {"l2.gb_s": (3510,), "hbm.reached_gb_s": (1430,)},
    "310b": {
        "clock_mhz": (1250,),
        "scalar.call_cycles.queue": (10.6,),
        "scalar.call_cycles.copy": (2.88,),
        "scalar.call_cycles.vector": (3.26,),
        "scalar.operation_cycles.integer": (0.421,),
        "scalar.operation_cycles.multiply": (1.35,),
        "scalar.operation_cycles.divide": (34.8,),
        "scalar.operation_cycles.float": (3.99,),
        "scalar.operation_cycles.load": (1.95,),
        "scalar.operation_cycles.branch": (1.29,),
        "scalar.operation_cycles.read": (2.29,),
        "scalar.operation_cycles.write": (1.27,),
        "scalar.operation_cycles.turnaround": (7.98,),
        "paths.gm_to_ub.latency_ns": (107, 594),
        "paths.ub_to_gm.latency_ns": (90, 341),
        "task.start_ns": (12000,),
        "task.prologue_ns": (650, 6890),
    },
}


def old_values(chip: str) -> dict[str, tuple[Any, ...]]:
    """The old values of each figure of this built-in chip, by the figure's key."""
    return _OF_ALL_CHIPS | _OF_ONE_CHIP.get(chip, {})
