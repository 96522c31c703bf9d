"""Finds a flag that holds an earlier pipe back until a later one is done, though no data needs that.

The search for needless synchronisation may not name such a flag. It orders so much that the flags which the
data does need look needless beside it, and those are named instead.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.barriers import DropSync
from aicprof.profiler.edits.editor import Editor
from aicprof.profiler.hazards import wording
from aicprof.profiler.hazards.finder import find_hazards
from aicprof.profiler.hazards.needless import SyncCall
from aicprof.profiler.lowering.actions import Action
from aicprof.profiler.lowering.steps import Lowering
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form

_MOST_CHECKED = 3  # each takes a search for races
# The order in which a tile passes the pipes.
_STAGE = {Pipe.S: 0, Pipe.MTE2: 1, Pipe.MTE1: 2, Pipe.M: 3, Pipe.V: 3, Pipe.FIX: 4, Pipe.MTE3: 4}


def needless_strict_flags(
    editor: Editor, kernel: str, counts: Mapping[Form, int], known: Sequence[Hazard], least_runs: int
) -> list[Hazard]:
    """The strict waits that can all go with no new hazard, if all else stays. They go from the editor too.

    `known` are the program's hazards. Only waits that those do not name, and that run so often, are tried.
    """
    runs = defaultdict[SyncCall, int](int)
    for form, count in counts.items():
        if form.kind is Kind.WAIT_FLAG and _points_back(form):
            runs[_call(form)] += count
    named = {SyncCall(hazard.location, hazard.sync) for hazard in known if hazard.kind == "needless-sync"}
    frequent = {wait for wait, count in runs.items() if count >= least_runs} - named
    if not frequent:
        return []
    pairs = [(its_set, wait) for its_set, wait in _strict_pairs(editor) if wait in frequent]
    pairs.sort(key=lambda pair: (-runs[pair[1]], pair))
    found = []
    for its_set, wait in pairs[:_MOST_CHECKED]:
        message = Message("{call} orders nothing: without it, all data is still in order.", call=wait.name)
        advice = wording.removal([wait, its_set])
        hazard = Hazard("needless-sync", kernel, wait.location, message, advice, runs[wait], sync=wait.name)
        if _drop_if_safe(editor, hazard, known):
            found.append(hazard)
    return found


def _drop_if_safe(editor: Editor, wait: Hazard, known: Sequence[Hazard]) -> bool:
    unchanged = [(draft.code, draft.addresses) for draft in editor.drafts]
    DropSync((wait,)).apply(editor)
    program = editor.program()
    hazards = find_hazards(program, Lowering(program, editor.chip), with_needless=False)
    if _identities(hazards) <= _identities(known):
        return True
    for draft, (code, addresses) in zip(editor.drafts, unchanged, strict=True):
        draft.code, draft.addresses = code, addresses
    return False


def _identities(hazards: Iterable[Hazard]) -> set[tuple[object, ...]]:
    return {(hazard.kind, hazard.location, hazard.other_location, hazard.sync) for hazard in hazards}


def _strict_pairs(editor: Editor) -> Iterator[tuple[SyncCall, SyncCall]]:
    """Each set and wait of a flag that always follow each other directly, and guard no scalar access."""
    forms, neighbours = editor.forms, set[int]()
    for group in editor.alike():
        ids = group[0].form.astype(np.int64)
        neighbours.update(np.unique(ids[:-1] * len(forms) + ids[1:]).tolist())
    before, after = defaultdict[SyncCall, set[SyncCall]](set), defaultdict[SyncCall, set[SyncCall]](set)
    pairs, guards = set[tuple[SyncCall, SyncCall]](), set[SyncCall]()
    for packed in neighbours:
        first, then = (forms[index] for index in divmod(packed, len(forms)))
        after[_call(first)].add(_call(then))
        before[_call(then)].add(_call(first))
        if (first.kind, then.kind) == (Kind.SET_FLAG, Kind.WAIT_FLAG) and first.flag == then.flag:
            pairs.add((_call(first), _call(then)))
        if first.flag and first.flag.target is Pipe.S and then.kind is Kind.SCALAR:
            guards.add(_call(first))
    for its_set, wait in pairs:
        if after[its_set] == {wait} and before[wait] == {its_set} and wait not in guards:
            yield its_set, wait


def _points_back(form: Form) -> bool:
    """Whether it has a flag of the author's, from a later pipe to an earlier one."""
    flag = form.flag
    if flag is None or form.parent or not flag.is_kernels_own:
        return False
    return _STAGE[flag.source] > _STAGE[flag.target]


def _call(form: Form) -> SyncCall:
    return SyncCall(form.location, Action(form, form.role).name)
