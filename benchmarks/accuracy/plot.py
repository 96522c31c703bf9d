"""The error of every task time, against how long the task is."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.accuracy.operators import Row

_STYLES = {
    "AI_VECTOR_CORE": ("Vector", "#0072b2", "o"),
    "AI_CORE": ("Cube", "#d55e00", "s"),
    "MIX_AIC": ("mixed", "#009e73", "^"),
    "dirty": ("within an application", "#000000", "x"),
}


def draw(rows: Sequence[Row], path: Path) -> None:
    figure = Figure(figsize=(10, 4.6), layout="constrained")
    axes = figure.add_subplot()
    for key, (label, colour, marker) in _STYLES.items():
        own = [row for row in rows if key == (row.l2 if row.l2 == "dirty" else row.unit)]
        measured, errors = [row.measured_us for row in own], [100 * row.error for row in own]
        axes.scatter(measured, errors, label=label, color=colour, marker=marker, s=18, alpha=0.75)
    axes.set(
        xlabel="measured time, µs", ylabel="error with the operator left out of the fit, %", xscale="log"
    )
    axes.axhspan(-10, 10, color="#eef1f4", zorder=0)
    axes.axhline(0, color="#7d7d7d", linewidth=0.8)
    axes.legend()
    figure.savefig(path, dpi=100)
