"""Writes edited text back as its file has it, and makes the diff that `git apply` takes."""

import codecs
import difflib
import io
import os
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from aicprof.analyzers.patch import Edit, line_changes, split_lines
from aicprof.examples import example_files
from aicprof.patches.rewriting import NoPatchError
from aicprof.profiler.base.inputs import decode
from aicprof.profiler.base.messages import Message

_NO_FINAL_NEWLINE = b"\n\\ No newline at end of file\n"
_NEED_QUOTES = frozenset(b'"\\\x7f') | frozenset(range(32))


class SourceFile:
    """One of the user's files, as it was read. In its `text`, every line ends with a line feed."""

    def __init__(self, path: Path) -> None:
        self.path, self.content = path, path.read_bytes()
        self.text = io.StringIO(decode(self.content, path), newline=None).read()
        self.newline = "\r\n" if 2 * self.content.count(b"\r\n") > self.content.count(b"\n") else "\n"

    def content_with(self, text: str) -> bytes:
        """The file's bytes with this text. The lines that are the same keep every byte."""
        if text == self.text:
            return self.content
        if b"\0" in self.content:
            raise NoPatchError(
                Message("git cannot patch {name}, which is in UTF-16: save it as UTF-8.", name=self.path.name)
            )
        mark = codecs.BOM_UTF8 if self.content.startswith(codecs.BOM_UTF8) else b""
        lines, new_lines = self.content.removeprefix(mark).splitlines(keepends=True), split_lines(text)
        encoding = self._encoding()
        for old, new in reversed(line_changes(self.text, text)):
            lines[old.start : old.stop] = (
                new_lines[index].replace("\n", self.newline).encode(encoding) for index in new
            )
        return mark + b"".join(lines)

    def _encoding(self) -> str:
        try:
            self.content.decode()
        except UnicodeDecodeError:
            return "gb18030"
        return "utf-8"


def edited(text: str, edits: Iterable[Edit]) -> str:
    """The text with these edits of it. An edit that is given twice is made once."""
    in_order = sorted(dict.fromkeys(edits), key=lambda edit: (edit.start, edit.end))
    if any(later.start < earlier.end for earlier, later in pairwise(in_order)):
        raise NoPatchError(Message("Its parts change the same text in different ways."))
    for edit in reversed(in_order):
        text = text[: edit.start] + edit.text + text[edit.end :]
    return text


def folder_of_diff(paths: Sequence[Path]) -> Path | None:
    """The root of git around these files, or else the working folder, or else the folder that they share.

    None for a built-in example, unless the user works in the checkout that holds it.
    """
    paths = [path.resolve() for path in paths]
    shared, working = Path(os.path.commonpath([path.parent for path in paths])), Path.cwd()
    root = next((folder for folder in (shared, *shared.parents) if (folder / ".git").exists()), None)
    if any(example.resolve() in paths for example in example_files().values()):
        is_in_checkout = root is not None and root == shared.parents[1] and working.is_relative_to(root)
        return root if is_in_checkout else None
    return root or (working if shared.is_relative_to(working) else shared)


def name_in_diff(path: Path, folder: Path | None) -> str:
    return path.resolve().relative_to(folder).as_posix() if folder else path.name


def unified_diff(name: str, before: bytes, after: bytes) -> bytes:
    old_name, new_name = _quoted(f"a/{name}"), _quoted(f"b/{name}")
    name_end = b"\t" if " " in name else b""  # as git writes it, so that `patch` finds the end too
    lines = difflib.diff_bytes(
        difflib.unified_diff,
        io.BytesIO(before).readlines(),
        io.BytesIO(after).readlines(),
        old_name + name_end,
        new_name + name_end,
    )
    body = b"".join(line if line.endswith(b"\n") else line + _NO_FINAL_NEWLINE for line in lines)
    return b"diff --git %s %s\n%s" % (old_name, new_name, body)


def _quoted(name: str) -> bytes:
    """A name as git writes it: as a string of C, if it has a character that would break the header."""
    raw = os.fsencode(name)
    if _NEED_QUOTES.isdisjoint(raw):
        return raw
    return b'"%s"' % b"".join(b"\\%03o" % byte if byte in _NEED_QUOTES else bytes([byte]) for byte in raw)
