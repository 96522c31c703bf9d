"""The steps from a source to its libraries: preprocess, rewrite for each kind of core, and compile."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.zig import digest
from aicprof.profiler.cpp.building.built import CUBE_ONLY, UNDECLARED, VECTOR_ONLY, Build, LikelyMix
from aicprof.profiler.cpp.building.compiling import Compilation
from aicprof.profiler.cpp.building.core_kinds import likely_mixes
from aicprof.profiler.cpp.building.preprocessing import Preprocessor, code_of, inputs_of, without
from aicprof.profiler.cpp.building.pytorch import refuse_extension
from aicprof.profiler.cpp.rewriting.dialect import TASK_TYPE_SETTING, Rewriting
from aicprof.profiler.cpp.rewriting.pruning import pruned
from aicprof.profiler.cpp.rewriting.tokens import Unit, mentions
from aicprof.profiler.cpp.toolchain import cache
from aicprof.profiler.cpp.toolchain.compiler import Compiler, is_ours
from aicprof.profiler.cpp.toolchain.sources import Purpose, Sources
from aicprof.profiler.cpp.toolchain.versions import Versions
from aicprof.profiler.model.chip import Chip

_ASKS_KIND_OF_CORE = re.compile(r"ASC(END)?_IS_|EngineType|g_coreType|__DAV_|SPLIT_CORE_")
# The macros with which the user overrides a field of a Matmul's tiling.
_MATMUL_SETTING = re.compile(r"MATMUL_(base[MNK]|step(M|N|K[ab])|depth[AB]1|dbL0C|iterateOrder)")
_MULTI_CORE_MATMUL_SETTING = re.compile(r"MATMUL_singleCore[MN]")


def build_anew(
    compiler: Compiler,
    work: Path,
    versions: Versions,
    sources: Sources,
    defines: Mapping[str, str],
    chip: Chip,
) -> Build:
    architecture = chip.architecture
    has_two_kinds_of_core = not architecture.shares_cores and sources.purpose is not Purpose.HOST
    preprocessor = Preprocessor(compiler, work, sources, chip)
    core_macros = architecture.vector_core_macros if has_two_kinds_of_core else ()
    units, constants = preprocessor.units_and_constants(core_macros, defines)
    inputs = inputs_of(units)
    code = code_of(inputs)
    _check_has_main(units, sources)

    from_build_files = dict(macro.partition("=")[::2] for macro in sources.macros)
    task_type = (from_build_files | dict(defines)).get(TASK_TYPE_SETTING, "")

    def rewritten(variant: list[Unit]) -> list[Rewriting]:
        return [Rewriting(unit, constants, preprocessor.by_name, task_type) for unit in variant]

    units = all_units = _reachable(units, sources.purpose)
    variants = [rewritten(units)]  # each becomes a library
    declared = {mix for rewriting in variants[0] for mix in rewriting.mixes}
    if has_two_kinds_of_core and declared != {VECTOR_ONLY} and _ASKS_KIND_OF_CORE.search(code):
        whole_cube_units = preprocessor.units(architecture.cube_core_macros, without(defines, constants))
        cube_units = _reachable(whole_cube_units, sources.purpose)
        they_differ = [unit.words for unit in units] != [unit.words for unit in cube_units]
        if they_differ or mentions(units, "g_coreType", "EngineType"):
            variants.append(rewritten(cube_units))
            inputs, all_units = inputs_of(whole_cube_units) | inputs, [*units, *cube_units]

    users_files = {file for file in inputs if not is_ours(file)}
    compilation = Compilation(compiler, work, versions, sources.purpose, users_files)
    texts, mixes = _with_likely_mixes(compilation, variants)
    library, *cube_libraries = compilation.libraries(texts, preprocessor.missing)
    mendings = compilation.mendings(texts[0])
    return Build(
        runtime=str(compilation.runtime),
        library=str(library),
        cube_library=str(cube_libraries[0]) if cube_libraries else "",
        likely_mixes=mixes,
        reads_clock=mentions(
            all_units, "GetSystemCycle", "GetClockCycle", "clock", "get_sys_cnt", "asc_get_system_cycle"
        ),
        unused_defines=[name for name in defines if not _has_effect(name, code)],
        inputs={file: digest(content) for file, content in inputs.items()},
        absent=cache.absent_headers(inputs, (*sources.include_dirs, *compiler.include_dirs)),
        left_out={label: mending.first_error for label, mending in mendings.items()},
        left_out_at=[mending.location for mending in mendings.values()],
        empty_headers=sorted(preprocessor.missing),
    )


def _check_has_main(units: Sequence[Unit], sources: Sources) -> None:
    if not any(unit.has(index + 1, "(") for unit in units for index in unit.indices_of("main")):
        refuse_extension(sources.files[0].name, sources.files)
        raise InputError(
            Message(
                "{file} has no main(): give the file that launches its kernel too, "
                "or name the kernel with --launch",
                file=sources.files[0].name,
            )
        )


def _reachable(units: list[Unit], purpose: Purpose) -> list[Unit]:
    """Returns the units without what need not be compiled."""
    return [*map(pruned, units)] if purpose is Purpose.KERNEL else units


def _with_likely_mixes(
    compilation: Compilation, variants: list[list[Rewriting]]
) -> tuple[list[list[str]], dict[str, LikelyMix]]:
    """Returns the texts of the variants that have to be built, and the mixes of kernels that declare none."""
    texts = [[rewriting.text for rewriting in variant] for variant in variants]
    if len(variants) == 1:
        return texts, {}
    for_vector, for_cube = texts
    declared = {mix for variant in variants for rewriting in variant for mix in rewriting.mixes}
    likely = likely_mixes(compilation, for_vector, for_cube) if UNDECLARED in declared else {}
    in_use = {*declared, *(kernel.mix for kernel in likely.values())} - {UNDECLARED} if likely else declared
    if in_use == {VECTOR_ONLY}:
        return [for_vector], likely
    return [for_cube] if in_use == {CUBE_ONLY} else texts, likely


def _has_effect(define: str, code: str) -> bool:
    """Returns whether the user's code has the name, or uses a header of ours that reads it."""
    if define == TASK_TYPE_SETTING or re.search(rf"\b{define}\b", code):
        return True
    if _MULTI_CORE_MATMUL_SETTING.fullmatch(define):
        return "MultiCoreMatmulTiling" in code
    return bool(_MATMUL_SETTING.fullmatch(define)) and "Matmul" in code
