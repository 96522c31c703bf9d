"""Explains blocks that never finished, as the chain of waits that leads to the cause or back to itself."""

from collections.abc import Iterator, Sequence

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message, counted, on_lines
from aicprof.profiler.lowering.actions import Action
from aicprof.profiler.lowering.steps import NEVER_SET
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Role
from aicprof.profiler.model.program import Block
from aicprof.profiler.timing.blocks import PENDING, BlockRun


class StuckBlock:
    """A block that never ended. Its first step that never ended is a wait, as nothing earlier holds it up."""

    def __init__(self, block: Block, run: BlockRun, actions: Sequence[Action]) -> None:
        self.index = block.index
        self._run, self._actions = run, actions
        times, self._pipe = run.times(), run.steps.pipe
        self._is_issued = times.issued != PENDING
        pending = (times.ended == PENDING).nonzero()[0].tolist()
        self._first_pending: int = pending[0]
        self._first_pending_on = {self._pipe[step]: step for step in reversed(pending)}  # by pipe

    @property
    def wait(self) -> Action:
        """The first wait that never ended."""
        return self._action(self._first_pending)

    @property
    def awaited_set(self) -> Action | None:
        """The set within this block that `wait` needs, if there is one."""
        partner = self._run.steps.partner[self._first_pending]
        return None if partner == NEVER_SET else self._action(partner)

    def chain(self) -> Iterator[Message]:
        """Says what holds up `wait`, what holds that up, and so on until the chain ends or closes."""
        step, seen = self._first_pending, set[int]()
        while step not in seen:
            seen.add(step)
            waiting, partner = self._named(step), self._run.steps.partner[step]
            if self._action(step).role is Role.BARRIER:
                step = self._first_pending
                yield Message("{barrier} waits for {step}", barrier=waiting, step=self._named(step))
            elif partner == NEVER_SET:
                yield Message("{wait} waits for a flag that is never set", wait=waiting)
                return
            else:
                step, explanation = self._holder_of(partner, waiting)
                yield explanation

    def _holder_of(self, set_step: int, wait: Message) -> tuple[int, Message]:
        """The wait or the barrier that keeps a set from ending, and a sentence that says how."""
        needed = self._named(set_step)
        pipe = Pipe(self._pipe[set_step])
        holder = self._first_pending_on[pipe]
        if self._is_issued[holder]:
            return holder, Message(
                "{wait} needs {set}, which is on {pipe} behind {holder}",
                wait=wait,
                set=needed,
                pipe=pipe.name,
                holder=self._named(holder),
            )
        first_unissued = int(self._is_issued.argmin())
        holder = self._first_pending_on.get(Pipe.S, first_unissued)
        if holder < first_unissued:
            return holder, Message(
                "{wait} needs {set}, which is not issued, as the scalar unit is held by {holder}",
                wait=wait,
                set=needed,
                holder=self._named(holder),
            )
        holder = self._first_pending_on[self._pipe[first_unissued]]
        return holder, Message(
            "{wait} needs {set}, which is not issued, as a queue is full behind {holder}",
            wait=wait,
            set=needed,
            holder=self._named(holder),
        )

    def _action(self, step: int) -> Action:
        return self._actions[int(self._run.steps.action[step])]

    def _named(self, step: int) -> Message:
        return _with_location(self._action(step))


def deadlock(stuck: Sequence[StuckBlock], blocks_at_once: int | None) -> KernelError:
    """The error for these blocks. `blocks_at_once` is given only if other blocks never got a core.

    A wait within a core is the cause, if there is one. Waits for other cores only follow from it.
    """
    block = next((block for block in stuck if not block.wait.crosses_cores), stuck[0])
    wait = block.wait
    details: list[Message] = []
    if wait.crosses_cores and blocks_at_once:
        cause = Message("it waits for blocks that have no core until it ends")
        fix = counted("Launch at most {count} block", "Launch at most {count} blocks", blocks_at_once)
    elif wait.crosses_cores:
        cause = Message("the flag is set behind work that waits for this core")
        fix = Message("Set it earlier")
        details = _distinct_waits(stuck)
    elif block.awaited_set is None:
        cause = Message("no SetFlag of that event and id is left for it")
        fix = Message("Add one before it, or remove this wait")
    else:
        cause = Message(
            "its SetFlag, at {location}, comes after work that is waiting for it",
            location=block.awaited_set.form.location,
        )
        fix = Message("Move that set before this wait")
        details = list(block.chain())
    headline = Message(
        "deadlock in block {block}: {wait} holds the {pipe} pipe for ever, as {cause}. "
        "{fix} (vendor's page: {page})",
        block=block.index,
        wait=wait.name,
        pipe=wait.pipe.name,
        cause=cause,
        fix=fix,
        page="CrossCoreWaitFlag" if wait.crosses_cores else "SetFlag/WaitFlag",
    )
    indented = (Message("  {line}", line=line) for line in details)
    return KernelError(on_lines(headline, *indented), wait.form.location)


def _distinct_waits(stuck: Sequence[StuckBlock]) -> list[Message]:
    """A line for each wait in the source that holds blocks, which names the first of them."""
    first_held = {_with_location(block.wait): block.index for block in reversed(stuck)}
    return [
        Message("block {block} is held by {wait}", block=index, wait=wait)
        for wait, index in reversed(first_held.items())
    ]


def _with_location(action: Action) -> Message:
    return Message("{call} at {location}", call=action.name, location=action.form.location)
