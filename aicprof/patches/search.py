"""Takes the plan's steps in the source itself, and keeps those that are right and faster.

First each race is ended. Then the fix that gains most is written, built and run, and the rules judge that
run, until no fix is left that passes. A Triton kernel meets none of the rewriters: see `triton/`.
"""

import contextlib
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.checklist.gains import Estimate
from aicprof.analyzers.patch import RACES, LeftOut, Patch, PatchedFile, PatchStep
from aicprof.analyzers.plan import LARGE_PART, LEAST_GAIN, MOST_STEPS
from aicprof.analyzers.quantities import duration
from aicprof.patches import ways
from aicprof.patches.bench import Bench, Draft, RejectedError, Version
from aicprof.patches.diffs import folder_of_diff, name_in_diff, unified_diff
from aicprof.patches.hazards import UNMOVED
from aicprof.patches.lines import rewrite_race
from aicprof.patches.outputs import what_was_compared
from aicprof.patches.rewriting import NoPatchError, Way
from aicprof.patches.shapes import inputs_text
from aicprof.patches.triton.descent import Descent
from aicprof.profiler.base import progress
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message, listed, sentences, verbatim, with_semicolons
from aicprof.profiler.edits.change import Change
from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.operators.reference import Reference
from aicprof.sources.running import Setup
from aicprof.sources.triton_launch import TritonLaunch

MOST_BUILDS = 6  # for one step
NEEDS_DATA = Message("--patch has no outputs to compare with --no-data: leave --no-data out")
_MOST_RACES = 16
_GOOD_ENOUGH = 0.8  # of the simulated gain: no other way is then built
_IDLE_BLOCKS = Message("The new blocks get no work: the tiling must share it among them too.")
_NOTHING_CHECKED = Message("No change was kept, so the patch is empty.")


class _Fix(NamedTuple):
    """`changes` are the rule's best one, the others that it tried, and the parts of the best, with advice."""

    rule: str
    changes: Mapping[Change, Message]
    gain_us: float

    @property
    def advice(self) -> Message:
        return next(iter(self.changes.values()))

    @property
    def identity(self) -> Hashable:
        return self.rule, next(iter(self.changes))


def check_can_patch(setup: Setup) -> None:
    if callable(setup.host):
        raise InputError(Message("a function has no source to patch: give the file that has its main()"))
    if not setup.settings.computes:
        raise InputError(NEEDS_DATA)


def find_patch(
    setup: Setup, params: Mapping[str, object], analysis: Analysis, reference: Reference | None = None
) -> Patch:
    """`analysis` is of the run of `setup` with `params`. The user's files are only read."""
    empty = Patch([], [], [], analysis.profile, analysis.duration_us or 0, _NOTHING_CHECKED)
    wanted = [(RACES, race.advice) for race in _races_in(analysis)]
    wanted += [(fix.rule, fix.advice) for fix in _fixes_in(analysis)]
    launches = analysis.profile.program.launches if analysis.profile.program else ()
    triton = next((launch for launch in launches if launch.triton), None)
    if triton and any((launch.name, launch.triton) != (triton.name, triton.triton) for launch in launches):
        unpatched = Message("It is not written for a script whose launches differ.")
        reason = Message(
            "The patch is empty, as the script has other launches beside one of the Triton kernel {name}. "
            "For a patch, run that kernel itself: give its file, with --launch {name}, --grid and --arg.",
            name=triton.name,
        )
        return empty._replace(checked=reason, left_out=[LeftOut(*step, unpatched) for step in wanted])
    if not (wanted or triton):
        return empty
    with contextlib.ExitStack() as stack, progress.doing(Message("making the patch")):
        try:
            bench = Bench(setup, params, analysis, reference, stack)
        except RejectedError as error:
            return empty._replace(left_out=[LeftOut(rule, advice, error.text) for rule, advice in wanted])
        search = _Search(bench)
        if triton:
            assert isinstance(setup.host, TritonLaunch | Path)
            search.take_values(Descent(bench, setup.host, setup.chip))
        else:
            search.end_races()
            search.speed_up()
        bench.restore_results()
        patch = search.patch()
    return _of_launch(patch, setup.host, params) if isinstance(setup.host, TritonLaunch) else patch


