"""A profiler for Ascend NPU kernels that needs no NPU. See docs/python.md.

profile = aicprof.run("gelu", {"buffers": 1})     # or aicprof.load("OPPROF_001")
analysis = aicprof.analyze(profile)
analysis.metrics["aiv_mte2_ratio"], analysis.checklist
aicprof.report(analysis, "gelu.html")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aicprof.api import (
        Analysis,
        Diff,
        InputError,
        KernelError,
        Operator,
        Profile,
        Tuning,
        analyze,
        diff,
        export,
        gate,
        load,
        load_op,
        render,
        replay,
        report,
        run,
        save,
        tune,
        whatif,
    )  # fmt: skip

__all__ = [
    "Analysis",
    "Diff",
    "InputError",
    "KernelError",
    "Operator",
    "Profile",
    "Tuning",
    "analyze",
    "diff",
    "export",
    "gate",
    "load",
    "load_op",
    "render",
    "replay",
    "report",
    "run",
    "save",
    "tune",
    "whatif",
]  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Imports on first use, so that `aicprof --help` loads no numpy."""
        if name not in __all__:
            raise AttributeError(f"module 'aicprof' has no attribute {name!r}")
        return getattr(import_module("aicprof.api"), name)
