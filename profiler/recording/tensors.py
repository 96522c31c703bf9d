"""Tensors: typed windows on global and local memory.

As in Ascend C, a tensor is flat and owns nothing. It is a buffer, an offset, a size and an element type. An
operation asks it for an `Operand`, which is where bounds and alignment are checked. The `expect_` functions
at the end check the other arguments of a call.
"""

import functools
from enum import Enum, StrEnum
from operator import index as as_int
from typing import Any, Self

from numpy.typing import DTypeLike

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message, counted, listed, verbatim
from aicprof.profiler.base.spelling import call_name, field_name
from aicprof.profiler.model.hardware import Memory, Pipe
from aicprof.profiler.model.program import Buffer, Operand
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import Array, DType, Number, element_type
from aicprof.profiler.recording.global_elements import touch_element
from aicprof.profiler.recording.shadows.shadow import Cells
from aicprof.profiler.recording.shadows.uncomputed import scalar_access
from aicprof.profiler.recording.shadows.unwritten_number import UnwrittenNumber, origin_of, value_of
from aicprof.profiler.recording.slots import Slot

_THE_COPY = Message("the copy")


class CacheMode(StrEnum):
    CACHE_MODE_NORMAL = "CACHE_MODE_NORMAL"
    CACHE_MODE_DISABLE = "CACHE_MODE_DISABLE"


class Position(Enum):
    """Ascend C's `TPosition`: a memory, and the pipes that fill and empty a queue there."""

    VECIN = "VECIN", Memory.UB, Pipe.MTE2, Pipe.V
    VECCALC = "VECCALC", Memory.UB, Pipe.V, Pipe.V
    VECOUT = "VECOUT", Memory.UB, Pipe.V, Pipe.MTE3
    A1 = "A1", Memory.L1, Pipe.MTE2, Pipe.MTE1
    B1 = "B1", Memory.L1, Pipe.MTE2, Pipe.MTE1
    C1 = "C1", Memory.L1, Pipe.MTE2, Pipe.MTE1
    TSCM = "TSCM", Memory.L1, Pipe.MTE2, Pipe.MTE1
    A2 = "A2", Memory.L0A, Pipe.MTE1, Pipe.M
    B2 = "B2", Memory.L0B, Pipe.MTE1, Pipe.M
    C2 = "C2", Memory.BT, Pipe.MTE1, Pipe.M
    CO1 = "CO1", Memory.L0C, Pipe.M, Pipe.FIX
    C2PIPE2GM = "C2PIPE2GM", Memory.FB, Pipe.FIX, Pipe.FIX

    def __init__(self, name: str, memory: Memory, producer: Pipe, consumer: Pipe) -> None:
        self.buffer_name = verbatim(name)
        self.memory, self.producer, self.consumer = memory, producer, consumer


