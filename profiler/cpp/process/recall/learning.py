"""Answers the calls of one core that C++ has not repeated by itself, and makes transitions of them."""

import ctypes
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from aicprof.profiler.cpp.bindings.device_memory import DeviceMemory
from aicprof.profiler.cpp.process.recall.cells import CellStore, CellsUsed
from aicprof.profiler.cpp.process.recall.journal import take_journal
from aicprof.profiler.cpp.process.recall.native import ActFields, ActKind, NativeAct, NativeTransition
from aicprof.profiler.cpp.process.recall.table import CallTable, Transition
from aicprof.profiler.model.hardware import BLOCK_BYTES, Memory
from aicprof.profiler.recording.core import Core
from aicprof.profiler.recording.dtypes import uint8
from aicprof.profiler.recording.issuing import COUNT_EVERY
from aicprof.profiler.recording.listening import Act, run_and_listen
from aicprof.profiler.recording.plans import Move, Prepared, Skip
from aicprof.profiler.recording.sites import Site


class KnownCall(NamedTuple):
    """`run` takes what came beside the message, which is a global tensor's address if it `has_address`.

    A call with no `site` stands on the line of the call before it.
    """

    message: bytes
    site: Site | None
    run: Callable[[int], Any]
    is_repeatable: bool
    has_address: bool


