"""Does the kernel wait more than its data needs it to?"""

from collections import Counter

import numpy as np

from aicprof.analyzers.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.kernels import SATURATED, WORTH_OVERLAPPING, Kernel
from aicprof.analyzers.quantities import percent, plural
from aicprof.analyzers.rules import Judgement, Status, unknown
from aicprof.profiler.footprints import Footprint, footprints
from aicprof.profiler.hardware import Pipe
from aicprof.profiler.profile import PS_PER_US, Role
from aicprof.profiler.program import Form, Program
from aicprof.profiler.timing.actions import role_of

SEVERE = 0.3  # of core time that overlap could save
IN_A_LOOP = 2  # times for each block


def judge(kernel: Kernel) -> Judgement:
    profile, program = kernel.profile, kernel.profile.program
    if program is None:
        return unknown("flags and barriers", COLLECT_INSTRUCTIONS)
    looped = IN_A_LOOP * len(kernel.blocks)

    # A barrier on all pipes, and a wait for a result, both stop the scalar unit and so all issue.
    # Waits for other cores do too, but no flag within the core can stand in for them.
    events, labels = profile.events, profile.labels
    within_core = np.array(
        [not name.startswith(("CrossCore", "SyncAll", "Poll")) for name in labels.name], bool
    )
    holds = np.isin(labels.role, (Role.WAIT, Role.BARRIER)) & within_core
    stops = (profile.lanes.pipe[events.lane] == Pipe.S) & holds[events.label]
    events = events.take(stops & np.isin(events.launch, kernel.launches))
    times = np.bincount(events.label, minlength=len(labels))
    held = np.bincount(events.label, events.end_ps - events.start_ps, len(labels)) * (times >= looped)
    held_share = held / PS_PER_US / (kernel.counters.time_us.sum() or 1)
    worst = int(held.argmax())
    unsaturated = (
        kernel.busiest is not None and kernel.busiest.ratio < SATURATED and not kernel.at_memory_limit
    )
    if held[worst] and (kernel.overlap_pays or (unsaturated and held_share[worst] >= WORTH_OVERLAPPING)):
        is_barrier = labels.role[worst] == Role.BARRIER
        what = "A barrier on all pipes" if is_barrier else f"A wait of the scalar unit ({labels.name[worst]})"
        return Judgement(
            Status.FAIL if kernel.hideable_share >= SEVERE and is_barrier else Status.WARN,
            f"{what} stops all issue {times[worst]:,} times, for {percent(held_share[worst])} of core time.",
            "Replace it with a queue, or with a flag between the two pipes that share the data."
            if is_barrier
            else "Keep the value in UB (WholeReduceSum and the like, then Brcb), "
            "or issue the next tile's copy before reading it.",
            labels.location[worst],
        )

    needless = _needless_barriers(kernel, program)
    if needless and needless.total() >= looped:
        form, count = needless.most_common(1)[0]
        assert form.pipe is not None
        return Judgement(
            Status.WARN,
            f"A barrier drains {form.pipe.name} {count:,} times, "
            "and what follows it never touches the data before it.",
            "Remove that barrier.",
            form.location,
        )
    barriers = sum(count for form, count in kernel.counts.items() if role_of(form) is Role.BARRIER)
    if held[worst]:
        return Judgement(
            Status.PASS,
            f"Issue stops {times[worst]:,} times at {labels.location[worst]}, "
            "but overlap has little to gain.",
        )
    return Judgement(
        Status.PASS,
        f"The kernel has {plural(barriers, 'barrier')} of its own, and nothing in a loop stalls issue.",
    )


def _needless_barriers(kernel: Kernel, program: Program) -> Counter[Form]:
    """Barriers on one pipe that never, on any pass, stand between dependent instructions."""
    barriers = [form for form in kernel.counts if role_of(form) is Role.BARRIER and form.pipe is not None]
    if not barriers:
        return Counter()
    touched, needed = footprints(program), set()
    streams = {program.forms_of(block).tobytes(): program.forms_of(block) for block in kernel.blocks}
    for pipe in {form.pipe for form in barriers}:
        on_pipe = np.array([form.pipe is pipe for form in program.forms])
        for stream in streams.values():
            before, after, last = Footprint(), Footprint(), None
            for index in stream[on_pipe[stream]].tolist():
                if role_of(program.forms[index]) is Role.BARRIER:
                    before, after, last = before.joined(after), Footprint(), program.forms[index]
                else:
                    after = after.joined(touched[index])
                    if touched[index].depends_on(before):
                        needed.add(last)
                        before = Footprint()
    return Counter({form: kernel.counts[form] for form in barriers if form not in needed})
