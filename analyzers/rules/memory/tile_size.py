"""Are the copies large enough to run at full speed?"""

from bisect import bisect_left

from aicprof.analyzers.bound import at_memory_limit, bound_of
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.headroom import beside_elements_us
from aicprof.analyzers.kernels.loops import loop_around
from aicprof.analyzers.kernels.spacing import Pattern, Spacing, spacing_of
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.quantities import percent, size
from aicprof.analyzers.rules.memory.local_room import FEW_TILES, used_bytes
from aicprof.analyzers.rules.rule import Judgement, Proposal, Rule, Status, passed, unknown
from aicprof.profiler.base.messages import Message, sentences
from aicprof.profiler.edits.change import Change
from aicprof.profiler.edits.copies import JoinRows
from aicprof.profiler.edits.editor import CannotSimulateError
from aicprof.profiler.edits.layouts import GrownTensors, tensors_in
from aicprof.profiler.edits.speeds import Part
from aicprof.profiler.edits.strips import StripLoop
from aicprof.profiler.edits.tiling import ScaleTiles
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import ceil_div
from aicprof.profiler.model.program import Form, Program

FULL_SPEED_BYTES = 16 * 1024  # the vendor's guide
TINY_BYTES = 1024  # a tenth of full speed, on the vendor's measurements
_MANY_ROWS = 4


def judge(kernel: Kernel) -> Judgement:
    program, chip = kernel.profile.program, kernel.profile.chip
    if program is None or chip is None:
        return unknown(Message("the size of each copy"), COLLECT_INSTRUCTIONS)
    copy_bytes = {form: size_bytes for form, _, size_bytes in kernel.gm_copies()}
    if not copy_bytes:
        return passed(Message("The kernel makes no copy to or from global memory."))
    copies = sum(runs for _, runs, _ in kernel.gm_copies())
    moved_bytes = sum(runs * size_bytes for _, runs, size_bytes in kernel.gm_copies())
    mean = Message("A copy moves {size} on average.", size=size(moved_bytes / copies))

    # Only a copy in a loop has a tile that could grow. Matmul's tiles are for `matmul-tiling`.
    looped = {line for line, trips in kernel.trips_by_line.items() if trips > 1 and loop_around(kernel, line)}
    small = [
        form
        for form, size_bytes in copy_bytes.items()
        if size_bytes < FULL_SPEED_BYTES and form.location in looped and form.parent != "Matmul"
    ]
    small_share = sum(kernel.counts[form] for form in small) / copies
    if small_share <= 0.5:
        return passed(mean)
    many_are_small = Message(
        "{share} of the copies are in a loop, and under {size}",
        share=percent(small_share),
        size=size(FULL_SPEED_BYTES),
    )
    if at_memory_limit(kernel):
        return passed(mean, Message("{clause}, but memory is at its limit already.", clause=many_are_small))

    worst = _costliest(kernel, small)
    spacing = spacing_of(kernel, worst)
    if spacing.pattern is Pattern.SCATTERED:
        scattered = Message(
            "{clause}, but they lie scattered, so no larger copy can join them.", clause=many_are_small
        )
        return passed(mean, scattered)
    advice, change = _remedy(kernel, program, chip, worst, spacing)
    trials = (Proposal(change, advice),) if change else ()
    if (bound := bound_of(kernel)) and bound.is_only(Part.V, Part.M):
        hidden = Message("{clause}, but they hide behind {pipe}.", clause=many_are_small, pipe=bound.first)
        if not isinstance(change, ScaleTiles):
            return passed(mean, hidden)
        # A larger tile also takes fewer calls, and each call has a fixed cost on that pipe.
        return Judgement(Status.PASS, sentences(mean, hidden), location=worst.location, trials=trials)
    evidence = sentences(
        mean, Message("{clause}, the least size that reaches full speed.", clause=many_are_small)
    )
    if kernel.trips_by_line[worst.location] <= FEW_TILES:  # it then warns only of a gain that was simulated
        return Judgement(Status.PASS, evidence, location=worst.location, trials=trials)
    is_severe = copy_bytes[worst] < TINY_BYTES and bound and bound.first is not Part.START_UP
    # The copies that are large already keep their time, however many small ones there are beside them.
    large = {form.location for form, size_bytes in copy_bytes.items() if size_bytes >= FULL_SPEED_BYTES}
    on_path_us = kernel.on_path_us
    stake_us = kernel.time_us - sum(on_path_us[line] for line in large - {form.location for form in small})
    status = Status.FAIL if is_severe else Status.WARN
    return Judgement(status, evidence, advice, worst.location, stake_us, trials)


def _costliest(kernel: Kernel, copies: list[Form]) -> Form:
    """The one whose line is longest on the critical path, and of those the one that runs most often."""
    on_path_us = kernel.on_path_us
    return max(copies, key=lambda form: (on_path_us[form.location], kernel.counts[form]))


