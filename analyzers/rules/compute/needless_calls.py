"""Does a Vector call change nothing, or give the same result in every pass of a loop?"""

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.headroom import after_start_us
from aicprof.analyzers.kernels.loops import loop_around
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.rules.rule import Judgement, Rule, Status, fix, passed, unknown
from aicprof.profiler.base.messages import Message, sentences
from aicprof.profiler.edits.needless_calls import (
    CallSite,
    DropNeedlessCalls,
    NeedlessCall,
    Why,
    needless_calls,
)
from aicprof.profiler.model.kinds import Kind

_MOST_NAMED = 3


def judge(kernel: Kernel) -> Judgement:
    if not kernel.blocks:
        return unknown(Message("each Vector call"), COLLECT_INSTRUCTIONS)
    if not (calls := needless_calls(kernel.editor())[:_MOST_NAMED]):
        return passed(Message("No Vector call was found that changes nothing, or repeats its result."))
    evidence = sentences(*dict.fromkeys(map(_evidence, calls)))
    advice = sentences(*dict.fromkeys(_advice(kernel, call) for call in calls))
    status = status_for_repeats(kernel, sum(call.repeats for call in calls))
    change = DropNeedlessCalls(tuple(CallSite.of(call.form) for call in calls))
    return fix(status, evidence, advice, calls[0].form.location, change)


def status_for_repeats(kernel: Kernel, repeats: int) -> Status:
    """A warning, if these are a tenth of the kernel's Vector repeats. Less warns only if it pays."""
    total = sum(runs * form.repeats for form, runs in kernel.counts.items() if form.kind is Kind.VECTOR)
    return Status.WARN if 10 * repeats >= total else Status.PASS


def _named(call: NeedlessCall) -> Message:
    return Message("{call} at {location}", call=call.form.op, location=call.form.location)


def _evidence(call: NeedlessCall) -> Message:
    name, scalar = _named(call), call.form.scalar
    match call.why:
        case Why.NEUTRAL:
            return Message(
                "{call} changes nothing, as its scalar is {scalar} in this run.", call=name, scalar=scalar
            )
        case Why.ONLY_COPIES:
            return Message(
                "{call} only copies, as its scalar is {scalar} in this run.", call=name, scalar=scalar
            )
        case Why.OVERWRITTEN:
            return Message("{call} writes what is overwritten before it is read.", call=name)
        case Why.INVARIANT:
            return Message("{call} gives the same result again and again.", call=name)


def _advice(kernel: Kernel, call: NeedlessCall) -> Message:
    name = _named(call)
    match call.why:
        case Why.NEUTRAL:
            return Message("Skip {call} for that scalar, or remove it.", call=name)
        case Why.ONLY_COPIES:
            return Message(
                "For that scalar, skip {call}: let what fills its source write to its dst.", call=name
            )
        case Why.OVERWRITTEN:
            return Message("Remove {call}.", call=name)
        case Why.INVARIANT:
            if loop := loop_around(kernel, call.form.location):
                return Message("Move {call} before {loop}.", call=name, loop=loop)
            return Message("Move {call} before its first use, and make it once.", call=name)


RULE = Rule("needless-calls", judge, order=122, headroom_us=after_start_us)
