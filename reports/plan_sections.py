"""The plan, as the first section of a report."""

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.plan import NO_RULE, PathPart, TuningPlan
from aicprof.analyzers.quantities import duration, percent
from aicprof.reports.sections import Section, line_link, number


def plan(analysis: Analysis) -> Section | None:
    if (found := analysis.plan) is None:
        return None
    rows = tuple(
        (str(count), each.rule, line_link(each.location), each.advice, number("_us", each.duration_us))
        for count, each in enumerate(found.steps, 1)
    )
    return Section(
        "Plan", ("", "rule", "line", "change", "µs after"), "><<<>", rows, tuple(notes(analysis, found))
    )


def lead(analysis: Analysis, found: TuningPlan) -> str:
    floor = f"The floor is {duration(found.floor_us)}."
    if found.steps:
        gain = percent(1 - found.duration_us / (analysis.duration_us or 1))
        return (
            f"In simulation, the plan leads to {duration(found.duration_us)}, which is {gain} less. {floor}"
        )
    if any(each.is_open and each.gain_basis == "at most" for each in analysis.findings):
        return f"No change that can be simulated is worth making. The findings have others. {floor}"
    return f"No rule found a change in speed that is worth making. {floor}"


def notes(analysis: Analysis, found: TuningPlan) -> list[str]:
    said = {(each.location, each.what) for each in found.left}
    return [
        lead(analysis, found),
        *(f"Left: {_part(each, found.duration_us)}. {each.why}" for each in found.left),
        *(
            f"Now: {_part(each, analysis.duration_us or 0)}. {NO_RULE}"
            for each in found.unexplained
            if (each.location, each.what) not in said
        ),
    ]


def _part(part: PathPart, whole_us: float) -> str:
    where = f" at {part.location}" * bool(part.location)
    return f"{part.what}{where}, {percent(part.time_us / whole_us)} of the critical path"
