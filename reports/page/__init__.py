"""The HTML report: one file that holds its styles, its data and BokehJS, and asks the network for nothing."""

from collections.abc import Sequence
from pathlib import Path

from bokeh.embed import json_item
from bokeh.resources import Resources
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.diff import Diff
from aicprof.analyzers.gates import Outcome
from aicprof.reports import application_sections, sections
from aicprof.reports.page.bars import timeline_bars
from aicprof.reports.page.timeline import timelines
from aicprof.reports.palette import PIPE_COLOURS
from aicprof.reports.summary import caveats, summarise

_KERNELS, _CONFLICTS = 30, 40


def as_page(result: Analysis | Diff, outcomes: Sequence[Outcome] = ()) -> str:
    sides = {"base": result.base, "new": result.new} if isinstance(result, Diff) else {"": result}
    drawn = {title: bars for title, each in sides.items() if (bars := timeline_bars(each))}
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {}  # Jinja would sort the keys, and Bokeh needs their order
    return templates.get_template("diff.html" if isinstance(result, Diff) else "report.html").render(
        result=result,
        summary=summarise(result, outcomes),
        caveats=caveats(result),
        sections=sections,
        application=application_sections,
        most={"kernels": _KERNELS, "conflicts": _CONFLICTS},
        colours=PIPE_COLOURS,
        drawn=drawn,
        legend={name: colour for bars in drawn.values() for name, colour in bars.legend.items()},
        plot=json_item(timelines(drawn)) if drawn else None,
        bokeh_js=Resources("inline", components=["bokeh"], log_level="warn").render_js() if drawn else "",
        source_line=lambda location: _source_line(
            result.new if isinstance(result, Diff) else result, location
        ),
    )


def _source_line(analysis: Analysis, location: str) -> str:
    file, _, number = location.rpartition(":")
    lines = analysis.profile.files.get(file, "").split("\n")
    return lines[int(number) - 1].strip() if number.isdigit() and int(number) <= len(lines) else ""
