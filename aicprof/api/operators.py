"""An operator project, or a kernel with no host, as a function of arrays."""

import functools
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.language import translated
from aicprof.profiler.base.messages import Message, listed
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.model.program import L2State
from aicprof.profiler.model.triton_call import COMPILERS_BUFFERS
from aicprof.profiler.operators.bare import BareKernel
from aicprof.profiler.operators.built import BuiltOperator
from aicprof.profiler.operators.interface.call import Operands
from aicprof.profiler.operators.interface.inputs import as_array
from aicprof.profiler.operators.interface.recorded_tiling import as_tiling
from aicprof.profiler.python.session import current_recorder
from aicprof.profiler.recording.core import running
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.recording.recorder import Recording, Settings
from aicprof.profiler.runtime.profiling import simulate

if TYPE_CHECKING:
    from aicprof.profiler.triton.arguments import Grid
    from aicprof.profiler.triton.kernel import TritonKernel

Output = Array | list[Array]


def _tell(message: Message) -> None:
    print(translated(message), file=sys.stderr)


class _Profiled:
    """Something to call that keeps the recording of its last call."""

    def __init__(self, name: str, chip: Chip, auto_sync: bool, l2: L2State) -> None:
        self.name, self._chip, self._settings = name, chip, Settings(auto_sync, l2)
        self._last: Recording | None = None

    def _noting_failure(self) -> AbstractContextManager[None]:
        recorder = current_recorder()
        return recorder.noting_failure(self.name, recorder.locate())

    def _keep(self, recording: Recording, arrays: Mapping[str, Array]) -> None:
        """Prints a call's hazards and new warnings, and adds its launches to the script's own recording."""
        known_warnings = self._last.warnings if self._last else ()
        self._last = recording
        for hazard in recording.program.hazards:
            if hazard.severity == "error":
                _tell(Message("error: {message}", message=hazard.text))
            elif hazard.severity == "warning":
                _tell(Message("warning: {message}", message=hazard.text))
        for warning in recording.all_warnings:
            if warning not in known_warnings:
                self._warn(warning)
        recorder, program = current_recorder(), recording.program
        recorder.adopt(program, recording.files, self._chip, recorder.lasting_buffers(program, arrays))

    def _warn(self, warning: Message) -> None:
        _tell(Message("warning: {message}", message=warning))

    def profile(self) -> Profile:
        """The profile of the last call."""
        if self._last is None:
            raise InputError(Message("{name} has not been called yet: call it first", name=self.name))
        return simulate(self._last, self._chip, self._settings, with_events=True)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name} on {self._chip.name}>"


class Operator(_Profiled):
    """Takes inputs in their order or by name, and attributes by name. Several outputs come as a tuple."""

    def __init__(self, built: BuiltOperator, l2: L2State) -> None:
        super().__init__(built.op.name, built.chip, built.build_files.auto_sync, l2)
        self._built = built

    def __call__(
        self,
        *arrays: object,
        output_shapes: Mapping[str, object] | None = None,
        layouts: Mapping[str, str] | None = None,
        tiling: Any = None,
        **named: object,
    ) -> Output | tuple[Output, ...]:
        """`output_shapes` overrule those that the project infers. A list of tensors is a list of arrays.

        An output that is given by name starts with those values. `tiling` is a recorded tiling: its path, or
        what `load_tiling` returns. If the operator has a tensor or an attribute of that name, it is that.
        """
        op = self._built.op
        own_names = [parameter.name for parameter in op.parameters] + [attr.name for attr in op.attributes]
        if tiling is not None and "tiling" in own_names:
            named["tiling"], tiling = tiling, None
        input_names = [parameter.name for parameter in op.inputs]
        if len(arrays) > len(input_names):
            raise InputError(
                Message(
                    "{name} takes {inputs}: give its attributes by name",
                    name=self.name,
                    inputs=listed(input_names),
                )
            )
        given = dict(zip(input_names, arrays, strict=False))
        for parameter in op.parameters:
            if parameter.name in named:
                given[parameter.name] = named.pop(parameter.name)
        inputs = {name: array for name, array in given.items() if array is not None}
        call = Operands.of(op, inputs, named, output_shapes or {}, layouts or {}, as_tiling(tiling))
        with self._noting_failure():
            outputs, recording = self._built.run(call, self._settings)
        lists = {parameter.name for parameter in op.parameters if parameter.is_list}
        tensors = {
            f"{name}[{place}]" if name in lists else name: array
            for name, members in (*outputs.items(), *call.inputs.items())
            for place, array in enumerate(members)
        }
        self._keep(recording, tensors)
        results = [members if name in lists else members[0] for name, members in outputs.items()]
        return results[0] if len(results) == 1 else tuple(results)


class LoadedKernel(_Profiled):
    """`kernel[blocks](arguments)` launches it. Arrays are changed in place."""

    def __init__(self, built: BareKernel, l2: L2State) -> None:
        super().__init__(built.name, built.chip, built.build_files.auto_sync, l2)
        self._built = built

    def __getitem__(self, blocks: Any) -> Callable[..., None]:
        """Any, as a type checker cannot tell whether `load_kernel` gave this or a Triton kernel."""
        return functools.partial(self._launch, blocks)

    def __call__(self, *_: object) -> None:
        raise InputError(Message("give {name} its number of blocks, as in kernel[8](x, y)", name=self.name))

    def _launch(self, blocks: int, *arguments: object) -> None:
        with self._noting_failure():
            recording = self._built.run(blocks, arguments, self._settings)
        given = zip(self._built.parameters, arguments, strict=True)
        arrays = {name: as_array(name, value) for name, value in given if hasattr(value, "__dlpack__")}
        self._keep(recording, arrays)


class LoadedTritonKernel(_Profiled):
    """`kernel[grid](arguments)` launches it, as in Triton. Arrays are changed in place."""

    def __init__(self, built: "TritonKernel", defaults: Mapping[str, object], l2: L2State) -> None:
        super().__init__(built.name, built.chip, auto_sync=True, l2=l2)
        self._built, self._defaults = built, defaults

    def __getitem__(self, grid: "Grid") -> Callable[..., None]:
        return functools.partial(self._launch, grid)

    def __call__(self, *_: object, **__: object) -> None:
        raise InputError(Message("give {name} its grid, as in kernel[(8,)](x, y)", name=self.name))

    def _warn(self, warning: Message) -> None:
        """Within `aicprof run` it is a note of the report."""
        if running.recorder is None:
            super()._warn(warning)
        current_recorder().note(warning)

    def _launch(self, grid: "Grid", /, *arguments: object, **keywords: object) -> None:
        given = self._built.named((), self._defaults) | self._built.named(arguments, keywords)
        settings = self._settings._replace(is_trial=current_recorder().settings.is_trial)
        with self._noting_failure():
            recording = self._built.run(grid, given, settings)
        arrays = {name: value for name, value in given.items() if hasattr(value, "__dlpack__")}
        self._keep(recording, arrays)
        if (recorder := current_recorder()).settings.keeps_outputs:
            for name, buffer in recorder.lasting_buffers(recording.program, arrays).items():
                if name in arrays:
                    recorder.outputs.left_in(buffer, arrays[name])
                elif name in COMPILERS_BUFFERS:
                    recorder.outputs.forget(buffer)
