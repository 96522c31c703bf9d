"""Takes out of an operator's host code what does not compile here.

Most of that is for other chips, and never runs. Within a function, the run stops where it would reach such a
statement, with the compiler's message. Elsewhere the declaration gives way to a placeholder, so that
whatever uses it fails to compile in its turn.
"""

import itertools
import re
from collections import defaultdict, deque
from enum import Enum, auto
from typing import NamedTuple

from aicprof.profiler.cpp.rewriting.declarations import CLASSES, head_words
from aicprof.profiler.cpp.rewriting.edits import Edits
from aicprof.profiler.cpp.rewriting.placeholders import MISSING_MEMBER, BrokenDeclaration, TokenError
from aicprof.profiler.cpp.rewriting.tokens import Unit

_DIAGNOSTIC = re.compile(r"(?m)^(.*?):(\d+):(\d+): +(error|note: in instantiation)(.*)")
_BEFORE_A_BLOCK = (
    *(")", "{", "}", ";", ":"),
    *("else", "do", "try"),
    *("const", "override", "noexcept", "final", "mutable"),
)
_CONTINUES_AFTER_BRACES = (";", "else", "while", ",", ")", "(", "catch", "{")
_CASE_LABELS = ("case", "default")
_ACCESS_LABELS = ("public", "private", "protected")
_INITIALISED_ARRAY = "variable-sized object may not be initialized"
_ZEROED_ARRAY = re.compile(r"[\w: *]+ (?P<name>\w+) \[ [^=]* \] = \{ (?:0\w* )?\} ;")
_TRAILING_RESULT_TYPE = re.compile(r"\) ?->[\w:<>*& ]+$")


class _ScopeKind(Enum):
    NAMESPACE = auto()
    CLASS = auto()
    BLOCK = auto()


class _Scope(NamedTuple):
    """`opening` and `closing` are its braces. Those of the whole file lie just outside its tokens."""

    kind: _ScopeKind
    opening: int
    closing: int


def mended(unit: Unit, diagnostics: str, label: str) -> str | None:
    """Returns the text without the statements that have errors. None if that could change what it does.

    A run that reaches such a statement reports `label`.
    """
    if "error: static assertion failed" in diagnostics:
        return None
    edits, errors = Edits(unit), deque(_errors(unit, diagnostics))
    while errors:
        error = errors.popleft()
        if error.token in edits.instead:
            continue
        scope = _scope_around(unit, error.token)
        start, end = _statement_around(unit, error.token, scope)
        if scope.kind is _ScopeKind.BLOCK:
            edits.replace(start, end, f'::aicprof::left_out("{label}");')
            continue
        owner = _class_name(unit, scope.opening) if scope.kind is _ScopeKind.CLASS else None
        placeholder = BrokenDeclaration(unit, start, end, owner, error).placeholder()
        if placeholder is None:
            return None
        if owner and placeholder.startswith(MISSING_MEMBER):  # the size of its class is not known now
            errors.extend(TokenError(at, "") for at in _sizes_taken(unit, owner))
        edits.replace(start, end, placeholder)
    return edits.applied() if edits.instead else None


def with_zeroed_arrays(unit: Unit, diagnostics: str) -> str | None:
    """Returns the text with each `array[n] = {}` or `= {0}` in a form that clang takes. None if it has none.

    g++ lets an array of variable length have an initialiser.
    """
    edits = Edits(unit)
    for error in _errors(unit, diagnostics):
        if _INITIALISED_ARRAY not in error.diagnostic:
            continue
        start, _ = _statement_around(unit, error.token, _scope_around(unit, error.token))
        end = unit.words.index(";", error.token) + 1
        declaration = " ".join(unit.words[start:end])
        if zeroed := _ZEROED_ARRAY.fullmatch(declaration):
            name = zeroed["name"]
            equals = unit.words.index("=", start)
            edits.replace(equals, end, f"; __builtin_memset({name}, 0, sizeof {name});")
    return edits.applied() if edits.instead else None


