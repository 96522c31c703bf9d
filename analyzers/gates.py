"""`--fail-if` rules: on a metric, on its change, on regressions, or on the checklist. docs/ci.md has them
all.
"""

import operator
import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import NamedTuple

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.checklist import RULE_NAMES
from aicprof.analyzers.diff import Change, Diff
from aicprof.analyzers.glossary import MEANINGS
from aicprof.analyzers.rules import Status
from aicprof.profiler.errors import InputError
from aicprof.profiler.selection import named, of_named

_TESTS: dict[str, Callable[[float, float], bool]] = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "==": operator.eq,
}
_ON_NUMBER = re.compile(r"\s*(\w+)\s*([<>]=?)\s*([+-]?)((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*(%?)\s*")
_ON_STATUS = re.compile(r"\s*([\w-]+)\s*(>=?|==?)\s*(pass|warn|fail)\s*")
_SEVERITY = {Status.PASS: 0, Status.WARN: 1, Status.FAIL: 2}
_ANY_RULE = "checklist"
_COUNTS = ("regressions", "communication_regressions")


class Rule(NamedTuple):
    """`metric` may also be a count of regressions, or a rule of the checklist."""

    text: str
    metric: str
    test: str
    limit: float
    on_change: bool = False
    in_percent: bool = False
    kernel: str = ""

    @property
    def compares(self) -> bool:
        return self.on_change or self.metric in _COUNTS


class Outcome(NamedTuple):
    """`value` is what was set against the limit. For a status it is 0 for pass, 1 for warn and 2 for fail."""

    rule: str
    value: float
    failed: bool
    message: str


def parse_rule(text: str, comparing: bool) -> Rule:
    kernel, _, condition = text.rpartition(":")
    if match := _ON_STATUS.fullmatch(condition):
        _require(text, "rule", match[1], (_ANY_RULE, *RULE_NAMES))
        return Rule(text, match[1], match[2], _SEVERITY[Status(match[3])], kernel=kernel.strip())
    if (match := _ON_NUMBER.fullmatch(condition)) is None:
        raise InputError(
            f"--fail-if {text!r} is not a rule: write 'aiv_mte2_ratio>0.9', 'gelu:duration_us>20', "
            "'checklist=fail' or, in diff, 'duration_us>+5%' or 'regressions>0', in quotes"
        )
    metric, test, sign, number, unit = match.groups()
    _require(text, "metric", metric, (*MEANINGS, *_COUNTS))
    if (unit and not sign) or (sign and metric in _COUNTS):
        raise InputError(
            f"--fail-if {text!r}: write a value as a plain number (0.9), and a change with its sign (+5%)"
        )
    rule = Rule(text, metric, test, float(sign + number), bool(sign), bool(unit), kernel.strip())
    if rule.compares and not comparing:
        raise InputError(f"--fail-if {text!r} is about a change, which needs two profiles: use aicprof diff")
    return rule


def applies(rule: Rule, subject: Analysis | Diff) -> bool:
    """A project's rules serve all its commands and kernels."""
    sides = [subject] if isinstance(subject, Analysis) else [subject.new, subject.base][: 1 + rule.compares]
    has_kernel = not rule.kernel or all(named(each.profile, rule.kernel).any() for each in sides)
    return has_kernel and (isinstance(subject, Diff) or not rule.compares)


def check(rule: Rule, subject: Analysis | Diff) -> Outcome:
    """In a diff, a rule on a value or a status is about the new profile."""
    new = _narrowed(rule, subject.new if isinstance(subject, Diff) else subject)
    if isinstance(subject, Diff) and rule.compares:
        both = Diff(_narrowed(rule, subject.base), new, subject.given_floors) if rule.kernel else subject
        value, message = _count(rule, both) if rule.metric in _COUNTS else _change(rule, both)
    elif rule.metric in MEANINGS:
        value = _value(rule, new)
        message = f"{rule.metric} is {value:.6g}"
    else:
        value, message = _status(rule, new)
    return Outcome(rule.text, value, _TESTS[rule.test](value, rule.limit), message)


def _require(text: str, noun: str, name: str, known: Iterable[str]) -> None:
    if name not in (known := [*known]):
        nearest = " or ".join(get_close_matches(name, known, 2, cutoff=0))
        raise InputError(f"--fail-if {text!r}: there is no {noun} {name}. Did you mean {nearest}?")


def _narrowed(rule: Rule, analysis: Analysis) -> Analysis:
    return (
        Analysis(of_named(analysis.profile, rule.kernel), priced=analysis.priced) if rule.kernel else analysis
    )


def _count(rule: Rule, diff: Diff) -> tuple[float, str]:
    if diff.duration_us.change is None:
        raise InputError(f"--fail-if {rule.text!r} cannot be judged: a duration was not recorded")
    found = diff.regressions(communication=rule.metric != _COUNTS[0])
    told = ", ".join(f"{each.name} ({each.change_us:+,.2f} µs)" for each in found[:3])
    return len(found), f"{len(found)} regressed" + f": {told}" * bool(found)


def _change(rule: Rule, diff: Diff) -> tuple[float, str]:
    value, base = _value(rule, diff.new), _value(rule, diff.base)
    message = f"{rule.metric} went from {base:.6g} to {value:.6g}"
    if (change := Change(base, value).percent if rule.in_percent else value - base) is None:
        raise InputError(
            f"--fail-if {rule.text!r}: {message}, which is no percentage. Give the change as a number"
        )
    return change, f"{message} ({change:+.4g}{'%' * rule.in_percent})"


def _status(rule: Rule, analysis: Analysis) -> tuple[float, str]:
    """Of the whole checklist, the worst that is known."""
    chosen = [each for each in analysis.findings if rule.metric in (_ANY_RULE, each.rule)]
    if not (known := [each for each in chosen if each.status in _SEVERITY]):
        why = (
            f"{chosen[0].evidence} {chosen[0].advice}"
            if chosen
            else "The profile holds nothing that it is about."
        )
        raise InputError(f"--fail-if {rule.text!r} cannot be judged. {why}")
    worst = max(known, key=lambda each: _SEVERITY[each.status])
    return _SEVERITY[worst.status], f"{worst.rule} is {worst.status}: {worst.evidence}"


def _value(rule: Rule, analysis: Analysis) -> float:
    value = analysis.duration_us if rule.metric == "duration_us" else analysis.metrics[rule.metric]
    if value is None:
        name, reason = analysis.profile.source.name, analysis.null_reasons[rule.metric]
        raise InputError(
            f"--fail-if {rule.text!r} cannot be judged: {rule.metric} is null in {name} ({reason})"
        )
    return value
