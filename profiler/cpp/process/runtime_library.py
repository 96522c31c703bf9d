"""Loads the library that is built from runtime/, and has it run the user's program."""

import ctypes
import os
from typing import Protocol

from aicprof.profiler.cpp.job import Job

_CallCallback = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p, ctypes.c_uint64)
_EndCallback = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_int64)
_ActCallback = ctypes.CFUNCTYPE(ctypes.c_bool, *[ctypes.c_int64] * 4)


class EngineEntries(Protocol):
    """The only ways in which the program enters the engine."""

    def call(self, message: bytes, beside: int) -> int: ...
    def end_scalar_run(self, transition: int) -> bool: ...
    def act(self, transition: int, index: int, instruction: int, offset: int) -> bool: ...


def load_runtime(job: Job) -> ctypes.CDLL:
    runtime = ctypes.CDLL(job.build.runtime, ctypes.RTLD_GLOBAL)
    runtime.aicprof_run_block.argtypes = [ctypes.c_void_p, ctypes.c_bool, *[ctypes.c_int64] * 5]
    runtime.aicprof_run_block.restype = ctypes.c_bool
    runtime.aicprof_shadow_ub.argtypes = [ctypes.c_uint64] * 3
    runtime.aicprof_shadow_allocation.argtypes = [ctypes.c_uint64] * 3
    runtime.aicprof_watch_rewrites.argtypes = [ctypes.c_uint64] * 3
    return runtime


def run_program(runtime: ctypes.CDLL, job: Job, engine: EngineEntries) -> None:
    """It does not return."""
    callbacks = {
        "aicprof_engine": _CallCallback(engine.call),
        "aicprof_end_scalar_run": _EndCallback(engine.end_scalar_run),
        "aicprof_act": _ActCallback(engine.act),
    }
    for name, callback in callbacks.items():
        ctypes.c_void_p.in_dll(runtime, name).value = ctypes.cast(callback, ctypes.c_void_p).value
    argv = (ctypes.c_char_p * (len(job.argv) + 1))(*map(os.fsencode, job.argv))
    library, cube_library = os.fsencode(job.build.library), os.fsencode(job.build.cube_library)
    crash_file = os.open(job.crash_file, os.O_WRONLY | os.O_CREAT)
    runtime.aicprof_run_program(library, cube_library, len(job.argv), argv, crash_file)


def flush_output() -> None:
    """Writes out what the program has printed through the C library."""
    ctypes.CDLL(None).fflush(None)
