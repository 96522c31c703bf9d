"""Reads the vendor's API reference: the pages that are for the A2, and the prototypes on each."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

_SUPPORT = re.compile(r"Atlas A2[^\n]*?(：支持|：不支持|√|\| *[x×])")
_SUPPORTED = ("：支持", "√")
_PROTOTYPES = re.compile(r"(?ms)^## *函数原型.*?(?=^## |\Z)")
_FOR_SOME_CHIPS = re.compile(r'(?s)<!-- *npu="(?P<chips>[^"]*)" (?P<id>\w+) *-->.*?<!-- *end (?P=id) *-->')
_CODE = re.compile(r"(?s)```[\w+]*\n(.*?)```")
_COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/")
# Types and forms that only other chips have. A page says so in its text alone, beside the prototype.
_OF_OTHER_CHIPS = re.compile(
    r"Arch3510|fp8_|fp4x2_|hifloat8|AscendQuant\(const LocalTensor<dstT>|InitSpmBuffer\(const int32_t"
)
_LINK = re.compile(r"\]\((.*?\.md)")
_OPENING, _CLOSING = "(<[{", ")>]}"


class Page(NamedTuple):
    """`path` starts at the reference's folder of the API. A prototype is C++ on one line."""

    path: Path
    prototypes: list[str]


def pages_for_a2(reference: Path) -> list[Page]:
    """Returns each page that has a prototype, and is for the A2.

    The pages of the host's functions name no chips. One of those counts unless only the pages of other chips'
    calls link to it.
    """
    api = reference.resolve() / "docs/zh/api"
    files = sorted(file for part in ("SIMD-API", "Utils-API") for file in (api / part).rglob("*.md"))
    texts = {file: file.read_text("utf-8") for file in files}
    support = {file: said[1] in _SUPPORTED for file, text in texts.items() if (said := _SUPPORT.search(text))}
    linked_by_a2: dict[Path, bool] = {}
    for file, is_supported in support.items():
        linked = {(file.parent / unquote(link)).resolve() for link in _LINK.findall(texts[file])}
        if file.parent.name.startswith(file.stem):  # a folder for this one call
            linked |= set(file.parent.iterdir())
        for target in linked:
            linked_by_a2[target] = linked_by_a2.get(target, False) or is_supported
    pages = (
        Page(file.relative_to(api), [*dict.fromkeys(_prototypes(text))])
        for file, text in texts.items()
        if support.get(file, linked_by_a2.get(file, True))
    )
    return [page for page in pages if page.prototypes]


def _prototypes(text: str) -> Iterator[str]:
    for section in _PROTOTYPES.findall(text):
        for code in _CODE.findall(_without_other_chips(section)):
            for declaration in _declarations(_COMMENT.sub("", code)):
                if not _OF_OTHER_CHIPS.search(declaration):
                    yield declaration


def _without_other_chips(text: str) -> str:
    return _FOR_SOME_CHIPS.sub(lambda part: part[0] if "910b" in part["chips"].split(",") else "", text)


def _declarations(code: str) -> Iterator[str]:
    """The pages leave out semicolons, so a declaration ends with the line that closes its brackets."""
    declaration = ""
    for line in code.splitlines():
        declaration = " ".join(f"{declaration} {line}".split())
        is_closed = all(declaration.count(left) == declaration.count(right) for left, right in ("()", "{}"))
        if is_closed and re.search(r"(\)( const)?|[;}])$", declaration):
            if not declaration.startswith("{"):  # the body of the one before it
                yield declaration.rstrip("; ")
            declaration = ""
    if declaration:
        yield declaration


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """Returns the parts of the text between the separators that no bracket encloses."""
    parts, depth = [""], 0
    for character in text:
        if character in _OPENING:
            depth += 1
        elif character in _CLOSING:
            depth -= 1
        if character == separator and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


def bracketed(text: str, start: int) -> str:
    """Returns what lies between the bracket at `start` and the one that closes it."""
    opening = text[start]
    closing = _CLOSING[_OPENING.index(opening)]
    for end in range(start + 1, len(text) + 1):
        if text.count(opening, start, end) == text.count(closing, start, end):
            return text[start + 1 : end - 1]
    return text[start + 1 :]
