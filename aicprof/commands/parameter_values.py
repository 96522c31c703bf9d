"""Reads the values that `-D`, `--vary` and `--for` give to a kernel's parameters."""

import re
from collections.abc import Sequence

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message

_LONGEST_RANGE = 1_000_000
_RANGE = re.compile(r"(?P<low>\d+)\.\.(?P<high>\d+)(?::(?P<times>x?)(?P<step>\d+))?")
_WHOLE_NUMBER = re.compile(r"-?(0|[1-9]\d*)")


def defined_values(defines: Sequence[str], is_cpp: bool) -> dict[str, str]:
    """The value of each `-D NAME=VALUE`. For C++, a name alone is 1, as for a compiler."""
    values = {}
    for define in defines:
        name, has_value, value = define.partition("=")
        if not has_value and not is_cpp:
            raise InputError(Message("-D {name} has no value: write -D {name}=VALUE", name=name))
        values[name.strip()] = value if has_value else "1"
    return values


def swept_values(options: Sequence[str]) -> dict[str, list[object]]:
    """The values of each `NAME=A,B,C`, with ranges expanded and with none twice."""
    values: dict[str, list[object]] = {}
    for option in options:
        name, _, items = option.partition("=")
        name, texts = name.strip(), _split(items)
        if not name or not all(texts) or name in values:
            raise InputError(
                Message("{option} is not a list of values for a new name: write NAME=A,B,C", option=option)
            )
        values[name] = [*dict.fromkeys(value for text in texts for value in _expanded(text))]
    return values


def _split(items: str) -> list[str]:
    """At each comma that is not in brackets, as that of `cdiv(n, BLOCK)` is."""
    texts: list[str] = []
    for piece in items.split(","):
        if texts and texts[-1].count("(") > texts[-1].count(")"):
            texts[-1] += f",{piece}"
        else:
            texts.append(piece)
    return [text.strip() for text in texts]


def _expanded(text: str) -> Sequence[object]:
    """The values of a range, or else the one value. Whole numbers are numbers, as JSON output shows them."""
    match = _RANGE.fullmatch(text)
    if not match:
        return [int(text) if _WHOLE_NUMBER.fullmatch(text) else text]
    low, high, step = int(match["low"]), int(match["high"]), int(match["step"] or 1)
    multiplies = bool(match["times"])
    grows = (step > 1 and low > 0) if multiplies else step > 0
    if low > high or not grows:
        raise InputError(
            Message(
                "{range} is not a range that ends: write, for one, 256..4096:256 or 256..4096:x2", range=text
            )
        )
    if multiplies:
        return [low * step**power for power in range(high.bit_length()) if low * step**power <= high]
    if (high - low) // step > _LONGEST_RANGE:
        raise InputError(
            Message(
                "{range} has over {most:,} values: give it a step, as in {low}..{high}:512",
                range=text,
                most=_LONGEST_RANGE,
                low=low,
                high=high,
            )
        )
    return range(low, high + 1, step)
