"""The loop that a line of a kernel runs in. A trace holds only lines, so it is looked up in the source."""

import re
from collections import Counter

import numpy as np

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.kinds import Kind

_LOOP = re.compile(r"\s*(for|while|do)\b")
_OPENS_NOTHING = re.compile(r"\s*($|[{#)]|//|/?\*|\w+:\s*$)")
_SURELY_A_LOOP = 16  # runs of one line in one block


def loop_around(kernel: Kernel, location: Location | None) -> Message | None:
    """A phrase such as "the loop at add.cpp:12". None unless a loop repeats this line in some block."""
    program = kernel.profile.program
    if program is None or not location:
        return None
    forms = [form for form in kernel.counts if form.location == location]
    arithmetic = [line for work in program.works for line in work if line.location == location]
    runs = kernel.runs_by_line[location]
    if runs <= 1 and (forms or not arithmetic):  # how often arithmetic runs is not recorded
        return None
    most_run = max(forms, key=kernel.counts.__getitem__) if forms else arithmetic[0]
    for place in (location, *_later_lines(kernel, location), *most_run.callers):
        if header := _enclosing_loop(kernel.profile.files, place):
            return Message("the loop at {location}", location=header)
    # The source may be absent, or the loop may be in a macro. A library call's own loops do not count.
    is_sure = runs >= _SURELY_A_LOOP and not any(form.parent for form in forms)
    return Message("the loop around {location}", location=location) if is_sure else None


def _later_lines(kernel: Kernel, location: Location) -> list[Location]:
    """The lines of this file whose arithmetic is done in a run of element accesses, the busiest first.

    Such a run stands on the line of its first access, which may come before their loop.
    """
    program = kernel.profile.program
    assert program is not None
    is_run = [
        form.kind is Kind.SCALAR and form.location == location and form.elements >= _SURELY_A_LOOP
        for form in program.forms
    ]
    if not any(is_run):
        return []
    works, branches = set[int](), Counter[Location]()
    for code in dict.fromkeys(map(program.code_of, program.blocks)):
        runs, done = np.flatnonzero(np.array(is_run)[code.form]), code.work
        works.update(done.work[np.isin(done.instruction, np.append(runs, runs + 1))].tolist())
    for work in sorted(works):
        for line in program.works[work]:
            if line.branch >= _SURELY_A_LOOP and line.location.file == location.file:
                branches[line.location] += line.branch
    return [line for line, _ in branches.most_common()]


def _enclosing_loop(files: dict[str, str], location: Location) -> Location | None:
    """The first line of the loop around this one. It is found by indentation, as in Python and usual C++."""
    lines = files.get(location.file, "").expandtabs(4).split("\n")
    if location.line > len(lines):
        return None
    depth = len(max(lines, key=len)) + 1
    for number in range(location.line, 0, -1):
        line = lines[number - 1]
        indent = len(line) - len(line.lstrip())
        if indent >= depth or _OPENS_NOTHING.match(line):
            continue
        if _LOOP.match(line):
            return Location(location.file, number)
        if not indent or line.lstrip().startswith("def "):
            break
        depth = indent
    return None
