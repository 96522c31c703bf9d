"""Flags between cores. Recording and timing both count them here.

Each core has a counter for each flag id. It goes up once every core of a set has raised the flag,
and a wait takes one off. The mode says which cores those are.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property
from typing import Generic, TypeVar

from aicprof.profiler.model.hardware import CoreKind

Arrival = TypeVar("Arrival")
Member = tuple[CoreKind, int]  # a block: its kind of core, and its index among those of that kind
MOST_COUNTED = 15


class CrossCoreMode(IntEnum):
    ALL_OF_A_KIND = 0  # every Cube core, or every Vector core, to each other
    VECTOR_PAIR = 1  # the Vector cores of one AI Core, to each other
    CUBE_AND_VECTOR = 2  # a Cube core to its Vector cores, or all of those to it
    MESSAGE = 3  # Matmul's, between a Cube core and the one Vector core that the id's lowest bit names


def teams(members: Sequence[Member]) -> list[list[int]]:
    """The members that take one AI Core together, by their places in `members`. Unmixed ones go alone."""
    counts = Counter(kind for kind, _ in members)
    result: list[list[int]] = [[] for _ in range(min(counts.values()))]
    for place, (kind, index) in enumerate(members):
        result[index * len(result) // counts[kind]].append(place)
    return result


class CrossCoreFlags(Generic[Arrival]):
    """A wait gets the token of the set that completed its flag. Members are known by their places."""

    def __init__(self, members: Sequence[Member]) -> None:
        self._members, self._kinds = members, [kind for kind, _ in members]
        self._raised: dict[tuple[int, int], Counter[int]] = defaultdict(Counter)
        self._ready: dict[tuple[int, int], deque[Arrival]] = defaultdict(deque)

    @cached_property
    def _team(self) -> dict[int, list[int]]:
        return {place: team for team in teams(self._members) for place in team}

    def set(self, member: int, mode: int, flag_id: int, token: Arrival) -> list[int]:
        """Gives the members whose counter went up."""
        if mode == CrossCoreMode.MESSAGE:
            cube, *vectors = sorted(self._team[member], key=lambda each: self._kinds[each])
            self._ready[receiver := vectors[flag_id % 2] if member == cube else cube, flag_id].append(token)
            return [receiver]
        near = range(len(self._kinds)) if mode == CrossCoreMode.ALL_OF_A_KIND else self._team[member]
        senders = [each for each in near if self._kinds[each] is self._kinds[member]]
        raised = self._raised[mode, flag_id]
        raised[member] += 1
        if not all(raised[each] for each in senders):
            return []
        raised.subtract(senders)
        receivers = (
            [each for each in near if each not in senders]
            if mode == CrossCoreMode.CUBE_AND_VECTOR
            else senders
        )
        for each in receivers:
            self._ready[each, flag_id].append(token)
        return receivers

    def counters(self) -> list[tuple[tuple[int, int], int]]:
        """By member and flag id."""
        return [(key, len(tokens)) for key, tokens in self._ready.items()]

    def is_ready(self, member: int, flag_id: int) -> bool:
        return bool(self._ready[member, flag_id])

    def take(self, member: int, flag_id: int) -> Arrival:
        return self._ready[member, flag_id].popleft()
