"""Reads a file of cases, fits a chip to them, and writes the new chip's file."""

import functools
import tomllib
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from aicprof.analyzers.calibration.cases import TASK, Case, launch_times_us
from aicprof.analyzers.calibration.figures import FIGURES, value_of
from aicprof.analyzers.calibration.fit import Calibration, calibrate, ranges_of
from aicprof.analyzers.changes.comparability import require_idle_chip_against_msprof_op
from aicprof.api import profiles as api
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.inputs import read_text
from aicprof.profiler.base.jobs import run_jobs
from aicprof.profiler.base.messages import Message, counted, with_and
from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.edits.whatif import check_fit, program_and_chip
from aicprof.profiler.model.chip import Chip, Rate
from aicprof.profiler.model.profile import Profile

_UNMOVED = 0.002  # a figure that moves by less than this fraction is left out of the new file


class CaseEntry(Struct, forbid_unknown_fields=True):
    """`kernel` picks the launches in `measured`. Cases of one `group` are left out together."""

    trace: str
    measured: str | None = None
    measured_us: Rate | None = None
    kernel: str | None = None
    group: str | None = None

    @property
    def problem(self) -> Message | None:
        """Why its keys do not go together, if they do not."""
        if (self.measured is None) == (self.measured_us is None):
            return Message("a case needs either `measured` or `measured_us`")
        if self.kernel and self.measured is None:
            return Message("`kernel` picks launches in `measured`, which this case does not have")
        return None


class _CasesFile(Struct, forbid_unknown_fields=True):
    case: list[CaseEntry] = []


def read_entries(path: Path) -> list[CaseEntry]:
    def refusal(problem: object) -> InputError:
        return InputError(Message("{path} is not a file of cases: {problem}", path=path, problem=problem))

    try:
        entries = msgspec.convert(tomllib.loads(read_text(path)), _CasesFile).case
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise refusal(error) from error
    for index, entry in enumerate(entries):
        if entry.problem:
            raise refusal(Message("{problem} - at `$.case[{index}]`", problem=entry.problem, index=index))
    if not entries:
        raise InputError(
            Message("{path} has no [[case]]: give each a `trace`, and `measured` or `measured_us`", path=path)
        )
    return entries


def require_scipy() -> None:
    if find_spec("scipy") is None:
        raise InputError(Message("calibrate needs scipy: pip install scipy"))


def cases_of(entries: list[CaseEntry], folder: Path, chip_name: str | None) -> tuple[str, list[Case]]:
    """The name or file of the chip that the fit starts from, and the cases on that chip."""
    traces = [api.load(folder / entry.trace) for entry in entries]
    programs, recorded_chips = zip(*map(program_and_chip, traces), strict=True)
    if chip_name is None:
        _require_one_chip(recorded_chips)
    chip_name = chip_name or recorded_chips[0].name
    chip, cases = load_chip(chip_name), []
    for entry, trace, program in zip(entries, traces, programs, strict=True):
        _require_usable(entry, trace)
        check_fit(program, chip)
        group = entry.group or min(trace.launches.name)
        cases.append(Case(entry.trace, group, program, chip, _measured_us(entry, trace, folder)))
    return chip_name, cases


def fit(cases: list[Case]) -> Calibration:
    figures = {name: spread for name, spread in FIGURES.items() if value_of(cases[0].chip, name)}
    run = functools.partial(run_jobs, title=Message("calibration"), scheduler=None)
    return calibrate(cases, run, figures)


def _require_one_chip(chips: Iterable[Chip]) -> None:
    names = sorted({chip.name for chip in chips})
    if len(names) > 1:
        joined = with_and(names)
        raise InputError(
            Message("the traces are of {chips}: choose the chip to start from with --chip", chips=joined)
        )


def _require_usable(entry: CaseEntry, trace: Profile) -> None:
    kernels = len(set(trace.launches.name))
    if kernels > 1:
        raise InputError(
            Message(
                "{path} has {kernels} kernels: record one for each case", path=entry.trace, kernels=kernels
            )
        )
    if trace.source.whatif:
        raise InputError(
            Message(
                "{path} was changed by whatif, which would spoil the fit: record it again", path=entry.trace
            )
        )
    if trace.source.uncounted:
        raise InputError(
            Message(
                "{path} has no count of its scalar arithmetic, which would spoil the fit: record it again",
                path=entry.trace,
            )
        )


def _measured_us(entry: CaseEntry, trace: Profile, folder: Path) -> dict[str, float]:
    """The measured time of the task, and of each pipe that has one."""
    if entry.measured is None:
        return {TASK: entry.measured_us or 0}
    profile = api.analyze(folder / entry.measured, kernel=entry.kernel).profile
    if profile.source.simulated:
        raise InputError(Message("{path} is simulated: give what a chip measured", path=entry.measured))
    require_idle_chip_against_msprof_op(trace, profile, entry.trace)
    kernels = len(set(profile.launches.name))
    if kernels != 1:
        raise InputError(
            Message(
                "{path} has {kernels} kernels: choose one with `kernel`", path=entry.measured, kernels=kernels
            )
        )
    if (profile.launches.duration_ps <= 0).any():
        raise InputError(
            Message("{path} has a launch with no duration: give `measured_us`", path=entry.measured)
        )
    return {name: time_us for name, time_us in launch_times_us(profile).items() if time_us > 0}


def changes_of(calibration: Calibration, chip: Chip, name: str) -> dict[str, Any]:
    """The tables of the new chip's file. Its texts are English, so that it is the same in every language."""
    groups = {case.group for case in calibration.cases}
    launches = counted("{count:,} measured launch", "{count:,} measured launches", len(calibration.cases))
    kernels = counted("{count:,} kernel", "{count:,} kernels", len(groups))
    source = f"{launches} of {kernels}"
    changes: dict[str, Any] = {"name": name, "caveat": f"this chip is calibrated on {source}."}
    fitted = {}
    for figure, factor in calibration.factors.items():
        if abs(factor - 1) > _UNMOVED:
            value, spread = value_of(chip, figure) * factor, calibration.spreads[figure]
            _set_figure(changes, figure, _round(value))
            fitted[figure] = {"source": source, "range": [_round(value / spread), _round(value * spread)]}
    ranges = ranges_of(calibration.cases, calibration.left_out)
    changes["ranges"] = {kind: [*map(_round, factors)] for kind, factors in ranges.items()}
    return changes | {"fitted": fitted}


def _set_figure(table: dict[str, Any], dotted_key: str, value: float) -> None:
    *table_names, key = dotted_key.split(".")
    for table_name in table_names:
        table = table.setdefault(table_name, {})
    table[key] = value


def _round(value: float) -> float:
    return float(f"{value:.4g}")
