"""The core whose code is being recorded.

A `Core` has real local memories, and the list of instructions that its current block has issued. The kernel
API takes no core as an argument, just as on the chip, so every call finds it with `current_core`.
"""

import bisect
import functools
import itertools
import os
import threading
from array import array
from collections.abc import Callable, Hashable, MutableMapping
from typing import Any, Protocol

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.spelling import MIXED_KERNEL, Spelt
from aicprof.profiler.model.hardware import CoreKind, Memory, Pipe
from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.model.product import Product
from aicprof.profiler.model.program import Block, Buffer, Form, Instructions, Operand
from aicprof.profiler.model.scalar_work import WorkDone, is_notable
from aicprof.profiler.recording.dtypes import Array, DType
from aicprof.profiler.recording.flows import CoreShadows
from aicprof.profiler.recording.global_writes import GlobalWrite
from aicprof.profiler.recording.launch_state import Launching
from aicprof.profiler.recording.modes import WORDING, CoreMode, LeftOn, Mode, ModesLeft
from aicprof.profiler.recording.plans import Move, Plan, Prepared, Skip
from aicprof.profiler.recording.recorder import Recorder
from aicprof.profiler.recording.scalar.cache import ScalarCache
from aicprof.profiler.recording.scalar.run import ScalarRun
from aicprof.profiler.recording.shadows.shadow import Cells
from aicprof.profiler.recording.shadows.unwritten_number import value_of
from aicprof.profiler.recording.slots import SLOTS_OF_A_BUFFER, Slot
from aicprof.profiler.recording.state.event_ids import EventIds
from aicprof.profiler.recording.state.registers import Registers
from aicprof.profiler.recording.steering import Steering

_Need = tuple[CoreKind, Memory | Message]  # a kind of core, and the memory or pipe of it that a call uses
_NEEDS_OF_PIPES: dict[Pipe | None, _Need] = {
    pipe: (CoreKind.VECTOR if pipe is Pipe.V else CoreKind.CUBE, Message("the {pipe} pipe", pipe=pipe.name))
    for pipe in (Pipe.V, Pipe.M, Pipe.MTE1, Pipe.FIX)
}


class Repeater(Protocol):
    """What answers the calls that are marked as in repeatable.py."""

    def call(
        self,
        function: Callable[..., Any],
        owner: object,
        identity: Hashable,
        args: tuple[Any, ...],
        keywords: dict[str, Any],
    ) -> Any: ...
    def hand_back(self) -> None: ...


