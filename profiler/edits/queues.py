"""Another number of buffers in a queue."""

from collections.abc import Collection

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.edits.editor import CannotSimulateError, Editor
from aicprof.profiler.model.hardware import Memory
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Buffer
from aicprof.profiler.model.table import Ints


def queues_of(editor: Editor) -> dict[int, Buffer]:
    declared = {index for draft in editor.drafts for index in draft.block.buffers}
    return {
        index: editor.buffers[index] for index in sorted(declared) if editor.buffers[index].kind == "queue"
    }


def set_buffers(editor: Editor, count: int, only: Collection[Buffer] | None = None) -> dict[Memory, str]:
    """The queues of a memory that has no room stay as they are. Gives those memories, with the reason."""
    queues = {index: each for index, each in queues_of(editor).items() if only is None or each in only}
    if not queues:
        raise CannotSimulateError(
            "the kernel has no queue, "
            "and the trace does not show which of its tensors and flags are meant to "
            "take turns"
        )
    changing, kept = {index: each for index, each in queues.items() if each.count != count}, {}
    memories = dict.fromkeys(each.memory for each in changing.values())
    for memory in memories:
        try:
            editor.resize(
                {at: (count, each.size_bytes) for at, each in changing.items() if each.memory is memory}
            )
        except CannotSimulateError as error:
            kept[memory] = str(error)
    if kept and len(kept) == len(memories):
        raise CannotSimulateError(" and ".join(kept.values()))
    take_turns(editor)
    return kept


def take_turns(editor: Editor) -> None:
    """Gives each `AllocTensor` the next free buffer of its queue, as the recorder does."""
    done: dict[bytes, Ints] = {}
    for draft in editor.drafts:
        if (key := draft.form.tobytes()) not in done:
            done[key] = _turns(editor, draft.form)
        draft.form = done[key]


def _turns(editor: Editor, forms: Ints) -> Ints:
    leased: dict[tuple[int, int], int] = {}
    following: dict[int, int] = {}
    held: set[tuple[int, int]] = set()
    changed: dict[tuple[int, ...], int] = {}
    slots_of = {
        index: [(each.buffer, each.slot) for each in editor.forms[index].operands]
        for index in {*forms.tolist()}
    }
    result = []
    for index in forms.tolist():
        form, slots = editor.forms[index], slots_of[index]
        if form.kind is Kind.ALLOC_TENSOR:
            queue = editor.buffers[number := slots[0][0]]
            turns = ((following.get(number, 0) + step) % queue.count for step in range(queue.count))
            if (slot := next((each for each in turns if (number, each) not in held), None)) is None:
                raise CannotSimulateError(
                    f"the kernel holds more than {queue.count} of the queue from {queue.location} at once"
                )
            leased[slots[0]], following[number] = slot, slot + 1
            held.add((number, slot))
        elif form.kind is Kind.FREE_TENSOR:
            held.discard((slots[0][0], leased.get(slots[0], 0)))
        key = index, *[leased.get(each, each[1]) for each in slots]
        if key not in changed:
            operands = tuple(
                replace(each, slot=slot) for each, slot in zip(form.operands, key[1:], strict=True)
            )
            changed[key] = editor.form_id(replace(form, operands=operands))
        result.append(changed[key])
    return np.array(result, np.int64)
