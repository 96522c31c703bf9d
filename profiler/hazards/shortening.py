"""Cuts each loop of a block down to the few trips that show all that it does in local memory.

Take a loop that sets each flag as often as it waits for it, with no wait before its set, and with at most
`ahead` sets of one flag not yet taken. All order then runs forwards, so whether one step comes before another
depends only on the steps between them, and each trip passes on knowledge in the same way.

A pipe that knows of a step tells another within a trip, which takes that in within `ahead` more. So whatever
the pipes will ever learn of the step, they learn within `1 + ahead` trips for each pipe that waits. As many
again fill the sets that are on their way when the loop ends. Past that, a further trip between two steps
changes nothing about their order. That is so as well if any of the waits and barriers are left out.

Each trip touches the same local bytes. So with one more trip than that, every two accesses of the whole block
that need an order have two in the shortened block that are of the same forms and are ordered alike, and the
other way round. Global addresses differ from trip to trip, so none of this holds for them.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.lowering.actions import NO_CHANNEL
from aicprof.profiler.lowering.steps import Steps
from aicprof.profiler.model.kinds import Role
from aicprof.profiler.model.loops import Folded, Loop
from aicprof.profiler.model.table import Ints


def shortened(steps: Steps) -> Steps:
    """The steps with fewer trips. Returns `steps` itself if no loop is long, or its flags do not allow it."""
    folded, table = steps.folded, steps.table
    if not folded.loops or (ahead := _most_ahead(steps)) is None:
        return steps
    holds_pipe = np.isin(table.role[folded.values], (Role.WAIT, Role.BARRIER))
    pipe_bits = np.where(holds_pipe, 1 << table.pipe[folded.values], 0)
    loops = _with_fewer_trips(folded.loops, pipe_bits, ahead)
    return steps if loops == folded.loops else Steps(Folded(folded.values, loops), table)


def _with_fewer_trips(loops: Sequence[Loop], pipe_bits: Ints, ahead: int) -> tuple[Loop, ...]:
    """`pipe_bits` has the bit of its pipe for each wait and barrier."""
    fewer = []
    for loop in loops:
        in_body = pipe_bits[loop.start : loop.stop]
        waiting_pipes = int(np.bitwise_or.reduce(in_body)).bit_count()
        enough = (waiting_pipes + 1) * (1 + ahead) + 1
        inner = _with_fewer_trips(loop.inner, in_body, ahead)
        fewer.append(replace(loop, trips=min(loop.trips, enough), inner=inner))
    return tuple(fewer)


def _most_ahead(steps: Steps) -> int | None:
    """The most sets of one flag that wait to be taken, and at least 1.

    It is None if a wait comes before its set, or if the sets and waits of some loop do not balance.
    """
    table, actions = steps.table, steps.folded.values
    channel = table.channel[actions]
    change = np.where(table.role[actions] == Role.SET, 1, -1)
    starts, stops = np.array([*_bodies(steps.folded.loops, 0)]).T
    most = 1
    for number in set(channel.tolist()) - {NO_CHANNEL}:
        is_own = channel == number
        at_first = table.starts_set[actions[is_own.argmax()]]
        waiting = np.cumsum(np.append(at_first, np.where(is_own, change, 0)))  # before each action
        if waiting.min() < 0 or (waiting[starts] != waiting[stops]).any():
            return None
        most = max(most, int(waiting.max()))
    return most


def _bodies(loops: Sequence[Loop], offset: int) -> Iterator[tuple[int, int]]:
    """Where each of these loops, and each inside them, starts and stops."""
    for loop in loops:
        yield offset + loop.start, offset + loop.stop
        yield from _bodies(loop.inner, offset + loop.start)
