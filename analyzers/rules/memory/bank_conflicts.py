"""Does the Vector pipe lose time in UB's banks?"""

import numpy as np

from aicprof.analyzers.banks.conflicts import Conflict, find_conflicts
from aicprof.analyzers.banks.fixes import FixKind, FixSearch
from aicprof.analyzers.bound import bound_of
from aicprof.analyzers.bound.wording import name_of
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.metrics.glossary import COLLECT_CONFLICTS, COLLECT_INSTRUCTIONS
from aicprof.analyzers.quantities import percent
from aicprof.analyzers.rules.advice import Advice
from aicprof.analyzers.rules.rule import WORTHWHILE, Judgement, Proposal, Rule, Status, passed, unknown
from aicprof.profiler.base.messages import Message, sentences, verbatim, with_and
from aicprof.profiler.edits.banks import MoveOperands
from aicprof.profiler.edits.editor import CannotSimulateError, Editor
from aicprof.profiler.edits.speeds import Part
from aicprof.profiler.edits.tiling import ScaleTiles

NOTABLE = 0.1  # of Vector time; where that is unknown, half as much of core time
SEVERE = 0.15  # of core time
_WITHIN_GROUPS = Advice(
    Message(
        "Start two sources 256 B apart (modulo 512 B), "
        "and pad rows so that no block stride is a multiple of 4."
    ),
    Message(
        "start two sources 256 B apart (modulo 512 B), "
        "and pad rows so that no block stride is a multiple of 4."
    ),
)
_WITHIN_BANKS = Advice(
    Message("Work in place, or put the destination in another third of UB than the sources."),
    Message("work in place, or put the destination in another third of UB than the sources."),
)


def judge(kernel: Kernel) -> Judgement:
    counters = kernel.counters
    lost_cycles = counters.bank_conflict_cycles + counters.group_conflict_cycles
    is_known = ~np.isnan(lost_cycles)
    if (kernel.busiest or kernel.blocks) and not np.nansum(counters.vec_cycles):
        return passed(Message("No Vector instruction ran, and only those can have bank conflicts."))
    if not counters.cycles[is_known].any():
        return unknown(Message("bank conflicts"), COLLECT_CONFLICTS)

    core_share = lost_cycles[is_known].sum() / counters.cycles[is_known].sum()
    if (vector_share := kernel.metrics["bank_conflict_ratio"]) is None:
        evidence = Message("Bank conflicts cost {share} of core time.", share=percent(core_share))
        is_slight = core_share < NOTABLE / 2
    else:
        evidence = Message(
            "Bank conflicts cost {vector_share} of Vector time, which is {share} of core time.",
            vector_share=percent(vector_share),
            share=percent(core_share),
        )
        is_slight = vector_share < NOTABLE
    if is_slight:
        return passed(evidence)

    bound = bound_of(kernel)
    hidden_by = bound.first if bound and Part.V not in bound.parts else None
    status = Status.FAIL if core_share >= SEVERE and not hidden_by else Status.WARN
    stake_us = float(core_share) * kernel.time_us
    if kernel.conflicts:
        worthwhile_cycles = WORTHWHILE * counters.cycles[is_known].sum()
        if (worst := _to_mend(kernel, worthwhile_cycles)) is None:
            inside = Message(
                "They are inside {call}, and no gap between the kernel's buffers that fits in UB helps.",
                call=kernel.conflicts[0].op,
            )
            return passed(evidence, inside)
        cause = Message(
            "{op} has a {kind} conflict on {operands}.",
            op=worst.op,
            kind=worst.kind,
            operands=with_and([*map(verbatim, worst.operands)]),
        )
        assert kernel.bank_fixes is not None
        advice, trials = _advice_for(worst, kernel.bank_fixes), _trials(kernel, worst, worthwhile_cycles)
        return Judgement(status, sentences(evidence, cause), advice, worst.location, stake_us, trials, Part.V)

    cause, general_advice = _by_kind(
        counters.group_conflict_cycles[is_known].sum() / lost_cycles[is_known].sum()
    )
    caveat = None
    if hidden_by and not kernel.blocks:
        caveat = Message("Expect little gain while {part} is the bound.", part=name_of(hidden_by))
    advice = general_advice.followed_by(caveat, Message("To find the line, {how}.", how=COLLECT_INSTRUCTIONS))
    return Judgement(status, sentences(evidence, cause), advice, stake_us=stake_us)


