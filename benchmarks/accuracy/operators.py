"""The errors on other people's kernels, each timed with figures that were fitted without its operator.

left_out.csv has those times. Making them again needs the kernels, which are not ours to ship.
docs/accuracy.md has the method. A `row` counts the rows of the table of measurements from 0.
"""

import csv
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aicprof.analyzers.calibration.fit import group_weights, range_of
from aicprof.analyzers.kernels.ranges import KINDS, SHORT_US, kind_of

TABLES = ("production", "kernels")
LARGE_GAIN = 0.1


class Row(NamedTuple):
    table: str
    number: int
    operator: str
    chip: str
    unit: str
    l2: Any
    measured_us: float
    simulated_us: float

    @property
    def error(self) -> float:
        return self.simulated_us / self.measured_us - 1

    @property
    def kind(self) -> str | None:
        """The kind of launch whose range it gets. None on a chip that has no ranges."""
        return kind_of(self.simulated_us, self.unit, self.l2) if self.chip.startswith("910b") else None


CLASSES: dict[str, Callable[[Row], bool]] = {
    "Production operators": lambda row: row.table == "production",
    "Small kernels and samples": lambda row: row.table == "kernels",
    f"Of both: under {SHORT_US} µs": lambda row: row.measured_us < SHORT_US,
    "Of both: Vector": lambda row: row.unit == "AI_VECTOR_CORE",
    "Of both: Cube": lambda row: row.unit == "AI_CORE",
    "Of both: mixed": lambda row: row.unit == "MIX_AIC",
    "Of both: within an application": lambda row: row.l2 == "dirty",
}

# Two launches that do the same work, the second after a change of code or of its parameters: a table, and the
# two rows. Only those that gain over `LARGE_GAIN` on the chip are judged.
_STEPS = [
    *(("production", before, before + 1) for before in (176, 178, 180, 182, 184)),
    ("production", 180, 178),
    ("production", 181, 179),
    *(("production", before, before + 5) for before in range(186, 191)),
    *(("kernels", before, before + 3) for before in range(15)),
    *(("kernels", before, before + 1) for before in (*range(103, 111), 112, 113)),
    *(("kernels", flawed, 121) for flawed in range(122, 128)),
    *(("kernels", flawed, 129) for flawed in (134, 135)),
    *(("kernels", flawed, 136) for flawed in (137, 139)),
    *(("kernels", flawed, 140) for flawed in range(141, 144)),
    *(("kernels", flawed, 144) for flawed in range(145, 150)),
]


def read_rows(silicon: Path) -> list[Row]:
    measured = {table: _read(silicon / f"{table}.csv") for table in TABLES}
    rows = []
    for own in _read(Path(__file__).with_name("left_out.csv")):
        table, number = own["table"], int(own["row"])
        theirs = measured[table][number]
        times_us = float(theirs["task_us"]), float(own["simulated_us"])
        rows.append(Row(table, number, own["operator"], theirs["chip"], own["unit"], own["l2"], *times_us))
    return rows


def _read(path: Path) -> list[dict[str, str]]:
    return [*csv.DictReader(path.read_text(encoding="utf-8").splitlines())]


def ranges(rows: Sequence[Row]) -> dict[str, tuple[float, float]]:
    """The table `ranges` of the 910B's chip files, for the kinds of launch that these rows have."""
    by_kind = {kind: [row for row in rows if row.kind == kind] for kind in KINDS}
    return {kind: _range(own) for kind, own in by_kind.items() if own}


def _range(rows: Sequence[Row]) -> tuple[float, float]:
    return range_of(np.array([row.error for row in rows]), [row.operator for row in rows])


def share_in_range(own: Sequence[Row], rows: Sequence[Row]) -> float:
    """How often the range holds for `own`, where each operator's range comes from the others of `rows`."""
    with_range, holds = [row for row in own if row.kind], []
    for row in with_range:
        low, high = _range(
            [other for other in rows if other.kind == row.kind and other.operator != row.operator]
        )
        holds.append(low <= row.measured_us / row.simulated_us <= high)
    return float(np.average(holds, weights=group_weights([row.operator for row in with_range])))


def large_gains(rows: Sequence[Row]) -> dict[tuple[Row, Row], tuple[float, float]]:
    """The share of the time that each large tuning step saves, measured and simulated."""
    at = {(row.table, row.number): row for row in rows}
    gains = {}
    for table, *numbers in _STEPS:
        before, after = (at[table, number] for number in numbers)
        if (measured := 1 - after.measured_us / before.measured_us) > LARGE_GAIN:
            gains[before, after] = measured, 1 - after.simulated_us / before.simulated_us
    return gains
