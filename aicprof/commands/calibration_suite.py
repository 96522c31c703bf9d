"""Takes the cases of a calibration from a suite: it runs those that have a `measured_us`."""

import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from aicprof.analyzers.calibration.cases import TASK, Case
from aicprof.commands.output import keep_apart
from aicprof.commands.printing import tell, tell_warning
from aicprof.commands.suite_cases import prepared_suite
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.inputs import read_text
from aicprof.profiler.base.messages import Message, listed, with_and
from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.edits.whatif import check_fit, program_and_chip
from aicprof.suites import store
from aicprof.suites.facts import Checkout, States
from aicprof.suites.jobs import Run
from aicprof.suites.running import PreparedCase, Side, runner


class _CaseOnItsChip(NamedTuple):
    """`chip` is the name or the file of the chip that it ran on."""

    case: Case
    chip: str


def is_suite(path: Path) -> bool:
    """Whether a case of the file has `run`."""
    try:
        cases = tomllib.loads(read_text(path)).get("case")
    except (OSError, ValueError):
        return False
    return isinstance(cases, list) and any(isinstance(case, dict) and "run" in case for case in cases)


def cases_of_suite(path: Path, chip_name: str | None, output: Path) -> tuple[str, list[Case]]:
    """The name or file of the chip that the fit starts from, and the cases. It tells what it leaves out."""
    _, prepared, head = prepared_suite(path, no_config=True, outputs=[output])
    measured = [case for case in prepared if case.case.measured_us]
    if not measured:
        raise InputError(Message("no case of {path} has `measured_us`: give its time on a chip", path=path))
    keep_apart(output, *(_chip_file(case, head) for case in prepared))
    given_chip = load_chip(chip_name) if chip_name else None
    if others := [case.case.name for case in prepared if not case.case.measured_us]:
        tell_warning(Message("left out, with no `measured_us`: {names}", names=listed(others)))
    with runner(None, tell) as started:
        usable = [*_usable(measured, started.run(measured, States(head)), head)]
    chips = sorted({found.chip for found in usable})
    if len(chips) > 1 and given_chip is None:
        raise InputError(
            Message("the cases are of {chips}: choose the one to fit with --chip", chips=with_and(chips))
        )
    cases = []
    for case, _ in usable:
        chip = given_chip or case.chip
        try:
            if len(chips) > 1 and case.chip.name != chip.name:
                raise InputError(Message("it is a case of the {chip}", chip=case.chip.name))
            check_fit(case.program, chip)
            cases.append(case._replace(chip=chip))
        except InputError as error:
            _tell_left_out(case.name, error.text)
    if not cases:
        raise InputError(Message("no case of {path} is left to fit", path=path))
    return chip_name or chips[0], cases


def _usable(cases: Sequence[PreparedCase], sides: Sequence[Side], head: Checkout) -> Iterator[_CaseOnItsChip]:
    for prepared, side in zip(cases, sides, strict=True):
        if side.problem:
            _tell_left_out(prepared.case.name, side.problem.text)
            continue
        assert side.run is not None
        try:
            case = _case_of(prepared, store.load(side.run))
        except InputError as error:
            _tell_left_out(prepared.case.name, error.text)
        else:
            yield _CaseOnItsChip(case, str(_chip_file(prepared, head) or case.chip.name))


def _case_of(prepared: PreparedCase, run: Run) -> Case:
    """Raises `InputError` with the reason if the run would spoil the fit."""
    profile, measured_us = run.profile, prepared.case.measured_us
    assert profile is not None
    assert measured_us is not None
    if run.failure:
        raise InputError(run.failure.message)
    if profile.source.incomplete:
        raise InputError(profile.source.incomplete[0])
    program, chip = program_and_chip(profile)
    if len(profile.launches) != 1:  # its time would include that between the launches
        raise InputError(
            Message(
                "it has {count:,} launches, and the fit needs the time of one", count=len(profile.launches)
            )
        )
    if profile.source.uncounted:
        raise InputError(Message("it has no count of its scalar arithmetic"))
    return Case(prepared.case.name, profile.launches.name[0], program, chip, {TASK: measured_us})


def _chip_file(case: PreparedCase, head: Checkout) -> Path | None:
    path = Path(head.place_of(case.folder), case.request.options["chip"] or "")
    return path.resolve() if path.is_file() else None


def _tell_left_out(name: str, reason: Message) -> None:
    tell_warning(Message("{name} is left out: {reason}", name=name, reason=reason))
