"""What is known of the parts that set a time."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from aicprof.analyzers.timeline.critical_path import CriticalPath, Piece
from aicprof.profiler.base.location import Location
from aicprof.profiler.edits.speeds import Part
from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.model.profile import PS_PER_US

ABOUT_AS_MUCH = 2 / 3  # of the gain of the first part: the verdict names such a part too
MOST_PARTS = 3
GLOBAL_COPIES = (Part.MTE2, Part.MTE3, Part.FIX)
WITHIN_COPIES = (Part.MEMORY, Part.SAME_ADDRESS)  # on a timeline, their time is that of the copies
ON_BOTH_KINDS = (Part.S, Part.MTE2, Part.MTE3)  # the pipes that both Cube and Vector cores have


@dataclass(frozen=True)
class Bound:
    """What sets a time of `time_us`.

    - `parts` set the time, and the first matters most. Counters give none where no pipe is saturated.
    - `times_us` is each part's time on the `path`. Without a path, it is the time for which the part is busy.
    - `gains_us` is what a part saves at twice its speed, for those that were simulated.
    - `limits_us` is the most that the other parts would save.
    - `together_us` is what the first two parts save together, where each saves little alone.
    """

    parts: tuple[Part, ...]
    time_us: float
    times_us: Mapping[Part, float]
    gains_us: Mapping[Part, float] = field(default_factory=dict)
    limits_us: Mapping[Part, float] = field(default_factory=dict)
    together_us: float | None = None
    path: CriticalPath | None = None
    core_kinds: Mapping[Part, CoreKind] = field(default_factory=dict)  # where a kernel has both kinds

    @property
    def first(self) -> Part | None:
        return self.parts[0] if self.parts else None

    @property
    def behind_start_up(self) -> Part | None:
        """The part that would take the gain of a faster start-up away. The path does not show it yet."""
        return self.parts[1] if self.together_us and self.first is Part.START_UP else None

    def is_only(self, *parts: Part) -> bool:
        """Whether nothing but these sets the time, apart from start-up."""
        return self.first in parts and {*self.parts} <= {*parts, Part.START_UP}

    def time_of(self, part: Part) -> float:
        """In µs. On a path, memory has no time of its own, and is given that of the copies."""
        holders = GLOBAL_COPIES if part in WITHIN_COPIES and self.path else (part,)
        return sum(self.times_us.get(holder, 0) for holder in holders)

    def share(self, part: Part) -> float:
        return self.time_of(part) / self.time_us if self.time_us > 0 else 0

    def share_on(self, kind: CoreKind) -> float:
        """The share of the time for which the path is on that kind of core. Without a path it may be all."""
        if self.path is None or self.time_us <= 0:
            return 1
        on_kind_ps = sum(piece.time_ps for piece in self.path.pieces if piece.core_kind is kind)
        return on_kind_ps / PS_PER_US / self.time_us

    def pieces(self, part: Part) -> list[Piece]:
        """The part's pieces of the path, the longest first."""
        holders = GLOBAL_COPIES if part in WITHIN_COPIES else (part,)
        return [piece for piece in self.path.pieces if piece.part in holders] if self.path else []

    def location(self, part: Part) -> Location | None:
        """The line that holds most of the part's time on the path."""
        if part is self.behind_start_up:
            return None
        by_line_ps = defaultdict[Location, float](float)
        for piece in self.pieces(part):
            if piece.location:
                by_line_ps[piece.location] += piece.time_ps
        return max(by_line_ps, key=by_line_ps.__getitem__, default=None)
