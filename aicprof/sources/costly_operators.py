"""The operators of a repository that took the most time in a real profile, and the calls that they had.

It builds and runs each operator's host code, but no kernel.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.changes.against_chip import AlikeTasks, alike_tasks, task_types
from aicprof.profiler.base import progress
from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.base.messages import Message, listed, verbatim
from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.cpp import DEFAULT_TIMEOUT_S
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.operators.built import BuiltOperator
from aicprof.profiler.operators.project import Project, same_name
from aicprof.profiler.operators.repository import cpp_files_below
from aicprof.sources.comparing import other_blocks, require_shapes
from aicprof.sources.measured_call import CallOptions, MeasuredCall

# An operator gets the shapes that have this share of its time, but no more than so many.
_ENOUGH_OF_ITS_TIME, _MOST_SHAPES = 0.9, 5
_SELDOM_SHIPPED = {"experimental", "examples"}


class ShapeCall(NamedTuple):
    """The call of some alike tasks. `mismatches` say how it differs from what the chip ran."""

    tasks: AlikeTasks
    options: CallOptions
    assumptions: list[Message]
    mismatches: list[Message]


class OperatorCalls(NamedTuple):
    """`refused` has the shapes of which no call could be made, and why."""

    project: Project
    calls: list[ShapeCall]
    refused: list[tuple[AlikeTasks, Message]]


class CostlyOperator(NamedTuple):
    """`shapes` has all its tasks, and `sources` the projects that define it, the likeliest first.

    It has its calls in `found`, or else the reason why it has none.
    """

    name: str
    shapes: list[AlikeTasks]
    sources: list[Project]
    found: OperatorCalls | Message
    is_tried: bool


def time_us(*groups: AlikeTasks) -> float:
    return sum(sum(group.durations_us) for group in groups)


def costly_operators(profile: Profile, repository: Path, chip_name: str, top: int) -> list[CostlyOperator]:
    """All operators on AI Cores, by their time. The first `top` of which a call can be made have calls."""
    if not any(profile.launches.input_types):
        raise InputError(
            Message(
                "{source} has no shapes: record it with msprof or torch_npu at level 1",
                source=profile.source.name,
            )
        )
    types, chip, defined = task_types(profile), load_chip(chip_name), _projects_by_operator(repository)
    shapes_of = {
        name: alike_tasks(profile, np.flatnonzero(types == name)) for name in sorted({*types} - {""})
    }
    operators, taken = [], 0
    for name, shapes in sorted(shapes_of.items(), key=lambda pair: -time_us(*pair[1])):
        sources = [project for known in defined if same_name(known, name) for project in defined[known]]
        is_tried = bool(sources) and taken < top
        found: OperatorCalls | Message
        if is_tried:
            with progress.doing(verbatim(name)):
                found = _from_first_that_works(sources, [*_main_shapes(shapes)], chip)
        elif sources:
            found = Message("it comes after --top {top}", top=top)
        else:
            found = Message("the repository has no source for it")
        if isinstance(found, OperatorCalls):
            taken += 1
        operators.append(CostlyOperator(name, shapes, sources, found, is_tried))
    return operators


def _projects_by_operator(repository: Path) -> dict[str, list[Project]]:
    progress.show(Message("reading {name}", name=repository.name))
    with_host = {
        folder.rpartition("/op_host")[0] for folder, _ in cpp_files_below(repository) if "/op_host" in folder
    }

    def unlikeliness(folder: Path) -> tuple[bool, int, Path]:
        parts = folder.relative_to(repository).parts
        return not _SELDOM_SHIPPED.isdisjoint(parts), len(parts), folder

    folders = (folder for folder in map(Path, with_host) if folder.is_relative_to(repository))
    projects = defaultdict[str, list[Project]](list)
    for folder in sorted(filter(Project.holds_one, folders), key=unlikeliness):
        try:
            names = dict.fromkeys(Project(folder).operator_names())
        except InputError:  # a file is not text, which the build will say if the operator is wanted
            names = {}
        for name in names or [folder.name]:
            projects[name].append(Project(folder, operator=name if len(names) > 1 else None))
    return projects


def _main_shapes(shapes: Sequence[AlikeTasks]) -> Iterator[AlikeTasks]:
    missing_us = _ENOUGH_OF_ITS_TIME * time_us(*shapes)
    for tasks in shapes[:_MOST_SHAPES]:
        if missing_us > 0:
            yield tasks
        missing_us -= time_us(tasks)


def _from_first_that_works(
    sources: Sequence[Project], shapes: Sequence[AlikeTasks], chip: Chip
) -> OperatorCalls | Message:
    """If none works, this returns why the likeliest did not."""
    reasons = []
    for source in sources:
        try:
            require_shapes(shapes[0], CallOptions({}, {}, {}, {}))
            found = _calls_of(Project.find(source.folder, (), source.operator), shapes, chip)
        except (InputError, KernelError) as error:
            reasons.append(error.text)
            continue
        if found.calls:
            return found
        reasons.append(found.refused[0][1])
    return Message("no call could be made: {reason}", reason=reasons[0])


def _calls_of(project: Project, shapes: Sequence[AlikeTasks], chip: Chip) -> OperatorCalls:
    built = BuiltOperator(project, {}, chip, DEFAULT_TIMEOUT_S)
    found = OperatorCalls(project, [], [])
    for tasks in shapes:
        try:
            found.calls.append(_call_of(built, tasks))
        except (InputError, KernelError) as error:
            found.refused.append((tasks, error.text))
    return found


def _call_of(built: BuiltOperator, tasks: AlikeTasks) -> ShapeCall:
    op, call = built.op, MeasuredCall(built, tasks.first, CallOptions({}, {}, {}, {}))
    operands = call.operands(None)
    _, tiling = built.tiling(operands)
    output_shapes = {
        output.name: [shape or () for shape in shapes]
        for output, shapes in zip(op.outputs, tiling.shapes, strict=True)
    }
    mismatches = [*call.mismatches(operands, output_shapes), *other_blocks(tasks, tiling.blocks)]
    if op.chips and built.chip.soc_family not in map(str.lower, op.chips):  # so the chip ran other code
        mismatches.append(
            Message("{op} is defined for {chips}, and not for this chip.", op=op.name, chips=listed(op.chips))
        )
    return ShapeCall(tasks, call.options, [*call.assumptions()], mismatches)
