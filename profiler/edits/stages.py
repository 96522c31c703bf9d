"""More room between the Cube and the Vector cores of a mixed kernel."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.change import Change, ChangeAtLine
from aicprof.profiler.edits.editor import CannotSimulateError, Editor, Places
from aicprof.profiler.model.cross_core import CrossCoreMode
from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form
from aicprof.profiler.model.table import Bools


@dataclass(frozen=True)
class RunAhead(ChangeAtLine):
    """One more slot in the workspace lets the cores that fill it work a tile ahead.

    The change as made has their kind as its `producer`.
    """

    producer: CoreKind | None = None

    def apply(self, editor: Editor) -> Change:
        if any(form.flag and form.flag.mode == CrossCoreMode.MESSAGE for form in editor.forms):
            raise CannotSimulateError(
                Message("the trace does not show which calls of Matmul could start earlier")
            )
        producer, consumer = _producer_and_consumer(editor)
        flag_ids = {
            form.flag.id
            for form in _forms_on(editor, consumer)
            if form.flag and form.flag.mode == CrossCoreMode.CUBE_AND_VECTOR
        }
        if len(flag_ids) != 1:
            raise CannotSimulateError(Message("no single flag gives the workspace back"))

        def on_that_flag(kind: Kind) -> Bools:
            return editor.where(lambda form: form.kind is kind and form.flag and form.flag.id in flag_ids)

        is_wait, is_set = on_that_flag(Kind.CROSS_CORE_WAIT_FLAG), on_that_flag(Kind.CROSS_CORE_SET_FLAG)
        dropped = []
        for alike in editor.alike():
            waits, sets = np.flatnonzero(is_wait[alike[0].form]), np.flatnonzero(is_set[alike[0].form])
            for kind, rows in ((producer, waits[:1]), (consumer, sets[-1:])):
                if len(rows) and (group := [draft for draft in alike if draft.block.kind is kind]):
                    dropped.append(Places(group, rows))
        editor.change_places(dropped)
        return dataclasses.replace(self, producer=producer)

    @property
    def words(self) -> Message:
        if self.producer is None:
            return Message(
                "Give the workspace one more slot, so that one kind of core can work one tile ahead."
            )
        return Message(
            "Give the workspace one more slot, so that the {kind} cores can work one tile ahead.",
            kind=self.producer.label,
        )


def _producer_and_consumer(editor: Editor) -> tuple[CoreKind, CoreKind]:
    """The kind of core that writes global memory for the other, and that other."""
    written: dict[CoreKind, set[int]] = {}
    read: dict[CoreKind, set[int]] = {}
    for kind in CoreKind:
        operands = [operand for form in _forms_on(editor, kind) if (operand := editor.gm_operand(form))]
        written[kind] = {operand.buffer for operand in operands if operand.writes}
        read[kind] = {operand.buffer for operand in operands if not operand.writes}
    directions = ((CoreKind.CUBE, CoreKind.VECTOR), (CoreKind.VECTOR, CoreKind.CUBE))
    flows = [(writer, reader) for writer, reader in directions if written[writer] & read[reader]]
    if len(flows) != 1:
        raise CannotSimulateError(
            Message("data goes both ways between the cores, so their loops need a new order")
        )
    return flows[0]


def _forms_on(editor: Editor, kind: CoreKind) -> list[Form]:
    """The forms that the cores of this kind run."""
    used = [draft.listing.used for draft in editor.drafts if draft.block.kind is kind]
    return [editor.forms[index] for index in np.unique(np.concatenate(used))] if used else []
