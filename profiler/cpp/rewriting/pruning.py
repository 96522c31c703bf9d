"""Leaves out of a kernel's file what one launch cannot reach.

Such a file holds a kernel for each tiling key, code for other chips, and often bindings for PyTorch. Any of
those may use what aicprof lacks. Whatever could act without being named stays, and a branch for another key
stops the run if it is taken after all.
"""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from aicprof.profiler.cpp.rewriting.declarations import Declaration
from aicprof.profiler.cpp.rewriting.edits import Edits
from aicprof.profiler.cpp.rewriting.late_members import defer_missing_members
from aicprof.profiler.cpp.rewriting.template_branches import (
    Values,
    dead_blocks,
    is_procedure_template,
    known_arguments,
)
from aicprof.profiler.cpp.rewriting.tokens import LAUNCHER, Unit
from aicprof.profiler.cpp.rewriting.uses import Uses, holds_state
from aicprof.profiler.cpp.toolchain.compiler import INCLUDE, is_ours

# What TILING_KEY_IS becomes, without its brackets.
_KEY_TEST = re.compile(r"(?P<key>\d+)ULL==(?P<tested>0[xX][\da-fA-F]+|0|[1-9]\d*)[uUlL]*")
# The language or its library looks for these.
_USED_WITHOUT_MENTION = ("begin", "end", "get", "swap", "static_assert")


class Branch(NamedTuple):
    """The inside of an `if (TILING_KEY_IS(...) || ...) {...}`, and the number of tests in its condition.

    It is dead if all of them are plainly for another key.
    """

    start: int
    end: int
    tests: int
    is_dead: bool


def pruned(unit: Unit) -> Unit:
    """Returns the unit without what its launcher cannot reach. Every line keeps its number."""
    if LAUNCHER not in unit.words or all(map(is_ours, unit.files)):
        return unit
    edits, live_words = Edits(unit), [*unit.words]

    def leave_out(block: range) -> None:
        is_in_dead_block = block.start in edits.instead
        if block and not is_in_dead_block:
            edits.replace(block.start, block.stop, "::aicprof::for_another_key();")
            live_words[block.start : block.stop] = [""] * len(block)

    for branch in key_branches(unit):
        if branch.is_dead:
            leave_out(range(branch.start, branch.end))
    uses = Uses(unit, live_words)
    needed = _needed(unit, uses)
    known: dict[Declaration, Values] = {
        declaration: {} for declaration in needed if LAUNCHER in declaration.names
    }
    while callees := _callees_with_known_arguments(unit, uses, needed, known):
        known |= callees
        for function, values in callees.items():
            for block in dead_blocks(unit, function, values):
                leave_out(block)
        needed = _needed(unit, uses)
    for declaration in uses.declarations:
        if declaration not in needed:
            edits.erase(declaration.start, min(declaration.end, len(live_words)))
    defer_missing_members(unit, needed, edits)
    return Unit(edits.applied(), str(INCLUDE))


def key_branches(unit: Unit) -> list[Branch]:
    """Returns the branches that test the tiling key."""
    values, branches = _plain_values(unit), []
    for at in unit.indices_of("if"):
        opening = at + 2 if unit.has(at + 1, "constexpr") else at + 1
        if not (unit.has(opening, "(", "(") and unit.has(brace := unit.past(opening), "{")):
            continue
        words = (word for word in unit.words[opening:brace] if word not in ("(", ")"))
        condition = "".join(values.get(word, word) for word in words)
        if re.search(r"\dULL==", condition):
            tests = condition.split("||")
            is_dead = all(map(_is_for_another_key, tests))
            branches.append(Branch(brace + 1, unit.past(brace) - 1, len(tests), is_dead))
    return branches


def _is_for_another_key(test: str) -> bool:
    match = _KEY_TEST.fullmatch(test)
    return match is not None and int(match["key"]) != int(match["tested"], 0)


def _plain_values(unit: Unit) -> dict[str, str]:
    """Returns the value of each name that is only ever assigned one and the same token."""
    assigned = defaultdict[str, set[str | None]](set)
    for at in unit.indices_of("="):
        if not unit.has(at + 1, "="):
            is_one_token = unit.has(at + 2, ";")
            assigned[unit.words[at - 1]].add(unit.words[at + 1] if is_one_token else None)
    return {name: value for name, (value, *others) in assigned.items() if value and not others}


def _callees_with_known_arguments(
    unit: Unit, uses: Uses, needed: Collection[Declaration], known: Mapping[Declaration, Values]
) -> dict[Declaration, Values]:
    """Returns the further function templates that only `known` functions name, with their arguments."""
    named_elsewhere = {
        word
        for declaration in needed
        if declaration not in known
        for word in uses.words_of(declaration)
        if word not in declaration.names
    }
    name_counts = Counter(name for declaration in needed for name in declaration.names)
    callees = {}
    for function in needed:
        if function in known or not is_procedure_template(unit, function):
            continue
        (name,) = function.names
        if name_counts[name] == 1 and name not in named_elsewhere:
            users = {user: values for user, values in known.items() if user in needed}
            if values := known_arguments(unit, function, users, uses.words):
                callees[function] = values
    return callees


def _needed(unit: Unit, uses: Uses) -> set[Declaration]:
    """Returns what the launcher reaches, what acts unnamed, and what sets their variables before `main`."""
    needed = uses.with_their_needs(_roots(uses))
    while state := {declaration for declaration in needed if holds_state(unit, declaration)}:
        writers = [
            declaration
            for declaration in uses.declarations
            if declaration not in needed
            and _may_run_at_start(uses, declaration)
            and not state.isdisjoint(uses.with_their_needs([declaration]))
        ]
        if not writers:
            break
        needed |= uses.with_their_needs(writers)
    return needed


def _roots(uses: Uses) -> list[Declaration]:
    """Returns the declarations that are needed even if nothing mentions them."""
    own_names = {
        name
        for declaration in uses.declarations
        if not _is_specialisation(uses, declaration)
        for name in declaration.names
    }

    def is_root(declaration: Declaration) -> bool:
        names, words = set(declaration.names), uses.words_of(declaration)
        return (
            not names
            or not names.isdisjoint((LAUNCHER, *_USED_WITHOUT_MENTION))
            or "std" in (*declaration.scope, *names)
            or names.isdisjoint(own_names)  # it specialises a template of ours
            or ("static_assert" in words and words[0] != "template")
        )

    return [*filter(is_root, uses.declarations)]


def _is_specialisation(uses: Uses, declaration: Declaration) -> bool:
    words = uses.words_of(declaration)
    head = [*itertools.takewhile(lambda word: word not in ("(", "{", ":", "=", ";"), words)]
    has_arguments = any(
        word in declaration.names and following == "<" for word, following in itertools.pairwise(head)
    )
    return head[:3] == ["template", "<", ">"] or (declaration.is_class and has_arguments)


def _may_run_at_start(uses: Uses, declaration: Declaration) -> bool:
    """Returns whether it may be a variable with an initialiser, or has the attribute `constructor`."""
    words = uses.words_of(declaration)
    is_passive = declaration.is_class or words[0] in ("template", "using", "void") or "constexpr" in words
    return "constructor" in words or (words[-1] == ";" and not is_passive)
