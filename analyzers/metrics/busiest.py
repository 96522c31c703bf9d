"""Which pipes the counters show at work for longest."""

from typing import NamedTuple

from aicprof.analyzers.metrics.meter import CORE_TIME, Metrics, ratio_name, waiting_ratio
from aicprof.profiler.model.hardware import CoreKind, Pipe

SATURATED = 0.8  # the vendor's tools call a pipe the bound once it is over 80% of its roof
_NO_WORK = 0.005  # of core time, on every pipe but the scalar unit


class Busiest(NamedTuple):
    kind: CoreKind
    pipe: Pipe
    ratio: float


def busy_pipes(metrics: Metrics, prologue_us: float = 0) -> list[Busiest]:
    """The pipes, the one that works for longest first. Empty if the counters hold only copy pipes.

    Counters charge the scalar unit with `prologue_us`, a core's time before its first instruction, which is
    taken off here, like Fixpipe's waits. A kind of core that only waits for the other kind is left out.
    """
    if metrics["parallelism"] is None:
        return []
    core_us = {kind: metrics[name] or 0 for kind, name in CORE_TIME.items()}
    pipes = []
    for kind in CoreKind:
        for pipe in kind.pipes:
            if (ratio := metrics[ratio_name(kind, pipe)]) is None:
                continue
            if pipe is Pipe.S and core_us[kind]:
                ratio = max(0, ratio - prologue_us / core_us[kind])
            pipes.append(Busiest(kind, pipe, ratio - waiting_ratio(metrics, pipe)))
    working = {busy.kind for busy in pipes if busy.pipe is not Pipe.S and busy.ratio > _NO_WORK}
    pipes = [busy for busy in pipes if busy.kind in working] or pipes
    if all(core_us[busy.kind] for busy in pipes):
        return sorted(pipes, key=lambda busy: -busy.ratio * core_us[busy.kind])
    return sorted(pipes, key=lambda busy: -busy.ratio)


def busiest_pipe(metrics: Metrics) -> Busiest | None:
    return next(iter(busy_pipes(metrics)), None)
