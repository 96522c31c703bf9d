"""What a kernel's configurations, heuristics and hooks ask of torch, torch_npu and vllm."""

import inspect
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

import ml_dtypes
import numpy as np

from aicprof.profiler.triton.toolchain import triton

_TYPES = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "bfloat16", "float32", "float64"),
)
_OTHER_TYPE_NAMES = {"half": "float16", "float": "float32", "int": "int32", "long": "int64"}
# The other arguments of `triton.autotune` say how to measure on a chip, or where to keep the result.
_OF_THE_CHOICE = ("configs", "key", "prune_configs_by", "reset_to_zero", "restore_value", "pre_hook")


class _CallableSize(int):
    """`size` is a number in numpy, and a method in torch. This is both."""

    shape: tuple[int, ...]

    def __call__(self, dim: int | None = None) -> int | tuple[int, ...]:
        return self.shape if dim is None else self.shape[dim]


class TorchLikeArray(np.ndarray[Any, Any]):
    """A view of an array, with the methods of a tensor that Triton and heuristics call."""

    @property
    def size(self) -> _CallableSize:
        size = _CallableSize(super().size)
        size.shape = self.shape
        return size

    def data_ptr(self) -> int:
        return self.ctypes.data

    def stride(self, dim: int | None = None) -> int | tuple[int, ...]:
        strides = tuple(stride // self.itemsize for stride in self.strides)
        return strides if dim is None else strides[dim]

    def numel(self) -> int:
        return int(self.size)

    def dim(self) -> int:
        return self.ndim

    def element_size(self) -> int:
        return self.itemsize

    def is_contiguous(self) -> bool:
        return self.flags.c_contiguous

    def zero_(self) -> None:
        self.fill(0)


class StandInModule(ModuleType):
    """It has only a few of the names of the package that it stands for."""

    def __init__(self, name: str, **names: object) -> None:
        super().__init__(name)
        vars(self).update(names)


def torch_module(name: str) -> StandInModule:
    """`torch` or `torch_npu`, on a machine that has the chip which is being compiled for."""
    device = triton().runtime.driver.active
    cores, chip_name = device.utils.get_device_properties(0), device.get_current_target().arch
    properties = SimpleNamespace(
        name=chip_name, cube_core_num=cores["num_aicore"], vector_core_num=cores["num_vectorcore"]
    )
    npu = StandInModule(
        f"{name}.npu",
        is_available=lambda: True,
        current_device=lambda: 0,
        device_count=lambda: 1,
        get_device_name=lambda *_: chip_name,
        get_device_properties=lambda *_: properties,
    )
    types = {name: np.dtype(_OTHER_TYPE_NAMES.get(name, name)) for name in (*_TYPES, *_OTHER_TYPE_NAMES)}
    cuda = StandInModule(f"{name}.cuda", is_available=lambda: False)
    return StandInModule(
        name, npu=npu, cuda=cuda, Tensor=TorchLikeArray, finfo=_float_limits, iinfo=np.iinfo, **types
    )


def _float_limits(dtype: np.dtype[Any]) -> SimpleNamespace:
    limits = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    return SimpleNamespace(**{name: float(getattr(limits, name)) for name in ("min", "max", "eps", "tiny")})


def triton_utils(name: str) -> StandInModule:
    """As `vllm.triton_utils`, which only imports these where Triton is installed."""
    language = triton().language
    return StandInModule(
        name, triton=triton(), tl=language, tldevice=language.extra.cann.libdevice, HAS_TRITON=True
    )


def autotune(*arguments: object, **keywords: object) -> Callable[[Any], Any]:
    """As `triton.autotune` of any release, or `libtuner`. Only the configurations that it lists are tried."""
    own: Callable[..., Callable[[Any], Any]] = triton().runtime.autotuner.autotune
    given = dict(zip(inspect.signature(own).parameters, arguments, strict=False)) | keywords
    return own(**{name: given.get(name) for name in _OF_THE_CHOICE})
