"""More room between the Cube and the Vector cores of a mixed kernel."""

import numpy as np

from aicprof.profiler.edits.editor import CannotSimulateError, Editor
from aicprof.profiler.model.cross_core import CrossCoreMode
from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.model.kinds import Kind


def run_ahead(editor: Editor) -> CoreKind:
    """One more slot in the workspace lets the cores that fill it work a tile ahead. Gives their kind."""
    forms = {
        kind: [editor.forms[index] for index in np.unique(np.concatenate(own))]
        for kind in CoreKind
        if (own := [each.form for each in editor.drafts if each.block.kind is kind])
    }
    reads, writes = (
        {
            kind: {gm.buffer for form in own if (gm := editor.gm_operand(form)) and gm.writes is is_write}
            for kind, own in forms.items()
        }
        for is_write in (False, True)
    )
    pairs = ((CoreKind.CUBE, CoreKind.VECTOR), (CoreKind.VECTOR, CoreKind.CUBE))
    flows = [(first, then) for first, then in pairs if writes[first] & reads[then]]
    if any(form.flag and form.flag.mode == CrossCoreMode.MESSAGE for form in editor.forms):
        raise CannotSimulateError("the trace does not show which calls of Matmul could start earlier")
    if len(flows) != 1:
        raise CannotSimulateError("data goes both ways between the cores, so their loops need a new order")
    ((producer, consumer),) = flows
    back = {
        form.flag.id
        for form in forms[consumer]
        if form.flag and form.flag.mode == CrossCoreMode.CUBE_AND_VECTOR
    }
    if len(back) != 1:
        raise CannotSimulateError("no single flag gives the workspace back")
    waits = editor.where(
        lambda form: form.kind is Kind.CROSS_CORE_WAIT_FLAG and form.flag and form.flag.id in back
    )
    sets = editor.where(
        lambda form: form.kind is Kind.CROSS_CORE_SET_FLAG and form.flag and form.flag.id in back
    )
    for draft in editor.drafts:
        is_producer = draft.block.kind is producer
        places = np.flatnonzero((waits if is_producer else sets)[draft.form])
        draft.keep(~np.isin(np.arange(len(draft.form)), places[:1] if is_producer else places[-1:]))
    return producer
