"""The command that sets a measured task beside its simulation."""

import contextlib
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import click

import aicprof
from aicprof.commands.kernels import project_options, timeout_option
from aicprof.commands.languages import command, option
from aicprof.commands.options import INPUT, OUTPUT, format_option
from aicprof.commands.output import keep_apart
from aicprof.commands.parameter_values import defined_values
from aicprof.commands.printing import show, tell_warning, tell_written
from aicprof.commands.status import InterruptingStderr
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp import DEFAULT_TIMEOUT_S

_PASSED_ON = {
    "defines": "-D",
    "include_dirs": "-I",
    "op": "--op",
    "tiling": "--tiling",
    "tiling_key": "--tiling-key",
    "blocks": "--blocks",
    "workspace_bytes": "--workspace",
}


@command(
    Message(
        "Simulate an operator's task of a real PROFILE, and show measured beside simulated times.\n\n"
        "PROJECT is the operator's folder. The shapes and types come from PROFILE. "
        "This executes the project's code, with your rights."
    )
)
@click.argument("profile", type=INPUT)
@click.argument("project", type=click.Path(path_type=Path, exists=True, file_okay=False))
@option(
    "--pick",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help=Message("Which of the operator's shapes. By default 1, the one with the most time."),
)
@option("--step", type=int, help=Message("Only this step."))
@option("--rank", type=int, help=Message("Only this rank."))
@option(
    "--kernel", metavar="NAME", help=Message("Only kernels with this in their name or type; * is any text.")
)
@option("--chip", metavar="NAME|FILE", help=Message("By default, the one that the profile shows."))
@option(
    "--l2",
    type=click.Choice(["cold", "warm", "dirty"]),
    help=Message("As in run. By default dirty within an application, and cold for a task that ran alone."),
)
@project_options
@option("--blocks", type=click.IntRange(1), metavar="N", help=Message("The number of blocks, for --tiling."))
@timeout_option
@option("-o", "--output", "trace", type=OUTPUT, help=Message("Write the trace (.json or .json.gz)."))
@format_option
def compare(
    profile: Path,
    project: Path,
    pick: int,
    trace: Path | None,
    format: Literal["text", "json", "markdown"],
    **options: Any,
) -> None:
    from aicprof.reports.against_chip import render, warnings
    from aicprof.sources.comparing import OperatorRun, compare_with_chip
    from aicprof.sources.loading import Selection
    from aicprof.sources.measured_call import CallOptions
    from aicprof.sources.running import read_tiling

    keep_apart(trace, profile, options["tiling"], Path(options["chip"]) if options["chip"] else None)
    if options["blocks"] and not options["tiling"]:
        raise InputError(Message("--blocks describes a recorded tiling: give --tiling too"))
    arguments = [*_spelt_for_run(options)]
    read_tiling(options)
    run = OperatorRun(
        folder=project,
        include_dirs=options["include_dirs"],
        op=options["op"],
        defines=defined_values(options["defines"], is_cpp=True),
        call=CallOptions(**{name: options[name] for name in CallOptions._fields}),
        tiling=options["tiling"],
        chip=options["chip"],
        l2=options["l2"],
        timeout_s=options["timeout_s"],
        arguments=arguments,
    )
    measured = aicprof.load(profile, rank=options["rank"])
    selection = Selection(options["step"], options["kernel"])
    with contextlib.redirect_stdout(InterruptingStderr()):
        comparison = compare_with_chip(measured, selection, pick, run, with_events=trace is not None)
    for warning in warnings(comparison):
        tell_warning(warning)
    if trace:
        aicprof.save(comparison.simulated.profile, trace)
        tell_written(trace)
    show(render(comparison, format, colour=sys.stdout.isatty()))


def _spelt_for_run(options: Mapping[str, Any]) -> Iterator[str]:
    """The arguments that give `run` the same build and tiling."""
    for name, flag in _PASSED_ON.items():
        values = options[name] if isinstance(options[name], tuple) else (options[name],)
        for value in values:
            if value is not None:
                yield from (flag, str(value))
    if options["timeout_s"] != DEFAULT_TIMEOUT_S:
        yield from ("--timeout", f"{options['timeout_s']:g}")
