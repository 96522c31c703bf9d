"""Carries Matmul's requests from Vector cores to the Cube core of their block, and its answers back.

On the chip the Cube core takes whichever request it finds first. Here the order is fixed as the kernel is
recorded: the Vector cores take turns, and one is passed over only while it waits for another core.
"""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.bindings.calls import Calls
from aicprof.profiler.cpp.bindings.calls.copies import data_copy
from aicprof.profiler.cpp.bindings.device_memory import DeviceMemory
from aicprof.profiler.cpp.bindings.texts import sent_message
from aicprof.profiler.library import matmul
from aicprof.profiler.model.hardware import BLOCK_BYTES, CoreKind, HardEvent, Pipe, round_up
from aicprof.profiler.ops import flags
from aicprof.profiler.ops.copies import DataCopyParams, Nd2NzParams
from aicprof.profiler.ops.cross_core import await_message, send_message
from aicprof.profiler.ops.queries import get_task_ratio
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import per_block, uint8
from aicprof.profiler.recording.issuing import parts_of
from aicprof.profiler.recording.tensors import GlobalTensor, LocalTensor, Position, Tensor


class _Request(NamedTuple):
    """`job` is the address of one in C++, or a function of ours."""

    job: int | Callable[[], None]
    is_of_both: bool = False


@dataclass
class _Client:
    requests: deque[_Request] = field(default_factory=deque)
    objects: int = 0
    promised: int = 0
    received: int = 0
    is_connected: bool = False
    has_left: bool = False
    is_released: bool = False


@dataclass
class _Desk:
    """The Cube core of a block, and its Vector cores."""

    clients: list[_Client]
    tilings: list[int] = field(default_factory=list)  # for each object, an address in C++, or 0
    turn: int = 0
    answers_to: tuple[int, ...] = ()

    def can_serve(self, index: int) -> bool:
        """A request of both Vector cores waits until both have made it."""
        requests = self.clients[index].requests
        if not requests:
            return False
        return not requests[0].is_of_both or all(client.requests for client in self.clients)

    def is_turn_decided(self) -> bool:
        """Whether the core whose turn it is has asked, or has left."""
        return self.can_serve(self.turn) or self.clients[self.turn].has_left

    def next_asker(self) -> int | None:
        """The first Vector core that can be served, from the one whose turn it is."""
        count = len(self.clients)
        order = ((self.turn + step) % count for step in range(count))
        return next(filter(self.can_serve, order), None)

    def is_next_step_known(self) -> bool:
        """Whether there is a request to serve, or none will come."""
        have_left = all(client.has_left and not client.requests for client in self.clients)
        return have_left or self.next_asker() is not None

    def take_job(self, asker: int) -> int | Callable[[], None]:
        """Removes the request from each core that made it, and passes the turn on."""
        is_of_both = self.clients[asker].requests[0].is_of_both
        self.answers_to = tuple(range(len(self.clients))) if is_of_both else (asker,)
        self.turn = (self.answers_to[-1] + 1) % len(self.clients)
        requests = [self.clients[index].requests.popleft() for index in self.answers_to]
        return requests[0].job