def _of_launch(patch: Patch, launch: TritonLaunch, params: Mapping[str, object]) -> Patch:
    """A new grid takes the place of `--grid`, unless `-D` gave the old one."""
    if patch.files:
        not_run = Message(
            "Only {name} was run, and not the file's host code: check that its grid follows the new values, "
            "and any other kernel that shares them.",
            name=launch.name,
        )
        patch = patch._replace(checked=sentences(patch.checked, not_run))
    if "grid" in params or "grid" not in patch.params:
        return patch
    others = {name: value for name, value in patch.params.items() if name != "grid"}
    return patch._replace(params=others, grid=str(patch.params["grid"]))


class _Search:
    def __init__(self, bench: Bench) -> None:
        self._bench, self._current = bench, bench.original
        self._steps: list[PatchStep] = []
        self._left_out: dict[Hashable, LeftOut] = {}
        self._verdicts: list[tuple[Draft, Version | RejectedError]] = []  # of drafts from the current version

    def end_races(self) -> None:
        for _ in range(_MOST_RACES):
            origins = self._bench.origins(self._bench.original.draft, self._current.draft)
            races = _races_in(self._current.analysis)
            race = next((race for race in races if origins.identity(race) not in self._left_out), None)
            if race is None:
                return
            try:
                self._take(RACES, race.advice, self._without(race))
            except (NoPatchError, RejectedError) as error:
                self._left_out[origins.identity(race)] = self._leaving_out(RACES, race.advice, error)

    def speed_up(self) -> None:
        failed: set[Hashable] = set()
        most_steps = len(self._steps) + MOST_STEPS
        while len(self._steps) < most_steps:
            fixes = _fixes_in(self._current.analysis)
            fix = next((fix for fix in fixes if fix.identity not in failed), None)
            if fix is None:
                return
            try:
                advice, version = self._fastest_with(fix)
            except (NoPatchError, RejectedError) as error:
                failed.add(fix.identity)
                self._left_out[fix.rule] = self._leaving_out(fix.rule, fix.advice, error)
            else:
                self._left_out.pop(fix.rule, None)
                self._take(fix.rule, advice, version)

    def take_values(self, descent: Descent) -> None:
        for step in descent.steps():
            self._take(*step)
        for race in _races_in(self._current.analysis):
            self._left_out[UNMOVED.identity(race)] = LeftOut(RACES, race.advice, ways.NOT_AN_EDIT)
        for fix in _fixes_in(self._current.analysis):
            reason = descent.why_not(fix.rule) or ways.NOT_AN_EDIT
            self._left_out[fix.rule] = LeftOut(fix.rule, fix.advice, reason)

    def _take(self, rule: str, advice: Message, version: Version) -> None:
        advice = self._on_users_lines(advice, self._current.draft)
        self._current, self._verdicts = version, []
        self._steps.append(PatchStep(rule, advice, version.duration_us))

    def _leaving_out(self, rule: str, advice: Message, error: NoPatchError | RejectedError) -> LeftOut:
        draft = self._current.draft
        reason = self._on_users_lines(error.text, draft) if isinstance(error, NoPatchError) else error.text
        return LeftOut(rule, self._on_users_lines(advice, draft), reason)

    def _on_users_lines(self, message: Message, draft: Draft) -> Message:
        """A message about a draft, with the line numbers of the files that the user has."""
        return self._bench.origins(self._bench.original.draft, draft).message(message)

    def _without(self, race: Hazard) -> Version:
        """The first version that does not have this race. It may be slower."""
        failures: list[NoPatchError | RejectedError] = []
        ways_to_end = partial(rewrite_race, race, self._bench.tree_of(self._current))
        for version in self._passing(ways_to_end, MOST_BUILDS, failures, allows_rounding=False):
            origins = self._bench.origins(self._current.draft, version.draft)
            before = [*map(UNMOVED.identity, _races_in(self._current.analysis))]
            after = [*map(origins.identity, _races_in(version.analysis))]
            if after.count(UNMOVED.identity(race)) < before.count(UNMOVED.identity(race)):
                return version
            failures.append(RejectedError(Message("The race is still there.")))
        raise failures[0] if failures else NoPatchError(ways.NOT_AN_EDIT)

    def _fastest_with(self, fix: _Fix) -> tuple[Message, Version]:
        """A version with this fix, and its advice. The reason for none is that of the likeliest way."""
        before_us, tree = self._current.duration_us, self._bench.tree_of(self._current)
        failures: list[NoPatchError | RejectedError] = []
        faster: list[Version] = []
        on_command_line = partial(self._bench.on_command_line, self._current)
        builds_before = len(self._verdicts)
        for change, advice in fix.changes.items():
            ways_of_change = partial(ways.ways_of, change, tree, on_command_line)
            builds_left = MOST_BUILDS - (len(self._verdicts) - builds_before)
            rounds = ways.may_reorder_sums(change)
            for version in self._passing(ways_of_change, builds_left, failures, allows_rounding=rounds):
                gain_us = before_us - version.duration_us
                if gain_us < LEAST_GAIN * before_us:
                    failures.append(RejectedError(_not_faster(before_us, version.duration_us)))
                    continue
                if _adds_only_idle_blocks(self._current, version):
                    failures.append(RejectedError(_IDLE_BLOCKS))
                    continue
                try:
                    self._bench.check_other_shapes(version.draft)
                except RejectedError as error:
                    failures.append(RejectedError(self._on_users_lines(error.text, version.draft)))
                    continue
                faster.append(version)
                if gain_us >= _GOOD_ENOUGH * fix.gain_us:
                    break
            if faster:
                return advice, min(faster, key=lambda version: version.duration_us)
        raise failures[0] if failures else NoPatchError(ways.NOT_AN_EDIT)

    def _passing(
        self,
        find_ways: Callable[[], Iterator[Way]],
        most: int,
        failures: list[NoPatchError | RejectedError],
        *,
        allows_rounding: bool,
    ) -> Iterator[Version]:
        """Those of the first ways that are as right as the current version. It notes why others are not."""
        try:
            for _, way in zip(range(most), find_ways(), strict=False):
                try:
                    yield self._version_with(way, allows_rounding)
                except (NoPatchError, RejectedError) as error:
                    failures.append(error)
        except NoPatchError as error:
            failures.append(error)

    def _version_with(self, way: Way, allows_rounding: bool) -> Version:
        """Two rules may lead to one draft, which is then built once."""
        draft = self._bench.draft_of(self._current.draft, way)
        if draft == self._current.draft:
            raise NoPatchError(Message("The source already has that value."))
        verdict = next((verdict for known, verdict in self._verdicts if known == draft), None)
        if verdict is None:
            try:
                verdict = self._bench.checked(self._current, draft, allows_rounding=allows_rounding)
            except RejectedError as error:
                verdict = RejectedError(self._on_users_lines(error.text, draft))
            self._verdicts.append((draft, verdict))
        if isinstance(verdict, RejectedError):
            raise verdict
        return verdict

    def _checked(self) -> Message:
        """A flag that ends a race is checked at the given shape alone."""
        is_tuned = any(step.rule != RACES for step in self._steps)
        others = [inputs_text(shape.call) for shape in self._bench.other_shapes] if is_tuned else []
        return _checked(self._bench.original, self._current, others)

    def patch(self) -> Patch:
        original, last = self._bench.original, self._current
        origins = self._bench.origins(original.draft, last.draft)
        races_left = {*map(origins.identity, _races_in(last.analysis))}  # a later step may have ended one
        patch = Patch(
            self._steps,
            [step for key, step in self._left_out.items() if step.rule != RACES or key in races_left],
            [],
            last.analysis.profile,
            last.duration_us,
            self._checked() if self._steps else _NOTHING_CHECKED,
            params=_changed_params(original.draft.params, last.draft.params),
            args=last.draft.args if last.draft.args != original.draft.args else None,
        )
        texts = {path: text for path, text in last.draft.texts.items() if text != original.draft.texts[path]}
        if not texts:
            return patch
        folder, diff = folder_of_diff([*texts]), b""
        for path, text in sorted(texts.items()):
            file, name = self._bench.files[path], name_in_diff(path, folder)
            patch.files.append(PatchedFile(path, name, file.text, text, file.newline))
            diff += unified_diff(name, file.content, file.content_with(text))
        return patch._replace(diff=diff, folder=folder)


