"""The counter columns that task tables, databases and `msprof op` tables share."""

import re
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.importers.sheet import column_key, column_left_out
from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.profiler.model.profile import Counters, Readings
from aicprof.profiler.model.table import Floats, Ints

_OTHER_STEMS = {Pipe.M: ("cube",)}
_CONFLICTS = {
    "bank_conflict_cycles": "vec_bank_cflt_ratio",
    "group_conflict_cycles": "vec_bankgroup_cflt_ratio",
}
_CORE_TIMES = {CoreKind.CUBE: ("aicore_time(us)", "aic_time(us)"), CoreKind.VECTOR: ("aiv_time(us)",)}
_KIB_MOVED = {
    CoreKind.CUBE: ("GM_to_L1_datas", "L0C_to_GM_datas"),
    CoreKind.VECTOR: ("GM_to_UB_datas", "UB_to_GM_datas"),
}
_READING = re.compile(r"(ai[cv]_.*|.*_(ratio|rate|bw|fops|datas|utilization|bound)(\(.*\))?)", re.IGNORECASE)


class _L2Counters(NamedTuple):
    """The ports of L2, and the outcomes of a request that are misses."""

    ports: tuple[str, ...]
    misses: tuple[str, ...]


# On the 910B, then on the 950 in msprof and in msprof op.
_L2_COUNTERS = (
    _L2Counters(("write_cache", "r0_read_cache", "r1_read_cache"), ("miss_allocate",)),
    _L2Counters(("read_local_l2", "write_local_l2"), ("miss", "victim")),
    _L2Counters(("read_close", "read_far", "write_close", "write_far"), ("miss", "victim")),
)


class Columns(Protocol):
    """A table whose columns are found by name. One that it lacks is NaN throughout."""

    header: list[str]
    notes: list[Message]

    def numbers(self, *names: str) -> Floats: ...


class CounterColumns:
    """Call `of` before `readings`, which returns the columns that `of` has not used."""

    def __init__(self, table: Columns) -> None:
        self._table, self._taken = table, set[str]()

    def of(self, kind: CoreKind) -> Counters:
        """Returns a row for each of the table's, with `cycles` unknown where no core of this kind ran."""
        # A chip whose Cube and Vector units share a core writes no prefix.
        prefixes = (f"{kind.prefix}_", "") if kind is CoreKind.CUBE else (f"{kind.prefix}_",)

        def column(*names: str) -> Floats:
            return self._take(*(prefix + name for prefix in prefixes for name in names))

        cycles = column("total_cycles")
        cycles[cycles == 0] = np.nan
        columns = {name: column(ratio) * cycles for name, ratio in _CONFLICTS.items()}
        for pipe in kind.pipes:
            stems = [
                stem + tail for stem in (pipe.counter, *_OTHER_STEMS.get(pipe, ())) for tail in ("", "_exe")
            ]
            columns[f"{pipe.counter}_cycles"] = column(*(f"{stem}_ratio" for stem in stems)) * cycles
            columns[f"{pipe.counter}_us"] = column(*(f"{stem}_time(us)" for stem in stems))
        hits, requests = self._l2_counts(column, kind)
        return Counters(
            kind=kind,
            cycles=cycles,
            time_us=self._take(*_CORE_TIMES[kind]),
            gm_bytes=self._kib_moved(kind) * 1024,
            l2_hits=hits,
            l2_requests=requests,
            **columns,
        )

    def _l2_counts(self, column: Callable[[str], Floats], kind: CoreKind) -> tuple[Floats, Floats]:
        """Returns the hits and the requests."""
        hits = requests = self._table.numbers()
        for ports, misses in _L2_COUNTERS:
            found = np.sum([column(f"{port}_hit") for port in ports], axis=0)
            missed = np.sum([column(f"{port}_{miss}") for port in ports for miss in misses], axis=0)
            hits, requests = np.fmax(hits, found), np.fmax(requests, found + missed)
        # A miss that allocates no line has no column, but the table's own hit rate counts it.
        rate = self._table.numbers(f"{kind.prefix}_total_hit_rate(%)") / 100
        return hits, np.divide(hits, rate, out=requests.copy(), where=rate > 0)

    def _kib_moved(self, kind: CoreKind) -> Floats:
        """Returns what the cores of this kind moved from and to global memory."""
        # `msprof op` gives these columns no prefix, and a database gives them no unit. They stay among the
        # readings too, as those tell the paths apart.
        moved_in, moved_out = (
            self._table.numbers(f"{name}(KB)", f"{kind.prefix}_{name}(KB)", f"{kind.prefix}_{name}")
            for name in _KIB_MOVED[kind]
        )
        total: Floats = moved_in + moved_out
        if kind is CoreKind.CUBE:
            # This estimate also counts the loads from L1 to L0, so it can exceed all that the core wrote.
            estimate = np.nan_to_num(self._take("L1_to_GM_datas(KB)(estimate)"))
            written = self._table.numbers("write_main_memory_datas(KB)")
            total += np.fmin(estimate, (written - moved_out).clip(0))
        return total

    def readings(self, launch: Ints) -> Readings:
        """`launch` is that of each row. The zeros of a kind of core that did not run are left out."""
        table, parts = self._table, []
        for name in map(str.strip, table.header):
            if not _READING.fullmatch(name) or column_key(name) in self._taken:
                continue
            try:
                values = table.numbers(name)
            except InputError as error:
                table.notes.append(column_left_out(error))
                continue
            is_known = ~np.isnan(values)
            prefix = "aic" if name.lower().startswith("cube") else name[:3].lower()
            if prefix in ("aic", "aiv"):
                is_known &= table.numbers(f"{prefix}_total_cycles") > 0
            parts.append(Readings(launch=launch, name=name.lower(), value=values).take(is_known))
        return Readings.concat(parts)

    def _take(self, *names: str) -> Floats:
        """Returns the first of these columns that the table has, and marks them all as used."""
        self._taken.update(map(column_key, names))
        return self._table.numbers(*names)


def task_counters(table: Columns) -> tuple[Counters, Readings]:
    """Returns the counters and the other readings of a table that has a row for each launch."""
    columns = CounterColumns(table)
    by_kind = [columns.of(kind) for kind in CoreKind]
    launch = np.arange(len(by_kind[0]))
    counters = Counters.concat(of_kind.replace(launch=launch) for of_kind in by_kind)
    return counters.take(counters.cycles > 0), columns.readings(launch)
