"""Streams and events: what the host has queued, and what it is sure to have waited for.

Here every launch and copy runs at once, in the host's order. On a chip they run later, each on its stream. So
each stream, each event and the host itself have a `Progress`: a vector clock of the tasks that have surely
ended. Using memory that some task outside that clock also uses would be a race on the chip.
"""

import itertools
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.program import Call, CallKind, CopyDirection
from aicprof.profiler.recording.host.resources import Resources, Warn

DEFAULT_STREAM = 0
_SYNC, _TIME_LINE = 1, 8  # ACL_EVENT_SYNC and ACL_EVENT_TIME_LINE
Progress = dict[int, int]  # for each stream, how many of its tasks have surely ended


class Region(NamedTuple):
    """Bytes of one allocation. `owner` identifies the allocation, and `name` is how a message names it."""

    owner: int
    name: Message
    start: int
    end: int
    writes: bool


class _Use(NamedTuple):
    """A task that uses a region. `number` counts the tasks of its stream."""

    number: int
    is_launch: bool  # or else it is a copy
    location: Location

    @property
    def task(self) -> Message:
        if self.is_launch:
            return Message("the launch at {location}", location=self.location)
        return Message("the copy at {location}", location=self.location)


class HostRuntime:
    """The host's side of one run.

    `calls` go into the program only if `is_used`, as a Python script that only launches has no host timeline.
    """

    def __init__(self, locate: Callable[[], Location], warn: Warn) -> None:
        self._locate, self._warn = locate, warn
        self.resources = Resources(locate, warn)
        self.calls: list[Call] = []
        self.is_used = False
        self._handles = itertools.count(1)
        self._context = 0
        self._devices: dict[int, int] = {}  # how many more times each was set than reset
        self._event_flags: dict[int, int] = {}
        self._streams: dict[int, Progress] = {DEFAULT_STREAM: {}}
        self._events: dict[int, Progress] = {}
        self._known: Progress = {}  # what the host has waited for
        self._uses: dict[int, dict[tuple[int, Region], _Use]] = {}  # by owner, then by stream and region

    def log(self, name: str, kind: CallKind = "plain", **details: Any) -> None:
        """Adds a call to the host's timeline. `details` are fields of `Call`."""
        self.is_used = True
        self.calls.append(Call(name, self._locate(), kind, **details))

    def set_device(self, device: int, needs_reset: bool = True) -> None:
        """Creating a context sets its device too, but needs no reset."""
        if device < 0:
            raise KernelError(Message("there is no device {device}: their numbers start at 0", device=device))
        self._devices.setdefault(device, 0)
        if needs_reset:
            self._devices[device] += 1
        if len(self._devices) > 1:
            self._warn_here(Message("there is one simulated chip, and every device stands for it"))
        self.log("aclrtSetDevice")

    def reset_device(self, device: int) -> None:
        """As on a chip, only the reset that matches the first set releases the device."""
        in_use = sorted(self._devices) or [0]
        if device not in in_use:
            self._warn_here(
                Message(
                    "this resets device {device}, but the program uses device {used}, so it waits for "
                    "nothing and releases nothing: give the number that was set",
                    device=device,
                    used=in_use[0],
                )
            )
        else:
            self._devices[device] = max(0, self._devices.get(device, 0) - 1)
        if device in in_use and not any(self._devices.values()):
            self.close("aclrtResetDevice")
        else:
            self.log("aclrtResetDevice")

    def close(self, name: str) -> None:
        """Releasing the device, or finalising, waits for all that is queued."""
        self.synchronise_device(name)
        self.resources.close(name)

    def create(self, kind: str, event_flags: int = _SYNC | _TIME_LINE) -> int:
        """Makes a context, a stream or an event, and returns its handle.

        A context becomes the current one. A stream or an event belongs to the current context.
        """
        handle = next(self._handles)
        self.resources.make(kind, handle, ("context", self._context) if kind != "context" else None)
        if kind == "context":
            self._context = handle
        elif kind == "stream":
            self._streams[handle] = {}
        else:
            self._event_flags[handle] = event_flags
        self.log(f"aclrtCreate{kind.title()}")
        return handle

    def current_context(self, context: int | None = None) -> int:
        """Returns the current context, after switching to `context` if given. The default one is 0."""
        if context:
            self.resources.require("context", context)
        self._context = self._context if context is None else context
        return self._context

    def destroy(self, kind: str, handle: int) -> None:
        if kind == "stream" and self._streams.get(handle, {}).get(handle, 0) > self._known.get(handle, 0):
            self._warn_here(Message("this destroys a stream that may still have work: synchronise it first"))
            self._learn(self._streams[handle])
        if handle:
            self.resources.release(kind, handle)
        self.log(f"aclrtDestroy{kind.title()}")

    def launched(self, name: str, launch: int, stream: int, regions: Iterable[Region]) -> None:
        self._queue(stream, regions, is_launch=True)
        self.calls.append(Call(name, self._locate(), "launch", stream, launch=launch))

    def copy(
        self, name: str, path: CopyDirection, size_bytes: int, regions: Iterable[Region], stream: int | None
    ) -> None:
        """Queues a copy on a stream. With no stream, it is done at once and waits for no stream."""
        if stream is None:
            for region in regions:
                self.touch(region)
        else:
            self._queue(stream, regions, is_launch=False)
        self.log(
            name,
            "copy" if stream is None else "queued copy",
            stream=stream or 0,
            size_bytes=size_bytes,
            path=path,
        )

    def touch(self, region: Region, access: Literal["frees"] | None = None) -> None:
        """The host itself reads, writes or frees these bytes. Raises if a task may still be using them."""
        if use := self._unordered(region, self._known):
            raise KernelError(_still_in_use(region, use, frees=access == "frees"))

    def free_anyway(self, region: Region) -> None:
        """Only warns if a task may still be using these bytes, as the vendor's own samples free them so."""
        if use := self._unordered(region, self._known):
            self._warn_here(_still_in_use(region, use, frees=True))

    def record_event(self, event: int, stream: int) -> None:
        self.resources.require("event", event)
        self._events[event] = _joined(self.stream(stream), self._known)
        self.log("aclrtRecordEvent", "record", stream=stream, event=event)

    def reset_event(self, event: int, stream: int) -> None:
        self.resources.require("event", event)
        self.stream(stream)
        self._events.pop(event, None)
        self.log("aclrtResetEvent")

    def wait_event(self, stream: int, event: int) -> None:
        self._streams[stream] = _joined(self.stream(stream), self.recorded(event))
        if not self._event_flags[event] & _SYNC:
            self._warn_here(
                Message("this event may not order streams on a chip: create it with ACL_EVENT_SYNC")
            )
        self.log("aclrtStreamWaitEvent", "wait", stream=stream, event=event)

    def synchronise_stream(self, stream: int) -> None:
        self._learn(self.stream(stream))
        self.log("aclrtSynchronizeStream", "sync stream", stream=stream)

    def synchronise_event(self, event: int) -> None:
        self._learn(self.recorded(event))
        self.log("aclrtSynchronizeEvent", "sync event", event=event)

    def synchronise_device(self, name: str = "aclrtSynchronizeDevice") -> None:
        self._learn(_joined(*self._streams.values()))
        self.log(name, "sync device")

    def stream(self, stream: int) -> Progress:
        """What has surely ended once the stream's tasks so far have. Raises if there is no such stream."""
        if stream != DEFAULT_STREAM:
            self.resources.require("stream", stream)
        return self._streams[stream]

    def recorded(self, event: int) -> Progress:
        """What has surely ended once the event has happened. Raises if it was not recorded."""
        self.resources.require("event", event)
        if event not in self._events:
            raise KernelError(
                Message(
                    "this event was not recorded, or was reset since, so it orders nothing: call "
                    "aclrtRecordEvent first"
                )
            )
        return self._events[event]

    def require_time_of(self, event: int) -> None:
        """Raises `KernelError` unless the host can read the time at which the event happened."""
        if not self._has_waited_for(event):
            raise KernelError(
                Message("this event may not have happened yet: synchronise it, or its stream, first")
            )
        if not self._event_flags[event] & _TIME_LINE:
            raise KernelError(
                Message("this event does not keep its time: create it with ACL_EVENT_TIME_LINE")
            )

    def _has_waited_for(self, event: int) -> bool:
        return _joined(self._known, self.recorded(event)) == self._known

    def is_pending(self, region: Region) -> bool:
        """Whether the host would race with a queued task if it used this region."""
        return self._unordered(region, self._known) is not None

    def _warn_here(self, message: Message) -> None:
        self._warn(self._locate(), message)

    def _queue(self, stream: int, regions: Iterable[Region], is_launch: bool) -> None:
        progress = self._streams[stream] = _joined(self.stream(stream), self._known)
        progress[stream] = progress.get(stream, 0) + 1
        use = _Use(progress[stream], is_launch, self._locate())
        for region in regions:
            if other := self._unordered(region, progress):
                self._warn_here(
                    Message(
                        "this and {task} use the same range of {allocation} on different streams, and "
                        "nothing orders them: add aclrtRecordEvent and aclrtStreamWaitEvent",
                        task=other.task,
                        allocation=region.name,
                    )
                )
            self._uses.setdefault(region.owner, {})[stream, region] = use

    def _unordered(self, region: Region, progress: Progress) -> _Use | None:
        """A task outside `progress` that overlaps the region, where at least one of the two writes."""
        for (stream, other), use in self._uses.get(region.owner, {}).items():
            meets = (region.writes or other.writes) and region.start < other.end and other.start < region.end
            if meets and use.number > progress.get(stream, 0):
                return use
        return None

    def _learn(self, progress: Progress) -> None:
        """The host has waited for these tasks, so their uses of memory are forgotten."""
        self._known = _joined(self._known, progress)
        pending = {}
        for owner, uses in self._uses.items():
            left = {
                (stream, region): use
                for (stream, region), use in uses.items()
                if use.number > self._known.get(stream, 0)
            }
            if left:
                pending[owner] = left
        self._uses = pending


def _joined(*clocks: Progress) -> Progress:
    """What has ended according to any of them."""
    joined: Progress = {}
    for clock in clocks:
        for stream, ended in clock.items():
            joined[stream] = max(ended, joined.get(stream, 0))
    return joined


def _still_in_use(region: Region, use: _Use, frees: bool) -> Message:
    fields = {"allocation": region.name, "task": use.task}
    if frees:
        return Message(
            "this frees {allocation} while {task} may still be using it: call aclrtSynchronizeStream first",
            **fields,
        )
    if region.writes:
        return Message(
            "this writes {allocation} while {task} may still be using it: call aclrtSynchronizeStream first",
            **fields,
        )
    return Message(
        "this reads {allocation} while {task} may still be using it: call aclrtSynchronizeStream first",
        **fields,
    )
