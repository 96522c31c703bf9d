"""Can one fused instruction replace two Vector calls?"""

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.headroom import after_start_us
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.rules.compute.needless_calls import status_for_repeats
from aicprof.analyzers.rules.rule import Judgement, Rule, fix, passed, unknown
from aicprof.profiler.base.messages import Message, counted
from aicprof.profiler.edits.fusing import FuseCalls, fusable_pairs, repeats_saved

_MOST_NAMED = 3


def judge(kernel: Kernel) -> Judgement:
    if not kernel.blocks:
        return unknown(Message("each Vector call"), COLLECT_INSTRUCTIONS)
    if not (places := fusable_pairs(kernel.editor())[:_MOST_NAMED]):
        return passed(Message("No two Vector calls were found that one instruction can replace."))
    evidence = counted(
        "In {count:,} place, the result of a Vector call is used only by the next.",
        "In {count:,} places, the result of a Vector call is used only by the next.",
        len(places),
    )
    change = FuseCalls(tuple(pairs[0].fusion for pairs in places))
    status = status_for_repeats(kernel, sum(map(repeats_saved, places)))
    return fix(status, evidence, change.words, change.fusions[0].first_location, change)


RULE = Rule("fusable-calls", judge, order=124, headroom_us=after_start_us)
