"""The ids of a core's flags, which a kernel shares with its queues and its TPipe.

A flag is one bit. A queue takes the lowest free id at `EnQue` or `FreeTensor`, and gives it back at `DeQue`
or `AllocTensor`. It knows nothing of the ids that a kernel writes as numbers.
"""

from collections import defaultdict
from collections.abc import Callable

from aicprof.profiler.model.hardware import EVENT_IDS
from aicprof.profiler.recording.reporting import Reporter
from aicprof.profiler.recording.sites import Site

PAGE = "SetFlag/WaitFlag"
_KERNEL = ""  # the holder of an id from AllocEventID
_FIRST_RESERVED = 6


class EventIds:
    """`site_of` gives the line of a form. Only in a `strict` kernel is a clash with a queue an error."""

    def __init__(self, report: Reporter, site_of: Callable[[int], Site], strict: bool) -> None:
        self._report, self._site_of, self._strict = report, site_of, strict
        self._holders = defaultdict[str, dict[int, str]](dict)
        self._balance = defaultdict[tuple[str, int], int](int)  # the kernel's own sets, less its waits
        self._set_by: dict[tuple[str, int], int] = {}
        self._fetched: set[tuple[str, int]] = set()

    def fetch(self, event: str) -> int:
        self._fetched.add((event, number := self._lowest(event)))
        return number

    def allocate(self, event: str) -> int:
        self._holders[event][number := self.fetch(event)] = _KERNEL
        return number

    def hold(self, event: str, holder: str) -> int:
        """A queue, or the TPipe, takes an id and sets its flag."""
        self._holders[event][number := self._lowest(event)] = holder
        if self._balance.get((event, number), 0) > 0:
            self._clash(event, number, holder, self._site_of(self._set_by[event, number]))
        return number

    def release(self, event: str, number: int) -> None:
        self._holders[event].pop(number, None)

    def release_all(self) -> None:
        self._holders.clear()

    def set(self, event: str, number: int, form: int) -> None:
        key = event, number
        self._balance[key] += 1
        if self._balance[key] > 1:
            self._report(
                "flag-set-twice",
                f"SetFlag {event} sets id {number} again before any wait has taken it. "
                "That is undefined on the "
                "chip, and a barrier on all pipes then hangs.",
                "Wait for it between the two, or give this one another id with AllocEventID.",
                PAGE,
                earlier=self._site_of(self._set_by[key]),
            )
        elif holder := self._holders[event].get(number):
            self._clash(event, number, holder, self._site_of(form))
        elif number >= _FIRST_RESERVED and self._strict and key not in self._fetched:
            message = f"SetFlag {event} uses id {number}, which is kept for the system and the compiler."
            self._report("discouraged", message, f"Use the ids 0 to {_FIRST_RESERVED - 1}.", PAGE)
        self._set_by[key] = form

    def wait(self, event: str, number: int) -> None:
        self._balance[event, number] -= 1

    def _lowest(self, event: str) -> int:
        holders, number = self._holders[event], 0
        while number in holders:
            number += 1
        if number >= EVENT_IDS:
            self._report(
                "flag-in-use",
                f"This needs an id for {event}, and queues or AllocEventID hold all {EVENT_IDS}.",
                "Merge queues or give them fewer buffers, "
                "and call ReleaseEventID or FreeAllEvent for those that "
                "are done.",
                "AllocEventID",
            )
        return number

    def _clash(self, event: str, number: int, holder: str, at: Site) -> None:
        self._report(
            "flag-in-use" if self._strict else "discouraged",
            f"SetFlag {event} uses id {number} while {holder} has that flag set too. On the chip one wait "
            "may take the other's set, and the kernel may hang.",
            "Take the id from FetchEventID if the wait follows at once, and else from AllocEventID.",
            PAGE,
            at,
        )