class Core:
    """Records blocks of one launch, one after the other. `kind` is given only in a mixed launch.

    A call is *repeatable* if what it records follows from its arguments and from the state in `store`.
    Whatever makes a call depend on more, such as data or another core, clears `is_repeatable`.
    """

    def __init__(self, launch: Launching, kind: CoreKind | None) -> None:
        self.launch, self._own_kind = launch, kind
        self.recorder, self.report = launch.recorder, launch.report
        self.chip = self.recorder.chip
        self.architecture = self.chip.architecture
        self.site, self.locate = self.recorder.site, self.recorder.locate
        self.store, self.is_repeatable = launch.new_store(), False
        self.repeater: Repeater | None = None
        self.plans: dict[Hashable, Prepared | tuple[()]] = {}  # an empty one stands for a skipped call
        self.on_act: Callable[[Prepared, int, Any, int], None] = self.act  # a front end may listen in
        self.has_scalar_accesses = False
        self.memories: dict[Memory, Array] = {}
        self.slots: dict[int, list[Slot]] = {}  # of each local buffer
        self._shadows = CoreShadows(self.recorder)
        self.steering = None if self.recorder.computes else Steering(self.recorder, self.slots)
        self.begin_block(0, 0)

    @property
    def kind(self) -> CoreKind | None:
        """None until a kernel that declares no kind has made a call that needs one."""
        return self.launch.kind if self._own_kind is None else self._own_kind

    @property
    def parent(self) -> str:
        """The user's call, while the instructions that it consists of are recorded."""
        return self.registers.parent

    @property
    def declared(self) -> dict[int, Buffer]:
        """The local buffers of the block so far."""
        self.store.depend_on("buffers")
        return self._declared

    @property
    def shadows(self) -> CoreShadows:
        """A call that needs them outside its plan works on data."""
        self.is_repeatable = False
        return self._shadows

    def begin_block(self, place: int, index: int) -> None:
        """Clears the core. `place` is the block's position in the launch; `index` is what the kernel sees."""
        self.place, self.block_index = place, index
        self.forms, self.offsets = array("q"), array("q")  # the two columns of its instructions
        self.work = array("q")  # in pairs: an instruction's number, and the scalar work before it
        self.products: list[Product] = []  # one for each tile of a Matmul
        store = self.store
        store.begin_block()
        self._declared: dict[int, Buffer] = {}
        self._has_met: MutableMapping[int, bool] = store.mapping("buffers met")  # with those that it skips
        self.next_address: MutableMapping[Memory, int] = store.mapping("next addresses")
        self.buffer_count = 0  # of the TPipe
        self.queue_count = 0
        # By its number, why the kernel may not touch a slot now.
        self.barred: MutableMapping[int, Message] = store.mapping("barred slots")
        self.events = EventIds(store, self.report, self.recorder.site_of, self.launch.lenient)
        self.registers = Registers.kept_in(store)
        if self.recorder.modes_left:
            self._find_modes_left()
        self.scalar_run: ScalarRun | None = None
        self.scalar_cache = ScalarCache(self.chip.scalar, self.launch.coherence, place, self.site)
        for memory in self.memories.values():
            memory.fill(0)
        if self.steering:
            self.steering.begin_block()
        self._shadows.begin_block(self.report.kernel)

    def end_block(self) -> Block:
        """Hands the block's instructions to the recorder, and returns where they stand there."""
        recorder = self.recorder
        work_places, works = self.work[::2], self.work[1::2]
        trailing_works = works[bisect.bisect_left(work_places, len(self.forms)) :]
        if any(is_notable(recorder.works[work]) for work in trailing_works):
            self.scalars()  # an instruction for the last work to belong to
        self.end_scalar_run()
        kept = bisect.bisect_left(work_places, len(self.forms))
        work = WorkDone(instruction=work_places[:kept], work=works[:kept])
        if self.products:
            self.launch.products.update(self.products)
        kind = CoreKind.VECTOR if self.kind is None else self.kind
        instructions = Instructions(form=np.array(self.forms), gm_offset=np.array(self.offsets))
        block = recorder.add_block(kind, self.block_index, tuple(self._declared), instructions, work)
        recorder.keep_count(0)
        return block

    def memory(self, name: Memory) -> Array:
        """The bytes of a local memory."""
        if name not in self.memories:
            if name not in self.architecture.memories:
                raise KernelError(Message("{chip} has no {memory}", chip=self.chip.name, memory=name))
            self.memories[name] = np.zeros(self.chip.memory(name).size_bytes, np.uint8)
        return self.memories[name]

    def declare(self, buffer: Buffer) -> list[Slot]:
        """Adds a local buffer to the block, and returns its slots."""
        buffer_id = self.recorder.buffer_id(buffer)
        if self._serves([(buffer.memory.core_kind, buffer.memory)], may_skip=True):
            self._declared[buffer_id] = buffer
        if buffer_id not in self._has_met:
            self._has_met[buffer_id], self.is_repeatable = True, False
            self.store.note("buffers", buffer_id)
        if buffer_id not in self.slots:
            memory = self.memory(buffer.memory)
            uncomputed = self.steering.ub if self.steering and buffer.memory is Memory.UB else None
            self._shadows.declare(buffer_id, buffer)
            self.slots[buffer_id] = [
                Slot(buffer, buffer_id, index, memory, uncomputed) for index in range(buffer.count)
            ]
        return self.slots[buffer_id]

    def slot_numbered(self, number: int) -> Slot:
        buffer, index = divmod(number, SLOTS_OF_A_BUFFER)
        return self.slots[buffer][index]

    def require(self, kind: CoreKind, part: Memory | Message) -> None:
        """Raises unless this core has `part`, which is on cores of `kind`.

        A kernel that declares no kind of core runs on the kind that it first needs.
        """
        if self.kind is None or (self.architecture.shares_cores and kind is CoreKind.CUBE):
            self.launch.kind = kind
        elif self.kind is not kind and not self.architecture.shares_cores:
            raise _on_wrong_core(part, kind, self.kind, declares_mix=self.launch.mix is not None)

    def _serves(self, needs: list[_Need], may_skip: bool) -> bool:
        """Whether this core runs a call with these needs. Raises if it can neither run nor skip it."""
        if may_skip and self.launch.lenient and self.launch.mix:
            return all(kind is self.kind for kind, _ in needs)
        for kind, part in needs:
            self.require(kind, part)
        return True

    def prepare(self, plan: Plan, hazards: list[Hazard], global_type: DType | None) -> Prepared | tuple[()]:
        """Binds a plan to this core's memories. Returns an empty tuple if this core skips the call."""
        form = plan.form
        pipes = (form.flag.source, form.flag.target) if form.flag else (form.pipe,)
        local_operands = [
            (operand, self.slots[operand.buffer][operand.slot])
            for operand in form.operands
            if operand.buffer in self.slots
        ]
        needs = [_NEEDS_OF_PIPES[pipe] for pipe in pipes if pipe in _NEEDS_OF_PIPES]
        needs += [(slot.buffer.memory.core_kind, slot.buffer.memory) for _, slot in local_operands]
        if not self._serves(needs, may_skip=self.launch.mixed or not form.operands):
            return ()
        computes, placed = self.recorder.computes, self.placed(form)
        gm = next((operand for operand in form.operands if operand.buffer not in self.slots), None)
        compute = plan.compute
        usual_act: Move | Skip | None = None
        if self.steering:
            compute, usual_act = self.steering.compute_for(plan, global_type)
        elif plan.only_moves and gm:
            ((operand, slot),) = local_operands
            if slot.buffer.memory is Memory.UB:
                usual_act = Move(slot.address + operand.offset, operand.stride)
        return Prepared(
            form=self.recorder.form_id(placed),
            compute=compute,
            carry=self._shadows.carrier(plan.flows, placed.call) if computes and plan.flows else None,
            slots=tuple(slot for operand, slot in local_operands if operand.reads or operand.writes),
            gm=gm,
            hazards=tuple(hazards),
            usual_act=usual_act,
        )

    def act(self, prepared: Prepared, instruction: int, value: Any, offset: int) -> None:
        """Does to memory, and to its shadows, what one instruction does."""
        compute, carry, gm_operand = prepared.compute, prepared.carry, prepared.gm
        if carry is not None:
            carry(value, offset)
            value = value_of(value)
        if compute is not None:
            compute(value)
        if gm_operand is not None:
            coherence = self.launch.coherence
            if gm_operand.reads and coherence.unflushed:
                coherence.memory_is_read(self.place, self.scalar_cache.horizon, gm_operand, offset)
            if gm_operand.writes:
                self.wrote(instruction, gm_operand, offset, prepared.form)

    def add_work(self, work_id: int) -> None:
        """Records scalar work, which comes before the next instruction."""
        self.work.extend((len(self.forms), work_id))

    def scalars(self) -> ScalarRun:
        """The run of scalar accesses that is open now. It opens one if there is none."""
        self.has_scalar_accesses, self.is_repeatable = True, False
        if self.scalar_run is None:
            self.scalar_run = ScalarRun(self.site(), self.parent, self.locate)
        return self.scalar_run

    def end_scalar_run(self) -> None:
        """Records the open run of scalar accesses, if there is one, as one instruction."""
        if self.scalar_run is None:
            return
        run, self.scalar_run = self.scalar_run, None
        form = run.form()
        for operand in form.operands:
            if operand.writes and operand.buffer not in self.slots:
                self.wrote(len(self.forms), operand, 0, None)
        self._append(form)

    def wrote(self, instruction: int | None, operand: Operand, offset: int, form: int | None) -> None:
        """Notes a write to global memory. The arguments are as in `GlobalWrite`."""
        launch = self.launch
        if form is not None:
            launch.coherence.copy_writes(operand.buffer)
        horizon = self.scalar_cache.horizon
        write = GlobalWrite(launch.coherence.now, self.place, horizon, instruction, operand, offset, form)
        launch.writes.add(write)
        if launch.rewrites and instruction is not None:
            launch.rewrites.of(operand.buffer).note(write)

    def _append(self, form: Form) -> None:
        self.forms.append(self.recorder.form_id(form))
        self.offsets.append(0)

    def append_here(self, form: Form) -> None:
        """Records an instruction that has no plan, on the line that is being recorded."""
        self.is_repeatable = False
        self._append(self.placed(form))

    def placed(self, form: Form) -> Form:
        """The form, on the line that is being recorded."""
        site = self.site()
        return replace(form, location=site.location, callers=site.callers, parent=self.parent)

    def has_waited(self, horizon: int | None = None) -> None:
        """Notes a wait for other cores. Without a horizon, the core now comes after every recorded write."""
        self.is_repeatable = False
        self.scalar_cache.comes_after(self.launch.coherence.now if horizon is None else horizon)

    def use_barred(self, slot: Slot) -> None:
        """Handles the use of a queue's tensor outside its turn.

        On the chip such a tensor is only an address, so a lenient launch only warns. The check for races
        finds whether the use is in order.
        """
        if not self.launch.lenient:
            raise KernelError(self.barred[slot.number])
        self.report("use-after-free", *_use_after_free(slot.buffer.location), "FreeTensor")

    def pause(self, is_ready: Callable[[], bool], may_go_on: bool) -> bool:
        """Lets the other blocks run, as `Turns.pause` does."""
        self.end_scalar_run()
        self.is_repeatable = False
        ready = self.launch.turns.pause(self.place, is_ready, may_go_on)
        running.core = self
        return ready

    def set_mode(self, mode: Mode, value: Any) -> None:
        setattr(self.registers, mode, value)
        self.registers.set_at[mode] = self.site()

    def mode(self, mode: Mode, kind: CoreKind) -> Any:
        """The value of a mode, for a call that depends on it and runs on cores of `kind`.

        It reports a hazard if the value is one that an earlier kernel left.
        """
        registers = self.registers
        if (left := registers.left_on.get((kind, mode))) and mode not in registers.set_at:
            setattr(registers, mode, left.value)
            wording = WORDING[mode]
            self.report(
                "mode-left-on", wording.message(left), wording.advice, wording.page, earlier=left.site
            )
        return getattr(registers, mode)

    def modes_left(self, kind: CoreKind) -> ModesLeft:
        """The modes that the block has set, as it ends. One that is back at its default is None."""
        modes: ModesLeft = {}
        for mode, site in self.registers.set_at.items():
            value, default = getattr(self.registers, mode), getattr(Registers, mode)
            modes[self._key(mode, kind)] = (
                LeftOn(value, self.report.kernel, site) if value != default else None
            )
        return modes

    def _find_modes_left(self) -> None:
        for kind, mode in itertools.product(CoreKind, WORDING):
            if left := self.recorder.modes_left.get(self._key(mode, kind)):
                self.registers.left_on[kind, mode] = left

    def _key(self, mode: Mode, kind: CoreKind) -> CoreMode:
        """The mode of the physical core on which this block runs."""
        kind = CoreKind.CUBE if self.architecture.shares_cores else kind
        return kind, self.block_index % self.chip.core_count(kind), mode

    def require_data(self, call: str, *needed: Cells) -> None:
        """Raises if the run has not computed these elements or, with none, all data.

        `call` is a name, or a message that describes the call.
        """
        self.is_repeatable = False
        if self.steering:
            self.steering.require(call, needed)


