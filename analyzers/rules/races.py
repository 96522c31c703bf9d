"""Is all data that pipes or cores share put in order? If not, the kernel is right only by luck."""

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.rules import Judgement, Rule, Status, unknown

_STATUS = {"race": Status.FAIL, "unchecked": Status.UNKNOWN}


def judge(kernel: Kernel) -> Judgement:
    if kernel.profile.hazards is None:
        return unknown("flags and barriers", COLLECT_INSTRUCTIONS)
    found = [each for each in kernel.hazards if each.kind != "needless-sync"]
    if not found:
        return Judgement(Status.PASS, "Flags and barriers order every access to shared bytes.")
    first, *others = found
    more = f" The list of hazards has {len(others):,} more." * bool(others)
    return Judgement(_STATUS.get(first.kind, Status.WARN), first.message + more, first.advice, first.location)


RULE = Rule("races", judge, order=10, can_fail=True, proposes_a_change=False, checks_correctness=True)
