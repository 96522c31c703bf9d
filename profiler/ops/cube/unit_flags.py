"""With a unit flag, `Mmad` and `Fixpipe` hand L0C to each other, with no flag of the kernel's.

Each piece of L0C has a bit. `Mmad` waits until it is clear, and `Fixpipe` until it is set. With a `unit_flag`
of 3, an instruction flips the bit once it has done with that piece. A hand-over is recorded as a flag between
the two pipes, and timing/unit_flags.py lets the instructions at its two ends overlap.
"""

import contextlib
import functools
from collections.abc import Iterator

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.spelling import field_name
from aicprof.profiler.model.hardware import EVENT_IDS, FRACTAL_ROWS, HardEvent, Pipe, ceil_div
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Flag, Form
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.issuing import issue
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.state.cube_registers import HandOver

_KEEP, _HAND_OVER = 2, 3  # the values of `unit_flag` that turn it on
_ROW_BYTES = FRACTAL_ROWS * 4
_RESULT_FRACTAL_BYTES = FRACTAL_ROWS * _ROW_BYTES
_TIMING_NOTE = Message(
    "With a unit flag, Mmad and Fixpipe overlap as if both went through L0C in the same order."
)


@functools.lru_cache(1024)
def fractals_of(address: int, m: int, n: int, column_rows: int) -> int:
    """A bit for each fractal of L0C that an m × n matrix touches. A column of fractals has `column_rows`."""
    fractals = 0
    for column in range(ceil_div(n, FRACTAL_ROWS) if m else 0):
        start = address + column * column_rows * _ROW_BYTES
        first, end = start // _RESULT_FRACTAL_BYTES, ceil_div(start + m * _ROW_BYTES, _RESULT_FRACTAL_BYTES)
        fractals |= (1 << end) - (1 << first)
    return fractals


@contextlib.contextmanager
def holding(pipe: Pipe, fractals: int, unit_flag: int) -> Iterator[None]:
    """Surrounds an instruction of M or FIX: waits for these fractals before it, and may hand them over."""
    if unit_flag not in (_KEEP, _HAND_OVER):
        raise KernelError(
            Message("{field} is {value}: give 0, 2 or 3", field=field_name("unit_flag"), value=unit_flag)
        )
    core = current_core()
    registers = core.registers.cube
    if pipe is Pipe.M:
        takes, gives, blocked = HardEvent.FIX_M, HardEvent.M_FIX, fractals & registers.ready_fractals
    else:
        takes, gives, blocked = HardEvent.M_FIX, HardEvent.FIX_M, fractals & ~registers.ready_fractals
    if blocked:
        _report_hang(pipe, in_part=blocked != fractals)
    _take(takes, fractals)
    yield
    if unit_flag == _HAND_OVER and fractals:
        if pipe is Pipe.M:
            registers.ready_fractals |= fractals
        else:
            registers.ready_fractals &= ~fractals
        registers.hand_overs += (HandOver(gives, fractals),)
        issue(_flag, Kind.SET_FLAG, gives, fractals)
        if not core.parent:
            core.recorder.note(_TIMING_NOTE)


def clear() -> None:
    """Frees all of L0C for `Mmad`, as `SetFixPipeConfig` can."""
    registers = current_core().registers.cube
    _take(HardEvent.M_FIX, registers.ready_fractals)
    registers.ready_fractals = 0


def _take(event: HardEvent, fractals: int) -> None:
    """Waits for each hand-over of these fractals. Later steps of the same pipe then come after it too."""
    registers, pending = current_core().registers.cube, list[HandOver]()
    for hand_over in registers.hand_overs:
        if hand_over.event == event and hand_over.fractals & fractals:
            issue(_flag, Kind.WAIT_FLAG, event, hand_over.fractals)
        else:
            pending.append(hand_over)
    registers.hand_overs = tuple(pending)


def _flag(kind: Kind, event: str, fractals: int) -> Plan:
    """The id comes from the first fractal, and is one that no kernel can be using."""
    source, target = (Pipe[name] for name in event.split("_"))
    flag = Flag(source, target, EVENT_IDS + (fractals & -fractals).bit_length(), in_pieces=True)
    return Plan(Form.of(kind, source if kind is Kind.SET_FLAG else target, flag=flag))


def _report_hang(waiter: Pipe, in_part: bool) -> None:
    if waiter is Pipe.FIX:
        message = Message(
            "With its unit flag, this Fixpipe waits for L0C, which no Mmad has handed over. "
            "It hangs on the chip."
        )
        advice = Message("Give the last Mmad on those bytes a unitFlag of 3.")
    else:
        message = Message(
            "With its unit flag, this Mmad waits for L0C, which no Fixpipe has handed back. "
            "It hangs on the chip."
        )
        advice = Message("Give the last Fixpipe on those bytes a unitFlag of 3.")
    if in_part:
        advice = Message("Give Mmad and Fixpipe the same fractals, with a unitFlag of 3 on the last of each.")
    current_core().report("invalid-sync", message, advice, "UnitFlag")
