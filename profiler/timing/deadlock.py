"""Explains blocks that never finished, as the chain of waits that leads to the cause or back to itself."""

from collections.abc import Sequence

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.lowering.actions import Action
from aicprof.profiler.lowering.steps import NEVER_SET
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Role
from aicprof.profiler.model.program import Block
from aicprof.profiler.timing.pipes import BlockRun


def deadlock(
    stuck: Sequence[tuple[Block, BlockRun]], actions: Sequence[Action], cores: int | None
) -> KernelError:
    """`cores` is how many blocks run at once, where others never got a core.

    A block's first step that never ended is a wait, as nothing earlier is left to hold it up. A
    wait within a core is the cause; those for other cores only follow from it.
    """
    waits = [(block, run, _pending(run)[0]) for block, run in stuck]
    block, run, step = min(waits, key=lambda each: actions[each[1].steps.action[each[2]]].crosses_cores)
    wait, chain = actions[run.steps.action[step]], list[str]()
    if wait.crosses_cores and cores:
        fix = f"it waits for blocks that have no core until it ends. Launch at most {cores} blocks"
    elif wait.crosses_cores:
        fix = "the flag is set behind work that waits for this core. Set it earlier"
        held = {_named(actions[each.steps.action[at]]): other.index for other, each, at in waits[::-1]}
        chain = [f"block {index} is held by {name}" for name, index in reversed(held.items())]
    elif (partner := run.steps.partner[step]) == NEVER_SET:
        fix = "no SetFlag of that event and id is left for it. Add one before it, or remove this wait"
    else:
        place = actions[run.steps.action[partner]].form.location
        fix = (
            f"its SetFlag, at {place}, comes after work that is waiting for it. "
            "Move that set before this wait"
        )
        chain = _chain(run, actions, step)
    page = "CrossCoreWaitFlag" if wait.crosses_cores else "SetFlag/WaitFlag"
    what = f"deadlock in block {block.index}: {wait.name} holds the {wait.pipe.name} pipe for ever"
    return KernelError("\n  ".join([f"{what}, as {fix} (vendor's page: {page})", *chain]), wait.form.location)


def _pending(run: BlockRun) -> list[int]:
    return [step for step, time in enumerate(run.ended.at) if time < 0]


def _named(action: Action) -> str:
    return f"{action.name} at {action.form.location}"


def _chain(run: BlockRun, actions: Sequence[Action], step: int) -> list[str]:
    pending, lines, met = _pending(run), list[str](), set[int]()
    heads = {run.pipe[each]: each for each in reversed(pending)}

    def action(step: int) -> Action:
        return actions[int(run.steps.action[step])]

    def holder(step: int) -> tuple[int, str]:
        """The wait or barrier that keeps a step from ending."""
        if run.issued.at[head := heads[run.pipe[step]]] >= 0:
            return head, f"on {Pipe(run.pipe[step]).name} behind"
        unissued = run.issued.at.index(-1)
        if heads.get(Pipe.S, unissued) < unissued:
            return heads[Pipe.S], "not issued, as the scalar unit is held by"
        return heads[run.pipe[unissued]], "not issued, as a queue is full behind"

    while step not in met:
        met.add(step)
        waiting, partner = _named(action(step)), run.steps.partner[step]
        if action(step).role is Role.BARRIER:
            step = pending[0]
            lines.append(f"{waiting} waits for {_named(action(step))}")
        elif partner == NEVER_SET:
            return [*lines, f"{waiting} waits for a flag that is never set"]
        else:
            step, how = holder(partner)
            lines.append(f"{waiting} needs {_named(action(partner))}, which is {how} {_named(action(step))}")
    return lines
