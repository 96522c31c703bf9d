"""The tokens and expressions of a C++ file as its author wrote it, before the preprocessor."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from aicprof.patches.values.facts import Expression, Kind

_TOKEN = re.compile(
    r"""(?P<skipped> //[^\n]* | /\*.*?\*/ | \\\r?\n )
      | (?P<macro> \#[ \t]*define[ \t]+ (?=\w+[ \t]) )
      | (?P<directive> \#(?:\\\r?\n|[^\n])* )
      | \n | "(?:\\.|[^"\\\n])*" | \d[\w.']* | '(?:\\.|[^'\\\n])*' | \w+
      | <<< | << | :: | -> | && | \|\| | \+\+ | -- | [-+*/%&|^<>=!]= | \S""",
    re.VERBOSE | re.DOTALL,
)
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F']+|0|[1-9][0-9']*)[uUlL]*")
_INTEGER_TYPE = re.compile(r"u?int\d*(_t)?|size_t|unsigned|long|short")
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_NOT_IN_TEMPLATE_ARGUMENTS = {";", "{", "}", ")", "]", "&&", "||", "?", "<<<"}
_COMPARISONS = {"||", "&&", "|", "^", "==", "!=", "<", ">", "<=", ">=", "="}
_BY_PRECEDENCE = ({"<<"}, {"+", "-"}, {"*", "/", "%"})


class Tokens:
    """`#define NAME value` reads as `# NAME value ;`. Other directives, and comments, are left out.

    A range of tokens does not include its `end`. `partner` has the other end of each pair of brackets,
    among them the angle brackets of templates.
    """

    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self.words: list[str] = []
        self.spans: list[tuple[int, int]] = []
        is_in_macro = False
        for match in _TOKEN.finditer(text + "\n"):
            word = "#" if match["macro"] else match[0]
            if match["skipped"] or match["directive"] or (word == "\n" and not is_in_macro):
                continue
            is_in_macro = word == "#" or (is_in_macro and word != "\n")
            self.words.append(";" if word == "\n" else word)
            self.spans.append(match.span())
        self.partner: dict[int, int] = {}
        self._pair_brackets()
        self._pair_angles()

    def __getitem__(self, index: int) -> str:
        return self.words[index] if 0 <= index < len(self.words) else ""

    def past(self, index: int) -> int:
        """The index after this token or, if it opens a bracket, after the one that closes it."""
        return max(index, self.partner.get(index, index)) + 1

    def outermost(self, start: int, end: int) -> Iterator[int]:
        """The tokens of a range that are in no bracket, and those that open one."""
        while start < end:
            yield start
            start = self.past(start)

    def first_of(self, words: Collection[str], start: int) -> int:
        """The first of these words that is in no further bracket, or else the end of the file."""
        found = (at for at in self.outermost(start, len(self.words)) if self[at] in words)
        return next(found, len(self.words))

    def split(self, start: int, end: int) -> list[tuple[int, int]]:
        """The ranges between the commas."""
        commas = [at for at in self.outermost(start, end) if self[at] == ","]
        ranges = zip([start, *(comma + 1 for comma in commas)], [*commas, end], strict=True)
        return [(first, last) for first, last in ranges if first < last]

    def arguments(self, opening: int) -> tuple[Expression, ...]:
        return tuple(self.expression(*part) for part in self.split(opening + 1, self.past(opening) - 1))

    def name_before(self, index: int) -> int:
        """The index of the name before this token, with any template arguments between them."""
        return self.partner.get(index - 1, index) - 1 if self[index - 1] == ">" else index - 1

    def variable(self, index: int) -> Expression:
        kind: Kind = "name"
        if self[index - 1] in (".", "->"):
            kind = "member" if self[index - 2] == "this" else "field"
        elif self[index - 1] == "::":
            kind = "member"
        return Expression(kind, self[index], self.path, *self.spans[index])

    def expression(self, start: int, end: int) -> Expression:
        def made(kind: Kind, word: str = "", *operands: Expression) -> Expression:
            return Expression(kind, word, self.path, self.spans[start][0], self.spans[end - 1][1], operands)

        if start >= end:
            return Expression("other", "", self.path, 0, 0)
        outermost = list(self.outermost(start, end))
        question = next((at for at in outermost if self[at] == "?"), None)
        colon = next((at for at in outermost if self[at] == ":"), None)
        if question is not None and colon is not None and question < colon:
            branches = (question + 1, colon), (colon + 1, end)
            operands = [self.expression(*branch) for branch in branches]
            if all(self._occurs(branch, (start, question)) for branch in branches):  # the lesser or greater
                return made("call", "min", *operands)
            return made("choice", "", *operands)
        binary = [at for at in outermost[1:] if self._ends_operand(at - 1) and at not in self.partner]
        if any(self[at] in _COMPARISONS for at in binary):
            return made("other")
        for operators in _BY_PRECEDENCE:
            if last := max((at for at in binary if self[at] in operators), default=0):
                return made(
                    "operator", self[last], self.expression(start, last), self.expression(last + 1, end)
                )
        last = outermost[-1]
        if len(outermost) > 1 and self._is_cast(start):
            return self.expression(self.past(start), end)
        if self[last] in ("(", "{"):
            arguments, name = self.arguments(last), self[self.name_before(last)] if last > start else ""
            if len(arguments) == 1 and (name in ("", "static_cast") or _INTEGER_TYPE.fullmatch(name)):
                return arguments[0]
            if name.startswith("get_") and not arguments:  # of the host's tiling
                return made("field", name.removeprefix("get_"))
            return made("call", name, *arguments)
        if last == start and (integer := _INTEGER.fullmatch(self[start])):
            number = str(int(integer[1].replace("'", ""), 0))
            offset = self.spans[start][0]
            return Expression("number", number, self.path, offset, offset + len(integer[1]))
        if self[last].isidentifier() and (last == start or self[last - 1] in (".", "->", "::")):
            return made(self.variable(last).kind, self[last])
        return made("other", "", *(self.variable(at) for at in outermost if self[at].isidentifier()))

    def _occurs(self, part: tuple[int, int], whole: tuple[int, int]) -> bool:
        return " ".join(self.words[slice(*part)]).strip("( )") in " ".join(self.words[slice(*whole)])

    def _is_cast(self, opening: int) -> bool:
        inside = self.words[opening + 1 : self.past(opening) - 1]
        return self[opening] == "(" and bool(inside) and all(map(_INTEGER_TYPE.fullmatch, inside))

    def _ends_operand(self, index: int) -> bool:
        return self[index] in (")", "]") or self[index][-1].isalnum() or self[index][-1] == "_"

    def _pair_brackets(self) -> None:
        opened: list[int] = []
        for at, word in enumerate(self.words):
            if word in _CLOSING:
                opened.append(at)
            elif opened and word == _CLOSING[self[opened[-1]]]:
                self.partner[opened[-1]], self.partner[at] = at, opened[-1]
                opened.pop()

    def _pair_angles(self) -> None:
        """From the last to the first, so that an inner pair is known before the one around it."""
        for at in reversed(range(len(self.words))):
            if self[at] == "<" and self[at - 1].isidentifier():
                closing = self.first_of({">", *_NOT_IN_TEMPLATE_ARGUMENTS}, at + 1)
                if self[closing] == ">":
                    self.partner[at], self.partner[closing] = closing, at
