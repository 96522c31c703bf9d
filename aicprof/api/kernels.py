"""The functions of the Python API that run a kernel. They are apart, as the engine is slow to import."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, Unpack

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.tuning import Tuning
from aicprof.api.operators import LoadedKernel, LoadedTritonKernel, Operator
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.cpp import DEFAULT_TIMEOUT_S
from aicprof.profiler.hazards.silencing import silenced
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.model.program import L2State
from aicprof.profiler.operators.bare import BareKernel
from aicprof.profiler.operators.built import BuiltOperator
from aicprof.profiler.operators.interface.recorded_tiling import load_tiling as load_tiling
from aicprof.profiler.operators.project import Project
from aicprof.profiler.python.session import current_recorder
from aicprof.sources.running import KernelSource, Options, Setup, l2_state
from aicprof.sources.targets import KernelLaunch
from aicprof.sources.triton_launch import TritonLaunch
from aicprof.sweeps.tuning import sweep


def run(
    kernel: KernelSource,
    params: Mapping[str, object] | None = None,
    *,
    level: Literal["task", "instruction"] = "instruction",
    **options: Unpack[Options],
) -> Profile:
    """Profiles a Python file with a `main`, C++ files, an operator project, an example by name, or a function
    that launches kernels. `params` are the arguments of that function, or the macros and constants of C++.

    Raises `KernelError` if the kernel is at fault.
    """
    if level not in ("task", "instruction"):
        raise InputError(Message("there is no level {level!r}: give 'task' or 'instruction'", level=level))
    setup = Setup.of(kernel, **options)
    return setup.simulate(setup.record(params or {}), with_events=level == "instruction")


def patch(
    kernel: KernelSource,
    params: Mapping[str, object] | None = None,
    *,
    ignore: Sequence[str] = (),
    **options: Unpack[Options],
) -> Analysis:
    """Runs the kernel as `run` does, and then takes the plan's steps in a copy of its source.

    Returns the analysis of the original. Its `patch.diff` is what `git apply` takes.
    """
    from aicprof.patches.search import check_can_patch, find_patch

    setup = Setup.of(kernel, **options)
    check_can_patch(setup)
    analysis = Analysis(silenced(setup.simulate(setup.record(params or {}), with_events=True), ignore))
    analysis.patch = find_patch(setup, params or {}, analysis)
    return analysis


def tune(
    kernel: KernelSource,
    vary: Mapping[str, Sequence[object]] | None = None,
    params: Mapping[str, object] | None = None,
    *,
    shapes: Mapping[str, Sequence[object]] | None = None,
    scheduler: str | None = None,
    ignore: Sequence[str] = (),
    trials: int | None = None,
    **options: Unpack[Options],
) -> Tuning:
    """Runs every combination of `vary`, for every combination of `shapes`, in other processes.

    A trial fails on a hazard that is an error, unless `ignore` silences that. Where there are more
    combinations of `vary` than `trials`, it searches among them.

    A trial of a Triton kernel also fails if its outputs differ from the others'. With no `vary`, the
    configurations of its `triton.autotune` are swept.
    """
    setup = Setup.of(kernel, **options)
    return sweep(setup, vary or {}, shapes or {}, params or {}, scheduler, ignore, trials)


def load_op(
    folder: str | Path,
    params: Mapping[str, object] | None = None,
    *,
    op: str | None = None,
    chip: str | Path | None = None,
    include_dirs: Sequence[str | Path] = (),
    timeout_s: float = DEFAULT_TIMEOUT_S,
    l2: L2State = "cold",
) -> Operator:
    """Builds an operator project. The chip is the one that the project names, unless it is given."""
    l2 = l2_state(l2)
    project = Project.find(Path(folder), [*map(Path, include_dirs)], op)
    chosen_chip = project.chip() if chip is None else load_chip(chip)
    return Operator(BuiltOperator(project, params or {}, chosen_chip, timeout_s), l2)


def load_kernel(
    files: str | Path | Sequence[str | Path],
    name: str,
    params: Mapping[str, object] | None = None,
    *,
    chip: str | Path | None = None,
    include_dirs: Sequence[str | Path] = (),
    timeout_s: float = DEFAULT_TIMEOUT_S,
    l2: L2State = "cold",
) -> LoadedKernel | LoadedTritonKernel:
    """A `@triton.jit` function of a Python file, or a `__global__` function of C++ files that need no main.

    A template is named with its arguments.
    """
    setup = Setup.of(files, chip=chip, include_dirs=include_dirs, launch=name, l2=l2)
    if isinstance(setup.host, TritonLaunch):
        own_chip = current_recorder().chip if chip is None else setup.chip  # that of `aicprof run`
        return LoadedTritonKernel(setup.host.kernel(own_chip, timeout_s), params or {}, setup.settings.l2)
    if not isinstance(setup.host, KernelLaunch):
        raise InputError(Message("give the name of the kernel"))
    sources = setup.host.sources
    built = BareKernel(sources.files, name, params or {}, sources.include_dirs, setup.chip, timeout_s)
    return LoadedKernel(built, setup.settings.l2)
