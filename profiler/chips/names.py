"""The names that people give to chips: those of SoCs, of their families, and of architectures."""

import re

# A SoC with no file of its own takes that of one with the same cores, clock and L2.
_NAMES = {
    "910b1": r"910b1?|a2|dav-?(2201|c220(-cube|-vec)?)",
    "910b2": r"910b2c?|910_938[12]",
    "910b3": r"910b3|910_9372",
    "910b4": r"910b4",
    "910_93": r"910_93(9[12])?|a3|910c",
    "910_9362": r"910_936[23]|910b4[-_]1",
    "310b": r"310b[1-4]?|dav-?(3002|m300)",
}


def builtin_name(name: str) -> str | None:
    short = name.lower().removeprefix("ascend").removeprefix("atlas").strip()
    return next((builtin for builtin, names in _NAMES.items() if re.fullmatch(names, short)), None)
