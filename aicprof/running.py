"""What to run and how: the steps from a kernel's source to its profile."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, TypedDict

import numpy as np

from aicprof.examples import example_files
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.chips.files import DEFAULT_CHIP, load_chip
from aicprof.profiler.cpp import DEFAULT_TIMEOUT_S, supervisor
from aicprof.profiler.cpp.building.build import HEADERS, SOURCES, Sources
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.operators.inputs import shape_of, tensor_of
from aicprof.profiler.operators.project import BuiltOperator, Project
from aicprof.profiler.python.host_script import Main, record
from aicprof.profiler.recording.recorder import Recording, Settings
from aicprof.profiler.runtime.profiling import check_results, simulate

KernelSource = str | Path | Callable[..., object] | Sequence[str | Path]


class OperatorCall(NamedTuple):
    """An input is an array, or text as `--input` takes it."""

    project: Project
    inputs: Mapping[str, object]
    attributes: Mapping[str, object]
    shapes: Mapping[str, Sequence[int] | str]

    def record(
        self, params: Mapping[str, object], chip: Chip, settings: Settings, timeout_s: float
    ) -> Recording:
        """A parameter that is named as an input, an attribute or an output's shape stands for that."""
        op = BuiltOperator(self.project, {}, chip, timeout_s)
        given = [{**each} for each in (self.inputs, self.attributes, self.shapes)]
        defines = dict(params)
        inputs_of, outputs_of = ([each.name for each in side] for side in (op.op.inputs, op.op.outputs))
        for values, names in zip(
            given, (inputs_of, [each.name for each in op.op.attributes], outputs_of), strict=True
        ):
            values |= {name: defines.pop(name) for name in names if name in defines}
        inputs = {
            name: tensor_of(name, each) if isinstance(each, str) else np.asarray(each)
            for name, each in given[0].items()
        }
        shapes = {
            name: tuple(each) if isinstance(each, list | tuple) else shape_of(str(each))
            for name, each in given[2].items()
        }
        op = BuiltOperator(self.project, defines, chip, timeout_s) if defines else op
        return op.run(inputs, given[1], shapes, settings).recording


class Options(TypedDict, total=False):
    """Of `run` and `tune`. `check` is a shell command. Those from `inputs` on are for an operator project."""

    chip: str | Path | None
    auto_sync: bool
    l2: Literal["warm", "cold"]
    data: bool
    include_dirs: Sequence[str | Path]
    args: Sequence[str]
    check: str | None
    timeout_s: float
    inputs: Mapping[str, object] | None
    attrs: Mapping[str, object] | None
    output_shapes: Mapping[str, Sequence[int] | str] | None
    op: str | None


class Setup(NamedTuple):
    host: Path | Main | Sources | OperatorCall
    chip: Chip
    settings: Settings
    args: tuple[str, ...]
    check: str | None
    timeout_s: float

    @classmethod
    def of(
        cls,
        kernel: KernelSource,
        *,
        chip: str | Path | None = None,
        auto_sync: bool = True,
        l2: str = "warm",
        data: bool = True,
        include_dirs: Sequence[str | Path] = (),
        args: Sequence[str] = (),
        check: str | None = None,
        timeout_s: float = DEFAULT_TIMEOUT_S,
        inputs: Mapping[str, object] | None = None,
        attrs: Mapping[str, object] | None = None,
        output_shapes: Mapping[str, Sequence[int] | str] | None = None,
        op: str | None = None,
    ) -> "Setup":
        if l2 not in ("warm", "cold"):
            raise InputError(f"l2 is {l2!r}: give 'warm' or 'cold'")
        if check and not data:
            raise InputError("--check has no results to check with --no-data: leave one of them out")
        settings = Settings(auto_sync, l2 == "warm", data)
        paths = [] if callable(kernel) else [kernel] if isinstance(kernel, str | Path) else kernel
        if (
            len(paths) == 1
            and Path(paths[0]).is_dir()
            and (str(paths[0]) not in example_files() or Project.holds_one(Path(paths[0])))
        ):
            if args:
                raise InputError(
                    "an operator project takes no arguments after --: give it --input and --attr"
                )
            project = Project.find(Path(paths[0]), [*map(Path, include_dirs)], op)
            call = OperatorCall(project, inputs or {}, attrs or {}, output_shapes or {})
            return cls(
                call, project.chip() if chip is None else load_chip(chip), settings, (), check, timeout_s
            )
        if inputs or attrs or output_shapes or op:
            raise InputError("--input, --attr, --shape and --op are for an operator project: give its folder")
        host = kernel if callable(kernel) else _kernel_files(kernel, include_dirs)
        if (args or include_dirs) and not isinstance(host, Sources):
            raise InputError(
                "-I and arguments after -- are for C++: give a Python kernel its arguments with -D"
            )
        return cls(host, load_chip(chip or DEFAULT_CHIP), settings, tuple(args), check, timeout_s)

    @property
    def name(self) -> str:
        if isinstance(self.host, OperatorCall):
            return self.host.project.folder.name
        host = self.host.files[0] if isinstance(self.host, Sources) else self.host
        return host.name if isinstance(host, Path) else getattr(host, "__name__", "main")

    def build(self, params: Mapping[str, object]) -> None:
        """`record` finds this in the cache."""
        if isinstance(self.host, Sources):
            supervisor.build_with(self.host, params, self.chip)

    def record(self, params: Mapping[str, object]) -> Recording:
        if isinstance(self.host, OperatorCall):
            recording = self.host.record(params, self.chip, self.settings, self.timeout_s)
        elif isinstance(self.host, Sources):
            recording = supervisor.run(self.host, params, self.args, self.chip, self.settings, self.timeout_s)
            if not recording.program.launches:
                raise InputError(
                    f"{self.name} launched no kernel: see what it printed, "
                    "and whether it needs arguments after --"
                )
        else:
            recording = record(self.host, params, self.chip, self.settings)
        if self.check:
            check_results(self.check, recording)
        return recording

    def simulate(self, recording: Recording, with_events: bool) -> Profile:
        return simulate(recording, self.chip, self.settings, with_events)


def _kernel_files(
    kernel: str | Path | Sequence[str | Path], include_dirs: Sequence[str | Path]
) -> Path | Sources:
    """Headers may stand among C++ files, as in `*.cpp *.h`. They are compiled where they are included."""
    paths = [*dict.fromkeys(map(_kernel_file, [kernel] if isinstance(kernel, str | Path) else kernel))]
    if any(path.suffix == ".py" for path in paths):
        if len(paths) > 1:
            raise InputError("a Python kernel is one file: import the others from it")
        return paths[0]
    if missing := [each for each in include_dirs if not Path(each).is_dir()]:
        raise InputError(f"-I {missing[0]} is not a folder: give the one that holds the headers")
    if not (files := tuple(path for path in paths if path.suffix in SOURCES)):
        raise InputError("there is no file to compile: give the .cpp or .asc file that has main()")
    return Sources(files, tuple(map(Path, include_dirs)))


def _kernel_file(kernel: str | Path) -> Path:
    path, examples = Path(kernel), example_files()
    if path.suffix in (".py", *SOURCES, *HEADERS) and path.is_file():
        return path
    if str(kernel) in examples:
        return examples[str(kernel)]
    problem = "is not a kernel" if path.exists() else "does not exist"
    raise InputError(
        f"{kernel} {problem}: give a .py, .cpp or .asc file with a main(), "
        f"an operator project, or an example ({', '.join(examples)})"
    )