def _to_mend(kernel: Kernel, worthwhile_cycles: float) -> Conflict | None:
    """The conflict whose fix saves most. If that is little, a costly one with no fix must not hide behind it.

    None if all are inside library calls, whose strides the author cannot choose, and have no fix.
    """
    in_library = {(form.location, form.call) for form in kernel.counts if form.parent}
    fixed = [conflict for conflict in kernel.conflicts if conflict.fix.kind]
    best = max(fixed, key=lambda conflict: conflict.fix.saves_cycles, default=None)
    unfixed = (conflict for conflict in kernel.conflicts if not conflict.fix.kind)
    costliest = next(
        (conflict for conflict in unfixed if (conflict.location, conflict.op) not in in_library), None
    )
    if best and costliest and best.fix.saves_cycles < worthwhile_cycles <= costliest.cycles:
        return costliest
    return best or costliest


def _trials(kernel: Kernel, worst: Conflict, worthwhile_cycles: float) -> tuple[Proposal, ...]:
    """The fix that fits now, and padding in a smaller tile where UB lacks the room for it."""
    search, trials = kernel.bank_fixes, []
    assert search is not None
    if worst.fix.kind:
        trials.append(Proposal(_change_for(worst, search, kernel.editor()), label=Message("the same tile")))
    cramped = next((found for found in kernel.conflicts if found.location in search.short_of_room), None)
    if cramped and cramped.cycles >= worthwhile_cycles and (padded := _in_half_the_tile(kernel, cramped)):
        trials.append(padded)
    return tuple(trials)


def _in_half_the_tile(kernel: Kernel, cramped: Conflict) -> Proposal | None:
    """Halves the tile, and pads the rows of that line. None if the trace does not allow both."""
    editor, halve = kernel.editor(), ScaleTiles(0.5)
    try:
        halve.apply(editor)
    except CannotSimulateError:
        return None
    program = editor.program()
    counts = program.form_counts(
        [block for index in editor.chosen for block in program.launches[index].blocks]
    )
    runs = {form: count for form, count in zip(program.forms, counts.tolist(), strict=True) if count}
    search = FixSearch(program, editor.chip, runs)
    for conflict in find_conflicts(kernel.name, search):
        if conflict.location == cramped.location and conflict.fix.kind is FixKind.PAD:
            change = halve.then(_change_for(conflict, search, Editor(program, editor.chip, editor.chosen)))
            advice = sentences(Message("UB has no room for padding at this tile size."), change.words)
            return Proposal(change, advice, Message("half the tile and padded rows"), conflict.location)
    return None


def _advice_for(conflict: Conflict, search: FixSearch) -> Message:
    return sentences(Message("{clause}.", clause=conflict.fix.advice), search.room_for(conflict.fix))


def _change_for(conflict: Conflict, search: FixSearch, editor: Editor) -> MoveOperands:
    search.apply(conflict.fix, editor)
    moves = tuple(editor.replaced_forms().items())
    return MoveOperands(moves, _advice_for(conflict, search), location=conflict.fix.location)


def _by_kind(group_share: float) -> tuple[Message, Advice]:
    """The evidence and the advice where only counters tell what share of the loss is within bank groups."""
    if group_share >= 0.5:
        share = percent(group_share)
        return Message(
            "{share} of that is within bank groups: read-read or write-write.", share=share
        ), _WITHIN_GROUPS
    share = percent(1 - group_share)
    return Message("{share} of that is between reads and writes of one bank.", share=share), _WITHIN_BANKS


RULE = Rule("bank-conflicts", judge, order=130, can_fail=True, seen_in_copies=False)
