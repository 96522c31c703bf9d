"""The timeline of a simulated run, which is unfolded only as far as it is read.

A large run has tens of millions of events, and most questions need those of a few cores, or of one kind. So
`Events` has methods for such questions, and here they unfold no more than that. Reading a column unfolds all.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from aicprof.profiler.model.profile import Events, Links
from aicprof.profiler.model.table import Bools, Ints, Table


class FoldedTimeline(ABC):
    """What can give the events of a run. Its methods are those of `Events`."""

    @cached_property
    def whole(self) -> tuple[Events, Links]:
        return self.unfold()

    @abstractmethod
    def unfold(self) -> tuple[Events, Links]: ...

    @abstractmethod
    def parts(self, labels: Bools, lanes: Bools) -> Iterator[Events]: ...

    @abstractmethod
    def by_cores(self) -> Iterator[tuple[Events, Links]]: ...

    @abstractmethod
    def behind_the_ends(self) -> tuple[Events, Links]: ...

    @abstractmethod
    def starts_ps(self) -> tuple[Ints, Ints]: ...


class _Unfolding:
    """Stands for a table of a folded timeline. All that reads its columns goes to the whole table."""

    _timeline: FoldedTimeline

    def __init__(self, timeline: FoldedTimeline) -> None:
        vars(self)["_timeline"] = timeline

    def _whole(self) -> Table:
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._whole(), name)

    def columns(self) -> dict[str, NDArray[Any]]:
        return self._whole().columns()

    def take(self, rows: Ints | Bools | slice) -> Any:
        return self._whole().take(rows)

    def replace(self, **columns: Any) -> Any:
        return self._whole().replace(**columns)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._whole()[name]

    def __eq__(self, other: object) -> bool:
        return self._whole() == (other._whole() if isinstance(other, _Unfolding) else other)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._whole().take, (slice(None),)

    def __repr__(self) -> str:
        return repr(self._whole())


class FoldedEvents(_Unfolding, Events):
    def _whole(self) -> Events:
        return self._timeline.whole[0]

    def __bool__(self) -> bool:
        launches, _ = self.starts_ps()
        return bool(len(launches))

    @property
    def has_latency(self) -> bool:
        return True

    def parts(self, labels: Bools, lanes: Bools) -> Iterator[Events]:
        return self._timeline.parts(labels, lanes)

    def by_cores(self, links: Links) -> Iterator[tuple[Events, Links]]:
        return self._timeline.by_cores()

    def behind_the_ends(self, links: Links) -> tuple[Events, Links]:
        return self._timeline.behind_the_ends()

    def starts_ps(self) -> tuple[Ints, Ints]:
        return self._timeline.starts_ps()


class FoldedLinks(_Unfolding, Links):
    def _whole(self) -> Links:
        return self._timeline.whole[1]