def _on_wrong_core(
    part: Memory | Message, needed: CoreKind, actual: CoreKind, declares_mix: bool
) -> KernelError:
    tests = Message(
        "{first} or {second}",
        first=Spelt("`if ac.is_aic()`", "`if ASCEND_IS_AIC`"),
        second=Spelt("`if ac.is_aiv()`", "`if ASCEND_IS_AIV`"),
    )
    if declares_mix:
        fix = Message("put each kind's work under {tests}", tests=tests)
    else:
        fix = Message(
            "mark the kernel {mixed}, and put each kind's work under {tests}",
            mixed=MIXED_KERNEL,
            tests=tests,
        )
    return KernelError(
        Message(
            "{part} is on {needed} cores, and this code runs on a {actual} core: {fix}",
            part=part,
            needed=needed.label,
            actual=actual.label,
            fix=fix,
        )
    )


@functools.cache  # a kernel may do this in every instruction
def _use_after_free(queue: Location) -> tuple[Message, Message]:
    """The hazard's message, and its advice."""
    message = Message(
        "This uses a tensor of the queue from {queue} after its FreeTensor, or before its DeQue. That is "
        "safe only while nothing else uses the buffer.",
        queue=queue,
    )
    return message, Message("Use it between DeQue and FreeTensor.")


class _Running:
    """What is being recorded. A process records one run, and one launch, at a time; other threads wait."""

    def __init__(self) -> None:
        self.core: Core | None = None
        self.ahead: Repeater | None = None  # one that has left the core's store behind
        self.recorder: Recorder | None = None
        self.run_lock, self.launch_lock = threading.RLock(), threading.Lock()
        self.kernel_threads: set[int] = set()


running = _Running()
os.register_at_fork(after_in_child=lambda: vars(running).update(vars(_Running())))


def current_core() -> Core:
    """The core, with its store up to date. Raises `KernelError` outside a kernel."""
    if running.ahead:
        running.ahead.hand_back()
    if running.core is None:
        raise KernelError(
            Message(
                "this call works only in a kernel: mark the function {qualifier}, and launch it{syntax}",
                qualifier=Spelt("@ac.kernel", "__global__"),
                syntax=Spelt("", Message(" with <<<...>>>")),
            )
        )
    return running.core
