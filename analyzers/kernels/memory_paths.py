"""How many bytes a kernel moves on each path between two memories, and how near that is to the path's peak.

All copies to and from global memory count as passing L2. A bandwidth is that of all cores together, over the
kernel's whole time.
"""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.metrics.glossary import COLLECT_BYTES, COLLECT_INSTRUCTIONS
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.profile import PS_PER_US, Readings


class Path(NamedTuple):
    """Its ends. `HBM` and `L2` are one path in both directions, and so are `L2` and `cores`."""

    source: str
    target: str

    @property
    def core_kind(self) -> CoreKind:
        return CoreKind.VECTOR if "UB" in self else CoreKind.CUBE

    @property
    def pipe(self) -> Pipe | None:
        """None for a path that all cores share."""
        if self in (HBM_AND_L2, L2_AND_CORES):
            return None
        if self.source == "L0C" or self.target == "FB":
            return Pipe.FIX
        if self.source == "L2":
            return Pipe.MTE2
        return Pipe.MTE3 if self.target == "L2" else Pipe.MTE1

    @property
    def key(self) -> str:
        """Its name in a chip file, and in msprof's counters."""
        return f"{self.source}_to_{self.target}".replace("L2", "GM").lower()


class PathUse(NamedTuple):
    """`size_bytes` is None if it was not recorded. Then, or if the `share` is unknown, `remark` says why."""

    size_bytes: float | None = None
    gb_s: float | None = None
    share: float | None = None
    remark: Message | None = None


HBM_AND_L2, L2_AND_CORES = Path("HBM", "L2"), Path("L2", "cores")
MAIN_PATHS = (
    *(Path("L2", "UB"), Path("UB", "L2")),
    *(Path("L2", "L1"), Path("L1", "L0A"), Path("L1", "L0B"), Path("L0C", "L2")),
)
_L0_RATES = {Path("L1", "L0A"): "l0a_write_bw", Path("L1", "L0B"): "l0b_write_bw"}
_PREFIX_AND_UNITS = re.compile(r"^ai[cv]_|\(.*")
_BYTES_PER_US = 2**30 / 1e6  # at what msprof calls 1 GB/s


def path_uses(kernel: Kernel, chip: Chip | None) -> dict[Path, PathUse]:
    """The two shared paths, the main paths of the cores that ran, and any other path that has bytes."""
    if kernel.profile.program and chip:
        of_cores = _simulated(kernel, chip)
    elif kernel.profile.is_modelled:
        of_cores = dict.fromkeys(MAIN_PATHS, PathUse(remark=COLLECT_INSTRUCTIONS))
    else:
        of_cores = _measured(kernel, chip)
    kinds = {path.core_kind for path, use in of_cores.items() if use.size_bytes}
    # Where a path is unknown, its cores may have used it. A core with both units counts as a Cube core.
    ran = {*map(CoreKind, kernel.counters.kind)}
    if kernel.metrics["aic_vec_ratio"]:
        ran.add(CoreKind.VECTOR)
    kinds |= ran & {path.core_kind for path, use in of_cores.items() if use.size_bytes is None}
    return _shared(kernel, chip) | {
        path: use
        for path, use in of_cores.items()
        if use.size_bytes or (path in MAIN_PATHS and path.core_kind in kinds)
    }


def _use(kernel: Kernel, size_bytes: float, least_us: float | None) -> PathUse:
    """`least_us` is the time that these bytes would take at the path's peak, if that is known."""
    if not kernel.time_us > 0:
        return PathUse(size_bytes, remark=Message("the duration was not recorded"))
    gb_s = size_bytes / kernel.time_us / 1000
    if least_us is None:
        return PathUse(size_bytes, gb_s, remark=Message("its peak needs --chip"))
    return PathUse(size_bytes, gb_s, least_us / kernel.time_us)


def _shared(kernel: Kernel, chip: Chip | None) -> dict[Path, PathUse]:
    counters = kernel.counters
    of_hbm = Message("no counter of a kernel has it; msprof --sys-hardware-mem=on samples it for the chip")
    uses = {HBM_AND_L2: PathUse(remark=of_hbm), L2_AND_CORES: PathUse(remark=COLLECT_BYTES)}
    for path, column, peak_gb_s in (
        (HBM_AND_L2, counters.hbm_bytes, chip and chip.hbm.rated_gb_s),
        (L2_AND_CORES, counters.gm_bytes, chip and chip.l2.gb_s),
    ):
        if len(column) and not np.isnan(size_bytes := float(column.sum())):
            uses[path] = _use(kernel, size_bytes, size_bytes / peak_gb_s / 1000 if peak_gb_s else None)
    return uses


