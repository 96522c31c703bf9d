"""The sentences that a reader should see first: how long the run took, and what sets that time."""

from collections.abc import Sequence
from typing import NamedTuple

from aicprof.analyzers.bound import bound_of
from aicprof.analyzers.bound.outside_kernels import TimeShares, has_gaps, mostly_outside_kernels
from aicprof.analyzers.bound.result import Bound
from aicprof.analyzers.bound.wording import headline, is_bound_by, reasons
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.metrics.breakdown import Breakdown
from aicprof.analyzers.quantities import duration, duration_range, percent
from aicprof.profiler.base.messages import Message, sentences, verbatim


class BoundInWords(NamedTuple):
    """What sets the time, worded in two ways: for the verdict, and for the end of a plan."""

    now: Message
    afterwards: Message

    def followed_by(self, *more: Message | None) -> "BoundInWords":
        return BoundInWords(sentences(self.now, *more), sentences(self.afterwards, *more))


def change_in_time(before_us: float, after_us: float) -> Message:
    """A phrase such as "25% less time: 4.00 µs → 3.00 µs"."""
    before, after = duration(before_us), duration(after_us)
    if before_us == after_us:
        return Message("No change in time: {time}", time=before)
    change = percent(abs(after_us / before_us - 1)) if before_us else after
    if after_us < before_us:
        return Message("{change} less time: {before} → {after}", change=change, before=before, after=after)
    return Message("{change} more time: {before} → {after}", change=change, before=before, after=after)


def how_long(
    kernels: Sequence[Kernel],
    duration_us: float | None,
    simulated: bool,
    range_us: tuple[float, float] | Message | None,
) -> Message:
    """The verdict's first sentence. `range_us` is as `duration_range_us` gives it."""
    time = Message("An unknown time") if duration_us is None else verbatim(duration(duration_us))
    if not kernels:
        return Message(
            "{time} of a trace that holds no task of an Ascend chip: it is shown as plain lanes.", time=time
        )
    if simulated:
        time = Message("{time} (simulated)", time=time)
    elif duration_us is not None:
        time = Message("{time} (measured)", time=time)
    launches = sum(len(kernel.launches) for kernel in kernels)
    if launches > 1:
        time = Message("{time} for {launches:,} launches", time=time, launches=launches)
    if isinstance(range_us, Message):
        return Message("{time}, with no range: {reason}.", time=time, reason=range_us)
    if range_us:
        return Message("{time}, probably {range} on a chip.", time=time, range=duration_range(*range_us))
    return Message("{time}.", time=time)


def what_bounds(kernels: Sequence[Kernel], breakdown: Breakdown, run: Bound | None) -> BoundInWords:
    """The rest of the verdict.

    `kernels` are those that can set the time, the longest first. `run` is the bound of all launches and the
    time between them, where that is known.
    """
    if shares := mostly_outside_kernels(breakdown):
        return _outside_kernels(shares)
    if not kernels:
        return BoundInWords(Message("No pipe use was recorded."), Message("Then no pipe use was recorded."))

    longest = kernels[0]
    bound = bound_of(longest)
    predicate, detail = headline(longest, bound)
    if len(kernels) == 1 and not has_gaps(breakdown):
        opening = _of_the_only_work(predicate)
    else:
        opening = _of_the_longest_kernel(kernels, predicate)
        if run:
            opening = _of_the_run(run).followed_by(opening.now)
    return opening.followed_by(detail, *reasons(longest, bound))


def _outside_kernels(shares: TimeShares) -> BoundInWords:
    if shares.only_communicating > shares.idle:
        share = percent(shares.only_communicating)
        return BoundInWords(
            Message(
                "It is bound by communication, which takes {share} with no compute beside it.", share=share
            ),
            Message(
                "Then it is bound by communication, which takes {share} with no compute beside it.",
                share=share,
            ),
        )
    share = percent(shares.idle)
    return BoundInWords(
        Message("The chip idles for {share} of the time.", share=share),
        Message("Then the chip idles for {share} of the time.", share=share),
    )


def _of_the_only_work(predicate: Message) -> BoundInWords:
    """For a run that is one kernel and nothing else."""
    return BoundInWords(
        Message("It {predicate}.", predicate=predicate), Message("Then it {predicate}.", predicate=predicate)
    )


def _of_the_run(bound: Bound) -> BoundInWords:
    predicate = is_bound_by(bound)
    return BoundInWords(
        Message("The run {predicate}.", predicate=predicate),
        Message("Then the run {predicate}.", predicate=predicate),
    )


def _of_the_longest_kernel(kernels: Sequence[Kernel], predicate: Message) -> BoundInWords:
    longest = kernels[0]
    if longest.time_us > 0:
        predicate = Message(
            "takes {time}, and {predicate}", time=duration(longest.time_us), predicate=predicate
        )
    if len(kernels) == 1:
        return BoundInWords(
            Message("The kernel {predicate}.", predicate=predicate),
            Message("Then the kernel {predicate}.", predicate=predicate),
        )
    return BoundInWords(
        Message("The longest kernel, {name}, {predicate}.", name=longest.name, predicate=predicate),
        Message("Then the longest kernel, {name}, {predicate}.", name=longest.name, predicate=predicate),
    )
