"""Records a C++ program in a child process, and outlives whatever that does."""

import signal
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from aicprof.profiler.base import progress
from aicprof.profiler.base.errors import InputError, KernelError, ProgramFailed, wrong_result
from aicprof.profiler.base.inputs import read_text
from aicprof.profiler.base.language import current_language
from aicprof.profiler.base.messages import Message, listed
from aicprof.profiler.cpp.building.build import build
from aicprof.profiler.cpp.building.built import Build
from aicprof.profiler.cpp.job import CustomOperator, Job, Recorded
from aicprof.profiler.cpp.process import child_progress
from aicprof.profiler.cpp.process.early_end import line_not_reached
from aicprof.profiler.cpp.process.interpreter import run_child
from aicprof.profiler.cpp.toolchain.sources import Sources
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.recording.recorder import Recording, Settings


def as_defines(params: Mapping[str, object]) -> dict[str, str]:
    defines = {
        name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in params.items()
    }
    for name, value in defines.items():
        if not (name.isidentifier() and name.isascii()) or "\n" in value:
            raise InputError(
                Message(
                    "-D {name} is not a C++ name with a value on one line: write -D NAME=VALUE", name=name
                )
            )
    return defines


def build_with(sources: Sources, params: Mapping[str, object], chip: Chip) -> tuple[dict[str, str], Build]:
    defines = as_defines(params)
    progress.show(Message("compiling"))
    return defines, build(sources, defines, chip)


def run(
    sources: Sources,
    params: Mapping[str, object],
    args: Sequence[str],
    chip: Chip,
    settings: Settings,
    timeout_s: float,
    argument_names: Sequence[str] = (),
    operators: Mapping[str, CustomOperator] | None = None,
) -> Recording:
    main_file = sources.files[0]
    defines, built = build_with(sources, params, chip)
    with tempfile.TemporaryDirectory() as folder:
        job = Job(
            folder=Path(folder),
            root=sources.root or main_file.absolute().parent,
            build=built,
            argv=(main_file.stem, *args),
            chip=chip,
            settings=settings,
            timeout_s=timeout_s,
            argument_names=tuple(argument_names),
            operators=operators or {},
            language=current_language(),
        )
        job.save()
        with child_progress.shown(job.folder, Message("running {name}", name=main_file.name)):
            status = run_child(job.folder)
        recorded = _outcome(job, status)
    warnings = (*recorded.warnings, *_build_warnings(built))
    files = recorded.adopted_files | {
        job.name_of(file): read_text(Path(file)) for file in recorded.files if Path(file).is_file()
    }
    recording = Recording(
        main_file.name,
        defines,
        recorded.program,
        files,
        warnings,
        tuple(built.unused_defines),
        sources=tuple(map(Path, built.inputs)),
        outputs=recorded.outputs,
    )
    if status and not recorded.program.launches:
        raise ProgramFailed(
            Message("the program exited with {status} before it launched a kernel", status=status)
        )
    if status:
        ending = Message("the program exited with {status}", status=status)
        if settings.computes:
            raise wrong_result(ending, recording.clues)
        return _incomplete(recording, ending)
    if not settings.computes and (location := line_not_reached(recorded.program, files)):
        return _incomplete(recording, Message("the program did not reach {location}", location=location))
    return recording


def _build_warnings(built: Build) -> Iterator[Message]:
    if built.left_out:
        yield Message(
            "Host code that does not compile here was left out, as at {locations}. The run did not reach it.",
            locations=listed(dict.fromkeys(built.left_out_at)),
        )
    if built.empty_headers:
        yield Message(
            "These headers were not found, and were taken as empty: {headers}.",
            headers=listed(built.empty_headers),
        )


def _incomplete(recording: Recording, ending: Message) -> Recording:
    reason = Message(
        "This run is incomplete: {ending}, probably because it checked results that were not computed. "
        "Any later launch is missing. Leave the check out with a macro and -D, or run without --no-data.",
        ending=ending,
    )
    return recording._replace(incomplete=(reason,))


def _outcome(job: Job, status: int) -> Recorded:
    """Returns what the child recorded, or raises the error that ended it."""
    if isinstance(result := job.result(), Exception):
        raise result
    if job.crash_file.exists() and job.crash_file.stat().st_size:
        from aicprof.profiler.cpp.process.crashes import crash  # noqa: PLC0415 (it imports much of the child)

        raise crash(job)
    if status < 0:
        raise KernelError(_ended_by(signal.Signals(-status)))
    if result is None:
        raise KernelError(
            Message(
                "the program ended at once with status {status}: return from main, or call exit",
                status=status,
            )
        )
    return result


def _ended_by(ending: signal.Signals) -> Message:
    if ending is signal.SIGKILL:
        return Message("the program was ended by SIGKILL: this machine may have run out of memory")
    if ending is signal.SIGSEGV:
        return Message("the program was ended by SIGSEGV: it may have written past an array on its stack")
    return Message("the program was ended by {signal}: return from main, or call exit", signal=ending.name)
