"""Finds the kinds of core that a kernel works on, where it declares none and the source is built for each.

The source's text cannot tell: a template library has code for both kinds, whichever of it a kernel uses. So
this reads the compiler's IR, which has only what was instantiated, and follows each kernel's calls.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from aicprof.profiler.cpp.building.built import BOTH, CUBE_ONLY, VECTOR_ONLY, LikelyMix
from aicprof.profiler.cpp.building.compiling import Compilation
from aicprof.profiler.cpp.instrumenting.ir import FUNCTION

_KERNEL = "only_asked(__func__"  # how every kernel starts, once it is rewritten
_GLOBAL = r'@(?:"[^"]*"|[-\w.$]+)'
_SHORT_TEXT = re.compile(rf'(?m)^({_GLOBAL}) = [^\n"]* c"(\w+)\\00"')
_ALIAS = re.compile(rf"(?m)^({_GLOBAL}) = [^\n]* alias [^\n]* ({_GLOBAL})$")
_KERNEL_NAME = re.compile(rf"only_asked\w*\(ptr [^@\n]*({_GLOBAL})")

# What a kernel may reach: the texts that our headers send to the engine, and the symbols of their functions.
_CUBE_WORK = re.compile(r"Mmad|LoadData|Fixpipe|@.*local_atILNS_5SpaceE[1-9].*")
_VECTOR_WORK = re.compile(r"Count|Masked|Compose|@.*local_atILNS_5SpaceE0.*")
_WORK_OF_EITHER = re.compile(r"DataCopy(Pad)?|CrossCore(Set|Wait)Flag")
_ASKS_SUB_BLOCK = re.compile(r"@.*get_subblockid.*")
_ASKS_RATIO = re.compile(r"@.*(get_subblockdim|GetSubBlockNum|GetTaskRatio|GetBlockIdx).*")


def likely_mixes(
    compilation: Compilation, for_vector: Sequence[str], for_cube: Sequence[str]
) -> dict[str, LikelyMix]:
    """Returns the mix of each kernel by its name, from the texts of the two builds.

    It is empty if a text does not compile.
    """
    for_vector, for_cube = ([text for text in texts if _KERNEL in text] for texts in (for_vector, for_cube))
    irs = compilation.unoptimised([*for_vector, *for_cube])
    on_vector, on_cube = _reached(irs[: len(for_vector)]), _reached(irs[len(for_vector) :])
    if not (on_vector and on_cube):
        return {}
    return {kernel: _mix(reached, on_cube.get(kernel, set())) for kernel, reached in on_vector.items()}


def _mix(on_vector: set[str], on_cube: set[str]) -> LikelyMix:
    def vector_build_has(pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.fullmatch, on_vector))

    if not any(map(_CUBE_WORK.fullmatch, on_cube)):
        # A kernel that shares its work between sub-blocks, and never asks how many there are, needs two.
        asks_sub_block = vector_build_has(_ASKS_SUB_BLOCK)
        needs_two = asks_sub_block and not vector_build_has(_ASKS_RATIO)
        return LikelyMix(BOTH if needs_two else VECTOR_ONLY, is_guess=asks_sub_block)
    has_own_code = not vector_build_has(_CUBE_WORK)
    if vector_build_has(_VECTOR_WORK) or (has_own_code and vector_build_has(_WORK_OF_EITHER)):
        return LikelyMix(BOTH, is_guess=True)
    return LikelyMix(CUBE_ONLY, is_guess=False)


def _reached(irs: Sequence[str]) -> dict[str, set[str]]:
    """Returns the symbols and the texts that each kernel reaches. A template's instances count as one."""
    reached = defaultdict[str, set[str]](set)
    for ir in irs:
        for kernel, names in _reached_in(ir):
            reached[kernel] |= names
    return reached if all(irs) else {}


def _reached_in(ir: str) -> list[tuple[str, set[str]]]:
    texts = dict(_SHORT_TEXT.findall(ir))
    mentioned = {alias: [target] for alias, target in _ALIAS.findall(ir)}
    kernels = {}
    for function in FUNCTION.findall(ir):
        symbol, *others = re.findall(_GLOBAL, function)
        mentioned[symbol] = others
        if name := _KERNEL_NAME.search(function):
            kernels[symbol] = texts.get(name[1], "")
    return [
        (kernel, {texts.get(name, name) for name in _closure(symbol, mentioned)})
        for symbol, kernel in kernels.items()
    ]


def _closure(start: str, mentioned: Mapping[str, Sequence[str]]) -> set[str]:
    reached, waiting = {start}, [start]
    while waiting:
        new = set(mentioned.get(waiting.pop(), ())) - reached
        reached |= new
        waiting += new
    return reached
