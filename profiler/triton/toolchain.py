"""The vendor's compiler, which the extra `triton` installs, and the chip that it is told about."""

import contextlib
import functools
import importlib
import os
import platform
import sys
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, distribution, version
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest import mock

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import CoreKind

VERSIONS = {"triton-ascend": "3.2.0", "ascendnpu-ir": "1.2.0"}  # as the extra pins them
_OTHER_PACKAGES = ("xdsl", "pybind11", "elftools")
_MACHINES = ("x86_64", "aarch64")
_NEWEST_PYTHON = (3, 11)
_TARGET_OF_FAMILY = {"ascend910b": "Ascend910B1", "ascend910_93": "Ascend910_9391"}


@functools.cache
def triton() -> Any:
    """The module `triton` of the vendor. Raises `InputError` if that is not what is installed."""
    if _installed("triton") and _has_wheels():
        raise InputError(
            Message(
                "the packages triton and triton-ascend overwrite each other: run `pip uninstall triton "
                "triton-ascend` and then `pip install '.[triton]'` in aicprof's folder, or use another venv"
            )
        )
    is_pinned = all(_installed(name) == wanted for name, wanted in VERSIONS.items())
    if not (is_pinned and all(map(find_spec, _OTHER_PACKAGES))):
        raise InputError(_how_to_install())
    module = importlib.import_module("triton")
    _add_later_names(module.language)
    return module


def _has_wheels() -> bool:
    return (
        sys.platform == "linux" and platform.machine() in _MACHINES and sys.version_info[:2] <= _NEWEST_PYTHON
    )


def _how_to_install() -> Message:
    if _has_wheels():
        return Message(
            "Triton needs the `triton` extra of aicprof: run `pip install '.[triton]'` in aicprof's folder"
        )
    return Message(
        "the vendor's Triton compiler has no wheel for Python {python} on {machine}: use 3.11 on Linux",
        python=".".join(platform.python_version_tuple()[:2]),
        machine=f"{sys.platform} {platform.machine()}",
    )


def _installed(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None


def _add_later_names(language: Any) -> None:
    """Later releases moved the vendor's own calls from `tl` to `tl.extra.cann`. Kernels use both names."""
    cann = ModuleType(f"{language.extra.__name__}.cann")
    parts = {"extension": language, "libdevice": sys.modules[f"{language.extra.__name__}.ascend"].libdevice}
    vars(cann).update(parts, __path__=[])
    language.extra.cann = sys.modules[cann.__name__] = cann
    sys.modules.update({f"{cann.__name__}.{name}": part for name, part in parts.items()})


def compiler_folder() -> Path:
    """It has `bin` with the compiler, and `lib` with the bitcode of the functions that its IR calls."""
    return Path(str(distribution("ascendnpu-ir").locate_file("ascendnpuir")))


def target_of(chip: Chip) -> str:
    """The compiler's name for the chip. A family's parts differ only in their number of cores."""
    if chip.soc_family not in _TARGET_OF_FAMILY:
        raise InputError(
            Message(
                "the vendor's Triton compiler is not for the {chip}: give a 910B or a 910_93", chip=chip.name
            )
        )
    return _TARGET_OF_FAMILY[chip.soc_family]


@contextlib.contextmanager
def compiling_for(chip: Chip) -> Iterator[Any]:
    """Within this, Triton takes the chip for its device, and keeps source lines. It gives Triton's target."""
    driver = triton().runtime.driver
    target = triton().backends.compiler.GPUTarget("npu", target_of(chip), 0)
    cores = {"num_aicore": chip.core_count(CoreKind.CUBE), "num_vectorcore": chip.core_count(CoreKind.VECTOR)}
    device = SimpleNamespace(
        get_current_target=lambda: target,
        get_current_device=lambda: 0,
        get_benchmarker=lambda: None,
        utils=SimpleNamespace(get_device_properties=lambda _: dict(cores)),
    )
    with (
        mock.patch.object(driver, "active", device),
        mock.patch.dict(os.environ, TRITON_DISABLE_LINE_INFO="0", TRITON_INTERPRET="0"),
    ):
        yield target
