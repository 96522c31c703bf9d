"""The HTML report: one file that holds its styles, its data and BokehJS, and asks the network for nothing."""

from collections.abc import Mapping, Sequence

from bokeh.document import Document
from bokeh.plotting import figure
from bokeh.resources import Resources
from jinja2 import Environment

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.changes.diff import Diff
from aicprof.analyzers.gates.judging import Verdict
from aicprof.analyzers.metrics.glossary import MEANINGS
from aicprof.analyzers.quantities import duration
from aicprof.analyzers.tuning import Tuning
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import Pipe
from aicprof.reports import palette
from aicprof.reports.page import patch_view, texts
from aicprof.reports.page.charts import charts, sweep_chart
from aicprof.reports.page.lanes import TimelineData, timeline_data
from aicprof.reports.page.memory_chart import kernels_left_out, memory_charts, why_absent
from aicprof.reports.page.source_view import listings, totals_note
from aicprof.reports.page.timeline import timeline_figures
from aicprof.reports.sections import application, checklist, conflicts, explanation, faults, metrics, overview
from aicprof.reports.sections import diff as diff_sections
from aicprof.reports.sections.kernels import longest_kernels
from aicprof.reports.sections.plan import plan
from aicprof.reports.sections.section import RULE
from aicprof.reports.sections.source_lines import source_line
from aicprof.reports.summary import caveats, summarise
from aicprof.reports.templating import page_templates

_SITE_BOKEH = '<script src="../bokeh.min.js"></script><script>Bokeh.set_log_level("warn");</script>'
_LEGEND = {
    **{palette.PIPE_COLOURS[pipe]: Message("{pipe}: {job}", pipe=pipe.name, job=pipe.job) for pipe in Pipe},
    palette.WAIT_COLOUR: Message("waiting"),
    palette.LAUNCH_COLOUR: Message("launch"),
    palette.COMMUNICATION_COLOUR: Message("communication"),
    palette.HOST_COLOUR: Message("host and other"),
    palette.MARK_COLOUR: Message("the kernel's own marks"),
}


def as_page(result: Analysis | Diff | Tuning, outcomes: Sequence[Verdict] = (), in_site: bool = False) -> str:
    """The page in the current language. One `in_site` takes BokehJS and the index from the folder above."""
    sides: dict[Message, Analysis] = {}  # by the title of its timeline
    shown = None  # the analysis whose source and checklist the page has
    warnings = caveats(result)
    if isinstance(result, Tuning):
        template, drawn = "tuning.html", [sweep_chart(result)]
    elif isinstance(result, Diff):
        result = result.about_worst_rank()
        warnings = [*dict.fromkeys([*warnings, *caveats(result)])]
        template, drawn, shown = "diff.html", [], result.new
        sides = dict(zip(diff_sections.timeline_titles(result), (result.base, result.new), strict=True))
    else:
        template, drawn, shown = "report.html", charts(result), result
        sides = patch_view.timeline_sides(result)
    timelines = [
        timeline
        for side, (title, analysis) in enumerate(sides.items())
        if (timeline := timeline_data(analysis, title, side))
    ]
    figures = timeline_figures(len(timelines)) if timelines else {}
    figures |= {f"chart{index}": chart.plot for index, chart in enumerate(drawn) if chart.plot}
    bokeh_js = ""
    if figures:
        bokeh_js = (
            _SITE_BOKEH
            if in_site
            else Resources("inline", components=["bokeh"], log_level="warn").render_js()
        )
    page = _templates().get_template(template)
    return page.render(
        result=result,
        shown=shown,
        summary=summarise(result, outcomes),
        caveats=warnings,
        charts=drawn,
        memory_charts=memory_charts(result) if isinstance(result, Analysis) else [],
        listings=listings(shown) if shown else {},
        timelines=timelines,
        legend=_legend(timelines),
        timeline_notes=_timeline_notes(timelines),
        rules={finding.rule for finding in shown.findings} if shown else set(),
        bokeh_js=bokeh_js,
        in_site=in_site,
        script_data={
            "figures": _embedded(figures),
            "timelines": [
                timeline.for_scripts | {"hasSource": sides[timeline.title] is shown} for timeline in timelines
            ],
            "texts": texts.of_scripts(),
        },
    )


def _legend(timelines: Sequence[TimelineData]) -> dict[str, Message]:
    """The meaning of each colour that is in use."""
    in_use = {colour for timeline in timelines for colour in timeline.colours}
    return {colour: meaning for colour, meaning in _LEGEND.items() if colour in in_use}


def _timeline_notes(timelines: Sequence[TimelineData]) -> list[Message]:
    """Each note once. One that does not hold for all the timelines names its own."""
    notes = (
        note
        if all(note in other.notes for other in timelines)
        else Message("{title}: {notes}", title=timeline.title, notes=note)
        for timeline in timelines
        for note in timeline.notes
    )
    return [*dict.fromkeys(notes)]


def _embedded(figures: Mapping[str, figure]) -> dict[str, object]:
    """One document, as figures share a range, and the element that each of its roots goes into."""
    document = Document()
    for plot in figures.values():
        document.add_root(plot)
    return {
        "document": document.to_json(deferred=False),
        "roots": {plot.id: element for element, plot in figures.items()},
    }


def _templates() -> Environment:
    templates = page_templates()
    templates.globals |= {
        "texts": texts,
        "application": application,
        "changes": diff_sections,
        "checklist": checklist,
        "conflicts": conflicts,
        "explanation": explanation,
        "faults": faults,
        "metrics": metrics,
        "overview": overview,
        "longest_kernels": longest_kernels,
        "patch_view": patch_view,
        "plan": plan,
        "rule_column": RULE,
        "source_line": source_line,
        "totals_note": totals_note,
        "kernels_without_memory_chart": kernels_left_out,
        "why_no_memory_chart": why_absent,
        "duration": duration,
        "colours": palette.PIPE_COLOURS,
        "meanings": MEANINGS,
    }
    return templates
