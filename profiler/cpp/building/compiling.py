"""Compiles rewritten sources and links them with our runtime, in the folder of builds."""

import os
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import msgspec

from aicprof.profiler.base import progress
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.output import write_whole
from aicprof.profiler.base.zig import digest, is_whole, keep_binary
from aicprof.profiler.cpp.building import precompiling
from aicprof.profiler.cpp.building.absent import stubs_for
from aicprof.profiler.cpp.building.stand_ins import may_be_empty, may_explain
from aicprof.profiler.cpp.instrumenting.passes import EVERY_FUNCTION, UNOPTIMISED, instrument, translate
from aicprof.profiler.cpp.rewriting.mending import mended, with_zeroed_arrays
from aicprof.profiler.cpp.rewriting.tokens import Unit
from aicprof.profiler.cpp.toolchain import standard_library
from aicprof.profiler.cpp.toolchain.cache import read_record, write_record
from aicprof.profiler.cpp.toolchain.compiler import INCLUDE, Compiler
from aicprof.profiler.cpp.toolchain.diagnostics import compile_error, diagnose
from aicprof.profiler.cpp.toolchain.sources import Purpose
from aicprof.profiler.cpp.toolchain.versions import RUNTIME_SOURCES, Versions

_MOST_MENDINGS = 12
_KERNEL_HEADER = "/intrinsics/all.h"  # every file with kernel code has it
_OBJECT = "object"  # so that it is not one entry of the cache with the library of the same text
# Good machine code for more than this takes longer to make than it saves. The scalar work is counted before.
_LARGE_IR_BYTES = 2 << 20
# A mark may go round a loop unchanged. The pinned clang then gives its place on the stack to another value.
_OWN_STACK_SLOTS = ("-mllvm", "-no-stack-slot-sharing")
# A host's objects outlive a version of aicprof. Change this whenever the way of mending changes.
_HOST_OBJECT_FORMAT = "3"
# Without -z defs a missing function would go unnoticed until it is called.
_LINK_OPTIONS = "-Wl,-z,defs,-Bsymbolic,--wrap=clock"
_HOST_OPTIONS = ("-O0", "-Wno-everything", EVERY_FUNCTION)

_Job = Callable[[], str]  # it returns what the compiler said if it failed


class Mending(msgspec.Struct):
    """Why a part of a host's file was left out. It is kept beside the file's object."""

    first_error: Message
    location: Location


