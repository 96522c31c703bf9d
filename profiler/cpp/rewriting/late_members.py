"""Members that a class template uses and lacks.

The vendor's compiler looks for `this->name` only where it instantiates the code, so shipped kernels have such
mistakes in branches that they never use. Ours looks at once, unless `this` is part of a larger expression.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator

from aicprof.profiler.cpp.rewriting.declarations import Declaration, head_words
from aicprof.profiler.cpp.rewriting.edits import Edits
from aicprof.profiler.cpp.rewriting.tokens import Unit


def defer_missing_members(unit: Unit, declarations: Collection[Declaration], edits: Edits) -> None:
    """Makes the compiler look for each such member only where it instantiates the use."""
    members = _members_of_templates(unit, declarations)
    for declaration in declarations:
        for owner in members.keys() & declaration.names:
            for at in _uses_of_this(unit, declaration):
                if unit.words[at + 2] not in members[owner] and at not in edits.instead:
                    edits.replace(at, at + 1, "(this + 0)")


def _members_of_templates(unit: Unit, declarations: Collection[Declaration]) -> dict[str, set[str]]:
    """Returns the names that may be members of each class template which has no base class."""
    members = defaultdict[str, set[str]](set)
    derived: set[str] = set()
    for declaration in declarations:
        if not (declaration.is_class and unit.has(declaration.start, "template")):
            continue
        if ":" in head_words(unit, declaration.start):
            derived.update(declaration.names)
        body = range(declaration.start + 1, declaration.end)
        for name in declaration.names:
            members[name].update(unit.words[at] for at in body if unit.words[at - 1] not in ("->", "."))
    return {name: words | {"template"} for name, words in members.items() if name not in derived}


def _uses_of_this(unit: Unit, declaration: Declaration) -> Iterator[int]:
    for at in range(declaration.start, min(declaration.end, len(unit.words) - 2)):
        if unit.words[at] == "this" and unit.words[at + 1] == "->":
            yield at