class Matmuls:
    """One for each launch."""

    def __init__(self, memory: DeviceMemory) -> None:
        self._memory = memory
        self._desks = defaultdict[int, _Desk](
            lambda: _Desk([_Client() for _ in range(_vectors_in_a_block())])
        )

    def calls(self) -> Calls:
        return {
            "IsCube": _is_cube,
            "MatmulStep": matmul.count_step,
            "MatmulTile": matmul.count_tile,
            "MatmulWorkspace": self._workspace,
            "NotModelled": _note_not_modelled,
            "Connect": self._connect,
            "IsConnected": lambda: current_core().launch.mixed and self._own()[0].is_connected,
            "MatmulObject": self._count_object,
            "OfferTiling": lambda tiling: self._desks[current_core().block_index].tilings.append(tiling),
            "TilingOfCubeCore": self._tiling_of_cube_core,
            "VectorsInABlock": _vectors_in_a_block,
            "Disconnect": self._disconnect,
            "Ask": lambda job, answers, is_of_both: self._ask(_Request(job, is_of_both), answers),
            "AwaitAnswer": self._await_answer,
            "NextRequest": self._next_request,
            "Answer": self._answer,
            "DataCopy": self._data_copy,
        }

    def _own(self) -> tuple[_Client, int]:
        """This Vector core as a client, and its index within its block."""
        block, index = divmod(current_core().block_index, get_task_ratio())
        return self._desks[block].clients[index], index

    def _connect(self) -> bool:
        """Returns whether this is the core that serves."""
        if not current_core().launch.mixed:
            raise KernelError(
                Message(
                    "a Cube core serves this Matmul to Vector cores, so the kernel needs both kinds: "
                    "declare it __mix__(1, 2), or define ASCENDC_CUBE_ONLY before lib/matmul_intf.h"
                )
            )
        if not _is_cube():
            client, _ = self._own()
            client.is_connected = True
        return _is_cube()

    def _count_object(self) -> None:
        if current_core().launch.mixed:
            client, _ = self._own()
            client.objects += 1

    def _tiling_of_cube_core(self, number: int) -> int:
        """Returns the address of the tiling that the Cube core gave for this object, or 0."""
        core = current_core()
        tilings = self._desks[core.block_index // get_task_ratio()].tilings
        if len(tilings) <= number and not core.pause(lambda: len(tilings) > number, False):
            return 0
        return tilings[number]

    def _disconnect(self) -> None:
        """A callback may read the block's variables, so they must live until the Cube core has done."""
        client, _ = self._own()
        client.is_connected, client.has_left = False, True
        _check_flag_ids(client.objects)
        if client.promised > client.received or client.requests:
            current_core().pause(lambda: client.is_released, False)

    def _ask(self, request: _Request, answers: int) -> int:
        """A request goes through MTE3, and so follows what the core has written."""
        client, index = self._own()
        if not client.is_connected:
            raise KernelError(
                Message(
                    "no Cube core serves this Matmul: call REGIST_MATMUL_OBJ first, "
                    "in the kernel function itself"
                )
            )
        send_message(Pipe.MTE3, index)
        client.requests.append(request)
        client.promised += answers
        return client.promised

    def _await_answer(self, ticket: int) -> None:
        client, index = self._own()
        while client.received < ticket:
            await_message(index)
            client.received += 1

    def _next_request(self) -> int:
        """Returns the address of the next job in C++, or 0 once every Vector core has left."""
        core = current_core()
        desk = self._desks[core.block_index]
        while True:
            if not desk.is_turn_decided():
                core.pause(desk.is_turn_decided, True)
            if not desk.is_next_step_known():
                if core.pause(desk.is_next_step_known, False):
                    continue
                _check_all_came(desk.clients)
            if (first_asker := desk.next_asker()) is None:
                for client in desk.clients:
                    client.is_released = True
                return 0
            job = desk.take_job(first_asker)
            with parts_of("Matmul"):
                for asker in desk.answers_to:
                    await_message(asker)
                if isinstance(job, int):
                    return job
                job()

    def _answer(self) -> None:
        for asker in self._desks[current_core().block_index].answers_to:
            send_message(Pipe.FIX, asker)

    def _data_copy(self, dst: Tensor, src: Tensor, size: Any) -> None:
        """A Vector core cannot reach L1, so the Cube core copies into TSCM for it."""
        if _is_cube() or not isinstance(dst, LocalTensor) or dst.slot.buffer.name != Position.TSCM.name:
            data_copy(dst, src, size)
            return
        source = self._staged(src, size) if isinstance(src, LocalTensor) else src

        def copy() -> None:
            flags.synchronise(HardEvent.MTE1_MTE2)
            own = LocalTensor(Position.TSCM, dst.address, dst.size_bytes, uint8).reinterpret_cast(dst.dtype)
            data_copy(own, source, size)
            flags.synchronise(HardEvent.MTE2_MTE1)

        self._ask(_Request(copy), 0)

    def _staged(self, tensor: LocalTensor, size: Any) -> GlobalTensor:
        """Returns a copy in global memory of the part of UB that a DataCopy of this `size` reads."""
        block = per_block(tensor.dtype)
        count = round_up(_elements_read(size, block), block)
        staged = self._memory.tensor(self._workspace(count // block * BLOCK_BYTES), tensor.dtype)
        data_copy(staged, tensor, count)
        return staged

    def _workspace(self, size_bytes: int) -> int:
        return self._memory.allocate(Message("Matmul's workspace"), size_bytes)


def _elements_read(size: int | DataCopyParams | Nd2NzParams, block: int) -> int:
    """From the first element that a DataCopy reads to its last. A block has `block` elements."""
    if isinstance(size, DataCopyParams):
        return (size.block_count * (size.block_len + size.src_gap) - size.src_gap) * block
    if isinstance(size, Nd2NzParams):
        last_matrix = (size.nd_num - 1) * size.src_nd_matrix_stride
        return last_matrix + (size.n_value - 1) * size.src_d_value + size.d_value
    return size


def _check_flag_ids(objects: int) -> None:
    """Reports the kernel's own flags between cores that have an id of Matmul's: two for each object."""
    core, first_free = current_core(), 2 * objects
    for flag_id, site in core.registers.cross_core_ids.items():
        if flag_id < first_free:
            message = Message(
                "Matmul uses the flag {id} between cores too, so one may take the other's set.", id=flag_id
            )
            advice = Message("Use ids from {first} on.", first=first_free)
            core.report("flag-in-use", message, advice, "REGIST_MATMUL_OBJ", at=site)


def _note_not_modelled(option: str) -> None:
    note = Message("Matmul is timed as if it had no {option}.", option=sent_message(option))
    current_core().recorder.note(note)


def _is_cube() -> bool:
    core = current_core()
    return core.kind is not CoreKind.VECTOR or core.architecture.shares_cores


def _vectors_in_a_block() -> int:
    return (current_core().launch.mix or (0, 0))[CoreKind.VECTOR]


def _check_all_came(clients: list[_Client]) -> None:
    """No core can go on. One that is connected reports its own wait."""
    if not any(client.is_connected for client in clients):
        raise KernelError(
            Message(
                "the Cube core waits for a Vector core that never asks or leaves, so the kernel hangs. "
                "Every Vector core must reach REGIST_MATMUL_OBJ, and both must ask where A and B are shared"
            )
        )
