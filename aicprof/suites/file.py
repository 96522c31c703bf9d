"""Reads a suite's TOML file into its cases. A mistake gets one message, with its case and its key."""

import itertools
import math
import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct

from aicprof.analyzers.gates.rules import parse_rule
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message, listed, verbatim
from aicprof.profiler.hazards.silencing import Silence

MOST_CASES = 10_000
_PLACEHOLDER = re.compile(r"(?<!\$)\{([A-Za-z_][\w-]*)\}")

Positive = Annotated[float, Meta(gt=0, lt=1e15)]
Text = Annotated[str, Meta(min_length=1)]
_Table = TypeVar("_Table", bound=Struct)


class _CaseTable(Struct):
    name: Text
    run: Annotated[list[str], Meta(min_length=1)]
    matrix: dict[str, Any] = {}
    reference: Text | None = None
    folder: Text = "."
    fail_if: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    budget_us: Positive | dict[str, Positive] | None = None
    measured_us: Positive | dict[str, Positive] | None = None
    timeout_s: Positive | None = None


class _SuiteTable(Struct):
    case: list[dict[str, Any]] = []
    fail_if: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    timeout_s: Positive = 600


class SuiteCase(NamedTuple):
    """One combination of a `[[case]]`. It runs in `folder`, which starts at the suite's file."""

    name: str
    arguments: tuple[str, ...]
    folder: str
    rules: tuple[str, ...]
    ignore: tuple[str, ...]
    measured_us: float | None
    timeout_s: float


class Suite(NamedTuple):
    """Its `rules` are for each case that they apply to."""

    path: Path
    cases: list[SuiteCase]
    rules: tuple[str, ...]


class MistakeError(Exception):
    """What is wrong with one key of a table."""

    def __init__(self, key: str, problem: Message) -> None:
        self.key, self.problem = key, problem

    def in_case(self, path: Path, name: str) -> InputError:
        return InputError(
            Message(
                "{path}: case {name}, `{key}`: {problem}",
                path=path,
                name=name,
                key=self.key,
                problem=self.problem,
            )
        )


def read_suite(path: Path, text: str) -> Suite:
    try:
        document = tomllib.loads(text)
    except ValueError as error:
        raise InputError(Message("{path} is not TOML: {error}", path=path, error=error)) from error
    try:
        table = _converted(document, _SuiteTable)
        _check_rules(table.fail_if, table.ignore)
    except MistakeError as mistake:
        problem = Message("{path}: `{key}`: {problem}", path=path, key=mistake.key, problem=mistake.problem)
        raise InputError(problem) from None
    if not table.case:
        raise InputError(Message("{path} has no [[case]]: give each a `name` and a `run`", path=path))
    cases: dict[str, SuiteCase] = {}
    for number, written in enumerate(table.case, 1):
        try:
            for case in _cases_of(_converted(written, _CaseTable), table, MOST_CASES - len(cases)):
                if cases.setdefault(case.name, case) is not case:
                    raise MistakeError("name", Message("two cases are named {name}", name=case.name))
        except MistakeError as mistake:
            raise mistake.in_case(path, str(written.get("name") or number)) from None
    return Suite(path, [*cases.values()], table.fail_if)


def _converted(written: Mapping[str, Any], kind: type[_Table]) -> _Table:
    """A key may have `-` for `_`."""
    values: dict[str, Any] = {}
    fields = {field.name: field for field in msgspec.structs.fields(kind)}
    for key, value in written.items():
        name = key.replace("-", "_")
        if name not in fields:
            (nearest,) = get_close_matches(name, fields, 1, cutoff=0)
            raise MistakeError(
                key, Message("there is no such key. Did you mean `{nearest}`?", nearest=nearest)
            )
        if name in values:
            raise MistakeError(key, Message("it is given twice"))
        try:
            values[name] = msgspec.convert(value, fields[name].type)
        except msgspec.ValidationError as error:
            raise MistakeError(key, verbatim(error)) from None
    for name, field in fields.items():
        if field.required and name not in values:
            raise MistakeError(name, Message("it is missing"))
    return kind(**values)


