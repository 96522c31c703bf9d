"""Makes one message out of what a compiler or a linker printed: the first error, and all that is missing."""

import functools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.inputs import read_text
from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.base.messages import Message, located, on_lines, verbatim
from aicprof.profiler.cpp.toolchain.compiler import INCLUDE
from aicprof.profiler.cpp.toolchain.refusals import reason_for
from aicprof.profiler.cpp.toolchain.sources import code_in

SEE = Message("docs/ascend-c.md lists what is supported")

_LOCATION = re.compile(r"(?m)^(/.*?):(\d+):")
_INCLUSION = re.compile(r"(?m)^In file included from (/.*?):(\d+):")
_ERROR = re.compile(r"(?m)^(?:(?P<file>.*?):(?P<line>\d+):(?:\d+:)?|.*?:) (?:fatal )?error: (?P<text>.*)")
_MISSING_HEADER = re.compile(r"fatal error: '(.*)' file not found")
_UNKNOWN_NAME = re.compile(
    r"(?:no (?:member|type|template) named|undeclared identifier|unknown type name) '(\w+)'"
)
_OWNER = re.compile(r" in(?: namespace)? '(?:const )?([\w:]+)")
_NO_OVERLOAD = re.compile(r"no matching (?:member )?function for call to '(\w+)")
_LINK_ERROR = re.compile(
    r"(undefined|duplicate) symbol: (.*)(?:\n>>> \w+ \w+ (?:.*? \((?=/))?([^:\n]*):(\d+))?"
)
_DIRECTIVE = re.compile(r"(?m)^[ \t]*#.*")
_KEYWORDS_BEFORE_A_USE = "return|else|case|do|new|delete|throw|typename|const|using|namespace|public|private"
# The end of a type, and then one name or several. A `*` or a `>` with a space on both sides is an operator.
_DECLARATION = re.compile(
    rf"(?:\b(?!(?:{_KEYWORDS_BEFORE_A_USE})\b)\w+|(?<=\S)>)(?:\s+[*&]*|[*&]+\s+)"
    r"(?=(?P<names>\w+[^;(){}<>]*;|\w+\s*[=,({\[):]))"
)
_DECLARED_NAME = re.compile(r"(?:^|,)[\s*&]*(\w+)\s*(?:[=;({\[)]|:(?!:)|(?=,))")
_OUR_NAMESPACE = re.compile(
    r"(AscendC|matmul(_tiling)?|platform_ascendc|gert|ge|fe|ops::Op\w+|Ops::Base|aicprof)\b"
)
_NOT_THE_USERS = re.compile(rf"{re.escape(str(INCLUDE))}|/usr/|.*/ziglang/lib/")
_MOST_LISTED = 40
_MOST_OUTPUT_CHARACTERS = 500
_MOST_ERROR_CHARACTERS = 400
_MOST_SOURCE_CHARACTERS = 200


class _Lack(NamedTuple):
    """A header or a name that is missing or, with `is_overload`, one form of a function that we have."""

    name: str
    is_overload: bool = False

    @property
    def word(self) -> str:
        """The name without its class or namespace."""
        return self.name.rpartition("::")[2]

    @property
    def may_be_the_users(self) -> bool:
        owner, _, _ = self.name.rpartition("::")
        return not (self.is_overload or owner.startswith("std") or _OUR_NAMESPACE.match(owner))

    def described(self, location: Location) -> Message:
        lack = Message("this form of {name}", name=self.name) if self.is_overload else verbatim(self.name)
        return Message("{lack} ({location})", lack=lack, location=location) if location else lack


class _Error(NamedTuple):
    location: Location
    message: Message
    lack: _Lack | None = None


class Diagnosis(NamedTuple):
    """The first error of a build, and whatever else the build found missing."""

    location: Location
    first_error: Message
    other_lacks: list[Message]

    @property
    def text(self) -> Message:
        """All of it as one message, which `also_missing` can add to."""
        return also_missing(located(self.location, self.first_error), self.other_lacks)


