"""The `aicprof` command. Whatever is slow to import is imported by the command that needs it."""

import contextlib
import io
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

import aicprof
from aicprof.examples import describe, example_files
from aicprof.profiler.chips.files import DEFAULT_CHIP, builtin_chips, chip_file, load_chip
from aicprof.profiler.cpp import DEFAULT_TIMEOUT_S
from aicprof.profiler.errors import InputError, KernelError
from aicprof.profiler.output import write_whole
from aicprof.reports.escaping import printable

if TYPE_CHECKING:
    from aicprof.api import Analysis, Diff

_INPUT = click.Path(path_type=Path)
_OUTPUT = click.Path(path_type=Path, dir_okay=False)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, KernelError) as error:
            _tell(f"error: {error}")
            sys.exit(1 if isinstance(error, KernelError) else 2)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="aicprof")
def main() -> None:
    """Profile Ascend NPU kernels with no NPU, and read what real chips recorded.

    PROFILE is a trace from `run`, or the output of msprof or torch_npu: a file, or the folder around it.

    Exit status: 0 done; 1 a gate failed or the kernel is at fault; 2 the call or the input is bad.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")


@dataclass
class _Output:
    """The options that say what to do with a result."""

    format: Literal["text", "json", "markdown"]
    html: Path | None
    fail_if: tuple[str, ...]
    junit: Path | None

    def check(self, *others: Path | None, comparing: bool = False) -> None:
        """Finds a bad rule or path before the work is done."""
        from aicprof.analyzers.gates import parse_rule

        for rule in self.fail_if:
            parse_rule(rule, comparing)
        for output, rest in ((self.html, (self.junit, *others)), (self.junit, others)):
            _keep_apart(output, *rest)

    def emit(self, result: "Analysis | Diff") -> None:
        from aicprof.reports.junit import as_junit

        _warn(result)
        outcomes = aicprof.gate(result, *self.fail_if)
        click.echo(aicprof.render(result, self.format, gate=outcomes, colour=sys.stdout.isatty()), nl=False)
        if self.html:
            aicprof.report(result, self.html, gate=outcomes)
            _tell(f"wrote {self.html}")
        if self.junit:
            write_whole(self.junit, as_junit(outcomes))
        if failed := [each for each in outcomes if each.failed]:
            _tell("gate failed: " + "; ".join(f"{each.rule} ({each.message})" for each in failed))
            sys.exit(1)


def _output_options(command: Callable[..., None]) -> Callable[..., None]:
    rule_help = "Exit 1 if RULE holds: 'aiv_mte2_ratio>0.9' or, in diff, 'duration_us>+5%'. Repeatable."
    for option in (
        click.option("--junit", type=_OUTPUT, help="Write the rules' results as JUnit XML."),
        click.option("--fail-if", multiple=True, metavar="RULE", help=rule_help),
        click.option("--html", type=_OUTPUT, help="Write the HTML report too."),
        click.option("--format", type=click.Choice(["text", "json", "markdown"]), default="text"),
    ):
        command = option(command)
    return command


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


@main.command(cls=_PassingOn)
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
@click.option("-o", "--output", "trace", type=_OUTPUT, help="Write the trace (.json or .json.gz).")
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
@_output_options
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
    output, inputs = _Output(**options), (*map(Path, kernel), Path(chip))
    output.check(trace, *inputs)
    _keep_apart(trace, *inputs)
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
        _tell(f"wrote {trace}")
    output.emit(aicprof.analyze(profile))


@main.command()
@click.argument("profile", type=_INPUT)
@_output_options
def analyze(profile: Path, **options: Any) -> None:
    """Print the metrics and the tuning checklist of PROFILE."""
    output = _Output(**options)
    output.check(profile)
    output.emit(aicprof.analyze(profile))


@main.command()
@click.argument("profile", type=_INPUT)
@click.option("-o", "--output", type=_OUTPUT, default="report.html", show_default=True)
def report(profile: Path, output: Path) -> None:
    """Write the HTML report of PROFILE: one file that works offline."""
    _keep_apart(output, profile)
    analysis = aicprof.analyze(profile)
    _warn(analysis)
    aicprof.report(analysis, output)
    _tell(f"wrote {output}")


@main.command()
@click.argument("base", type=_INPUT)
@click.argument("new", type=_INPUT)
@_output_options
def diff(base: Path, new: Path, **options: Any) -> None:
    """Compare two profiles: duration, metrics and checklist."""
    output = _Output(**options)
    output.check(base, new, comparing=True)
    output.emit(aicprof.diff(base, new))


@main.command()
@click.argument("name", required=False)
def examples(name: str | None) -> None:
    """List the example kernels, or print one to start from."""
    files = example_files()
    if name is None:
        for each, path in files.items():
            purpose, parameters = describe(path)
            click.echo(f"{each:<11}{purpose}\n{'':<11}{parameters}")
    elif name in files:
        click.echo(files[name].read_text(encoding="utf-8"), nl=False)
    else:
        raise InputError(f"there is no example {name!r}: give one of {', '.join(files)}")


@main.command()
@click.argument("name", required=False)
def chips(name: str | None) -> None:
    """List the chips, or print one's file, with the source of each figure."""
    if name is not None:
        load_chip(name)
        click.echo(chip_file(name).read_text(encoding="utf-8-sig"), nl=False)
        return
    for chip in map(load_chip, builtin_chips()):
        cube, vector = chip.cores.cube, chip.cores.vector
        cores = (
            f"{cube} core for both Cube and Vector"
            if chip.cores.shared
            else f"{cube} Cube and {vector} Vector cores"
        )
        figures = f"{cores}, {chip.clock_mhz:g} MHz"
        click.echo(
            f"{chip.name:<7}{chip.description}: {figures}" + " (default)" * (chip.name == DEFAULT_CHIP)
        )
        if chip.caveat:
            click.echo(f"{'':<7}Note: {chip.caveat}")


def _keep_apart(output: Path | None, *others: Path | None) -> None:
    if output and any(other and other.resolve() == output.resolve() for other in others):
        raise InputError(f"{output} is named twice, and would be overwritten: give the output another name")


def _warn(result: "Analysis | Diff") -> None:
    from aicprof.reports.summary import caveats

    for caveat in caveats(result):
        _tell(f"warning: {caveat}")


def _tell(message: str) -> None:
    click.echo("\n".join(map(printable, message.split("\n"))), err=True)
