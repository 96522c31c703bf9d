"""The commands that show what comes with aicprof."""

import click
from click.shell_completion import get_completion_class

from aicprof.commands.languages import command
from aicprof.examples import example_files, parameters_of, purpose_of
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.inputs import read_text
from aicprof.profiler.base.language import translated
from aicprof.profiler.base.messages import Message, counted, for_translation, from_file, listed
from aicprof.profiler.chips.files import DEFAULT_CHIP, builtin_chips, chip_file, load_chip
from aicprof.profiler.model.chip import Chip

_CHIP_COLUMN = 10
# The descriptions in the chip files that are more than the name of a product.
CHIP_DESCRIPTIONS = (
    for_translation("One die of an Ascend 910_93 (Atlas A3)"),
    for_translation("One die of an Ascend 910_9362 (Atlas A3), or an Ascend 910B4-1"),
)


@command(Message('Print the script that completes commands in SHELL: eval "$(aicprof completion bash)".'))
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(completer(context.find_root().command, {}, "aicprof", "_AICPROF_COMPLETE").source())


@command(Message("List the example kernels, or print one to start from."))
@click.argument("name", required=False)
def examples(name: str | None) -> None:
    files = example_files()
    if name is None:
        width = max(map(len, files)) + 2
        for example, path in files.items():
            click.echo(example.ljust(width) + translated(purpose_of(example)))
            click.echo(" " * width + parameters_of(path))
    elif name in files:
        click.echo(files[name].read_text(encoding="utf-8"), nl=False)
    else:
        raise InputError(
            Message("there is no example {name!r}: give one of {examples}", name=name, examples=listed(files))
        )


@command(Message("List the chips, or print one's file, with the source of each figure."))
@click.argument("name", required=False)
def chips(name: str | None) -> None:
    if name is not None:
        load_chip(name)
        click.echo(read_text(chip_file(name)), nl=False)
        return
    for chip in map(load_chip, builtin_chips()):
        click.echo(chip.name.ljust(_CHIP_COLUMN) + translated(_summary(chip)))
        if chip.caveat:
            note = Message("Note: {caveat}", caveat=chip.caveat_message)
            click.echo(" " * _CHIP_COLUMN + translated(note))


def _summary(chip: Chip) -> Message:
    if chip.architecture.shares_cores:
        cores = counted(
            "{count} core for both Cube and Vector", "{count} cores for both Cube and Vector", chip.cores.cube
        )
    else:
        cores = Message(
            "{cube} Cube and {vector} Vector cores", cube=chip.cores.cube, vector=chip.cores.vector
        )
    summary = Message(
        "{description}: {cores}, {clock_mhz:g} MHz",
        description=from_file(chip.description),
        cores=cores,
        clock_mhz=chip.clock_mhz,
    )
    return Message("{chip} (default)", chip=summary) if chip.name == DEFAULT_CHIP else summary
