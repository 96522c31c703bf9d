import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

from benchmarks.accuracy import llm_step, operators, tables
from benchmarks.accuracy.cases import CASES, HELD_OUT
from benchmarks.accuracy.scalar_loops import LOOPS, Loop

ROOT = Path(__file__).parents[2]


@click.command()
@click.option(
    "--shared",
    type=click.Path(path_type=Path),
    default=ROOT.parent / "shared",
    help="The folder that holds the measurements: silicon and corpus.",
)
@click.option("--write", is_flag=True, help="Put the table by class and the plot into docs/accuracy.md.")
def main(shared: Path, write: bool) -> None:
    """Print measured / simulated µs and the error of every case. Exit 1 if the vendor's rows miss a goal."""
    if write and not shared.is_dir():
        raise click.UsageError(f"--write needs {shared}")
    tasks = llm_step.measured_tasks(shared / "corpus") if shared.is_dir() else {}
    with ProcessPoolExecutor() as pool:
        running = {case.name: pool.submit(case.simulate) for case in CASES + HELD_OUT}
        loops = pool.map(Loop.simulate, LOOPS)
        checks = [*map(tables.Check, tasks, tasks.values(), pool.map(llm_step.Task.simulate, tasks))]
        results = {name: future.result() for name, future in running.items()}

    for group in dict.fromkeys(case.group for case in CASES + HELD_OUT):
        click.echo(tables.rows_of(results, group))
    click.echo("\n".join([tables.steps(results), tables.summary(results), tables.scalar_loops(loops)]))
    click.echo(tables.of_triton())
    click.echo(tables.of_pto())
    if not shared.is_dir():
        click.echo(f"{shared} is absent, so only the vendor's rows are checked", err=True)
    else:
        rows = operators.read_rows(shared / "silicon")
        by_class = tables.by_class(rows, results, checks)
        click.echo("\n".join([tables.check_rows(checks), tables.large_steps(rows), by_class]))
        if write:
            _write(by_class, rows)
    if missed := tables.missed_goals(results):
        sys.exit(f"goals missed: {'; '.join(missed)}")


def _write(by_class: str, rows: list[operators.Row]) -> None:
    from benchmarks.accuracy.plot import draw  # noqa: PLC0415 (matplotlib comes only with the dev extra)

    page = ROOT / "docs/accuracy.md"
    marked = re.compile(r"(?<=<!-- by-class -->\n).*(?=<!-- end -->)", re.DOTALL)
    page.write_text(marked.sub(f"\n{by_class}\n", page.read_text("utf-8")), "utf-8")
    draw(rows, page.with_suffix(".png"))


if __name__ == "__main__":
    main()
