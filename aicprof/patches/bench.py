"""Builds and runs edited copies of the source, and judges each against the original."""

import contextlib
import functools
import os
import random
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.patch import Edit
from aicprof.patches.diffs import SourceFile, edited
from aicprof.patches.given import WrittenTiling, program_arguments
from aicprof.patches.hazards import LineOrigins, new_faults, silenced_as
from aicprof.patches.mirror import MIRROR_IN_TEXT, mirrored, normal
from aicprof.patches.outputs import Outcome, can_compare, mismatch, run_for_outputs
from aicprof.patches.params import overriding
from aicprof.patches.rewriting import NewArgument, NewParam, NoPatchError, SourceTree, Way
from aicprof.patches.shapes import inputs_text, other_calls
from aicprof.profiler.base.errors import Failure, InputError, KernelError
from aicprof.profiler.base.messages import Message, on_lines, restored
from aicprof.profiler.base.zig import cache_folder
from aicprof.profiler.cpp.toolchain.compiler import is_ours
from aicprof.profiler.cpp.toolchain.sources import HEADERS, SOURCES
from aicprof.profiler.edits.change import Change
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.operators.reference import Reference
from aicprof.sources.running import KernelHost, Setup
from aicprof.sources.targets import CppProgram, KernelLaunch, OperatorCall

_TWO_LINES = on_lines(Message("error"), Message("error")).template


class RejectedError(Failure):
    """Says why an edited copy, which was built or run, cannot be in the patch."""


class Draft(NamedTuple):
    """The text of each of the user's files, with the values of `-D` and the program's own arguments."""

    texts: Mapping[Path, str]
    params: Mapping[str, object]
    args: tuple[str, ...]


class Version(NamedTuple):
    """A draft that has been run."""

    draft: Draft
    outcome: Outcome
    analysis: Analysis

    @property
    def duration_us(self) -> float:
        return self.analysis.duration_us or 0


class OtherShape(NamedTuple):
    """The original's run of another call."""

    call: OperatorCall
    outcome: Outcome
    profile: Profile


