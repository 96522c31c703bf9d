"""Builds the user's source into a shared library, and keeps that under the hash of all that went into it."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.zig import cache_folder, digest, is_whole, mark_used
from aicprof.profiler.cpp.building.built import Build
from aicprof.profiler.cpp.toolchain import cache
from aicprof.profiler.cpp.toolchain.compiler import Compiler
from aicprof.profiler.cpp.toolchain.sources import Sources
from aicprof.profiler.cpp.toolchain.versions import versions_for
from aicprof.profiler.model.chip import Chip


def build(sources: Sources, defines: Mapping[str, str], chip: Chip) -> Build:
    """Returns the build, from the cache if nothing that went into it has changed."""
    compiler, folder, sources = Compiler(), cache_folder(), sources.absolute()
    versions = versions_for(compiler)
    core_macros = chip.architecture.cube_core_macros, chip.architecture.vector_core_macros
    request = repr((sources, defines, sources.macros_for(chip), core_macros))
    record = folder / f"{digest(versions.headers, request)}.json"
    try:
        cached = cache.read_record(record, Build)
        if cached is not None and _still_holds(cached):
            mark_used(record)
            return cached
        from aicprof.profiler.cpp.building.steps import build_anew  # noqa: PLC0415 (slow to import)

        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=cache.WORK, dir=folder) as work:
            built = build_anew(compiler, Path(work), versions, sources, defines, chip)
        cache.write_record(record, built)
        cache.trim(folder)
    except OSError as error:
        raise InputError(
            Message(
                "cannot build in {folder} ({reason}): set AICPROF_CACHE to a folder to use",
                folder=folder,
                reason=error.strerror,
            )
        ) from error
    return built


def _still_holds(built: Build) -> bool:
    """Returns whether its libraries are whole, and the same files would go into them today."""
    libraries = filter(None, (built.runtime, built.library, built.cube_library))
    try:
        return (
            all(is_whole(Path(library)) for library in libraries)
            and all(digest(Path(file).read_bytes()) == file_hash for file, file_hash in built.inputs.items())
            and not any(map(os.path.isfile, built.absent))
        )
    except (OSError, ValueError):
        return False
