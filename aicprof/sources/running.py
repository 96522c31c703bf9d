"""What to run and how: the steps from a kernel's source to its profile."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from aicprof.examples import example_files
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message, listed
from aicprof.profiler.chips.files import DEFAULT_CHIP, load_chip
from aicprof.profiler.cpp import DEFAULT_TIMEOUT_S
from aicprof.profiler.cpp.building import build_files
from aicprof.profiler.cpp.process import supervisor
from aicprof.profiler.cpp.toolchain.sources import HEADERS, SOURCES, Sources
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.model.program import L2_STATES, L2State
from aicprof.profiler.operators.called_projects import projects_of
from aicprof.profiler.operators.interface.recorded_tiling import GivenTiling, as_tiling, load_tiling
from aicprof.profiler.operators.project import Project
from aicprof.profiler.recording.recorder import Recording, Settings
from aicprof.sources.targets import CppProgram, KernelLaunch, OperatorCall
from aicprof.sources.triton_launch import TritonLaunch, script_context

if TYPE_CHECKING:
    from aicprof.profiler.operators.interface.call_values import CallValues

KernelSource = str | Path | Callable[..., object] | Sequence[str | Path]
KernelHost = (
    Path | Callable[..., object] | CppProgram | OperatorCall | KernelLaunch
)  # what launches the kernels


class Options(TypedDict, total=False):
    """The options of `run` and `tune`. `check` is a shell command.

    Those from `inputs` to `op` are for an operator project, and the last four for a kernel with no host.
    """

    chip: str | Path | None
    auto_sync: bool | None
    l2: L2State
    data: bool
    include_dirs: Sequence[str | Path]
    args: Sequence[str]
    check: str | None
    timeout_s: float
    inputs: Mapping[str, object] | None
    attrs: Mapping[str, object] | None
    output_shapes: Mapping[str, object] | None
    layouts: Mapping[str, str] | None
    tiling: GivenTiling | None
    op: str | None
    launch: str | None
    blocks: int | None
    grid: str | None
    arguments: Sequence[object]


class Setup(NamedTuple):
    """A kernel and how to run it. `notes` say what was taken from the project's build files."""

    host: KernelHost
    chip: Chip
    settings: Settings
    check: str | None
    timeout_s: float
    notes: tuple[Message, ...] = ()

    @classmethod
    def of(
        cls,
        kernel: KernelSource,
        *,
        chip: str | Path | None = None,
        auto_sync: bool | None = None,
        l2: str = "cold",
        data: bool = True,
        include_dirs: Sequence[str | Path] = (),
        args: Sequence[str] = (),
        check: str | None = None,
        timeout_s: float = DEFAULT_TIMEOUT_S,
        inputs: Mapping[str, object] | None = None,
        attrs: Mapping[str, object] | None = None,
        output_shapes: Mapping[str, object] | None = None,
        layouts: Mapping[str, str] | None = None,
        tiling: GivenTiling | None = None,
        op: str | None = None,
        launch: str | None = None,
        blocks: int | None = None,
        grid: str | None = None,
        arguments: Sequence[object] = (),
    ) -> "Setup":
        state = l2_state(l2)
        if check and not data:
            raise InputError(Message("--check has no results to check with --no-data: leave one of them out"))
        if not launch and (blocks is not None or len(arguments)):
            raise InputError(
                Message("--blocks and --arg are for a kernel with no host: name it with --launch")
            )
        paths = _paths_of(kernel)
        folders = [Path(path) for path in paths if _is_project(path)]
        host: KernelHost
        if len(paths) == len(folders) == 1 and not launch:
            if args:
                raise InputError(
                    Message("an operator project takes no arguments after --: give it --input and --attr")
                )
            project = Project.find(folders[0], [*map(Path, include_dirs)], op)
            host = OperatorCall(
                project, inputs or {}, attrs or {}, output_shapes or {}, layouts or {}, as_tiling(tiling)
            )
        elif tiling is not None:
            raise InputError(Message("--tiling is for an operator project: give its folder"))
        elif inputs or attrs or output_shapes or layouts or op:
            raise InputError(
                Message(
                    "--input, --attr, --shape, --layout and --op are for an operator project: give its folder"
                )
            )
        else:
            files = [path for path in paths if Path(path) not in folders]
            source = (
                kernel if callable(kernel) else kernel_files(files, include_dirs, may_be_headers=bool(launch))
            )
            if launch and (args or folders):
                raise InputError(
                    Message("--launch takes only the kernel's files: give its arguments with --arg")
                )
            if isinstance(source, Path) and launch:
                host = TritonLaunch(
                    Sources((source,), tuple(map(Path, include_dirs))), launch, grid or blocks, arguments
                )
            elif not isinstance(source, Sources):
                if args or include_dirs or launch or folders:
                    raise InputError(
                        Message(
                            "-I, --launch and arguments after -- are for C++: "
                            "give a Python kernel its arguments with -D"
                        )
                    )
                host = source
            elif not launch:
                host = CppProgram(source, projects_of(source, folders), tuple(args))
            else:
                host = KernelLaunch(source, launch, blocks, arguments)
        if grid is not None and (blocks is not None or not isinstance(host, TritonLaunch)):
            raise InputError(Message("--grid is for a Triton kernel with --launch, in place of --blocks"))
        if auto_sync is not None and isinstance(host, TritonLaunch):
            raise InputError(
                Message(
                    "--auto-sync and --no-auto-sync are not for Triton, whose compiler places every flag: "
                    "give it an option, such as -D inject_barrier_all=True"
                )
            )
        built = _as_built(host, chip)
        notes = built.notes
        if auto_sync is None:
            auto_sync = built.auto_sync
            if not auto_sync:
                notes += (Message("The project's build files give --cce-auto-sync=off."),)
        return cls(host, built.chip, Settings(auto_sync, state, data), check, timeout_s, notes)

    @property
    def name(self) -> str:
        return getattr(self.host, "__name__", "main") if callable(self.host) else self.host.name

    @property
    def folder(self) -> Path:
        """The one from which a run names its files."""
        if isinstance(self.host, OperatorCall):
            return self.host.project.folder
        if isinstance(self.host, CppProgram | KernelLaunch):
            return self.host.sources.files[0].parent
        return self.host.parent if isinstance(self.host, Path) else Path()

    def call_with_outputs(self) -> OperatorCall | KernelLaunch:
        """The host, if its outputs can be saved and compared. Else this raises `InputError`."""
        if not isinstance(self.host, OperatorCall | KernelLaunch):
            raise InputError(
                Message(
                    "--save-outputs and --reference are for an operator project, or a kernel with --launch: "
                    "a program with a main() saves and checks its own outputs"
                )
            )
        if not self.settings.computes:
            raise InputError(
                Message("--save-outputs and --reference have no outputs with --no-data: leave --no-data out")
            )
        return self.host

    def record_with_values(self, params: Mapping[str, object]) -> tuple[Recording, "CallValues"]:
        """The user's check has not run yet, as it may read the outputs once they are saved."""
        return self.call_with_outputs().record_with_values(params, self.chip, self.settings, self.timeout_s)

    def build(self, params: Mapping[str, object]) -> None:
        """Builds a C++ program ahead of `record`, which then finds it in the cache."""
        if isinstance(self.host, CppProgram):
            prepared = self.host.prepared(params, self.chip, self.timeout_s)
            supervisor.build_with(prepared.sources, params, self.chip)

    def record(self, params: Mapping[str, object]) -> Recording:
        if isinstance(self.host, CppProgram | OperatorCall | KernelLaunch):
            recording = self.host.record(params, self.chip, self.settings, self.timeout_s)
        else:
            from aicprof.profiler.python.host_script import record

            with script_context(self.host, self.chip) if isinstance(self.host, Path) else nullcontext():
                recording = record(self.host, params, self.chip, self.settings, self.timeout_s)
        return self.checked(recording)

    def checked(self, recording: Recording) -> Recording:
        """Runs the user's check, and returns the recording with the notes on its build."""
        if self.check:
            from aicprof.profiler.runtime.profiling import check_results

            check_results(self.check, recording)
        return recording._replace(warnings=(*recording.warnings, *self.notes))

    def simulate(self, recording: Recording, with_events: bool) -> Profile:
        from aicprof.profiler.runtime.profiling import simulate

        return simulate(recording, self.chip, self.settings, with_events)


