"""Works round a fault of clang, which can lose the value of a static constant in a function template.

If such a constant is a template argument of a call in which nothing depends on the function's own template
parameters, clang resolves the call once, for the template itself. The call then refers to the constant of a
function that cannot be compiled: it reads zeros from that, or clang crashes.
"""

import re
from collections.abc import Collection, Iterator

from aicprof.profiler.cpp.rewriting.edits import Edits
from aicprof.profiler.cpp.rewriting.tokens import Unit
from aicprof.profiler.cpp.toolchain.compiler import INCLUDE

# The symbol of a function's static variable is _ZZ, the function's symbol without its _Z, E, and the name.
_STATIC = re.compile(r"\n@_ZZ(\w+) = (?:internal|linkonce_odr) ")
_ONLY_DECLARED = re.compile(r"\ndeclare [^@\n]*@_Z(\w+)\(")
_LENGTH_AND_NAME = re.compile(r"E(\d+)(\w+)")
_AFTER_DECLARED_NAME = ("=", "{", "[", ";")
_BEFORE_FUNCTION_BODY = (")", "]", "}", "const", "noexcept")


def lost_statics(ir: str) -> set[str]:
    """Returns the names of the static variables whose function the IR does not define."""
    # A constructor or a destructor has several symbols, and its variables are named after the first.
    functions = [re.sub(r"([CD])2([EI])", r"\g<1>1\2", symbol) for symbol in _ONLY_DECLARED.findall(ir)]
    names = set()
    for symbol in _STATIC.findall(ir):
        for function in filter(symbol.startswith, functions):
            if match := _LENGTH_AND_NAME.match(symbol, len(function)):
                names.add(match[2][: int(match[1])])
    return names


def possible_template_arguments(text: str) -> set[str]:
    """Returns the words that stand alone in a list. They are the suspects when a crash has left no IR."""
    words = Unit(text, str(INCLUDE)).words
    triples = zip(words, words[1:], words[2:], strict=False)
    return {word for before, word, after in triples if before in ("<", ",") and after in (">", ",")}


def with_dependent_statics(text: str, names: Collection[str]) -> str:
    """Returns the text with each of these constants behind a reference that clang resolves for each instance.

    It does so because the reference mentions a local class, which depends on the template around it.
    """
    unit = Unit(text, str(INCLUDE))
    edits = Edits(unit)
    for index in _indices_in_functions(unit):
        if unit.words[index] not in names or not _declares_static_constant(unit, index):
            continue
        end = index
        while not unit.has(end, ";"):
            end = unit.past(end)
        name = unit.words[index]
        edits.instead[index] = constant = f"aicprof_value_of_{name}"
        dependence = f"static_cast<void>(sizeof(struct aicprof_scope_of_{name}*))"
        edits.instead[end] = f"; static constexpr auto& {name} = ({dependence}, {constant});"
    return edits.applied()


def _indices_in_functions(unit: Unit) -> Iterator[int]:
    end = 0
    for brace in unit.indices_of("{"):
        if brace >= end and unit.words[brace - 1] in _BEFORE_FUNCTION_BODY:
            end = unit.past(brace)
            yield from range(brace, end)


def _declares_static_constant(unit: Unit, index: int) -> bool:
    before = set(unit.words[unit.declaration_start(index) : index])
    is_static_constant = "static" in before and not before.isdisjoint(("const", "constexpr"))
    return (
        is_static_constant and before.isdisjoint(("=", "(")) and unit.words[index + 1] in _AFTER_DECLARED_NAME
    )
