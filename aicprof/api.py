"""The functions of the Python API. The commands are thin spellings of these."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.application.ranks import Summary
from aicprof.analyzers.diff import Diff
from aicprof.analyzers.gates import Outcome, parse_rule
from aicprof.analyzers.gates import check as check_rule
from aicprof.examples import example_files
from aicprof.loading import load_one, load_with_peers, of_rank
from aicprof.profiler.chips.files import DEFAULT_CHIP, load_chip
from aicprof.profiler.cpp import DEFAULT_TIMEOUT_S, supervisor
from aicprof.profiler.cpp.build import HEADERS, SOURCES, Sources
from aicprof.profiler.engine import check_results, replay, simulate
from aicprof.profiler.errors import InputError, KernelError
from aicprof.profiler.output import write_whole
from aicprof.profiler.profile import Profile
from aicprof.profiler.recording.host_script import Settings, record
from aicprof.profiler.selection import of_kernels, of_step
from aicprof.profiler.trace.file import write_trace
from aicprof.profiler.trace.opprof import write_opprof
from aicprof.profiler.trace.view import write_perfetto
from aicprof.reports.json_document import as_json
from aicprof.reports.markdown import as_markdown
from aicprof.reports.summary import caveats, summarise
from aicprof.reports.terminal import as_text

__all__ = [
    "Analysis", "Diff", "InputError", "KernelError", "Profile",
    "analyze", "diff", "export", "gate", "load", "render", "replay", "report", "run", "save",
]  # fmt: skip

Subject = Analysis | Profile | str | Path


def run(
    kernel: str | Path | Callable[..., object] | Sequence[str | Path],
    params: Mapping[str, object] | None = None,
    *,
    chip: str | Path = DEFAULT_CHIP,
    level: Literal["task", "instruction"] = "instruction",
    auto_sync: bool = True,
    l2: Literal["warm", "cold"] = "warm",
    data: bool = True,
    include_dirs: Sequence[str | Path] = (),
    args: Sequence[str] = (),
    check: str | None = None,
    timeout_s: float = DEFAULT_TIMEOUT_S,
) -> Profile:
    """Profiles a Python file with a `main`, C++ files, an example by name, or a function that launches
    kernels.

    `params` are the arguments of that function, or the macros and constants of C++. `check` is a shell
    command that verifies the results. Raises `KernelError` if the kernel is at fault.
    """
    if level not in ("task", "instruction"):
        raise InputError(f"there is no level {level!r}: give 'task' or 'instruction'")
    if l2 not in ("warm", "cold"):
        raise InputError(f"l2 is {l2!r}: give 'warm' or 'cold'")
    if check and not data:
        raise InputError("--check has no results to check with --no-data: leave one of them out")
    host = kernel if callable(kernel) else _kernel_files(kernel, include_dirs)
    model, settings = load_chip(chip), Settings(auto_sync, l2 == "warm", data)
    if isinstance(host, Sources):
        recording = supervisor.record(host, params or {}, args, model, settings, timeout_s)
    elif args or include_dirs:
        raise InputError("-I and arguments after -- are for C++: give a Python kernel its arguments with -D")
    else:
        recording = record(host, params or {}, model, settings)
    if check:
        check_results(check, recording)
    return simulate(recording, model, settings, level == "instruction")


def load(path: str | Path, *, rank: int | None = None) -> Profile:
    """Reads a trace, or what msprof or torch_npu recorded: a file, or the folder around it."""
    return load_one(Path(path), rank)


def save(profile: Profile, path: str | Path) -> None:
    """Writes a trace that Perfetto opens too. A name that ends in `.gz` compresses it."""
    write_trace(profile, Path(path))


def export(profile: Subject, to: Literal["perfetto", "msprof"], path: str | Path) -> Path:
    """Writes a whole Chrome trace, or an `OPPROF_*` folder within `path`. Gives what it wrote."""
    if to not in ("perfetto", "msprof"):
        raise InputError(f"there is no export to {to!r}: give 'perfetto' or 'msprof'")
    whole = load(profile) if isinstance(profile, str | Path) else getattr(profile, "profile", profile)
    assert isinstance(whole, Profile)
    return (write_perfetto if to == "perfetto" else write_opprof)(whole, Path(path))


def analyze(
    profile: Subject,
    *,
    step: int | None = None,
    rank: int | None = None,
    kernel: str | None = None,
    chip: str | Path | None = None,
    scheduler: str | None = None,
) -> Analysis:
    """A folder of several ranks gives the first one's analysis, with a comparison of them all.

    `chip` names the one that a real profile ran on. `scheduler` is the address of a Dask cluster.
    """
    if isinstance(profile, Analysis) and (step, rank, kernel, chip) == (None,) * 4:
        return profile
    peers: list[Summary] = []
    if not isinstance(profile, str | Path):
        chosen = profile if isinstance(profile, Profile) else profile.profile
        chosen = chosen if rank is None else of_rank(chosen, rank)
    elif rank is None:
        chosen, peers = load_with_peers(Path(profile), step, scheduler)
    else:
        chosen = load(profile, rank=rank)
    if step is not None:
        chosen = of_step(chosen, step)
    if kernel is not None:
        chosen = of_kernels(chosen, kernel)
    if chip is not None:
        if chosen.source.format == "aicprof":
            raise InputError(
                "--chip names the chip of a real profile: to time a trace on another, use whatif"
            )
        model = load_chip(chip)
        chosen = replace(chosen, chip=model, source=replace(chosen.source, chip=model.name))
    return Analysis(chosen, peers)


def diff(base: Subject, new: Subject) -> Diff:
    return Diff(analyze(base), analyze(new))


def gate(result: Subject | Diff, *rules: str) -> list[Outcome]:
    """Judges rules as `--fail-if` does. Raises `InputError` for a rule on a null metric."""
    subject = _result(result)
    return [check_rule(parse_rule(rule, isinstance(subject, Diff)), subject) for rule in rules]


def render(
    result: Subject | Diff,
    format: Literal["text", "json", "markdown", "html"] = "text",
    *,
    gate: Sequence[Outcome] = (),
    colour: bool = False,
) -> str:
    subject = _result(result)
    match format:
        case "text":
            return as_text(summarise(subject, gate), colour)
        case "json":
            return as_json(subject, gate)
        case "markdown":
            return as_markdown(summarise(subject, gate), caveats(subject))
        case "html":
            from aicprof.reports.page import as_page  # Bokeh is slow to import

            return as_page(subject, gate)
    raise InputError(f"there is no format {format!r}: give 'text', 'json', 'markdown' or 'html'")


def report(result: Subject | Diff, path: str | Path = "report.html", *, gate: Sequence[Outcome] = ()) -> None:
    """Writes the HTML page of a profile or a diff."""
    write_whole(Path(path), render(result, "html", gate=gate).encode())


def _result(result: Subject | Diff) -> Analysis | Diff:
    return result if isinstance(result, Diff) else analyze(result)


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
