"""A deeper pipeline between the Cube and the Vector cores of a mixed kernel: one kind works a tile ahead."""

import dataclasses
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, sentences
from aicprof.profiler.edits.change import Change, ChangeAtLine
from aicprof.profiler.edits.drafts import EditedBlock, EditedCode
from aicprof.profiler.edits.editor import CannotSimulateError, Editor, Places, Replacement
from aicprof.profiler.edits.queues import take_turns
from aicprof.profiler.model.cross_core import CrossCoreMode, teams
from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form
from aicprof.profiler.model.table import UNKNOWN, Bools, Ints, spread

_NOTHING_IS_FREE = Message("each step of the Cube cores needs an earlier result, so none can start sooner")
_UNMATCHED = Message("the trace does not show which calls of Matmul could start earlier")


def deeper_pipeline(editor: Editor, location: Location, asks_ahead: bool) -> Change:
    """The change that suits how the cores hand over data. `asks_ahead` is as in `AskAhead`."""
    if _flag_ids(editor, CoreKind.VECTOR, CrossCoreMode.MESSAGE):
        return AskAhead(asks_ahead, location=location)
    return RunAhead(location=location) if len(_flows(editor)) == 1 else StartNextTile(location=location)


@dataclass(frozen=True)
class RunAhead(ChangeAtLine):
    """Where data goes one way, one more slot in the workspace lets the cores that fill it work a tile ahead.

    The change as made has their kind as its `producer`.
    """

    producer: CoreKind | None = None

    def apply(self, editor: Editor) -> Change:
        if len(flows := _flows(editor)) != 1:
            raise CannotSimulateError(
                Message("data goes both ways between the cores, so their loops need a new order")
            )
        ((producer, consumer),) = flows
        gives_back = _flag_ids(editor, consumer, CrossCoreMode.CUBE_AND_VECTOR)
        is_wait = np.isin(_ids(editor, Kind.CROSS_CORE_WAIT_FLAG), [*gives_back])
        dropped, replaced = [], []
        for group in _groups(editor, producer):
            if len(waits := np.flatnonzero(is_wait[group[0].form])) > 1:
                # Each wait is now for the slot that the one before it was for.
                dropped.append(Places(group, waits[:1]))
                replaced.append(Replacement(group, waits[1:], group[0].form[waits[:-1]]))
        if not dropped:
            raise CannotSimulateError(Message("no flag gives the workspace back, tile after tile"))
        editor.change_places(dropped, replaced)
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


@dataclass(frozen=True)
class StartNextTile(ChangeAtLine):
    """Where data goes both ways, all cores do the next tile's first stage before the rest of this one.

    A stage of a Cube core ends with a flag, and one of a Vector core starts with a wait. The change as made
    has the flag that ends the first stage.
    """

    flag_id: int | None = None

    def apply(self, editor: Editor) -> Change:
        sets, waits = _ids(editor, Kind.CROSS_CORE_SET_FLAG), _ids(editor, Kind.CROSS_CORE_WAIT_FLAG)
        depends = _reads_a_result(editor) | (waits != UNKNOWN)
        cubes, free_ids = (
            _groups(editor, CoreKind.CUBE),
            _flag_ids(editor, CoreKind.CUBE, CrossCoreMode.CUBE_AND_VECTOR),
        )
        for form in (group[0].form for group in cubes):
            ends = np.flatnonzero(sets[form] != UNKNOWN)
            dependent = np.diff(np.cumsum(depends[form])[ends], prepend=0) > 0
            free_ids -= {*sets[form[ends[dependent]]].tolist()}
        if not free_ids:
            raise CannotSimulateError(_NOTHING_IS_FREE)
        flag_id, vectors = min(free_ids), _groups(editor, CoreKind.VECTOR)
        for group in cubes:
            ends = np.flatnonzero(sets[group[0].form] != UNKNOWN)
            _hoist(editor, group, ends + 1, np.append(sets[group[0].form[ends]] == flag_id, False))
        for group in vectors:
            starts = np.flatnonzero(waits[group[0].form] != UNKNOWN)
            _hoist(editor, group, starts, np.append(False, waits[group[0].form[starts]] == flag_id))
        take_turns(editor)
        return dataclasses.replace(self, flag_id=flag_id)

    @property
    def words(self) -> Message:
        step = Message(
            "On both kinds of core, do the first stage of the next tile before the later stages of this one. "
            "Give the workspace, and all else that the stages hand on, one more slot."
        )
        if self.flag_id is None:
            return step
        return sentences(step, Message("The first stage is the one at flag {id}.", id=self.flag_id))


