"""The options that several commands share."""

from collections.abc import Callable, Container
from pathlib import Path
from typing import Any

import click

from aicprof.commands.languages import Callback, option
from aicprof.commands.project_settings import read_settings
from aicprof.profiler.base.messages import Message

INPUT = click.Path(path_type=Path)
OUTPUT = click.Path(path_type=Path, dir_okay=False)


def together(*decorators: Callable[[Callback], Callback]) -> Callable[[Callback], Callback]:
    """One decorator that adds all of these options, in this order."""

    def decorate(callback: Callback) -> Callback:
        for decorator in reversed(decorators):
            callback = decorator(callback)
        return callback

    return decorate


format_option = option(
    "--format",
    type=click.Choice(["text", "json", "markdown"]),
    default="text",
    help=Message("What goes to standard output."),
)
html_option = option("--html", type=OUTPUT, help=Message("Write the HTML report too."))
scheduler_option = option(
    "--scheduler", metavar="ADDRESS", help=Message("Run the jobs on this Dask cluster.")
)
price_option = option(
    "--no-price",
    "price",
    flag_value=False,
    default=True,
    help=Message("Do not estimate the gain of the checklist's fixes, or the time in the other states of L2."),
)
ignore_options = together(
    option(
        "--ignore",
        multiple=True,
        metavar="KIND|FILE:LINE",
        help=Message("Silence hazards of this kind, on this line, or both, as race@add.cpp:12. Repeatable."),
    ),
    option("--no-config", is_flag=True, help=Message("Take no settings from pyproject.toml.")),
)
output_options = together(
    format_option,
    html_option,
    option(
        "--fail-if",
        multiple=True,
        metavar="RULE",
        help=Message(
            "Exit 1 if RULE holds: 'aiv_mte2_ratio>0.9', 'gelu:duration_us>20', 'checklist=fail' or, "
            "in diff, 'duration_us>+5%' or 'regressions>0'. Repeatable."
        ),
    ),
    option("--junit", type=OUTPUT, help=Message("Write the rules' results as JUnit XML.")),
    option("--sarif", type=OUTPUT, help=Message("Write the hazards and the advice as SARIF.")),
    option(
        "--config",
        type=INPUT,
        help=Message("Take rules and budgets from this file, not the nearest pyproject.toml."),
    ),
    option(
        "--all", "all_tables", is_flag=True, help=Message("Print every rule and table of a simulated run.")
    ),
    option(
        "--all-counters",
        is_flag=True,
        help=Message("Print each core's figures, and all other counters, too."),
    ),
    ignore_options,
)
selection_options = together(
    option("--step", type=int, help=Message("Only this step.")),
    option("--rank", type=int, help=Message("Only this rank.")),
    option(
        "--kernel",
        metavar="NAME",
        help=Message("Only kernels with this in their name or type; * is any text."),
    ),
    option(
        "--chip", metavar="NAME|FILE", help=Message("The chip that a real profile ran on, for its roofs.")
    ),
    scheduler_option,
    price_option,
)


def take_ignored(options: dict[str, Any]) -> tuple[str, ...]:
    """Removes the values of `ignore_options`, and returns what they and the project silence."""
    given: tuple[str, ...] = options.pop("ignore")
    if options.pop("no_config"):
        return given
    return *given, *read_settings(None).ignore


def first_given(context: click.Context, names: Container[str | None]) -> str | None:
    """The flag of the first of these options that the command line has."""
    for parameter in context.command.params:
        source = context.get_parameter_source(parameter.name or "")
        if parameter.name in names and source is click.core.ParameterSource.COMMANDLINE:
            return parameter.opts[-1]
    return None