class Recaller:
    """For one core, whose store must be from the table. `locate` sets the current line."""

    def __init__(
        self, core: Core, table: CallTable, memory: DeviceMemory, locate: Callable[[Site], None]
    ) -> None:
        assert isinstance(core.store, CellStore)
        self._core, self._store, self._table = core, core.store, table
        self._memory, self._locate = memory, locate
        self._journal, self.native = table.journal, core.store.native
        self._number = next(table.numbers)
        self._given = (ctypes.c_int64 * 4).in_dll(table.runtime, "aicprof_reply")
        self._acts: dict[int, Sequence[Act]] = {}  # by transition, with this core's own plans
        if core.steering:
            self.native.marks = core.steering.marks.ctypes.data
        else:
            self.native.ub = core.memory(Memory.UB).ctypes.data
            self.native.ub_bits = core.shadows.of_memory(Memory.UB).bits.ctypes.data

    def begin_block(self) -> None:
        core = self._core
        self._store.note("kind", core.launch.mixed and core.kind)
        self._store.note("core", self._number)
        self.native.watched, _ = core.launch.coherence.watched.buffer_info()
        self._make_room()

    def catch_up(self) -> None:
        """Takes in what C++ has recorded since the engine last ran."""
        if latest := self._journal.latest:
            self._locate(self._table.transitions[latest].site)
        if latest or self._journal.write_count:
            take_journal(self._table, self._core)

    def answer(self, call: KnownCall, beside: int) -> int:
        """Records a call, and returns its reply."""
        journal = self._journal
        if number := journal.declined:
            journal.declined = 0
            reply, self._acts[number] = run_and_listen(
                self._core, lambda: call.run(beside), journal.acts_done
            )
        elif call.is_repeatable and self._table.is_worth_learning(call.message):
            reply = self._learn(call, beside)
        else:
            reply = call.run(beside)
        self._make_room()
        return reply or 0

    def end_scalar_run(self, number: int) -> bool:
        """Ends it, before a transition's first instruction. False if this core has not yet made its plans."""
        if number not in self._acts:
            return False
        self.catch_up()
        self._core.end_scalar_run()
        self._make_room()
        return True

    def act(self, number: int, index: int, instruction: int, offset: int) -> bool:
        """Does one act of a transition. Returns False if this core has not yet made its plans."""
        if (acts := self._acts.get(number)) is None:
            return False
        core, (prepared, _, value, _) = self._core, acts[index]
        if prepared.gm:
            self.catch_up()
            self._make_room()
            self._share_rewrites(prepared)
            value = offset
        self._locate(self._table.transitions[number].site)
        core.act(prepared, instruction, value, offset)
        return True

    def _make_room(self) -> None:
        """The engine must see each call at which a block's instructions are counted."""
        core, native = self._core, self.native
        recorded = native.recorded = len(core.forms)
        native.room = COUNT_EVERY - 1 - recorded % COUNT_EVERY
        native.has_scalar_run = core.scalar_run is not None

    def _share_rewrites(self, prepared: Prepared) -> None:
        """Lets C++ note the launch's further moves into this buffer."""
        rewrites, target = self._core.launch.rewrites, prepared.gm
        if rewrites and target and target.writes and prepared.usual_act:
            self._table.watch_rewrites(target.buffer, rewrites.of(target.buffer))

    def _learn(self, call: KnownCall, beside: int) -> Any:
        core, store, table = self._core, self._store, self._table
        first, first_work, first_product = len(core.forms), len(core.work), len(core.products)
        earlier_hazards, had_scalar_run = core.recorder.hazards.copy(), core.scalar_run is not None
        core.is_repeatable = True
        used = store.used = CellsUsed()
        store.depend_on("kind")
        reply, acts = run_and_listen(core, lambda: call.run(beside))
        store.used = None
        if not (core.is_repeatable and used.is_whole):
            return reply
        addresses = self._room(beside, acts) if call.has_address else None
        if addresses is not None and beside not in addresses:  # it reads past the end, which warns
            return reply

        if had_scalar_run and core.scalar_run is None:  # its instruction is not the call's own
            first += 1
        hazards = core.recorder.hazards
        reported = hazards - earlier_hazards if hazards.total() > earlier_hazards.total() else Counter()
        transition = Transition(core.site(), reported, core.products[first_product:])
        work = core.work[first_work:]
        native = NativeTransition(
            number=next(table.numbers),
            reply=reply or 0,
            given=self._given[:],
            has_note=bool(transition.hazards or transition.products),
            addresses=addresses,
            is_aligned=beside % BLOCK_BYTES == 0,
            found=used.found,
            left=used.left,
            forms=core.forms[first:],
            work=[
                (max(0, place - first), work_id) for place, work_id in zip(work[::2], work[1::2], strict=True)
            ],
            acts=[self._for_cpp(act, first, beside) for act in acts],
        )
        table.add(transition, native)
        table.global_operands |= {act.prepared.form: act.prepared.gm for act in acts if act.prepared.gm}
        self._acts[native.number] = acts
        return reply

    def _room(self, address: int, acts: Sequence[Act]) -> range:
        """The addresses for which all these acts stay within their allocation."""
        tensor = self._memory.tensor(address, uint8)
        self._table.buffers.add(tensor.array.buffer_id)
        ends = (act.offset + act.prepared.gm.span for act in acts if act.prepared.gm)
        return self._memory.room(address, max(ends, default=tensor.offset))

    def _for_cpp(self, act: Act, first: int, address: int) -> NativeAct:
        """`first` is the first instruction of the call, and `address` its global address."""
        prepared, recorder = act.prepared, self._core.recorder
        fields = ActFields(
            ActKind.BY_ENGINE if prepared.compute else ActKind.NOTHING, act.instruction - first
        )
        if gm := prepared.gm:
            fields = fields._replace(
                buffer=gm.buffer, shift=act.offset - address, reads=gm.reads, writes=gm.writes
            )
        usual = prepared.usual_act
        if isinstance(usual, Skip):
            return NativeAct(
                fields._replace(kind=ActKind.SKIP, mark=usual.mark, probe=usual.probe), usual.spans
            )
        if isinstance(usual, Move) and gm and (shadow := recorder.unwritten.shadows.get(gm.buffer)):
            fields = fields._replace(
                kind=ActKind.MOVE,
                rows=gm.repeats,
                row_bytes=gm.size_bytes,
                stride=gm.stride,
                data=recorder.memory[gm.buffer].ctypes.data,
                bits=shadow.bits.ctypes.data,
                local_start=usual.address,
                local_stride=usual.stride,
            )
        return NativeAct(fields)