@dataclass(frozen=True)
class AskAhead(ChangeAtLine):
    """A Vector core asks for each product that needs none of its results when it asked for the one before.

    It `asks_ahead` if it already does not wait at once. The change as made has the line that is `asked`.
    """

    asks_ahead: bool
    asked: Location | None = None

    def apply(self, editor: Editor) -> Change:
        alike = defaultdict[tuple[EditedCode, ...], list[list[EditedBlock]]](list)
        for drafts in editor.launches:
            for team in teams([(draft.block.kind, draft.block.index) for draft in drafts]):
                members = sorted((drafts[place] for place in team), key=lambda draft: draft.block.kind)
                alike[tuple(draft.code for draft in members)].append(members)
        requests = _Requests(editor)
        lines = [
            line
            for same in alike.values()
            for line in requests.advance([*map(list, zip(*same, strict=True))])
        ]
        if not lines:
            raise CannotSimulateError(_NOTHING_IS_FREE)
        return dataclasses.replace(self, asked=lines[0])

    @property
    def words(self) -> Message:
        if self.asks_ahead:
            step = Message(
                "The kernel already works between asking for a product and waiting for it, but not for "
                "long enough. Ask one more product ahead, into another slot of the workspace."
            )
        else:
            step = Message(
                "Ask for the next product before you work on the last: call IterateAll<false> into a "
                "second slot of the workspace, and WaitIterateAll when you need it. "
                "Tile by tile, use Iterate<false>."
            )
        if self.asked is None:
            return step
        return sentences(step, Message("That is the product at {location}.", location=self.asked))


class _Requests:
    """Matmul's messages. A Cube core's *job* runs from its wait for one request to that for the next."""

    def __init__(self, editor: Editor) -> None:
        self._editor, ids = editor, [*_flag_ids(editor, CoreKind.VECTOR, CrossCoreMode.MESSAGE)]
        sets, waits = _ids(editor, Kind.CROSS_CORE_SET_FLAG), _ids(editor, Kind.CROSS_CORE_WAIT_FLAG)
        self._sets, self._waits = (np.where(np.isin(own, ids), own, UNKNOWN) for own in (sets, waits))
        self._depends = _reads_a_result(editor) | (waits != self._waits)
        self._stores = editor.where(lambda form: (operand := editor.gm_operand(form)) and operand.writes)

    def advance(self, groups: list[list[EditedBlock]]) -> list[Location]:
        """Changes some Cube cores, and their first and second Vector cores. Returns the moved lines."""
        cubes, *clients = groups
        form, lines = cubes[0].form, []
        starts = np.flatnonzero(self._waits[form] != UNKNOWN)
        job_of_row = np.cumsum(self._waits[form] != UNKNOWN)

        def in_each_job(has: Bools) -> Ints:
            return np.bincount(job_of_row[has[form]], minlength=len(starts) + 1)[1:]

        is_free = (in_each_job(self._depends) == 0) & (in_each_job(self._stores) > 0)
        order = np.arange(len(starts))
        for group in clients:
            own = group[0].form
            if not len(asks := np.flatnonzero(self._sets[own] != UNKNOWN)):
                continue
            flag_id = self._sets[own[asks[0]]]
            jobs = np.flatnonzero(self._waits[form[starts]] == flag_id)
            answers = in_each_job(self._sets == flag_id)
            if len(jobs) != len(asks) or answers[jobs].sum() != answers.sum():
                raise CannotSimulateError(_UNMATCHED)
            if is_free[jobs].sum() > 1:
                lines.append(self._editor.forms[own[asks[is_free[jobs]][0]]].location)
                order[jobs] = jobs[_hoisted(is_free[jobs])]
                self._ask_earlier(group, asks, is_free[jobs], answers[jobs])
        _in_order(self._editor, cubes, starts, np.append(0, order + 1))
        return lines

    def _ask_earlier(self, group: list[EditedBlock], asks: Ints, is_free: Bools, answers: Ints) -> None:
        """Answers come in the new order of the requests, so a wait also takes those before its own."""
        form, order = group[0].form, _hoisted(is_free)
        _, old_tickets = spread((np.cumsum(answers) - answers)[order], answers[order])
        waits = np.flatnonzero(self._waits[form] != UNKNOWN)
        received = np.maximum.accumulate(np.argsort(old_tickets)[: len(waits)]) + 1
        times, place = np.ones(len(form), np.int64), 2 * np.arange(len(form))
        times[waits] = np.diff(received, prepend=0)
        place[asks[is_free][1:]] = 2 * asks[is_free][:-1] + 1
        rows = np.argsort(place)
        rows = np.repeat(rows, times[rows])
        self._editor.rewrite(group, rows, form[rows])


