"""Would the kernel hang or go wrong on the chip? If so, it is right here only by luck."""

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.rules.rule import Judgement, Rule, Status, passed, unknown
from aicprof.profiler.base.messages import Message, counted, sentences, with_semicolons
from aicprof.profiler.model.hazard import KINDS, Hazard
from aicprof.profiler.model.profile import Profile

_FIRST_WITH_SHADOWS = 3  # a version of the model


def judge(kernel: Kernel) -> Judgement:
    if kernel.profile.hazards is None:
        return unknown(Message("flags and barriers"), COLLECT_INSTRUCTIONS)
    faults = [hazard for hazard in kernel.hazards if not KINDS[hazard.kind].advisory]
    reported = [hazard for hazard in faults if not hazard.silenced]
    if not reported:
        of_compiler = next((hazard for hazard in kernel.hazards if hazard.kind == "compiler-race"), None)
        return _without_hazards(kernel.profile, len(faults), of_compiler)
    first, *others = reported
    more = Message("The list of hazards has {count:,} more.", count=len(others)) if others else None
    return Judgement(_status_of(first), sentences(first.message, more), first.fix, first.location)


def _status_of(hazard: Hazard) -> Status:
    if hazard.is_error:
        return Status.FAIL
    return Status.UNKNOWN if hazard.kind == "unchecked" else Status.WARN


def _without_hazards(profile: Profile, silenced: int, of_compiler: Hazard | None) -> Judgement:
    unchecked = _not_checked(profile)
    if silenced:
        evidence = counted(
            "No hazard was found, apart from {count:,} hazard that you ignore.",
            "No hazard was found, apart from {count:,} hazards that you ignore.",
            silenced,
        )
    elif of_compiler:
        evidence = Message(
            "No race of the source was found. At {location}, the compiler leaves two accesses to local "
            "memory in no order: see the warning compiler-race.",
            location=of_compiler.location,
        )
    elif unchecked:
        evidence = Message("Flags and barriers order the accesses that were checked.")
    else:
        evidence = Message(
            "Flags and barriers order every access to shared bytes, and no unwritten value is used."
        )
    if not unchecked:
        return passed(evidence)
    return passed(evidence, Message("Not checked: {items}.", items=with_semicolons(unchecked)))


def _not_checked(profile: Profile) -> list[Message]:
    source, unchecked = profile.source, []
    recorded_by = source.first_model or source.model or 1
    if recorded_by == 1:
        unchecked.append(
            Message(
                "scattered element accesses, pointers, the scalar unit's cache, and the rules of each call"
            )
        )
    elif source.uncounted:
        unchecked.append(Message("accesses through pointers"))
    if recorded_by < _FIRST_WITH_SHADOWS:
        unchecked.append(Message("unwritten values, as an older aicprof recorded this trace"))
    elif profile.program and profile.program.rewrites is None:
        unchecked.append(Message("unwritten values, which --no-data does not follow"))
    return unchecked


RULE = Rule("races", judge, order=10, can_fail=True, proposes_a_change=False, checks_correctness=True)
