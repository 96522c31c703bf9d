"""Lets a block follow the calls of the block before it, and so saves the engine nearly all of its work.

Most blocks of a launch make the same calls, and differ only in their global addresses. What a *plain* call
records depends only on the block's calls so far. So the plain calls that end one block are a *trail* for the
next, if that has begun with the same calls. C++ compares each call with the trail and answers it. It enters
Python only to copy or compute. A block that leaves the trail is recorded from where it joined it, as usual.
"""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from aicprof.profiler.cpp.bindings.device_memory import DeviceMemory
from aicprof.profiler.ops.vector.elementwise import ROWS
from aicprof.profiler.recording.core import Core
from aicprof.profiler.recording.plans import Prepared
from aicprof.profiler.recording.sites import Site

# These know nothing of other cores, of the host or of the time, and their answers do not depend on data.
PLAIN = {
    *("AllocTensor", "EnQue", "DeQue", "FreeTensor", "Occupancy", "FreeAllEvent", "ResetPipe", "EndBlock"),
    *("SetFlag", "WaitFlag", "FlagBetween", "PipeBarrier", "FetchEventID", "AllocEventID", "ReleaseEventID"),
    *("LibraryFlag", "LibraryHandOver", "Within", "MatmulStep", "MatmulTile"),
    *("DataCopy", "DataCopyPad", "SetAtomic", "LoadData", "LoadDataWithTranspose", "Mmad", "Fixpipe"),
    *(
        "Fill",
        "LoadImage",
        "SetFmatrix",
        "SetLoadDataPaddingValue",
        "SetLoadDataRepeat",
        "SetLoadDataBoundary",
    ),
    *("FixpipeAsSet", "SetFixpipeMatrices", "SetFixpipeScale", "SetFixpipeScales"),
    *("SetMaskMode", "SetVectorMask", "SetLeadingMask", "Copy", "Duplicate", "Cast", "Brcb", "ReduceParts"),
    *("Compare", "CompareScalar", "Select", "Compose"),
    *(row.name for row in ROWS.values()),
}
SHORTEST = 64  # calls: a shorter trail saves less than it costs


class KnownCall(NamedTuple):
    """`run` takes what came beside the message."""

    message: bytes
    site: Site
    run: Callable[[int], Any]
    is_plain: bool


class _Act(NamedTuple):
    """What one instruction does to memory."""

    prepared: Prepared
    instruction: int
    value: Any
    offset: int


class _Acts(NamedTuple):
    """The acts of one call. They stay within their allocation while its global address is in `room`."""

    acts: list[_Act]
    room: range | None


class _Lengths(NamedTuple):
    """Of a core's lists."""

    forms: int
    work: int
    products: int


class _Log:
    """The calls of the block that is running. All from `start` on are plain."""

    def __init__(self, core: Core) -> None:
        self.calls, self.acts = list[KnownCall](), list[_Acts | None]()
        self.addresses, self.replies = list[int](), list[int]()
        self._core, self._first_kind = core, core.kind
        self.restart()

    def restart(self) -> None:
        core = self._core
        self.start, self.state = len(self.calls), self.state_now()
        self.lengths = _Lengths(len(core.forms), len(core.work), len(core.products))

    def state_now(self) -> tuple[object, ...]:
        """The state in which two blocks may differ, even after the same calls."""
        core = self._core
        return self._first_kind, len(core.forms), core.scalar_run is None, tuple(core.declared)


class _Trail:
    """The plain calls that end a block, all that they recorded, and the `lead` that came before them."""

    def __init__(self, core: Core, log: _Log) -> None:
        start, lengths = log.start, log.lengths
        self.lead, self.state = log.calls[:start], log.state
        self.calls, self.acts, self.addresses = log.calls[start:], log.acts[start:], log.addresses[start:]
        self.forms, self.offsets = core.forms[lengths.forms :], core.offsets[lengths.forms :]
        self.work, self.products = core.work[lengths.work :], core.products[lengths.products :]
        self.declared, self.registers = core.declared, core.registers
        self.for_cpp = (
            (ctypes.c_char_p * len(self.calls))(*[call.message for call in self.calls]),
            (ctypes.c_int64 * len(self.calls))(*log.replies[start:]),
            bytes(map(bool, self.acts)),
        )


