"""The chart of the memories and the paths between them, as shapes that memory_chart.html draws in SVG.

It is as narrow as a phone. The Vector core lies above L2, and the Cube core below it.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.memory_paths import HBM_AND_L2, L2_AND_CORES, Path, PathUse, path_uses
from aicprof.analyzers.metrics.glossary import COLLECT_BYTES
from aicprof.analyzers.quantities import duration, percent, size
from aicprof.profiler.base.messages import Message, counted, sentences
from aicprof.profiler.model.hardware import CoreKind
from aicprof.reports.palette import COMMUNICATION_COLOUR, PIPE_COLOURS, WAIT_COLOUR
from aicprof.reports.sections.section import Column, Row, Section, figures

_MOST_KERNELS = 8
_THINNEST, _THICKEST, _HEAD = 2, 11, 9  # of an arrow, in pixels
_NOT_RECORDED = Message("not recorded")

Point = tuple[int, int]


class Box(NamedTuple):
    name: str
    x: int
    y: int
    width: int
    height: int = 40
    detail: str = ""
    computes: bool = False


class Route(NamedTuple):
    """Where an arrow runs, and where its label stands: `anchor` is as in SVG."""

    start: Point
    end: Point
    label_at: Point = (0, 0)
    anchor: str = "start"
    is_two_way: bool = False


class Arrow(NamedTuple):
    """`shaft` and each of the `heads` are lists of points, as SVG takes them."""

    route: Route
    shaft: str
    heads: list[str]
    width: float
    colour: str
    label: list[str]
    is_idle: bool


class MemoryChart(NamedTuple):
    """The picture spans the heights from `top` to `bottom`. `table` has the same figures, and the notes."""

    kernel: str
    summary: Message
    top: int
    bottom: int
    boxes: list[Box]
    arrows: list[Arrow]
    table: Section


_SHARED_BOXES = Box("HBM", 0, 110, 56, 56), Box("L2", 160, 110, 200, 56)
_BOXES = {
    CoreKind.VECTOR: (Box("Vector", 0, 0, 110, computes=True), Box("UB", 160, 0, 200)),
    CoreKind.CUBE: (
        *(Box("L1", 0, 236, 256), Box("L0A", 0, 346, 108), Box("L0B", 116, 346, 108)),
        *(Box("Cube", 0, 416, 204, computes=True), Box("L0C", 236, 416, 124)),
    ),
}
_ROUTES = {
    HBM_AND_L2: Route((56, 154), (160, 154), (108, 112), "middle", is_two_way=True),
    Path("L2", "UB"): Route((172, 110), (172, 40), (182, 62)),
    Path("UB", "L2"): Route((271, 40), (271, 110), (280, 62)),
    Path("L2", "L1"): Route((172, 166), (172, 236), (160, 190), "end"),
    Path("L1", "L2"): Route((204, 236), (204, 166), (216, 190)),
    Path("L1", "L0A"): Route((12, 276), (12, 346), (24, 300)),
    Path("L1", "L0B"): Route((128, 276), (128, 346), (140, 300)),
    Path("L0C", "L1"): Route((246, 416), (246, 276), (256, 366)),
    Path("L0C", "L2"): Route((350, 416), (350, 166), (340, 300), "end"),
}
_TO_AND_FROM_UNITS = {  # the accesses of the units that compute, which are no copies
    CoreKind.VECTOR: (Route((110, 20), (160, 20), is_two_way=True),),
    CoreKind.CUBE: (
        Route((54, 386), (54, 416)),
        Route((170, 386), (170, 416)),
        Route((204, 436), (236, 436)),
    ),
}


def memory_charts(analysis: Analysis) -> list[MemoryChart]:
    """One for each of the longest kernels whose bytes are known on some path."""
    longest = [kernel for kernel in analysis.kernel_groups if kernel.computes][:_MOST_KERNELS]
    charts = []
    for kernel in longest:
        uses = path_uses(kernel, analysis.roofs_chip)
        if any(use.size_bytes is not None for use in uses.values()):
            charts.append(_chart(analysis, kernel, uses))
    return charts


def kernels_left_out(analysis: Analysis, shown: int) -> Message | None:
    total = sum(1 for kernel in analysis.kernel_groups if kernel.computes)
    if shown == total:
        return None
    return Message(
        "{shown} of {total:,} kernels are shown: those of the {most} longest whose bytes were recorded.",
        shown=shown,
        total=total,
        most=_MOST_KERNELS,
    )


def why_absent() -> Message:
    return Message("the bytes on each path were not recorded: {how}", how=COLLECT_BYTES)


def _chart(analysis: Analysis, kernel: Kernel, uses: Mapping[Path, PathUse]) -> MemoryChart:
    kinds = [kind for kind in CoreKind if any(path.pipe and path.core_kind is kind for path in uses)]
    details = dict(_details(kernel, uses))
    boxes = [*_SHARED_BOXES, *(box for kind in kinds for box in _BOXES[kind])]
    arrows = [
        _arrow(route, _THINNEST, WAIT_COLOUR, []) for kind in kinds for route in _TO_AND_FROM_UNITS[kind]
    ]
    for path, use in uses.items():
        if path in _ROUTES:
            colour = PIPE_COLOURS[path.pipe] if path.pipe else COMMUNICATION_COLOUR
            width = _THINNEST + (_THICKEST - _THINNEST) * min(1, use.share or 0)
            arrow = _arrow(_ROUTES[path], width, colour if use.size_bytes else WAIT_COLOUR, _label(use))
            arrows.append(arrow._replace(is_idle=not use.size_bytes))
    return MemoryChart(
        kernel=kernel.name,
        summary=_summary(kernel, uses),
        top=min(box.y for box in boxes) - 10,
        bottom=max(box.y + box.height for box in boxes) + 2,
        boxes=[box._replace(detail=details.get(box.name, "")) for box in boxes],
        arrows=arrows,
        table=_table(analysis, uses),
    )


def _summary(kernel: Kernel, uses: Mapping[Path, PathUse]) -> Message:
    """What the figures cover, and the path to look at first."""
    told = []
    if kernel.time_us > 0:
        told.append(
            counted(
                "{count:,} launch, of {time}.",
                "{count:,} launches together, of {time} in all.",
                len(kernel.launches),
                time=duration(kernel.time_us),
            )
        )
    if shares := {path: use.share for path, use in uses.items() if use.share}:
        fullest = max(shares, key=shares.__getitem__)
        told.append(
            Message(
                "The highest known share of a peak is {share}, on {path}.",
                path=_name(fullest),
                share=percent(shares[fullest]),
            )
        )
    return sentences(*told)


def _details(kernel: Kernel, uses: Mapping[Path, PathUse]) -> Iterator[tuple[str, Message]]:
    """The second line of some boxes, by their names."""
    metrics = kernel.metrics
    if (hits := metrics["l2_hit_ratio"]) is not None:
        yield "L2", Message("{share} hits", share=percent(hits))
    vector_ratio = metrics["aic_vec_ratio"] or metrics["aiv_vec_ratio"]
    for unit, ratio in (("Vector", vector_ratio), ("Cube", metrics["aic_mac_ratio"])):
        if ratio is not None:
            yield unit, Message("{share} busy", share=percent(ratio))
    for memory in ("L0A", "L0B"):
        if direct := uses.get(Path("L2", memory)):
            yield memory, Message("{size} from L2", size=size(direct.size_bytes or 0))


def _label(use: PathUse) -> list[str]:
    if use.size_bytes is None:
        return [_NOT_RECORDED]
    lines = [size(use.size_bytes)]
    if use.gb_s:
        lines.append(f"{_bandwidth(use.gb_s)} GB/s")
    if use.share:
        lines.append(Message("{share} of peak", share=percent(use.share)))
    return lines


def _bandwidth(gb_s: float) -> str:
    return f"{gb_s:,.0f}" if gb_s >= 100 else f"{gb_s:.3g}"


def _arrow(route: Route, width: float, colour: str, label: list[str]) -> Arrow:
    start, end = complex(*route.start), complex(*route.end)
    along = (end - start) / abs(end - start)
    across = along * 1j * (width / 2 + 3.5)

    def points(*corners: complex) -> str:
        return " ".join(f"{corner.real:.1f},{corner.imag:.1f}" for corner in corners)

    shaft_start, shaft_end = start, end - _HEAD * along
    heads = [points(end, shaft_end + across, shaft_end - across)]
    if route.is_two_way:
        shaft_start = start + _HEAD * along
        heads.append(points(start, shaft_start + across, shaft_start - across))
    return Arrow(route, points(shaft_start, shaft_end), heads, round(width, 1), colour, label, is_idle=False)


def _table(analysis: Analysis, uses: Mapping[Path, PathUse]) -> Section:
    rows: list[Row] = [
        (
            _name(path),
            _NOT_RECORDED if use.size_bytes is None else size(use.size_bytes),
            "" if use.gb_s is None else _bandwidth(use.gb_s),
            "" if use.share is None else percent(use.share),
            use.remark or "",
        )
        for path, use in uses.items()
    ]
    columns: tuple[Column, ...] = (
        *(Column(Message("path")), figures(Message("moved")), figures("GB/s")),
        *(figures(Message("of peak")), Column(Message("remark"))),
    )
    if not any(use.remark for use in uses.values()):
        columns, rows = columns[:-1], [row[:-1] for row in rows]
    return Section("", Message("Memory paths"), columns, tuple(rows), (sentences(*_notes(analysis, uses)),))


def _name(path: Path) -> str:
    if path == L2_AND_CORES:
        return Message("L2 ↔ all cores")
    return f"{path.source} → {path.target} ({path.pipe.name})" if path.pipe else "HBM ↔ L2"


def _notes(analysis: Analysis, uses: Mapping[Path, PathUse]) -> Iterator[Message]:
    yield Message(
        "Figures are for all cores together, over the kernel's whole time. The thicker an arrow, the nearer "
        "it is to its peak. The peak of a core's path is that of the cores that ran."
    )
    if analysis.profile.is_modelled:
        yield Message("A result that is still in L2 at the end has not reached HBM.")
    else:
        yield Message("A GB is 10⁹ bytes here, and 2³⁰ in msprof.")
        if uses.get(Path("L1", "L0A"), PathUse()).size_bytes:
            yield Message(
                "The bytes into L0A and L0B are worked out from msprof's rates, and include any that come "
                "straight from L2."
            )
    if chip := analysis.roofs_chip:
        if any(use.remark and use.share is not None for use in uses.values()):
            yield Message("A peak with no remark is from aicprof's model of the {chip}.", chip=chip.name)
        else:
            yield Message("The peaks are from aicprof's model of the {chip}.", chip=chip.name)
        yield Message(
            "HBM is rated at {rated:,.0f} GB/s, and kernels reach about {reached} of that.",
            rated=chip.hbm.rated_gb_s,
            reached=percent(chip.hbm.reached_gb_s / chip.hbm.rated_gb_s),
        )