def _errors(unit: Unit, diagnostics: str) -> list[TokenError]:
    """Returns the errors in the user's code, or else the uses of a library's templates that led to some."""
    tokens_on_line = defaultdict[tuple[str, int], list[int]](list)
    for index, token in enumerate(unit.tokens):
        tokens_on_line[token.file, token.line].append(index)
    errors: list[TokenError] = []
    instantiations: list[TokenError] = []
    for file, line, column, kind, text in _DIAGNOSTIC.findall(diagnostics):
        if indices := tokens_on_line.get((file, int(line))):
            index = max((at for at in indices if unit.column(at) <= int(column)), default=indices[0])
            (errors if kind == "error" else instantiations).append(TokenError(index, text))
    return errors or instantiations


def _sizes_taken(unit: Unit, class_name: str) -> list[int]:
    """Returns the index of each `sizeof` of that class."""
    return [at for at in unit.indices_of("sizeof") if unit.words[unit.past(at + 1) - 2] == class_name]


def _class_name(unit: Unit, opening: int) -> str:
    """Returns the name of the class whose body opens there, which is empty if it has none."""
    head = head_words(unit, unit.declaration_start(opening))
    keyword = max((at for at, word in enumerate(head) if word in CLASSES), default=0)
    before_bases = itertools.takewhile(lambda word: word not in (":", "{", "final"), head[keyword + 1 :])
    names = [word for word in before_bases if word.isidentifier()]
    return names[-1] if names else ""


def _scope_around(unit: Unit, index: int) -> _Scope:
    """Returns the innermost scope that holds the token."""
    closed_braces = 0
    for at in reversed(range(index)):
        if unit.words[at] == "}":
            closed_braces += 1
        elif unit.words[at] == "{":
            if closed_braces:
                closed_braces -= 1
            elif kind := _kind_of_scope(unit, at):
                return _Scope(kind, at, unit.past(at) - 1)
    return _Scope(_ScopeKind.NAMESPACE, -1, len(unit.words))


def _kind_of_scope(unit: Unit, opening: int) -> _ScopeKind | None:
    """Returns None for the braces of a value or of an enum."""
    head = unit.words[unit.declaration_start(opening) : opening]
    is_linkage = len(head) == 2 and head[0] == "extern"
    if "namespace" in head or is_linkage:
        return _ScopeKind.NAMESPACE
    is_function = ")" in head[-2:]
    if any(word in CLASSES for word in head) and not is_function and "enum" not in head:
        return _ScopeKind.CLASS
    if unit.words[opening - 1] in _BEFORE_A_BLOCK or _TRAILING_RESULT_TYPE.search(" ".join(head)):
        return _ScopeKind.BLOCK
    return None


def _statement_around(unit: Unit, index: int, scope: _Scope) -> tuple[int, int]:
    """Returns the start and the end of the statement of that scope which holds the token.

    In a block it goes on to the end or to the next case, as what follows may use what it declares.
    """
    words = unit.words
    start = at = scope.opening + 1
    while at < scope.closing:
        if at == start and words[at] in (*_ACCESS_LABELS, *_CASE_LABELS):
            start = at = words.index(":", at) + 1
            continue
        word, at = words[at], unit.past(at)
        if word == ";" or (word == "{" and _braces_end_statement(unit, start, at, scope)):
            if at > index:
                break
            start = at
    if scope.kind is _ScopeKind.BLOCK:
        while at < scope.closing and words[at] not in _CASE_LABELS:
            at = unit.past(at)
    return min(start, index), min(max(at, index + 1), scope.closing)


def _braces_end_statement(unit: Unit, start: int, following: int, scope: _Scope) -> bool:
    """Returns whether the statement from `start` ends with the braces that close before `following`."""
    defines_type = any(word in (*CLASSES, "enum") for word in unit.words[start : start + 2])
    continues = following < scope.closing and unit.words[following] in _CONTINUES_AFTER_BRACES
    return not defines_type and not continues
