"""Writes the changes that are a few lines or an argument, in C++ and in Python."""

from aicprof.patches.lines.cache_hints import bypass_l2
from aicprof.patches.lines.element_loops import vectorise
from aicprof.patches.lines.fusing import fuse_calls
from aicprof.patches.lines.hoisting import load_once
from aicprof.patches.lines.needless_calls import drop_needless_calls
from aicprof.patches.lines.padding import move_operands
from aicprof.patches.lines.races import rewrite_race
from aicprof.patches.lines.sums import keep_sums_in_ub
from aicprof.patches.lines.synchronisation import drop_sync, narrow_barrier
from aicprof.patches.rewriting import Rewriter
from aicprof.profiler.edits.banks import MoveOperands
from aicprof.profiler.edits.barriers import DropSync, NarrowBarrier
from aicprof.profiler.edits.change import Change
from aicprof.profiler.edits.copies import BypassL2, LoadOnce
from aicprof.profiler.edits.fusing import FuseCalls
from aicprof.profiler.edits.needless_calls import DropNeedlessCalls
from aicprof.profiler.edits.scalars import KeepResultsInUb, Vectorise

__all__ = ["REWRITERS", "rewrite_race"]

REWRITERS: dict[type[Change], Rewriter] = {
    BypassL2: bypass_l2,
    DropNeedlessCalls: drop_needless_calls,
    DropSync: drop_sync,
    FuseCalls: fuse_calls,
    KeepResultsInUb: keep_sums_in_ub,
    LoadOnce: load_once,
    MoveOperands: move_operands,
    NarrowBarrier: narrow_barrier,
    Vectorise: vectorise,
}