class Tensor:
    """A flat run of elements. `tensor[n:]`, or `tensor[n]` as in Ascend C, starts `n` elements on."""

    __slots__ = ("dtype", "offset", "size_bytes")
    dtype: DType
    offset: int
    size_bytes: int

    @property
    def size(self) -> int:
        return self.size_bytes // self.dtype.itemsize

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, where: int | slice) -> Self:
        itemsize = self.dtype.itemsize
        size = self.size_bytes // itemsize
        if isinstance(where, slice):
            start = as_int(where.start or 0)
            stop = max(start, size) if where.stop is None else as_int(where.stop)
            if where.step not in (None, 1):
                raise KernelError(
                    Message("a tensor's slice has no step: give the strides to the copy or operation")
                )
        else:
            start = as_int(where)
            stop = max(start, size)
        if not 0 <= start <= stop or (stop > size and not self._may_reach(stop * itemsize)):
            raise KernelError(
                counted(
                    "[{start}:{stop}] is out of bounds of {tensor}, which has {count} element: check the "
                    "offset, and the last tile",
                    "[{start}:{stop}] is out of bounds of {tensor}, which has {count} elements: check the "
                    "offset, and the last tile",
                    size,
                    start=start,
                    stop="" if stop == max(start, size) else stop,
                    tensor=self._title(),
                )
            )
        return self._window(self.offset + start * itemsize, (stop - start) * itemsize, self.dtype)

    def __setitem__(self, where: object, value: object) -> None:
        raise KernelError(
            Message("a tensor element cannot be assigned with []: use set_value(index, value), or a copy")
        )

    def reinterpret_cast(self, dtype: DTypeLike) -> Self:
        return self._window(self.offset, self.size_bytes, element_type(dtype))

    def get_value(self, index: int) -> Any:
        """Reads one element on the scalar unit."""
        index, core = as_int(index), current_core()
        self.touch(index, False)
        value = self._elements(index)[index]
        buffer, address = self._place(index)
        origin = core.shadows.read_element(buffer, address, self.dtype.itemsize, core.parent or "GetValue")
        # A partly written element is most often a mask, of which the kernel tests the written bits.
        if origin is None or core.shadows.is_partly_written(buffer, address, self.dtype.itemsize):
            return value
        return UnwrittenNumber(value, origin, core.recorder.unwritten)

    def set_value(self, index: int, value: Number) -> None:
        """Writes one element on the scalar unit."""
        index = as_int(index)
        self.touch(index, True)
        self._elements(index)[index] = value_of(value)
        current_core().shadows.store(*self._place(index), self.dtype.itemsize, origin_of(value))

    def touch(self, index: int, writes: bool) -> None:
        """Records the scalar unit's access to one element."""
        raise NotImplementedError

    def out_of_bounds(self, what: str, reach_bytes: int) -> KernelError:
        """The error for an access that reaches too far. `what` is an operand's name, or a message."""
        return KernelError(_out_of_bounds(what, reach_bytes, self._title(), self.size_bytes))

    def _may_reach(self, size_bytes: int) -> bool:
        """Whether a slice may go that far, past the tensor's end."""
        return False

    def _checked_offset(self, index: int) -> int:
        """Where an element starts in its slot or allocation. Raises if it is outside the tensor."""
        itemsize = self.dtype.itemsize
        if not 0 <= index < self.size_bytes // itemsize:
            raise KernelError(
                Message(
                    "element {index} is out of bounds of {tensor}: keep the index from 0 to {last}",
                    index=index,
                    tensor=self._title(),
                    last=self.size - 1,
                )
            )
        return self.offset + index * itemsize

    def _elements(self, last: int) -> Array:
        """A view on the elements, at least up to the index `last`."""
        raise NotImplementedError

    def _place(self, index: int) -> tuple[int, int]:
        """The buffer of an element, and where it lies in that buffer's memory."""
        raise NotImplementedError

    def _window(self, offset: int, size_bytes: int, dtype: DType) -> Self:
        """Another tensor on the same buffer."""
        raise NotImplementedError

    def _title(self) -> Message:
        """How an error names the tensor."""
        raise NotImplementedError


class GlobalArray:
    """A host array as a kernel's argument: `data` is every byte of the allocation that holds it."""

    __slots__ = ("buffer_id", "bypasses_l2", "data", "name", "twin")

    def __init__(self, name: str, buffer_id: int, data: Array, twin: "GlobalArray | None" = None) -> None:
        """`name` may be a message. Each array makes its own `twin`: the same bytes, reached past L2."""
        self.name, self.buffer_id, self.data = name, buffer_id, data
        self.bypasses_l2 = twin is not None
        self.twin: GlobalArray = twin or GlobalArray(name, buffer_id, data, self)

    def operand(self, name: str, size_bytes: int, repeats: int = 1, stride: int = 0) -> Operand:
        """The rows that a copy touches. The operand named `dst` is the one that is written."""
        writes = name == "dst"
        if writes:
            self.check_writable()
        span = (repeats - 1) * stride + size_bytes
        return Operand(
            name,
            self.buffer_id,
            span=span,
            size_bytes=size_bytes,
            repeats=repeats,
            stride=stride,
            reads=not writes,
            writes=writes,
            bypasses_l2=self.bypasses_l2,
        )

    def rows(self, operand: Operand, itemsize: int = 1) -> Cells:
        return _rows(operand, 0, itemsize)

    def check_writable(self) -> None:
        if not self.data.flags.writeable:
            raise KernelError(
                Message("{name} is a read-only array: pass a copy of it to the kernel", name=self.name)
            )


