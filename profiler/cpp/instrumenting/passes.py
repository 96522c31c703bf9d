"""Turns a source into optimised IR that counts its scalar work, and carries marks."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message, listed
from aicprof.profiler.cpp.instrumenting.conversions import Conversions, lossy_constants
from aicprof.profiler.cpp.instrumenting.counting import with_counters
from aicprof.profiler.cpp.instrumenting.fast_paths import with_fast_paths
from aicprof.profiler.cpp.instrumenting.mark_copies import without_copied_marks
from aicprof.profiler.cpp.instrumenting.marks import marked
from aicprof.profiler.cpp.rewriting.constants import (
    SHOW_RANGES,
    with_casts_unfolded,
    with_conversions_unfolded,
)
from aicprof.profiler.cpp.rewriting.local_statics import (
    lost_statics,
    possible_template_arguments,
    with_dependent_statics,
)
from aicprof.profiler.cpp.toolchain.compiler import Compiler, CompilerRun

UNOPTIMISED = ("-Xclang", "-disable-llvm-passes")
# Otherwise clang describes only a function that has others inlined, and debug_lines.py cannot read the rest.
# The option also moves lines in optimised code, so there it is set afterwards, in the IR.
EVERY_FUNCTION = "-fdebug-info-for-profiling"
_UNIT = "!DICompileUnit("
_UNIT_OF_EVERY_FUNCTION = "!DICompileUnit(debugInfoForProfiling: true, "
_TO_IR = ("-S", "-emit-llvm")
# The order of a value's uses sways the optimiser. With this, two steps give the code that one would.
_KEEP_ORDER_OF_USES = ("-Xclang", "-emit-llvm-uselists")
# Inlining names a block after its function, and a split edge is named after two blocks. LLVM cannot read back
# a name of over 1,024 characters.
_SHORT_NAMES = ("-mllvm", "-non-global-value-max-name-size=200")
# Its functions are inlined before the work is counted, so that they count on the lines that call them.
_LINKED_BITCODE = re.compile(r'(?m)^#pragma aicprof link (".*")$')
_RANGES = re.compile(r"(?:\{\d+:\d+-\d+:\d+\})+:")  # which SHOW_RANGES adds to each diagnostic


def instrument(compiler: Compiler, ir: Path, is_users: Callable[[str], bool]) -> str:
    """Rewrites the file that `translate` wrote. Returns what the compiler said if it failed."""
    conversions = Conversions(ir.read_text("latin-1"), is_users)
    if failure := _optimise(compiler, conversions.with_records(), ir):
        return failure
    lossy = lossy_constants(ir.read_text("latin-1"))
    if lossy and (failure := _optimise(compiler, conversions.with_records(opaque=lossy), ir)):
        return failure
    counted = with_counters(ir.read_text("latin-1"), is_users)
    instrumented = with_fast_paths(without_copied_marks(marked(counted, conversions, is_users)))
    ir.write_text(instrumented.replace(_UNIT, _UNIT_OF_EVERY_FUNCTION), "latin-1")
    return ""


def translate(compiler: Compiler, text: str, ir: Path) -> str:
    """Writes the source's IR, not yet optimised. Returns what the compiler said if it failed."""
    source = ir.with_name("source.cpp")
    linked = [
        option
        for path in _LINKED_BITCODE.findall(text)
        for option in (
            "-Xclang",
            "-mlink-builtin-bitcode",
            "-Xclang",
            json.loads(path),
            "-Wno-linker-warnings",
        )
    ]

    def run(text: str) -> CompilerRun:
        source.write_bytes(text.encode("latin-1"))
        return compiler.run(
            *_TO_IR, *UNOPTIMISED, *_KEEP_ORDER_OF_USES, *SHOW_RANGES, *linked, source, "-o", ir
        )

    text = with_casts_unfolded(text)
    outcome = run(text)
    if outcome.crashed:
        text = with_dependent_statics(text, possible_template_arguments(text))
        outcome = run(text)
    if outcome.succeeded and (unfolded := with_conversions_unfolded(text, outcome.diagnostics)):
        text, outcome = unfolded, run(unfolded)
    if outcome.succeeded and (lost := lost_statics(ir.read_text("latin-1"))):
        outcome = run(with_dependent_statics(text, lost))
        if outcome.succeeded and (lost := lost_statics(ir.read_text("latin-1"))):
            raise InputError(
                Message(
                    "the compiler loses the value of {names}, which a function template declares as static "
                    "and gives as a template argument: move that declaration out of the function",
                    names=listed(sorted(lost)),
                )
            )
    return _RANGES.sub("", outcome.failure)


def _optimise(compiler: Compiler, unoptimised: str, ir: Path) -> str:
    """Writes the optimised IR. Returns what the compiler said if it failed."""
    plain = ir.with_name("plain.ll")
    plain.write_text(unoptimised, "latin-1")
    return compiler.run(*_TO_IR, *_SHORT_NAMES, plain, "-o", ir).failure
