"""Writes the file that makes a project's op_kernel a program, as the vendor's build does."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, counted
from aicprof.profiler.cpp.bindings.data_types import kernel_type
from aicprof.profiler.cpp.rewriting.declarations import declarations
from aicprof.profiler.cpp.rewriting.pruning import key_branches
from aicprof.profiler.cpp.rewriting.tokens import Signature, Token, Unit, kernels
from aicprof.profiler.cpp.toolchain.cache import cached_file
from aicprof.profiler.cpp.toolchain.diagnostics import our_words
from aicprof.profiler.cpp.toolchain.sources import HEADERS, code_in
from aicprof.profiler.operators.host_half import Tiling
from aicprof.profiler.operators.interface.choices import Choice
from aicprof.profiler.operators.interface.definition import Definitions, OperatorDefinition, TilingField
from aicprof.profiler.operators.launcher import launch_lines
from aicprof.profiler.operators.leaked_constants import leaked_into
from aicprof.profiler.operators.operator_buffers import OperatorBuffers
from aicprof.profiler.operators.project import same_name
from aicprof.profiler.operators.repository import sources_in
from aicprof.profiler.operators.template_keys import declared_template, instance_for

Preprocess = Callable[[Path], Unit]

_PRELUDE = '#include "aicprof/operator_kernel.h"'
_API_NAME = re.compile(r"[A-Z]\w*[a-z]\w*")  # as DataCopy, and not as a macro
_DEFINED_NAME = re.compile(r"\b(?:class|struct|void)\s+(\w+)")
_BEFORE_CALL = (";", "{", "}", "=", "(")
_BEFORE_OTHER_USE = (".", "->", "::", "return", ",", "<")


class _EntryPoint(NamedTuple):
    """A `__global__` function, with its file and the tokens of that file."""

    file: Path
    unit: Unit
    kernel: Signature


def wrapper(
    files: Sequence[Path],
    definitions: Definitions,
    op: OperatorDefinition,
    choice: Choice,
    tiling: Tiling,
    buffers: OperatorBuffers,
    tokens_of: Preprocess,
) -> Path:
    """A file that defines the vendor's macros and structs, includes the kernel, and launches it.

    The kernel is in one of `files`. `tokens_of` preprocesses a file as the build will.
    """
    lines = [_PRELUDE, f"#define TILING_KEY_VAR {tiling.key}ULL", *_type_macros(choice)]
    if tiling.is_recorded:
        lines.insert(0, f"#define AICPROF_RECORDED_TILING_BYTES {len(tiling.data)}U")
    entry = _entry_point(files, op, lambda file: tokens_of(cached_file([*lines, f'#include "{file}"'])))
    _check_launch(entry, len(buffers.arguments), tiling.key)
    lines += leaked_into(entry.unit)
    lines += _tiling_structs(definitions, op, tiling.key, entry.unit)
    callee = entry.kernel.name.text
    setup = f"AscendC::SetSysWorkspace({buffers.workspace_address}); "
    task_type = _task_type_outside_kernel(entry)
    if entry.kernel.is_template:
        template = declared_template(entry.unit) or tiling.template_for(entry.unit.files)
        instance = instance_for(tiling.key, template, entry.unit)
        callee += f"<{', '.join(instance.arguments)}>"
        if instance.task_type:
            task_type = f"KERNEL_TYPE_{instance.task_type}"
        if instance.is_deterministic:
            lines.append("#define DETERMINISTIC_MODE 1")
        if instance.struct:  # it overrules the one that the kernel registers
            lines += [
                "#undef REGISTER_TILING_DEFAULT",
                "#define REGISTER_TILING_DEFAULT(...)",
                f"#define AicprofTilingData {instance.struct}",
            ]
    if task_type:
        setup += f"KERNEL_TASK_TYPE_DEFAULT({task_type}); "
    launch = launch_lines(entry.kernel.name, callee, buffers.arguments, setup)
    return cached_file([*lines, f'#include "{entry.file}"', *launch])


def unknown_calls(folder: Path, tokens_of: Preprocess) -> list[Message]:
    """The calls that a kernel neither declares nor finds in aicprof, each with its line.

    They are those of the folder's first source that can be preprocessed. This needs no host half, so a header
    that is included only for some types may be left out. What it defines is not unknown.
    """
    headers = (file for file in folder.rglob("*") if file.suffix in HEADERS)
    defined = {name for header in headers for name in _DEFINED_NAME.findall(code_in(header))}
    for file in sources_in(folder):
        try:
            unit = tokens_of(cached_file([_PRELUDE, f'#include "{file}"']))
        except InputError:
            continue
        return [
            Message("{name} ({location})", name=call.text, location=_location_of(call))
            for call in _undeclared_calls(unit)
            if call.text not in our_words() and call.text not in defined
        ]
    return []


def _undeclared_calls(unit: Unit) -> list[Token]:
    """The first call of each name that looks like one of Ascend C, and that the unit seems not to declare."""
    words = unit.words
    calls: dict[str, Token] = {}
    declared: set[str] = set()
    for index in range(1, len(words) - 1):
        before, word, after = words[index - 1], words[index], words[index + 1]
        if before in _BEFORE_CALL or unit.has(index - 2, "AscendC", "::"):
            if after in ("(", "<") and _API_NAME.fullmatch(word):
                calls.setdefault(word, unit.tokens[index])
        elif before not in _BEFORE_OTHER_USE:
            declared.add(word)
    return [call for name, call in calls.items() if name not in declared]


def _location_of(token: Token) -> Location:
    return Location(Path(token.file).name, token.line)


def _type_macros(choice: Choice) -> list[str]:
    """Macros for each parameter's type and layout. Of names that differ only in case, the first counts."""
    kinds = {name.upper(): kind for name, kind in reversed(choice.items())}
    lines = []
    for name, kind in kinds.items():
        lines.append(f"#define DTYPE_{name} {kernel_type(kind.type)}")
        lines.append(f"#define ORIG_DTYPE_{name} {kind.type}")
        if f"FORMAT_{name}" not in our_words():  # a parameter `nd` must not redefine FORMAT_ND
            lines.append(f"#define FORMAT_{name} {kind.layout}")
    return lines