class GlobalTensor(Tensor):
    """What a kernel gets for a numpy array. It shares the array's memory."""

    __slots__ = ("array",)

    def __init__(self, array: GlobalArray, offset: int, size_bytes: int, dtype: DType) -> None:
        self.array, self.offset, self.size_bytes, self.dtype = array, offset, size_bytes, dtype

    def set_l2_cache_hint(self, mode: CacheMode) -> None:
        """Copies through this tensor, and through slices taken from it afterwards, may bypass L2."""
        if self.array.bypasses_l2 != (CacheMode(mode) is CacheMode.CACHE_MODE_DISABLE):
            self.array = self.array.twin

    def overrun(self, reach_bytes: int, writes: bool) -> None:
        """Handles a copy past the tensor's end. A lenient launch may read on, within the allocation."""
        error, core = self.out_of_bounds(_THE_COPY, reach_bytes), current_core()
        if writes or not core.launch.lenient or self.offset + reach_bytes > len(self.array.data):
            raise error
        core.recorder.warn(error.message)

    def invalidate_cache(self, entire: bool = False) -> None:
        """`DataCacheCleanAndInvalid`: the next `get_value` from this line sees other cores' writes.

        With `entire`, that holds for every line.
        """
        core = current_core()
        core.end_scalar_run()
        core.scalar_cache.invalidate(self.array.buffer_id, self.offset, entire)

    def _window(self, offset: int, size_bytes: int, dtype: DType) -> Self:
        return type(self)(self.array, offset, size_bytes, dtype)

    def touch(self, index: int, writes: bool) -> None:
        array, itemsize = self.array, self.dtype.itemsize
        if writes:
            array.check_writable()
        core, offset = current_core(), self._checked_offset(index)
        element = array.data[offset : offset + itemsize]
        touch_element(core, array.buffer_id, offset, element, writes, by_pointer=False)
        if not core.recorder.computes:
            scalar_access(core.recorder.uncomputed[array.buffer_id].settled(), offset, itemsize, writes)

    def _elements(self, last: int) -> Array:
        return self.array.data[self.offset : self.offset + (last + 1) * self.dtype.itemsize].view(self.dtype)

    def _place(self, index: int) -> tuple[int, int]:
        return self.array.buffer_id, self.offset + index * self.dtype.itemsize

    def _title(self) -> Message:
        return _global_title(self.array.name)


