"""The command that runs a suite of cases."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from aicprof.commands.first_suite import or_from_profile
from aicprof.commands.languages import command, option
from aicprof.commands.options import INPUT, OUTPUT, format_option, scheduler_option
from aicprof.commands.output import keep_apart
from aicprof.commands.printing import show, tell, tell_written
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.output import write_whole

if TYPE_CHECKING:
    from aicprof.reports.suite.site_folder import SiteFolder
    from aicprof.reports.suite.site_history import CommitFigures
    from aicprof.suites.results import SuiteRun

_FAILURES_IN_A_COMMENT, _CASES_IN_A_COMMENT = 20, 100


@command(
    Message(
        "Run every case of the TOML file SUITE, and judge its hazards, its results and its gates.\n\n"
        "A case for which nothing has changed is not run again. This executes their code, with your rights."
    )
)
@click.argument("path", metavar="SUITE", type=INPUT)
@option("--base", metavar="REV", help=Message("Run the cases on this git revision too, and compare."))
@option(
    "-o",
    "--output",
    "site_path",
    metavar="DIR",
    type=click.Path(path_type=Path, file_okay=False),
    help=Message("Write a site with an index, and the report and the diff of each case."),
)
@option(
    "--history",
    "history_path",
    type=OUTPUT,
    help=Message("Add this commit's times to the file. The site plots them."),
)
@option("--junit", type=OUTPUT, help=Message("Write a test for each case as JUnit XML."))
@option("--sarif", type=OUTPUT, help=Message("Write the hazards and the advice as SARIF."))
@option("--no-config", is_flag=True, help=Message("Take no settings from pyproject.toml."))
@scheduler_option
@format_option
@or_from_profile
def suite(
    path: Path,
    base: str | None,
    site_path: Path | None,
    history_path: Path | None,
    junit: Path | None,
    sarif: Path | None,
    no_config: bool,
    scheduler: str | None,
    format: Literal["text", "json", "markdown"],
) -> None:
    from aicprof.commands.suite_cases import prepared_suite
    from aicprof.reports.markdown import as_markdown
    from aicprof.reports.sarif import as_sarif
    from aicprof.reports.suite.documents import as_json, as_junit
    from aicprof.reports.suite.site_folder import SiteFolder
    from aicprof.reports.suite.summary import summarise_suite
    from aicprof.reports.terminal import as_text
    from aicprof.suites.base import commit_of
    from aicprof.suites.history import HistoryFile
    from aicprof.suites.results import SuiteRun
    from aicprof.suites.running import runner

    outputs = [output for output in (junit, sarif, history_path) if output]
    for place, output in enumerate(outputs):
        keep_apart(output, path, *outputs[:place])
    site = SiteFolder(site_path, outputs) if site_path else None
    read, cases, head = prepared_suite(path, no_config, [*outputs, site.path] if site else outputs)
    history = HistoryFile(history_path, path, head) if history_path else None
    revision = None if base is None else (base, commit_of(head.root, base))
    try:
        with runner(scheduler, tell) as started:
            run = SuiteRun(read, cases, head, revision, started)
    except KeyboardInterrupt:
        tell(Message("The cases that have finished are kept: run the command again to go on."))
        raise
    result = run.result
    if format == "json":
        show(as_json(result))
    elif format == "markdown":
        show(as_markdown(summarise_suite(result, _FAILURES_IN_A_COMMENT, _CASES_IN_A_COMMENT), ()))
    else:
        show(as_text(summarise_suite(result), sys.stdout.isatty()))
    if junit:
        write_whole(junit, as_junit(result))
        tell_written(junit)
    if sarif:
        write_whole(sarif, as_sarif(run.sarif_results(), result.root))
        tell_written(sarif)
    commits = []
    if history:
        commits = history.add(result, filter(None, (case.head.dependencies for case in run.cases)))
        tell_written(history.path)
    if site:
        _write_site(site, run, commits)
    sys.exit(result.exit_status)


def _write_site(site: "SiteFolder", run: "SuiteRun", commits: "list[CommitFigures]") -> None:
    from aicprof.reports.suite.site import CasePages, site_files
    from aicprof.reports.suite.site_folder import INDEX
    from aicprof.suites.store import load

    pages = (
        CasePages(*(load(page) if page else None for page in (case.report_page, case.diff_page)))
        for case in run.cases
    )
    site.write(site_files(run.result, pages, commits))
    tell_written(site.path / INDEX)
