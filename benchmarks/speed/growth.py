"""Each command at ten times the size."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.measuring import Row, ours
from benchmarks.speed.profiles import long_timeline

_TILES, _EVENTS = 4096, 100_000
_ABOUT_TENFOLD = 11


def rows(folder: Path) -> Iterator[Row]:
    def commands(scale: int) -> dict[str, tuple[str | Path, ...]]:
        size = "-D", f"n={scale * _TILES * 1024}", "-D", "tile=1024"
        trace, timeline, out = (
            folder / f"{scale}.json",
            long_timeline(folder, scale * _EVENTS),
            folder / "out",
        )
        return {
            "run": ("run", "add", *size, "-o", trace),
            "analyze": ("analyze", trace),
            "report": ("report", trace, "-o", out / "r.html"),
            "diff": ("diff", trace, trace),
            "whatif": ("whatif", trace, "--buffers", "3"),
            "export": ("export", trace, "--to", "perfetto", "-o", out / "p.json"),
            "tune": ("tune", "add", *size, "--vary", "buffers=1,2"),
            "analyze, of a real timeline": ("analyze", timeline),
            "report, of a real timeline": ("report", timeline, "-o", out / "r.html"),
            "diff, of a real timeline": ("diff", timeline, timeline),
        }

    for (name, small), large in zip(commands(1).items(), commands(10).values(), strict=True):
        one, ten = ours(*small), ours(*large)
        measured = f"{one.seconds:.1f} to {ten.seconds:.1f} s, {one.megabytes:.0f} to {ten.megabytes:.0f} MB"
        yield Row(
            f"Ten times the size: {name}",
            measured,
            max(ten.seconds / one.seconds, ten.megabytes / one.megabytes),
            _ABOUT_TENFOLD,
        )
