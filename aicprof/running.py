"""What to run and how: the steps from a kernel's source to its profile."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from aicprof.examples import example_files
from aicprof.profiler.chips import Chip
from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.cpp import supervisor
from aicprof.profiler.cpp.build import HEADERS, SOURCES, Sources
from aicprof.profiler.engine import check_results, simulate
from aicprof.profiler.errors import InputError
from aicprof.profiler.profile import Profile
from aicprof.profiler.recording.host_script import Main, Recording, Settings, record

KernelSource = str | Path | Callable[..., object] | Sequence[str | Path]


class Setup(NamedTuple):
    host: Path | Main | Sources
    chip: Chip
    settings: Settings
    args: tuple[str, ...]
    check: str | None
    timeout_s: float

    @classmethod
    def of(
        cls,
        kernel: KernelSource,
        chip: str | Path,
        auto_sync: bool,
        l2: str,
        data: bool,
        include_dirs: Sequence[str | Path],
        args: Sequence[str],
        check: str | None,
        timeout_s: float,
    ) -> "Setup":
        if l2 not in ("warm", "cold"):
            raise InputError(f"l2 is {l2!r}: give 'warm' or 'cold'")
        if check and not data:
            raise InputError("--check has no results to check with --no-data: leave one of them out")
        host = kernel if callable(kernel) else _kernel_files(kernel, include_dirs)
        if (args or include_dirs) and not isinstance(host, Sources):
            raise InputError(
                "-I and arguments after -- are for C++: give a Python kernel its arguments with -D"
            )
        return cls(
            host, load_chip(chip), Settings(auto_sync, l2 == "warm", data), tuple(args), check, timeout_s
        )

    @property
    def name(self) -> str:
        host = self.host.files[0] if isinstance(self.host, Sources) else self.host
        return host.name if isinstance(host, Path) else getattr(host, "__name__", "main")

    def build(self, params: Mapping[str, object]) -> None:
        """`record` finds this in the cache."""
        if isinstance(self.host, Sources):
            supervisor.build_with(self.host, params, self.chip)

    def record(self, params: Mapping[str, object]) -> Recording:
        if isinstance(self.host, Sources):
            recording = supervisor.record(
                self.host, params, self.args, self.chip, self.settings, self.timeout_s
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
        raise InputError(f"-I {missing[0]} is no folder: give the one that holds the headers")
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
        f"or an example ({', '.join(examples)})"
    )