class LocalTensor(Tensor):
    """A window on a buffer. `LocalTensor(position, address, size, dtype)` is one at a static address.

    Equal windows are one object, so that a plan is found by identity.
    """

    __slots__ = ("_tails", "elements", "slot")
    slot: Slot
    elements: Array
    _tails: dict[int, Self]  # `tensor[n:]`, which loops take again and again

    def __new__(cls, position: Position, address: int, size: int, dtype: DTypeLike) -> Self:
        core, element = current_core(), element_type(dtype)
        address, size_bytes = as_int(address), as_int(size) * element.itemsize
        memory = core.chip.memory(position.memory)
        if size_bytes <= 0:
            raise KernelError(
                Message("a tensor of {size} elements holds nothing: give it at least one", size=size)
            )
        if address % memory.align_bytes:
            raise KernelError(
                Message(
                    "the tensor is misaligned: it starts at {memory} address {address:#x}, and must align to "
                    "{align_bytes} B. Make its address a multiple of {align_bytes}",
                    memory=position.memory,
                    address=address,
                    align_bytes=memory.align_bytes,
                )
            )
        if address < 0 or address + size_bytes > memory.size_bytes:
            raise KernelError(
                Message(
                    "{memory} overflows: the tensor takes bytes {start} to {end}, and there are "
                    "{size_bytes}. Lower its address or its size",
                    memory=position.memory,
                    start=address,
                    end=address + size_bytes,
                    size_bytes=memory.size_bytes,
                )
            )
        buffer = Buffer("static", position.buffer_name, position.memory, address, size_bytes, core.locate())
        (slot,) = core.declare(buffer)
        return cls.on(slot, 0, size_bytes, element)

    @classmethod
    def on(cls, slot: Slot, offset: int, size_bytes: int, dtype: DType) -> Self:
        """The one tensor for this window on a slot."""
        tensor: Self | None = slot.tensors.get((offset, size_bytes, dtype))
        if tensor is None:
            tensor = slot.tensors[offset, size_bytes, dtype] = object.__new__(cls)
            tensor.slot, tensor.offset, tensor.size_bytes, tensor.dtype = slot, offset, size_bytes, dtype
            data, tensor._tails = tensor.data, {}
            tensor.elements = data[: len(data) - len(data) % dtype.itemsize].view(dtype)
        return tensor

    def __getitem__(self, where: int | slice) -> Self:
        start = where
        if type(where) is slice and where.stop is None and where.step is None:
            start = where.start
        if type(start) is not int:
            return super().__getitem__(where)
        tail = self._tails.get(start)
        if tail is None:
            tail = self._tails[start] = super().__getitem__(where)
        return tail

    @property
    def memory(self) -> Memory:
        return self.slot.buffer.memory

    @property
    def address(self) -> int:
        return self.slot.address + self.offset

    @property
    def data(self) -> Array:
        """The bytes from the tensor's start to the end of its memory."""
        return self.slot.data[self.offset :]

    def operand(
        self,
        name: str,
        size_bytes: int,
        repeats: int = 1,
        stride: int = 0,
        starts: tuple[int, ...] = (0,),
        *,
        span: int | None = None,
        align_bytes: int | None = None,
        accumulates: bool = False,
    ) -> Operand:
        """The bytes that an instruction touches, once their alignment and bounds are checked.

        The operand named `dst` is the one that is written. If it `accumulates`, it is read too.
        """
        align_bytes = align_bytes or current_core().chip.memory(self.memory).align_bytes
        if self.address % align_bytes:
            raise _misaligned(name, self.memory, self.address, align_bytes, self.dtype.itemsize)
        span = span or (repeats - 1) * stride + max(starts) + size_bytes
        writes, slot = name == "dst", self.slot
        if span > min(self.size_bytes, slot.buffer.size_bytes - self.offset):
            self.overrun(name, span, writes)
        return Operand(
            name,
            slot.buffer_id,
            slot.index,
            self.offset,
            span=span,
            size_bytes=size_bytes,
            repeats=repeats,
            stride=stride,
            starts=starts,
            reads=accumulates or not writes,
            writes=writes,
        )

    def cells(self, view: Array, pick: Any = slice(None)) -> Cells:
        """The elements of `view`, which must be a view on the tensor's bytes that starts at the first."""
        return Cells(self.slot.buffer_id, self.address, view.shape, view.strides, view.itemsize, pick)

    def leading_bytes(self, size_bytes: int) -> Cells:
        return Cells(self.slot.buffer_id, self.address, (size_bytes,))

    def rows(self, operand: Operand, itemsize: int = 1) -> Cells:
        return _rows(operand, self.address, itemsize)

    def overrun(self, name: str, reach_bytes: int, writes: bool) -> None:
        """Handles an access past the tensor's end.

        A lenient launch lets it go as far as the memory does, as the chip would. hazards/overruns.py finds
        whether that loses any data.
        """
        core = current_core()
        if not core.launch.lenient or reach_bytes > len(self.data):
            raise self.out_of_bounds(name, reach_bytes)
        excess_bytes = self.offset + reach_bytes - self.slot.buffer.size_bytes
        if excess_bytes > 0:
            core.report("past-the-end", *_past_the_end(self.slot.buffer, excess_bytes, writes), "LocalTensor")
        else:
            core.recorder.warn(self.out_of_bounds(name, reach_bytes).message)

    def _may_reach(self, size_bytes: int) -> bool:
        return size_bytes <= len(self.data) and current_core().launch.lenient

    def _window(self, offset: int, size_bytes: int, dtype: DType) -> Self:
        return self.on(self.slot, offset, size_bytes, dtype)

    def touch(self, index: int, writes: bool) -> None:
        slot, core = self.slot, current_core()
        if slot.number in core.barred:
            core.use_barred(slot)
        if slot.buffer.memory is not Memory.UB:
            raise KernelError(
                Message(
                    "the scalar unit cannot reach {memory}: use a tensor in UB or global memory",
                    memory=self.memory,
                )
            )
        offset = self._checked_offset(index)
        core.scalars().touch(slot.buffer_id, slot.index, offset, self.dtype.itemsize, writes)
        if slot.uncomputed is not None:
            scalar_access(slot.uncomputed, offset, self.dtype.itemsize, writes)

    def _elements(self, last: int) -> Array:
        return self.elements

    def _place(self, index: int) -> tuple[int, int]:
        return self.slot.buffer_id, self.address + index * self.dtype.itemsize

    def _title(self) -> Message:
        return _local_title(self.slot.buffer)


# A lenient launch may go past a tensor in every pass of a loop, so these messages are cached.


@functools.lru_cache(256, typed=True)
def _global_title(name: str) -> Message:
    return Message("global tensor {name}", name=name)


