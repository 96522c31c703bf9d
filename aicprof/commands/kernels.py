"""The commands that run a kernel."""

import contextlib
import sys
from pathlib import Path
from typing import Any, Literal

import click

import aicprof
from aicprof.commands.options import OUTPUT, Output, keep_apart, output_options, tell
from aicprof.examples import example_files
from aicprof.profiler.chips.files import DEFAULT_CHIP
from aicprof.profiler.cpp import DEFAULT_TIMEOUT_S
from aicprof.profiler.errors import InputError


class _PassingOn(click.Command):
    """What follows `--` is for the user's program."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        passed = args[args.index("--") + 1 :] if "--" in args else []
        rest = super().parse_args(ctx, args)
        given = ctx.params["kernel"] or ()
        own = max(1, len(given) - len(passed))  # `--` may also stand before the kernel
        ctx.params |= {"kernel": given[:own], "args": given[own:]}
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- ARGS]"]


@click.command(cls=_PassingOn)
@click.argument("kernel", nargs=-1, required=True)
@click.option(
    "-D",
    "defines",
    multiple=True,
    metavar="NAME=VALUE",
    help="Set an argument of a Python main(), or a C++ macro or constant. Repeatable.",
)
@click.option(
    "-I", "include_dirs", multiple=True, metavar="DIR", help="Look for C++ headers here. Repeatable."
)
@click.option("--chip", default=DEFAULT_CHIP, show_default=True, metavar="NAME|FILE")
@click.option("-o", "--output", "trace", type=OUTPUT, help="Write the trace (.json or .json.gz).")
@click.option(
    "--level",
    type=click.Choice(["task", "instruction"]),
    default="instruction",
    help="task keeps only launches and counters.",
)
@click.option(
    "--auto-sync/--no-auto-sync",
    default=True,
    help="Add the synchronisation that the vendor's compiler adds (default).",
)
@click.option(
    "--l2",
    type=click.Choice(["warm", "cold"]),
    default="warm",
    help="warm (default): as an earlier run of the same launches left it. cold: empty.",
)
@click.option("--no-data", is_flag=True, help="Record and time without computing results, for large cases.")
@click.option("--check", metavar="COMMAND", help="Run this afterwards. If it fails, the result is wrong.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=DEFAULT_TIMEOUT_S,
    show_default=True,
    metavar="SECONDS",
    help="How long C++ may run in one block, or on the host between launches.",
)
@output_options
def run(
    kernel: tuple[str, ...],
    args: tuple[str, ...],
    defines: tuple[str, ...],
    include_dirs: tuple[str, ...],
    check: str | None,
    timeout: float,
    chip: str,
    trace: Path | None,
    level: Literal["task", "instruction"],
    auto_sync: bool,
    l2: Literal["warm", "cold"],
    no_data: bool,
    **options: Any,
) -> None:
    """Run KERNEL on a model of the chip, and analyse it.

    KERNEL is a Python file with a main(), the C++ files (.asc, .cpp) of a program with one, or the name of an
    example. This executes that code, with your rights.
    """
    output, inputs = Output(**options), (*map(Path, kernel), Path(chip))
    output.check(trace, *inputs)
    keep_apart(trace, *inputs)
    is_cpp = all(example_files().get(each, Path(each)).suffix != ".py" for each in kernel)
    if not is_cpp and (bad := [each for each in defines if "=" not in each]):
        raise InputError(f"-D {bad[0]} has no value: write -D {bad[0]}=VALUE")
    params = {
        name.strip(): value if given else "1"
        for name, given, value in (each.partition("=") for each in defines)
    }
    with contextlib.redirect_stdout(sys.stderr):
        profile = aicprof.run(
            kernel,
            params,
            chip=chip,
            level=level,
            auto_sync=auto_sync,
            l2=l2,
            data=not no_data,
            include_dirs=include_dirs,
            args=args,
            check=check,
            timeout_s=timeout,
        )
    if trace:
        aicprof.save(profile, trace)
        tell(f"wrote {trace}")
    output.emit(aicprof.analyze(profile))
