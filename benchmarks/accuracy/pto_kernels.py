"""The errors on PTO kernels, to which nothing was fitted. docs/accuracy.md has the method.

The measured times of pto.csv come from the same files as those of triton.csv.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from aicprof.profiler.chips.files import load_chip
from benchmarks.accuracy.triton_kernels import read_cells, summary


class PtoRow(NamedTuple):
    """`kind` is a key of the chip's `ranges`. `flags` counts those that any core sets for another."""

    stage: str
    chunk: int
    heads: int
    length: int
    kind: str
    flags: int
    measured_us: float
    simulated_us: float

    @property
    def error(self) -> float:
        return self.simulated_us / self.measured_us - 1


def read_rows() -> list[PtoRow]:
    return [
        PtoRow(stage, int(chunk), int(heads), int(length), kind, int(flags), *map(float, times_us))
        for stage, chunk, heads, length, kind, flags, *times_us in read_cells("pto.csv")
    ]


def lines(rows: Sequence[PtoRow]) -> Iterator[tuple[object, ...]]:
    """Those of the table in docs/accuracy.md."""
    ranges = load_chip("910b2").ranges
    classes = {"All": rows}
    classes |= {f"`{row.stage}`": [other for other in rows if other.stage == row.stage] for row in rows}
    for name, own in classes.items():
        in_range = sum(
            ranges[row.kind][0] <= row.measured_us / row.simulated_us <= ranges[row.kind][1] for row in own
        )
        flag_ns = [1000 * row.measured_us / row.flags for row in own if row.flags]
        for_each_flag = f"{min(flag_ns):.0f} to {max(flag_ns):.0f} ns" if flag_ns else "no flags"
        yield name, len(own), *summary([row.error for row in own]), in_range, for_each_flag
