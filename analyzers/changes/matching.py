"""Which kernel of the new profile is which kernel of the base."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

import numpy as np

from aicprof.profiler.model.profile import COMMUNICATION, Launches, Profile
from aicprof.profiler.model.table import Ints

_NONE: Ints = np.zeros(0, np.int64)


class Identity(NamedTuple):
    """The type and the shapes are empty unless both profiles record them for this name."""

    name: str
    type: str
    input_shapes: str
    communicates: bool


class Match(NamedTuple):
    """The rows of one kernel's launches in each profile. `base_name` is empty unless it was renamed."""

    identity: Identity
    base: Ints
    new: Ints
    base_name: str = ""


Groups = dict[Identity, Ints]


def match_kernels(base: Profile, new: Profile) -> list[Match]:
    sides = [_comparable(each.launches) for each in (base, new)]
    shared = set(sides[0].name) & set(sides[1].name)
    unrecorded = [
        shared - set.intersection(*(set(side.name[side[column] != ""]) for side in sides))
        for column in ("type", "input_shapes")
    ]
    before, after = (_grouped(side, *unrecorded) for side in sides)
    old_of = dict(_renames(before, after, base.source.simulated != new.source.simulated))
    renamed = set(old_of.values())
    matches = [Match(key, rows, after.get(key, _NONE)) for key, rows in before.items() if key not in renamed]
    return matches + [
        Match(key, before[old_of[key]], rows, old_of[key].name) if key in old_of else Match(key, _NONE, rows)
        for key, rows in after.items()
        if key not in before
    ]


def _comparable(launches: Launches) -> Launches:
    """A collective's name ends in numbers that differ from run to run."""
    talks, name = launches.unit == COMMUNICATION, launches.name.copy()
    name[talks] = [each.rstrip("_0123456789") for each in name[talks]]
    return launches.replace(name=name, type=np.where(talks, "", launches.type))


def _grouped(side: Launches, without_type: set[str], without_shapes: set[str]) -> Groups:
    rows = defaultdict[Identity, list[int]](list)
    columns = zip(side.name, side.type, side.input_shapes, side.unit, strict=True)
    for row, (name, kind, shapes, unit) in enumerate(columns):
        kind, shapes = kind * (name not in without_type), shapes * (name not in without_shapes)
        rows[Identity(name, kind, shapes, unit == COMMUNICATION)].append(row)
    return {key: np.array(each) for key, each in rows.items()}


def _renames(before: Groups, after: Groups, on_model_and_chip: bool) -> Iterator[tuple[Identity, Identity]]:
    """Each is a new kernel, and the one that it was.

    A rename is plain if just one name that is gone and just one that is new have the same type and shapes, or
    run equally often at the same place among the other kernels.
    """
    if on_model_and_chip and len(before) == len(after) == 1 and before.keys() != after.keys():
        yield from zip(after, before, strict=True)  # a chip gives a kernel another name and type
        return
    names = [{key.name for key in side} for side in (before, after)]
    gone = [key for key in before if key.name not in names[1] and not key.communicates]
    added = [key for key in after if key.name not in names[0] and not key.communicates]
    if not (gone and added):
        return
    kept = before.keys() & after.keys()
    for of_old, of_new in ((_work_of, _work_of), (_place_in(before, kept), _place_in(after, kept))):
        old, now = _unique(gone, of_old), _unique(added, of_new)
        pairs = {
            now[sign]: old[sign]
            for sign in now.keys() & old.keys()
            if len({old[sign].input_shapes, now[sign].input_shapes} - {""}) < 2
        }
        yield from pairs.items()
        taken = set(pairs.values())
        gone, added = [key for key in gone if key not in taken], [key for key in added if key not in pairs]


def _work_of(key: Identity) -> Hashable:
    return (key.type, key.input_shapes) if key.type and key.input_shapes else None


def _place_in(side: Groups, kept: set[Identity]) -> Callable[[Identity], Hashable]:
    """A kernel's place is its number of launches, and the last kept kernel before its first one."""
    keys = [key for key in side if key in kept and not key.communicates]
    rows = np.concatenate([_NONE, *(side[key] for key in keys)])
    owners = np.repeat(np.arange(len(keys)), np.array([len(side[key]) for key in keys], np.int64))
    owners, rows = owners[np.argsort(rows)], np.sort(rows)

    def place(key: Identity) -> Hashable:
        at = np.searchsorted(rows, side[key][0])
        return len(side[key]), keys[owners[at - 1]] if at else None

    return place


def _unique(keys: list[Identity], sign_of: Callable[[Identity], Hashable]) -> dict[Hashable, Identity]:
    found = defaultdict[Hashable, list[Identity]](list)
    for key in keys:
        found[sign_of(key)].append(key)
    return {sign: each[0] for sign, each in found.items() if sign is not None and len(each) == 1}
