"""The patch of `--patch`: its steps, what was checked, how to apply it, and what was left out."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.patch import Patch
from aicprof.analyzers.quantities import duration, percent
from aicprof.profiler.base.messages import Message, in_context, listed, sentences
from aicprof.reports.sections.section import RULE, Column, Section, figures, microseconds


def patch(analysis: Analysis) -> Section | None:
    if (found := analysis.patch) is None:
        return None
    rows = tuple(
        (str(number), step.rule, step.advice, microseconds(step.duration_us))
        for number, step in enumerate(found.steps, 1)
    )
    notes = [found.checked]
    if found.steps:
        notes = [sentences(_gain(analysis.duration_us or 0, found), *how_to_apply(found)), *notes]
    notes += (
        Message("Left out, {rule}: {advice} {reason}", rule=step.rule, advice=step.advice, reason=step.reason)
        for step in found.left_out
    )
    columns = (
        figures(""),
        RULE,
        Column(in_context("to make in the source", "change")),
        figures(Message("µs after")),
    )
    return Section("patch", Message("Patch"), columns, rows, tuple(notes))


def _gain(before_us: float, found: Patch) -> Message:
    after, change = duration(found.duration_us), percent(abs(1 - found.duration_us / before_us))
    if found.duration_us <= before_us:
        return Message(
            "The patched source was run, and takes {after}, which is {change} less.",
            after=after,
            change=change,
        )
    return Message(
        "The patched source was run, and takes {after}, which is {change} more.", after=after, change=change
    )


def how_to_apply(found: Patch) -> Iterator[Message]:
    names = listed(file.name for file in found.files)
    if not found.files:
        yield Message("No file has to change, so the patch is empty.")
    elif found.folder is None:
        yield Message(
            "It changes a built-in example: save that with `aicprof examples {example} > {name}`, "
            "and then use `git apply`.",
            example=found.files[0].path.stem,
            name=found.files[0].name,
        )
    elif found.folder == Path.cwd():
        yield Message("It changes {names}: use `git apply` in this folder.", names=names)
    else:
        folder = min(str(found.folder), os.path.relpath(found.folder), key=len)
        yield Message(
            "It changes {names}: use `git apply` in the folder {folder}.", names=names, folder=folder
        )
    dropped = [f"-D {name}" for name, value in found.params.items() if value is None]
    if dropped:
        yield Message("Leave out {options}, as the source now has the value.", options=listed(dropped))
    given = [
        f"-D {shlex.quote(f'{name}={value}')}" for name, value in found.params.items() if value is not None
    ]
    if found.grid is not None:
        given.append(f"--grid {shlex.quote(found.grid)}")
    if given:
        yield Message(
            "Run it with {options}, and give your own build or host the same.", options=" ".join(given)
        )
    if found.args is not None:
        yield Message("Give the program these arguments: -- {args}", args=shlex.join(found.args))
