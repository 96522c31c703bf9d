"""Checks and records each launch of a kernel."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, listed
from aicprof.profiler.base.unfolding import is_unfolded
from aicprof.profiler.cpp.process.blocks import BlockRunner, BoundCore
from aicprof.profiler.cpp.process.recall.table import CallTable
from aicprof.profiler.cpp.process.runtime_library import flush_output
from aicprof.profiler.cpp.process.session import Session
from aicprof.profiler.cpp.rewriting.dialect import TASK_TYPE_SETTING
from aicprof.profiler.recording.launching import MAX_BLOCKS, MIXES, record_launch
from aicprof.profiler.recording.state.store import StateStore
from aicprof.profiler.recording.tensors import expect_between

_STDOUT = 1


class _Kernel(NamedTuple):
    """All that the plans of a launch depend on. One that `is_plain` is declared for one kind of core."""

    name: str
    location: Location
    mix: tuple[int, int] | None
    is_plain: bool


class _LastLaunch(NamedTuple):
    """Its core and its table serve the next launch too, if that is of the same kernel."""

    kernel: _Kernel
    bound: BoundCore
    table: CallTable | None
    has_worked: bool


class LaunchCalls:
    def __init__(self, session: Session) -> None:
        self._session, self._build = session, session.job.build
        self._last: _LastLaunch | None = None

    def launch(
        self, address: int, name: str, cube: int, vector: int, is_plain: bool, blocks: int, stream: int
    ) -> None:
        """`address` is that of the launch in C++. `cube` and `vector` are the declared cores of a block."""
        session = self._session
        location = session.stacks.launch_location = session.thread.site.location
        if not name:
            raise KernelError(
                Message(
                    "the function that is launched here is not declared `__global__`: "
                    "add that to its definition"
                )
            )
        expect_between(1, MAX_BLOCKS, blocks=blocks)
        kernel = _Kernel(name, location, self._mix(name, cube, vector), is_plain)
        session.recorder.host.stream(stream)
        self.launching(lambda: self._record(address, kernel, blocks))
        session.recorder.queue_launch("aclrtLaunchKernel", stream)

    def launching(self, record: Callable[[], None]) -> None:
        """Calls `record`. If the program reads the clock, a silent rehearsal first finds its readings."""
        activity = self._session.activity
        activity.leave_host()
        if self._build.reads_clock:
            with _silence():
                self._session.clock.rehearse(record)
        record()
        activity.enter_host()

    def _mix(self, name: str, cube: int, vector: int) -> tuple[int, int] | None:
        """The Cube and Vector cores of a block, or None if the kernel's calls are to decide."""
        if cube or vector:
            mix = cube, vector
        elif name in self._build.likely_mixes:
            mix, is_guess = self._build.likely_mixes[name]
            if is_guess:
                other = "MIX_AIC_1_1" if all(mix) else "MIX_AIC_1_2"
                self._session.recorder.note(
                    Message(
                        "{kernel} does not declare its kinds of core. From what it does, it is taken as "
                        "__mix__{mix}. If that is wrong, give its type, as with {option}.",
                        kernel=name,
                        mix=mix,
                        option=f"-D {TASK_TYPE_SETTING}={other}",
                    )
                )
        else:
            return None
        if mix not in MIXES:
            raise KernelError(
                Message(
                    "{kernel} is __mix__{mix}: give one of {mixes}", kernel=name, mix=mix, mixes=listed(MIXES)
                )
            )
        return mix

    def _record(self, address: int, kernel: _Kernel, blocks: int) -> None:
        session, site = self._session, self._session.thread.site
        session.activity.begin_recording()
        last = (
            self._last if self._last and self._last.kernel == kernel and not self._build.reads_clock else None
        )
        earlier, table = (last.bound, last.table) if last else (None, None)
        if table:
            table.forget_unless_among(session.recorder.memory)
        elif not is_unfolded():
            table = CallTable(session.runtime)
        runner = BlockRunner(session, address, earlier, table)
        core = record_launch(
            session.recorder,
            kernel.name,
            kernel.location,
            blocks,
            kernel.mix,
            runner.run,
            lenient=True,
            unscheduled=kernel.is_plain,
            earlier=earlier.core if earlier else None,
            new_store=table.new_store if table else StateStore,
        )
        if table:
            table.end_launch()
        # A core makes no plans for the calls that it only repeats.
        has_worked = runner.has_worked or bool(last and last.has_worked)
        self._last = _LastLaunch(kernel, runner.cores[core], table, has_worked) if core else None
        session.activity.end_recording()
        session.thread.core, session.thread.site = None, site
        if not has_worked:
            session.recorder.warn(
                Message(
                    "{kernel} read and wrote no memory on any core. Check its arguments, and that its code "
                    "is compiled for this chip and for its kind of core",
                    kernel=kernel.name,
                )
            )


@contextlib.contextmanager
def _silence() -> Iterator[None]:
    """Drops what the program prints within it."""
    saved = os.dup(_STDOUT)
    flush_output()
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), _STDOUT)
        yield
        flush_output()
    os.dup2(saved, _STDOUT)
    os.close(saved)
