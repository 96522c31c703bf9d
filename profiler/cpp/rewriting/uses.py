"""Which declarations need which, and which hold state. It is judged by their names alone."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from aicprof.profiler.cpp.rewriting.declarations import CLASSES, Declaration, declarations, head_words
from aicprof.profiler.cpp.rewriting.tokens import Unit

_NOT_IN_A_MUTABLE_VARIABLE = {"(", "constexpr", "using", "typedef", "enum", "operator", "namespace", *CLASSES}


class Uses:
    """`words` are the unit's. A word that does not count as a use may be empty there."""

    def __init__(self, unit: Unit, words: Sequence[str]) -> None:
        self.declarations = [*declarations(unit)]
        self.words = words
        self._by_name = defaultdict[str, list[Declaration]](list)
        for declaration in self.declarations:
            for name in declaration.names:
                self._by_name[name].append(declaration)

    def words_of(self, declaration: Declaration) -> Sequence[str]:
        return self.words[declaration.start : declaration.end]

    def reached_from(self, names: Iterable[str]) -> set[Declaration]:
        """Returns the declarations of these names, and all that those need in turn."""
        seen_names = set(names)
        waiting_names = [*seen_names]
        reached: set[Declaration] = set()
        while waiting_names:
            for declaration in set(self._by_name[waiting_names.pop()]) - reached:
                reached.add(declaration)
                new_names = set(self.words_of(declaration)) - seen_names
                waiting_names += new_names
                seen_names |= new_names
        return reached

    def with_their_needs(self, roots: Sequence[Declaration]) -> set[Declaration]:
        """Returns these declarations, and all that they need."""
        return {*roots} | self.reached_from(word for root in roots for word in self.words_of(root))


def holds_state(unit: Unit, declaration: Declaration) -> bool:
    """Returns whether it is a variable that can change, or has a static one within it."""
    statics = (at for at in range(declaration.start, declaration.end) if unit.has(at, "static"))
    return any(_is_mutable_variable(unit, at) for at in (declaration.start, *statics))


def changes_state(unit: Unit, start: int, end: int) -> bool:
    """Returns whether this initialiser names a variable that can change, or calls what does."""
    uses = Uses(unit, unit.words)
    own = {declaration for declaration in uses.declarations if start <= declaration.start < end}
    called = {unit.words[at] for at in range(start, end) if unit.has(at + 1, "(") or unit.has(at + 1, "<")}
    constructed = set(head_words(unit, start))
    mentioned = set(unit.words[start:end])
    variables = {
        declaration
        for declaration in uses.declarations
        if mentioned.intersection(declaration.names) and _is_mutable_variable(unit, declaration.start)
    }
    touched = uses.reached_from(called | constructed) | variables
    return any(holds_state(unit, declaration) for declaration in touched - own)


def _is_mutable_variable(unit: Unit, start: int) -> bool:
    head = head_words(unit, start)
    declarator = head[: head.index("=")] if "=" in head else head
    # In `const char* name`, the variable itself is not constant.
    last_star = max((at for at, word in enumerate(declarator) if word == "*"), default=-1)
    is_constant = "const" in declarator[last_star + 1 :]
    return len(declarator) > 1 and _NOT_IN_A_MUTABLE_VARIABLE.isdisjoint(declarator) and not is_constant
