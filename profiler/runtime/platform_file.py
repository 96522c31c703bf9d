"""The vendor's platform file of a chip, from which host code reads settings by section and key."""

from collections.abc import Mapping

from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import BLOCK_BYTES, CoreKind, Memory

_SIZE_KEYS = {
    "ub_size": Memory.UB,
    "l1_size": Memory.L1,
    "l0_a_size": Memory.L0A,
    "l0_b_size": Memory.L0B,
    "l0_c_size": Memory.L0C,
    "bt_size": Memory.BT,
    "fb0_size": Memory.FB,
}


def platform_setting(chip: Chip, section: str, key: str) -> str | None:
    """The value as the file has it, or None if aicprof does not know that setting."""
    if section == "AICoreSpec" and key in _SIZE_KEYS:
        return str(chip.memory(_SIZE_KEYS[key]).size_bytes)
    for sections in (_from_chip_file(chip), chip.architecture.platform_settings):
        if key in sections.get(section, {}):
            return str(sections[section][key])
    return None


def _from_chip_file(chip: Chip) -> Mapping[str, Mapping[str, object]]:
    return {
        "version": {"NpuArch": chip.architecture.npu_arch},
        "SoCInfo": {
            "ai_core_cnt": chip.core_count(CoreKind.CUBE),
            "cube_core_cnt": chip.core_count(CoreKind.CUBE),
            "vector_core_cnt": chip.core_count(CoreKind.VECTOR),
            "l2_size": chip.l2.size_bytes,
        },
        "AICoreSpec": {"cube_freq": round(chip.clock_mhz), "ubblock_size": BLOCK_BYTES},
    }
