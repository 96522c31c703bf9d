"""The measurements that the vendor publishes with its samples for the 910B1, each with its kernel.

They come from cannmirror/asc-devkit at 0da921b, examples/01_simd_cpp_api/05_best_practices. They were
measured by `msprof op`, so they are simulated cold. Times are in µs, and all but `task` are means over the
cores.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import aicprof
from aicprof.analyzers.metrics.meter import CORE_TIME, time_name
from aicprof.profiler.model.hardware import CoreKind
from benchmarks.accuracy import add_ladder, banks, copies, matmul, relayout
from benchmarks.accuracy.add_ladder import CONFLICT_FREE, DOUBLE, Rung
from benchmarks.accuracy.copies import SIDE, Reading

TICK_US = 1 / 50
_SCALAR_ROWS = 64  # of 8192: the whole loop is 201 million calls
_VECTOR_TIMES = ("task", "core", "V", "S", "MTE2", "MTE3")

Times = dict[str, float]


class Case(NamedTuple):
    """The run is `scale` times smaller than what was measured. Only one that reads values needs data."""

    group: str
    name: str
    launch: Callable[[], None]
    measured: Times
    scale: float = 1
    data: bool = False

    def simulate(self) -> Times:
        analysis = aicprof.analyze(aicprof.run(self.launch, level="task", data=self.data, l2="cold"))
        metrics = analysis.metrics
        kind = CoreKind.VECTOR if metrics[CORE_TIME[CoreKind.VECTOR]] else CoreKind.CUBE
        times = {"task": analysis.duration_us, "core": metrics[CORE_TIME[kind]]}
        times["loop"] = times["core"]
        times |= {pipe.name: metrics[time_name(kind, pipe)] for pipe in kind.pipes}
        return {name: (times[name] or 0) * self.scale for name in self.measured}

    def error(self, simulated: Times, figure: str = "task") -> float:
        return simulated[figure] / self.measured[figure] - 1


def _add(name: str, rung: Rung, *times: float) -> Case:
    measured = {key: time for key, time in zip(_VECTOR_TIMES, times, strict=True) if time}
    rows = _SCALAR_ROWS if rung.scalar else add_ladder.SIDE
    return Case(
        "add", name, partial(add_ladder.main, rung, rows), measured, add_ladder.SIDE / rows, rung.scalar
    )


def _copy(name: str, reading: Reading, *times: float) -> Case:
    return Case("copy", name, partial(copies.main, reading), dict(zip(("task", "MTE2"), times, strict=False)))


def _relayout(pitch: int, *times: float) -> Case:
    measured = dict(zip(_VECTOR_TIMES, times, strict=True))
    return Case("relayout", f"re-layout, block stride {pitch}", partial(relayout.main, pitch), measured)


def _bank(name: str, ticks: int, *layout: int) -> Case:
    return Case("bank", name, partial(banks.main, layout), {"loop": ticks * TICK_US})


_WIDE, _NZ, _SHARED = Reading((64, 1024)), Reading((64, 256), to_l1=True), Reading((128, 64), (6144, 512))
_ODD = SIDE, SIDE - 1

CASES = [
    _add("scalar loop", Rung(1, 4096, scalar=True), 1239689, 1239689, 0, 1233742, 5916, 2485),
    _add("one core", Rung(1, 4096), 6909.6, 6909.1, 761.65, 231.2, 6208.8, 2613.2),
    _add("all cores", Rung(48, 16384), 268.5, 261.5, 12.845, 2.83, 184.4, 57.4),
    _add("double buffered", Rung(48, 16384, DOUBLE), 264.0, 257.6, 12.846, 2.80, 250.5, 85.0),
    _add("L2 bypassed", Rung(48, 16384, DOUBLE, True), 187.7, 185.2, 12.846, 4.48, 176.0, 160.3),
    _add("no bank conflict", Rung(48, 16256, CONFLICT_FREE, True), 184.5, 178.5, 6.954, 3.42, 171.6, 121.4),
    _copy("1 × 64", Reading((1, 64)), 564.8, 548.2),
    _copy("64 × 1024", _WIDE, 215.8, 202.7),
    _copy("64 × 1024, off the lines", _WIDE._replace(shape=_ODD), 275.3, 259.0),
    _copy("whole matrix 4 times", _WIDE._replace(passes=4), 828.1),
    _copy("each quarter 4 times", _WIDE._replace(passes=4, strips=4), 365.7),
    _copy("ND to NZ, 64 × 64", Reading((64, 64), to_l1=True), 300.7, 283.508),
    _copy("ND to NZ", _NZ, 230.2, 214.5),
    _copy("ND to NZ, off the lines", _NZ._replace(shape=_ODD), 438.8, 422.5),
    _copy("all cores in one order", _SHARED._replace(order="same"), 539.4, 474.7),
    _copy("each core from its own rows", _SHARED._replace(order="own"), 328.9, 307.4),
    Case(
        "matmul",
        "8192³",
        matmul.main,
        {"task": 4121, "core": 3671, "M": 3082, "MTE1": 2538, "MTE2": 3552, "FIX": 160, "S": 337},
    ),
    _bank("no conflict", 2390, 0, 0x10100, 0x20000),
    _bank("read-read", 4167, 0, 0x4000, 0x10000),
    _bank("read-read hides read-write", 4167, 0, 0x10000, 0x14100),
    _bank("in place", 2390, 0, 0x10100, 0x10100),
    _bank("the write lags", 2389, 0, 0x10100, 0x4000),
    _bank("read-write", 3751, 0, 0x10100, 0x4020),
    _bank("read-read on every other repeat", 3584, 0, 0x10100, 0x10100, 0, 1),
    _bank("one block, 8 times", 2389, 0, 0x10100, 0x10100, 0, 8),
]

_TO_L1, _SHARED_L1 = _WIDE._replace(to_l1=True), Reading((256, 64), (6144, 512), to_l1=True)

# Other rows of the same samples. No figure is fitted to their task times: keep it so.
HELD_OUT = [
    case._replace(group="held-out")
    for case in (
        _add("add on all cores, small tiles", Rung(48, 4096), 306.58, 297.14, 15.885, 8.219, 215.485, 54.33),
        _copy("64 × 64", Reading((64, 64)), 233.54, 220.772),
        _copy("ND to NZ, whole matrix 4 times", _TO_L1._replace(passes=4), 899.34),
        _copy("ND to NZ, each quarter 4 times", _TO_L1._replace(passes=4, strips=4), 414.96),
        _copy("ND to NZ, all cores in one order", _SHARED_L1._replace(order="same"), 278.56, 240.198),
        _copy("ND to NZ, each from its own rows", _SHARED_L1._replace(order="own"), 221.34, 209.8),
        _relayout(144, 151.42, 138.00, 47.790, 6.586, 113.856, 76.760),
        _relayout(145, 144.00, 131.44, 7.133, 7.760, 115.405, 76.532),
    )
]

# Each tuning step, as the case before it and the case after it.
STEPS = [
    ("scalar loop", "one core"),
    ("one core", "all cores"),
    ("all cores", "double buffered"),
    ("double buffered", "L2 bypassed"),
    ("L2 bypassed", "no bank conflict"),
    ("1 × 64", "64 × 1024"),
    ("64 × 1024, off the lines", "64 × 1024"),
    ("whole matrix 4 times", "each quarter 4 times"),
    ("ND to NZ, off the lines", "ND to NZ"),
    ("ND to NZ, 64 × 64", "ND to NZ"),
    ("all cores in one order", "each core from its own rows"),
]