def diagnose(diagnostics: str) -> Diagnosis:
    """`diagnostics` is what the compiler or the linker printed."""
    errors = [*_link_errors(diagnostics)] or [*_compile_errors(diagnostics)]
    if not errors:
        return Diagnosis(NOWHERE, _compiler_failed(diagnostics.strip()[-_MOST_OUTPUT_CHARACTERS:]), [])
    first = errors[0]
    first_uses: dict[_Lack, Location] = {}
    for error in errors:
        if error.lack and error.lack != first.lack:
            first_uses.setdefault(error.lack, error.location)
    other_lacks = [lack.described(location) for lack, location in first_uses.items()]
    return Diagnosis(first.location, first.message, other_lacks)


def compile_error(diagnostics: str) -> InputError:
    """Returns the error for a build that failed with this output."""
    diagnosis = diagnose(diagnostics)
    return InputError(also_missing(diagnosis.first_error, diagnosis.other_lacks), diagnosis.location)


def also_missing(error: Message, lacks: Sequence[str]) -> Message:
    """Returns the error with a list of other things that are missing, which are names or messages.

    The list is the message's field `other_lacks`. If the error has that already, they are added to it.
    """
    if not lacks:
        return error
    items = [*lacks[:_MOST_LISTED]]
    if len(lacks) > _MOST_LISTED:
        items.append(Message("and {count} more", count=len(lacks) - _MOST_LISTED))
    lines = on_lines(*(Message("  {item}", item=item) for item in items))
    earlier_lines = error.fields.get("other_lacks")
    first_error: str = error
    if isinstance(earlier_lines, Message):
        first_error, lines = error.fields["error"], on_lines(earlier_lines, lines)
    return Message("{error}\nThese are missing too:\n{other_lacks}", error=first_error, other_lacks=lines)


def missing_header(diagnostics: str) -> str | None:
    """Returns the first header that the compiler did not find, if any."""
    return match[1] if (match := _MISSING_HEADER.search(diagnostics)) else None


def shown(file: str) -> str:
    """Returns the file's path from the working directory, unless it is far from there."""
    relative = os.path.relpath(file)
    return file if relative.startswith("../../") else relative


@functools.cache
def our_words() -> dict[str, str]:
    """Returns each word of our headers, with the first header that has it."""
    headers: dict[str, str] = {}
    for file in sorted(INCLUDE.rglob("*.h"), reverse=True):
        headers |= dict.fromkeys(re.findall(r"\w+", code_in(file)), file.relative_to(INCLUDE).as_posix())
    return headers


def _compiler_failed(output: str) -> Message:
    return Message("the compiler failed: {output}", output=output)


def _link_errors(diagnostics: str) -> Iterator[_Error]:
    for problem, name, file, line in _LINK_ERROR.findall(diagnostics):
        location = Location(shown(file), int(line)) if file else NOWHERE
        if problem == "undefined":
            message = Message("undefined reference to {name}: give the file that defines it too", name=name)
            yield _Error(location, message, _Lack(name))
        else:
            message = Message("multiple definition of {name}: give only one file that defines it", name=name)
            yield _Error(location, message)


def _compile_errors(diagnostics: str) -> Iterator[_Error]:
    errors = [*_ERROR.finditer(diagnostics)]
    starts = [*(error.start() for error in errors), len(diagnostics)]
    ends = [0, *(error.end() for error in errors)]
    # A variable whose declaration has an error only seems to be missing where it is used.
    declared_by_file: dict[str, set[str]] = {}
    for error, previous_end, next_start in zip(errors, ends, starts[1:], strict=False):
        before, after = diagnostics[previous_end : error.start()], diagnostics[error.end() : next_start]
        location = _users_location(error, before, after)
        if not Path(location.file).is_file():
            yield _Error(NOWHERE, _compiler_failed(error["text"]))
            continue
        source = _source_line(location)
        message, lack = _explained(error["text"], source, missing_header(error[0]))
        if source:
            message = Message("{error}\n    {source}", error=message, source=source[:_MOST_SOURCE_CHARACTERS])
        if lack and lack.may_be_the_users and any(lack.word in names for names in declared_by_file.values()):
            lack = None
        yield _Error(Location(shown(location.file), location.line), message, lack)
        if location.file not in declared_by_file:
            declared_by_file[location.file] = _names_declared_in(Path(location.file))


