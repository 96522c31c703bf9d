"""Makes one message, at the user's line, out of what a compiler or a linker printed."""

import os
import re
from pathlib import Path

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.cpp.building.compiler import INCLUDE

_PLACE = r"(?m)^(/.*?):(\d+):"
_INCLUSION = r"(?m)^(?:In file included|\s+) from (/.*?):(\d+)[:,]"
_ERROR = re.compile(r"(?m)^(?:(.*?):(\d+):(?:\d+:)?|.*?:) (?:fatal )?error: (.*)")
_MISSING_HEADER = re.compile(r"fatal error: (?:(.*): No such file or directory|'(.*)' file not found)")
_UNKNOWN_NAME = re.compile(  # as g++ says it, then as clang++ does
    r"'(?P<a>[\w:]+)' (?:is not a member of|was not declared|has not been declared|does not name a|in namesp)"
    r"|(?:no (?:member|type|template) named|undeclared identifier|unknown type name) '(?P<b>\w+)'"
)
_NO_OVERLOAD = re.compile(r"no matching (?:member )?function for call to '(?:[^(']*::)?(\w+)")
_MATMUL = re.compile(
    r"\b(matmul(_tiling)?::|Matmul(Type|Impl)?\s*<|(REGIST_MATMUL_OBJ|TCubeTiling|CubeFormat|MatmulConfig|matmul_tiling)\b)"
)
_OURS = re.compile(r"'AscendC\b|class AscendC::|struct AscendC::|platform_ascendc")
_LINKING = re.compile(
    r"(?m)^(?:.*?(/[^:\n]*):(\d+): ?)?.*?(undefined reference to|multiple definition of) [`'](.*?)'"
)
SEE = "docs/ascend-c.md lists what is supported"


def missing_header(messages: str) -> str | None:
    return match[1] or match[2] if (match := _MISSING_HEADER.search(messages)) else None


def shown(file: str) -> str:
    """From the working directory, unless it is far from there."""
    near = os.path.relpath(file)
    return file if near.startswith("../../") else near


def compile_error(messages: str) -> InputError:
    if link := _LINKING.search(messages):
        fix = (
            "give the file that defines it too"
            if "undefined" in link[3]
            else "give only one file that defines it"
        )
        return InputError(
            (f"{shown(link[1])}:{link[2]}: " if link[1] else "") + f"{link[3]} {link[4]}: {fix}"
        )
    if (error := _ERROR.search(messages)) is None:
        return InputError(f"the compiler failed: {messages.strip()[-500:]}")
    # For an error in a template of ours, g++ says how it got there before it, and clang++ after it.
    trail = messages[: error.start()].rsplit(" warning: ", 1)[-1] + messages[error.end() :]
    places = [(error[1] or "", error[2] or ""), *re.findall(_PLACE, trail), *re.findall(_INCLUSION, trail)]
    own = (
        each for each in places if each[0].startswith("/") and not each[0].startswith((str(INCLUDE), "/usr/"))
    )
    file, line = next(own, places[0])
    if not Path(file).is_file():
        return InputError(f"the compiler failed: {error[3]}")
    source = "".join(
        Path(file).read_text("utf-8-sig", "replace").split("\n")[int(line) - 1 : int(line)]
    ).strip()
    return InputError(f"{shown(file)}:{line}: {_explained(error[3], source, messages)}\n    {source[:200]}")


def _explained(error: str, source: str, messages: str) -> str:
    if header := missing_header(messages):
        return f"there is no header {header}: if it is yours, give its folder with -I. If it is CANN's, {SEE}"
    if _MATMUL.search(source):
        return "the high-level Matmul API is not supported yet: use LoadData, Mmad and Fixpipe"
    if unknown := _UNKNOWN_NAME.search(error):
        name = unknown["a"] or unknown["b"]
        if _OURS.search(error) or name.startswith(("AscendC::", "acl", "ACL_")):
            return f"aicprof does not have {name}: {SEE}"
        return (
            f"{name} is not declared. If it is a setting, give it with -D {name}=VALUE. "
            f"If it is CANN's, aicprof does not have it: {SEE}"
        )
    if (call := _NO_OVERLOAD.search(error)) and any(
        re.search(rf"\b{call[1]}\b", each.read_text()) for each in INCLUDE.rglob("*.h")
    ):
        return f"aicprof has no form of {call[1]} that takes these arguments: check their types. {SEE}"
    return error[:400]
