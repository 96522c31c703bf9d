"""The SPM buffer of a `TPipe`: global memory that holds a tensor while UB has no room for it."""

from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import BLOCK_BYTES
from aicprof.profiler.ops.copies import DataCopyParams, data_copy
from aicprof.profiler.ops.flags import synchronise
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.issuing import composite
from aicprof.profiler.recording.tensors import GlobalTensor, LocalTensor


@composite("WriteSpmBuffer")
def write_spm(spm: GlobalTensor, tensor: LocalTensor, size: int | DataCopyParams, room_bytes: int) -> None:
    """`room_bytes` is what the SPM buffer has from `spm` on."""
    rows = _rows(tensor, size)
    _check_room(rows, rows.dst_gap, room_bytes)
    synchronise("V_MTE3")
    synchronise("MTE2_MTE3")
    data_copy(spm, tensor, rows)
    synchronise("MTE3_MTE2")
    synchronise("MTE3_V")


@composite("ReadSpmBuffer")
def read_spm(spm: GlobalTensor, tensor: LocalTensor, size: int | DataCopyParams, room_bytes: int) -> None:
    rows = _rows(tensor, size)
    _check_room(rows, rows.src_gap, room_bytes)
    synchronise("V_MTE2")
    data_copy(tensor, spm, rows)
    synchronise("MTE2_V")
    synchronise("MTE2_MTE3")


def _rows(tensor: LocalTensor, size: int | DataCopyParams) -> DataCopyParams:
    if isinstance(size, DataCopyParams):
        return size
    return DataCopyParams(1, size * tensor.dtype.itemsize // BLOCK_BYTES)


def _check_room(rows: DataCopyParams, gap: int, room_bytes: int) -> None:
    reach_bytes = (rows.block_count * (rows.block_len + gap) - gap) * BLOCK_BYTES
    if reach_bytes > room_bytes:
        core = current_core()
        message = Message(
            "This reaches {excess_bytes} B past the end of the SPM buffer.",
            excess_bytes=reach_bytes - room_bytes,
        )
        core.report("invalid-argument", message, Message("Give InitSpmBuffer a larger size."), core.parent)
