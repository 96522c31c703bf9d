"""Simulates a task of a real profile from its operator's project, for a comparison of their times."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.changes.against_chip import AlikeTasks, ChipComparison, alike_tasks, task_types
from aicprof.analyzers.kernels.roofs import likely_chip
from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.base.messages import Message, listed, on_lines, verbatim
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.operators.built import BuiltOperator
from aicprof.profiler.operators.interface.recorded_tiling import RecordedTiling
from aicprof.profiler.operators.project import Project, same_name
from aicprof.sources.loading import Selection
from aicprof.sources.measured_call import CallOptions, MeasuredCall
from aicprof.sources.running import Setup

_MOST_TYPES_NAMED = 5


class OperatorRun(NamedTuple):
    """What the user gave for the run. `arguments` spell the options that are not in `call`, as `run` does."""

    folder: Path
    include_dirs: Sequence[str]
    op: str | None
    defines: Mapping[str, str]
    call: CallOptions
    tiling: RecordedTiling | None
    chip: str | None
    l2: str | None
    timeout_s: float
    arguments: Sequence[str]


def compare_with_chip(
    profile: Profile, selection: Selection, pick: int, run: OperatorRun, with_events: bool
) -> ChipComparison:
    """`pick` counts the operator's groups of alike tasks from 1, by their time."""
    require_measured(profile)
    project = Project.find(run.folder, [*map(Path, run.include_dirs)], run.op)
    assumptions: list[Message] = []
    groups = _tasks_of(project, selection.of(profile), assumptions)
    if pick > len(groups):
        raise InputError(
            Message("there is no --pick {pick}: the last one is {last}", pick=pick, last=len(groups))
        )
    tasks = groups[pick - 1]
    require_shapes(tasks, run.call)
    chip = run.chip or chip_of(profile, assumptions)
    l2 = run.l2 or l2_of(profile, assumptions)
    setup = Setup.of(run.folder, chip=chip, l2=l2, data=False, include_dirs=run.include_dirs, op=run.op)
    built = BuiltOperator(project, run.defines, setup.chip, run.timeout_s)
    _refuse_operands_as_defines(built, run.defines)
    call = MeasuredCall(built, tasks.first, run.call)

    def command() -> str:
        settings = ["--chip", chip, "--l2", l2, "--no-data", *run.arguments]
        return shlex.join(["aicprof", "run", str(run.folder), *settings, *call.options.as_arguments()])

    try:
        operands = call.operands(run.tiling)
        outputs, recording = built.run(operands, setup.settings)
    except (InputError, KernelError) as error:
        tried = Message("This is the call that was made from the profile:")
        message = on_lines(error.message, tried, verbatim(f"  {command()}"), *call.assumptions())
        raise type(error)(message, error.location) from error
    simulated = setup.simulate(setup.checked(recording), with_events)
    shapes = {name: [array.shape for array in arrays] for name, arrays in outputs.items()}
    mismatches = [*call.mismatches(operands, shapes), *other_blocks(tasks, int(simulated.launches.blocks[0]))]
    assumptions += call.assumptions()
    return ChipComparison(groups, pick, Analysis(simulated, priced=False), command(), assumptions, mismatches)


def require_measured(profile: Profile) -> None:
    if profile.source.simulated:
        raise InputError(Message("{path} is simulated: give what a chip measured", path=profile.source.name))


def other_blocks(tasks: AlikeTasks, blocks: int) -> Iterator[Message]:
    """Says so if the measured tasks had another number of blocks."""
    if tasks.blocks not in (None, blocks):
        yield Message(
            "The number of blocks is {simulated} here, but was {measured} on the chip. Check the chip, "
            "the attributes and the operator's version, or give the chip's tiling with --tiling.",
            simulated=blocks,
            measured=tasks.blocks,
        )


def _tasks_of(project: Project, profile: Profile, assumptions: list[Message]) -> list[AlikeTasks]:
    """The tasks of the project's operator. If --kernel left only one other type, that stands for it."""
    names = [project.operator] if project.operator else project.operator_names() or [project.folder.name]
    types = task_types(profile)
    present = sorted(set(types) - {""})
    chosen = [found for found in present if any(same_name(found, name) for name in names)]
    if not chosen and len(present) == 1 and "kernel" in profile.source.only:
        chosen = present
        assumptions.append(
            Message("The tasks of {type} are taken for those of {op}.", type=chosen[0], op=listed(names))
        )
    if not chosen:
        problem = Message(
            "{source} has no task of {op} on AI Cores. The most similar are: {types}. "
            "If the operator has another name there, choose it with --kernel",
            source=profile.source.name,
            op=listed(names),
            types=listed(get_close_matches(names[0], present, _MOST_TYPES_NAMED, cutoff=0))
            or Message("none"),
        )
        raise InputError(problem)
    return alike_tasks(profile, np.flatnonzero(np.isin(types, chosen)))


def require_shapes(tasks: AlikeTasks, call: CallOptions) -> None:
    if not tasks.first.input_types[0] and not call.inputs:
        raise InputError(
            Message(
                "{source} has no shapes for {name}. msprof and torch_npu record them from level 1 on, and "
                "msprof op does not. Give every input with --input",
                source=tasks.profile.source.name,
                name=tasks.first.name[0],
            )
        )


def chip_of(profile: Profile, assumptions: list[Message]) -> str:
    chip = likely_chip(profile)
    if chip is None:
        raise InputError(
            Message("{source} does not tell which chip it ran on: give --chip", source=profile.source.name)
        )
    if profile.chip is None:
        assumptions.append(
            Message(
                "The chip is taken to be the {chip}, by the profile's clock and cores. --chip gives another.",
                chip=chip.name,
            )
        )
    return chip.name


def l2_of(profile: Profile, assumptions: list[Message]) -> str:
    if profile.source.format == "msprof_op" or len(profile.launches) == 1:
        assumptions.append(Message("L2 is cold, as the task ran alone. --l2 gives another state."))
        return "cold"
    assumptions.append(
        Message("L2 is dirty, as within an application. For a benchmark loop, give --l2 warm.")
    )
    return "dirty"


def _refuse_operands_as_defines(built: BuiltOperator, defines: Mapping[str, str]) -> None:
    """`run` would take such a setting for the operand, and so be another call."""
    names = {parameter.name for parameter in built.op.parameters}
    names |= {attribute.name for attribute in built.op.attributes}
    if name := min(names & defines.keys(), default=None):
        raise InputError(
            Message("-D {name} is no constant: give it with --input, --attr or --shape", name=name)
        )
