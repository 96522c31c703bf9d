"""Runs the host side of a Python kernel: a `main` function that makes data, launches, and checks."""

import contextlib
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import ModuleType

from aicprof.profiler.base.errors import InputError, KernelError, ProgramFailed, wrong_result
from aicprof.profiler.base.inputs import read_text
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, verbatim
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.python.early_end import incomplete_note, skipped_launch
from aicprof.profiler.python.locations import Locations
from aicprof.profiler.python.parameters import arguments_of
from aicprof.profiler.python.user_modules import importing_from
from aicprof.profiler.python.watchdog import Stuck, watched
from aicprof.profiler.recording.core import running
from aicprof.profiler.recording.recorder import Recorder, Recording, Settings

Main = Callable[..., object]


def record(
    host: Path | Main, params: Mapping[str, object], chip: Chip, settings: Settings, timeout_s: float
) -> Recording:
    """Runs `host`, which is a `main` function or a file that has one. A parameter given as text is parsed."""
    locations = Locations(_file_of(host).absolute().parent)
    recorder = Recorder(chip, locations.site, settings)
    recorder.files = locations.files
    with (
        running.run_lock,
        _recording(recorder, locations, timeout_s),
        importing_from(locations.root) as imported,
        watched(recorder, timeout_s, host_starter=__file__),
    ):
        main = _main_of(host) if isinstance(host, Path) else host
        arguments = arguments_of(main, params)
        status = main(**arguments)
        if isinstance(host, Path) and type(status) is int and status:  # as in sys.exit(main())
            sys.exit(status)
        recorder.host.resources.report_leaks()

    name = host.name if isinstance(host, Path) else getattr(host, "__name__", "main")
    if not recorder.launches:
        raise InputError(
            Message(
                "{host} launched no kernel: mark one with @ac.kernel, and call it as kernel[blocks](...)",
                host=name,
            )
        )
    skipped = None if settings.computes else skipped_launch(recorder.launches, locations.files)
    if skipped and not recorder.omissions:
        ending = Message("main may have skipped the launch at {location}", location=skipped)
        recorder.omissions.append(incomplete_note(ending))
    shown = {key: str(value) for key, value in arguments.items() if isinstance(value, int | float | str)}
    return Recording(
        name,
        shown,
        recorder.program(),
        locations.files,
        recorder.remarks(),
        incomplete=tuple(recorder.omissions),
        sources=(_file_of(host).absolute(), *sorted(imported)),
        outputs=recorder.outputs.written_buffers(),
    )


def _file_of(host: Path | Main) -> Path:
    """The host's file. A callable that is no function counts as one in the working folder."""
    if isinstance(host, Path):
        return host
    return Path(inspect.getfile(host) if inspect.isfunction(host) else "main")


@contextlib.contextmanager
def _recording(recorder: Recorder, locations: Locations, timeout_s: float) -> Iterator[None]:
    """Makes this the running recorder, and turns whatever the user's code raises into one error at its line.

    Without data, a host that fails its own checks after a launch has only ended early.
    """
    outer, running.recorder = running.recorder, recorder
    try:
        yield
    except KernelError as error:
        raise KernelError(error.message, locations.of_error(error.__cause__ or error)) from error
    except AssertionError as error:
        location = locations.of_error(error)
        if recorder.computes or not recorder.launches:
            raise KernelError(wrong_result(_evidence(error), warnings=()).message, location) from error
        recorder.omissions.append(incomplete_note(Message("main stopped at {location}", location=location)))
    except Stuck as error:
        message = Message(
            "this has run for over {seconds:g} s: look for a loop that never ends, or raise --timeout",
            seconds=timeout_s,
        )
        raise KernelError(message, locations.of_error(error)) from None
    except SystemExit as error:
        if not recorder.computes and recorder.launches:
            if location := locations.of_error(error):
                ending = Message("main exited at {location}", location=location)
            else:
                ending = Message("main returned {status}", status=error.code)
            recorder.omissions.append(incomplete_note(ending))
        elif error.code:
            message = Message("the program exited with {status!r}", status=error.code)
            raise ProgramFailed(message, locations.of_error(error)) from error
    except SyntaxError as error:
        raise InputError(verbatim(error.msg), Location(error.filename or "", error.lineno or 0)) from error
    except InputError as error:
        raise InputError(error.text, locations.of_error(error)) from error
    except Exception as error:
        raise InputError(verbatim(f"{type(error).__name__}: {error}"), locations.of_error(error)) from error
    finally:
        running.recorder = outer


def _evidence(error: AssertionError) -> Message:
    """What a failed assertion says, on one line, without the arrays that numpy prints after it."""
    summary, _, _ = str(error).partition("ACTUAL:")
    words = summary.split()
    return verbatim(" ".join(words)) if words else Message("an assertion failed")


def _main_of(path: Path) -> Main:
    """Runs the file as a module, and returns its `main`."""
    module = ModuleType(path.stem)
    module.__file__ = str(path.absolute())
    code = compile(read_text(path), module.__file__, "exec")
    hidden = sys.modules.get(path.stem)
    sys.modules[path.stem] = module  # dataclasses look for it there
    try:
        exec(code, vars(module))
    finally:
        del sys.modules[path.stem]
        if hidden:
            sys.modules[path.stem] = hidden
    main: Main | None = getattr(module, "main", None)
    if not callable(main):
        raise InputError(
            Message("{path} has no main(): add one that makes the data and launches the kernel", path=path)
        )
    return main