class Follower:
    """For one core in one launch. `trail` is the one that it is on now. `locate` sets the current line."""

    def __init__(
        self, core: Core, memory: DeviceMemory, runtime: ctypes.CDLL, locate: Callable[[Site], None]
    ) -> None:
        self._core, self._memory, self._runtime, self._locate = core, memory, runtime, locate
        self._is_on = core.launch.block_count > 1 and not core.launch.mixed
        self.trail: _Trail | None = None
        self._known: _Trail | None = None
        self._acts: list[_Act] = []
        self._irregular = 0

    def begin_block(self) -> Self | None:
        """Returns itself, or None where following would save nothing."""
        if not self._is_on:
            return None
        self._log, self._core.on_act = _Log(self._core), self._log_and_act
        return self

    def stop(self) -> None:
        self._is_on, self._core.on_act = False, self._core.act

    def call(self, call: KnownCall, beside: int) -> int:
        """Records a call off the trail, and joins the trail if that begins here."""
        reply = self._record(call, beside)
        log, known = self._log, self._known
        if known and log.calls == known.lead and log.state_now() == known.state:
            self.trail, self._offsets, self._addresses = known, known.offsets[:], known.addresses[:]
            self._runtime.aicprof_follow(len(known.calls), *known.for_cpp)
        return reply

    def act(self, index: int, address: int) -> bool:
        """Copies and computes for a call on the trail. False if its address takes it off the trail."""
        trail, core, moved = self.trail, self._core, 0
        if trail is None or (own := trail.acts[index]) is None:
            return False
        if own.room is not None:
            if address not in own.room:
                return False
            moved, self._addresses[index] = address - trail.addresses[index], address
        self._locate(trail.calls[index].site)
        for prepared, instruction, value, offset in own.acts:
            if prepared.gm is None:
                core.act(prepared, instruction, value, offset)
            else:
                self._offsets[instruction - len(core.forms)] = offset + moved
                core.act(prepared, instruction, offset + moved, offset + moved)
        return True

    def leave(self) -> None:
        """Records the calls that it has followed. They have already acted."""
        assert self.trail
        followed = self.trail.calls[: self._runtime.aicprof_leave()]
        self.trail = None
        self._core.on_act = lambda *act: self._acts.append(_Act(*act))
        for call, address in zip(followed, self._addresses, strict=False):
            self._locate(call.site)
            self._record(call, address)
        self._core.on_act = self._log_and_act

    def end_block(self) -> None:
        """Records all that the block has followed, or else keeps its calls as the next block's trail."""
        core, log, trail = self._core, self._log, self.trail
        self.trail, core.on_act = None, core.act
        if trail:
            self._runtime.aicprof_leave()
            self._locate(trail.calls[-1].site)
            core.forms += trail.forms
            core.offsets += self._offsets
            core.work += trail.work
            core.products += trail.products
            core.declared, core.registers, core.parent = trail.declared, trail.registers, ""
        elif len(log.calls) - log.start >= max(SHORTEST, log.start):
            self._known = _Trail(core, log)
        else:
            self.stop()

    def _record(self, call: KnownCall, beside: int) -> int:
        core, log = self._core, self._log
        reply = call.run(beside) or 0
        log.calls.append(call)
        log.addresses.append(beside)
        log.replies.append(reply)
        irregular = core.irregular + core.recorder.hazards.total()
        is_plain = call.is_plain and irregular == self._irregular
        self._irregular = irregular
        log.acts.append(self._placed(beside) if is_plain and self._acts else None)
        if not is_plain:
            log.restart()
        self._acts = []
        return reply

    def _placed(self, address: int) -> _Acts:
        """The acts of the latest call, with the addresses to which they may move."""
        ends = [act.offset + act.prepared.gm.span for act in self._acts if act.prepared.gm]
        return _Acts(self._acts, self._memory.room(address, max(ends)) if ends else None)

    def _log_and_act(self, *act: Any) -> None:
        self._acts.append(_Act(*act))
        self._core.act(*act)
