"""Estimates when a step of long work will end, from how fast it has gone."""

from typing import NamedTuple

_LEAST_WATCHED_S = 1.0  # an estimate from less than this would mostly be noise


class _Reading(NamedTuple):
    time_s: float
    done: int


class TimeLeft:
    """A step is known by its text and its total. It starts again when its count goes back."""

    def __init__(self) -> None:
        self._step, self._total = "", 0
        self._first = self._latest = _Reading(0.0, 0)

    def note(self, step: str, done: int, total: int, now_s: float) -> None:
        if (step, total) != (self._step, self._total) or done < self._latest.done:
            self._step, self._total = step, total
            self._first = self._latest = _Reading(now_s, done)
        elif done > self._latest.done:
            self._latest = _Reading(now_s, done)

    def seconds(self, now_s: float) -> float | None:
        """None until the step has been seen to advance. It counts down, but not past the current piece."""
        advance = self._latest.done - self._first.done
        pieces_left = self._total - self._latest.done
        if advance <= 0 or pieces_left <= 0 or now_s - self._first.time_s < _LEAST_WATCHED_S:
            return None
        piece_s = (self._latest.time_s - self._first.time_s) / advance
        return pieces_left * piece_s - min(now_s - self._latest.time_s, piece_s)
