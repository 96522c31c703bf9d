"""Does the scalar unit go through data element by element?"""

from aicprof.analyzers.kernels.element_accesses import NOTABLE, scalar_work
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.headroom import without_elements_us
from aicprof.analyzers.kernels.loops import loop_around
from aicprof.analyzers.metrics.busiest import SATURATED
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.quantities import percent
from aicprof.analyzers.rules.rule import Judgement, Proposal, Rule, Status, passed, unknown
from aicprof.profiler.base.location import NOWHERE
from aicprof.profiler.base.messages import Message, counted, sentences
from aicprof.profiler.edits.scalars import Vectorise


def judge(kernel: Kernel) -> Judgement:
    if not kernel.blocks:
        return unknown(Message("element accesses"), COLLECT_INSTRUCTIONS)
    share, accesses, location = scalar_work(kernel, in_tail=False)
    if not accesses:
        return passed(Message("No loop goes through data element by element."))
    evidence = counted(
        "A core makes {count:,} element access. "
        "With the arithmetic around it, it takes at least {share} of its time.",
        "A core makes {count:,} element accesses. "
        "With the arithmetic around them, they take at least {share} of its time.",
        accesses,
        share=percent(share),
    )
    if share < NOTABLE:
        return passed(evidence)
    advice = Message(
        "Replace {loop} with Vector instructions on a tile in UB.", loop=loop_around(kernel, location)
    )
    assumption = Message("The estimate assumes one instruction that costs as much as Add.")
    trial = Proposal(Vectorise(location=location or NOWHERE), sentences(advice, assumption))
    status = Status.FAIL if share >= SATURATED else Status.WARN
    return Judgement(status, evidence, advice, location, trials=(trial,))


RULE = Rule("scalar-loops", judge, order=20, can_fail=True, headroom_us=without_elements_us)