def _tiling_structs(definitions: Definitions, op: OperatorDefinition, key: int, unit: Unit) -> list[str]:
    """The host's tiling structs that the kernel needs, and the alias of the one for this tiling key.

    A shared header of the host may declare one with macros that the kernel defines itself.
    """
    bodies: dict[str, str] = {}
    distinct_fields = dict.fromkeys(definitions.tiling_fields)  # shared sources may declare a struct twice
    for struct, fields in groupby(distinct_fields, lambda field: field.struct):
        bodies.setdefault(struct, " ".join(map(_field_declaration, fields)))
    registered = definitions.tiling_structs
    chosen = registered.get(f"{op.name}_{key}", registered.get(op.name))
    if chosen:
        bodies.setdefault(chosen, "")
    kernels_own = {
        name
        for declared in declarations(unit)
        if declared.is_class and not declared.scope
        for name in declared.names
    }
    needed = {chosen, *(bodies.keys() & unit.words)} - kernels_own
    for field in reversed(distinct_fields):  # a struct is declared before those that hold it
        if field.struct in needed:
            needed.add(field.type)
    lines = [
        f"struct alignas(8) {struct} {{ {body} }};" for struct, body in bodies.items() if struct in needed
    ]
    if chosen:
        lines.append(f"struct {chosen}; using AicprofTilingData = {chosen};")
    return lines


def _field_declaration(field: TilingField) -> str:
    if field.length:
        return f"{field.type} {field.name}[{field.length}];"
    return f"{field.type} {field.name};"


def _entry_point(files: Sequence[Path], op: OperatorDefinition, tokens_of: Preprocess) -> _EntryPoint:
    """The kernel that has the operator's name in snake case, or else the only kernel of the files."""
    others: list[_EntryPoint] = []
    errors: list[InputError] = []
    for file in files:
        try:
            unit = tokens_of(file)
        except InputError as error:  # it may be the file of another operator
            errors.append(error)
            continue
        for kernel in kernels(unit):
            if same_name(kernel.name.text, op.kernel_name or op.name):
                return _EntryPoint(file, unit, kernel)
            others.append(_EntryPoint(file, unit, kernel))
    if errors:
        raise errors[0]
    if len(others) != 1:
        raise InputError(
            Message(
                "op_kernel has no kernel for {op} on this chip: it needs a __global__ function of that name, "
                "in snake case",
                op=op.name,
            )
        )
    return others[0]


def _task_type_outside_kernel(entry: _EntryPoint) -> str:
    """The one task type that the source names, if that is not within the kernel. It counts anywhere."""
    unit = entry.unit
    brace = unit.head_end(entry.kernel.start)
    macros = unit.indices_of("KERNEL_TASK_TYPE_DEFAULT")
    task_types = {unit.words[unit.past(at + 1) - 2] for at in macros}
    body = range(brace, unit.past(brace))
    return task_types.pop() if len(task_types) == 1 and not any(at in body for at in macros) else ""


def _check_launch(entry: _EntryPoint, argument_count: int, key: int) -> None:
    """Raises unless the kernel takes that many arguments, and has code for the tiling key."""
    kernel, location = entry.kernel, _location_of(entry.kernel.name)
    if len(kernel.parameters) != argument_count:
        mismatch = counted(
            "{kernel} takes {count} argument, and its definition has {defined}: "
            "its inputs, its outputs, the workspace and the tiling",
            "{kernel} takes {count} arguments, and its definition has {defined}: "
            "its inputs, its outputs, the workspace and the tiling",
            len(kernel.parameters),
            kernel=kernel.name.text,
            defined=argument_count,
        )
        raise InputError(mismatch, location)
    if _has_no_branch_for(key, entry.unit):
        no_branch = Message(
            "the tiling function chose the key {key}, and no TILING_KEY_IS of the kernel has it. "
            "The operator may not support these inputs, or may need an optional one",
            key=key,
        )
        raise KernelError(no_branch, location)


def _has_no_branch_for(key: int, unit: Unit) -> bool:
    """Whether the key is used only in tests that fail, with no `else` after them."""
    branches = key_branches(unit)
    uses = unit.words.count(f"{key}ULL")
    failing_tests = sum(branch.tests for branch in branches if branch.is_dead)
    has_default = any(unit.has(branch.end + 1, "else", "{") for branch in branches)
    return uses > 0 and uses == failing_tests and not has_default