class Bench:
    """It runs the original once more, for its outputs and the list of its files. `stack` ends the copy."""

    def __init__(
        self,
        setup: Setup,
        params: Mapping[str, object],
        analysis: Analysis,
        reference: Reference | None,
        stack: contextlib.ExitStack,
    ) -> None:
        setup = setup._replace(settings=setup.settings._replace(is_trial=True))
        self._setup, self._reference = setup, reference
        self._random_states = random.getstate(), np.random.get_state()  # noqa: NPY002
        try:
            outcome = self._run(setup, params)
        except (InputError, KernelError) as error:
            reason = Message(
                "It cannot be checked, as a second run of the original fails: {error}",
                error=_brief(error.text),
            )
            raise RejectedError(reason) from error
        read = [
            file for file in (*outcome.recording.sources, *_files_of_called(setup.host)) if _is_users(file)
        ]
        self.files = {normal(file): SourceFile(file) for file in read}
        texts = {path: file.text for path, file in self.files.items()}
        args = setup.host.args if isinstance(setup.host, CppProgram) else ()
        self.original = Version(Draft(texts, params, args), outcome, analysis)
        self._paths = {
            Path(os.path.relpath(path, root)).as_posix(): path
            for root in reversed(_roots_of_names(setup.host))
            for path in self.files
        }
        self._mirror = stack.enter_context(mirrored(setup.host, read))
        self._may_have_left_other_results = False
        self._is_repeatable: bool | None = None

    def on_command_line(self, version: Version, change: Change) -> Iterator[Way]:
        """The ways to make a change that need no edit."""
        profile, values = version.analysis.profile, version.outcome.values
        if isinstance(self._setup.host, KernelLaunch) and values:
            return WrittenTiling.of(int(profile.source.params["blocks"]), values.given).ways_of(change)
        return program_arguments(change, version.draft.args, version.outcome.recording.program)

    def tree_of(self, version: Version) -> SourceTree:
        return SourceTree(version.draft.texts, self._paths, version.draft.params, version.analysis.profile)

    def draft_of(self, base: Draft, way: Way) -> Draft:
        """A `-D` that would override an edited default is left out."""
        texts, params, args = dict(base.texts), dict(base.params), list(base.args)
        edits = [edit for edit in way if isinstance(edit, Edit)]
        for path in dict.fromkeys(edit.path for edit in edits):
            of_file = [edit for edit in edits if edit.path == path]
            texts[path] = edited(base.texts[path], of_file)
            for name in overriding([*params], base.texts[path], of_file):
                del params[name]
        for param in way:
            if isinstance(param, NewParam) and param.value is None:
                params.pop(param.name, None)
            elif isinstance(param, NewParam):
                params[param.name] = str(param.value)
            elif isinstance(param, NewArgument):
                args[param.position] = param.text
        return Draft(texts, params, tuple(args))

    def origins(self, base: Draft, draft: Draft) -> LineOrigins:
        pairs = {name: (base.texts[path], draft.texts[path]) for name, path in self._paths.items()}
        return LineOrigins({name: (old, new) for name, (old, new) in pairs.items() if old != new})

    def checked(self, base: Version, draft: Draft, *, allows_rounding: bool) -> Version:
        """Builds and runs the draft. Raises `RejectedError` unless it is as right as `base`."""
        self._require_comparable()
        self._write(draft)
        self._may_have_left_other_results = True
        host = self._mirror.host
        if isinstance(host, CppProgram):
            host = host._replace(args=draft.args)
        try:
            outcome = self._run(self._setup._replace(host=host), draft.params)
            profile = self._setup.simulate(outcome.recording, with_events=True)
        except InputError as error:
            raise RejectedError(Message("It does not build: {error}", error=_brief(error.text))) from error
        except KernelError as error:
            raise RejectedError(Message("Its run fails: {error}", error=_brief(error.text))) from error
        self._require_copies_were_read(draft, outcome)
        self._require_same_results(base, outcome, allows_rounding)
        before, origins = base.analysis.profile, self.origins(base.draft, draft)
        if sorted(profile.launches.name) != sorted(before.launches.name):
            raise RejectedError(Message("It makes other launches than the original."))
        if fault := next(new_faults(before, profile, origins), None):
            raise RejectedError(Message("It has a new hazard: {hazard}", hazard=_brief(fault)))
        return Version(draft, outcome, Analysis(silenced_as(before, profile, origins)))

    @functools.cached_property
    def other_shapes(self) -> list[OtherShape]:
        """Those at which the original runs. Only an operator's host can tile a shape that we choose."""
        found = []
        for call in other_calls(self._setup.host) if isinstance(self._setup.host, OperatorCall) else ():
            with contextlib.suppress(InputError, KernelError):
                found.append(OtherShape(call, *self._run_call(call, self.original.draft)))
        return found

    def check_other_shapes(self, draft: Draft) -> None:
        """Raises `RejectedError` unless the draft is as right as the original at each of them."""
        for call, expected, before in self.other_shapes:
            self._write(draft)
            assert isinstance(self._mirror.host, OperatorCall)
            try:
                outcome, profile = self._run_call(call._replace(project=self._mirror.host.project), draft)
            except (InputError, KernelError) as error:
                fault: Message | None = _brief(error.text)
            else:
                hazards = new_faults(before, profile, self.origins(self.original.draft, draft))
                fault = mismatch(expected, outcome, allows_rounding=True) or next(map(_brief, hazards), None)
            if fault:
                raise RejectedError(
                    Message(
                        "It fails at another shape, {inputs}: {fault}", inputs=inputs_text(call), fault=fault
                    )
                )

    def _run_call(self, call: OperatorCall, draft: Draft) -> tuple[Outcome, Profile]:
        """The user's own check is for the user's own shape."""
        setup = self._setup._replace(host=call, check=None)
        outcome = self._run(setup, draft.params)
        return outcome, setup.simulate(outcome.recording, with_events=False)

    def _write(self, draft: Draft) -> None:
        self._mirror.write({path: self.files[path].content_with(text) for path, text in draft.texts.items()})

    def restore_results(self) -> None:
        """A program may write its results to files. Those that it leaves must be the original's."""
        if self._may_have_left_other_results and self.original.outcome.values is None:
            self._run_original_again()

    def _run(self, setup: Setup, params: Mapping[str, object]) -> Outcome:
        """Each run gets the same numbers from Python's and numpy's own generators."""
        python_state, numpy_state = self._random_states
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
        search_path = [*sys.path]
        try:
            with tempfile.TemporaryFile("w") as sink, contextlib.redirect_stdout(sink):
                return run_for_outputs(setup, params)
        finally:
            sys.path[:] = search_path

    def _run_original_again(self) -> Outcome:
        self._may_have_left_other_results = False
        return self._run(self._setup, self.original.draft.params)

    def _require_comparable(self) -> None:
        if not can_compare(self.original.outcome):
            raise NoPatchError(Message("It cannot be checked, as aicprof sees no outputs of the kernel."))
        if self._is_repeatable is False:
            raise NoPatchError(
                Message(
                    "It cannot be checked, as the original's outputs differ from run to run: "
                    "give its random inputs a fixed seed."
                )
            )

    def _require_copies_were_read(self, draft: Draft, outcome: Outcome) -> None:
        """A file that is named by its whole path is read from the user's folder, and not from the copy."""
        read = {*map(normal, outcome.recording.sources)}
        for path, text in draft.texts.items():
            if text != self.files[path].text and path in read:
                raise RejectedError(
                    Message(
                        "It cannot be checked, as the program finds {name} by its whole path, "
                        "and so not in a copy.",
                        name=path.name,
                    )
                )

    def _require_same_results(self, base: Version, outcome: Outcome, allows_rounding: bool) -> None:
        original = self.original.outcome
        difference = mismatch(
            original if allows_rounding else base.outcome, outcome, allows_rounding=allows_rounding
        )
        if difference is None:
            is_as_original = mismatch(original, outcome, allows_rounding=False) is None
            self._may_have_left_other_results = not is_as_original
            if self._reference and outcome.values and not is_as_original:
                verdict = self._reference.compare(outcome.values)
                if not verdict.matches:
                    raise RejectedError(Message("Its run fails: {error}", error=_brief(verdict.message)))
            return
        if self._is_repeatable is None and original.values is None:
            again = self._run_original_again()
            self._is_repeatable = mismatch(original, again, allows_rounding=False) is None
            self._require_comparable()
        raise RejectedError(difference)


