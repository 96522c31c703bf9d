"""The rules for a Triton kernel. They keep their names, and advise only what its Python can change.

A rule that is not listed here is about something that the compiler decides, and is not judged.
"""

from collections.abc import Callable

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.rules import races
from aicprof.analyzers.rules.advice import NoAdvice
from aicprof.analyzers.rules.rule import Judgement, Status
from aicprof.analyzers.rules.triton import blocks, elements, grid, reworded
from aicprof.profiler.base.messages import Message

LEFT_TO_THE_COMPILER = Judgement(
    Status.UNKNOWN,
    Message(
        "The compiler decides this. "
        "It chooses the instructions, and places their flags, barriers and buffers."
    ),
    NoAdvice(Message("Nothing in the Python sets it.")),
)

JUDGES: dict[str, Callable[[Kernel], Judgement]] = {
    "races": races.judge,
    "scalar-loops": elements.judge_operations,
    "global-elements": elements.judge_accesses,
    "scalar-arithmetic": elements.judge_arithmetic,
    "scalar-waits": elements.judge_waits,
    "core-count": grid.judge_count,
    "core-balance": grid.judge_balance,
    "tile-size": blocks.judge_size,
    "double-buffering": blocks.judge_multi_buffering,
    "buffer-use": blocks.judge_room,
    "cube-use": reworded.judge_cube_use,
    "core-waits": reworded.judge_core_waits,
    "repeated-loads": reworded.judge_repeated_loads,
    "l2-reuse": reworded.judge_l2_reuse,
    "same-address": reworded.judge_same_address,
    "shape": reworded.judge_shape,
    "bound": reworded.judge_bound,
}


def judge(rule: str, kernel: Kernel) -> Judgement:
    if rule not in JUDGES:
        return LEFT_TO_THE_COMPILER
    judgement = JUDGES[rule](kernel)
    return judgement._replace(remedies=tuple(name for name in judgement.remedies if name in JUDGES))
