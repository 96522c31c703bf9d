"""The user's own tokens in a preprocessed file, which is mostly system headers and ours."""

import functools
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from aicprof.profiler.base.location import Location

# A `#` that starts a line. A search for this is many times faster than one for a pattern that starts with ^.
HASH_AT_LINE_START = r"#(?<![^\n]#)"
_LINE_MARKER = re.compile(
    HASH_AT_LINE_START + r' (?P<line>\d+) "(?P<file>[^"\\]*(?:\\.[^"\\]*)*)"(?P<flags>[ \d]*)\n'
)
_ENTERS_SYSTEM_HEADER = {"1", "3"}  # the flags of such a marker
# A directive, or a token or the end of a line with the blanks before it.
_TOKEN = re.compile(
    r"""^[ \t]*\#.*
      | [ \t]*(?P<token>
          [\n(),;]
        | (?:u8|[uUL])?R"(?P<fence>[^(\s]*)\((?s:.*?)\)(?P=fence)"
        | \.?\d(?:[eEpP][+-]|[\w.'])*
        | (?P<quote>["'])(?:\\.|(?!(?P=quote)).)*(?P=quote)
        | \w+ | :: | -> | \S)""",
    re.MULTILINE | re.VERBOSE,
)
LAUNCHER = "aicprof_launch_operator"  # the function that we write to launch a kernel that has no main
# How each token changes the depth of nesting.
BRACKET_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
ANGLE_DEPTH = {"<": 1, ">": -1}


class Token(Struct, frozen=True, gc=False):
    """`start` is its offset in the preprocessed text. `file` and `line` are where the user wrote it."""

    text: str
    start: int
    file: str
    line: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def location(self) -> Location:
        return Location(self.file, self.line)

    @property
    def line_id(self) -> int:
        """A number for its file and line, which can be the argument of a template."""
        return zlib.crc32(self.file.encode(errors="replace")) << 24 | self.line


class Unit:
    """One preprocessed source file. Its text is Latin-1, so that any bytes pass through.

    `tokens` leave out system headers, and those in the folder `ours`. `words` are the tokens' texts.
    An index is a position in both lists, and a range of tokens does not include its `end`.
    """

    def __init__(self, text: str, ours: str) -> None:
        self.text = text
        self.tokens: list[Token] = []
        self.files: set[str] = set()
        markers = list(_LINE_MARKER.finditer(text))
        ends = [*(marker.start() for marker in markers[1:]), len(text)]
        system_headers: set[str] = set()
        for marker, end in zip(markers, ends, strict=True):
            file = _unescaped(marker["file"])
            if _ENTERS_SYSTEM_HEADER.issubset(marker["flags"].split()):
                system_headers.add(file)
            is_no_file = file.startswith("<") or file.endswith("/")  # <built-in>, or the working directory
            if not (is_no_file or file in system_headers or file.startswith(ours)):
                self.files.add(file)
                self._scan(file, int(marker["line"]), marker.end(), end)
        self.words = [token.text for token in self.tokens]

    def _scan(self, file: str, line: int, start: int, end: int) -> None:
        for match in _TOKEN.finditer(self.text, start, end):
            if word := match["token"]:
                if word != "\n":
                    self.tokens.append(Token(word, match.end() - len(word), file, line))
                if "\n" in word:  # a raw string may have several
                    line += word.count("\n")

    def has(self, index: int, *words: str) -> bool:
        """Returns whether these words stand in a row from that index."""
        return index >= 0 and tuple(self.words[index : index + len(words)]) == words

    def indices_of(self, *words: str) -> list[int]:
        """Returns the index of each token that is one of these words."""
        return [index for index, word in enumerate(self.words) if word in words]

    def past(self, index: int) -> int:
        """Returns the index after this token or, if it opens a bracket, after the one that closes it."""
        depth = 0
        for at in range(index, len(self.words)):
            depth += BRACKET_DEPTH.get(self.words[at], 0)
            if depth <= 0:
                return at + 1
        return len(self.words)

    def column(self, index: int) -> int:
        """Returns the token's column as the compiler counts it, from 1."""
        start = self.tokens[index].start
        return start - self.text.rfind("\n", 0, start)

    def declaration_start(self, index: int) -> int:
        """Returns the index at which the declaration or statement around a token starts."""
        while index > 0 and self.words[index - 1] not in (";", "{", "}"):
            index -= 1
        return index

    def head_end(self, index: int) -> int:
        """Returns the index of the `;` that ends the declaration around a token, or of its body's `{`."""
        while index < len(self.words) and self.words[index] not in (";", "{"):
            index = self.past(index)
        return index

    def arguments(self, opening: int) -> list[list[str]]:
        """Returns the words of each argument within the bracket that opens at this index."""
        arguments: list[list[str]] = [[]]
        at, closing, angles = opening + 1, self.past(opening) - 1, 0
        while at < closing:
            angles += ANGLE_DEPTH.get(self.words[at], 0)
            if self.words[at] == "," and angles <= 0:
                arguments.append([])
            else:
                arguments[-1] += self.words[at : self.past(at)]
            at = self.past(at)
        return [argument for argument in arguments if argument]

    def spelling(self, start: int, end: int) -> str:
        """Returns these tokens on one line, with a space wherever the source has a gap."""
        parts: list[str] = []
        previous = None
        for token in self.tokens[start:end]:
            if previous and previous.end < token.start:
                parts.append(" ")
            parts.append(token.text)
            previous = token
        return "".join(parts)


@functools.cache
def _unescaped(file: str) -> str:
    """Returns the name that a line marker spells with the escapes of a C string."""
    name_bytes = file.encode("latin-1").decode("unicode_escape").encode("latin-1")
    return name_bytes.decode(errors="surrogateescape")


def mentions(units: Sequence[Unit], *names: str) -> bool:
    """Returns whether the user's code in any of the units has any of the names."""
    return any(not set(names).isdisjoint(unit.words) for unit in units)


class Signature(NamedTuple):
    """A kernel's signature. Each parameter is a list of words. `start` is the index of `__global__`."""

    name: Token
    parameters: list[list[str]]
    is_template: bool
    start: int


def kernels(unit: Unit) -> Iterator[Signature]:
    """Yields the `__global__` functions that the unit defines."""
    for index in unit.indices_of("__global__"):
        start, brace = unit.declaration_start(index), unit.head_end(index)
        head = unit.words[start:brace]
        if not unit.has(brace, "{") or "void" not in head:
            continue
        opening = start + _parameter_list(head)
        parameters = [parameter for parameter in unit.arguments(opening) if parameter != ["void"]]
        is_template = "template" in unit.words[start:opening]
        yield Signature(unit.tokens[opening - 1], parameters, is_template, index)


def _parameter_list(head: Sequence[str]) -> int:
    """Returns the index of the bracket after the first name that follows `void` and is no attribute."""
    for at in range(head.index("void") + 2, len(head)):
        name = head[at - 1]
        if head[at] == "(" and name.isidentifier() and not name.startswith("__"):
            return at
    return 0
