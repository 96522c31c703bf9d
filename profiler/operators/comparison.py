"""Compares one tensor with the values that it should have, within a tolerance that suits its type."""

from typing import NamedTuple

import ml_dtypes
import numpy as np

from aicprof.profiler.base.messages import Message, counted, sentences
from aicprof.profiler.recording.dtypes import Array, DType

# A few roundings of each 16-bit type. The wider ones also leave room for a long sum in another order.
_RELATIVE_TOLERANCES = {
    "float16": 4e-3,
    "bfloat16": 1.6e-2,
    "float32": 1e-4,
    "complex64": 1e-4,
    "float64": 1e-9,
    "complex128": 1e-9,
}
_SHORTEST_ROW = 16  # whose median says how large its terms are
_UNEVEN = 2  # rows get tolerances of their own if the median of one is this many times the tensor's


class Tolerance(NamedTuple):
    """An element may be off by `absolute + relative * abs(expected)`.

    `by_row` takes the place of `absolute`, if some rows need more. It has a value for each element.
    """

    relative: float = 0
    absolute: float = 0
    by_row: Array | None = None

    @classmethod
    def of(cls, dtype: DType, expected: Array) -> "Tolerance":
        """That of the output's type, or of the expected values' if that is a float of 16 bits.

        The absolute part is for terms that cancel. It shrinks with the values, or zeros could pass.
        """
        relative = _RELATIVE_TOLERANCES.get(dtype.name)
        if relative is None:
            return cls()
        if expected.dtype.itemsize == 2:
            relative = max(relative, _RELATIVE_TOLERANCES.get(expected.dtype.name, 0))
        magnitudes = np.abs(_widened(expected))
        counts = np.isfinite(magnitudes) & (magnitudes > 0)
        typical = min(float(np.median(magnitudes[counts])), 1) if counts.any() else 1
        smallest = float(ml_dtypes.finfo(dtype).smallest_subnormal)  # type: ignore[no-untyped-call]
        absolute = max(relative * typical, smallest)
        if expected.ndim < 2 or expected.shape[-1] < _SHORTEST_ROW or not expected.size:
            return cls(relative, absolute)
        # In causal attention the first rows are means of a few values, and far larger than the others.
        typical_by_row = np.median(np.where(counts, magnitudes, 0), axis=-1).clip(max=1).ravel()
        if relative * typical_by_row.max() <= _UNEVEN * absolute:
            return cls(relative, absolute)
        by_row = np.maximum(relative * typical_by_row, absolute)
        return cls(relative, absolute, by_row.repeat(expected.shape[-1]))

    @property
    def words(self) -> Message:
        if not self.relative:
            return Message("exactly")
        if self.by_row is not None:
            return Message(
                "within a + {relative:g} × |expected|, where a is {least:.2g} to {most:.2g} by the row",
                relative=self.relative,
                least=self.absolute,
                most=float(self.by_row.max()),
            )
        return Message(
            "within {absolute:.2g} + {relative:g} × |expected|",
            absolute=self.absolute,
            relative=self.relative,
        )


def difference(name: str, actual: Array, expected: Array, tolerance: Tolerance) -> Message | None:
    """Where the tensor is wrong and by how much, or None if it is right."""
    if actual.shape != expected.shape:
        return Message(
            "`{name}` has the shape {actual}, and the reference gives {expected}.",
            name=name,
            actual=actual.shape,
            expected=expected.shape,
        )
    shape, actual, expected = actual.shape, actual.ravel(), expected.ravel()
    with np.errstate(all="ignore"):
        wrong = np.flatnonzero(~_agrees(actual, expected, tolerance))
        if not wrong.size:
            return None
        errors = _errors(actual[wrong], expected[wrong])

    def element(among_wrong: int) -> Message:
        index = wrong[among_wrong]
        return Message(
            "{place} is {actual}, expected {expected}, off by {error:.3g}",
            place=f"{name}[{', '.join(map(str, np.unravel_index(index, shape)))}]",
            actual=str(actual[index]),
            expected=str(expected[index]),
            error=float(errors[among_wrong]),
        )

    return sentences(
        counted(
            "{count:,} of {size:,} elements of `{name}` ({dtype}) is wrong: each must agree {tolerance}.",
            "{count:,} of {size:,} elements of `{name}` ({dtype}) are wrong: each must agree {tolerance}.",
            wrong.size,
            size=actual.size,
            name=name,
            dtype=actual.dtype.name,
            tolerance=tolerance.words,
        ),
        # argmax takes a NaN for the largest.
        Message("First: {first}. Worst: {worst}.", first=element(0), worst=element(int(np.argmax(errors)))),
    )


def rounding_hint(name: str, actual: Array, expected: Array) -> Message | None:
    """Says so if a wrong tensor of float32 would be right for a kernel that rounds to 16 bits on the way."""
    if actual.dtype != np.float32 or actual.shape != expected.shape or expected.dtype.kind == "c":
        return None
    for dtype in (np.dtype(np.float16), np.dtype(ml_dtypes.bfloat16)):
        if difference(name, actual, expected, Tolerance.of(dtype, expected)) is None:
            return Message(
                "All agree within the tolerance of {dtype}. If the kernel rounds to that type on the way, "
                "let the reference return `{name}` as {dtype}.",
                name=name,
                dtype=dtype.name,
            )
    return None


def _widened(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def _agrees(actual: Array, expected: Array, tolerance: Tolerance) -> Array:
    """Whether each element is right."""
    if actual.dtype.kind in "iub" and expected.dtype.kind in "iub":  # a float cannot hold every int64
        return np.asarray(actual == expected)
    wide_actual, wide_expected = _widened(actual), _widened(expected)
    absolute = tolerance.absolute if tolerance.by_row is None else tolerance.by_row
    agrees = np.isclose(wide_actual, wide_expected, tolerance.relative, absolute, equal_nan=True)
    if tolerance.relative and expected.dtype.kind != "c":
        agrees |= actual == wide_expected.astype(actual.dtype)  # a value beyond the type's range is infinite
    return np.asarray(agrees)


def _errors(actual: Array, expected: Array) -> Array:
    """How far each element is from its expected value."""
    if actual.dtype.kind in "iub" and expected.dtype.kind in "iub":
        return np.asarray(np.abs(actual.astype(object) - expected.astype(object)), np.float64)
    return np.asarray(np.abs(_widened(actual) - _widened(expected)))
