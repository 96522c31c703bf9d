"""Explains a crashed or stuck program, from the frames that runtime/program.cpp wrote as it ended."""

import functools
import signal
from pathlib import Path

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.bindings.guards import filler_of
from aicprof.profiler.cpp.job import Job
from aicprof.profiler.cpp.process.known_lines import KnownLines
from aicprof.profiler.cpp.process.watchdog import STUCK

_SMALL_ADDRESS = 1 << 20  # no memory of the host lies this low, and every local address does
_CAUSES = {
    signal.SIGSEGV: Message(
        "it accessed invalid memory, or overflowed its stack. Check the pointers, indices and recursion"
    ),
    signal.SIGBUS: Message("it accessed memory that does not exist. Check the pointers and indices"),
    signal.SIGFPE: Message("it divided an integer by zero. Check the divisor"),
    signal.SIGABRT: Message(
        "it aborted, as after a failed assertion or an uncaught exception. See what it printed"
    ),
}
_UNDEFINED_BEHAVIOUR = Message(
    "it reached code that C++ leaves undefined, such as the end of a function that should return a value"
)


def crash(job: Job) -> KernelError:
    """The error for a program that crashed or was stuck, and so wrote its crash file."""
    head, *frames = job.crash_file.read_text(errors="surrogateescape").splitlines()
    number, address, in_kernel = map(int, head.split())
    if number == STUCK:
        message = _stuck(job.timeout_s, bool(in_kernel))
    elif number == signal.SIGSEGV and (copy := filler_of(job.guard_file, address)):
        message = Message(
            "this uses host memory while the copy at {location} may still be filling it: "
            "call aclrtSynchronizeStream first",
            location=copy,
        )
    else:
        message = _crashed(signal.Signals(number), address, bool(in_kernel))
    return KernelError(message, _users_line(job, frames))


def _stuck(timeout_s: float, in_kernel: bool) -> Message:
    if in_kernel:
        return Message(
            "one block of the kernel was still running after {timeout_s:g} s: look for an endless loop here, "
            "or raise --timeout. If the loop waits for another core by copying a flag in again and again, "
            "as with DataCopy or DataCopyPad, aicprof cannot run it: poll with ReadGmByPassDCache, or use "
            "SyncAll.",
            timeout_s=timeout_s,
        )
    return Message(
        "the host code between launches was still running after {timeout_s:g} s: "
        "look for an endless loop here, or raise --timeout.",
        timeout_s=timeout_s,
    )


def _crashed(ended_by: signal.Signals, address: int, in_kernel: bool) -> Message:
    if ended_by is not signal.SIGSEGV or address >= _SMALL_ADDRESS:
        cause = _CAUSES.get(ended_by, _UNDEFINED_BEHAVIOUR)
    elif in_kernel:
        cause = Message(
            "it used a null pointer, or an address in local memory that was not cast to `__ubuf__ T*`"
        )
    else:
        cause = Message("it used a null pointer")
    if in_kernel:
        return Message("the kernel crashed ({signal}): {cause}", signal=ended_by.name, cause=cause)
    return Message("the program crashed ({signal}): {cause}", signal=ended_by.name, cause=cause)


def _users_line(job: Job, frames: list[str]) -> Location:
    """The innermost of the user's lines. Each frame is an offset and a library."""
    lines_of = functools.cache(functools.partial(KnownLines, job))
    for frame in frames:
        offset, _, library = frame.partition(" ")
        if job.is_built_library(library) and Path(library).is_file():
            for file, line in lines_of(library).at(int(offset, 16)):
                return Location(job.name_of(file), line)
    return NOWHERE
