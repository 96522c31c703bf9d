"""Writes the file that makes a project's op_kernel a program, as the vendor's build does."""

import hashlib
import json
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.output import write_whole
from aicprof.profiler.cpp.bindings.data_types import kernel_type
from aicprof.profiler.cpp.building.cache import cache_folder
from aicprof.profiler.cpp.building.tokens import Signature, Unit, kernels
from aicprof.profiler.operators.definition import Definitions, OperatorDefinition

LAUNCHER = Path(__file__).with_name("operator_launcher.cpp")


def wrapper(
    folder: Path,
    definitions: Definitions,
    op: OperatorDefinition,
    choice: int,
    key: int,
    tokens_of: Callable[[Path], Unit],
) -> Path:
    """`tokens_of` preprocesses a file as the build will."""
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
    file, (name_token, _, is_template) = _entry(
        folder, op, lambda each: tokens_of(_saved([*lines, f'#include "{each}"']))
    )
    entry = name_token.text + (f"<{', '.join(op.template_arguments(key))}>" if is_template else "")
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
        f"#line {name_token.line} {json.dumps(name_token.file, ensure_ascii=False)}",
        "void aicprof_launch_operator(int blocks, "
        f"uint8_t** given) {{ {entry}<<<blocks, nullptr, nullptr>>>({', '.join(arguments)}); }}",
    ]
    return _saved(lines)


def _saved(lines: Sequence[str]) -> Path:
    text = "\n".join([*lines, ""]).encode()
    path = cache_folder() / f"{hashlib.sha256(text).hexdigest()[:32]}.asc"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, text)
    return path


def _entry(folder: Path, op: OperatorDefinition, tokens_of: Callable[[Path], Unit]) -> tuple[Path, Signature]:
    """The kernel is named as the operator is, in snake case. So is its file, as a rule."""

    def is_own(name: str) -> bool:
        return name.replace("_", "").lower() == op.name.replace("_", "").lower()

    found, errors = list[tuple[Path, Signature]](), list[InputError]()
    for file in sorted(folder.glob("*.cpp"), key=lambda each: (not is_own(each.stem), each)):
        try:
            found += ((file, each) for each in kernels(tokens_of(file)))
        except InputError as error:  # it may be the file of another operator
            errors.append(error)
        if own := [each for each in found if is_own(each[1].name.text)]:
            found, errors = own[:1], []
            break
    if errors:
        raise errors[0]
    if len(found) != 1:
        raise InputError(
            f"{folder} has no kernel for {op.name}: it needs a __global__ function of that name, "
            "in snake case"
        )
    name, count, _ = found[0][1]
    if count != (wanted := len(op.inputs) + len(op.outputs) + 2):
        raise InputError(
            f"{name.text} takes {count} arguments, and its definition has {wanted}: "
            "its inputs, its outputs, the workspace and the tiling",
            f"{Path(name.file).name}:{name.line}",
        )
    return found[0]
