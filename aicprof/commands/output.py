"""What the commands do with a result: print it, judge its gates, and write its files."""

import itertools
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import aicprof
from aicprof.commands.printing import show, tell, tell_caveats, tell_warning, tell_written
from aicprof.commands.project_settings import ProjectSettings, read_settings
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.language import current_language
from aicprof.profiler.base.messages import Message, on_lines, with_semicolons
from aicprof.profiler.base.output import write_whole

if TYPE_CHECKING:
    from aicprof.analyzers.gates.judging import Skipped, Verdict
    from aicprof.api.profiles import Analysis, Diff

_JUNIT_HEAD_BYTES = 256


@dataclass
class Output:
    """The values of `output_options`."""

    format: Literal["text", "json", "markdown"]
    html: Path | None
    fail_if: tuple[str, ...]
    junit: Path | None
    sarif: Path | None
    ignore: tuple[str, ...]
    config: Path | None
    no_config: bool
    all_counters: bool
    all_tables: bool

    @cached_property
    def settings(self) -> ProjectSettings:
        return ProjectSettings() if self.no_config else read_settings(self.config)

    @property
    def ignored(self) -> tuple[str, ...]:
        return *self.ignore, *self.settings.ignore

    @classmethod
    def take_from(cls, options: dict[str, Any]) -> "Output":
        """Removes its own values from a command's options."""
        return cls(**{field.name: options.pop(field.name) for field in fields(cls)})

    def check(self, *other_paths: Path | None, comparing: bool = False) -> None:
        """Raises `InputError` for a bad rule or path, before the work is done."""
        if self.config and self.no_config:
            raise InputError(Message("--config and --no-config contradict each other: give one of them"))
        settings = self.settings
        if self.config and not (settings.rules or settings.ignore or (comparing and settings.noise)):
            raise InputError(
                Message(
                    "{path} has no rule: write fail-if or budgets-us under [tool.aicprof]", path=self.config
                )
            )
        if self.junit and not self.fail_if and not settings.rules:
            raise InputError(
                Message("--junit has no rule to report: give one with --fail-if, or in pyproject.toml")
            )
        if self.fail_if or settings.rules or self.ignored:
            self._check_rules(comparing)
        keep_apart(self.html, self.junit, self.sarif, *other_paths)
        keep_apart(self.junit, self.sarif, *other_paths)
        keep_apart(self.sarif, *other_paths)

    def _check_rules(self, comparing: bool) -> None:
        from aicprof.analyzers.gates.rules import parse_rule
        from aicprof.profiler.hazards.silencing import Silence

        for rule in self.fail_if:
            parse_rule(rule, comparing)
        for rule in self.settings.rules:
            parse_rule(rule, comparing=True)
        for rule in self.ignored:
            Silence.parse(rule)

    def emit(self, result: "Analysis | Diff", folder: Path) -> None:
        """Prints and writes the result, and exits 1 if a gate fails. `folder` may hold the source."""
        tell_caveats(result)
        self._emit_hazards(result.new if isinstance(result, aicprof.Diff) else result, folder)
        skipped = self._skipped_rules(result)
        project_rules = [rule for rule in self.settings.rules if rule not in skipped]
        outcomes = aicprof.gate(result, *dict.fromkeys((*self.fail_if, *project_rules)))
        unjudged = [skip for skip in skipped.values() if skip.rule not in self.fail_if]
        gate: list[Verdict] = [*outcomes, *unjudged]
        text = aicprof.render(
            result,
            self.format,
            gate=gate,
            colour=sys.stdout.isatty(),
            all_counters=self.all_counters,
            short=not self.all_tables,
            lang=current_language(),
        )
        show(text)
        if self.html:
            aicprof.report(result, self.html, gate=gate, lang=current_language())
            tell_written(self.html)
        if self.junit:
            from aicprof.reports.junit import as_junit

            write_whole(self.junit, as_junit(gate))
        failures = [
            Message("{rule} ({outcome})", rule=outcome.rule, outcome=outcome.message)
            for outcome in outcomes
            if outcome.failed
        ]
        if failures:
            tell(Message("gate failed: {failures}", failures=with_semicolons(failures)))
            sys.exit(1)

    def _skipped_rules(self, result: "Analysis | Diff") -> "dict[str, Skipped]":
        """The project's rules that do not apply to this result. With `--config`, at least one must apply."""
        from aicprof.analyzers.gates.judging import Skipped, why_skipped
        from aicprof.analyzers.gates.rules import parse_rule

        skipped = {}
        for rule in self.settings.rules:
            if reason := why_skipped(parse_rule(rule, comparing=True), result):
                skipped[rule] = Skipped(rule, reason)
        if self.config and skipped and skipped.keys() == set(self.settings.rules):
            heading = Message("no rule of {path} applies here:", path=self.config)
            rows = (
                Message("  {rule}: {reason}", rule=skip.rule, reason=skip.reason) for skip in skipped.values()
            )
            raise InputError(on_lines(heading, *rows))
        return skipped

    def _emit_hazards(self, analysis: "Analysis", folder: Path) -> None:
        from aicprof.profiler.hazards.silencing import Silence

        for rule in self.ignore:
            if not any(map(Silence.parse(rule).covers, analysis.profile.hazards or ())):
                tell_warning(Message("--ignore {rule} changes nothing: there is no such hazard.", rule=rule))
        if self.sarif:
            aicprof.write_sarif(analysis, self.sarif, folder=folder)


def remove_earlier_junit(arguments: Sequence[str]) -> None:
    """Removes the file that `--junit` names, if aicprof wrote it.

    This comes before anything can go wrong, as a CI system would show the last run's results as this one's.
    """
    own = [*itertools.takewhile(lambda argument: argument != "--", arguments)]
    names = [name for flag, name in itertools.pairwise(own) if flag == "--junit"]
    names += [argument.removeprefix("--junit=") for argument in own if argument.startswith("--junit=")]
    for path in map(Path, names):
        if path.is_file():
            with path.open("rb") as file:
                is_ours = re.search(rb'<testsuite [^>]*name="aicprof"', file.read(_JUNIT_HEAD_BYTES))
            if is_ours:
                path.resolve().unlink()


def keep_apart(output: Path | None, *other_paths: Path | None) -> None:
    """Raises `InputError` if the output would overwrite one of the other paths, or a part of a profile."""
    if output is None:
        return
    from aicprof.profiler.importers.discovery import is_profile_file

    target, others = output.resolve(), [path.resolve() for path in other_paths if path]
    if target in others:
        raise InputError(
            Message(
                "{path} is named twice, and would be overwritten: give the output another name", path=output
            )
        )
    profile_folders = (
        path if path.is_dir() else path.parent for path in others if path.is_dir() or is_profile_file(path)
    )
    if target.is_file() and is_profile_file(target) and any(map(target.is_relative_to, profile_folders)):
        raise InputError(
            Message(
                "{path} is a part of the profile, and would be overwritten: give the output another name",
                path=output,
            )
        )