def _races_in(analysis: Analysis) -> list[Hazard]:
    return [hazard for hazard in analysis.profile.hazards or () if hazard.kind == "race" and hazard.is_error]


def _fixes_in(analysis: Analysis) -> list[_Fix]:
    """The fixes that the plan chooses from, the best first. Then come those whose gain is only a bound."""
    simulated, bounded = [], []
    for rule, estimate in analysis.estimates.items():
        if estimate.best and estimate.best.gain_us >= LEAST_GAIN * (analysis.duration_us or 0):
            changes = {estimate.best.change: estimate.judgement.advice}
            for trial in estimate.judgement.trials:
                if ways.has_rewriters(trial.change):
                    changes.setdefault(trial.change, trial.advice or trial.change.words)
            for part in estimate.best.change.parts:
                changes.setdefault(part, part.words)
            simulated.append(_Fix(rule, changes, estimate.best.gain_us))
        elif changes := _unsimulated(estimate, analysis):
            bounded.append(_Fix(rule, changes, estimate.judgement.stake_us or 0))
    return [fix for fixes in (simulated, bounded) for fix in sorted(fixes, key=lambda fix: -fix.gain_us)]


def _unsimulated(estimate: Estimate, analysis: Analysis) -> dict[Change, Message]:
    """Changes that may gain much, but that the trace cannot take. A build can. The advised one is first."""
    judgement = estimate.judgement
    is_large = (judgement.stake_us or 0) >= LARGE_PART * (analysis.duration_us or 0)
    if not (estimate.unplayed and judgement.status.is_fault and is_large):
        return {}
    trials = sorted(judgement.trials, key=lambda trial: trial.advice != judgement.advice)
    return {
        trial.change: trial.advice or trial.change.words
        for trial in trials
        if ways.has_rewriters(trial.change)
    }


