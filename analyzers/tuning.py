"""The outcome of a sweep."""

from collections import defaultdict
from typing import NamedTuple

from aicprof.profiler.base.messages import Message


class Trial(NamedTuple):
    """One setting, with its simulated duration or with why it failed.

    `incomplete` says why the duration may lack launches.
    """

    params: dict[str, object]
    duration_us: float | None = None
    error: Message | None = None
    incomplete: Message | None = None


class Choice(NamedTuple):
    """The best setting for one shape. `fixed_us` is what `Tuning.best_fixed` takes there."""

    shape: dict[str, object]
    params: dict[str, object] | None
    duration_us: float | None
    fixed_us: float | None


class Tuning(NamedTuple):
    """The trials of a sweep over so many `settings`.

    `shapes` names the parameters that describe the input. Each of their values has its own best setting.
    `checked` says whether the trials' outputs were compared, for a kernel whose host does not check them.
    """

    name: str
    chip: str
    fixed: dict[str, object]
    shapes: tuple[str, ...]
    trials: list[Trial]
    settings: int = 0
    checked: Message | None = None

    @property
    def best(self) -> Trial | None:
        """The fastest trial. None with shapes, whose trials do not compare: see `dispatch`."""
        return None if self.shapes else _fastest(self.trials)

    @property
    def best_fixed(self) -> dict[str, object] | None:
        """The one setting that works for every shape and is, on average, least behind each one's best."""
        by_shape = self.by_shape
        slowdowns = defaultdict[str, list[float]](list)  # by setting, one for each shape where it works
        for trials in by_shape.values():
            best = _fastest(trials)
            for trial in trials:
                if trial.duration_us and best and best.duration_us:
                    slowdowns[spelt(self.setting(trial))].append(trial.duration_us / best.duration_us)
        settings = map(self.setting, self.trials)
        working = [setting for setting in settings if len(slowdowns[spelt(setting)]) == len(by_shape)]
        return min(working, key=lambda setting: sum(slowdowns[spelt(setting)]), default=None)

    @property
    def dispatch(self) -> list[Choice]:
        """The best setting for each shape. Empty without shapes."""
        if not self.shapes:
            return []
        choices, best_fixed = [], self.best_fixed
        for trials in self.by_shape.values():
            shape, best = self._shape(trials[0]), _fastest(trials)
            fixed_us = next(
                (trial.duration_us for trial in trials if self.setting(trial) == best_fixed), None
            )
            if best is None:
                choices.append(Choice(shape, None, None, fixed_us))
            else:
                choices.append(Choice(shape, self.setting(best), best.duration_us, fixed_us))
        return choices

    @property
    def by_shape(self) -> dict[str, list[Trial]]:
        groups: dict[str, list[Trial]] = {}
        for trial in self.trials:
            groups.setdefault(spelt(self._shape(trial)), []).append(trial)
        return groups

    @property
    def succeeded(self) -> bool:
        """Whether some setting works for each shape."""
        return all(map(_fastest, self.by_shape.values()))

    def setting(self, trial: Trial) -> dict[str, object]:
        """The trial's parameters, without those of its shape."""
        return {name: value for name, value in trial.params.items() if name not in self.shapes}

    def _shape(self, trial: Trial) -> dict[str, object]:
        return {name: trial.params[name] for name in self.shapes}


def spelt(params: dict[str, object]) -> str:
    """Such as `tile=2048 buffers=2`."""
    return " ".join(f"{name}={value}" for name, value in params.items())


def _fastest(trials: list[Trial]) -> Trial | None:
    working = (trial for trial in trials if trial.error is None)
    return min(working, key=lambda trial: trial.duration_us or 0, default=None)
