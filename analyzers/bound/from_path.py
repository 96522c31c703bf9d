"""The bound of a timeline: the critical path says what may set the time, and what-ifs say what does.

A part that is twice as fast saves at most half of its time on the path, as that path is still there. So the
parts are simulated in the order of that limit, until none that is left can come near the best. Most kernels
need one to three simulations.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from aicprof.analyzers.bound.result import (
    ABOUT_AS_MUCH,
    GLOBAL_COPIES,
    MOST_PARTS,
    ON_BOTH_KINDS,
    WITHIN_COPIES,
    Bound,
)
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.timeline.critical_path import CriticalPath
from aicprof.analyzers.timeline.what_ifs import FACTOR, WhatIfs
from aicprof.profiler.edits.speeds import Part
from aicprof.profiler.model.hardware import CoreKind

_SAVED = 1 - 1 / FACTOR  # of a part's own time
_HELD_BACK = 0.6  # of what the path promises: parts that gain less in all have others right behind them
_WORTH_A_SEARCH = 0.4  # of the time
_MOST_PAIRS = 4
_NOTABLE_GAIN = 0.05  # of the time
_OF_ONE_KIND = 0.9  # of a pipe's time on the path: only then may all of it bear the name of one kind of core
_BEFORE_THE_WORK = (Part.START_UP, Part.HOST)


class Evidence(NamedTuple):
    """What a bound is found from: one kernel with this `name`, or, with no name, all of a run's kernels.

    The longest kernel comes first.
    """

    kernels: Sequence[Kernel]
    path: CriticalPath
    time_us: float
    name: str | None


class _Pair(NamedTuple):
    parts: tuple[Part, Part]
    gain_us: float


def bound_from_path(evidence: Evidence) -> Bound:
    """Where the run cannot be simulated again, the parts with most time on the path are taken."""
    times_us, what_ifs = evidence.path.by_part, evidence.kernels[0].timeline.what_ifs
    kinds = _core_kinds(evidence)
    if what_ifs is None:
        return Bound(_leading(times_us), evidence.time_us, times_us, path=evidence.path, core_kinds=kinds)
    gains_us = _gains_us(evidence, what_ifs)
    pair = _pair(evidence, what_ifs, gains_us) or _pair_with_start_up(evidence, what_ifs, gains_us)
    return Bound(
        parts=_parts_to_name(evidence, gains_us, pair),
        time_us=evidence.time_us,
        times_us=times_us,
        gains_us=gains_us,
        limits_us=_limits_us(evidence, gains_us),
        together_us=pair.gain_us if pair else None,
        path=evidence.path,
        core_kinds=kinds,
    )


def _parts_to_name(evidence: Evidence, gains_us: dict[Part, float], pair: _Pair | None) -> tuple[Part, ...]:
    """The parts that gain most. A part that holds most of the path is named too, whatever it gains."""
    leading = _leading(gains_us)
    best = leading[0]
    is_notable = gains_us[best] >= _NOTABLE_GAIN * evidence.time_us
    if pair:
        return (*pair.parts, best) if is_notable and best not in pair.parts else pair.parts

    longest, longest_us = next(iter(evidence.path.by_part.items()))
    if longest is Part.START_UP and _SAVED * longest_us > gains_us[best]:
        # Nothing runs beside it. It saves less than that only where cores that start closer together collide.
        others = [part for part in leading if part is not longest]
        return (longest, *others)[:MOST_PARTS]
    stand_ins = (longest, *WITHIN_COPIES) if longest in GLOBAL_COPIES else (longest,)
    if longest_us > evidence.time_us / 2 and not any(part in leading for part in stand_ins):
        return (best, longest) if is_notable else (longest,)
    return leading


def _leading(values: dict[Part, float]) -> tuple[Part, ...]:
    """The part with the largest value, and then those with about as much."""
    first, *others = sorted(values, key=lambda part: -values[part])
    near = [part for part in others if values[part] > ABOUT_AS_MUCH * abs(values[first])]
    return (first, *near)[:MOST_PARTS]


def _gains_us(evidence: Evidence, what_ifs: WhatIfs) -> dict[Part, float]:
    """The simulated gain of each part that could have come near the best."""
    gains_us: dict[Part, float] = {}
    while True:
        enough_us = ABOUT_AS_MUCH * max([0, *gains_us.values()])
        limits_us = _limits_us(evidence, gains_us)
        untried = [part for part, limit in limits_us.items() if part not in gains_us and limit > enough_us]
        if not untried:
            return gains_us
        # Cores seldom meet at an address, and the gains of the others most often rule it out.
        likeliest = min(untried, key=lambda part: (part is Part.SAME_ADDRESS, -limits_us[part]))
        gains_us[likeliest] = what_ifs.gain([likeliest], evidence.name) * evidence.time_us


def _total_gain_us(gains_us: dict[Part, float], parts: Iterable[Part]) -> float:
    """A part that loses time, or was not simulated, counts as 0."""
    return sum(max(0, gains_us.get(part, 0)) for part in parts)


def _limits_us(evidence: Evidence, gains_us: dict[Part, float]) -> dict[Part, float]:
    """The most that each part can gain, given the gains that are known so far."""
    times_us, longest_kernel = evidence.path.by_part, evidence.kernels[0]
    if not longest_kernel.profile.events.has_latency:  # an older trace, whose path hides latency
        return dict.fromkeys(Part, _SAVED * evidence.time_us)
    limits_us = {part: _SAVED * time_us for part, time_us in times_us.items()}
    if Part.HOST in times_us:  # a faster host also starts the launches that it now holds back
        limits_us[Part.HOST] = times_us[Part.HOST]

    # The copy pipes and memory share the time of the copies, and so its gain.
    of_copies_us = sum(limits_us.get(part, 0) for part in GLOBAL_COPIES)
    left_us = max(0, of_copies_us - _total_gain_us(gains_us, (*GLOBAL_COPIES, *WITHIN_COPIES)))
    limits_us |= {part: min(limits_us[part], left_us) for part in GLOBAL_COPIES if part in limits_us}

    # With shorter turns, fewer cores meet at all, so the whole wait can go.
    what_ifs = longest_kernel.timeline.what_ifs
    limits_us[Part.SAME_ADDRESS] = left_us / _SAVED if what_ifs and what_ifs.has_shared_lines else 0

    # No pipe can save the time that HBM needs for the bytes.
    beside_hbm_us = sum(kernel.beside_hbm_us for kernel in evidence.kernels)
    for part in limits_us.keys() - _BEFORE_THE_WORK:
        limits_us[part] = min(limits_us[part], beside_hbm_us)
    memory_us = _SAVED * sum(kernel.memory_busy_us for kernel in evidence.kernels)
    return {Part.MEMORY: min(left_us, memory_us)} | limits_us


def _pair(evidence: Evidence, what_ifs: WhatIfs, gains_us: dict[Part, float]) -> _Pair | None:
    """Two parts that are both nearly full, if there are such: the path follows one, but it gains little."""
    if _leading(gains_us)[0] is Part.MEMORY and evidence.kernels[0].memory_is_full:
        return None  # it is the limit, whatever is next
    work_us = {part: us for part, us in evidence.path.by_part.items() if part not in _BEFORE_THE_WORK}
    all_work_us = sum(work_us.values())
    most_us = _limits_us(evidence, gains_us) | gains_us
    gained_us = _total_gain_us(most_us, work_us) + _total_gain_us(gains_us, WITHIN_COPIES)
    if all_work_us < _WORTH_A_SEARCH * evidence.time_us or gained_us >= _HELD_BACK * _SAVED * all_work_us:
        return None
    return _first_that_gains(evidence, what_ifs, gains_us, _likely_pairs(evidence, [*work_us])[:_MOST_PAIRS])


def _pair_with_start_up(evidence: Evidence, what_ifs: WhatIfs, gains_us: dict[Part, float]) -> _Pair | None:
    """Start-up, if it is the longest part but gains little, and the part that takes its gain away.

    Cores that start one after the other reach memory at different times. With a faster start, they meet.
    """
    longest, longest_us = next(iter(evidence.path.by_part.items()))
    promised_us = _SAVED * longest_us
    if longest is not Part.START_UP or promised_us <= max(gains_us.values()):
        return None
    if gains_us.get(longest, promised_us) >= _HELD_BACK * promised_us:
        return None
    partners = WITHIN_COPIES if what_ifs.has_shared_lines else (Part.MEMORY,)
    return _first_that_gains(evidence, what_ifs, gains_us, [(longest, part) for part in reversed(partners)])


def _first_that_gains(
    evidence: Evidence, what_ifs: WhatIfs, gains_us: dict[Part, float], pairs: Sequence[tuple[Part, Part]]
) -> _Pair | None:
    """The first pair that gains much more than its two parts do alone."""
    for pair in pairs:
        together_us = what_ifs.gain(pair, evidence.name) * evidence.time_us
        needs_both = ABOUT_AS_MUCH * together_us > _total_gain_us(gains_us, pair)
        if needs_both and together_us > ABOUT_AS_MUCH * max(gains_us.values()):
            return _Pair(pair, together_us)
    return None


def _likely_pairs(evidence: Evidence, on_path: Sequence[Part]) -> list[tuple[Part, Part]]:
    """The pairs that are worth a simulation, the likeliest first. `on_path` has the longest part first."""
    kernel, leader = evidence.kernels[0], on_path[0]
    pairs: list[tuple[Part, Part]] = []
    if Part.HOST in evidence.path.by_part:
        pairs.append((leader, Part.HOST))
    if kernel.memory_busy_us > _WORTH_A_SEARCH * kernel.time_us:
        pairs += [(Part.MEMORY, part) for part in on_path[:2]]
    other_pipes = [Part.of(busy.pipe) for busy in kernel.busy_pipes if busy.pipe is not leader.pipe]
    # A chain that is nearly as long as the path may consist of latency, which no counter shows.
    partners = [*other_pipes[:2], Part.COPY_LATENCY, Part.SAME_ADDRESS]
    return pairs + [(leader, part) for part in dict.fromkeys(partners) if part is not leader]


def _core_kinds(evidence: Evidence) -> dict[Part, CoreKind]:
    """Where both kinds of core work: for each pipe that both have, the kind with nearly all of its path."""
    if len({busy.kind for kernel in evidence.kernels for busy in kernel.busy_pipes}) < 2:
        return {}
    times_ps = {part: Counter[CoreKind]() for part in ON_BOTH_KINDS}
    for piece in evidence.path.pieces:
        if piece.part in times_ps and piece.core_kind is not None:
            times_ps[piece.part][piece.core_kind] += round(piece.time_ps)
    return {
        part: kind
        for part, by_kind in times_ps.items()
        for kind, time_ps in by_kind.most_common(1)
        if time_ps > _OF_ONE_KIND * by_kind.total()
    }
