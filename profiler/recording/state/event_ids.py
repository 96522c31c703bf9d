"""The ids of a core's flags, which a kernel shares with its queues and its TPipe.

A flag is one bit. A queue takes the lowest free id at `EnQue` or `FreeTensor`, and gives it back at `DeQue`
or `AllocTensor`. It knows nothing of the ids that a kernel writes as numbers.
"""

import functools
from collections.abc import Callable, MutableMapping

from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import EVENT_IDS
from aicprof.profiler.recording.reporting import Reporter
from aicprof.profiler.recording.sites import Site
from aicprof.profiler.recording.state.store import StateStore

PAGE = "SetFlag/WaitFlag"
FIRST_RESERVED = 6  # the ids from here on are kept for the system and the compiler
EventId = tuple[str, int]  # an event, and one of its ids


class EventIds:
    """The ids of one block. An `event` is a pair of pipes, such as MTE2_V, and each has ids of its own.

    `site_of` gives the line of a form. A clash with a queue is an error only if the kernel is `strict`.
    """

    def __init__(
        self, store: StateStore, report: Reporter, site_of: Callable[[int], Site], strict: bool
    ) -> None:
        self._report, self._site_of, self._strict = report, site_of, strict
        # The queue that holds an id, or None if the kernel took it with AllocEventID.
        self._holders: MutableMapping[EventId, Message | None] = store.mapping("holders of ids")
        # The kernel's own sets less its waits, and the form of the latest set.
        self._balance: MutableMapping[EventId, int] = store.mapping("balance of ids")
        self._set_by: MutableMapping[EventId, int] = store.mapping("setters of ids")
        self._fetched: MutableMapping[EventId, bool] = store.mapping("fetched ids")

    def fetch(self, event: str) -> int:
        """`FetchEventID`: the lowest free id, which stays free."""
        number = self._lowest_free(event)
        self._fetched[event, number] = True
        return number

    def allocate(self, event: str) -> int:
        """`AllocEventID`: the lowest free id, which the kernel holds until it releases it."""
        number = self.fetch(event)
        self._holders[event, number] = None
        return number

    def hold(self, event: str, holder: Message) -> EventId:
        """A queue, or the TPipe, takes an id and sets its flag."""
        number = self._lowest_free(event)
        key = event, number
        self._holders[key] = holder
        if self._balance.get(key, 0) > 0:
            self._clash(event, number, holder, self._site_of(self._set_by[key]))
        return key

    def release(self, key: EventId) -> None:
        self._holders.pop(key, None)

    def give_back(self, event: str, number: int) -> None:
        """`ReleaseEventID`, which frees an id whoever holds it."""
        if holder := self._holders.get((event, number)):
            message = Message(
                "This releases id {id} of {event}, which {holder} holds. Another flag may then get it too.",
                id=number,
                event=event,
                holder=holder,
            )
            advice = Message("Release only ids from AllocEventID.")
            self._report("discouraged", message, advice, "ReleaseEventID")
        self.release((event, number))

    def release_all(self) -> None:
        self._holders.clear()

    def set(self, event: str, number: int, form: int) -> None:
        """Checks a `SetFlag` that the kernel calls itself."""
        key = event, number
        balance = self._balance[key] = self._balance.get(key, 0) + 1
        if balance > 1:
            self._report(
                "flag-set-twice", *_set_twice(event, number), PAGE, earlier=self._site_of(self._set_by[key])
            )
        elif holder := self._holders.get((event, number)):
            self._clash(event, number, holder, self._site_of(form))
        elif number >= FIRST_RESERVED and self._strict and key not in self._fetched:
            self._report("discouraged", *_reserved_id(event, number), PAGE)
        self._set_by[key] = form

    def wait(self, event: str, number: int) -> None:
        """Notes a `WaitFlag` that the kernel calls itself."""
        self._balance[event, number] = self._balance.get((event, number), 0) - 1

    def _lowest_free(self, event: str) -> int:
        number = 0
        while (event, number) in self._holders:
            number += 1
        if number >= EVENT_IDS:
            self._report("flag-in-use", *_no_id_left(event), "AllocEventID")
        return number

    def _clash(self, event: str, number: int, holder: Message, at: Site) -> None:
        kind = "flag-in-use" if self._strict else "discouraged"
        self._report(kind, *_held_by_another(event, number, holder), PAGE, at)


# Each of these returns a hazard's message and its advice. They are cached, as a loop repeats its hazards.


@functools.cache
def _set_twice(event: str, number: int) -> tuple[Message, Message]:
    message = Message(
        "SetFlag {event} sets id {id} again before any wait has taken it. That is undefined on the chip, and "
        "a barrier on all pipes then hangs.",
        event=event,
        id=number,
    )
    return message, Message("Wait for it between the two, or give this one another id with AllocEventID.")


@functools.cache
def _reserved_id(event: str, number: int) -> tuple[Message, Message]:
    message = Message(
        "SetFlag {event} uses id {id}, which is kept for the system and the compiler.", event=event, id=number
    )
    return message, Message("Use the ids 0 to {last}.", last=FIRST_RESERVED - 1)


@functools.cache
def _no_id_left(event: str) -> tuple[Message, Message]:
    message = Message(
        "This needs an id for {event}, and queues or AllocEventID hold all {count}.",
        event=event,
        count=EVENT_IDS,
    )
    advice = Message(
        "Merge queues or give them fewer buffers, and call ReleaseEventID or FreeAllEvent for those that are "
        "done."
    )
    return message, advice


@functools.cache
def _held_by_another(event: str, number: int, holder: Message) -> tuple[Message, Message]:
    message = Message(
        "SetFlag {event} uses id {id} while {holder} has that flag set too. On the chip one wait may take "
        "the other's set, and the kernel may hang.",
        event=event,
        id=number,
        holder=holder,
    )
    advice = Message("Take the id from FetchEventID if the wait follows at once, and else from AllocEventID.")
    return message, advice
