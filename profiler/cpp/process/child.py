"""The process in which the user's program and the engine run together. `supervisor.py` starts it.

This file puts its parts together, and runs the program.
"""

import signal
import sys
from pathlib import Path

from aicprof.profiler.base.language import speaking
from aicprof.profiler.base.messages import verbatim
from aicprof.profiler.base.own_process import collect_seldom
from aicprof.profiler.cpp.bindings import texts
from aicprof.profiler.cpp.bindings.aclnn import SingleOperators
from aicprof.profiler.cpp.bindings.calls import Calls
from aicprof.profiler.cpp.bindings.device_memory import DeviceMemory
from aicprof.profiler.cpp.bindings.guards import Guards
from aicprof.profiler.cpp.bindings.host import HostBindings
from aicprof.profiler.cpp.bindings.wraps import Wraps
from aicprof.profiler.cpp.job import Job
from aicprof.profiler.cpp.process import child_progress
from aicprof.profiler.cpp.process.dispatch import Dispatcher
from aicprof.profiler.cpp.process.endings import Endings
from aicprof.profiler.cpp.process.global_tables import GlobalTables
from aicprof.profiler.cpp.process.launches import LaunchCalls
from aicprof.profiler.cpp.process.runtime_library import load_runtime, run_program
from aicprof.profiler.cpp.process.session import Session, ThreadState
from aicprof.profiler.cpp.process.stacks import Stacks
from aicprof.profiler.cpp.process.watchdog import RunningCode, watch
from aicprof.profiler.ops.clock import Clock
from aicprof.profiler.recording.recorder import Recorder


def run(job: Job) -> None:
    """It does not return: the program ends the process."""
    session = _new_session(job)
    endings = Endings(session)
    dispatcher = Dispatcher(session, _host_calls(session) | endings.calls(), endings.fail)
    watch(job.timeout_s, session.activity)
    run_program(session.runtime, job, dispatcher)


def _new_session(job: Job) -> Session:
    runtime, thread, stacks = load_runtime(job), ThreadState(), Stacks(job)
    recorder = Recorder(job.chip, lambda: thread.site, job.settings)
    recorder.counts_work = True
    memory = DeviceMemory(
        recorder, Guards(job.guard_file), runtime.aicprof_shadow_allocation, GlobalTables(job).at
    )
    return Session(
        job=job,
        runtime=runtime,
        thread=thread,
        stacks=stacks,
        recorder=recorder,
        memory=memory,
        clock=Clock(recorder),
        wraps=Wraps(stacks.site_at),
        activity=RunningCode(),
    )


def _host_calls(session: Session) -> Calls:
    job, recorder, memory = session.job, session.recorder, session.memory
    launches = LaunchCalls(session)
    return {
        **texts.calls(recorder),
        **HostBindings(recorder, memory).calls(),
        **SingleOperators(recorder, memory, launches.launching, job.operators).calls(),
        "Launch": launches.launch,
        "Argument": lambda index, size: memory.allocate(verbatim(job.argument_names[index]), size),
    }


def main(folder: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    collect_seldom()
    child_progress.report_in(folder)
    job = Job.load(folder)
    with speaking(job.language):
        run(job)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
