"""Is the data after the last whole tile left to the scalar unit?"""

from aicprof.analyzers.kernels.element_accesses import NOTABLE, scalar_work
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.headroom import without_elements_us
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.quantities import percent
from aicprof.analyzers.rules.rule import Judgement, Rule, Status, fix, passed, unknown
from aicprof.profiler.base.location import NOWHERE
from aicprof.profiler.base.messages import Message, counted
from aicprof.profiler.edits.tiling import VectoriseTails


def judge(kernel: Kernel) -> Judgement:
    if not kernel.blocks:
        return unknown(Message("how the tail is handled"), COLLECT_INSTRUCTIONS)
    share, accesses, location = scalar_work(kernel, in_tail=True)
    if not accesses:
        return passed(Message("No tail is left to the scalar unit."))
    evidence = counted(
        "After its last tile, a core makes {count:,} element access, "
        "which takes at least {share} of its time.",
        "After its last tile, a core makes {count:,} element accesses, "
        "which take at least {share} of its time.",
        accesses,
        share=percent(share),
    )
    if share < NOTABLE:
        return passed(evidence)
    change = VectoriseTails(location=location or NOWHERE)
    return fix(Status.WARN, evidence, change.words, location, change)


RULE = Rule("tails", judge, order=110, headroom_us=without_elements_us)
