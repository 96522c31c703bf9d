"""Does the scalar unit wait for a Vector result? All issue stops until that is there."""

import numpy as np

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.headroom import above_own_floor_us
from aicprof.analyzers.kernels.spacing import Pattern, spacing_of
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.quantities import percent
from aicprof.analyzers.rules.advice import do_the_same_at
from aicprof.analyzers.rules.rule import Judgement, Rule, Status, fix, passed, unknown
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, counted, sentences
from aicprof.profiler.edits.scalars import KeepResultsInUb
from aicprof.profiler.model.hardware import HardEvent, Pipe
from aicprof.profiler.model.kinds import Kind, Role
from aicprof.profiler.model.program import Form
from aicprof.profiler.model.table import Bools

NOTABLE = 0.05  # of core time
_ALSO_NAMED = 0.25  # of the costliest wait
_SHORTEST_FILL = 8  # elements; fewer may be the results of a reduction
_WITH_AN_INDEX = ("ReduceMax", "ReduceMin")  # only for an index do these write with the scalar unit


def is_vector_wait(kernel: Kernel) -> Bools:
    """For each label, whether it is a wait of the scalar unit for the Vector pipe."""
    labels = kernel.profile.labels
    rows = zip(labels.role, labels.name, strict=True)
    return np.array([role == Role.WAIT and name.endswith(HardEvent.V_S) for role, name in rows], bool)


def judge(kernel: Kernel) -> Judgement:
    if not kernel.blocks:
        return unknown(Message("flags and barriers"), COLLECT_INSTRUCTIONS)
    labels = kernel.profile.labels
    runs, shares = kernel.scalar_stalls()
    shares = np.where(is_vector_wait(kernel), shares, 0)
    if not shares.any():
        return passed(Message("The scalar unit waits for no Vector result."))
    spared = _not_for_arithmetic(kernel)
    shares = np.where([location in spared for location in labels.location], 0, shares)
    if not shares.any():
        return passed(Message("The scalar unit waits for no Vector result that could stay in UB."))
    worst = int(shares.argmax())
    call, location = labels.parent[worst], labels.location[worst]
    stall = Message("All issue stops for {share} of core time.", share=percent(shares.sum()))
    evidence = sentences(_how_often(int(runs[worst]), call), stall)
    if shares.sum() < NOTABLE:
        return passed(evidence)
    change = KeepResultsInUb(spared, location=location)
    advice = change.words
    if _is_reduction(call):
        advice = Message(
            "Use Whole{call}, twice for more than one repeat. It leaves the result in UB, and can write it "
            "straight to its place. To compute with it, spread it with Brcb, and do not call GetValue.",
            call=call,
        )
    costly_lines = dict.fromkeys(labels.location[shares > _ALSO_NAMED * shares[worst]])
    advice = sentences(
        advice,
        do_the_same_at([line for line in costly_lines if line != location]),
        Message("That works unless the value decides a branch or an address."),
    )
    return fix(Status.WARN, evidence, advice, location, change)


def _how_often(runs: int, call: str) -> Message:
    if call:
        return counted(
            "The scalar unit waits for a Vector result {count:,} time, inside {call}.",
            "The scalar unit waits for a Vector result {count:,} times, inside {call}.",
            runs,
            call=call,
        )
    return counted(
        "The scalar unit waits for a Vector result {count:,} time.",
        "The scalar unit waits for a Vector result {count:,} times.",
        runs,
    )


def _is_reduction(call: str) -> bool:
    return call.startswith("Reduce")


def _not_for_arithmetic(kernel: Kernel) -> frozenset[Location]:
    """The lines whose waits must stay: they find an address or an index, only write, or are in a library."""
    finding_an_index = (
        form for form in kernel.counts if form.kind is Kind.SCALAR and form.parent in _WITH_AN_INDEX
    )
    # Only a reduction has another call that does not wait. The author cannot change the rest of the library.
    in_the_library = (form for form in kernel.counts if form.parent and not _is_reduction(form.parent))
    fills = filter(_only_fills, kernel.counts)
    return frozenset(
        form.location for form in (*_without_arithmetic(kernel), *finding_an_index, *in_the_library, *fills)
    )


def _only_fills(form: Form) -> bool:
    """Whether it is a loop that only writes elements. It waits for a buffer, and not for a result."""
    is_loop = form.kind is Kind.SCALAR and form.elements >= _SHORTEST_FILL
    return is_loop and not any(operand.reads for operand in form.operands)


def _without_arithmetic(kernel: Kernel) -> list[Form]:
    """The reads and flags that mostly come before a scattered copy, and the flags before no read."""
    program = kernel.profile.program
    assert program is not None
    copies = {(form.location, form.callers): form for form, _, _ in kernel.gm_copies()}
    scattered = {
        site for site, form in copies.items() if spacing_of(kernel, form).pattern is Pattern.SCATTERED
    }
    order = program.forms_of(max(kernel.blocks, key=lambda block: block.stop - block.start))
    is_scalar = np.array([form.kind is Kind.SCALAR for form in program.forms])[order]
    is_other_work = np.array([form.kind in (Kind.VECTOR, Kind.COPY) for form in program.forms])[order]
    is_scattered = np.array([(form.location, form.callers) in scattered for form in program.forms])[order]
    is_own_flag = np.array([*map(_is_own_flag_from_vector, program.forms)])[order]
    finds_an_address = _next_is(is_scattered, among=is_other_work)
    reads_nothing = ~_next_is(is_scalar, among=is_scalar | is_other_work)
    is_spared = (is_scalar & finds_an_address) | (is_own_flag & (finds_an_address | reads_nothing))
    is_mostly_spared = 2 * np.bincount(order, is_spared) > np.bincount(order)
    return [program.forms[index] for index in np.flatnonzero(is_mostly_spared).tolist()]


def _is_own_flag_from_vector(form: Form) -> bool:
    flag = form.flag
    return not form.parent and flag is not None and (flag.source, flag.target) == (Pipe.V, Pipe.S)


def _next_is(wanted: Bools, among: Bools) -> Bools:
    """For each instruction: whether the first one from there on that is `among` these is `wanted`."""
    rows = np.flatnonzero(among)
    is_wanted: Bools = np.append(wanted[rows], False)[np.searchsorted(rows, np.arange(len(among)))]
    return is_wanted


RULE = Rule("scalar-waits", judge, order=25, headroom_us=above_own_floor_us)
