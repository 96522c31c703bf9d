"""Leaves out of a kernel's file what one launch cannot reach.

Such a file holds a kernel for each tiling key, code for other chips, and often bindings for PyTorch. Any of
those may use what aicprof lacks.
"""

import re
from collections import defaultdict
from typing import NamedTuple

from aicprof.profiler.cpp.building.compiler import INCLUDE, is_ours
from aicprof.profiler.cpp.building.declarations import Declaration, declarations
from aicprof.profiler.cpp.building.tokens import LAUNCHER, Unit

_NUMBER = r"(0[xX][\da-fA-F]+|0|[1-9]\d*)[uUlL]*"


def pruned(unit: Unit) -> Unit:
    """Every line keeps its number."""
    if LAUNCHER not in unit.words or all(map(is_ours, unit.files)):
        return unit
    words, dropped, by_name = [*unit.words], set[int](), defaultdict[str, list[Declaration]](list)
    for start, end, *_ in (each for each in key_branches(unit) if each.is_dead):
        dropped.update(range(start, end))
        words[start:end] = [""] * (end - start)
    unused, used, open_names = set[Declaration](), {LAUNCHER}, [LAUNCHER, ""]
    for each in declarations(unit):
        unused.add(each)
        for name in each.names or ("",):
            by_name[name].append(each)
    while open_names:
        for each in unused.intersection(by_name[open_names.pop()]):
            unused.remove(each)
            open_names += (new := set(words[each.start : each.end]) - used)
            used |= new
    dropped.update(at for each in unused for at in range(each.start, min(each.end, len(words))))
    return Unit(unit.edited({}, dict.fromkeys(dropped, "")), str(INCLUDE))


class Branch(NamedTuple):
    start: int
    end: int
    tests: int
    is_dead: bool


def key_branches(unit: Unit) -> list[Branch]:
    """The inside of each `if (TILING_KEY_IS(...)) {...}`. It is dead if that is plainly for another key."""
    words, found, values = unit.words, [], defaultdict[str, set[str]](set)
    for at in (at for at, word in enumerate(words) if word == "=" and not unit.has(at + 1, "=")):
        values[words[at - 1]].add(words[at + 1] if unit.has(at + 2, ";") else "")
    for at in (at for at, word in enumerate(words) if word == "if"):
        opening = at + 1 + unit.has(at + 1, "constexpr")
        if unit.has(opening, "(", "(") and unit.has(brace := unit.past(opening), "{"):
            condition = "".join(
                min(values[word]) or word if len(values.get(word, ())) == 1 else word
                for word in words[opening:brace]
                if word not in "()"
            )
            tests = [re.fullmatch(rf"(\d+)ULL=={_NUMBER}", each) for each in condition.split("||")]
            if re.search(r"\dULL==", condition):
                is_dead = all(each and int(each[1]) != int(each[2], 0) for each in tests)
                found.append(Branch(brace + 1, unit.past(brace) - 1, len(tests), is_dead))
    return found
