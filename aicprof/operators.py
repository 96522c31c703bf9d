"""An operator project as a function of numpy arrays."""

import sys
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.operators.project import BuiltOperator
from aicprof.profiler.python.session import current_recorder
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.recording.recorder import Recording, Settings
from aicprof.profiler.runtime.profiling import simulate


class Operator:
    """Takes inputs in their order or by name, and attributes by name. Several outputs come as a tuple."""

    def __init__(self, built: BuiltOperator) -> None:
        self._built, self.name = built, built.op.name
        self._last: Recording | None = None

    def __call__(
        self,
        *arrays: ArrayLike | None,
        output_shapes: Mapping[str, Sequence[int]] | None = None,
        **named: object,
    ) -> Array | tuple[Array, ...]:
        """`output_shapes` overrule those that the project infers."""
        names = [each.name for each in self._built.op.inputs]
        if len(arrays) > len(names):
            raise InputError(f"{self.name} takes {', '.join(names)}: give its attributes by name")
        given = dict(zip(names, arrays, strict=False)) | {
            name: named.pop(name) for name in names if name in named
        }
        inputs = {name: np.asarray(each) for name, each in given.items() if each is not None}
        shapes = {name: tuple(shape) for name, shape in (output_shapes or {}).items()}
        outputs, self._last = self._built.run(inputs, named, shapes, Settings())
        for warning in self._last.clues:
            print(f"warning: {warning}", file=sys.stderr)
        current_recorder().adopt(self._last.program, self._last.files, self._built.chip)
        return next(iter(outputs.values())) if len(outputs) == 1 else tuple(outputs.values())

    def profile(self) -> Profile:
        """Of the last call."""
        if self._last is None:
            raise InputError(f"{self.name} has not been called yet: call it first")
        return simulate(self._last, self._built.chip, Settings(), with_events=True)

    def __repr__(self) -> str:
        return f"<Operator {self.name} on {self._built.chip.name}>"
