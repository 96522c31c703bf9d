"""What a calibration found."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from aicprof.analyzers.calibration.cases import TASK, Case, Simulated
from aicprof.analyzers.calibration.figures import value_of
from aicprof.analyzers.calibration.fit import FEWEST_GROUPS, Calibration, ranges_of
from aicprof.analyzers.quantities import percent
from aicprof.profiler.base.messages import Message, counted
from aicprof.reports.sections.section import KERNEL, Column, Row, Section, figures, microseconds
from aicprof.reports.summary import Summary

_BEFORE, _AFTER = figures(Message("before")), figures(Message("after"))


def summarise(result: Calibration) -> Summary:
    heading = counted(
        "{chip}, fitted to {count:,} case",
        "{chip}, fitted to {count:,} cases",
        len(result.cases),
        chip=result.cases[0].chip.name,
    )
    verdict = Message(
        "The median error is {left_out} on a kernel that is left out of the fit. "
        "It was {before} before, and is {after} on the fitted cases.",
        left_out=percent(_median_error(result.cases, result.left_out)),
        before=percent(_median_error(result.cases, result.before)),
        after=percent(_median_error(result.cases, result.after)),
    )
    return Summary((heading,), verdict, [_errors(result), _chip_figures(result), _ranges(result)])


def _median_error(cases: Sequence[Case], runs: Sequence[Simulated]) -> float:
    """The median over the groups of cases, so that each group counts once."""
    by_group = defaultdict[str, list[float]](list)
    for case, run in zip(cases, runs, strict=True):
        by_group[case.group].append(abs(case.error(run)))
    return float(np.median([np.median(errors) for errors in by_group.values()]))


def _errors(result: Calibration) -> Section:
    rows = tuple(
        (
            case.name,
            case.group,
            microseconds(case.measured_us[TASK]),
            *(f"{case.error(run):+z.1%}" for run in runs),
        )
        for case, *runs in zip(result.cases, result.before, result.after, result.left_out, strict=True)
    )
    columns = (
        Column(Message("case")),
        KERNEL,
        figures(Message("measured µs")),
        _BEFORE,
        _AFTER,
        figures(Message("left out")),
    )
    return Section("error-in-task-time", Message("Error in task time"), columns, rows)


def _chip_figures(result: Calibration) -> Section:
    rows: list[Row] = []
    for name, factor in result.factors.items():
        before = value_of(result.cases[0].chip, name)
        after, spread = before * factor, result.spreads[name]
        likely = Message("{low:.3g} to {high:.3g}", low=after / spread, high=after * spread)
        decided = Message("no") if name in result.undecided else Message("yes")
        rows.append((name, f"{before:.4g}", f"{after:.4g}", likely, decided))
    columns = (
        Column(Message("figure")),
        _BEFORE,
        _AFTER,
        figures(Message("4 times in 5")),
        Column(Message("decided")),
    )
    note = Message(
        "A figure that the cases cannot decide stays near its earlier value. Add a kernel that depends on it."
    )
    return Section("figures", Message("Figures"), columns, tuple(rows), (note,))


def _ranges(result: Calibration) -> Section:
    rows = tuple(
        (kind, Message("{low:.2f} to {high:.2f}", low=low, high=high))
        for kind, (low, high) in ranges_of(result.cases, result.left_out).items()
    )
    if not rows:
        note = Message(
            "Times on this chip will have no range: that needs at least {fewest} kernels.",
            fewest=FEWEST_GROUPS,
        )
        return Section("ranges", Message("Ranges"), notes=(note,))
    columns = Column(Message("kind of kernel")), figures(Message("the chip's time over the simulated"))
    return Section("ranges", Message("Ranges"), columns, rows)
