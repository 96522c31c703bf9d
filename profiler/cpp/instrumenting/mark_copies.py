"""Takes out the marks that only repeat another: copies, and phis that can have just one value.

An optimiser leaves none of those, and the pinned clang makes wrong machine code of some that go round a loop.
"""

import re

from aicprof.profiler.cpp.instrumenting.ir import FUNCTION
from aicprof.profiler.cpp.instrumenting.mark_writer import NO_MARK

_MARK = re.compile(r"%mark\.\d+\b")
_COPY = re.compile(rf"  ({_MARK.pattern}) = bitcast i32 (\S+) to i32")
_PHI = re.compile(rf"  ({_MARK.pattern}) = phi i32 (.*)")
_INCOMING_VALUE = re.compile(r"\[ ([^\s,]+), ")
_USE_OF_NO_MARK = f"  call void @aicprof_used(i32 {NO_MARK},"


def without_copied_marks(ir: str) -> str:
    return FUNCTION.sub(lambda function: _without_copies(function[0].split("\n")), ir)


def _without_copies(lines: list[str]) -> str:
    same_as = {copy[1]: copy[2] for copy in map(_COPY.fullmatch, lines) if copy}
    phis = {phi[1]: _INCOMING_VALUE.findall(phi[2]) for phi in map(_PHI.fullmatch, lines) if phi}

    def original(mark: str) -> str:
        while mark in same_as:
            mark = same_as[mark]
        return mark

    known = -1
    while len(same_as) > known:
        known = len(same_as)
        for phi, incoming in phis.items():
            if phi not in same_as and len(others := {*map(original, incoming)} - {phi}) == 1:
                same_as[phi] = others.pop()
    kept = (line for line in lines if line.lstrip().partition(" = ")[0] not in same_as)
    renamed = (_MARK.sub(lambda mark: original(mark[0]), line) for line in kept)
    return "\n".join(line for line in renamed if not line.startswith(_USE_OF_NO_MARK))
