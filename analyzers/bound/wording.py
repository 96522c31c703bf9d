"""A bound in words."""

from typing import NamedTuple

from aicprof.analyzers.bound import bound_of
from aicprof.analyzers.bound.result import WITHIN_COPIES, Bound
from aicprof.analyzers.kernels.balance import Balance, balance_of
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.quantities import percent
from aicprof.profiler.base.messages import EMPTY, Message, counted, listed
from aicprof.profiler.edits.speeds import Part
from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.profiler.model.profile import PS_PER_US

_UNEQUAL = 0.2  # of the launch's time, which equal work could save
_TAKES_TURNS = 0.25  # of the time
_NEXT_TO_NONE = 0.005  # of the busiest core's work
_MOSTLY = 0.5  # of the time

# The parts that are not pipes, in a sentence and in a narrow column.
_NAMES = {
    Part.MEMORY: Message("memory bandwidth"),
    Part.SAME_ADDRESS: Message("contention for the same lines of memory"),
    Part.COPY_LATENCY: Message("the latency of dependent copies"),
    Part.SYNC_LATENCY: Message("the latency of dependent instructions and flags"),
    Part.START_UP: Message("task start-up"),
    Part.HOST: Message("the calls and copies of the host"),
}
_SHORT_NAMES = {
    Part.MEMORY: Message("memory"),
    Part.SAME_ADDRESS: Message("same-address"),
    Part.COPY_LATENCY: Message("copy-latency"),
    Part.SYNC_LATENCY: Message("sync-latency"),
    Part.START_UP: Message("start-up"),
    Part.HOST: Message("host"),
}


class Headline(NamedTuple):
    """`predicate` is a sentence about a kernel without its subject. `detail` is a sentence to follow it."""

    predicate: Message
    detail: Message | None = None


def name_of(part: Part, bound: Bound | None = None) -> Message:
    """The part's name in a sentence. With a `bound` of a mixed kernel, a pipe also names its kind of core."""
    pipe = part.pipe
    if pipe is None:
        return _NAMES[part]
    kind = bound.core_kinds.get(part) if bound else None
    if kind is None:
        return Message("{pipe} ({job})", pipe=pipe.name, job=pipe.job)
    return Message("{pipe} ({job}) of the {kind} cores", pipe=pipe.name, job=pipe.job, kind=kind.label)


def short_name(kernel: Kernel, bound: Bound | None) -> Message:
    """The parts of a kernel's bound, for a cell of a table. Empty if they do not explain its time."""
    if bound is None or kernel.unexplained_share > _MOSTLY:
        return EMPTY
    return short_names(bound)


def short_names(bound: Bound) -> Message:
    return listed(_SHORT_NAMES.get(part, part) for part in bound.parts)


def is_bound_by(bound: Bound) -> Message:
    """A predicate such as "is bound by memory bandwidth". The bound must have one to three parts."""
    match [name_of(part, bound) for part in bound.parts]:
        case [first, second] if bound.together_us:
            return Message("is bound by {first} and {second} together", first=first, second=second)
        case [first, second]:
            return Message("is bound by {first} and by {second}", first=first, second=second)
        case [first, second, third] if bound.together_us:
            return Message(
                "is bound by {first} and {second} together, and by {third}",
                first=first,
                second=second,
                third=third,
            )
        case [first, second, third]:
            return Message(
                "is bound by {first}, by {second} and by {third}", first=first, second=second, third=third
            )
        case _:
            return _is_bound_by_one_part(bound)


def _is_bound_by_one_part(bound: Bound) -> Message:
    (part,) = bound.parts
    name = name_of(part, bound)
    if part in WITHIN_COPIES or not bound.share(part):
        return Message("is bound by {part}", part=name)
    share = percent(min(1, bound.share(part)))
    if not bound.path and part is not Part.START_UP:
        return Message("is bound by {part}, which is busy for {share} of the task", part=name, share=share)
    if part is Part.HOST:  # its name is a plural
        return Message("is bound by {part}, which take {share} of the time", part=name, share=share)
    return Message("is bound by {part}, which takes {share} of the time", part=name, share=share)


