"""The sections of metrics: the use of the pipes, of each core, and of the whole chip."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.metrics.busiest import busy_pipes
from aicprof.analyzers.metrics.glossary import MEANINGS, null_reasons
from aicprof.analyzers.metrics.meter import CORE_TIME, FIXPIPE_WAIT, metrics_of, ratio_name, time_name
from aicprof.analyzers.quantities import duration
from aicprof.profiler.base.messages import Message, counted, listed, sentences
from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.reports.sections.section import (
    METRIC,
    NULL,
    PIPE,
    TIME_US,
    Bar,
    Column,
    Row,
    Section,
    figures,
    microseconds,
    number,
)

_ALWAYS_NAMED = ("aic_mte2_ratio", "aiv_mte2_ratio")
_OVERALL = (
    *("parallelism", "parallelism_limit", "overlap_ratio", "gm_bandwidth_gb_s", "bandwidth_ratio"),
    *("hbm_bandwidth_gb_s", "l2_hit_ratio", "bank_conflict_ratio", "mte2_ratio"),
)
_HEADLINE_CANDIDATES = (
    *_ALWAYS_NAMED,
    *("parallelism", "bandwidth_ratio", "aic_mac_ratio", "aiv_vec_ratio", "aiv_vec_bankgroup_cflt_ratio"),
)
_HEADLINE_FIGURES, _HEADLINE_PIPES = 3, 2


class HeadlineFigure(NamedTuple):
    metric: str
    value: str
    meaning: Message


def pipe_use(analysis: Analysis) -> Section:
    metrics = analysis.counter_metrics
    rows: list[Row] = []
    for kind in CoreKind:
        for pipe in kind.pipes:
            metric = ratio_name(kind, pipe)
            if (ratio := metrics[metric]) is not None:
                rows.append(
                    (metric, pipe.job, Bar(ratio, pipe), microseconds(metrics[time_name(kind, pipe)]))
                )
    core_times = [
        Message("{metric} is {value}.", metric=metric, value=number(metric, metrics[metric]))
        for metric in CORE_TIME.values()
        if metrics[metric] is not None
    ]
    notes = [sentences(*core_times)] if core_times else []
    notes += _on_scalar_time(analysis)
    if waiting := metrics[FIXPIPE_WAIT]:
        notes.append(
            Message(
                "As in msprof, Fixpipe's time includes {time} in which it waits for Mmad at a unit flag.",
                time=duration(waiting * (metrics[CORE_TIME[CoreKind.CUBE]] or 0)),
            )
        )
    notes += _why_null(null_reasons(analysis.profile, metrics), _ALWAYS_NAMED)
    columns = METRIC, PIPE, Column(Message("busy")), figures(Message("µs per core"))
    return Section("pipe-use", Message("Pipe use"), columns, tuple(rows), tuple(notes))


def _on_scalar_time(analysis: Analysis) -> Iterator[Message]:
    """Notes on what the scalar time includes, as a high scalar ratio is easily taken for the bound."""
    working_kinds = {busy.kind for busy in busy_pipes(analysis.counter_metrics)}
    for kind in CoreKind:
        if working_kinds and kind not in working_kinds and analysis.counter_metrics[ratio_name(kind, Pipe.S)]:
            yield Message(
                "The {kind} cores have no work: their scalar time is only start-up and waiting.",
                kind=kind.label,
            )
    kernels = analysis.kernel_groups if analysis.profile.is_modelled else []
    if start_us := sum(kernel.scalar_prologue_us for kernel in kernels):
        yield Message(
            "As in msprof, scalar time includes {time} in which each core starts up.", time=duration(start_us)
        )


def overall(analysis: Analysis) -> Section:
    conflict_ratios = [metric for metric in analysis.metrics if metric.endswith("_cflt_ratio")]
    rows = tuple(
        (metric, number(metric, value), MEANINGS[metric])
        for metric in (*_OVERALL, *conflict_ratios)
        if (value := analysis.metrics[metric]) is not None
    )
    columns = METRIC, figures(Message("value")), Column(Message("meaning"))
    return Section("metrics", Message("Metrics"), columns, rows, _why_null(analysis.null_reasons, _OVERALL))


def _why_null(reasons: Mapping[str, Message], metrics: Sequence[str]) -> tuple[Message, ...]:
    """A note for each reason for which some of these metrics are null."""
    by_reason = defaultdict[str, list[str]](list)
    for metric in metrics:
        if metric in reasons:
            by_reason[reasons[metric]].append(metric)
    return tuple(
        counted(
            "{metrics} is null: {reason}.",
            "{metrics} are null: {reason}.",
            len(names),
            metrics=listed(names),
            reason=reason,
        )
        for reason, names in by_reason.items()
    )


class _Core(NamedTuple):
    name: str
    metrics: Mapping[str, float | None]


def cores(analysis: Analysis) -> list[Section]:
    """A table for each kind of core, of the longest launch whose cores were recorded one by one."""
    if not analysis.core_rows:
        return []
    launches = analysis.profile.launches
    longest = max(
        (launch for launch, _ in analysis.core_rows), key=lambda launch: launches.duration_ps[launch]
    )
    names = {row: name for row, (launch, name) in enumerate(analysis.core_rows) if launch == longest}
    rows = list(names)
    metrics = metrics_of({metric: column[rows] for metric, column in analysis.core_metrics.items()})
    all_cores = list(map(_Core, names.values(), metrics))
    notes = []
    if len(launches) > 1:
        notes.append(Message("Of the longest launch, {kernel}.", kernel=launches.name[longest]))
    sections = []
    for kind, time_metric in CORE_TIME.items():
        if of_kind := [core for core in all_cores if core.metrics[time_metric] is not None]:
            sections.append(_cores_of_kind(kind, of_kind, tuple(notes)))
    return sections


def _cores_of_kind(kind: CoreKind, cores: Sequence[_Core], notes: tuple[Message, ...]) -> Section:
    def use(core: _Core, pipe: Pipe) -> Bar | None:
        ratio = core.metrics[ratio_name(kind, pipe)]
        return None if ratio is None else Bar(ratio, pipe)

    pipes = [pipe for pipe in kind.pipes if any(use(core, pipe) for core in cores)]
    rows = tuple(
        (core.name, microseconds(core.metrics[CORE_TIME[kind]]), *(use(core, pipe) or NULL for pipe in pipes))
        for core in cores
    )
    title = counted("{count:,} {kind} core", "{count:,} {kind} cores", len(cores), kind=kind.label)
    columns = Column(Message("core")), TIME_US, *(Column(pipe.name) for pipe in pipes)
    return Section(f"{kind.prefix}-cores", title, columns, rows, notes)


def headline_figures(analysis: Analysis) -> list[HeadlineFigure]:
    """The few figures that open a page. Those of the pipes that bound the time come first."""
    parts = analysis.bound_by.parts if analysis.bound_by else ()
    pipes = busy_pipes(analysis.metrics)
    if parts:
        leading = [busy for part in parts for busy in pipes if part.pipe is busy.pipe][:_HEADLINE_PIPES]
    else:
        leading = pipes[:1]
    working_kinds = {busy.kind for busy in pipes}
    idle_prefixes = tuple(kind.prefix for kind in CoreKind if pipes and kind not in working_kinds)
    candidates = dict.fromkeys(
        [*(ratio_name(busy.kind, busy.pipe) for busy in leading), *_HEADLINE_CANDIDATES]
    )
    known = [
        HeadlineFigure(metric, f"{value:.2f}", MEANINGS[metric])
        for metric in candidates
        if (value := analysis.metrics[metric]) is not None and not metric.startswith(idle_prefixes)
    ]
    return known[:_HEADLINE_FIGURES]
