"""The attributes of an operator whose definition declares none, as they are in a prototype inside CANN.

Its hand-written aclnn call still has them, in order: it gives them to OP_ATTR as it launches the kernel.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from aicprof.profiler.cpp.toolchain.sources import code_in
from aicprof.profiler.operators.interface.definition import Attribute, Option

_CAST = re.compile(r"static_cast\s*<[\w\s:]+>\s*\(\s*(\w+)\s*\)")
# For each type of a parameter, the kind of an attribute's elements and whether it is a list.
_KINDS = {
    r"u?int(32_t|64_t)?": ("int", False),
    r"float|double": ("float", False),
    r"bool": ("bool", False),
    r"char\s*\*|std::string\s*&?": ("string", False),
    r"aclIntArray\s*\*": ("int", True),
    r"aclFloatArray\s*\*": ("float", True),
    r"aclBoolArray\s*\*": ("bool", True),
}


def launched_attributes(folder: Path, operator: str) -> list[Attribute]:
    """Returns the attributes with which the project launches the operator, if each is a plain parameter."""
    launch = re.compile(rf"ADD_TO_LAUNCHER_LIST_AICORE\s*\(\s*{operator}\s*,[^;]*?OP_ATTR\s*\(([^()]*)\)")
    for file in _aclnn_sources(folder):
        code = _CAST.sub(r"\1", code_in(file))
        if match := launch.search(code):
            names = [name.strip() for name in match[1].split(",")]
            attributes = [_attribute(name, code[: match.start()]) for name in names]
            if None not in attributes:
                return [*filter(None, attributes)]
    return []


def _aclnn_sources(folder: Path) -> Iterator[Path]:
    for calls in (folder / "op_api", folder / "op_host" / "op_api"):
        yield from sorted(calls.glob("*.cpp"))


def _attribute(parameter: str, earlier_code: str) -> Attribute | None:
    """Returns the attribute for the last parameter of that name in the code."""
    declaration = rf"[(,]\s*(?:const\s+)?([\w:]+(?:\s*[*&]|\s))\s*{re.escape(parameter)}\s*(?=[,)])"
    types = re.findall(declaration, earlier_code)
    for pattern, (element, is_list) in _KINDS.items():
        if types and re.fullmatch(pattern, types[-1].strip()):
            name = _in_snake_case(parameter.removesuffix("Optional"))
            return Attribute(name, element, is_list, Option.REQUIRED, default=[], is_declared=False)
    return None


def _in_snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", name).lower()
