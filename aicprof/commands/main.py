"""The `aicprof` command."""

import contextlib
import os
import signal
import sys
import traceback
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import click

from aicprof.commands.calibration import calibrate
from aicprof.commands.click_texts import click_speaking
from aicprof.commands.comparison import compare
from aicprof.commands.kernels import run, tune
from aicprof.commands.languages import TranslatedCommand, TranslatedOption, take_language
from aicprof.commands.listings import chips, completion, examples
from aicprof.commands.output import remove_earlier_junit
from aicprof.commands.printing import drop_stdout, tell, tell_error, use_utf8
from aicprof.commands.profiles import analyze, diff, export, report, whatif
from aicprof.commands.spellings import HELP, respelt
from aicprof.commands.status import status_line
from aicprof.commands.suite import suite
from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.base.language import speaking
from aicprof.profiler.base.messages import Message, verbatim
from aicprof.profiler.base.own_process import Terminated, take_process, unwinding_on_sigterm


def _end_descendants() -> None:
    """Stops compilers and workers, or the command would wait for them and their children would outlive it."""
    import psutil

    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            process.terminate()


def _exit_on(interrupt: KeyboardInterrupt) -> NoReturn:
    """Exits with the status that a shell gives for the signal."""
    tell(Message("interrupted"))
    sys.exit(128 + (signal.SIGTERM if isinstance(interrupt, Terminated) else signal.SIGINT))


@contextlib.contextmanager
def _exiting_on_failure() -> Iterator[None]:
    """Turns whatever goes wrong into one message and an exit status."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        _exit_on(interrupt)
    except MemoryError:
        tell_error(Message("this machine ran out of memory: profile a smaller input, or use --level task"))
        sys.exit(2)
    except (InputError, KernelError) as error:
        tell_error(error.text)
        sys.exit(1 if isinstance(error, KernelError) else 2)
    except OSError as error:  # such as a full disk behind stdout
        drop_stdout()
        if error.filename:
            tell_error(Message("cannot use {path}: {reason}", path=error.filename, reason=error.strerror))
        else:
            tell_error(Message("cannot use the output: {reason}", reason=error.strerror))
        sys.exit(2)
    except Exception:  # Python's own status would be that of a failed gate
        tell(verbatim(traceback.format_exc().removesuffix("\n")))
        tell_error(Message("this is a fault in aicprof, and not in your kernel"))
        sys.exit(os.EX_SOFTWARE)


class _Commands(TranslatedCommand, click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as interrupt:  # click would make it the status of a failed gate
            _exit_on(interrupt)

    def main(self, args: Sequence[str] | None = None, *others: Any, **options: Any) -> Any:
        language, arguments = take_language(sys.argv[1:] if args is None else args)
        take_process()
        with speaking(language), _exiting_on_failure():
            use_utf8()
            remove_earlier_junit(arguments)
            with unwinding_on_sigterm(_end_descendants), status_line():
                arguments = respelt(
                    arguments
                )  # this may run the user's script, which must see its own LANGUAGE
                with click_speaking(language):
                    return super().main(arguments, *others, **options)


@click.group(
    cls=_Commands,
    commands=[
        run,
        analyze,
        report,
        diff,
        compare,
        whatif,
        tune,
        suite,
        calibrate,
        export,
        examples,
        chips,
        completion,
    ],
    help=Message(
        "Profile Ascend NPU kernels with no NPU, and read what real chips recorded.\n\n"
        "PROFILE is a trace from `run`, or the output of msprof or torch_npu: "
        "a file, or the folder around it.\n\n"
        "Exit status: 0 done; 1 a gate failed or the kernel is at fault; 2 the call or the input is bad."
    ),
    epilog=HELP,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(
    package_name="aicprof", cls=TranslatedOption, help=Message("Show the version and exit.")
)
def main() -> None:
    """The entry point. The subcommands do all the work."""
