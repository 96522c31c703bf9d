"""The ways in which the engine ends a run. Each leaves a result or an error for the supervisor."""

import os
from typing import NoReturn

from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.base.messages import Message, in_cpp, on_lines, verbatim
from aicprof.profiler.cpp.bindings.calls import Calls
from aicprof.profiler.cpp.job import Recorded
from aicprof.profiler.cpp.process.runtime_library import flush_output
from aicprof.profiler.cpp.process.session import Session
from aicprof.profiler.cpp.toolchain.diagnostics import also_missing
from aicprof.profiler.recording.sites import NO_SITE


class Endings:
    def __init__(self, session: Session) -> None:
        self._session, self._build = session, session.job.build

    def calls(self) -> Calls:
        return {"Exit": self._exit, "Undefined": self._undefined, "LeftOut": self._left_out}

    def fail(self, error: Exception) -> NoReturn:
        """Reports the error at the current line, and ends the process at once."""
        session = self._session
        if not isinstance(error, InputError | KernelError):
            error = KernelError(verbatim(f"{type(error).__name__}: {error}"))
        location = error.location or session.thread.site.location
        error.message = on_lines(in_cpp(error.message), session.wraps.cause_at(location))
        error.location = location
        session.job.report(error)
        flush_output()
        os._exit(1)

    def _exit(self) -> None:
        session, recorder = self._session, self._session.recorder
        if session.thread.core:
            raise KernelError(Message("a kernel cannot end the program: return from it"))
        session.activity.leave_host()
        session.clock.check()
        recorder.host.resources.report_leaks()
        program = recorder.program()
        warnings = tuple(in_cpp(remark) for remark in recorder.remarks())
        outputs = recorder.outputs.written_buffers()
        session.job.report(Recorded(program, sorted(session.stacks.files), recorder.files, warnings, outputs))

    def _left_out(self, label: str) -> NoReturn:
        """The host has reached a statement that did not compile."""
        self._session.thread.site = NO_SITE  # the message has its own
        raise InputError(also_missing(self._build.left_out[label], self._build.empty_headers))

    def _undefined(self, name: str) -> NoReturn:
        missing = Message(
            "the host code uses {name}, which neither its repository nor aicprof defines", name=name
        )
        parts = (
            Message("A part was left out: {error}", error=error) for error in self._build.left_out.values()
        )
        raise InputError(on_lines(missing, *parts))
