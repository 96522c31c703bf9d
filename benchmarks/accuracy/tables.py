"""Measured against simulated, as Markdown."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import median
from typing import NamedTuple

from aicprof.analyzers.calibration.fit import group_quantile
from benchmarks.accuracy import operators, pto_kernels, triton_kernels
from benchmarks.accuracy.cases import CASES, HELD_OUT, STEPS, Case, Times
from benchmarks.accuracy.llm_step import Measured, Task
from benchmarks.accuracy.operators import Row
from benchmarks.accuracy.scalar_loops import LOOPS

Results = Mapping[str, Times]  # by case name
Line = tuple[object, ...]
SMALL_STEP = 0.03

# The most that the median and the worst error may be. `loop` is the time of a row of the bank table.
GOALS = {
    "task": (0.05, 0.15),
    "V": (0.03, 0.03),
    "M": (0.03, 0.03),
    "MTE2": (0.10, None),
    "loop": (0.10, 0.10),
}
_FIGURES = ("task", "core", "V", "M", "MTE2", "MTE3", "MTE1", "FIX", "S", "loop")


class Check(NamedTuple):
    task: Task
    measured: Measured
    simulated_us: float

    @property
    def error(self) -> float:
        return self.simulated_us / self.measured.median_us - 1


def errors(results: Results, figure: str) -> list[float]:
    cases = [case for case in CASES if case.name in results and figure in case.measured]
    return [abs(case.error(results[case.name], figure)) for case in cases]


def gains(results: Results) -> dict[tuple[str, str], tuple[float, float]]:
    """The share of the time that each tuning step saves, measured and simulated."""
    measured = {case.name: case.measured for case in CASES}
    return {
        (before, after): (
            1 - measured[after]["task"] / measured[before]["task"],
            1 - results[after]["task"] / results[before]["task"],
        )
        for before, after in STEPS
        if before in results and after in results
    }


def missed_goals(results: Results) -> list[str]:
    missed = [
        figure
        for figure, (typical, worst) in GOALS.items()
        if (found := errors(results, figure)) and (median(found) > typical or (worst and max(found) > worst))
    ]
    for step, (real, simulated) in gains(results).items():
        if not (
            simulated > 0 if real > SMALL_STEP else max(abs(simulated), abs(simulated - real)) <= SMALL_STEP
        ):
            missed.append(" to ".join(step))
    return missed


def summary(results: Results) -> str:
    rows = []
    for figure in _FIGURES:
        found = errors(results, figure)
        name = figure.replace("loop", "bank table")
        rows.append((name, len(found), f"{median(found):.1%}", f"{max(found):.1%}"))
    return _table(("time of", "rows", "median error", "worst error"), rows)


def by_class(rows: Sequence[Row], results: Results, checks: Sequence[Check]) -> str:
    """The one table of docs/accuracy.md."""
    of_tasks = _errors([check.error for check in checks], [check.task.op for check in checks])
    lines = [
        *of_classes(rows),
        ("Stand-ins for element-wise tasks within an application", *of_tasks, ""),
        of_samples("not fitted", HELD_OUT, results),
        of_samples("fitted", CASES, results),
    ]
    errors_named = "median error", "ninth decile", "median, with sign"
    return _table(("class", "operators", "launches", *errors_named, "in the range"), lines)


def of_triton() -> str:
    headers = "stages", "times", "median error, with no fit", "errors, with no fit", "median error", "errors"
    return _table(headers, triton_kernels.lines(triton_kernels.read_rows()))


def of_pto() -> str:
    headers = "stages", "times", "median error", "errors", "in the range", "measured time for each flag"
    return _table(headers, pto_kernels.lines(pto_kernels.read_rows()))


def of_classes(rows: Sequence[Row]) -> Iterator[Line]:
    for name, is_in_class in operators.CLASSES.items():
        own = [row for row in rows if is_in_class(row)]
        found = _errors([row.error for row in own], [row.operator for row in own])
        yield name, *found, f"{operators.share_in_range(own, rows):.0%}"


def of_samples(name: str, cases: Sequence[Case], results: Results) -> Line:
    timed = [case for case in cases if "task" in case.measured]
    _, *found = _errors([case.error(results[case.name]) for case in timed], [case.name for case in timed])
    return f"The vendor's samples, {name}", "", *found, ""


def _errors(found: Sequence[float], groups: Sequence[str]) -> Line:
    typical, large = (group_quantile([*map(abs, found)], groups, share) for share in (0.5, 0.9))
    signed = group_quantile(found, groups, 0.5)
    return len(set(groups)), len(found), f"{typical:.1%}", f"{large:.1%}", f"{signed:+.1%}"


def large_steps(rows: Sequence[Row]) -> str:
    lines = [
        (
            before.operator,
            f"{before.table}, {before.number} to {after.number}",
            f"{real:.1%}",
            f"{simulated:.1%}",
        )
        for (before, after), (real, simulated) in operators.large_gains(rows).items()
    ]
    return _table(("operator", "rows", "time saved on the chip", "simulated"), lines)


def cell(measured: float, simulated: float) -> str:
    return f"{_time(measured)} / {_time(simulated)} ({simulated / measured - 1:+.1%})"


def rows_of(results: Results, group: str) -> str:
    cases = [case for case in CASES + HELD_OUT if case.group == group]
    figures = [figure for figure in _FIGURES if any(figure in case.measured for case in cases)]
    rows = [
        (
            case.name,
            *(
                cell(case.measured[each], results[case.name][each]) if each in case.measured else ""
                for each in figures
            ),
        )
        for case in cases
    ]
    return _table((group, *figures), rows)


def steps(results: Results) -> str:
    rows = [(*step, f"{real:.1%}", f"{simulated:.1%}") for step, (real, simulated) in gains(results).items()]
    return _table(("from", "to", "time saved on the chip", "simulated"), rows)


def scalar_loops(simulated: Iterable[float]) -> str:
    rows = [
        (loop.name, loop.like, cell(loop.cycles, each)) for loop, each in zip(LOOPS, simulated, strict=True)
    ]
    return _table(("loop", "of the kind of", "cycles for each element"), rows)


def check_rows(checks: Sequence[Check]) -> str:
    rows = [
        (
            f"{each.task.op}{' in place' * each.task.in_place}",
            f"{', '.join(each.task.inputs) or 'none'} to {each.task.output}".replace("DT_", "").lower(),
            f"{each.task.elements:,}",
            each.task.blocks,
            cell(each.measured.median_us, each.simulated_us),
        )
        for each in checks
    ]
    return _table(("task", "types", "elements", "cores", "task time"), rows)


def _time(us: float) -> str:
    return f"{us:,.0f}" if us >= 1000 else f"{us:.1f}" if us >= 20 else f"{us:.2f}"


def _table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "".join(map(line_of, (headers, ["---"] * len(headers), *rows)))


def line_of(cells: Sequence[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |\n"
