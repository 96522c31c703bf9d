"""Finds what a call does to memory, so that a front end can do the same when it repeats the call."""

from collections.abc import Callable
from typing import Any, NamedTuple

from aicprof.profiler.recording.core import Core
from aicprof.profiler.recording.plans import Prepared


class Act(NamedTuple):
    """The arguments of `Core.act`."""

    prepared: Prepared
    instruction: int
    value: Any
    offset: int


def run_and_listen(core: Core, call: Callable[[], Any], acts_done: int = 0) -> tuple[Any, list[Act]]:
    """Records a call, without those of its acts that are done. Returns its result, and all its acts."""
    acts, hazards = list[Act](), core.recorder.hazards

    def listen(*act: Any) -> None:
        acts.append(Act(*act))
        if len(acts) > acts_done:
            was_repeatable, reported = core.is_repeatable, hazards.total()
            core.act(*act)
            # An act may work on data. But its hazards could not be told from those of the call.
            core.is_repeatable = was_repeatable and hazards.total() == reported

    core.on_act = listen
    try:
        return call(), acts
    finally:
        core.on_act = core.act
