"""Other shapes of an operator's call. Its host tiles each in another way, which a patch must not break."""

import math
import re
from collections.abc import Iterator, Mapping

from aicprof.sources.targets import OperatorCall

_SHAPE = re.compile(r"(?:^|(?<=:))\d+(?:x\d+)*(?=$|[:,])")
_LONG_ROW = 16384  # elements: at this length, most hosts use all the room that they count in UB
_MOST_ELEMENTS = 1 << 23


def other_calls(call: OperatorCall) -> Iterator[OperatorCall]:
    """With longer rows, and with more of them. A size changes in every tensor that has it."""
    texts = [text for given in call.inputs.values() for text in _texts(given)]
    shapes = [[*map(int, shape.split("x"))] for text in texts for shape in _SHAPE.findall(text)]
    if not shapes or call.tiling:
        return
    largest = max(shapes, key=math.prod)
    first, last = largest[0], largest[-1]
    long_row = max(_LONG_ROW, 2 * last)
    rows_that_fit = max(1, _MOST_ELEMENTS * first * last // (math.prod(largest) * long_row))
    for sizes in ({first: min(first, rows_that_fit), last: long_row}, {first: 3 * first + 1}):
        if math.prod(sizes.get(size, size) for size in largest) <= _MOST_ELEMENTS:
            yield call._replace(inputs=_resized(call.inputs, sizes), shapes=_resized(call.shapes, sizes))


def inputs_text(call: OperatorCall) -> str:
    return " ".join(f"{name}={text}" for name, given in call.inputs.items() for text in _texts(given))


def _texts(given: object) -> list[str]:
    return [text for text in (given if isinstance(given, list) else [given]) if isinstance(text, str)]


def _resized(tensors: Mapping[str, object], sizes: Mapping[int, int]) -> dict[str, object]:
    def resized(shape: re.Match[str]) -> str:
        return "x".join(str(sizes.get(int(size), size)) for size in shape[0].split("x"))

    def changed(given: object) -> object:
        if isinstance(given, list):
            return [*map(changed, given)]
        return _SHAPE.sub(resized, given) if isinstance(given, str) else given

    return {name: changed(given) for name, given in tensors.items()}
