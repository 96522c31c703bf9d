"""Adds lines of C++ before or after a statement, with its indentation."""

import bisect
import re
from collections.abc import Sequence
from pathlib import Path

from aicprof.analyzers.patch import Edit
from aicprof.patches.values.cpp_expressions import Tokens

_REST_OF_LINE = re.compile(r"[ \t]*(//[^\r\n]*)?(?=\r?\n)")
_INDENTATION = re.compile(r"[ \t]*")


class StatementAt:
    """The statement around an offset, with the whole of an `if`. `block_end` is where its block closes."""

    def __init__(self, path: Path, text: str, offset: int) -> None:
        self._path, self._text = path, text
        tokens = Tokens(path, text)
        first = bisect.bisect_left(tokens.spans, (offset, offset))
        while first > 0 and tokens[first - 1] not in (";", "{", "}"):
            first -= 1
        last = _last_token(tokens, first)
        while tokens[last + 1] == "else":
            last = _last_token(tokens, last + 1)
        final = len(tokens.words) - 1
        self.start, self.end = tokens.spans[first][0], tokens.spans[min(last, final)][1]
        self.block_end = tokens.spans[min(tokens.first_of({"}"}, last + 1), final)][0]
        indentation = _INDENTATION.match(text, text.rfind("\n", 0, self.start) + 1)
        self._line_break = ("\r\n" if "\r\n" in text else "\n") + (indentation[0] if indentation else "")

    def before(self, lines: Sequence[str]) -> list[Edit]:
        text = "".join(line + self._line_break for line in lines)
        return [Edit(self._path, self.start, self.start, text)] if lines else []

    def after(self, lines: Sequence[str]) -> list[Edit]:
        rest = _REST_OF_LINE.match(self._text, self.end)
        end = rest.end() if rest else self.end
        return (
            [Edit(self._path, end, end, "".join(self._line_break + line for line in lines))] if lines else []
        )


def _last_token(tokens: Tokens, first: int) -> int:
    has_block = tokens[first] in ("if", "else")
    return tokens.past(tokens.first_of({";", "{"} if has_block else {";"}, first)) - 1