def read_tiling(options: dict[str, Any]) -> None:
    """Replaces the options that describe a recorded tiling by that tiling."""
    key, workspace_bytes = options.pop("tiling_key"), options.pop("workspace_bytes")
    if options["tiling"] is not None:
        options["tiling"] = load_tiling(
            options["tiling"], key=key, blocks=options.pop("blocks"), workspace_bytes=workspace_bytes
        )
    elif key is not None or workspace_bytes is not None:
        raise InputError(
            Message("--tiling-key and --workspace describe a recorded tiling: give --tiling too")
        )


def l2_state(l2: str) -> L2State:
    if l2 not in L2_STATES:
        raise InputError(Message("l2 is {l2!r}: give 'cold', 'warm' or 'dirty'", l2=l2))
    return l2


class _AsBuilt(NamedTuple):
    chip: Chip
    auto_sync: bool = True
    notes: tuple[Message, ...] = ()


def _as_built(host: KernelHost, chip: str | Path | None) -> _AsBuilt:
    """The chip, unless that is given, and the compiler's synchronisation, as the build files have them."""
    if projects := _projects_of(host):
        chosen = projects[0].chip() if chip is None else load_chip(chip)
        return _AsBuilt(chosen, any(project.build_files({}, chosen).auto_sync for project in projects))
    if isinstance(host, TritonLaunch) or not isinstance(host, CppProgram | KernelLaunch):
        return _AsBuilt(load_chip(chip or DEFAULT_CHIP))
    named = () if chip else build_files.of_program(host.sources.files, {}, None).chips
    modelled = build_files.first_modelled(named)
    chosen = load_chip(chip or modelled or DEFAULT_CHIP)
    auto_sync = build_files.of_program(host.sources.files, {}, chosen).auto_sync
    if not named:
        return _AsBuilt(chosen, auto_sync)
    if modelled:
        note = Message(
            "CMakeLists.txt names {named}, so the chip is the {chip}.", named=modelled, chip=chosen.name
        )
    else:
        note = Message(
            "CMakeLists.txt names {named}, which aicprof does not model, so the chip is the {chip}.",
            named=named[0],
            chip=chosen.name,
        )
    return _AsBuilt(chosen, auto_sync, (note,))


