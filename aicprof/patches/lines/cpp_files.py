"""Finds the statements of a C++ file. It skips directives, and expands no macro."""

import re
from pathlib import Path

from aicprof.patches.lines.statements import NAME, ParsedFile, Shape, Statement, TextRange, WrittenCall

_TOKEN = re.compile(
    r"""^[ \t]*\#(?:\\\r?\n|.)* | //(?:\\\r?\n|.)* | /\*(?s:.*?)\*/
      | (?P<token>
          (?:u8|[uUL])?R"(?P<fence>[^(\s]*)\((?s:.*?)\)(?P=fence)"
        | \.?\d[\w.']*
        | (?P<quote>["'])(?:\\.|(?!(?P=quote)).)*(?P=quote)
        | \w+ | :: | -> | << | \+\+ | -- | [<>=!]= | \S)""",
    re.MULTILINE | re.VERBOSE,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_HEADS = {"if": Shape.BRANCH, "switch": Shape.BRANCH, "for": Shape.LOOP, "while": Shape.LOOP}
_LABELS = ("case", "default", "public", "protected", "private")
_COMMON_NAMES = {"DataCopy", "GlobalTensor", "HardEvent", "LocalTensor", "PipeBarrier", "TPipe", "TPosition"}


class CppFile(ParsedFile):
    """`words` are its tokens. An index is a position in them."""

    COMMENT, EMPTY_BODY, SEPARATOR = "//", "{}", " "

    def __init__(self, path: Path, text: str) -> None:
        super().__init__(path, text)
        self._spans = [TextRange(*match.span()) for match in _TOKEN.finditer(text) if match["token"]]
        self.words = [self[span] for span in self._spans]
        self._partner = self._paired_brackets()
        self.statements = []
        self._read_body(0, len(self.words), None)
        uses = [self._word(at - 1) == "::" for at, word in enumerate(self.words) if word in _COMMON_NAMES]
        self.api = "" if 2 * sum(uses) < len(uses) else "AscendC::"

    def assigned_name(self, code: str, within: TextRange | Statement) -> str | None:
        """It also counts a change of a field or an element, a call of a setter, and a taken address."""
        for name in NAME.findall(code):
            part = rf"\b{name}(?:(?:\.|->)\w+|\[[^\]]*\]|\([^()]*\))*"
            is_set = rf"{part}\s*(?:(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--|\.Set\w+\()"
            is_changed = rf"(?:\+\+|--|[(,=]\s*&)\s*(?:this->)?{name}\b"
            is_declared = rf"(?:\w|[^-]>)[ \t]+{name}\s*\{{"
            if name != "this" and re.search(f"{is_set}|{is_changed}|{is_declared}", self[within]):
                return str(name)
        return None

    def _word(self, index: int) -> str:
        return self.words[index] if 0 <= index < len(self.words) else ""

    def _paired_brackets(self) -> dict[int, int]:
        partner: dict[int, int] = {}
        opened: list[int] = []
        for index, word in enumerate(self.words):
            if word in _CLOSERS:
                opened.append(index)
            elif opened and word == _CLOSERS[self.words[opened[-1]]]:
                opening = opened.pop()
                partner[opening], partner[index] = index, opening
        return partner

    def _past(self, index: int) -> int:
        """The index after this token or, if it opens a bracket, after the one that closes it."""
        return max(index, self._partner.get(index, index)) + 1

    def _read_body(self, start: int, end: int, parent: Statement | None) -> None:
        at = start
        while at < end:
            if self.words[at] in _LABELS and ":" in self.words[at:end]:
                at = self.words.index(":", at) + 1
            else:
                at = self._read_statement(at, end, parent, self._spans[start - 1].end if start else 0)

    def _read_controlled(self, at: int, end: int, parent: Statement) -> int:
        """Reads the body of an `if` or a loop, and returns the index after it."""
        if self._word(at) == "{":
            self._read_body(at + 1, self._past(at) - 1, parent)
            return self._past(at)
        if at >= end:
            return end
        return self._read_statement(at, end, parent, self._spans[at - 1].end, is_bare=True)

    def _read_statement(
        self, start: int, end: int, parent: Statement | None, body_start: int, is_bare: bool = False
    ) -> int:
        """Returns the index after it."""
        statement = Statement(self._spans[start].start, 0, Shape.SIMPLE, parent, body_start, is_bare)
        self.statements.append(statement)
        if parent:
            parent.children.append(statement)
        word = self.words[start]
        if word in _HEADS:
            at = self._read_headed(start, end, statement)
        elif word == "do":
            statement.shape = Shape.LOOP
            condition = self._read_controlled(start + 1, end, statement) + 1
            at = self._past(condition) + 1
        elif word == "{":
            statement.shape = Shape.PURE_BRANCH
            at = self._read_controlled(start, end, statement)
        else:
            at = self._read_plain(start, end, statement)
        statement.end = self._spans[min(at, end) - 1].end
        return at

    def _read_headed(self, start: int, end: int, statement: Statement) -> int:
        condition = start + 2 if self._word(start + 1) == "constexpr" else start + 1
        body = min(self._past(condition), end)
        statement.shape, statement.calls = _HEADS[self.words[start]], self._calls(condition + 1, body)
        at = self._read_controlled(body, end, statement)
        if self.words[start] != "if":
            return at
        if not statement.calls and {"=", "++", "--"}.isdisjoint(self.words[condition:body]):
            statement.shape = Shape.PURE_BRANCH
        return self._read_controlled(at + 1, end, statement) if self._word(at) == "else" else at

    def _read_plain(self, start: int, end: int, statement: Statement) -> int:
        """Reads up to a semicolon, or through the body of a definition."""
        at = start
        while at < end and self.words[at] != ";":
            after = self._past(at)
            if self.words[at] == "{" and (";" in self.words[at:after] or self._word(after) not in ";,{.)"):
                statement.shape, statement.calls = Shape.DEFINITION, self._calls(start, at)
                self._read_body(at + 1, after - 1, statement)
                return after + 1 if self._word(after) == ";" else after
            at = after
        statement.calls = self._calls(start, min(at, end))
        whole = TextRange(statement.start, self._spans[min(at, end) - 1].end)
        if own := next((call for call in statement.calls if call.span == whole), None):
            statement.calls.sort(key=lambda call: call is not own)
            statement.shape = Shape.CALL
        return at + 1

    def _calls(self, start: int, end: int) -> list[WrittenCall]:
        calls = []
        for opening in range(start + 1, end):
            if self.words[opening] != "(" or opening not in self._partner:
                continue
            name = self._name_before(opening, start)
            if name < start or not self.words[name].isidentifier():
                continue
            first = name
            while first - 1 > start and self.words[first - 1] in ("::", ".", "->", "template"):
                first = first - 1 if self.words[first - 1] == "template" else first
                first = max(start, self._name_before(first - 1, start))
            closing = self._partner[opening]
            span = TextRange(self._spans[first].start, self._spans[closing].end)
            receiver = self.text[span.start : self._spans[name].start]
            calls.append(WrittenCall(receiver, self.words[name], span, self._arguments(opening, closing)))
        return calls

    def _name_before(self, index: int, start: int) -> int:
        """The index of the name before a token, past its brackets and its template's arguments."""
        at, angles = index - 1, 0
        while at >= start and (angles or self.words[at] in (")", "]", ">")):
            angles += {">": 1, "<": -1}.get(self.words[at], 0)
            at = min(at, self._partner.get(at, at)) - 1
        return at

    def _arguments(self, opening: int, closing: int) -> list[TextRange]:
        arguments, angles = [], 0
        first = at = opening + 1
        while at <= closing:
            angles = max(0, angles + {"<": 1, ">": -1}.get(self.words[at], 0))
            if at > first and (at == closing or (self.words[at] == "," and not angles)):
                arguments.append(TextRange(self._spans[first].start, self._spans[at - 1].end))
                first = at + 1
            at = self._past(at)
        return arguments
