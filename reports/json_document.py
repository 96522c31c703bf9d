"""The JSON that people script against. Keys may be added, and are never renamed. It is always in English."""

from collections.abc import Iterable, Mapping, Sequence
from math import isnan
from typing import Any

import msgspec
import numpy as np

from aicprof.analyzers.analysis import Analysis, microseconds
from aicprof.analyzers.application.totals import Total
from aicprof.analyzers.bound.result import Bound
from aicprof.analyzers.changes.diff import Delta, Diff
from aicprof.analyzers.gates.judging import Outcome, Verdict
from aicprof.analyzers.kernels.floor import targets_of
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.metrics import instruction_sums
from aicprof.analyzers.metrics.meter import metrics_of
from aicprof.analyzers.metrics.readings import other_counters
from aicprof.analyzers.patch import Patch
from aicprof.analyzers.plan import TuningPlan
from aicprof.analyzers.tuning import Trial, Tuning
from aicprof.profiler.base.output import plain
from aicprof.profiler.model.profile import WhatIf
from aicprof.profiler.model.table import Ints

SCHEMA = 1
_TOP_KERNELS, _GAPS = 100, 20


def as_json(result: Analysis | Diff | Tuning, outcomes: Sequence[Verdict]) -> str:
    if isinstance(result, Tuning):
        document = _tuning(result)
    else:
        document = _diff(result) if isinstance(result, Diff) else _analysis(result)
        document["gate"] = gate_document(outcomes)
    return msgspec.json.format(msgspec.json.encode(document, enc_hook=plain)).decode() + "\n"


def gate_document(verdicts: Sequence[Verdict]) -> dict[str, Any]:
    judged = [verdict for verdict in verdicts if isinstance(verdict, Outcome)]
    return {
        "passed": not any(outcome.failed for outcome in judged),
        "rules": _listed(judged),
        "skipped": _listed(verdict for verdict in verdicts if not isinstance(verdict, Outcome)),
    }


def _analysis(analysis: Analysis) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "source": analysis.profile.source,
        "verdict": analysis.verdict,
        "bound": _bound(analysis.bound_by) if analysis.bound_by else None,
        "duration_us": analysis.duration_us,
        "duration_range_us": analysis.duration_range_us,
        "duration_by_l2_us": analysis.duration_by_l2_us,
        "metrics": analysis.metrics,
        "null_reasons": analysis.null_reasons,
        "breakdown_us": analysis.breakdown_us._asdict(),
        "kernels": _launches(analysis),
        "bank_conflicts": [
            conflict._asdict() | {"fix": conflict.fix._asdict()} for conflict in analysis.conflicts
        ],
        "plan": _plan(analysis.plan, analysis.patch) if analysis.plan else None,
        "checklist": _listed(analysis.findings),
        **_explanation(analysis),
        **_application(analysis),
    }


def _bound(bound: Bound) -> dict[str, Any]:
    return {
        "parts": bound.parts,
        "critical_path_us": bound.times_us if bound.path else None,
        "gain_at_twice_the_speed_us": bound.gains_us or None,
        "gain_of_the_first_two_us": bound.together_us,
    }


def _plan(plan: TuningPlan, patch: Patch | None) -> dict[str, Any]:
    return {
        "steps": _listed(plan.steps),
        "duration_us": plan.duration_us,
        "floor_us": plan.floor_us,
        "left": _listed(plan.left),
        "unexplained": _listed(plan.unexplained),
        "tried": _listed(plan.tried),
        "unsimulated": _listed(plan.unsimulated),
        "bound": plan.bound,
        "patch": _patch(patch) if patch else None,
    }


def _patch(patch: Patch) -> dict[str, Any]:
    return {
        "steps": [step.rule for step in patch.steps],
        "duration_us": patch.duration_us,
        "changes": _listed(patch.steps),
        "left_out": _listed(patch.left_out),
        "checked": patch.checked,
        "files": [file.name for file in patch.files],
        "params": dict(patch.params),
        "args": patch.args,
        "grid": patch.grid,
    }


def _explanation(analysis: Analysis) -> dict[str, Any]:
    path, bubbles, whatif = analysis.critical_path, analysis.bubbles, analysis.profile.source.whatif
    longest = next((kernel for kernel in analysis.kernel_groups if kernel.computes), None)
    return {
        "critical_path": {"by_pipe_us": path.by_pipe, "by_line": _listed(path.by_line)} if path else None,
        "bubbles": _listed(bubbles.rows) if bubbles else None,
        "floors": [
            {"kernel": kernel.name, "duration_us": kernel.time_us, **floor._asdict()}
            for kernel, floor in analysis.floors
        ],
        "targets": _listed(targets_of(longest)) if longest else [],
        "hazards": analysis.profile.hazards,
        "whatif": _whatif(whatif, analysis.duration_us or 0) if whatif else None,
    }


def _whatif(whatif: WhatIf, duration_us: float) -> dict[str, Any]:
    return msgspec.structs.asdict(whatif) | {"gain_us": whatif.base_duration_us - duration_us}


def _tuning(tuning: Tuning) -> dict[str, Any]:
    def entry(trial: Trial) -> dict[str, Any]:
        return {key: value for key, value in trial._asdict().items() if value is not None}

    return {
        "schema": SCHEMA,
        "source": {"simulated": True, "name": tuning.name, "chip": tuning.chip, "params": tuning.fixed},
        "best": tuning.best and entry(tuning.best),
        "dispatch": _listed(tuning.dispatch),
        "best_fixed": tuning.best_fixed,
        "trials": [*map(entry, tuning.trials)],
        "checked": tuning.checked,
    }