def _projects_of(host: KernelHost) -> list[Project]:
    if isinstance(host, OperatorCall):
        return [host.project]
    if isinstance(host, CppProgram):
        return [*host.projects.values()]
    return []


def _paths_of(kernel: KernelSource) -> list[str | Path]:
    if callable(kernel):
        return []
    return [*map(_program_or_itself, [kernel] if isinstance(kernel, str | Path) else kernel)]


def _program_or_itself(path: str | Path) -> str | Path:
    """A folder that holds no operator project stands for the program that its CMakeLists.txt builds."""
    if Path(path).is_dir() and not Project.holds_one(Path(path)):
        return build_files.program_in(Path(path)) or path
    return path


def _is_project(path: str | Path) -> bool:
    """Any folder is taken for a project, except one with an example's name that holds none."""
    return Path(path).is_dir() and (str(path) not in example_files() or Project.holds_one(Path(path)))


def kernel_files(
    files: Sequence[str | Path], include_dirs: Sequence[str | Path], may_be_headers: bool
) -> Path | Sources:
    """The one Python file, or the C++ files to compile.

    Headers may stand among C++ files, as in `*.cpp *.h`. They are compiled where they are included.
    """
    paths = [*dict.fromkeys(map(_kernel_file, files))]
    for folder in include_dirs:
        if not Path(folder).is_dir():
            raise InputError(
                Message("-I {path} is not a folder: give the one that holds the headers", path=folder)
            )
    if any(path.suffix == ".py" for path in paths):
        if len(paths) > 1:
            raise InputError(Message("a Python kernel is one file: import the others from it"))
        return paths[0]
    compiled = [path for path in paths if path.suffix in SOURCES]
    if not compiled and may_be_headers:
        compiled = paths
    if not compiled:
        raise InputError(Message("there is no file to compile: give the .cpp or .asc file that has main()"))
    return Sources(tuple(compiled), tuple(map(Path, include_dirs)))


def _kernel_file(kernel: str | Path) -> Path:
    path, examples = Path(kernel), example_files()
    if path.suffix in (".py", *SOURCES, *HEADERS) and path.is_file():
        return path
    if str(kernel) in examples:
        return examples[str(kernel)]
    advice = Message(
        "give a .py, .cpp or .asc file with a main(), an operator project, or an example ({examples})",
        examples=listed(examples),
    )
    if path.exists():
        raise InputError(Message("{path} is not a kernel: {advice}", path=kernel, advice=advice))
    raise InputError(Message("{path} does not exist: {advice}", path=kernel, advice=advice))
