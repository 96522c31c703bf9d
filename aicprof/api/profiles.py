"""The functions of the Python API that work on profiles. The commands are thin spellings of these."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.changes.diff import Diff
from aicprof.analyzers.changes.kernels import Floors
from aicprof.analyzers.gates.judging import Outcome, Verdict
from aicprof.analyzers.gates.judging import check as check_rule
from aicprof.analyzers.gates.rules import parse_rule
from aicprof.analyzers.tuning import Tuning
from aicprof.profiler.base import progress
from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.base.language import LANGUAGES, Language, speaking
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.output import write_whole
from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.edits.whatif import WhatIfOptions, replay, simulate_changed
from aicprof.profiler.model.profile import Profile
from aicprof.reports.summary import caveats, summarise
from aicprof.reports.terminal import as_text
from aicprof.sources.loading import Selection, load_one, load_ranks, load_with_peers, of_rank, select_ranks

__all__ = [
    "Analysis", "Diff", "InputError", "KernelError", "Profile", "Tuning",
    "analyze", "diff", "export", "gate", "load", "render", "replay", "report", "save", "whatif",
    "write_sarif",
]  # fmt: skip

Subject = Analysis | Profile | str | Path


def whatif(
    profile: Subject,
    *,
    speed: Mapping[str, float] | None = None,
    buffers: int | None = None,
    bank_conflicts: bool = True,
    bypass_l2: bool = False,
    needless_barriers: bool = True,
    chip: str | Path | None = None,
    scalar_waits: bool = True,
    without: Sequence[str] = (),
) -> Profile:
    """Simulates a trace from `run` again. Raises `InputError` for a change that cannot be simulated."""
    model = None if chip is None else load_chip(chip)
    lines = [without] if isinstance(without, str) else without
    changes = WhatIfOptions(
        speed or {}, buffers, bank_conflicts, bypass_l2, needless_barriers, model, scalar_waits, lines
    )
    return simulate_changed(_profile(profile), changes)


def load(path: str | Path, *, rank: int | None = None) -> Profile:
    """Reads a trace, or what msprof or torch_npu recorded: a file, or the folder around it."""
    return load_one(Path(path), rank)


def save(profile: Profile, path: str | Path) -> None:
    """Writes a trace that Perfetto opens too. A name that ends in `.gz` compresses it."""
    from aicprof.profiler.trace.file import write_trace

    write_trace(profile, Path(path))


def export(profile: Subject, to: Literal["perfetto", "msprof"], path: str | Path) -> Path:
    """Writes a whole Chrome trace, or an `OPPROF_*` folder within `path`. Returns the path it wrote."""
    from aicprof.profiler.trace.opprof import write_opprof
    from aicprof.profiler.trace.view import write_perfetto

    if to not in ("perfetto", "msprof"):
        raise InputError(Message("there is no export to {to!r}: give 'perfetto' or 'msprof'", to=to))
    progress.show(Message("writing {name}", name=Path(path).name))
    write = write_perfetto if to == "perfetto" else write_opprof
    return write(_profile(profile), Path(path))


def analyze(
    profile: Subject,
    *,
    step: int | None = None,
    rank: int | None = None,
    kernel: str | None = None,
    chip: str | Path | None = None,
    scheduler: str | None = None,
    price: bool = True,
    ignore: Sequence[str] = (),
) -> Analysis:
    """A folder of several ranks gives the analysis of `rank` or of the first, with a comparison of all.

    `chip` names the one that a real profile ran on. `scheduler` is the address of a Dask cluster. With
    `price`, the fixes that the checklist advises, and the other states of L2, are simulated when they are
    first read. `ignore` silences hazards, each as KIND, FILE:LINE or KIND@FILE:LINE.
    """
    selects_all = not ignore and all(choice is None for choice in (step, rank, kernel, chip))
    if isinstance(profile, Analysis) and selects_all and (price or not profile.priced):
        return profile
    selection = Selection(step, kernel, None if chip is None else load_chip(chip), tuple(ignore))
    if isinstance(profile, str | Path):
        detailed, peers = load_with_peers(Path(profile), step, scheduler, rank)
        read = partial(load_ranks, Path(profile).absolute(), scheduler)
        job = partial(select_ranks, read, selection) if peers and rank is None else None
        return Analysis(selection.of(detailed), peers, price, job)
    if isinstance(profile, Profile):
        return Analysis(selection.of(profile if rank is None else of_rank(profile, rank)), priced=price)
    same_peers = profile.peers if step is None else ()  # their summaries cannot be narrowed to a step
    if rank is not None:
        chosen = profile.by_rank[rank].profile if rank in profile.by_rank else of_rank(profile.profile, rank)
        return Analysis(selection.of(chosen), same_peers, price)
    job = partial(select_ranks, profile.job, selection) if profile.job else None
    return Analysis(selection.of(profile.profile), same_peers, price, job)


def diff(base: Subject, new: Subject, *, noise: tuple[float, float] | None = None) -> Diff:
    """Compares two profiles.

    `noise` is the percentage, and the µs, by which a measured kernel may change and not count.
    """
    floors = None
    if noise:
        percent, absolute_us = noise
        floors = Floors(percent / 100, absolute_us)
    return Diff(analyze(base), analyze(new), floors)


def gate(result: Subject | Diff, *rules: str) -> list[Outcome]:
    """Judges rules as `--fail-if` does. Raises `InputError` for a rule that cannot be judged."""
    subject = _result(result)
    return [check_rule(parse_rule(rule, isinstance(subject, Diff)), subject) for rule in rules]


def render(
    result: Subject | Diff | Tuning,
    format: Literal["text", "json", "markdown", "html"] = "text",
    *,
    gate: Sequence[Verdict] = (),
    colour: bool = False,
    all_counters: bool = False,
    short: bool = False,
    lang: Language = "en",
) -> str:
    """The report of a profile, a diff or a sweep, in the language `lang`. JSON is the same in every language.

    With `short`, the text of a simulated run has only the plan, the findings and the use of the pipes.
    """
    if lang not in LANGUAGES:
        raise InputError(Message("there is no language {lang!r}: give 'en' or 'zh'", lang=lang))
    subject = result if isinstance(result, Tuning) else _result(result)
    with speaking(lang):
        match format:
            case "text":
                return as_text(summarise(subject, gate, all_counters, short and not all_counters), colour)
            case "json":
                from aicprof.reports.json_document import as_json

                return as_json(subject, gate)
            case "markdown":
                from aicprof.reports.markdown import as_markdown

                return as_markdown(summarise(subject, gate, all_counters), caveats(subject))
            case "html":
                from aicprof.reports.page import as_page  # Bokeh is slow to import

                return as_page(subject, gate)
    raise InputError(
        Message("there is no format {format!r}: give 'text', 'json', 'markdown' or 'html'", format=format)
    )


def report(
    result: Subject | Diff | Tuning,
    path: str | Path = "report.html",
    *,
    gate: Sequence[Verdict] = (),
    lang: Language = "en",
) -> None:
    """Writes the HTML page of a profile, a diff or a sweep, in the language `lang`."""
    progress.show(Message("writing {name}", name=Path(path).name))
    write_whole(Path(path), render(result, "html", gate=gate, lang=lang).encode())


def write_sarif(result: Subject, path: str | Path, *, folder: str | Path = ".") -> None:
    """Writes the hazards and the advice as SARIF. `folder` is the one that holds the kernel's source."""
    from aicprof.reports.sarif import as_sarif, results_of

    write_whole(Path(path), as_sarif([*results_of(analyze(result))], Path(folder)))


def _in_notebook(result: Analysis | Profile | Diff | Tuning) -> str:
    """The page in a frame, which keeps its styles and scripts apart from the notebook's."""
    import html

    page = html.escape(render(result, "html"))
    return f'<iframe srcdoc="{page}" style="width: 100%; height: 800px; border: 0"></iframe>'


for _kind in (Profile, Analysis, Diff, Tuning):  # which cannot import the reports themselves
    _kind._repr_html_ = _in_notebook  # type: ignore[union-attr]


def _profile(subject: Subject) -> Profile:
    if isinstance(subject, str | Path):
        return load(subject)
    return subject if isinstance(subject, Profile) else subject.profile


def _result(result: Subject | Diff) -> Analysis | Diff:
    return result if isinstance(result, Diff) else analyze(result)