def _remedy(
    kernel: Kernel, program: Program, chip: Chip, copy: Form, spacing: Spacing
) -> tuple[Message, Change | None]:
    """The advice for a small copy, and its change if that can be simulated."""
    copied = program.global_operands(copy)[0]
    copy_bytes = copied.total_bytes
    buffers = (program.buffers[operand.buffer] for operand in copy.operands)
    memory = next(buffer.memory for buffer in buffers if buffer.kind != "global")
    if spacing.pattern is Pattern.SAME_PLACE:
        if any(operand.reads and operand.writes for operand in copy.operands):
            advice = Message(
                "Each of these copies adds to the same bytes: sum them in UB, and copy the sum out once."
            )
        else:
            advice = Message(
                "Each of these copies has the same bytes of global memory: keep them in {memory}, "
                "and copy them once.",
                memory=memory,
            )
        return advice, None
    room_bytes = _room_bytes(kernel, copy)
    holds_many = room_bytes >= min(FULL_SPEED_BYTES, _MANY_ROWS * copy_bytes)
    wanted_growth = min(ceil_div(FULL_SPEED_BYTES, copy_bytes), kernel.trips_by_line[copy.location])
    with_buffers = min(wanted_growth, chip.memory(memory).size_bytes // used_bytes(kernel)[memory])
    growth = max(with_buffers, _growth_within_buffers(kernel, program, wanted_growth))
    may_be_a_row = copied.span <= copy_bytes and (spacing.pattern is Pattern.ROWS or holds_many)
    if may_be_a_row and not _are_whole_tiles(kernel, copy, growth):
        if holds_many:
            room = Message("Its buffer holds {size}.", size=size(room_bytes))
        else:
            room = Message("Enlarge its buffer for them.")
        return sentences(_join_the_rows(spacing, copied.span), room), JoinRows(location=copy.location)
    if growth < 2:
        advice = Message(
            "{memory} has no room for twice the tile: free or share some buffers, then enlarge it.",
            memory=memory,
        )
        return advice, None
    if growth > with_buffers:
        advice = Message(
            "Make the tile {growth} times as large, for copies of {size}. "
            "Its buffers have that room at this shape, so do not enlarge them.",
            growth=growth,
            size=size(growth * copy_bytes),
        )
    else:
        advice = Message(
            "Make the tile {growth} times as large, for copies of {size}: {memory} has room.",
            growth=growth,
            size=size(growth * copy_bytes),
            memory=memory,
        )
    return sentences(advice, _side_to_grow(kernel)), ScaleTiles(growth)


def _side_to_grow(kernel: Kernel) -> Message | None:
    """For a tile of rows with gaps, the side that grows in the simulation."""
    editor = kernel.editor()
    try:
        loop = StripLoop(editor, editor.launches[0])
        if not loop.has_gaps:
            return None
        return Message("Give it more rows.") if loop.adds_rows else Message("Make its rows longer.")
    except CannotSimulateError:
        return None


def _growth_within_buffers(kernel: Kernel, program: Program, wanted: int) -> int:
    """The largest growth of the tile, up to `wanted`, for which no buffer has to grow."""
    tensors = tensors_in(kernel.counts, program.buffers)

    def overflows(growth: int) -> bool:
        grown = GrownTensors.in_place(tensors, growth)
        return any(
            grown.size_of(index, buffer) > buffer.size_bytes for index, buffer in kernel.buffers.items()
        )

    return bisect_left(range(1, wanted + 1), True, key=overflows)


def _are_whole_tiles(kernel: Kernel, copy: Form, growth: int) -> bool:
    """Whether each copy is the tile of a loop that can take larger ones, and not one row of a tile."""

    def is_possible(change: Change) -> bool:
        try:
            change.apply(kernel.editor())
        except CannotSimulateError:
            return False
        return True

    return (
        growth > 1 and not is_possible(JoinRows(location=copy.location)) and is_possible(ScaleTiles(growth))
    )


def _join_the_rows(spacing: Spacing, span_bytes: int) -> Message:
    if spacing.step_bytes > span_bytes:  # also where other blocks or passes take what lies between
        return Message(
            "The rows of these copies lie {step_bytes:,} B apart: move many in one strided copy.",
            step_bytes=spacing.step_bytes,
        )
    return Message("The rows of these copies follow each other: move many in one strided copy.")


def _room_bytes(kernel: Kernel, copy: Form) -> int:
    """From the copy's place in its buffer to the next that another line writes: tensors may share one."""
    index = next(operand.buffer for operand in copy.operands if operand.buffer in kernel.buffers)
    buffer = kernel.buffers[index]
    if buffer.kind == "queue":
        return buffer.size_bytes
    uses = [
        (form.location, operand)
        for form in kernel.counts
        for operand in form.operands
        if operand.buffer == index
    ]
    copied = [operand for location, operand in uses if location == copy.location]
    start = min(operand.offset for operand in copied)
    end = max(operand.offset + operand.span for operand in copied)
    later_writes = (operand.offset for _, operand in uses if operand.writes and operand.offset >= end)
    return min(later_writes, default=buffer.size_bytes) - start


RULE = Rule("tile-size", judge, order=70, can_fail=True, seen_in_copies=False, headroom_us=beside_elements_us)
