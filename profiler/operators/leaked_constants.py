"""Constants that CANN's headers leave in the global namespace, and that some kernels rely on.

Other kernels declare the same names themselves, so our headers cannot have them.
"""

from aicprof.profiler.cpp.rewriting.tokens import Unit

# Each is a uint32_t.
_CONSTANTS = {
    **dict(zip(("TWO", "THREE", "FOUR", "FIVE", "SIX", "SEVEN", "EIGHT", "NINE"), range(2, 10), strict=True)),
    "TWELVE": 12,
    "SIXTEEN": 16,
    "THIRTY_TWO": 32,
    "FORTYEIGHT": 48,
    "BUF_LIST_SIZE": 2,
    "MRG_MAX_ARRAY_SIZE": 15,
    "MRGSORT_VALID_QUEUE": 4,
    "MRGSORT_VALID_TWO": 2,
    "TOPK_INNER_ALIGN_LEN": 32,
}


def leaked_into(unit: Unit) -> list[str]:
    """The declarations of those that the source uses and declares nowhere."""
    return [
        f"constexpr uint32_t {name} = {value};"
        for name, value in _CONSTANTS.items()
        if name in unit.words and not any(_is_declared_at(unit, at) for at in unit.indices_of(name))
    ]


def _is_declared_at(unit: Unit, index: int) -> bool:
    is_assigned = unit.has(index + 1, "=") and not unit.has(index + 1, "=", "=")
    return is_assigned or unit.has(index + 1, "{")