@functools.lru_cache(256)
def _local_title(buffer: Buffer) -> Message:
    return Message("the {position} tensor from {location}", position=buffer.name, location=buffer.location)


@functools.lru_cache(256, typed=True)
def _out_of_bounds(what: str, reach_bytes: int, tensor: Message, size_bytes: int) -> Message:
    return Message(
        "{what} is out of bounds: it reaches {reach_bytes} B into {tensor}, which has {size_bytes} B from "
        "there on. Shorten the count or the strides, or enlarge the tensor",
        what=what,
        reach_bytes=reach_bytes,
        tensor=tensor,
        size_bytes=size_bytes,
    )


@functools.lru_cache(256)
def _past_the_end(buffer: Buffer, excess_bytes: int, writes: bool) -> tuple[Message, Message]:
    """The hazard's message, and its advice."""
    tensor = _local_title(buffer)
    if writes:
        message = Message(
            "This writes {excess_bytes} B past the end of {tensor}. The chip checks no bounds, so the bytes "
            "land on what follows, as they do here.",
            excess_bytes=excess_bytes,
            tensor=tensor,
        )
    else:
        message = Message(
            "This reads {excess_bytes} B past the end of {tensor}. The chip checks no bounds, so it gets "
            "what follows, as it does here.",
            excess_bytes=excess_bytes,
            tensor=tensor,
        )
    return message, Message("Shorten the count or the strides, or enlarge the tensor.")


def _rows(operand: Operand, start: int, itemsize: int) -> Cells:
    """A row for each repeat of an operand."""
    shape = operand.repeats, operand.size_bytes // itemsize
    return Cells(operand.buffer, start, shape, (operand.stride, itemsize), itemsize)


def _misaligned(operand: str, memory: Memory, address: int, align_bytes: int, itemsize: int) -> KernelError:
    return KernelError(
        counted(
            "{operand} is misaligned: it starts at {memory} address {address:#x}, and must align to "
            "{align_bytes} B. Make its offset a multiple of {count} element",
            "{operand} is misaligned: it starts at {memory} address {address:#x}, and must align to "
            "{align_bytes} B. Make its offset a multiple of {count} elements",
            align_bytes // itemsize,
            operand=operand,
            memory=memory,
            address=address,
            align_bytes=align_bytes,
        )
    )


def expect_in(memory: Memory, op: str, **tensors: object) -> None:
    """Raises `KernelError` unless each argument is a tensor in this local memory."""
    for name, tensor in tensors.items():
        if not isinstance(tensor, LocalTensor):
            raise KernelError(
                Message(
                    "{op} needs {operand} to be a tensor in {memory}, and it is a {type}: copy it there",
                    op=op,
                    operand=name,
                    memory=memory,
                    type=type(tensor).__name__,
                )
            )
        if tensor.memory is not memory:
            raise KernelError(
                Message(
                    "{op} needs {operand} to be a tensor in {memory}, and it is in {actual}: copy it there",
                    op=op,
                    operand=name,
                    memory=memory,
                    actual=tensor.memory,
                )
            )


def expect_one_type(op: str, **dtypes: DType) -> DType:
    """The element type of the operands. Raises `KernelError` if they differ."""
    first, *others = dtypes.values()
    if any(other != first for other in others):
        types = listed(
            Message("{operand} is {dtype}", operand=name, dtype=str(dtype)) for name, dtype in dtypes.items()
        )
        raise KernelError(
            Message(
                "{op} needs operands of one type, and {types}: convert one with {cast}",
                op=op,
                types=types,
                cast=call_name("cast"),
            )
        )
    return first


def expect_alike_in_ub(op: str, **tensors: LocalTensor) -> DType:
    """The element type of some tensors, which must all have it and be in UB."""
    expect_in(Memory.UB, op, **tensors)
    return expect_one_type(op, **{name: tensor.dtype for name, tensor in tensors.items()})


def expect_between(low: int, high: int, **values: int) -> None:
    """Raises `KernelError` for a value that does not fit its instruction's field. The chip would wrap it."""
    for name, value in values.items():
        if not low <= as_int(value) <= high:
            raise KernelError(
                Message(
                    "{field} is {value}: keep it from {low} to {high}, and use several calls if necessary",
                    field=field_name(name),
                    value=value,
                    low=low,
                    high=high,
                )
            )