def _hoisted(is_early: Bools) -> Ints:
    """The new order of some steps, where each early one comes right after the old place of the last such."""
    place, early = 2 * np.arange(len(is_early)), np.flatnonzero(is_early)
    place[early[1:]] = 2 * early[:-1] + 1
    return np.argsort(place)


def _hoist(editor: Editor, group: list[EditedBlock], cuts: Ints, is_early: Bools) -> None:
    _in_order(editor, group, cuts, _hoisted(is_early))


def _in_order(editor: Editor, group: list[EditedBlock], cuts: Ints, order: Ints) -> None:
    """Cuts the instructions before these rows, and runs the pieces in this order."""
    form = group[0].form
    edges = np.concatenate([[0], cuts, [len(form)]])
    _, rows = spread(edges[:-1][order], np.diff(edges)[order])
    editor.rewrite(group, rows, form[rows])


def _groups(editor: Editor, kind: CoreKind) -> list[list[EditedBlock]]:
    groups = ([draft for draft in alike if draft.block.kind is kind] for alike in editor.alike())
    return [group for group in groups if group]


def _ids(editor: Editor, kind: Kind) -> Ints:
    """For each form of this kind, the id of its flag. The others have `UNKNOWN`."""
    return np.array([form.flag.id if form.kind is kind and form.flag else UNKNOWN for form in editor.forms])


def _flag_ids(editor: Editor, kind: CoreKind, mode: CrossCoreMode) -> set[int]:
    """The flags that these cores set in this mode. Those inside `SyncAll` do not count."""
    forms = (form for form in _forms_on(editor, kind) if form.parent != "SyncAll")
    return {form.flag.id for form in forms if form.flag and form.flag.mode == mode}


def _buffers(editor: Editor, kind: CoreKind, written: bool) -> set[int]:
    operands = (editor.gm_operand(form) for form in _forms_on(editor, kind))
    return {operand.buffer for operand in operands if operand and operand.writes == written}


def _reads_a_result(editor: Editor) -> Bools:
    """For each form, whether it reads a global buffer that the kernel also writes."""
    written = _buffers(editor, CoreKind.CUBE, True) | _buffers(editor, CoreKind.VECTOR, True)
    return editor.where(
        lambda form: (operand := editor.gm_operand(form)) and not operand.writes and operand.buffer in written
    )


def _flows(editor: Editor) -> list[tuple[CoreKind, CoreKind]]:
    """Each kind of core that writes global memory for the other, with that other."""
    directions = (CoreKind.CUBE, CoreKind.VECTOR), (CoreKind.VECTOR, CoreKind.CUBE)
    return [
        (writer, reader)
        for writer, reader in directions
        if _buffers(editor, writer, written=True) & _buffers(editor, reader, written=False)
    ]


def _forms_on(editor: Editor, kind: CoreKind) -> list[Form]:
    """The forms that the cores of this kind run."""
    used = [draft.listing.used for draft in editor.drafts if draft.block.kind is kind]
    return [editor.forms[index] for index in np.unique(np.concatenate(used))] if used else []