def _adds_only_idle_blocks(before: Version, after: Version) -> bool:
    """Such a launch may start sooner, but that is not the gain that the step names."""
    (old_count, old_working), (new_count, new_working) = map(_block_counts, (before, after))
    return new_count > old_count and new_working <= old_working


def _block_counts(version: Version) -> tuple[int, int]:
    """How many blocks there are, and how many of them copy or write something."""
    program = version.outcome.recording.program
    works = np.array([any(operand.writes for operand in form.operands) for form in program.forms], bool)
    return len(program.blocks), sum(
        bool(works[program.code_of(block).used].any()) for block in program.blocks
    )


def _not_faster(before_us: float, after_us: float) -> Message:
    if after_us == before_us:
        return Message("The run stays the same, so the value may be set elsewhere, as by an argument.")
    return Message(
        "It gains too little when it is run: {after}, against {before} without it.",
        after=duration(after_us),
        before=duration(before_us),
    )


def _changed_params(before: Mapping[str, object], after: Mapping[str, object]) -> dict[str, object]:
    return {name: after.get(name) for name in {**before, **after} if before.get(name) != after.get(name)}


def _checked(original: Version, patched: Version, other_shapes: Sequence[str]) -> Message:
    source = patched.analysis.profile.source
    if other_shapes:
        case = Message(
            "It was checked on the {chip}, with {values}. It is also right with {others}, where its time was "
            "not compared. Run your own tests for other shapes.",
            chip=source.chip,
            values=listed(f"{name}={value}" for name, value in source.params.items()),
            others=with_semicolons(map(verbatim, other_shapes)),
        )
    elif source.params:
        case = Message(
            "It was checked only on the {chip}, with {values}. Run your own tests for other shapes.",
            chip=source.chip,
            values=listed(f"{name}={value}" for name, value in source.params.items()),
        )
    else:
        case = Message(
            "It was checked only on the {chip}, with the shapes that {name} launches. "
            "Run your own tests for other shapes.",
            chip=source.chip,
            name=source.name,
        )
    compared = what_was_compared(original.outcome, patched.outcome)
    return sentences(compared, Message("There is no new hazard."), case)
