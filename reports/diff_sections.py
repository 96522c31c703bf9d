"""What changed between two profiles, and why."""

from collections.abc import Sequence

from aicprof.analyzers.changes.kernels import SAME, SIMULATED_FLOORS, WITHIN_NOISE
from aicprof.analyzers.changes.parts import Part
from aicprof.analyzers.diff import Change, Diff
from aicprof.analyzers.quantities import duration, percent
from aicprof.reports.sections import Section, number, source_line

_TIMES = ("base µs", "new µs", "change")


def sections(diff: Diff, most: int) -> list[Section]:
    lines = [
        each._replace(name=f"{each.name}  {source_line(diff.new, each.name)[:60]}".strip())
        for each in diff.by_line
    ]
    found = (
        _kernels(diff, most),
        _parts("By pipe", "on the critical path" if diff.by_line else "part", diff.by_pipe, most),
        _parts("By cause of waiting", "part", diff.by_cause, most),
        _parts("By source line", "on the critical path", lines, most),
        _metrics(diff),
        _checklist(diff),
    )
    return [each for each in found if each]


def _kernels(diff: Diff, most: int) -> Section | None:
    if not (whole := diff.by_kernel):
        return None
    ranked = sorted(diff.kernels, key=lambda each: each.verdict in (SAME, WITHIN_NOISE))
    rows = [
        (
            f"{each.name} {each.input_shapes[:36]}".strip(),
            each.verdict + " (communication)" * each.communicates,
            " → ".join(dict.fromkeys(f"{count:,}" for count in (each.base_launches, each.new_launches))),
            *_times(each.base_us, each.new_us),
        )
        for each in ranked[:most]
    ]
    if others := ranked[most:]:
        sums = sum(each.base_us for each in others), sum(each.new_us for each in others)
        rows.append((f"{len(others):,} others", "", "", *_times(*sums)))
    rows += [(each.name, "", "", *_times(each.base_us, each.new_us)) for each in whole[len(ranked) :]]
    relative, absolute_us = floors = diff.floors
    note = f"A change counts from {percent(relative)} and {duration(absolute_us)}"
    note += "." if floors is SIMULATED_FLOORS else ", and past the spread of repeated launches."
    return Section("By kernel", ("kernel", "verdict", "launches", *_TIMES), "<<>>>>", tuple(rows), (note,))


def _parts(title: str, noun: str, parts: Sequence[Part], most: int) -> Section | None:
    rows = [(each.name, *_times(each.base_us, each.new_us)) for each in parts[:most]]
    if others := parts[most:]:
        rows.append(
            (
                f"{len(others):,} others",
                *_times(sum(each.base_us for each in others), sum(each.new_us for each in others)),
            )
        )
    return Section(title, (noun, *_TIMES), "<>>>", tuple(rows)) if rows else None


def _times(base_us: float, new_us: float) -> tuple[str, str, str]:
    return number("_us", base_us), number("_us", new_us), _difference("_us", Change(base_us, new_us))[0]


def _metrics(diff: Diff) -> Section:
    parts = {f"{name}_us": change for name, change in diff.breakdown_us.items()}
    if not any(any(change) for name, change in parts.items() if name != "computing_us"):
        parts = {}
    everything = {"duration_us": diff.duration_us} | parts | diff.metrics
    rows = tuple(
        (name, number(name, change.base), number(name, change.new), *_difference(name, change))
        for name, change in everything.items()
        if change != (None, None)
    )
    note = "Metrics that are null in both are left out."
    return Section("Metrics", ("metric", "base", "new", "change", "%"), "<>>>>", rows, (note,))


def _checklist(diff: Diff) -> Section:
    rows = tuple((new.rule, base.status, new.status, new.evidence) for base, new in diff.checklist)
    notes = () if rows else ("No rule changed its status.",)
    return Section("Checklist changes", ("rule", "base", "new", "evidence now"), "<<<<", rows, notes)


def _difference(name: str, change: Change) -> tuple[str, str]:
    if change.change is None:
        return "", ""
    shown = number(name, abs(change.change))
    if not float(shown.replace(",", "")):
        return "0", ""
    sign = "+" if change.change > 0 else "-"
    return sign + shown, "" if change.percent is None else f"{change.percent:+.1f}%"
