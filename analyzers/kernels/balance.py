"""How evenly the cores of a kernel's longest launch share its work."""

from typing import NamedTuple

import numpy as np

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import COMPUTE_PIPES, CoreKind, Pipe
from aicprof.profiler.model.profile import Counters
from aicprof.profiler.model.table import Floats

UNEVEN = 0.1  # the mean core's shortfall from the fullest
_MUCH_MORE = 0.2  # of the fullest core's
_NO_WORK = 0.01  # of the fullest core's

# The kinds of work that a core has.
COMPUTING = Message("computing")
COPYING = Message("copying")
SCALAR_WORK = Message("scalar work")


class Balance(NamedTuple):
    """Of the cores of one kind. `in_time` and `in_work` are the mean core's shortfall from the fullest.

    The `light` cores have `light_share` of the fullest one's work, and the `idle` ones among them have none.
    If they have their share of other work, `only_in` is the kind that they lack.
    """

    kind: CoreKind
    cores: int
    least_us: float
    most_us: float
    in_time: float
    in_work: float
    light: int
    light_share: float
    idle: int
    only_in: Message | None

    @property
    def shortfall(self) -> float:
        """The share of the slowest core's time that equal work could save."""
        return min(self.in_time, self.in_work)


def balance_of(kernel: Kernel) -> list[Balance]:
    """A balance for each kind of core that has work. The kind of the slowest core comes first."""
    counters = kernel.counters.take(kernel.counters.core >= 0)
    if not len(counters):
        return []
    slowest = counters.time_us.argmax() if np.isfinite(counters.time_us).all() else counters.cycles.argmax()
    cores = counters.take(counters.launch == counters.launch[slowest])
    working = {busy.kind for busy in kernel.busy_pipes} or set(CoreKind)
    kinds = [kind for kind in dict.fromkeys([counters.kind[slowest], *cores.kind]) if kind in working]
    return [_of_one_kind(kernel, cores.take(cores.kind == kind)) for kind in kinds]


def _of_one_kind(kernel: Kernel, cores: Counters) -> Balance:
    # Cores with equal work still differ in time, as they get their turns at memory.
    by_kind_of_work: dict[Message, Floats] = {
        COMPUTING: np.nansum(cores.busy_cycles(*COMPUTE_PIPES), axis=0),
        COPYING: np.nan_to_num(cores.gm_bytes),
    }
    cycles_by_pipe = [*np.nan_to_num(cores.busy_cycles(*(pipe for pipe in Pipe if pipe is not Pipe.S)))]
    scalar_us = np.nan_to_num(cores.scalar_us - kernel.scalar_prologue_us / len(kernel.launches)).clip(0)
    scalar_cycles = scalar_us * np.nan_to_num(cores.cycles / cores.time_us)
    if (kernel.busiest and kernel.busiest.pipe is Pipe.S) or scalar_cycles.max() > np.max(cycles_by_pipe):
        by_kind_of_work[SCALAR_WORK] = scalar_us
        cycles_by_pipe.append(scalar_cycles)
    loads = [load for load in by_kind_of_work.values() if load.any()] or [cores.cycles]
    most_uneven = max(loads, key=_shortfall)
    is_light = most_uneven < most_uneven.max() * (1 - UNEVEN)
    is_idle = np.all([load < _NO_WORK * load.max() for load in loads], axis=0)

    # The pipe that is busy for longest. Where cores wait for each other, only this shows which one is late.
    busiest = max(cycles_by_pipe, key=np.max)
    in_busy_time = _shortfall(busiest) * float(busiest.max() / cores.cycles.max()) if busiest.any() else 0

    def share_of_light_cores(load: Floats) -> float:
        return float(load[is_light].mean() / load.max())

    light_share, only_in = 1.0, None
    if is_light.any():
        light_share = max(share_of_light_cores(load) for load in (most_uneven, busiest) if load.any())
        if light_share >= 1 - UNEVEN:  # the busiest pipe has equal work
            light_share = share_of_light_cores(most_uneven)
        if any(share_of_light_cores(load) > light_share + _MUCH_MORE for load in loads):
            only_in = next((work for work, load in by_kind_of_work.items() if load is most_uneven), None)
    return Balance(
        kind=CoreKind(cores.kind[0]),
        cores=len(cores),
        least_us=float(cores.time_us.min()),
        most_us=float(cores.time_us.max()),
        in_time=max(_shortfall(cores.cycles), in_busy_time),
        in_work=_shortfall(most_uneven),
        light=int(is_light.sum()),
        light_share=light_share,
        idle=int(is_idle.sum()),
        only_in=only_in,
    )


def _shortfall(values: Floats) -> float:
    """The share by which the mean falls short of the largest."""
    return float(1 - values.mean() / values.max()) if values.any() else 0
