"""The statements of a source file, and edits of them that keep the file's layout."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import ClassVar, NamedTuple

from aicprof.analyzers.patch import Edit

NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*|(?<=[A-Za-z_)\]]\.)[A-Za-z_]\w*")


class TextRange(NamedTuple):
    start: int
    end: int


class WrittenCall(NamedTuple):
    """`receiver` is what stands before the name, such as `pipe->` or `AscendC::`."""

    receiver: str
    name: str
    span: TextRange
    arguments: list[TextRange]


class Shape(Enum):
    CALL = auto()  # one call, whose result is not used
    SIMPLE = auto()  # any other statement with no body
    LOOP = auto()
    PURE_BRANCH = auto()  # an `if` whose condition changes nothing
    BRANCH = auto()  # any other part of a function that has a body
    DEFINITION = auto()  # a function, a class or a namespace


@dataclass(eq=False)
class Statement:
    """`calls` are those outside its bodies, the outermost first. A function's first is its own signature.

    Statements of one body have the same `body_start`, which is where the text before that body ends. One that
    `is_bare` is a body without braces.
    """

    start: int
    end: int
    shape: Shape
    parent: "Statement | None"
    body_start: int
    is_bare: bool = False
    calls: list[WrittenCall] = field(default_factory=list)
    children: list["Statement"] = field(default_factory=list)

    def around(self) -> Iterator["Statement"]:
        """The statements that hold it, the innermost first."""
        if self.parent:
            yield self.parent
            yield from self.parent.around()

    def holds(self, other: "Statement") -> bool:
        return self is other or self in other.around()

    def calls_one_of(self, *names: str) -> WrittenCall | None:
        return next((call for call in self.calls if call.name in names), None)

    @property
    def function(self) -> "Statement | None":
        return next((outer for outer in self.around() if outer.shape is Shape.DEFINITION), None)

    @property
    def loops(self) -> list["Statement"]:
        """The loops around it in its function, the innermost first."""
        function = self.function
        return [outer for outer in self.around() if outer.shape is Shape.LOOP and outer.function is function]

    @property
    def body(self) -> list["Statement"]:
        """It and the other statements of its body."""
        siblings = self.parent.children if self.parent else [self]
        return [sibling for sibling in siblings if sibling.body_start == self.body_start]


class ParsedFile:
    """New code is given as lines with no indentation. Each tab at the start of one stands for one more level.

    `api` is what the file writes before a name of the kernel API, such as `AscendC::`.
    """

    COMMENT: ClassVar[str]
    EMPTY_BODY: ClassVar[str]
    SEPARATOR: ClassVar[str]  # between two statements on one line
    statements: list[Statement]
    api: str

    def __init__(self, path: Path, text: str) -> None:
        self.path, self.text = path, text
        self.newline = "\r\n" if "\r\n" in text else "\n"
        self.line_starts = [0, *(match.end() for match in re.finditer("\n", text)), len(text)]

    def __getitem__(self, part: TextRange | Statement) -> str:
        return self.text[part.start : part.end]

    def on_line(self, line: int) -> list[Statement]:
        """The innermost statements that reach into a line."""
        if not 0 < line < len(self.line_starts):
            return []
        start, end = self.line_starts[line - 1 : line + 1]
        found = [
            statement for statement in self.statements if statement.start < end and start < statement.end
        ]
        return [statement for statement in found if not any(inner.parent is statement for inner in found)]

    def statement_at(self, offset: int) -> Statement:
        """The innermost one around an offset, with the whole of an `if` whose body has no braces."""
        *_, found = (statement for statement in self.statements if statement.start <= offset < statement.end)
        while found.is_bare and found.parent:
            found = found.parent
        return found

    def line_of(self, statement: Statement) -> int:
        return self.text.count("\n", 0, statement.start) + 1

    def unused_name(self, name: str) -> str:
        """The name, with a number after it if the file has it already."""
        taken = set(NAME.findall(self.text))
        numbered = (f"{name}{number}" for number in range(2, len(taken) + 3))
        return next(candidate for candidate in (name, *numbered) if candidate not in taken)

    def assigned_name(self, code: str, within: TextRange | Statement) -> str | None:
        """A name in the code that this part of the file declares or gives a value to."""
        for name in NAME.findall(code):
            is_set = rf"\b{name}\s*(?:(?:[-+*/%&|^]|<<|>>|//)?=(?!=)|\+\+|--)|(?:\+\+|--)\s*{name}\b"
            is_unpacked = rf"^[ \t]*(?:for )?[\w, ]*\b{name}\b[\w, ]*(?: in |=(?!=))"
            if re.search(f"{is_set}|{is_unpacked}", self[within], re.MULTILINE):
                return str(name)
        return None

    def needs(self, lines: Sequence[str]) -> list[Edit]:
        """What else the file needs before it can use these lines."""
        return []

    def before(self, statement: Statement, lines: Sequence[str]) -> list[Edit]:
        start = statement.start
        if pragmas := re.search(r"(?:#pragma\b.*\n[ \t]*)+\Z", self.text[statement.body_start : start]):
            line_start = self._line_start(start - len(pragmas[0]))  # a pragma belongs to the loop below it
            text = self._indent(start) + self._joined(statement, lines) + self.newline
            return self._as_body(statement, lines, Edit(self.path, line_start, line_start, text))
        edit = Edit(self.path, start, start, self._joined(statement, [*lines, ""]))
        return self._as_body(statement, lines, edit)

    def after(self, statement: Statement, lines: Sequence[str]) -> list[Edit]:
        end = self._end_with_comment(statement)
        return self._as_body(
            statement, lines, Edit(self.path, end, end, self._joined(statement, ["", *lines]))
        )

    def replace(self, statement: Statement, lines: Sequence[str]) -> list[Edit]:
        edit = Edit(self.path, statement.start, statement.end, self._joined(statement, lines))
        is_one_statement = len(lines) == 1 or lines[0] == "{"
        return [*self.needs(lines), edit] if is_one_statement else self._as_body(statement, lines, edit)

    def remove(self, statements: Sequence[Statement]) -> list[Edit]:
        """An `if` goes with the last of its statements. Any other body is left empty."""
        gone = set(statements)
        for statement in sorted(self.statements, key=lambda statement: statement.end - statement.start):
            if statement.shape is Shape.PURE_BRANCH and statement.children and gone >= {*statement.children}:
                gone = gone - {*statement.children} | {statement}
        edits: list[Edit] = []
        spans: list[TextRange] = []
        for statement in sorted(gone, key=lambda statement: statement.start):
            if statement is statement.body[0] and gone >= {*statement.body} and self._needs_a_body(statement):
                edits.append(Edit(self.path, statement.start, statement.end, self.EMPTY_BODY))
            elif spans and not self.text[spans[-1].end : statement.start].strip(" \t;"):
                spans[-1] = TextRange(spans[-1].start, statement.end)
            else:
                spans.append(TextRange(statement.start, statement.end))
        return [*edits, *map(self._cut, spans)]

    def _needs_a_body(self, statement: Statement) -> bool:
        return statement.is_bare

    def _cut(self, span: TextRange) -> Edit:
        """Takes whole lines where they hold nothing else, or only a comment on what goes."""
        rest = re.compile(rf"[ \t;]*(?P<line_end>(?:{self.COMMENT}.*)?(?:\r?\n|\Z))?").match(
            self.text, span.end
        )
        assert rest
        if rest["line_end"] is None:
            return Edit(self.path, span.start, rest.end(), "")
        if self._starts_line(span.start):
            return Edit(self.path, self._line_start(span.start), rest.end(), "")
        return Edit(self.path, span.start, span.end, "")

    def _as_body(self, statement: Statement, lines: Sequence[str], edit: Edit) -> list[Edit]:
        """The edit, with braces if the statement is a body that has none."""
        if not statement.is_bare:
            return [*self.needs(lines), edit]
        end, head_end = self._end_with_comment(statement), statement.body_start
        gap = self.newline + self._indent(head_end) if self._is_alone(statement) else " "
        opening, inside = self.text[head_end : edit.start], self.text[edit.end : end]
        return [Edit(self.path, head_end, end, f" {{{opening}{edit.text}{inside}{gap}}}")]

    def _joined(self, statement: Statement, lines: Sequence[str]) -> str:
        if not self._is_alone(statement):
            return self.SEPARATOR.join(line.strip() for line in lines if not line.startswith(self.COMMENT))
        indent = self._indent(statement.start)
        level = (
            indent.removeprefix(self._indent(statement.parent.start) if statement.parent else "") or "    "
        )
        return (self.newline + indent).join(
            re.sub("^\t+", lambda tabs: level * len(tabs[0]), line) for line in lines
        )

    def _is_alone(self, statement: Statement) -> bool:
        return self._starts_line(statement.start) and self._rest_of_line(statement) is not None

    def _end_with_comment(self, statement: Statement) -> int:
        rest = self._rest_of_line(statement)
        return rest.end() if rest and self._is_alone(statement) else statement.end

    def _rest_of_line(self, statement: Statement) -> re.Match[str] | None:
        """It is None if other code follows."""
        return re.compile(rf"[ \t]*(?:{self.COMMENT}[^\r\n]*)?(?=[\r\n]|\Z)").match(self.text, statement.end)

    def _starts_line(self, offset: int) -> bool:
        return not self.text[self._line_start(offset) : offset].strip()

    def _line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def _indent(self, offset: int) -> str:
        line = self.text[self._line_start(offset) : offset]
        return line[: len(line) - len(line.lstrip(" \t"))]