def _check_rules(rules: Sequence[str], ignore: Sequence[str]) -> None:
    checks: list[tuple[str, Callable[[str], object], Sequence[str]]] = [
        ("fail-if", lambda rule: parse_rule(rule, comparing=True), rules),
        ("ignore", Silence.parse, ignore),
    ]
    for key, parse, texts in checks:
        try:
            for text in texts:
                parse(text)
        except InputError as error:
            raise MistakeError(key, error.text) from None


def _cases_of(table: _CaseTable, suite: _SuiteTable, room: int) -> Iterator[SuiteCase]:
    _check_matrix(table, room)
    settings = [
        dict(zip(table.matrix, values, strict=True)) for values in itertools.product(*table.matrix.values())
    ]
    names = [_filled("name", table.name, setting) for setting in settings]
    budgets = _by_name("budget_us", table.budget_us, names)
    if isinstance(table.measured_us, float) and len(names) > 1:
        problem = Message('each combination has its own time: write {{ "{name}" = 12.5 }}', name=names[0])
        raise MistakeError("measured_us", problem)
    measured = _by_name("measured_us", table.measured_us, names)
    for name, setting in zip(names, settings, strict=True):
        arguments = [_filled("run", argument, setting) for argument in table.run]
        if table.reference:
            end = arguments.index("--") if "--" in arguments[1:] else len(arguments)
            arguments.insert(end, f"--reference={_filled('reference', table.reference, setting)}")
        rules = tuple(_filled("fail-if", rule, setting) for rule in table.fail_if)
        _check_rules(rules, table.ignore)
        yield SuiteCase(
            name,
            tuple(arguments),
            os.path.normpath(_filled("folder", table.folder, setting)),
            (*rules, f"duration_us>{budgets[name]:.12g}") if name in budgets else rules,
            (*suite.ignore, *table.ignore),
            measured.get(name),
            table.timeout_s or suite.timeout_s,
        )


def _check_matrix(table: _CaseTable, room: int) -> None:
    used = _PLACEHOLDER.findall(" ".join((*table.run, table.reference or "", table.folder)))
    for key, values in table.matrix.items():
        if not (
            isinstance(values, list)
            and values
            and all(isinstance(value, str | int | float) for value in values)
        ):
            raise MistakeError("matrix", Message("{name} is not a list of numbers or texts", name=key))
        if key not in used:
            raise MistakeError("matrix", Message("{{{name}}} stands nowhere in `run`", name=key))
        if len(values) > 1 and key not in _PLACEHOLDER.findall(table.name):
            raise MistakeError("name", Message("it must hold {{{name}}}, so that the cases differ", name=key))
    if math.prod(map(len, table.matrix.values())) > room:
        raise MistakeError("matrix", Message("that makes over {most:,} cases", most=MOST_CASES))


def _filled(key: str, text: str, setting: Mapping[str, object]) -> str:
    def value_of(placeholder: re.Match[str]) -> str:
        if placeholder[1] not in setting:
            raise MistakeError(key, Message("`matrix` has no {name}", name=placeholder[1]))
        value = setting[placeholder[1]]
        return str(value).lower() if isinstance(value, bool) else str(value)

    return _PLACEHOLDER.sub(value_of, text)


def _by_name(key: str, given: float | dict[str, float] | None, names: list[str]) -> dict[str, float]:
    """One number is for all combinations. A table gives some by their names."""
    if not isinstance(given, dict):
        return {} if given is None else dict.fromkeys(names, given)
    if unknown := given.keys() - names:
        raise MistakeError(
            key,
            Message("it names {name}, but the cases are {names}", name=min(unknown), names=listed(names[:8])),
        )
    return given
