"""A `@triton.jit` function that is launched on arrays, and recorded."""

import contextlib
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.base.messages import Message, listed, on_lines, sentences
from aicprof.profiler.cpp.process import supervisor
from aicprof.profiler.cpp.toolchain.sources import Sources
from aicprof.profiler.hazards import in_triton
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.triton_call import MultiBuffering, TritonCall
from aicprof.profiler.operators import launcher
from aicprof.profiler.operators.interface.call_values import CallValues
from aicprof.profiler.operators.launcher import GlobalBuffer
from aicprof.profiler.operators.spans import ArrayBuffers, values_of_launch
from aicprof.profiler.recording.recorder import Recording, Settings
from aicprof.profiler.runtime.profiling import simulate
from aicprof.profiler.triton import addresses, arguments
from aicprof.profiler.triton.arguments import BoundLaunch, Grid
from aicprof.profiler.triton.compiling import (
    MemoryOverflowError,
    has_effect,
    too_small_for_multi_buffering,
    triton_ir,
)
from aicprof.profiler.triton.loading import KernelFiles
from aicprof.profiler.triton.overflow import explain, lost_multi_buffering
from aicprof.profiler.triton.program import OFFSET_SHIFT, CompiledKernel, compiled
from aicprof.profiler.triton.recorded import in_tritons_terms
from aicprof.profiler.triton.toolchain import compiling_for

_FLOATS = {"fp32": np.float32}


class _Choice(NamedTuple):
    configuration: dict[str, Any]
    notes: tuple[Message, ...] = ()


class TritonKernel:
    """`parameters` has the names of all its arguments, the constexprs too."""

    def __init__(
        self, path: Path, name: str, include_dirs: Sequence[Path], chip: Chip, timeout_s: float
    ) -> None:
        self.name, self.chip, self._timeout_s = name, chip, timeout_s
        self._folder, self._files = path.resolve().parent, KernelFiles(path, include_dirs)
        with compiling_for(chip):
            self.function = self._files.kernel(name)
        self.parameters: list[str] = arguments.function_of(self.function).arg_names
        self._choices: dict[tuple[object, ...], _Choice] = {}

    def named(self, positional: Sequence[object], keywords: Mapping[str, object]) -> dict[str, Any]:
        return arguments.named(self.function, positional, keywords)

    def run(self, grid: Grid, given: Mapping[str, Any], settings: Settings) -> Recording:
        """Arrays are changed in place. As `triton.autotune` does, it takes the fastest configuration."""
        key = self._key_of(given)
        kept = self._choices.get(key)
        configurations = [kept.configuration] if kept else arguments.configurations(self.function, given)
        has_to_tune = len(configurations) > 1
        try:
            if has_to_tune:
                kept = self._choices[key] = self._fastest(grid, given, configurations, settings)
            choice = kept or _Choice(configurations[0])
            recording = self._run(grid, {**choice.configuration, **given}, settings, has_to_tune)
        except MemoryOverflowError as error:  # of the first configuration, where all fail
            if not settings.is_trial:
                explain(error, self.function, {**configurations[0], **given}, self._files.texts, self.chip)
            raise
        return recording._replace(warnings=(*recording.warnings, *choice.notes))

    def run_on_copies(
        self, grid: Grid, given: Mapping[str, Any], settings: Settings
    ) -> tuple[Recording, CallValues]:
        copies = _copied(given)
        recording = self.run(grid, copies, settings)
        return recording, values_of_launch(
            recording.program, dict.fromkeys(self.parameters) | dict(given), copies
        )

    def compiled(self, grid: Grid, given: Mapping[str, Any]) -> tuple[BoundLaunch, CompiledKernel]:
        with compiling_for(self.chip) as target:
            launch = arguments.bound(self.function, grid, given)
            ir = triton_ir(launch, target, self._files.texts)
            return launch, compiled(ir, self._files.texts, self.chip)

    def _key_of(self, given: Mapping[str, Any]) -> tuple[object, ...]:
        """As Triton's own: the values that its `key` names, and the types of the arrays."""
        keys = getattr(arguments.tuner_of(self.function), "keys", ())
        return tuple(
            (name, value.dtype if isinstance(value, np.ndarray) else repr(value) if name in keys else None)
            for name, value in sorted(given.items())
        )

    def _fastest(
        self, grid: Grid, given: Mapping[str, Any], configurations: list[dict[str, Any]], settings: Settings
    ) -> _Choice:
        self._build_all(grid, [{**configuration, **given} for configuration in configurations])
        times_ps: dict[int, int] = {}
        errors: dict[int, InputError | KernelError] = {}
        for place, configuration in enumerate(configurations):
            try:
                recording = self._run(grid, {**configuration, **_copied(given)}, settings)
            except (InputError, KernelError) as error:
                errors[place] = error
            else:
                launches = simulate(recording, self.chip, settings, with_events=False).launches
                times_ps[place] = int(launches.duration_ps.sum())
        if not times_ps:
            raise errors[0]
        best = configurations[min(times_ps, key=times_ps.__getitem__)]
        chosen = Message(
            "Of the {count} configurations of triton.autotune, this one is the fastest: {values}.",
            count=len(configurations),
            values=_values_text(best),
        )
        if not errors:
            return _Choice(best, (chosen,))
        first = min(errors)
        failed = Message(
            "{count} of them could not run. The first was {values}: {reason}.",
            count=len(errors),
            values=_values_text(configurations[first]),
            reason=errors[first].text,
        )
        return _Choice(best, (sentences(chosen, failed),))

    def _build_all(self, grid: Grid, launches: Sequence[Mapping[str, Any]]) -> None:
        """Fills the cache, on all of the machine's cores. One that fails is reported when it is run."""

        def build(kernel: CompiledKernel) -> None:
            with contextlib.suppress(InputError):
                supervisor.build_with(self._sources(kernel), {}, self.chip)

        kernels = []
        for given in launches:
            with contextlib.suppress(InputError, KernelError):
                kernels.append(self.compiled(grid, given)[1])
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for batch in (kernels[:1], kernels[1:]):  # the first makes what all builds share
                list(pool.map(build, batch))

    def _sources(self, kernel: CompiledKernel) -> Sources:
        return Sources((Path(kernel.source), launcher.MAIN), root=self._folder)

    def _run(
        self, grid: Grid, given: Mapping[str, Any], settings: Settings, has_tuned: bool = False
    ) -> Recording:
        launch, kernel = self.compiled(grid, given)
        arguments.run_hooks(self.function, {**launch.values, **launch.options}, has_tuned)
        blocks = math.prod(launch.grid)
        arrays = ArrayBuffers(launch.arrays | addresses.arrays_of(given), first_place=3)
        locks = np.full(kernel.locks, kernel.first_lock_value, np.int64).tobytes()
        words = b"".join(_words(launch, arrays, given))
        buffers = [
            GlobalBuffer("numbers", len(words), words),
            GlobalBuffer("locks", len(locks), locks),
            GlobalBuffer("workspace", kernel.workspace_bytes * blocks),
            *arrays.buffers,
        ]
        sources = self._sources(kernel)
        settings = settings._replace(auto_sync=False)  # the IR has every flag and barrier
        try:
            recording = arrays.launch(sources, {}, blocks, buffers, self.chip, settings, self._timeout_s)
        except KernelError as error:
            if kernel.makes_pointers:
                error.message = on_lines(error.message, addresses.HINT)
            raise
        program = in_tritons_terms(recording.program, kernel.planned_bytes)
        call = _call_of(launch, kernel)
        launches = tuple(replace(made, name=self.name, triton=call) for made in program.launches)
        hazards = tuple(
            in_triton.reworded(replace(hazard, kernel=self.name))
            for hazard in program.hazards
            if hazard.kind not in in_triton.LEFT_OUT
        )
        return recording._replace(
            name=self.name,
            params=launch.as_params(),
            program=replace(program, launches=launches, hazards=hazards),
            sources=tuple(self._files.texts),
            warnings=(
                *recording.warnings,
                *lost_multi_buffering(self.name, kernel.said),
                *self._notes(launch, kernel),
            ),
        )

    def _notes(self, launch: BoundLaunch, kernel: CompiledKernel) -> Iterator[Message]:
        yield from launch.notes
        if kernel.uses_umulhi:
            yield Message(
                "This release of the vendor's Triton compiles tl.umulhi with signs. "
                "So it, tl.rand and tl.randint give other numbers than on a GPU."
            )
        options = dict.fromkeys([*launch.options, *arguments.configured_options(self.function)])
        if idle := [option for option in options if not has_effect(option)]:
            yield Message("These options have no effect on this chip: {names}.", names=listed(idle))
        if os.environ.get("TRITON_ALL_BLOCKS_PARALLEL", "0").lower() in ("1", "true"):
            yield Message("TRITON_ALL_BLOCKS_PARALLEL is not modelled: each program of the grid is a block.")