def _is_users(file: Path) -> bool:
    return file.is_file() and not is_ours(str(file)) and not file.is_relative_to(cache_folder())


def _files_of_called(host: KernelHost) -> Iterator[Path]:
    """The operators that a program calls are built in its process, which does not list their files."""
    for project in host.projects.values() if isinstance(host, CppProgram) else ():
        own = [
            file for file in sorted(project.folder.glob("op_*/**/*")) if file.suffix in (*SOURCES, *HEADERS)
        ]
        yield from own
        repository = project.repository()
        for sources in (repository.kernel_sources(*own), repository.host_sources(own[0])):
            yield from (*sources.files, *(header for _, header in sources.headers))


def _roots_of_names(host: KernelHost) -> list[Path]:
    """The folders from which a run names its files."""
    if isinstance(host, OperatorCall):
        return [host.project.folder]
    if isinstance(host, KernelLaunch):
        return [host.sources.files[0].resolve().parent]
    if isinstance(host, CppProgram):
        return [normal(host.sources.files[0]).parent, *(project.folder for project in host.projects.values())]
    assert isinstance(host, Path)
    return [normal(host).parent]


def _brief(message: Message) -> Message:
    """Its first line, with the user's own paths in place of those in the copy."""

    def shortened(field: str) -> str:
        if isinstance(field, Message):
            return _brief(field)
        first_line, _, _ = field.partition("\n")
        short = MIRROR_IN_TEXT.sub("", first_line)
        return field if short == field else short

    fields = {name: shortened(field) for name, field in message.fields.items()}
    if message.template == _TWO_LINES and isinstance(first := fields["first"], Message):
        return first
    return restored(message.template, message.plural, message.number, fields)