def _application(analysis: Analysis) -> dict[str, Any]:
    application, idle = analysis.application, analysis.application.idle
    computing = [kernel for kernel in analysis.kernel_groups if kernel.computes]
    return {
        "ranks": _listed(application.ranks.rows) if application.ranks else [],
        "steps": _listed(application.steps),
        "operator_types": [
            {"type": operator_type, "unit": unit or None, **total._asdict()}
            for (operator_type, unit), total in application.by_type.items()
        ],
        "units": _totals("unit", application.by_unit),
        "collectives": _totals("collective", application.by_collective),
        "models": _totals("model", application.by_model),
        "host_calls": _totals("host_call", application.by_host_call),
        "slices": [] if len(analysis.profile.launches) else _totals("slice", application.by_span_name),
        "top_kernels": [_kernel(analysis, kernel) for kernel in computing[:_TOP_KERNELS]],
        "idle_us": idle.by_cause_us if idle else None,
        "longest_gaps": _listed(idle.longest(_GAPS)) if idle else [],
        "links": _listed(application.links),
        "chains": _listed(application.chains),
        "peak_memory": {name: peak._asdict() for name, peak in application.peaks.items()},
        "other_counters": other_counters(analysis.profile),
        "instruction_sums": _listed(instruction_sums.by_instruction(analysis.profile.instruction_sums)),
        "line_sums": _listed(instruction_sums.by_line(analysis.profile.instruction_sums)),
    }


def _totals(key: str, totals: Mapping[Any, Total]) -> list[dict[str, Any]]:
    return [{key: label, **total._asdict()} for label, total in totals.items()]


def _listed(rows: Iterable[Any]) -> list[dict[str, Any]]:
    return [row._asdict() for row in rows]


def _kernel(analysis: Analysis, kernel: Kernel) -> dict[str, Any]:
    busiest, roof = kernel.busiest, analysis.roof(kernel)
    return {
        "name": kernel.name,
        "type": kernel.type or None,
        "input_shapes": kernel.shapes or None,
        "host_call": kernel.host_call or None,
        "host_calls": dict(kernel.host_calls.most_common()),
        "launches": len(kernel.launches),
        "total_us": kernel.time_us,
        "pipe": busiest and busiest.pipe.name,
        "pipe_ratio": busiest and busiest.ratio,
        "roof": roof and roof.name,
        "roof_ratio": roof and roof.ratio,
    }


def _launches(analysis: Analysis) -> list[dict[str, Any]]:
    launches = analysis.profile.launches
    span_names = np.append(analysis.profile.spans.name, [None])  # an unknown span is -1, and so the last
    columns = {
        **{
            name: [text or None for text in launches[name]]
            for name in ("name", "type", "unit", "input_shapes")
        },
        "start_us": _known_times_us(launches.start_ps),
        "duration_us": _known_times_us(launches.duration_ps),
        "blocks": [count if count > 0 else None for count in launches.blocks.tolist()],
        **{name: _known_numbers(launches[name]) for name in ("device", "stream", "step", "model")},
        "host_call": span_names[launches.call].tolist(),
        "host_operator": span_names[launches.operator].tolist(),
        "metrics": metrics_of(analysis.launch_metrics),
    }
    entries: list[dict[str, Any]] = [
        dict(zip(columns, row, strict=True), cores=[]) for row in zip(*columns.values(), strict=True)
    ]
    for (launch, core), metrics in zip(analysis.core_rows, metrics_of(analysis.core_metrics), strict=True):
        entries[launch]["cores"].append({"core": core, "metrics": metrics})
    return entries


def _known_times_us(times_ps: Ints) -> list[float | None]:
    return [None if isnan(time_us) else time_us for time_us in microseconds(times_ps).tolist()]


def _known_numbers(numbers: Ints) -> list[int | None]:
    return [number if number >= 0 else None for number in numbers.tolist()]


def _diff(diff: Diff) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "base": _analysis(diff.base),
        "new": _analysis(diff.new),
        "changes": {
            "verdict": diff.verdict,
            "reason": diff.reason,
            "warnings": diff.warnings,
            "kernels": _listed(diff.kernels),
            "ranks": [
                {
                    "rank": rank,
                    "duration_us": _delta(of_rank.duration_us),
                    "kernels": _listed(kernel._replace(rank=rank) for kernel in of_rank.kernels),
                }
                for rank, of_rank in diff.ranks.items()
            ],
            "regressions": [change.name for change in diff.regressions()],
            "communication_regressions": [change.name for change in diff.regressions(communication=True)],
            **{
                name: _listed(getattr(diff, name)) for name in ("by_kernel", "by_pipe", "by_cause", "by_line")
            },
            "duration_us": _delta(diff.duration_us),
            "metrics": {name: _delta(delta) for name, delta in diff.metrics.items()},
            "breakdown_us": {name: _delta(delta) for name, delta in diff.breakdown_us.items()},
            "checklist": [
                {"rule": new.rule, "base": base.status, "new": new.status} for base, new in diff.checklist
            ],
        },
    }


def _delta(delta: Delta) -> dict[str, float | None]:
    return delta._asdict() | {"change": delta.change, "percent": delta.percent}