def _mean_cores(kernel: Kernel, kind: CoreKind) -> float | None:
    """How many cores of this kind ran, as a mean over the kernel's time. None if they were not told apart."""
    cores = kernel.counters.take(kernel.counters.kind == kind)
    if not len(cores) or (cores.core < 0).any() or not kernel.time_us > 0:
        return None
    return float(kernel.profile.launches.duration_ps[cores.launch].sum()) / PS_PER_US / kernel.time_us


def _least_us(kernel: Kernel, chip: Chip, path: Path, cycles: float) -> float | None:
    """The time of so many cycles of a path, if the cores that ran shared them evenly."""
    cores = _mean_cores(kernel, chip.core_kind(path.core_kind))
    return cycles / chip.speed(path.pipe) / chip.clock_mhz / cores if cores else None


def _simulated(kernel: Kernel, chip: Chip) -> dict[Path, PathUse]:
    program = kernel.profile.program
    assert program is not None
    moved_bytes, cycles = dict.fromkeys(MAIN_PATHS, 0), defaultdict[Path, float](float)
    for form, count in kernel.counts.items():
        # A `Fill` is timed as a copy, but reads nothing.
        if form.kind is not Kind.COPY or not any(operand.reads for operand in form.operands):
            continue
        source, _, target, *_ = form.path.upper().replace("GM", "L2").split("_")
        path = Path(source, target)
        operands = program.global_operands(form) or form.operands[:1]
        size_bytes = count * sum(operand.total_bytes for operand in operands)
        moved_bytes[path] = moved_bytes.get(path, 0) + size_bytes
        cycles[path] += size_bytes / chip.paths[form.path].bytes_per_cycle
    return {
        path: _use(kernel, size_bytes, _least_us(kernel, chip, path, cycles[path]) or 0)
        for path, size_bytes in moved_bytes.items()
    }


def _measured(kernel: Kernel, chip: Chip | None) -> dict[Path, PathUse]:
    readings = kernel.profile.readings
    readings = readings.take(kernel.is_own_launch[readings.launch])
    stems = {name: _PREFIX_AND_UNITS.sub("", name) for name in set(readings.name)}
    readings = readings.replace(name=[stems[name] for name in readings.name])
    return {path: _measured_path(kernel, chip, readings, path) for path in (*MAIN_PATHS, Path("L0C", "L1"))}


def _measured_path(kernel: Kernel, chip: Chip | None, readings: Readings, path: Path) -> PathUse:
    def times_us(rows: Readings) -> np.ndarray:
        return kernel.profile.launches.duration_ps[rows.launch] / PS_PER_US

    if path in _L0_RATES:
        # Only `msprof op` gives the rate of each core, which it takes over the time of the task.
        rates = readings.take(readings.name == _L0_RATES[path])
        if not len(rates) or _mean_cores(kernel, CoreKind.CUBE) is None:
            return PathUse(remark=Message("collect it with msprof op --aic-metrics=MemoryL0"))
        size_bytes = float(rates.value @ times_us(rates)) * _BYTES_PER_US
    else:
        counts = readings.take(readings.name == f"{path.key}_datas")
        if not len(counts):
            return PathUse(remark=COLLECT_BYTES)
        size_bytes = float(counts.value.sum()) * 1024

    usage = readings.take(readings.name == f"{path.key}_bw_usage_rate")
    if len(usage) and kernel.time_us > 0:
        share = float(np.average(usage.value, weights=times_us(usage).clip(1e-6))) / 100
        use = _use(kernel, size_bytes, share * kernel.time_us)
        return use._replace(remark=Message("the share is msprof's own"))
    if chip is None or path.key not in chip.paths:
        return _use(kernel, size_bytes, None)
    least_us = _least_us(kernel, chip, path, size_bytes / chip.paths[path.key].bytes_per_cycle)
    use = _use(kernel, size_bytes, least_us)
    return use._replace(remark=COLLECT_BYTES) if least_us is None else use
