"""What a kernel can ask about where it runs."""

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.spelling import MIXED_KERNEL
from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.recording.core import current_core, running


def get_block_idx() -> int:
    """The index of the running block. In a mixed kernel, each kind of core counts from 0."""
    return (running.core or current_core()).block_index  # a loop may ask, and it needs no state


def get_block_num() -> int:
    return (running.core or current_core()).launch.block_count


def get_task_ratio() -> int:
    """How many cores of the running kind each block has."""
    core = current_core()
    return core.launch.mix[core.kind] if core.launch.mix and core.kind is not None else 1


def get_sub_block_idx() -> int:
    return get_block_idx() % get_task_ratio()


def is_aic() -> bool:
    core = current_core()
    if core.launch.mix is None:
        raise KernelError(
            Message(
                "only a kernel that declares its cores can ask for their kind: mark the kernel {mixed}",
                mixed=MIXED_KERNEL,
            )
        )
    return core.kind is CoreKind.CUBE


def is_aiv() -> bool:
    return not is_aic()


def has_data() -> bool:
    """False under `--no-data`, where a check of the results has nothing to check."""
    return running.recorder is None or running.recorder.computes
