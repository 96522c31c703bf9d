"""The commands that run a kernel."""

import contextlib
import importlib
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

import click
from click.shell_completion import CompletionItem

import aicprof
from aicprof.commands.languages import Callback, TranslatedCommand, command, option
from aicprof.commands.options import (
    OUTPUT,
    format_option,
    html_option,
    ignore_options,
    output_options,
    price_option,
    scheduler_option,
    take_ignored,
    together,
)
from aicprof.commands.output import Output, keep_apart
from aicprof.commands.parameter_values import defined_values, swept_values
from aicprof.commands.printing import show, tell_error, tell_written
from aicprof.commands.status import InterruptingStderr
from aicprof.examples import example_files
from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.base.language import current_language, translated
from aicprof.profiler.base.messages import Message, on_lines, sentences
from aicprof.profiler.base.output import write_whole
from aicprof.profiler.chips.files import DEFAULT_CHIP
from aicprof.profiler.cpp import DEFAULT_TIMEOUT_S


class _PassingOn(TranslatedCommand):
    """A command that passes what follows `--` on to the user's program."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        passed_on = args[args.index("--") + 1 :] if "--" in args else []
        rest = super().parse_args(ctx, args)
        given = ctx.params["kernel"] or ()
        kernel_files = max(1, len(given) - len(passed_on))  # `--` may also stand before the kernel
        ctx.params |= {"kernel": given[:kernel_files], "args": given[kernel_files:]}
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- ARGS]"]


def _complete_kernel(_: click.Context, __: click.Parameter, begun: str) -> list[CompletionItem]:
    examples = [CompletionItem(name) for name in example_files() if begun and name.startswith(begun)]
    return examples or [CompletionItem(begun, "file")]


def _pairs_option(
    flag: str, name: str, metavar: str, help: Message, keeps_all: bool = False
) -> Callable[[Callback], Callback]:
    """A repeatable `NAME=VALUE`. A name gets its last value or, with `keeps_all`, a list of them all."""

    def read(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> Mapping[str, object]:
        values: dict[str, list[str]] = {}
        for pair in pairs:
            key, has_value, value = pair.partition("=")
            if not has_value:
                raise click.BadParameter(
                    translated(Message("{given} is not {syntax}", given=pair, syntax=metavar))
                )
            values.setdefault(key, []).append(value)
        return values if keeps_all else {key: given[-1] for key, given in values.items()}

    return option(
        flag,
        name,
        multiple=True,
        metavar=metavar,
        callback=read,
        help=sentences(help, Message("Repeatable.")),
    )


project_options = together(
    option(
        "-D",
        "defines",
        multiple=True,
        metavar="NAME=VALUE",
        help=Message(
            "Set an argument of a Python main() or of --launch, or a C++ macro or constant. Repeatable."
        ),
    ),
    option(
        "-I",
        "include_dirs",
        multiple=True,
        metavar="DIR",
        help=Message("Look here for C++ headers, or for a Triton kernel's modules. Repeatable."),
    ),
    _pairs_option(
        "--input",
        "inputs",
        "NAME=TYPE:SHAPE|FILE.npy",
        Message("An input of an operator project, as x=float16:64x1024."),
        keeps_all=True,
    ),
    _pairs_option("--attr", "attrs", "NAME=VALUE", Message("One of its attributes.")),
    _pairs_option(
        "--shape",
        "output_shapes",
        "NAME=SHAPE",
        Message("The shape of an output, where it infers a wrong one."),
    ),
    _pairs_option(
        "--layout", "layouts", "NAME=LAYOUT", Message("The layout of a tensor, such as NHWC or FRACTAL_NZ.")
    ),
    option("--op", metavar="NAME", help=Message("Which of its operators.")),
    option(
        "--tiling",
        type=click.Path(path_type=Path),
        metavar="PATH",
        help=Message("Use a recorded tiling: a dump of msprof op, a log of CANN, or its bytes."),
    ),
    option("--tiling-key", type=click.IntRange(0), metavar="N", help=Message("The key of that tiling.")),
    option(
        "--workspace",
        "workspace_bytes",
        type=click.IntRange(0),
        metavar="BYTES",
        help=Message("The workspace that it asks for."),
    ),
)
timeout_option = option(
    "--timeout",
    "timeout_s",
    type=click.FloatRange(0, min_open=True),
    default=DEFAULT_TIMEOUT_S,
    show_default=True,
    metavar="SECONDS",
    help=Message("How long a program may run in one block, or on the host between launches."),
)
_kernel_options = together(
    click.argument("kernel", nargs=-1, required=True, shell_complete=_complete_kernel),
    option(
        "--chip",
        metavar="NAME|FILE",
        help=Message("By default {chip}, or the one that a project names.", chip=DEFAULT_CHIP),
    ),
    project_options,
    option("--launch", metavar="NAME", help=Message("Launch this kernel of files that have no main().")),
    option(
        "--blocks",
        type=click.IntRange(1),
        metavar="N",
        help=Message("The number of blocks, for --launch or --tiling."),
    ),
    option(
        "--grid",
        metavar="SIZES",
        help=Message("The grid of a Triton kernel: 8, 8x4, or from its arguments, as 'cdiv(n, BLOCK), 4'."),
    ),
    option(
        "--arg",
        "arguments",
        multiple=True,
        metavar="VALUE",
        help=Message(
            "The next argument for --launch: a number, TYPE:SHAPE, FILE.npy, null, or a struct as JSON. "
            "Repeatable."
        ),
    ),
    option(
        "--auto-sync/--no-auto-sync",
        default=None,
        help=Message(
            "Add the synchronisation of the vendor's compiler. By default on, or as a project builds."
        ),
    ),
    option(
        "--l2",
        type=click.Choice(["cold", "warm", "dirty"]),
        default="cold",
        help=Message(
            "cold (default): the program starts on an idle chip, as in msprof op. "
            "warm: it has just run once, as in a benchmark loop. "
            "dirty: L2 is full of other tasks' data, as within an application."
        ),
    ),
    option(
        "--no-data",
        "data",
        flag_value=False,
        default=True,
        help=Message("Compute only the values that steer the kernel, and no results. For large cases."),
    ),
    option(
        "--check", metavar="COMMAND", help=Message("Run this afterwards. If it fails, the result is wrong.")
    ),
    timeout_option,
)


@command(
    Message(
        "Run KERNEL on a model of the chip, and analyse it.\n\n"
        "KERNEL is a Python file with a main(), the C++ files (.asc, .cpp) of a program with one, the "
        "folder of an operator project, or the name of an example. With --launch, C++ needs no main(), "
        "and a Triton kernel runs from its own file. This executes that code, with your rights."
    ),
    cls=_PassingOn,
)
@_kernel_options
@option("-o", "--output", "trace", type=OUTPUT, help=Message("Write the trace (.json or .json.gz)."))
@option(
    "--level",
    type=click.Choice(["task", "instruction"]),
    default="instruction",
    help=Message("task keeps only launches and counters."),
)
@option(
    "--save-outputs",
    "outputs_folder",
    type=click.Path(path_type=Path, file_okay=False),
    metavar="DIR",
    help=Message("Write the outputs of a project, or of --launch, as .npy files."),
)
@option(
    "--reference",
    metavar="FILE.py:FUNCTION",
    help=Message("Compare those outputs with what this numpy function returns for the same inputs."),
)
@option(
    "--patch",
    "patch_file",
    type=OUTPUT,
    help=Message("Write the plan as a diff of your source, which has been built, run and checked."),
)
@price_option
@output_options
def run(
    kernel: tuple[str, ...],
    defines: tuple[str, ...],
    trace: Path | None,
    price: bool,
    level: Literal["task", "instruction"],
    outputs_folder: Path | None,
    reference: str | None,
    patch_file: Path | None,
    **options: Any,
) -> None:
    from aicprof.profiler.cpp.process.interpreter import meanwhile
    from aicprof.sources.running import Setup, read_tiling

    output = Output.take_from(options)
    inputs = _input_paths(kernel, options)
    if reference:
        reference_file, _, _ = reference.rpartition(":")
        inputs.append(Path(reference_file or reference))
    output.check(trace, patch_file, *inputs)
    keep_apart(trace, patch_file, *inputs)
    keep_apart(patch_file, *inputs)
    if patch_file:
        from aicprof.commands.patching import check_patch_options

        check_patch_options(patch_file, price, options["data"], level)
    first = Path(kernel[0])
    folder = first if first.is_dir() else first.parent
    source = str(min(first.glob("op_kernel/*.cpp"), default=first).relative_to(folder))
    mismatch = None
    try:
        with contextlib.redirect_stdout(InterruptingStderr()), meanwhile(_import_analysis):
            params = defined_values(defines, is_cpp(kernel))
            read_tiling(options)
            setup = Setup.of(kernel, **options)
            if outputs_folder is None and reference is None:
                recording = setup.record(params)
            else:
                from aicprof.commands.kernel_outputs import record_with_outputs

                recording, mismatch = record_with_outputs(setup, params, outputs_folder, reference)
            profile = setup.simulate(recording, with_events=level == "instruction")
    except (InputError, KernelError) as error:
        if output.sarif:
            from aicprof.reports.sarif import as_sarif, result_of

            write_whole(output.sarif, as_sarif([result_of(error, source)], folder))
        raise
    if trace:
        aicprof.save(profile, trace)
        tell_written(trace)
    analysis = aicprof.analyze(profile, price=price, ignore=output.ignored)
    try:
        if patch_file:
            from aicprof.commands.patching import write_patch

            write_patch(patch_file, setup, params, analysis, None if mismatch else reference)
        output.emit(analysis, folder)
    finally:
        from aicprof.profiler.runtime.profiling import refuse_errors

        if mismatch:
            from aicprof.commands.kernel_outputs import race_as_cause
            from aicprof.reports.sarif import as_sarif, result_of, results_of

            if output.sarif:
                wrong = result_of(mismatch, source)._replace(rule="wrong-result", title="wrong result")
                results = [wrong, *results_of(analysis)]
                write_whole(output.sarif, as_sarif(results, folder))
            tell_error(on_lines(mismatch.text, race_as_cause(analysis.profile)))
        refuse_errors(analysis.profile)
    if mismatch:
        sys.exit(1)


@command(
    Message(
        "Run KERNEL with every combination of some parameters, and find the fastest.\n\n"
        "With no --vary, it lists the constants that it could vary, or sweeps the configurations of "
        "triton.autotune."
    ),
    cls=_PassingOn,
)
@_kernel_options
@option(
    "--vary",
    multiple=True,
    metavar="NAME=A,B,C",
    help=Message("Try these values, or a range: LOW..HIGH, LOW..HIGH:STEP or LOW..HIGH:x2. Repeatable."),
)
@option(
    "--trials", type=click.IntRange(1), metavar="N", help=Message("Search with so many, and do not try all.")
)
@option(
    "--for",
    "shapes",
    multiple=True,
    metavar="NAME=A,B,C",
    help=Message("Find the best for each of these. Repeatable."),
)
@ignore_options
@scheduler_option
@format_option
@html_option
def tune(
    kernel: tuple[str, ...],
    defines: tuple[str, ...],
    vary: tuple[str, ...],
    shapes: tuple[str, ...],
    format: Literal["text", "json", "markdown"],
    html: Path | None,
    **options: Any,
) -> None:
    from aicprof.sources.running import read_tiling

    keep_apart(html, *_input_paths(kernel, options))
    read_tiling(options)
    ignore = take_ignored(options)
    varied, fixed = swept_values(vary), defined_values(defines, is_cpp(kernel))
    tuning = aicprof.tune(kernel, varied, fixed, shapes=swept_values(shapes), ignore=ignore, **options)
    show(aicprof.render(tuning, format, colour=sys.stdout.isatty(), lang=current_language()))
    if html:
        aicprof.report(tuning, html, lang=current_language())
        tell_written(html)
    if not tuning.succeeded:
        if shapes:
            raise KernelError(Message("every trial failed for one of the shapes"))
        raise KernelError(Message("every trial failed"))


def _import_analysis() -> None:
    """This takes about as long as a small C++ program does, and needs nothing from it."""
    for module in ("aicprof.api.profiles", "aicprof.profiler.runtime.profiling", "numpy.ma"):
        importlib.import_module(module)  # numpy imports the last on the first call of `unique`


def _input_paths(kernel: tuple[str, ...], options: Mapping[str, Any]) -> list[Path]:
    paths = [*map(Path, kernel), Path(options["chip"] or DEFAULT_CHIP)]
    return [*paths, options["tiling"]] if options["tiling"] else paths


def is_cpp(kernel: tuple[str, ...]) -> bool:
    return all(example_files().get(name, Path(name)).suffix != ".py" for name in kernel)
