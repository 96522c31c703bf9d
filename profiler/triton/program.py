"""The whole C++ of a compiled kernel, which is kept in the cache by all that went into it."""

import contextlib
import functools
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from aicprof.profiler.base import progress
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.zig import cache_folder, digest, is_whole, mark_used
from aicprof.profiler.cpp.rewriting.tokens import LAUNCHER
from aicprof.profiler.cpp.toolchain.cache import cached_file, read_record, write_record
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import CoreKind, Memory
from aicprof.profiler.triton.compiling import Hivm, TritonIr, hivm_of
from aicprof.profiler.triton.recorded import planned_bytes
from aicprof.profiler.triton.toolchain import VERSIONS

if TYPE_CHECKING:
    from aicprof.profiler.triton.hivm import Op

FOLDER = Path(__file__).parent
# A launch's first buffer has a word of 8 B for each argument. For a pointer that is the place of its buffer,
# and above that its offset.
OFFSET_SHIFT = 16
_SUFFIX = ".cc"  # one that the cache trims
_VECTOR_TASK, _CUBE_TASK = (
    1,
    2,
)  # the tens of the compiler's task type; a mixed one has its ratio as its units


class CompiledKernel(msgspec.Struct):
    """`workspace_bytes` are for each block. The locks are for atomics that the chip's copies cannot do."""

    source: str
    bitcode: str
    workspace_bytes: int
    locks: int
    first_lock_value: int
    said: str
    planned_bytes: dict[Memory, int]
    reads_grid: bool = False
    makes_pointers: bool = False
    uses_umulhi: bool = False


def compiled(ir: TritonIr, texts: Mapping[Path, str], chip: Chip) -> CompiledKernel:
    cube_cores = chip.core_count(CoreKind.CUBE)
    key = digest(_own_code(), ir.text, repr(ir.options), ir.target, str(cube_cores))
    record = cache_folder() / f"{key}.json"
    kept = read_record(record, CompiledKernel)
    if kept and _is_intact(Path(kept.source)) and is_whole(Path(kept.bitcode)):
        mark_used(record)
        return kept
    progress.show(Message("compiling"))
    kernel = _written(hivm_of(ir, texts), texts, cube_cores)
    kernel.reads_grid = "tt.get_num_programs" in ir.text
    kernel.makes_pointers = "tt.int_to_ptr" in ir.text
    kernel.uses_umulhi = "tt.mulhiui" in ir.text
    write_record(record, kernel)
    return kernel


def _is_intact(source: Path) -> bool:
    """Its name is its hash. One that does not match is deleted, so that it is written again."""
    mark_used(source)
    with contextlib.suppress(OSError):
        if digest(source.read_bytes()) == source.stem:
            return True
        source.unlink()
    return False


@functools.cache
def _own_code() -> str:
    return digest(repr(VERSIONS), str(FOLDER), *map(Path.read_bytes, sorted(FOLDER.glob("*.py"))))


def _written(hivm: Hivm, texts: Mapping[Path, str], cube_cores: int) -> CompiledKernel:
    from aicprof.profiler.triton import library  # noqa: PLC0415 (slow to import, and a kept kernel needs none)
    from aicprof.profiler.triton.doubled_atomics import check_atomics  # noqa: PLC0415
    from aicprof.profiler.triton.hivm import functions_of  # noqa: PLC0415
    from aicprof.profiler.triton.intrinsics import CPP_TYPES, definition_of  # noqa: PLC0415
    from aicprof.profiler.triton.translation import FunctionText  # noqa: PLC0415

    functions = functions_of(hivm.text, texts)
    answers = {
        function.attributes["hacc.host_func_type"]: next(
            op.attributes["value"] for op in function.walk() if op.name == "arith.constant"
        )
        for function in functions
        if "hacc.host_func_type" in function.attributes
    }
    halves = {
        function.attributes["hivm.func_core_type"]: function
        for function in functions
        if "hacc.entry" in function.attributes
    }
    if answers["infer_task_type_function"] % 10 > 1:  # several Vector cores for each Cube core
        check_atomics(halves["AIV"])
    bodies = [FunctionText(function, f"on_{kind}", has_ub=kind == "AIV") for kind, function in halves.items()]
    called = sorted({name for body in bodies for name in body.called})
    linked = library.linked(called)
    header = FOLDER / "hivm.h"
    lines = [f'#include "{header}"', '#pragma clang diagnostic ignored "-Weverything"']
    lines.append(f"#pragma aicprof link {json.dumps(str(linked.bitcode))}")
    ours = f"#line 1 {json.dumps(str(header))}\n"  # so that no report names this file
    lines += (ours + definition_of(symbol, signature) for symbol, signature in linked.missing.items())
    for name in called:
        signature = library.signature_of(name)
        assert signature is not None
        parameters = ", ".join(CPP_TYPES[kind] for kind in signature.parameters)
        lines.append(f'extern "C" {CPP_TYPES[signature.result]} {library.ENTRY_PREFIX}{name}({parameters});')
    lines += (body.text for body in bodies)
    lines += _launch(halves, answers["infer_task_type_function"], cube_cores)
    source = cached_file(lines, _SUFFIX)
    return CompiledKernel(
        source=str(source if _is_intact(source) else cached_file(lines, _SUFFIX)),
        bitcode=str(linked.bitcode),
        workspace_bytes=answers.get("infer_workspace_shape_function", 0),
        locks=answers.get("infer_sync_block_lock_num_function", 0),
        first_lock_value=answers.get("infer_sync_block_lock_init_function", 0),
        said=hivm.said,
        planned_bytes=planned_bytes(functions),
    )


def _launch(halves: Mapping[str, "Op"], task_type: int, cube_cores: int) -> Iterator[str]:
    """The kernel, which gives each kind of core its half, and the function that launches it."""
    from aicprof.profiler.triton.translation import cpp_type, line_of  # noqa: PLC0415

    first = next(iter(halves.values()))
    types: Sequence[str] = [*map(cpp_type, first.regions[0][0].arguments)]
    parameters = ", ".join(
        f"{'char*' if 'Memref' in kind else kind} a{place}" for place, kind in enumerate(types)
    )
    passed = ", ".join(
        f"{{a{place}, a{place}, 0, {{0}}, {{1}}}}" if "Memref" in kind else f"a{place}"
        for place, kind in enumerate(types)
    )
    kind, ratio = divmod(task_type, 10)
    qualifier = {_VECTOR_TASK: "__vector__", _CUBE_TASK: "__cube__"}.get(kind, f"__mix__(1, {ratio})")
    if len(halves) == 1:
        body = f"on_{next(iter(halves))}({passed});"
    else:
        body = f"if (get_coreid() < {cube_cores}) on_AIC({passed}); else on_AIV({passed});"
    given = ", ".join(
        f"hivm::pointer_in(given, {place})"
        if "Memref" in kind
        else f"hivm::number_in<{kind}>(given, {place})"
        for place, kind in enumerate(types)
    )
    line = line_of(first.location)
    yield f"{line}__global__ {qualifier} void triton_kernel({parameters}) {{ {body} }}"
    launch = f"hivm::note_table(given, {len(types)}); triton_kernel<<<blocks, nullptr, nullptr>>>({given});"
    yield f"{line}void {LAUNCHER}(int blocks, uint8_t** given) {{ {launch} }}"
