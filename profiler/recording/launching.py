"""Runs a kernel's code once for each core of each block, whichever language it is written in."""

import functools
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.spelling import Spelt
from aicprof.profiler.model.cross_core import Member
from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.model.program import Block, Launch
from aicprof.profiler.recording.core import Core, running
from aicprof.profiler.recording.global_writes import GlobalWrites
from aicprof.profiler.recording.launch_state import Launching
from aicprof.profiler.recording.modes import ModesLeft
from aicprof.profiler.recording.polling import Polling
from aicprof.profiler.recording.recorder import Insertion, Recorder
from aicprof.profiler.recording.reporting import Reporter
from aicprof.profiler.recording.rewrites import RewriteWatch
from aicprof.profiler.recording.scalar.coherence import Coherence
from aicprof.profiler.recording.state.store import StateStore
from aicprof.profiler.recording.turns import Turns

MAX_BLOCKS = 65535
MIXES = ((1, 2), (1, 1), (1, 0), (0, 1))
_VECTOR_ONLY = (0, 1)

Mix = tuple[int, int]  # the Cube and Vector cores of a block


def record_launch(
    recorder: Recorder,
    name: str,
    location: Location,
    count: int,
    mix: Mix | None,
    body: Callable[[Core], None],
    lenient: bool = False,
    unscheduled: bool = False,
    earlier: Core | None = None,
    new_store: Callable[[], StateStore] = StateStore,
) -> Core | None:
    """Runs `body` for each core of `count` blocks, and adds the launch to the recorder.

    Returns a core whose plans can serve the next launch of this kernel, as `earlier`, or else None.
    `lenient`, `unscheduled` and `new_store` are as in `Launching`.
    """
    mixed = mix is not None and all(mix)
    if mixed and recorder.chip.architecture.shares_cores:
        raise KernelError(
            Message(
                "on {chip} Cube and Vector share a core: leave {mix} out, and use both in one block",
                chip=recorder.chip.name,
                mix=Spelt("mix", "__mix__"),
            )
        )
    members = _members(count, mix or _VECTOR_ONLY)
    first_kind, _ = members[0]
    blocks: dict[int, Block] = {}  # by place
    modes_left: ModesLeft = {}
    cores_of_threads: list[dict[CoreKind, Core]] = []  # a thread's blocks share their plans and memories

    def record_blocks() -> None:
        cores: dict[CoreKind, Core] = {}
        cores_of_threads.append(cores)
        if earlier and len(cores_of_threads) == 1:
            earlier.launch = launch
            cores[first_kind] = earlier
        while (place := launch.turns.next_block()) is not None:
            kind, index = members[place]
            if kind not in cores:
                cores[kind] = Core(launch, kind if mixed else None)
            core = running.core = cores[kind]
            core.begin_block(place, index)
            recorder.blocks_recorded = name, len(blocks), len(members)
            with np.errstate(all="ignore"):  # the chip gives infinity and NaN in silence
                body(core)
            blocks[place] = core.end_block()
            core.registers.check_left(core.report)
            modes_left.update(core.modes_left(blocks[place].kind))

    report, writes = Reporter(recorder, name), GlobalWrites()
    launch = Launching(
        recorder=recorder,
        report=report,
        writes=writes,
        coherence=Coherence(recorder.chip.scalar.cache_line_bytes, writes, report, recorder.site_of),
        polling=Polling(writes),
        new_store=new_store,
        block_count=count,
        mix=mix,
        turns=Turns(members, record_blocks),
        kind=first_kind if mix else None,
        lenient=lenient,
        unscheduled=unscheduled,
        rewrites=RewriteWatch(recorder.memory, writes) if recorder.computes else None,
    )
    try:
        launch.turns.run()
    finally:
        running.core = None
    recorder.modes_left = {key: left for key, left in (recorder.modes_left | modes_left).items() if left}
    _hand_to_recorder(launch, name, location, [blocks[place] for place in range(len(members))])

    # Making a plan can decide the launch's kind of core, and using one again would not.
    kept_declared_kind = bool(mix) and not mixed and launch.kind is first_kind
    return cores_of_threads[0][first_kind] if kept_declared_kind else None


def _hand_to_recorder(launch: Launching, name: str, location: Location, blocks: list[Block]) -> None:
    """Adds a launch whose blocks have all ended, with what is known only then."""
    recorder, coherence = launch.recorder, launch.coherence
    if not launch.mixed:
        kind = CoreKind.VECTOR if launch.kind is None else launch.kind
        blocks = [replace(block, kind=kind) for block in blocks]
    products = tuple(replace(product, tiles=tiles) for product, tiles in launch.products.items())
    recorder.launches.append(Launch(name, location, tuple(blocks), products))
    if launch.rewrites:
        recorder.rewrites += [blocks[place].start + write for place, write in launch.rewrites.found()]
    recorder.polls += [
        (blocks[wait.reader].start + wait.poll, blocks[wait.writer].start + wait.write)
        for wait in launch.polling.waits
    ]
    coherence.end_launch(has_several_cores=recorder.chip.cores.vector > 1)
    reads_of_written_buffers = [
        Insertion(place, instruction, run.form())
        for buffer, runs in launch.reads_aside.items()
        if coherence.is_written(buffer)
        for (place, instruction), run in runs.items()
    ]
    if reads_of_written_buffers:
        recorder.insert(reads_of_written_buffers)


@functools.lru_cache(1)
def _members(count: int, mix: Mix) -> list[Member]:
    """The cores of each block in turn."""
    return [
        (kind, block * mix[kind] + sub_block)
        for block in range(count)
        for kind in CoreKind
        for sub_block in range(mix[kind])
    ]
