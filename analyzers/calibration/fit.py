"""Least squares on the logarithms of the times, with each figure held near its present value.

A simulation is slow, and a time is nearly linear in each cost. So the slopes are simulated a few times, and
the search runs on those. Every error that is reported comes from a real simulation.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from aicprof.analyzers.calibration.cases import TASK, Case, Simulated
from aicprof.analyzers.calibration.figures import FIGURES
from aicprof.analyzers.kernels.ranges import KINDS
from aicprof.profiler.model.table import Bools, Floats

Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]

ROUNDS = 3
_STEP = 0.25  # a smaller one would show more of how the order of the cores' copies shifts by chance
_TASK_NOISE, _PIPE_NOISE = 0.05, 0.2  # the errors that count as one standard deviation
_LARGE_ERROR = 0.15
_NOTABLE_PIPE = 0.1  # of the task's time
_DECIDED = 0.7  # the cases decide a figure if they cut its uncertainty to this share
_COVERED, _NORMAL_80 = 0.8, 1.28  # standard deviations that cover so much
# A new group may be worse than all that were seen, so a range leaves room for one more. It is a little less
# than a whole one, as the groups overlap in their errors.
_UNSEEN_GROUPS = 0.75
FEWEST_GROUPS = 4  # for a range


class Calibration(NamedTuple):
    """`left_out` has each case as simulated with the figures that were fitted to the other groups."""

    cases: Sequence[Case]
    factors: dict[str, float]
    spreads: dict[str, float]  # the factor by which each figure may still be off, 4 times in 5
    undecided: list[str]
    before: list[Simulated]
    after: list[Simulated]
    left_out: list[Simulated]
    factors_without: dict[str, dict[str, float]]


class _Linear(NamedTuple):
    """A row for each measured time. `slopes` are by the share that each cost grows from `at`."""

    at: Floats
    times: Floats
    slopes: Floats
    measured: Floats
    weights: Floats
    spreads: Floats
    signs: Floats  # -1 for a rate, as time is linear in its inverse

    def residuals(self, logs: Floats, rows: Bools) -> Floats:
        times = self.times + self.slopes @ np.expm1(self.signs * (logs - self.at))
        errors = np.log(np.maximum(times, self.times / 20) / self.measured)
        # A large error counts by its logarithm, not its square: it is more likely a gap in the model.
        softened = np.sign(errors) * _LARGE_ERROR * np.sqrt(np.log1p((errors / _LARGE_ERROR) ** 2))
        return np.append((softened * self.weights)[rows], logs / self.spreads)


def calibrate(
    cases: Sequence[Case], mapped: Mapper = map, figures: Mapping[str, float] = FIGURES
) -> Calibration:
    """Fits the figures to the cases. `mapped` is like `map`, and may simulate cases side by side."""
    # scipy comes only with an extra.
    from scipy.optimize import least_squares  # noqa: PLC0415

    names, sizes = list(figures), Counter(case.group for case in cases)
    rows = [(place, key) for place, case in enumerate(cases) for key in _judged(case)]
    group = np.array([cases[place].group for place, _ in rows])
    measured = np.array([cases[place].measured_us[key] for place, key in rows])
    noise = np.array([_TASK_NOISE if key == TASK else _PIPE_NOISE for _, key in rows])
    weights = 1 / noise / np.sqrt([sizes[name] for name in group])  # each group counts once
    spreads, signs = np.log([*figures.values()]), np.array([_sign(name) for name in names])

    def factors(logs: Floats) -> dict[str, float]:
        return dict(zip(names, np.exp(logs).tolist(), strict=True))

    logs = np.zeros(len(names))
    for _ in range(ROUNDS):
        by_case = list(mapped(partial(_with_each_step, factors(logs)), cases))
        times = np.array(
            [[simulated.times_us.get(key, 0) for simulated in by_case[place]] for place, key in rows]
        )
        unchanged, after_each_step = times[:, 0], times[:, 1:]
        linear = _Linear(
            at=logs,
            times=unchanged.clip(1e-6),
            slopes=(after_each_step - unchanged[:, np.newaxis]) / _STEP,
            measured=measured,
            weights=weights,
            spreads=spreads,
            signs=signs,
        )
        found = least_squares(linear.residuals, logs, args=(np.ones(len(rows), bool),))
        logs = found.x

    jacobian = np.asarray(found.jac)
    remaining = np.sqrt(np.diag(np.linalg.inv(jacobian.T @ jacobian))) / spreads
    without = {
        name: factors(least_squares(linear.residuals, logs, args=(group != name,)).x) for name in sizes
    }
    jobs = [(case, tried) for case in cases for tried in ({}, factors(logs), without[case.group])]
    results = list(mapped(_simulate, jobs))
    before, after, left_out = results[0::3], results[1::3], results[2::3]
    undecided = [name for name, share in zip(names, remaining, strict=True) if share > _DECIDED]
    return Calibration(
        cases=cases,
        factors=factors(logs),
        spreads=factors(_NORMAL_80 * remaining * spreads),
        undecided=undecided,
        before=before,
        after=after,
        left_out=left_out,
        factors_without=without,
    )


def ranges_of(cases: Sequence[Case], left_out: Sequence[Simulated]) -> dict[str, tuple[float, float]]:
    """The factors between which a measured time probably lies from the simulated one, by kind of launch.

    A kind with too few groups takes the range of all cases, and one with no case has none.
    """
    errors = np.array([case.error(simulated) for case, simulated in zip(cases, left_out, strict=True)])
    groups = np.array([case.group for case in cases])
    kinds = np.array([simulated.kind for simulated in left_out])
    if len(set(groups)) < FEWEST_GROUPS:
        return {}
    ranges = {}
    for kind in KINDS:
        if (own := kinds == kind).any():
            enough = own if len(set(groups[own])) >= FEWEST_GROUPS else slice(None)
            ranges[kind] = range_of(errors[enough], groups[enough].tolist())
    return ranges


def range_of(errors: Floats, groups: Sequence[str]) -> tuple[float, float]:
    """The factors that hold 4 in 5 of new launches like those with these errors. Each group counts once."""
    share = min(1, _COVERED * (1 + _UNSEEN_GROUPS / len(set(groups))))
    factor = float(np.exp(group_quantile(abs(np.log1p(errors)).tolist(), groups, share)))
    return 1 / factor, factor


def group_quantile(values: Sequence[float], groups: Sequence[str], share: float) -> float:
    return float(np.quantile(values, share, weights=group_weights(groups), method="inverted_cdf"))


def group_weights(groups: Sequence[str]) -> list[float]:
    """A weight for each value, so that each group weighs the same, however many values it has."""
    sizes = Counter(groups)
    return [1 / sizes[group] for group in groups]


def _judged(case: Case) -> list[str]:
    """The keys of the measured times that are long enough to be fitted."""
    return [key for key, time in case.measured_us.items() if time >= _NOTABLE_PIPE * case.measured_us[TASK]]


def _sign(name: str) -> int:
    return -1 if name.endswith(("gb_s", "per_cycle")) else 1


def _with_each_step(factors: dict[str, float], case: Case) -> list[Simulated]:
    """The case with these factors, and then with each cost in turn one step higher."""
    steps = (factors | {name: factor * (1 + _STEP) ** _sign(name)} for name, factor in factors.items())
    return [case.simulate(tried) for tried in (factors, *steps)]


def _simulate(job: tuple[Case, dict[str, float]]) -> Simulated:
    case, factors = job
    return case.simulate(factors)
