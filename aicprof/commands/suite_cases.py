"""Reads the `run` of each case of a suite, with the options of `aicprof run`."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from aicprof.analyzers.gates.rules import parse_rule
from aicprof.commands import kernels
from aicprof.commands.options import first_given
from aicprof.commands.parameter_values import defined_values
from aicprof.commands.project_settings import ProjectSettings, read_settings
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.inputs import read_text
from aicprof.profiler.base.language import current_language
from aicprof.profiler.base.messages import Message, verbatim
from aicprof.profiler.hazards.silencing import Silence
from aicprof.suites.base import root_around
from aicprof.suites.facts import Checkout
from aicprof.suites.file import MistakeError, Suite, SuiteCase, read_suite
from aicprof.suites.jobs import RunRequest
from aicprof.suites.judging import Judging
from aicprof.suites.running import PreparedCase

# The options of `run` that are about its own output.
_NOT_FOR_A_CASE = (
    *("trace", "level", "outputs_folder", "patch_file", "format", "html", "junit", "sarif"),
    *("config", "no_config", "all_tables", "all_counters"),
)


def prepared_suite(
    path: Path, no_config: bool, outputs: Iterable[Path]
) -> tuple[Suite, list[PreparedCase], Checkout]:
    """The suite, its cases and its repository. Raises `InputError` for the first mistake."""
    if not path.is_file():
        raise InputError(Message("{path} is not a file: give the TOML file of a suite", path=path))
    suite, folder = read_suite(path, read_text(path)), path.resolve().parent
    with contextlib.chdir(folder):  # the gates must not depend on where the command is given
        settings = ProjectSettings() if no_config else read_settings(None)
    for rule in settings.rules:
        parse_rule(rule, comparing=True)
    head = Checkout(root_around(folder))
    head = head._replace(outputs=frozenset(head.name_of(str(output.resolve())) for output in outputs))
    cases = []
    for case in suite.cases:
        try:
            cases.append(_prepared(case, (*suite.rules, *settings.rules), settings.ignore, folder, head))
        except click.ClickException as error:
            raise MistakeError("run", verbatim(error.format_message())).in_case(path, case.name) from None
        except InputError as error:
            raise MistakeError("run", error.text).in_case(path, case.name) from None
    return suite, cases, head


def _prepared(
    case: SuiteCase,
    shared_rules: tuple[str, ...],
    ignore: tuple[str, ...],
    suite_folder: Path,
    head: Checkout,
) -> PreparedCase:
    """A whole path within the repository becomes a relative one, so that the base runs its own files."""
    folder = (suite_folder / case.folder).resolve()
    to_root = "" if folder == head.root else f"{os.path.relpath(head.root, folder)}/"
    options = _options_of([argument.replace(f"{head.root}/", to_root) for argument in case.arguments])
    rules, ignored = (*case.rules, *options.pop("fail_if")), (*ignore, *case.ignore, *options.pop("ignore"))
    for rule in rules:
        parse_rule(rule, comparing=True)
    for silence in ignored:
        Silence.parse(silence)
    judging = Judging(rules, shared_rules, ignored, options.pop("price"), current_language())
    kernel, reference = options.pop("kernel"), options.pop("reference")
    params = defined_values(options.pop("defines"), kernels.is_cpp(kernel))
    request = RunRequest(kernel, params, dict(sorted(options.items())), reference)
    return PreparedCase(case, head.name_of(str(folder)), request, judging)


def _options_of(arguments: list[str]) -> dict[str, Any]:
    context = kernels.run.make_context("run", arguments, help_option_names=[])
    if flag := first_given(context, (*_NOT_FOR_A_CASE, "lang")):
        raise InputError(Message("{option} is not for a case, as the suite writes the reports", option=flag))
    return {name: value for name, value in context.params.items() if name not in _NOT_FOR_A_CASE}
