"""The pieces of a suite's work. Each has a process of its own, and leaves its result in a file."""

import contextlib
import fcntl
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from aicprof.examples import example_files
from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.zig import digest
from aicprof.profiler.model.profile import Profile
from aicprof.suites import store
from aicprof.suites.accesses import Accesses, watching
from aicprof.suites.facts import Checkout, Dependencies, States, Subject, dependencies_of


@dataclass(frozen=True)
class Job(ABC):
    """`scratch` is its temporary folder. `modules` are imported once, for all jobs of its kind."""

    scratch: Path
    timeout_s: float
    result: Path
    modules: ClassVar[tuple[str, ...]]

    @property
    def log(self) -> Path:
        return self.scratch / "printed"

    @property
    def lock(self) -> tuple[Path, int] | None:
        """A folder, and how the job locks it."""
        return None

    @abstractmethod
    def do(self) -> None: ...


class RunRequest(NamedTuple):
    """The arguments of `aicprof run` that say what is simulated. `options` are those of `Setup.of`."""

    kernel: tuple[str, ...]
    params: Mapping[str, str]
    options: Mapping[str, Any]
    reference: str | None


class Run(NamedTuple):
    """A profile, a failure or, for wrong outputs, both. Locations start at `folder`."""

    profile: Profile | None
    failure: InputError | KernelError | None
    folder: str


class RunRecord(NamedTuple):
    """Where a `Run` is kept. One that stopped has its `failure` here instead.

    A run of the base that `reads_working_tree` says nothing about the base.
    """

    path: Path
    dependencies: Dependencies
    failure: InputError | KernelError | None = None
    folder: str = "."
    reads_working_tree: bool = False


@dataclass(frozen=True)
class RunJob(Job):
    """Runs a case in `folder` of the checkout. `kept` is the start of the names under which it is stored."""

    request: RunRequest
    checkout: Checkout
    folder: str
    kept: Path
    modules = ("aicprof.sources.running", "aicprof.profiler.runtime.profiling", "numpy.ma")

    @property
    def lock(self) -> tuple[Path, int] | None:
        folder = Path(self.checkout.place_of(self.folder))
        return folder, fcntl.LOCK_EX if self.request.options["check"] else fcntl.LOCK_SH

    def do(self) -> None:
        os.chdir(self.checkout.place_of(self.folder))
        start_s, environment = time.time(), dict(os.environ)
        with watching(self.scratch / "accesses") as accesses:
            run = self._run()
        os.environ.clear()  # the facts are about the variables as the case found them
        os.environ.update(environment)
        check = self.request.options["check"] or ""
        dependencies = dependencies_of(accesses, self.checkout, self.scratch, check, start_s)
        if self.checkout.prefix and (name := self._of_working_tree(accesses, dependencies)):
            problem = Message(
                "it reads {name} from the working tree, and not from the base: name it by a relative path",
                name=name,
            )
            record = RunRecord(self.result, dependencies, InputError(problem), reads_working_tree=True)
            store.save(self.result, record)
            return
        if run.profile is None:
            store.save(self.result, RunRecord(self.result, dependencies, run.failure, run.folder))
            return
        version = digest(repr(dependencies.facts) if dependencies.is_certain else os.urandom(16))
        path = self.kept.with_name(f"{self.kept.name}-{version}.run")
        store.save(path, run)
        if dependencies.is_certain:
            store.save(path.with_suffix(".facts"), dependencies)
        store.save(self.result, RunRecord(path, dependencies))

    def _run(self) -> Run:
        from aicprof.profiler.operators.reference import Reference
        from aicprof.sources.running import Setup, read_tiling

        request, options = self.request, dict(self.request.options)
        folder, mismatch = Path(request.kernel[0]).parent, None
        try:
            read_tiling(options)
            setup = Setup.of(request.kernel, **options)
            folder = setup.folder
            if request.reference is None:
                recording = setup.record(request.params)
            else:
                setup.call_with_outputs()
                reference = Reference(request.reference)
                recording, values = setup.record_with_values(request.params)
                recording, outcome = setup.checked(recording), reference.compare(values)
                mismatch = None if outcome.matches else KernelError(outcome.message)
            run = Run(setup.simulate(recording, with_events=True), mismatch, "")
        except (InputError, KernelError) as error:
            run = Run(None, error, "")
        if request.kernel[0] in example_files():
            return run
        whole = os.path.normpath(self.checkout.place_of(self.folder / folder))
        return run._replace(folder=self.checkout.name_of(whole))

    def _of_working_tree(self, accesses: Accesses, dependencies: Dependencies) -> str | None:
        """A file that a run of the base read in the working tree, where it is not as in the base."""
        base, head = States(self.checkout), States(self.checkout._replace(prefix=""))
        for path in sorted(accesses.read):
            with contextlib.suppress(ValueError):  # it is outside
                real = Path(path).resolve()
                subject = Subject("file", str(real.relative_to(self.checkout.root)))
                in_base = base.of(subject)
                is_input = Subject("file", self.checkout.name_of(path)) in dependencies.facts
                if is_input and in_base and in_base != head.of(subject):
                    return subject.name
        return None
