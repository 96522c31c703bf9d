"""The errors on Triton kernels. docs/accuracy.md has the method.

The measured times of triton.csv are by the authors of huawei-csl/megagdn-pto (3a59190, the files
outputs/data/kernel_bench_L*.json), on a 910B2. Making the simulated ones again needs their kernels.
"""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.calibration.fit import range_of


class Row(NamedTuple):
    """`with_no_fit_us` is simulated with `task.triton_flag_ns = 0`, as that is fitted to these rows."""

    stage: str
    chunk: int
    heads: int
    length: int
    measured_us: float
    with_no_fit_us: float
    simulated_us: float

    @property
    def error(self) -> float:
        return self.simulated_us / self.measured_us - 1

    @property
    def error_with_no_fit(self) -> float:
        return self.with_no_fit_us / self.measured_us - 1


def read_cells(file_name: str) -> list[list[str]]:
    """The lines of a table in this folder, without its header."""
    _, *lines = csv.reader(Path(__file__).with_name(file_name).read_text("utf-8").splitlines())
    return lines


def read_rows() -> list[Row]:
    return [
        Row(stage, int(chunk), int(heads), int(length), *map(float, times_us))
        for stage, chunk, heads, length, *times_us in read_cells("triton.csv")
    ]


def bound_by_the_chip(rows: Sequence[Row]) -> list[Row]:
    """Without each stage that takes less than twice as long for four times the length. The host binds it."""
    times_us = {(row.stage, row.chunk, row.heads, row.length): row.measured_us for row in rows}
    of_the_host = {
        row.stage
        for row in rows
        if times_us.get((row.stage, row.chunk, row.heads, 4 * row.length), np.inf) < 2 * row.measured_us
    }
    return [row for row in rows if row.stage not in of_the_host]


def mixed_range(rows: Sequence[Row]) -> tuple[float, float]:
    """`ranges.triton_mixed` of the 910B. The large errors have one sign, so the rows set its low end."""
    own = bound_by_the_chip(rows)
    _, high = range_of(np.array([row.error for row in own]), [row.stage for row in own])
    return min(1, *(row.measured_us / row.simulated_us for row in own)), high


def lines(rows: Sequence[Row]) -> Iterator[tuple[object, ...]]:
    """Those of the table in docs/accuracy.md."""
    classes = {"All": rows, "All that the host does not bind": bound_by_the_chip(rows)}
    classes |= {f"`{row.stage}`": [other for other in rows if other.stage == row.stage] for row in rows}
    for name, own in classes.items():
        with_no_fit, errors = [row.error_with_no_fit for row in own], [row.error for row in own]
        yield name, len(own), *summary(with_no_fit), *summary(errors)


def summary(errors: Sequence[float]) -> tuple[str, str]:
    return f"{np.median(np.abs(errors)):.0%}", f"{min(errors):+.0%} to {max(errors):+.0%}"
