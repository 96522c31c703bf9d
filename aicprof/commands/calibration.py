"""The command that fits a chip file to measurements."""

import sys
from pathlib import Path

import click

from aicprof.commands.languages import command, option
from aicprof.commands.options import INPUT, OUTPUT
from aicprof.commands.output import keep_apart
from aicprof.commands.printing import show, tell
from aicprof.profiler.base.messages import Message, as_text
from aicprof.profiler.base.output import write_whole
from aicprof.profiler.chips.files import changed_file


@command(
    Message(
        "Fit a chip's figures to the measured launches that the TOML file CASES lists.\n\n"
        "CASES may be the file of a suite. Then this executes the code of its cases, with your rights."
    )
)
@click.argument("cases", type=INPUT)
@option(
    "--chip", metavar="NAME|FILE", help=Message("The chip to start from. By default, that of the traces.")
)
@option("-o", "--output", type=OUTPUT, required=True, help=Message("The chip file to write."))
def calibrate(cases: Path, chip: str | None, output: Path) -> None:
    from aicprof.commands.calibration_cases import cases_of, changes_of, fit, read_entries, require_scipy
    from aicprof.commands.calibration_suite import cases_of_suite, is_suite
    from aicprof.reports.calibration import summarise
    from aicprof.reports.terminal import as_text as as_terminal_text

    require_scipy()
    keep_apart(output, cases, Path(chip) if chip else None)
    if is_suite(cases):
        base_chip, measured = cases_of_suite(cases, chip, output)
    else:
        entries = read_entries(cases)
        inputs = (cases.parent / path for entry in entries for path in (entry.trace, entry.measured) if path)
        keep_apart(output, *inputs)
        base_chip, measured = cases_of(entries, cases.parent, chip)
    calibration = fit(measured)
    changes = changes_of(calibration, calibration.cases[0].chip, as_text(output.stem))
    write_whole(output, changed_file(base_chip, changes).encode())
    show(as_terminal_text(summarise(calibration), sys.stdout.isatty()))
    tell(Message("wrote {path}: use it with --chip", path=output))
