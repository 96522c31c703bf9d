"""Finds smaller constexprs with which a kernel fits. Each value that it names has been compiled."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from aicprof.profiler.base import progress
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message, listed, sentences
from aicprof.profiler.model.triton_call import is_named_as_block
from aicprof.profiler.triton import arguments
from aicprof.profiler.triton.compiling import (
    MemoryOverflowError,
    TritonIr,
    hivm_of,
    too_small_for_multi_buffering,
    triton_ir,
)

_TENSOR_TYPE = re.compile(r"tensor<((?:\d+x)+)")
_STEPS_TO_THE_NEXT_POWER = 8
_ALIGNED = 16  # elements: a block of UB in float16, and a side of a fractal
_MOST_NAMES = 4
_MOST_S = 30


class _Built(NamedTuple):
    """One that neither fits nor has an `overflow` was refused for another reason."""

    fits: bool
    keeps_multi_buffering: bool = False
    overflow: MemoryOverflowError | None = None


class Variants:
    """A launch with some of its values changed. Use it within `compiling_for`, which gives the target."""

    def __init__(self, kernel: Any, given: Mapping[str, Any], texts: Mapping[Path, str], target: Any) -> None:
        self._kernel, self._given, self._texts, self._target = kernel, given, texts, target
        self.launch = arguments.bound(kernel, 1, given)  # the compiler never sees the grid
        self._end_s = time.monotonic() + _MOST_S

    def ir(self, changed: Mapping[str, object]) -> TritonIr:
        launch = arguments.bound(self._kernel, 1, {**self._given, **changed})
        return triton_ir(launch, self._target, self._texts)

    def built(self, changed: Mapping[str, object]) -> _Built:
        """Raises `TimeoutError` once the search has taken too long."""
        if time.monotonic() > self._end_s:
            raise TimeoutError
        progress.show(Message("looking for blocks that fit"))
        try:
            said = hivm_of(self.ir(changed), self._texts).said
        except MemoryOverflowError as overflow:
            return _Built(fits=False, overflow=overflow)
        except InputError:
            return _Built(fits=False)
        return _Built(fits=True, keeps_multi_buffering=not too_small_for_multi_buffering(said))

    def sizes(self) -> dict[str, int]:
        """The constexprs that set a tensor's shape."""
        values = self.launch.constexprs
        numbers = {name: value for name, value in values.items() if type(value) is int and value > 1}
        as_before = None, self._shapes({})
        return {
            name: value
            for name, value in numbers.items()
            if self._shapes({name: _power_below(value)}) not in as_before
        }

    def _shapes(self, changed: Mapping[str, object]) -> list[str] | None:
        try:
            return _TENSOR_TYPE.findall(self.ir(changed).text)
        except InputError:
            return None


def what_fits(variants: Variants, error: MemoryOverflowError) -> Iterator[Message]:
    try:
        yield from _smaller_blocks(variants, error)
        if variants.launch.options.get("multibuffer", True):
            if variants.built({"multibuffer": False}).fits:
                yield Message("With multibuffer=False it fits as it is.")
            else:
                yield Message("With multibuffer=False it does not fit either.")
    except TimeoutError:
        yield Message("The search for values that fit was stopped after {seconds} s.", seconds=_MOST_S)


def _smaller_blocks(variants: Variants, error: MemoryOverflowError) -> Iterator[Message]:
    """A constexpr that is not named as a block may be a size of the data, so it is tried last."""
    sizes = variants.sizes()
    blocks = {name: value for name, value in sizes.items() if is_named_as_block(name)}
    others = {name: value for name, value in sizes.items() if name not in blocks}
    for alone, together in ((blocks, blocks), (others, sizes if others else {})):
        found = _ways_to_fit(variants, alone, together, error)
        if first := next(found, None):
            yield first
            yield from found
            yield Message(
                "Those values were compiled, and not run: a smaller block needs a larger grid, "
                "or a loop over the rest."
            )
            return
    yield Message("No smaller value of a constexpr parameter was found that fits.")


def _ways_to_fit(
    variants: Variants, alone: Mapping[str, int], together: Mapping[str, int], error: MemoryOverflowError
) -> Iterator[Message]:
    fitting = 0
    for name, value in alone.items():
        if fitting < _MOST_NAMES and (found := _alone(variants, name, value, error)):
            fitting += 1
            yield found
    if not fitting and len(together) > 1 and (changed := _together(variants, together)):
        values = listed(f"{name}={value}" for name, value in changed.items())
        yield Message("These values fit together: {values}.", values=values)


def _alone(variants: Variants, name: str, value: int, error: MemoryOverflowError) -> Message | None:
    """The largest values of one constexpr that fit, with all others as they are."""
    too_large, overflow = value, error
    while too_large > 1:
        power = _power_below(too_large)
        built = variants.built({name: power})
        if built.fits:
            return sentences(
                Message("{name}={value} is the largest power of two that fits.", name=name, value=power),
                _above_power(variants, name, power, too_large),
                None if built.keeps_multi_buffering else _with_multi_buffering(variants, name, power),
            )
        if built.overflow is None or (too_large == 2 * power and _is_in_vain(overflow, built.overflow)):
            break
        too_large, overflow = power, built.overflow
    return None


def _is_in_vain(before: MemoryOverflowError, halved: MemoryOverflowError) -> bool:
    """All further halvings together save no more than this one did."""
    saved_bytes = before.needed_bytes - halved.needed_bytes
    return halved.memory == before.memory and halved.needed_bytes - saved_bytes > halved.size_bytes


def _above_power(variants: Variants, name: str, power: int, too_large: int) -> Message | None:
    """Unlike Triton for GPUs, this compiler takes blocks of any size."""
    step = max(power // _STEPS_TO_THE_NEXT_POWER, _ALIGNED if power >= _ALIGNED else 1)
    largest, keeps_multi_buffering = power, True
    between: Sequence[int] = range(power + step, too_large, step)
    while between:
        middle = len(between) // 2
        if (built := variants.built({name: between[middle]})).fits:
            largest, keeps_multi_buffering = between[middle], built.keeps_multi_buffering
            between = between[middle + 1 :]
        else:
            too_large, between = between[middle], between[:middle]
    if largest == power:
        return None
    if keeps_multi_buffering:
        return Message(
            "{name}={value} fits too, and {larger} does not.", name=name, value=largest, larger=too_large
        )
    return Message(
        "{name}={value} fits without multi-buffering, and {larger} does not fit.",
        name=name,
        value=largest,
        larger=too_large,
    )


def _with_multi_buffering(variants: Variants, name: str, power: int) -> Message:
    for smaller in (power // 2, power // 4):
        if smaller and variants.built({name: smaller}).keeps_multi_buffering:
            return Message("Multi-buffering needs {name}={value}.", name=name, value=smaller)
    return Message("It leaves no room for multi-buffering.")


def _together(variants: Variants, sizes: Mapping[str, int]) -> dict[str, int] | None:
    """Halves the largest, until the kernel fits."""
    changed: dict[str, int] = {}
    while True:
        name, value = max({**sizes, **changed}.items(), key=lambda size: size[1])
        if value == 1:
            return None
        changed[name] = _power_below(value)
        built = variants.built(changed)
        if built.overflow is None:
            return changed if built.fits else None


def _power_below(value: int) -> int:
    return 1 << ((value - 1).bit_length() - 1)
