"""What the vendor's names for tasks and calls mean (Ascend/msprof, `stars_constant.py`; its user guide)."""

import re
from collections.abc import Callable

import numpy as np

from aicprof.profiler.model.application import Activity
from aicprof.profiler.model.profile import COMMUNICATION
from aicprof.profiler.model.table import UNKNOWN, Ints, Texts

NO_MODEL = 2**32 - 1
BLOCKS = ("Block Num", "Block Dim")  # where a file has both, the second counts the threads of a block
STEP = re.compile(r"ProfilerStep#(\d{1,15})")

_UNITS = {
    "HCCL": COMMUNICATION,
    "KERNEL_AICORE": "AI_CORE",
    "KERNEL_AIVEC": "AI_VECTOR_CORE",
    "AIV_SQE": "AI_VECTOR_CORE",
    "KERNEL_AICPU": "AI_CPU",
    "KERNEL_MIX_AIC": "MIX_AIC",
    "KERNEL_MIX_AIV": "MIX_AIV",
}
_KERNEL_TYPE = re.compile(r"(KERNEL_.*|AI_?(CORE|CPU|V.*)|MIX_AI[CV]|DSA.*|DVPP|FFTS_PLUS|Other)")
_NO_KERNEL = re.compile(r"(EVENT|NOTIFY|MEMCPY|MODEL|PROFILING|STREAM|LABEL)_[A-Z_]+|N/A|")
_CALLS = (
    (re.compile(r".*Synchronize.*"), Activity.SYNC),
    (re.compile(r"(\w+@)?(aclrtMemcpy(2d|Batch)?|MemCopySync|MemcpySync)"), Activity.HOST_COPY),
)
_TASKS = (
    (re.compile(r".*(MEMCPY|PCIE_DMA|SDMA_SQE).*"), Activity.COPY),
    (re.compile(r".*(VPC|JPEG[DE]|DVPP).*"), Activity.DVPP),
)


def each_name(meaning: Callable[[str], object], names: Texts, dtype: type = np.int64) -> Ints:
    """Asks once for each distinct name."""
    listed = names.tolist()
    known = {name: meaning(name) for name in set(listed)}
    return np.array([known[name] for name in listed], dtype)


def unit_of(task_type: str, name: str) -> str:
    """At level 0 no type is recorded, and only its name tells a collective from a kernel."""
    return _UNITS.get(task_type, task_type or COMMUNICATION * name.startswith("hcom_"))


def is_kernel(task_type: str, name: str) -> bool:
    return bool(_KERNEL_TYPE.fullmatch(task_type)) and not _NO_KERNEL.fullmatch(name)


def call_activity(name: str) -> Activity:
    return next((activity for names, activity in _CALLS if names.fullmatch(name)), Activity.CALL)


def operator_activity(name: str) -> Activity:
    return Activity.STEP if STEP.fullmatch(name) else Activity.OPERATOR


def task_activity(type_and_name: str) -> Activity:
    return next((activity for names, activity in _TASKS if names.fullmatch(type_and_name)), Activity.OTHER)


def model_ids(given: Ints) -> Ints:
    return np.where(given == NO_MODEL, UNKNOWN, given)
