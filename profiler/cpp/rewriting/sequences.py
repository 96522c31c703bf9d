"""Lets the pinned clang order the specialisations of a sequence of numbers, as the vendor's older one does.

Older releases of catlass take `template <class T, T... Ns> struct Sequence` apart with
`template <class T, size_t... Ns> struct Next<Sequence<T, Ns...>, 0>`. Our clang finds two such
specialisations ambiguous, unless the pack is declared with the type `T`.
"""

from aicprof.profiler.cpp.rewriting.edits import Edits
from aicprof.profiler.cpp.rewriting.tokens import Unit

_DOTS = (".", ".", ".")


def retype_packs(unit: Unit, edits: Edits) -> None:
    """Gives each such pack the type that its sequence declares."""
    words, sequences = unit.words, {"integer_sequence"}
    for pack_type in (at - 1 for at in unit.indices_of(".") if unit.has(at, *_DOTS)):
        match words[pack_type - 3 : pack_type + 8]:
            case ["typename" | "class", first, ",", second, *_, ">", "struct" | "class", name] if (
                first == second
            ):
                sequences.add(name)
            case [_, _, ",", "size_t", _, _, _, pack, ">", "struct" | "class", _]:
                for at in range(pack_type, unit.head_end(pack_type)):
                    if words[at] in sequences and unit.has(at + 3, ",", pack, *_DOTS, ">"):
                        edits.instead[pack_type] = words[at + 2]
