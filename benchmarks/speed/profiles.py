"""Reading real profiles: against the vendor's analyser, and against `json.load` alone."""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.measuring import CORPUS, ROUNDS, Row, ours, process

_JOB = CORPUS / "torch-level1"
_TIMELINE = _JOB / "rank0_ascend_pt" / "ASCEND_PROFILER_OUTPUT" / "trace_view.json"


def long_timeline(folder: Path, count: int) -> Path:
    """The corpus's step, again and again, until it has so many events."""
    events, path = json.loads(_TIMELINE.read_bytes()), folder / str(count) / "trace_view.json"
    timed = [each for each in events if each["ph"] != "M"]
    times = [float(each["ts"]) for each in timed]
    step_us = int(max(times) - min(times)) + 100_000
    path.parent.mkdir(exist_ok=True)
    with path.open("w") as file:
        file.write(json.dumps([each for each in events if each["ph"] == "M"])[:-1])
        for turn in range(-(-count // len(timed))):
            file.write(
                "," + json.dumps([_later(each, turn, step_us) for each in timed], separators=(",", ":"))[1:-1]
            )
        file.write("]")
    return path


def _later(event: dict[str, object], turn: int, step_us: int) -> dict[str, object]:
    whole, point, fraction = str(event["ts"]).partition(".")
    moved = event | {"ts": f"{int(whole) + turn * step_us}{point}{fraction}"}
    return moved | {"id": f"{event['id']}.{turn}"} if "id" in event else moved


def peer_rows(folder: Path) -> Iterator[Row]:
    """The peer writes beside its input, so both read a copy."""
    peer = shutil.which(os.environ.get("MSPROF_ANALYZE", "msprof-analyze"))
    if peer is None:
        raise SystemExit(
            "install msprof-analyze in an environment of its own, and set MSPROF_ANALYZE to its command"
        )
    job = shutil.copytree(_JOB, folder / "job", copy_function=shutil.copyfile)
    for each in (job, *job.rglob("*")):
        each.chmod(0o700)
    base, new = job / "rank0_ascend_pt", job / "rank1_ascend_pt"
    for name, own, theirs in (
        ("`analyze`, to `msprof-analyze advisor all`", ("analyze", base), ("advisor", "all", "-d", base)),
        ("`diff`, to `msprof-analyze compare`", ("diff", base, new), ("compare", "-d", new, "-bp", base)),
    ):
        mine, other = (
            ours(*own, rounds=ROUNDS),
            process(peer, *theirs, "-o", folder, rounds=ROUNDS, folder=folder),
        )
        yield Row(name, f"{mine.seconds:.2f} s, {other.seconds:.2f} s", mine.seconds / other.seconds, 1 / 3)


def timeline_rows(folder: Path) -> Iterator[Row]:
    path = long_timeline(folder, 1_000_000)
    plain = process(
        sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", path, rounds=ROUNDS
    )
    own, size = ours("analyze", path, rounds=ROUNDS), path.stat().st_size / 1e6
    yield Row(
        "`analyze` on a million events, to `json.load`",
        f"{own.seconds:.1f} s, {plain.seconds:.1f} s",
        own.seconds / plain.seconds,
        0.7,
    )
    yield Row(
        "Its memory, to the file's size", f"{own.megabytes:.0f} MB, {size:.0f} MB", own.megabytes / size, 3
    )
