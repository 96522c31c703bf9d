"""Writes the file that makes a project's op_kernel a program, as the vendor's build does."""

import hashlib
import json
import re
from itertools import groupby
from pathlib import Path

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.output import write_whole
from aicprof.profiler.cpp.bindings.data_types import kernel_type
from aicprof.profiler.cpp.building.build import without_comments
from aicprof.profiler.cpp.building.cache import cache_folder
from aicprof.profiler.operators.definition import Definitions, Operator

LAUNCHER = Path(__file__).with_name("operator_launcher.cpp")
_ENTRY = re.compile(r"(\btemplate\s*<[^;{}]*>[\s\w]*)?\b__global__\b[^;{]*?\bvoid\s+(\w+)\s*\(([^)]*)\)\s*\{")


def wrapper(folder: Path, definitions: Definitions, op: Operator, choice: int, key: int) -> Path:
    file, line, entry, is_template = _entry(folder, op)
    if is_template:
        entry += f"<{', '.join(op.template_arguments(key))}>"
    lines = ['#include "aicprof/operator_kernel.h"', f"#define TILING_KEY_VAR {key}ULL"]
    for each in {each.name.upper(): each for each in (*op.outputs, *op.inputs)}.values():
        code, name = each.type_at(choice), each.name.upper()
        lines += [f"#define DTYPE_{name} {kernel_type(code)}", f"#define ORIG_DTYPE_{name} {code}"]
    for owner, fields in groupby(definitions.fields, lambda each: each[0]):
        members = (f"{kind} {name}{f'[{length}]' * bool(length)};" for _, kind, name, length in fields)
        lines.append(f"struct {owner} {{ {' '.join(members)} }};")
    classes = dict(definitions.classes)
    if chosen := classes.get(f"{op.name}_{key}", classes.get(op.name)):
        lines += [f"struct {chosen} {{}};"] * all(each[0] != chosen for each in definitions.fields)
        lines.append(f"using AicprofTilingData = {chosen};")
    inputs = [each.name for each in op.inputs]
    count = len(op.inputs) + len(op.outputs)
    places = [
        *range(len(inputs)),
        *(
            inputs.index(each.name) if each.name in inputs else at
            for at, each in enumerate(op.outputs, len(inputs))
        ),
    ]
    arguments = [*(f"given[{at}]" for at in places), f"given[{count}]", f"given[{count + 1}]"]
    lines += [
        f'#include "{file}"',
        f"#line {line} {json.dumps(str(file), ensure_ascii=False)}",
        "void aicprof_launch_operator(int blocks, "
        f"uint8_t** given) {{ {entry}<<<blocks, nullptr, nullptr>>>({', '.join(arguments)}); }}",
    ]
    text = "\n".join([*lines, ""]).encode()
    path = cache_folder() / f"{hashlib.sha256(text).hexdigest()[:32]}.asc"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, text)
    return path


def _entry(folder: Path, op: Operator) -> tuple[Path, int, str, bool]:
    """The kernel is named as the operator is, in snake case."""
    found = [
        (file, text.count("\n", 0, match.start(2)) + 1, match[2], match[3].count(",") + 1, bool(match[1]))
        for file in sorted(folder.glob("*.cpp"))
        for text in [without_comments(file.read_text("latin-1"))]
        for match in _ENTRY.finditer(text)
    ]
    own = [each for each in found if each[2].replace("_", "").lower() == op.name.replace("_", "").lower()]
    if not own and len(found) != 1:
        raise InputError(
            f"{folder} has no kernel for {op.name}: it needs a __global__ function of that name, "
            "in snake case"
        )
    file, line, name, count, is_template = min(own or found, key=lambda each: each[0].stem != each[2])
    if count != (wanted := len(op.inputs) + len(op.outputs) + 2):
        raise InputError(
            f"{file.name}:{line}: {name} takes {count} arguments, and its definition has {wanted}: "
            "its inputs, its outputs, the workspace and the tiling"
        )
    return file, line, name, is_template
