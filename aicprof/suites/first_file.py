"""Writes the text of a first suite, from the costly operators of a real profile."""

import itertools
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from aicprof.analyzers.changes.against_chip import AlikeTasks
from aicprof.analyzers.quantities import percent
from aicprof.profiler.base.language import translated
from aicprof.profiler.base.messages import Message, counted, listed
from aicprof.reports.escaping import printable
from aicprof.sources.costly_operators import CostlyOperator, OperatorCalls, ShapeCall, time_us

_COSTLY_SHARE = 0.01  # an operator with less of the time is not named if it is left out


class FirstSuite:
    """`folder` is where the file will lie. `settings` are the options of `run` that all cases have."""

    def __init__(self, operators: Sequence[CostlyOperator], folder: Path, settings: Sequence[str]) -> None:
        self._operators, self._folder, self._settings = operators, folder, settings
        self._total_us = sum(time_us(*operator.shapes) for operator in operators)
        self._taken = [
            (operator, operator.found) for operator in operators if isinstance(operator.found, OperatorCalls)
        ]
        self.calls = [call for _, found in self._taken for call in found.calls]

    @property
    def summary(self) -> Message:
        return Message(
            "The suite has {cases} of {operators}, with {share} of the time on AI Cores.",
            cases=counted("{count:,} case", "{count:,} cases", len(self.calls)),
            operators=counted("{count:,} operator", "{count:,} operators", len(self._taken)),
            share=self._share(call.tasks for call in self.calls),
        )

    def left_out(self) -> Iterator[Message]:
        """Each costly operator and shape that has no case, and why."""
        small = []
        for operator in self._operators:
            is_costly = time_us(*operator.shapes) >= _COSTLY_SHARE * self._total_us
            if isinstance(operator.found, OperatorCalls):
                for tasks, reason in operator.found.refused:
                    name = f"{operator.name} {tasks.first.input_shapes[0]}"
                    yield self._absence(
                        name, [tasks], Message("no call could be made: {reason}", reason=reason)
                    )
            elif is_costly or operator.is_tried:
                yield self._absence(operator.name, operator.shapes, operator.found)
            else:
                small.append(operator)
        if small:
            yield counted(
                "{count:,} more operator ({share}) is left out.",
                "{count:,} more operators ({share} together) are left out.",
                len(small),
                share=self._share(tasks for operator in small for tasks in operator.shapes),
            )

    def text(self, profile_name: str, assumptions: Sequence[Message]) -> str:
        opening = [
            Message("Written by `aicprof suite --from-profile` from {name}.", name=profile_name),
            self.summary,
            *assumptions,
            Message(
                "With --no-data, no result is computed. To check results, remove it and add a `reference`."
            ),
        ]
        paragraphs = [_comments(opening), _comments(self.left_out()), ['fail-if = ["regressions>0"]']]
        names: set[str] = set()
        for operator, found in self._taken:
            paragraphs.append(_comments(self._about(operator, found)))
            for call in found.calls:
                name = _new_name(operator.name, call, names)
                names.add(name)
                paragraphs.append([*self._case(name, found, call)])
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"

    def _about(self, operator: CostlyOperator, found: OperatorCalls) -> Iterator[Message]:
        yield Message(
            "{op}: {share} of the time. Shapes with a case: {taken} of {count}.",
            op=operator.name,
            share=self._share(operator.shapes),
            taken=len(found.calls),
            count=len(operator.shapes),
        )
        if others := [source.folder for source in operator.sources if source.folder != found.project.folder]:
            yield Message("It is also defined in {folders}.", folders=listed(map(self._path_to, others)))

    def _case(self, name: str, found: OperatorCalls, call: ShapeCall) -> Iterator[str]:
        yield "[[case]]"
        yield f"name = {_quoted([name])}"
        cost = counted(
            "{share} of the time, in {count:,} task.",
            "{share} of the time, in {count:,} tasks. `measured_us` is their median.",
            len(call.tasks.rows),
            share=self._share([call.tasks]),
        )
        yield from _comments([cost, *call.assumptions])
        project, arguments = found.project, [*call.options.as_arguments()]
        if project.operator:
            arguments += "--op", project.operator
        yield "run = ["
        yield f"    {_quoted([self._path_to(project.folder), *self._settings])},"
        yield from (f"    {_quoted(pair)}," for pair in zip(arguments[::2], arguments[1::2], strict=True))
        yield "]"
        measured = f"measured_us = {round(call.tasks.median_us, 6)}"
        if call.mismatches:
            yield from _comments(
                [*call.mismatches, Message("So the measured time is not that of this call:")]
            )
            measured = f"# {measured}"
        yield measured

    def _absence(self, name: str, shapes: Sequence[AlikeTasks], reason: Message) -> Message:
        return Message(
            "{name} ({share}) is left out: {reason}", name=name, share=self._share(shapes), reason=reason
        )

    def _share(self, groups: Iterable[AlikeTasks]) -> str:
        return percent(time_us(*groups) / self._total_us)

    def _path_to(self, folder: Path) -> str:
        """It cannot be taken for an option, or for the name of an example."""
        path = os.path.relpath(folder, self._folder)
        return path if "/" in path and not path.startswith("-") else f"./{path}"


def _new_name(operator: str, call: ShapeCall, taken: set[str]) -> str:
    """The operator, and the type and shape of its first input."""
    first_input = next((texts[0] for texts in call.options.inputs.values() if texts), "")
    stem = "-".join(filter(None, [operator, *first_input.split(":")[:2]]))
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


def _comments(messages: Iterable[Message]) -> list[str]:
    return [f"# {printable(line)}" for message in messages for line in translated(message).split("\n")]


def _quoted(texts: Iterable[str]) -> str:
    """TOML has the escapes of JSON."""
    return ", ".join(json.dumps(text, ensure_ascii=False) for text in texts)
