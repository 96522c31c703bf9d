"""The search that `tune` makes where there are too many settings to try them all."""

import random
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from aicprof.analyzers.tuning import Trial
from aicprof.sweeps.agreement import TrialWork

_AT_ONCE = 4  # trials; it is fixed, so that a search is the same on every machine
_Point = tuple[int, ...]  # for each parameter, the index of its value


class TrialResult(NamedTuple):
    """`is_bad_input` says that the trial failed on an `InputError`, and not by a fault of the kernel.

    Only a Triton kernel that ran has `work`.
    """

    trial: Trial
    is_bad_input: bool = False
    work: TrialWork | None = None


def search(
    vary: Mapping[str, Sequence[object]],
    shape: dict[str, object],
    budget: int,
    run: Callable[[Sequence[dict[str, object]]], list[TrialResult]],
) -> list[TrialResult]:
    """The results of `budget` settings, which Optuna's TPE chooses with a fixed seed.

    Numbers are taken to be in order, and no setting runs twice.
    """
    import optuna  # slow to import

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=max(_AT_ONCE, budget // 4))
    study, generator = optuna.create_study(sampler=sampler), random.Random(0)
    space: dict[str, optuna.distributions.BaseDistribution] = {}
    for name, values in vary.items():
        if all(isinstance(value, int | float) for value in values):
            space[name] = optuna.distributions.IntDistribution(0, len(values) - 1)
        else:
            space[name] = optuna.distributions.CategoricalDistribution(range(len(values)))
    sizes = [len(values) for values in vary.values()]
    results: dict[_Point, TrialResult] = {}
    while len(results) < budget:
        batch: list[_Point] = []
        while len(batch) < min(_AT_ONCE, budget - len(results)):
            asked = study.ask(space)
            study.tell(asked, state=optuna.trial.TrialState.FAIL)  # the point that does run is added below
            suggested = tuple(int(asked.params[name]) for name in vary)
            batch.append(_untried_near(suggested, {*results, *batch}, sizes, generator))
        indices = [dict(zip(vary, point, strict=True)) for point in batch]
        settings = [shape | {name: vary[name][index] for name, index in chosen.items()} for chosen in indices]
        for point, chosen, result in zip(batch, indices, run(settings), strict=True):
            results[point] = result
            duration_us = result.trial.duration_us or float("inf")
            study.add_trial(optuna.trial.create_trial(params=chosen, distributions=space, value=duration_us))
    return [*results.values()]


def search_among(
    settings: Sequence[dict[str, object]],
    budget: int,
    run: Callable[[Sequence[dict[str, object]]], list[TrialResult]],
) -> list[TrialResult]:
    """As `search`, in a list of whole settings."""

    def run_at(chosen: Sequence[dict[str, Any]]) -> list[TrialResult]:
        return run([settings[point["place"]] for point in chosen])

    return search({"place": range(len(settings))}, {}, min(budget, len(settings)), run_at)


def _untried_near(
    start: _Point, tried: Collection[_Point], sizes: Sequence[int], generator: random.Random
) -> _Point:
    """The first point that has not been tried, on a random walk from `start`."""
    point = [*start]
    while tuple(point) in tried:
        axis = generator.randrange(len(point))
        point[axis] = (point[axis] + generator.choice((-1, 1))) % sizes[axis]
    return tuple(point)
