"""Writes one Vector call in place of two."""

import re
from collections.abc import Iterator

from aicprof.analyzers.patch import Edit
from aicprof.patches.lines.barriers import does_nothing, may_depend, pipe_of_barrier, vector_calls_are_ordered
from aicprof.patches.lines.cpp_files import CppFile
from aicprof.patches.lines.places import Place, only_call_at, removal, those_that_can
from aicprof.patches.lines.variables import (
    FLOATS,
    VectorCall,
    as_type,
    element_type,
    grouped,
    is_constant,
    is_pure,
    is_read_later,
    vector_call,
)
from aicprof.patches.rewriting import NoPatchError, SourceTree
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.fusing import FuseCalls, Fusion

_WITH_A_SCALAR = ("Adds", "Maxs", "Muls")
_ZERO = re.compile(r"(?:\([\w:]+\)|[\w:.<>]+\()?\s*0[0.]*[fF]?\s*\)?")


def fuse_calls(change: FuseCalls, tree: SourceTree) -> Iterator[list[Edit]]:
    fused = those_that_can(change.fusions, lambda fusion: _fused(tree, fusion))
    yield [edit for edits in fused for edit in edits]


def _fused(tree: SourceTree, fusion: Fusion) -> list[Edit]:
    """The new call stands in place of the second."""
    first, second = (only_call_at(tree, line) for line in fusion.lines)
    lines = {"first": fusion.first_location, "second": fusion.second_location}
    one, other = vector_call(first), vector_call(second)
    if not one or not other or not (arguments := _arguments(fusion, one, other)):
        raise NoPatchError(
            Message(
                "The calls at {first} and {second} fit together only for the values of this run.", **lines
            )
        )
    if second not in first.later or not _can_wait(one, first, second):
        raise NoPatchError(Message("Other work stands between the calls at {first} and {second}.", **lines))
    if one.dst != other.dst and is_read_later(one.dst, one.others[-1], second):
        raise NoPatchError(
            Message("At another shape, more than {second} may read the result of {first}.", **lines)
        )
    file, name = second.file, fusion.fused_op
    if isinstance(file, CppFile):
        types = ("float",) if name in _WITH_A_SCALAR else FLOATS  # the scalar unit cannot compute on half
        if (element := element_type(other.dst, second)) not in types:
            raise NoPatchError(type_may_differ(other.dst))
        if fusion.first_op in _WITH_A_SCALAR and not re.fullmatch(r"[\d.]+f [+*] [\d.]+f", arguments[-2]):
            arguments[-2] = as_type(arguments[-2], element, file)
        new = f"{second.statement.calls[0].receiver}{name}({', '.join(arguments)});"
    else:
        name = re.sub(r"\B(?=[A-Z])", "_", name).lower()
        new = f"{second.statement.calls[0].receiver}{name}({', '.join(arguments)})"
    return [*file.replace(second.statement, [new]), *_without_first(tree, first, second)]


def type_may_differ(tensor: str) -> Message:
    return Message("The new call may not take each type that {tensor} can have.", tensor=tensor)


def _arguments(fusion: Fusion, one: VectorCall, other: VectorCall) -> list[str] | None:
    """Those of the fused call. None unless the source spells alike all that must be the same."""
    (*scalar, count), (*other_scalar, other_count) = one.others, other.others
    scalars = [int(op in _WITH_A_SCALAR) for op in (fusion.first_op, fusion.second_op)]
    is_by_count = [len(scalar), len(other_scalar)] == scalars and count == other_count
    rest = [source for source in other.sources if source != one.dst]
    is_plain = all(map(is_pure, (*one.tensors, *one.others, *other.tensors)))
    if not is_by_count or not is_plain or len(rest) != len(other.sources) - 1:
        return None
    match fusion.fused_op:
        case "Adds" | "Muls" if all(map(is_constant, scalar + other_scalar)):
            # Two scalars that come from data may cancel or overflow, where the two calls do not.
            operator = " + " if fusion.fused_op == "Adds" else " * "
            return [other.dst, *one.sources, operator.join(map(grouped, scalar + other_scalar)), count]
        case "AddRelu" | "SubRelu" if all(map(_ZERO.fullmatch, other_scalar)):
            return [other.dst, *one.sources, count]
        case "Axpy" | "MulAddDst" if rest == [other.dst]:
            return [other.dst, *one.sources, *scalar, count]
        case "FusedMulAdd" if other.dst in one.sources:
            return [other.dst, one.sources[1 - one.sources.index(other.dst)], *rest, count]
    return None


def _can_wait(call: VectorCall, first: Place, second: Place) -> bool:
    """Whether the first call can be made as late as the second."""
    for place in first.later[: first.later.index(second)]:
        if other := vector_call(place):
            if may_depend(call, other, place):
                return False
        elif pipe_of_barrier(place) != "V" and not does_nothing(place):
            return False
    return True


def _without_first(tree: SourceTree, first: Place, second: Place) -> list[Edit]:
    """The barrier after it goes too, unless earlier calls may need it.

    That barrier also kept later calls from writing its sources too soon. So one must follow the new call.
    """
    is_ordered = vector_calls_are_ordered(tree)
    follows_a_barrier = any(pipe_of_barrier(place) in ("V", "ALL") for place in first.earlier[-1:])
    precedes_a_barrier = any(pipe_of_barrier(place) in ("V", "ALL") for place in second.later[:1])
    barriers = [place for place in first.later[: first.later.index(second)] if pipe_of_barrier(place)]
    gone = [first]
    if first.later[0] in barriers and (is_ordered or follows_a_barrier):
        gone.append(first.later[0])
    if barriers and not is_ordered and not precedes_a_barrier:
        return [*removal(gone), *second.file.after(second.statement, [barriers[0].text])]
    return removal(gone)
