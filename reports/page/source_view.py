"""The source, line by line, with what each line costs."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.quantities import duration
from aicprof.analyzers.timeline.source_lines import LineCost
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, sentences, with_semicolons

MOST_LINES = 3000  # of a file; past that, only the lines that cost something


class Line(NamedTuple):
    location: Location
    text: str
    cost: LineCost
    races_with: Sequence[Location]


def listings(analysis: Analysis) -> dict[str, list[Line]]:
    """By file, the costliest first. Where the profile holds no text, the lines have only their numbers."""
    if not (costs := analysis.line_costs):
        return {}
    races = _races(analysis)
    notable = defaultdict[str, set[int]](set)
    for location in [*sorted(costs, key=lambda location: -costs[location].work_us), *races]:
        if location.line:
            notable[location.file].add(location.line)
    texts = {file: text.rstrip("\n").split("\n") for file, text in analysis.profile.files.items()}
    lines_by_file: dict[str, list[Line]] = {file: [] for file in (*notable, *texts)}
    for file, lines in lines_by_file.items():
        code = dict(enumerate(texts.get(file, []), 1))
        numbers = notable[file] if len(code) > MOST_LINES else notable[file].union(code)
        for number in sorted(numbers):
            location = Location(file, number)
            cost = costs.get(location, LineCost())
            lines.append(Line(location, code.get(number, ""), cost, races.get(location, [])))
    return {file: lines for file, lines in lines_by_file.items() if lines}


def totals_note(analysis: Analysis) -> Message:
    """How the costs of the lines relate to the duration of the run."""
    parts = []
    if (path := analysis.critical_path) and analysis.duration_us:
        without_line = (
            Message("{instruction}: {time}", instruction=share.what, time=duration(share.time_us))
            for share in path.by_line
            if not share.location
        )
        in_lines_us = sum(share.time_us for share in path.by_line if share.location)
        in_lines = Message("these lines: {time}", time=duration(in_lines_us))
        parts.append(
            Message(
                "The critical times add up to the run's {whole} with those that have no line ({parts}).",
                whole=duration(analysis.duration_us),
                parts=with_semicolons([in_lines, *without_line]),
            )
        )
    parts.append(
        Message("Work and stalls can add up to more than the run, as the pipes work and wait side by side.")
    )
    if any(cost.calls for cost in analysis.line_costs.values()):
        parts.append(
            Message("Figures in italics repeat those of the function that is called: count them only once.")
        )
    return sentences(*parts)


def _races(analysis: Analysis) -> dict[Location, list[Location]]:
    """For each line that has a race, the lines that it races with."""
    partners = defaultdict[Location, list[Location]](list)
    for hazard in analysis.profile.hazards or ():
        if hazard.kind == "race" and hazard.is_error and hazard.other_location:
            partners[hazard.location].append(hazard.other_location)
            partners[hazard.other_location].append(hazard.location)
    return {location: list(dict.fromkeys(others)) for location, others in partners.items()}
