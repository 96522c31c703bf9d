"""The functions of the Python API that run a kernel. They are apart, as the engine is slow to import."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from aicprof.analyzers.tuning import Tuning
from aicprof.operators import Operator
from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.cpp import DEFAULT_TIMEOUT_S
from aicprof.profiler.errors import InputError
from aicprof.profiler.operators.project import BuiltOperator, Project
from aicprof.profiler.profile import Profile
from aicprof.running import KernelSource, Setup
from aicprof.tuning import sweep


def run(
    kernel: KernelSource,
    params: Mapping[str, object] | None = None,
    *,
    chip: str | Path | None = None,
    level: Literal["task", "instruction"] = "instruction",
    auto_sync: bool = True,
    l2: Literal["warm", "cold"] = "warm",
    data: bool = True,
    include_dirs: Sequence[str | Path] = (),
    args: Sequence[str] = (),
    check: str | None = None,
    timeout_s: float = DEFAULT_TIMEOUT_S,
    inputs: Mapping[str, object] | None = None,
    attrs: Mapping[str, object] | None = None,
    output_shapes: Mapping[str, Sequence[int] | str] | None = None,
    op: str | None = None,
) -> Profile:
    """Profiles a Python file with a `main`, C++ files, an operator project, an example by name, or a function
    that launches kernels. `inputs`, `attrs`, `output_shapes` and `op` are for a project.

    `params` are the arguments of that function, or the macros and constants of C++. `check` is a shell
    command that verifies the results. Raises `KernelError` if the kernel is at fault.
    """
    if level not in ("task", "instruction"):
        raise InputError(f"there is no level {level!r}: give 'task' or 'instruction'")
    setup = Setup.of(
        kernel,
        chip,
        auto_sync,
        l2,
        data,
        include_dirs,
        args,
        check,
        timeout_s,
        inputs,
        attrs,
        output_shapes,
        op,
    )
    return setup.simulate(setup.record(params or {}), level == "instruction")


def tune(
    kernel: KernelSource,
    vary: Mapping[str, Sequence[object]],
    params: Mapping[str, object] | None = None,
    *,
    shapes: Mapping[str, Sequence[object]] | None = None,
    chip: str | Path | None = None,
    auto_sync: bool = True,
    l2: Literal["warm", "cold"] = "warm",
    data: bool = True,
    include_dirs: Sequence[str | Path] = (),
    args: Sequence[str] = (),
    check: str | None = None,
    timeout_s: float = DEFAULT_TIMEOUT_S,
    inputs: Mapping[str, object] | None = None,
    attrs: Mapping[str, object] | None = None,
    output_shapes: Mapping[str, Sequence[int] | str] | None = None,
    op: str | None = None,
    scheduler: str | None = None,
) -> Tuning:
    """Runs every combination of `vary`, for every combination of `shapes`, in other processes."""
    setup = Setup.of(
        kernel,
        chip,
        auto_sync,
        l2,
        data,
        include_dirs,
        args,
        check,
        timeout_s,
        inputs,
        attrs,
        output_shapes,
        op,
    )
    return sweep(setup, vary, shapes or {}, params or {}, scheduler)


def load_op(
    folder: str | Path,
    params: Mapping[str, object] | None = None,
    *,
    op: str | None = None,
    chip: str | Path | None = None,
    include_dirs: Sequence[str | Path] = (),
    timeout_s: float = DEFAULT_TIMEOUT_S,
) -> Operator:
    """Builds an operator project. The chip is the one that the project names, unless it is given."""
    project = Project.find(Path(folder), [*map(Path, include_dirs)], op)
    return Operator(
        BuiltOperator(project, params or {}, project.chip() if chip is None else load_chip(chip), timeout_s)
    )
