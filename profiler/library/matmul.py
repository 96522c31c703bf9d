"""The Matmul API, as far as the engine knows it."""

from aicprof.profiler.model.scalar_work import LineWork
from aicprof.profiler.recording.core import current_core

# By template. Fitted to the scalar times of the vendor's matmul_high_performance (docs/matmul.md).
STEP_CYCLES = {"norm": 420, "mdl": 270, "constant": 140}


def count_step(template: str) -> None:
    """The scalar work of the vendor's library for one Mmad."""
    core = current_core()
    site = core.site()
    work = (LineWork(site.location, site.callers, library=STEP_CYCLES[template]),)
    core.work += (len(core.forms), core.recorder.work_id(work))