def _call_of(launch: BoundLaunch, kernel: CompiledKernel) -> TritonCall:
    def saved(values: Mapping[str, object]) -> dict[str, int | bool | str]:
        return {name: value if isinstance(value, int) else str(value) for name, value in values.items()}

    multi_buffering: MultiBuffering = "on" if launch.options.get("multibuffer", True) else "off"
    if too_small_for_multi_buffering(kernel.said):
        multi_buffering = "dropped"
    return TritonCall(
        launch.grid, multi_buffering, saved(launch.constexprs), saved(launch.options), kernel.reads_grid
    )


def _values_text(configuration: Mapping[str, object]) -> Message:
    return listed(f"{name}={value}" for name, value in configuration.items())


def _words(launch: BoundLaunch, arrays: ArrayBuffers, given: Mapping[str, Any]) -> Iterator[bytes]:
    """The compiler adds three arguments before the kernel's own, and the grid after them."""
    flag_address, locks, workspace = 0, 1, 2
    yield np.array([flag_address, locks, workspace], np.int64).tobytes()
    pointers = {name: place | offset << OFFSET_SHIFT for name, (place, offset) in arrays.addresses.items()}
    for name, value in launch.passed.items():
        if name in pointers:
            yield pointers[name].to_bytes(8, "little")
        elif launch.types[name] in _FLOATS:
            yield np.array([value, 0], _FLOATS[launch.types[name]]).tobytes()
        else:
            yield (int(value) % 2**64).to_bytes(8, "little")
    yield np.array(launch.grid, np.int64).tobytes()
    yield addresses.table(given, pointers)


def _copied(given: Mapping[str, Any]) -> dict[str, Any]:
    """Views keep their strides, and arrays that overlap still do."""
    arrays = {name: value for name, value in given.items() if isinstance(value, np.ndarray)}
    copies: dict[str, Any] = ArrayBuffers(arrays | addresses.arrays_of(given)).copies()
    if reached := given.get(addresses.BY_ADDRESS):
        copies[addresses.BY_ADDRESS] = {
            name: known._replace(array=copies.pop(name)) for name, known in reached.items()
        }
    return {**given, **copies}
