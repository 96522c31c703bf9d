import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

from benchmarks.accuracy import llm_step, tables
from benchmarks.accuracy.cases import CASES, HELD_OUT
from benchmarks.accuracy.scalar_loops import LOOPS, Loop

ROOT = Path(__file__).parents[2]


@click.command()
@click.option(
    "--corpus",
    type=click.Path(path_type=Path),
    default=ROOT.parent / "shared/corpus",
    help="The folder that holds llm-step.",
)
@click.option("--write", is_flag=True, help="Put the tables and the plot into docs/accuracy.md.")
def main(corpus: Path, write: bool) -> None:
    """Print measured / simulated µs and the error of every case. Exit 1 if a goal is missed."""
    has_corpus = (corpus / llm_step.TABLE).is_file()
    if write and not has_corpus:
        raise click.UsageError(f"--write needs {corpus / llm_step.TABLE}")
    tasks, left_out = llm_step.measured_tasks(corpus) if has_corpus else ({}, 0)
    with ProcessPoolExecutor() as pool:
        running = {case.name: pool.submit(case.simulate) for case in CASES + HELD_OUT}
        loops = pool.map(Loop.simulate, LOOPS)
        both = {
            task: (pool.submit(task.simulate, "warm"), pool.submit(task.simulate, "cold")) for task in tasks
        }
        results = {name: each.result() for name, each in running.items()}
        checks = [
            tables.Check(task, tasks[task], warm.result(), cold.result())
            for task, (warm, cold) in both.items()
        ]

    parts = {
        group: tables.rows_of(results, group)
        for group in dict.fromkeys(case.group for case in CASES + HELD_OUT)
    }
    parts |= {"steps": tables.steps(results), "summary": tables.summary(results)}
    parts["scalar-loops"] = tables.scalar_loops(loops)
    parts["held-out-summary"] = tables.held_out_summary(results)
    if checks:
        parts |= {"tasks": tables.check_rows(checks), "task-summary": tables.check_summary(checks, left_out)}
    else:
        click.echo(f"{corpus / llm_step.TABLE} is absent, so the 910B4 check is skipped", err=True)
    click.echo("\n".join(parts.values()))
    if write:
        from benchmarks.accuracy.plot import draw  # matplotlib comes only with the dev extra  # noqa: PLC0415 (slow to import, and seldom needed)

        page = ROOT / "docs/accuracy.md"
        marked = re.compile(r"<!-- ([\w-]+) -->\n.*?<!-- end -->", re.DOTALL)
        text = marked.sub(
            lambda match: f"<!-- {match[1]} -->\n\n{parts[match[1]]}\n<!-- end -->", page.read_text("utf-8")
        )
        page.write_text(text, "utf-8")
        draw(results, checks, page.with_suffix(".png"))
    if missed := tables.missed_goals(results):
        sys.exit(f"goals missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