def _names_declared_in(file: Path) -> set[str]:
    """Returns the variables, members, parameters and functions that the file seems to declare."""
    code = _DIRECTIVE.sub("", code_in(file))
    return {name for names in _DECLARATION.findall(code) for name in _DECLARED_NAME.findall(names)}


def _users_location(error: re.Match[str], before: str, after: str) -> Location:
    """Returns the user's line that led to the error, or else the error's own.

    For an error in a header, the output has the includes `before` it and a template's instantiations `after`.
    """
    _, _, before = before.rpartition(" warning: ")
    notes = after + before if " note: in instantiation" in after else before + after
    innermost_inclusions_first = reversed(_INCLUSION.findall(before))
    own = Location(error["file"] or "", int(error["line"] or 0))
    others = (
        Location(file, int(line)) for file, line in (*_LOCATION.findall(notes), *innermost_inclusions_first)
    )
    for location in (own, *others):
        if location.file.startswith("/") and not _NOT_THE_USERS.match(location.file):
            return location
    return own


def _source_line(location: Location) -> str:
    lines = read_text(Path(location.file)).split("\n")
    return lines[location.line - 1].strip() if 1 <= location.line <= len(lines) else ""


def _explained(error: str, source: str, header: str | None) -> tuple[Message, _Lack | None]:
    """Returns what to tell the user of the compiler's error, and what it shows to be missing."""
    if header:
        message = Message(
            "there is no header {header}: if it is yours, give its folder with -I. If it is CANN's, {see}",
            header=header,
            see=SEE,
        )
        return message, _Lack(header)
    if unknown := _UNKNOWN_NAME.search(error):
        owner = _OWNER.search(error)
        return _unknown_name(unknown[1], owner[1] if owner else "", source)
    if (call := _NO_OVERLOAD.search(error)) and call[1] in our_words():
        message = Message(
            "aicprof has no form of {name} that takes these arguments: check their types. {see}",
            name=call[1],
            see=SEE,
        )
        return message, _Lack(call[1], is_overload=True)
    return verbatim(error[:_MOST_ERROR_CHARACTERS]), None


def _unknown_name(name: str, owner: str, source: str) -> tuple[Message, _Lack | None]:
    """`owner` is the class or the namespace in which the compiler looked for it, if it names one."""
    if owner.startswith("std"):
        message = Message("std::{name} is not declared: include its standard header", name=name)
        return message, _Lack(f"std::{name}")
    if reason := reason_for(name, owner):
        return Message("aicprof does not run {name}: {reason}", name=name, reason=reason), _Lack(name)
    if owner and not _OUR_NAMESPACE.match(owner):
        return Message("{owner} has no {name}", owner=owner, name=name), _Lack(f"{owner}::{name}")
    may_be_in_another_header = owner in ("AscendC", "matmul") and name in our_words()
    if owner and not may_be_in_another_header:
        message = Message("aicprof does not have {name} in {owner}: {see}", name=name, owner=owner, see=SEE)
        return message, _Lack(f"{owner}::{name}")
    if name in our_words() and name[0].isupper():
        return _declared_elsewhere(name), None
    if name.startswith(("acl", "ACL_")):
        return Message("aicprof does not have {name}: {see}", name=name, see=SEE), _Lack(name)
    return _not_declared(name, source), _Lack(name)


def _declared_elsewhere(name: str) -> Message:
    if "matmul" in our_words()[name]:
        return Message(
            "{name} is not declared here: include lib/matmul_intf.h, and check its namespace. "
            "If this builds with CANN, aicprof lacks it in this place: {see}",
            name=name,
            see=SEE,
        )
    return Message(
        "{name} is not declared here: include its header, and check its namespace. "
        "If this builds with CANN, aicprof lacks it in this place: {see}",
        name=name,
        see=SEE,
    )


def _not_declared(name: str, source: str) -> Message:
    takes_arguments = re.search(rf"\b{name}\s*[(<]", source)
    if name.isupper() and not takes_arguments:
        return Message(
            "{name} is not declared. If it is a setting, give it with -D {name}=VALUE. "
            "If it is CANN's, aicprof does not have it: {see}",
            name=name,
            see=SEE,
        )
    return Message(
        "{name} is not declared. If it is CANN's, aicprof does not have it: {see}", name=name, see=SEE
    )
