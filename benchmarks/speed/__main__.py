import sys
import tempfile
from pathlib import Path

from benchmarks.speed import commands, engine, growth, operators, page, profiles

GROUPS = {
    "peer": profiles.peer_rows,
    "timeline": profiles.timeline_rows,
    "commands": commands.rows,
    "trips": commands.trip_rows,
    "operators": operators.rows,
    "first": commands.first_run_rows,
    "engine": engine.rows,
    "page": page.rows,
    "growth": growth.rows,
}


def main(names: list[str]) -> int:
    if not set(names) <= GROUPS.keys():
        sys.exit(f"give some of {', '.join(GROUPS)}, or none for all")
    print("| work | measured | ratio | goal, at most |\n|---|---|---:|---:|")
    missed = False
    for name in names or GROUPS:
        with tempfile.TemporaryDirectory() as folder:
            for row in GROUPS[name](Path(folder)):
                print(
                    f"| {row.work} | {row.measured} | {row.ratio:.2f}{'' if row.met else ', missed'} | "
                    f"{row.goal:.2g} |",
                    flush=True,
                )
                missed |= not row.met
    return missed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
