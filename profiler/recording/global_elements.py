"""The scalar unit's accesses to global memory: through its cache, past it, and by plain pointers."""

from collections.abc import Iterator

from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form, Operand
from aicprof.profiler.recording.core import Core
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.recording.scalar.run import ScalarRun
from aicprof.profiler.recording.shadows.uncomputed import scalar_access


def touch_element(core: Core, buffer: int, offset: int, data: Array, writes: bool, by_pointer: bool) -> None:
    """Records an access to one element through the cache. `data` are the element's bytes."""
    cache = core.scalar_cache
    if not writes and cache.refetches(buffer, offset):
        core.launch.polling.poll(core, buffer, offset, data)
    if by_pointer:
        _check_computed(core, buffer, offset, len(data), writes)
    line, within = divmod(offset, cache.line_bytes)
    mask = ((1 << len(data)) - 1) << within
    whole_line = (1 << cache.line_bytes) - 1
    accesses = 0 if by_pointer else 1
    while mask:  # a struct may lie in several lines
        touch_line(core, buffer, line, mask & whole_line, writes, accesses)
        line, mask = line + 1, mask >> cache.line_bytes
    if not by_pointer:
        core.scalars().watch_for_polling(buffer, offset, writes)


def touch_line(core: Core, buffer: int, line: int, mask: int, writes: bool, accesses: int) -> None:
    """Records accesses to one line of the cache. `mask` has a bit for each byte of the line.

    `accesses` is 0 for those through a pointer, as they are timed as counted loads and stores.
    """
    cache, coherence = core.scalar_cache, core.launch.coherence
    misses = cache.access(buffer, line, mask, writes)
    if not accesses:
        coherence.is_read_by_pointer(buffer)
    run = core.scalars() if accesses or coherence.is_written(buffer) else _run_aside(core, buffer)
    if misses and accesses:
        run.misses += 1
    for within, size_bytes in _stretches(mask):
        offset = line * cache.line_bytes + within
        run.touch(buffer, 0, offset, size_bytes, writes, accesses)
        accesses = 0  # they are all counted with the first stretch


def bypass_cache(core: Core, buffer: int, offset: int, data: Array, writes: bool) -> None:
    """Records an access past the cache. It takes as long as a miss, and touches only its own bytes."""
    coherence, size_bytes = core.launch.coherence, len(data)
    operand = Operand("", buffer, offset=offset, span=size_bytes, size_bytes=size_bytes)
    if writes:
        form = core.recorder.form_id(core.placed(Form.of(Kind.SCALAR, Pipe.S)))
        core.wrote(None, operand, 0, form)
    else:
        core.launch.polling.poll(core, buffer, offset, data)
        coherence.memory_is_read(core.place, core.scalar_cache.horizon, operand, 0)
    _check_computed(core, buffer, offset, size_bytes, writes)
    core.scalars().touch(buffer, 0, offset, size_bytes, writes)
    core.scalars().misses += 1


def _check_computed(core: Core, buffer: int, offset: int, size_bytes: int, writes: bool) -> None:
    if not core.recorder.computes:
        scalar_access(core.recorder.uncomputed[buffer].settled(), offset, size_bytes, writes)


def _run_aside(core: Core, buffer: int) -> ScalarRun:
    """The run for reads through a pointer, from a buffer that the launch has not written so far.

    Nearly every kernel reads its tiling in that way. Such reads join the program only if the launch turns out
    to write their buffer.
    """
    runs, key = core.launch.reads_aside[buffer], (core.place, len(core.forms))
    if key not in runs:
        runs[key] = ScalarRun(core.site(), core.parent, core.locate)
    return runs[key]


def _stretches(mask: int) -> Iterator[tuple[int, int]]:
    """Where each run of ones starts, and its length."""
    while mask:
        lowest = mask & -mask
        rest = mask & (mask + lowest)  # the carry clears the lowest run
        yield lowest.bit_length() - 1, (mask ^ rest).bit_count()
        mask = rest
