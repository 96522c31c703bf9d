"""Reads the facts of a C++ file. It knows no types, and reads all branches of an `#if`."""

from pathlib import Path

from aicprof.patches.values.cpp_expressions import Tokens
from aicprof.patches.values.facts import (
    LAUNCH,
    Assignment,
    CallInSource,
    Facts,
    FormalParameter,
    Local,
    Owner,
)

_NOT_TYPES = {"return", "else", "do", "case", "new", "delete", "throw", "goto"}
_NOT_CALLS = {"if", "for", "while", "switch", "sizeof", "constexpr", "return", "template"}
_STATEMENT_ENDS = {";", "{", "}"}
_VALUE_ENDS = {";", ",", ")", "}"}


def cpp_facts(path: Path, text: str) -> Facts:
    reader = _Reader(Tokens(path, text))
    reader.read_declarations(0, len(reader.tokens.words))
    return reader.facts


class _Reader:
    def __init__(self, tokens: Tokens) -> None:
        self.tokens, self.facts = tokens, Facts()

    def read_declarations(self, start: int, end: int, record: list[str] | None = None) -> None:
        """Reads what is outside functions. `record` collects the fields, if this is a class."""
        tokens = self.tokens
        while start < end:
            stop = min(tokens.first_of({";", "{"}, start), end)
            head = list(tokens.outermost(start, stop))
            words = [tokens[at] for at in head]
            opening = self._parameter_list(head)
            while opening and tokens[stop] == "{" and ":" in words and self._initialises_member(stop):
                stop = min(tokens.first_of({";", "{"}, tokens.past(stop)), end)
            after = tokens.past(stop)
            keyword = next((at for at in head if tokens[at] in ("class", "struct")), None)
            if tokens[stop] == "{" and opening:
                self._read_function(head, opening, stop)
            elif tokens[stop] == "{" and keyword is not None:
                name, fields = tokens[keyword + 1], list[str]()
                self._add_template(head, name, after)
                self.facts.owners.append(Owner(name, *self._span(start, after)))
                self.read_declarations(stop + 1, after - 1, fields)
                self.facts.records[name] = fields
            elif tokens[stop] == "{" and {"namespace", "extern"} & set(words):
                self.read_declarations(stop + 1, after - 1)
            elif not opening:
                if record is not None and not {"static", "using", "#"} & set(words):
                    record += [tokens[at] for at in head if self._is_declared(at)]
                self._read_code(start, min(after, end))
            start = after

    def _initialises_member(self, brace: int) -> bool:
        return self.tokens[brace - 2] in (":", ",") and self.tokens[brace - 1].isidentifier()

    def _parameter_list(self, head: list[int]) -> int | None:
        """Its bracket, if this is the head of a function. Attributes and macros may come before it."""
        tokens, found = self.tokens, None
        for at in head:
            if tokens[at] in ("=", "#"):
                return None
            if tokens[at] == ":" and found:
                break
            if tokens[at] in ("class", "struct", "namespace"):
                found = None
            if tokens[at] == "(" and not tokens[at - 1].startswith("__"):
                found = at
        return found

    def _read_function(self, head: list[int], opening: int, body: int) -> None:
        tokens = self.tokens
        name, end = tokens.name_before(opening), tokens.past(body)
        template = name
        if tokens[name - 1] == "::":
            template = tokens.name_before(name - 1)
            self.facts.owners.append(Owner(tokens[template], *self._span(opening, end)))
        self._add_template(head, tokens[template], end)
        self._add_parameters(tokens[name], opening, end)
        for at in tokens.outermost(tokens.past(opening), body):  # what a constructor initialises
            if tokens[at] in ("(", "{") and len(values := tokens.arguments(at)) == 1:
                member = tokens.variable(at - 1)._replace(kind="member")
                self.facts.assignments.append(Assignment(member, values[0]))
        self._read_code(body, end, tokens[name])

    def _add_template(self, head: list[int], name: str, end: int) -> None:
        for at in head:
            if self.tokens[at] == "<" and self.tokens[at - 1] == "template":
                self._add_parameters(f"{name}<>", at, end)

    def _add_parameters(self, function: str, opening: int, end: int) -> None:
        tokens = self.tokens
        parts = tokens.split(opening + 1, tokens.past(opening) - 1)
        required = sum("=" not in tokens.words[first:last] for first, last in parts)
        # The arguments of a template can be deduced.
        arity = range(0 if tokens[opening] == "<" else required, len(parts) + 1)
        for position, (first, last) in enumerate(parts):
            equals = next((at for at in tokens.outermost(first, last) if tokens[at] == "="), last)
            default = tokens.expression(equals + 1, last) if equals < last else None
            parameter = FormalParameter(function, position, arity, default, tokens[equals - 2] == "&")
            self.facts.locals.append(Local(tokens[equals - 1], *self._span(last, end), parameter))

    def _read_code(self, start: int, end: int, function: str = "") -> None:
        tokens, blocks = self.tokens, list[int]()
        for at in range(start, end):
            word = tokens[at]
            if word == "{":
                blocks.append(at)
            elif word == "}" and blocks:
                blocks.pop()
            elif word == "<<<":
                self._add_launch(at)
            elif word == "return":
                result = tokens.expression(at + 1, tokens.first_of(_STATEMENT_ENDS, at))
                self.facts.results.setdefault(function, []).append(result)
            elif word.isidentifier() and word not in _NOT_CALLS:
                is_declared = self._is_declared(at)
                if is_declared and function and blocks:
                    self.facts.locals.append(Local(word, *self._span(at, tokens.past(blocks[-1]))))
                self._add_assignment(at, is_declared, blocks[-1] if blocks and function else None)
                self._add_call(at, is_declared)

    def _is_declared(self, name: int) -> bool:
        """Whether a type comes before this name, or before the first name of its list."""
        tokens = self.tokens
        if not tokens[name].isidentifier() or tokens[name + 1] not in ("=", ";", ",", "{", "(", ""):
            return False
        before = name - 1
        if tokens[before] == ",":
            while before >= 0 and tokens[before] not in (*_STATEMENT_ENDS, "(", "[", "<<<"):
                before = min(before, tokens.partner.get(before, before)) - 1
            first = tokens.first_of({"=", ","}, before + 1) - 1
            return (
                tokens[before] in _STATEMENT_ENDS | {""}
                and before < first < name
                and self._is_declared(first)
            )
        if tokens[before] == ">":
            return before in tokens.partner
        if tokens[before] in ("*", "&"):
            return tokens[name + 1] == "=" and tokens[before - 1].isidentifier()
        return tokens[before].isidentifier() and tokens[before] not in _NOT_TYPES

    def _add_assignment(self, name: int, is_declared: bool, block: int | None) -> None:
        tokens = self.tokens
        target = tokens.variable(name)
        if tokens[name - 1] == "#":
            value = tokens.expression(name + 1, tokens.first_of({";"}, name))
        elif tokens[name + 1] == "=":
            start, end = name + 2, tokens.first_of(_VALUE_ENDS, name)
            chained = (at + 1 for at in tokens.outermost(start, end) if tokens[at] == "=")
            value = tokens.expression(max(chained, default=start), end)
        elif is_declared and tokens[name + 1] in ("{", "(") and len(tokens.arguments(name + 1)) == 1:
            value = tokens.arguments(name + 1)[0]
        elif target.kind == "field" and target.word.startswith("set_") and tokens[name + 1] == "(":
            target = target._replace(word=target.word.removeprefix("set_"))
            value = tokens.expression(name + 2, tokens.past(name + 1) - 1)
        else:
            return
        uses_itself = any((part.kind, part.word) == (target.kind, target.word) for part in value.walk())
        is_correction = (uses_itself and not value.is_variable) or target.word in self._condition(name, block)
        self.facts.assignments.append(Assignment(target, value, is_correction and not is_declared))

    def _condition(self, name: int, block: int | None) -> list[str]:
        """The words of the `if` that directly governs the assignment to this name."""
        tokens = self.tokens
        while tokens[name - 1] in (".", "->"):
            name -= 2
        for closing in (name - 1, -1 if block is None else block - 1):
            opening = tokens.partner.get(closing, 0)
            if tokens[closing] == ")" and tokens[opening - 1] == "if":
                return tokens.words[opening:closing]
        return []

    def _add_call(self, name: int, is_declared: bool) -> None:
        tokens, opening = self.tokens, name + 1
        if tokens[opening] == "<" and opening in tokens.partner:
            self._call(f"{tokens[name]}<>", name, opening)
            opening = tokens.past(opening)
        if is_declared:  # a constructor, or the fields of a struct
            opening += 1 if tokens[opening] == "=" and tokens[opening + 1] == "{" else 0
            name = tokens.name_before(name)
        if tokens[opening] in ("(", "{"):
            self._call(tokens[name], name, opening)

    def _add_launch(self, chevrons: int) -> None:
        tokens = self.tokens
        name, closing = tokens.name_before(chevrons), tokens.first_of({">", ";"}, chevrons + 1)
        while tokens[closing] == ">" and tokens.words[closing : closing + 4] != [">", ">", ">", "("]:
            closing = tokens.first_of({">", ";"}, closing + 1)
        if tokens[closing] == ">":
            arguments = tuple(tokens.expression(*part) for part in tokens.split(chevrons + 1, closing))
            self.facts.calls.append(
                CallInSource(LAUNCH, arguments, *self._span(name, tokens.past(closing + 3)))
            )
            self._call(tokens[name], name, closing + 3)

    def _call(self, name: str, start: int, opening: int) -> None:
        while self.tokens[start - 1] in (".", "->", "::"):
            start -= 2
        span = self._span(max(start, 0), self.tokens.past(opening))
        self.facts.calls.append(CallInSource(name, self.tokens.arguments(opening), *span))

    def _span(self, start: int, end: int) -> tuple[int, int]:
        spans = self.tokens.spans
        return spans[min(start, len(spans) - 1)][0], spans[min(end, len(spans)) - 1][1]