def headline(kernel: Kernel, bound: Bound | None) -> Headline:
    """The main thing to say about a kernel with this bound."""
    if kernel.profile.launches.unit[kernel.launches[0]] == "AI_CPU":
        return Headline(Message("runs on the AI CPU"))
    if bound is None:
        return Headline(Message("has an unknown bound, as no pipe use was recorded"))
    if kernel.unexplained_share > _MOSTLY:
        share = percent(kernel.running_share)
        return Headline(Message("keeps its mean core at work for only {share} of the time", share=share))
    if may_only_wait(kernel, bound):
        return _of_a_waiting_scalar_unit(kernel)
    busiest = kernel.busiest
    if bound.parts or busiest is None:
        return Headline(is_bound_by(bound))
    pipe, share = name_of(Part.of(busiest.pipe)), percent(busiest.ratio)
    return Headline(Message("saturates no pipe: the busiest is {pipe}, at {share}", pipe=pipe, share=share))


def _of_a_waiting_scalar_unit(kernel: Kernel) -> Headline:
    scalar, *others = kernel.busy_pipes
    next_busiest = next(busy for busy in others if busy.pipe is not Pipe.S)
    predicate = Message(
        "keeps mostly the scalar unit of the {kind} cores busy, at {share}, which may only be waiting for "
        "the other cores",
        kind=scalar.kind.label,
        share=percent(scalar.ratio),
    )
    detail = Message(
        "The next pipe is {pipe}, at {share}.",
        pipe=name_of(Part.of(next_busiest.pipe)),
        share=percent(next_busiest.ratio),
    )
    return Headline(predicate, detail)


def may_only_wait(kernel: Kernel, bound: Bound) -> bool:
    """Whether the counters of a mixed kernel show mostly a scalar unit, which may be polling."""
    is_mixed = len({busy.kind for busy in kernel.busy_pipes}) > 1
    if not is_mixed or bound.parts:
        return False
    busiest = kernel.busy_pipes[0]
    return busiest.pipe is Pipe.S and busiest.ratio > _MOSTLY


def reasons(kernel: Kernel, bound: Bound | None) -> list[Message]:
    """Sentences on how the work is laid out, where that explains the bound."""
    found = []
    if balance := unequal_cores(kernel):
        found.append(unequal_work(balance))
    if bound is None or bound.path is None or bound.first is Part.START_UP:
        return found
    if min(map(bound.share_on, CoreKind)) >= _TAKES_TURNS:
        found.append(Message("The Cube and the Vector cores wait for each other."))
    elif len(bound.parts) > 1 and kernel.hideable_share >= _TAKES_TURNS and Part.MEMORY not in bound.parts:
        found.append(Message("The pipes wait for each other."))
    return found


def unequal_cores(kernel: Kernel) -> Balance | None:
    """The cores whose unequal work costs a large part of the time, if there are any."""
    balances, bound = balance_of(kernel), bound_of(kernel)
    launch_us = kernel.profile.launches.duration_ps[kernel.launches].max() / PS_PER_US

    def lost_us(balance: Balance) -> float:
        """One kind of core in a mixed kernel cannot lose more than its time on the critical path."""
        share_on_path = bound.share_on(balance.kind) if bound and len(balances) > 1 else 1
        return float(min(balance.shortfall * balance.most_us, share_on_path * launch_us))

    worst = max(balances, key=lost_us, default=None)
    return worst if worst and lost_us(worst) >= _UNEQUAL * launch_us > 0 else None


def unequal_work(balance: Balance) -> Message:
    """A sentence on how many cores have less work than the busiest one. If most are idle, it names those."""
    idle = balance.light if balance.light_share < _NEXT_TO_NONE and not balance.only_in else balance.idle
    if 2 * idle >= balance.light:
        return counted(
            "The cores have unequal work: {count} of the {cores} {kind} cores has none.",
            "The cores have unequal work: {count} of the {cores} {kind} cores have none.",
            idle,
            cores=balance.cores,
            kind=balance.kind.label,
        )
    return counted(
        "The cores have unequal work: {count} of the {cores} {kind} cores has {share} of the {load} of the "
        "busiest one.",
        "The cores have unequal work: {count} of the {cores} {kind} cores have on average {share} of the "
        "{load} of the busiest one.",
        balance.light,
        cores=balance.cores,
        kind=balance.kind.label,
        share=percent(balance.light_share),
        load=balance.only_in or Message("work"),
    )