class Compilation:
    """`work` is a folder in the cache for this build alone.

    Each private method that runs the compiler returns what it said if it failed, and else an empty string.
    """

    def __init__(
        self,
        compiler: Compiler,
        work: Path,
        versions: Versions,
        purpose: Purpose,
        users_files: Collection[str],
    ) -> None:
        self._compiler, self._tools_hash, self._users_files = compiler, versions.tools, users_files
        self._work, self._cache = work, work.parent
        self._purpose, self._is_host = purpose, purpose is Purpose.HOST
        self.runtime = self._cache / f"{versions.runtime}-runtime.so"
        self._precompiled: dict[str, Path] = {}  # by the text of the standard headers in it
        self._translations: dict[str, str] = {}  # what the compiler said of each text that it has read

    def libraries(self, variants: Sequence[Sequence[str]], missing_headers: Mapping[str, str]) -> list[Path]:
        """Returns a library for each variant, which is the texts of its files.

        `missing_headers` has what the compiler said of each header that was taken as empty.
        """
        libraries = [self._cache / f"{digest(self._tools_hash, *texts)}.so" for texts in variants]
        needed_texts: list[str] = []
        for texts, library in zip(variants, libraries, strict=True):
            if self._is_host or not is_whole(library):  # a host's mendings lie beside its objects
                needed_texts += texts
        failures = self._compile_all(
            [text for text in dict.fromkeys(needed_texts) if not self._has_object(text)]
        )
        needed_headers = [header for header in missing_headers if not may_be_empty(header, self._purpose)]
        if failures or needed_headers:
            suspects = [header for header in missing_headers if may_explain(header, failures)]
            needed_first = dict.fromkeys([*needed_headers, *suspects])
            header_errors = "\n".join(missing_headers[header] for header in needed_first)
            raise compile_error(f"{header_errors}\n{failures}")
        for texts, library in zip(variants, libraries, strict=True):
            if not is_whole(library) and (failure := self._link(library, [*map(self._object_of, texts)])):
                raise compile_error(failure)
        return libraries

    def mendings(self, texts: Sequence[str]) -> dict[str, Mending]:
        """Returns why parts of these compiled files were left out, by the label that a run reports."""
        return {
            object_file.stem: mending
            for object_file in map(self._object_of, texts)
            if (mending := read_record(_mending_file(object_file), Mending)) is not None
        }

    def unoptimised(self, texts: Sequence[str]) -> list[str]:
        """Returns the IR of each text, which `libraries` then goes on from. It is empty if that fails."""
        distinct = [*dict.fromkeys(texts)]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            failures = dict(zip(distinct, pool.map(self._translate, distinct), strict=True))
        return ["" if failures[text] else self._ir_of(text).read_text("latin-1") for text in texts]

    def _ir_of(self, text: str) -> Path:
        return self._work / digest(text) / "source.ll"

    def _translate(self, text: str) -> str:
        if text not in self._translations:
            ir = self._ir_of(text)
            ir.parent.mkdir()
            self._translations[text] = translate(self._compiler, text, ir)
        return self._translations[text]

    def _object_of(self, text: str) -> Path:
        """Returns where a text's object lies. A host's is kept, as a repository's hosts share files.

        So is that of a file with no kernel code, such as the main() that launches any kernel with no host.
        """
        if self._is_host:
            return self._cache / f"{digest(_HOST_OBJECT_FORMAT, self._compiler.identity, text)}.o"
        if _KERNEL_HEADER not in text:
            return self._cache / f"{digest(_OBJECT, self._tools_hash, text)}.o"
        return self._work / f"{digest(text)}.o"

    def _has_object(self, text: str) -> bool:
        object_file = self._object_of(text)
        record = _mending_file(object_file)
        has_damaged_record = record.exists() and read_record(record, Mending) is None
        return is_whole(object_file) and not has_damaged_record

    def _compile_all(self, texts: Sequence[str]) -> str:
        """Compiles the texts, and all else that a link will need and that is not there yet."""
        title = Message("compiling")
        jobs: list[_Job] = [part.build for part in standard_library.PARTS if not is_whole(part.archive)]
        if jobs:
            title = Message("compiling; the first build also makes the C++ library")
            jobs.insert(0, self._link_nothing)
        if self._is_host and texts:
            self._precompile(precompiling.split(texts[0]).standard_headers)
        compile_text = self._compile_host if self._is_host else self._compile_instrumented
        jobs += [partial(compile_text, text) for text in texts]
        if is_whole(self.runtime):
            return _run_side_by_side(jobs, title)
        objects = {source: self._work / f"runtime-{source.stem}.o" for source in RUNTIME_SOURCES}
        jobs += [partial(self._make, object_file, "-c", source) for source, object_file in objects.items()]
        return _run_side_by_side(jobs, title) or self._make_library(
            self.runtime, *objects.values(), "-ldl", "-Wl,-soname,libaicprof.so"
        )

    def _link_nothing(self) -> str:
        """zig builds its own libraries in the first link. With this, it does so while we compile."""
        source = self._work / "nothing.cpp"
        source.write_text("int nothing;\n")
        return self._make(self._work / "nothing.so", "-shared", source, *standard_library.LINK_OPTIONS)

    def _precompile(self, standard_headers: str) -> None:
        """If this fails, each file is compiled whole."""
        options = *_HOST_OPTIONS, *precompiling.EMIT_OPTIONS
        precompiled = self._cache / f"{digest(self._compiler.identity, *options, standard_headers)}.pch"
        source = precompiled.with_suffix(".cc")  # the compiler reads it again whenever it uses the result
        if not (is_whole(precompiled) and _holds(source, standard_headers)):
            write_whole(source, standard_headers.encode("latin-1"))
            if self._make(precompiled, *options, source):
                return
        self._precompiled[standard_headers] = precompiled

    def _compile_instrumented(self, text: str) -> str:
        ir = self._ir_of(text)
        if failure := self._translate(text) or instrument(self._compiler, ir, self._users_files.__contains__):
            return failure
        quickly = ["-O0"] if ir.stat().st_size > _LARGE_IR_BYTES else []
        return self._make(self._object_of(text), "-c", *quickly, *_OWN_STACK_SLOTS, *UNOPTIMISED, ir)

    def _compile_host(self, text: str) -> str:
        """Mends the text until it compiles. If it never does, the failure is that of the user's own text."""
        object_file = self._object_of(text)
        failure = self._compile_plain(text, object_file)
        if failure and (zeroed := with_zeroed_arrays(Unit(text, str(INCLUDE)), failure)):
            text, failure = zeroed, self._compile_plain(zeroed, object_file)
        if not failure:
            return ""
        first_failure = failure
        for attempt in range(_MOST_MENDINGS):
            if not (mended_text := mended(Unit(text, str(INCLUDE)), failure, label=object_file.stem)):
                break
            if attempt == 0:  # before the object, so that no other run finds that without it
                diagnosis = diagnose(first_failure)
                write_record(_mending_file(object_file), Mending(diagnosis.text, diagnosis.location))
            text = mended_text
            if not (failure := self._compile_plain(text, object_file)):
                return ""
        return first_failure

    def _compile_plain(self, text: str, object_file: Path) -> str:
        """For a host, which is not timed, and was written for g++."""
        options, parts = [*_HOST_OPTIONS], precompiling.split(text)
        if precompiled := self._precompiled.get(parts.standard_headers):
            text = parts.rest
            options += precompiling.options_to_use(precompiled)
        with tempfile.TemporaryDirectory(dir=self._work) as folder:
            source = Path(folder, "source.cpp")
            source.write_bytes(text.encode("latin-1"))
            return self._make(object_file, "-c", *options, source)

    def _link(self, library: Path, objects: Sequence[Path]) -> str:
        """A host that lacks some symbols is linked with stubs for them."""
        inputs = (*objects, self.runtime)
        failure = self._make_library(library, *inputs, _LINK_OPTIONS)
        if not failure or not self._is_host:
            return failure
        incomplete, stubs = self._work / "incomplete", self._work / "stubs.cpp"
        if self._make_library(incomplete, *inputs):
            return failure  # there is more wrong than missing symbols
        stubs.write_text(stubs_for(incomplete, self.runtime))
        failure = self._make(stubs.with_suffix(".o"), "-c", stubs, f"-I{INCLUDE}")
        return failure or self._make_library(library, stubs.with_suffix(".o"), *inputs, _LINK_OPTIONS)

    def _make_library(self, library: Path, *arguments: str | Path) -> str:
        archives = (part.archive for part in standard_library.PARTS)
        return self._make(library, "-shared", *arguments, *archives, *standard_library.LINK_OPTIONS)

    def _make(self, binary: Path, *arguments: str | Path) -> str:
        new = self._work / f"new-{binary.name}"
        failure = self._compiler.run(*arguments, "-o", new).failure
        if not failure:
            keep_binary(new, binary)
        return failure


def _run_side_by_side(jobs: Sequence[_Job], title: Message) -> str:
    """A job that fails stops no other, so that one message has all that is missing."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        try:
            return "".join(progress.results_of([pool.submit(job) for job in jobs], title))
        finally:
            pool.shutdown(cancel_futures=True)  # an interrupt need not wait for the other files


def _holds(file: Path, text: str) -> bool:
    return file.is_file() and file.read_bytes() == text.encode("latin-1")


def _mending_file(object_file: Path) -> Path:
    return object_file.with_suffix(".errors")
