"""A profiler for Ascend NPU kernels that needs no NPU. See docs/python.md.

profile = aicprof.run("gelu", {"buffers": 1})     # or aicprof.load("OPPROF_001")
analysis = aicprof.analyze(profile)
analysis.metrics["aiv_mte2_ratio"], analysis.checklist
aicprof.report(analysis, "gelu.html")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aicprof.api.kernels import load_kernel, load_op, load_tiling, patch, run, tune
    from aicprof.api.operators import LoadedKernel, LoadedTritonKernel, Operator
    from aicprof.api.profiles import (
        Analysis,
        Diff,
        InputError,
        KernelError,
        Profile,
        Tuning,
        analyze,
        diff,
        export,
        gate,
        load,
        render,
        replay,
        report,
        save,
        whatif,
        write_sarif,
    )

__all__ = [
    "Analysis", "Diff", "InputError", "KernelError", "LoadedKernel", "LoadedTritonKernel", "Operator",
    "Profile", "Tuning", "analyze", "diff", "export", "gate", "load", "load_kernel", "load_op", "load_tiling",
    "patch", "render", "replay", "report", "run", "save", "tune", "whatif", "write_sarif",
]  # fmt: skip
_RUN_KERNELS = (
    *("LoadedKernel", "LoadedTritonKernel", "Operator"),
    *("load_kernel", "load_op", "load_tiling", "patch", "run", "tune"),
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Imports on first use, so that `aicprof --help` loads no numpy."""
        if name not in __all__:
            raise AttributeError(f"module 'aicprof' has no attribute {name!r}")
        profiles = import_module("aicprof.api.profiles")  # always, as it lets a notebook show results
        module = import_module("aicprof.api.kernels") if name in _RUN_KERNELS else profiles
        return getattr(module, name)
