"""`CheckLocalMemoryIA`: registers that make the chip stop a kernel when it touches a part of UB."""

from collections.abc import Sequence
from typing import NamedTuple

from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import BLOCK_BYTES, Memory, Pipe
from aicprof.profiler.model.program import Form, Operand
from aicprof.profiler.recording.core import Core
from aicprof.profiler.recording.sites import Site
from aicprof.profiler.recording.tensors import expect_between

_REGISTERS = 4
_LAST_BLOCK = 65535
_UNITS = ((Pipe.S,), (Pipe.V,), (Pipe.MTE2, Pipe.MTE3))


class _Watch(NamedTuple):
    """It covers the instructions from `first` on."""

    site: Site
    first: int
    addresses: range
    readers: set[Pipe]
    writers: set[Pipe]


class Watches:
    """The instructions under a watch are looked at when it ends, so that no call has to ask for one."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._watches: dict[int, _Watch] = {}

    def set_register(
        self, number: int, is_on: bool, start: int, end: int, reads: Sequence[bool], writes: Sequence[bool]
    ) -> None:
        """`reads` and `writes` say which of the scalar unit, the Vector unit and the copies are watched."""
        core = self._core
        expect_between(0, _REGISTERS - 1, enable_bit=number)
        expect_between(0, _LAST_BLOCK, start_addr=start, end_addr=end)
        core.end_scalar_run()
        if number in self._watches:
            self._check(self._watches.pop(number))
        if is_on:
            addresses = range((start + 1) * BLOCK_BYTES, (end + 1) * BLOCK_BYTES)
            self._watches[number] = _Watch(
                core.site(), len(core.forms), addresses, _pipes(reads), _pipes(writes)
            )

    def end_block(self) -> None:
        while self._watches:
            _, watch = self._watches.popitem()
            self._core.end_scalar_run()
            self._check(watch)
            message = Message("This check is still on when the block ends.")
            advice = Message("Call CheckLocalMemoryIA again, with isEnable false.")
            self._core.report("discouraged", message, advice, "CheckLocalMemoryIA", watch.site)

    def _check(self, watch: _Watch) -> None:
        core = self._core
        for index in dict.fromkeys(core.forms[watch.first :]):
            form = core.recorder.form_at(index)
            if any(self._trips(watch, form, operand) for operand in form.operands):
                message = Message(
                    "{call} touches the part of UB that {location} watches. The chip stops the kernel there.",
                    call=form.call,
                    location=watch.site.location,
                )
                advice = Message("Check its address and its count.")
                at = core.recorder.site_of(index)
                core.report("watched-access", message, advice, "CheckLocalMemoryIA", at, watch.site)

    def _trips(self, watch: _Watch, form: Form, operand: Operand) -> bool:
        buffer = self._core.recorder.buffers[operand.buffer]
        is_read, is_written = (
            operand.reads and form.pipe in watch.readers,
            operand.writes and form.pipe in watch.writers,
        )
        if buffer.memory is not Memory.UB or not (is_read or is_written):
            return False
        starts, ends = (buffer.address_of(operand) + edges for edges in operand.ranges())
        return bool(((starts < watch.addresses.stop) & (ends > watch.addresses.start)).any())


def _pipes(chosen: Sequence[bool]) -> set[Pipe]:
    return {pipe for unit, is_chosen in zip(_UNITS, chosen, strict=True) if is_chosen for pipe in unit}
