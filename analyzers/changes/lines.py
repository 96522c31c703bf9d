"""Where each line of the base's source stands in the new one."""

from collections import Counter
from collections.abc import Mapping
from difflib import SequenceMatcher

_EDITED = 0.7  # the share of its characters that an edited line keeps


def moved_lines(base: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str]:
    """From `file:line` to `file:line`. A line that is gone gets a name that no new one has."""
    lost, found = base.keys() - new.keys(), new.keys() - base.keys()
    renamed = dict(zip(lost, found, strict=True)) if len(lost) == len(found) == 1 else {}
    moved = {}
    for name, text in base.items():
        other = renamed.get(name, name)
        old, now = ([line.strip() for line in each.split("\n")] for each in (text, new.get(other, "")))
        places = _places(old, now)
        for index in range(len(old)):
            location = f"{name}:{index + 1}"
            moved[location] = f"{other}:{places[index] + 1}" if index in places else f"{location} of the base"
    return moved


def _places(old: list[str], now: list[str]) -> dict[int, int]:
    """Lines that stayed in order, then those that moved whole, then those that were edited in place."""
    steps = SequenceMatcher(None, old, now, autojunk=False).get_opcodes()
    places = {a + at: c + at for step, a, b, c, _ in steps if step == "equal" for at in range(b - a)}
    taken, counts = set(places.values()), Counter(now)
    free = {line: index for index, line in enumerate(now) if index not in taken and counts[line] == 1}
    places |= {
        index: free.pop(line) for index, line in enumerate(old) if index not in places and line in free
    }
    taken = set(places.values())
    for _, a, b, c, d in steps:
        for index in (each for each in range(a, b) if each not in places):
            alike = {
                at: SequenceMatcher(None, old[index], now[at]).quick_ratio()
                for at in range(c, d)
                if at not in taken
            }
            if alike and alike[best := max(alike, key=alike.__getitem__)] >= _EDITED:
                places[index] = best
                taken.add(best)
    return places
