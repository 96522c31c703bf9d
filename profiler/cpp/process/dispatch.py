"""Takes each call of the program to its binding.

A call comes as a message, with one number beside it for what differs on every pass, such as a global address.
Each distinct message is read once. After that, the call is a look-up, unless C++ repeats it (recall/).
"""

import functools
import threading
from collections.abc import Callable
from typing import Any, NoReturn

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.bindings import wire
from aicprof.profiler.cpp.bindings.calls import Calls
from aicprof.profiler.cpp.bindings.work import read_work
from aicprof.profiler.cpp.process.recall.learning import KnownCall, Recaller
from aicprof.profiler.cpp.process.recall.repeatable import REPEATABLE
from aicprof.profiler.cpp.process.session import Caller, Session
from aicprof.profiler.model.scalar_work import ScalarWork
from aicprof.profiler.recording.core import Core, current_core
from aicprof.profiler.recording.sites import Site

# These take the number beside the message as their first argument.
_TAKE_BESIDE = (
    "Launch",
    "Ask",
    "AwaitAnswer",
    "Touch",
    "TouchMore",
    "TouchGlobal",
    "TouchGlobalMore",
    "IsGlobal",
    "ReadUnwritten",
    "BypassCache",
    "InvalidateCache",
)
_MOST_KNOWN = 50_000  # messages; a kernel whose scalars differ on every call would fill memory with them


class Dispatcher:
    """No exception may unwind through the user's frames, so each goes to `fail`, which ends the process."""

    def __init__(self, session: Session, host_calls: Calls, fail: Callable[[Exception], NoReturn]) -> None:
        self._thread, self._stacks = session.thread, session.stacks
        self._recorder, self._memory, self._fail = session.recorder, session.memory, fail
        self._host = Caller(host_calls, {})
        self._host_lock = threading.RLock()  # the program may have threads of its own
        self._known_site = functools.lru_cache(_MOST_KNOWN)(self._read_site)
        self._known_work = functools.lru_cache(_MOST_KNOWN)(self._read_work)

    def call(self, message: bytes, beside: int) -> int:
        """Returns the reply to the call."""
        thread = self._thread
        try:
            caller = thread.core or self._host
            if recaller := caller.recaller:
                recaller.catch_up()
            known = caller.known.get(message) or self._read(caller, message)
            if known.site:
                thread.site = known.site
            if recaller:
                return recaller.answer(known, beside)
            if caller is not self._host:
                return known.run(beside) or 0
            with self._host_lock:
                return known.run(beside) or 0
        except Exception as error:
            self._fail(error)

    def end_scalar_run(self, transition: int) -> bool:
        """This and `act` are for a call that C++ repeats. See `Recaller`."""
        try:
            return self._recaller().end_scalar_run(transition)
        except Exception as error:
            self._fail(error)

    def act(self, transition: int, index: int, instruction: int, offset: int) -> bool:
        try:
            return self._recaller().act(transition, index, instruction, offset)
        except Exception as error:
            self._fail(error)

    def _recaller(self) -> Recaller:
        caller = self._thread.core
        assert caller is not None
        assert caller.recaller is not None
        return caller.recaller

    def _read(self, caller: Caller, message: bytes) -> KnownCall:
        sent, site = wire.decode_call(message), None
        if sent.file or sent.line < 0:
            addresses, launch = tuple(sent.return_addresses), self._stacks.launch_location
            site = self._thread.site = self._known_site(sent.file, sent.line, addresses, sent.name, launch)
        if sent.name not in caller.calls:
            current_core()  # it raises its own error if the host makes a kernel's call
            raise KernelError(Message("{call} is a host function: a kernel cannot call it", call=sent.name))
        arguments = [wire.read_argument(argument) for argument in sent.arguments]
        if len(caller.known) == _MOST_KNOWN:
            caller.known.clear()
        run = self._bound(sent.name, caller.calls[sent.name], arguments)
        if sent.work:
            work = self._known_work(tuple(sent.work), self._stacks.launch_location)
            run = _after_work(current_core(), self._recorder.work_id(work), run)
        is_repeatable = site is not None and sent.name in REPEATABLE
        has_address = any(isinstance(argument, wire.Global) for argument in arguments)
        known = caller.known[message] = KnownCall(message, site, run, is_repeatable, has_address)
        return known

    def _read_site(
        self, file: str, line: int, addresses: tuple[int, ...], call: str, _launch: Location
    ) -> Site:
        """The launch is a part of this cache's key and of the next one's, as the lines depend on it."""
        return self._stacks.site(file, line, addresses, call)

    def _read_work(self, sent: tuple[int, ...], _launch: Location) -> ScalarWork:
        return read_work(sent, self._stacks.lines)

    def _bound(self, name: str, function: Callable[..., Any], arguments: list[Any]) -> Callable[[int], Any]:
        """Returns the call as a function of the number beside its message."""
        if name in _TAKE_BESIDE:
            return lambda beside: function(beside, *arguments)
        places = [place for place, argument in enumerate(arguments) if isinstance(argument, wire.Global)]
        if not places:
            return lambda _: function(*arguments)
        place, tensor_at = places[0], self._memory.tensor
        before, after = arguments[:place], arguments[place + 1 :]
        dtype, bypasses_l2 = arguments[place].dtype, arguments[place].bypasses_l2
        return lambda address: function(*before, tensor_at(address, dtype, bypasses_l2), *after)


def _after_work(core: Core, work_id: int, run: Callable[[int], Any]) -> Callable[[int], Any]:
    """Returns the call, which then first records the scalar work that leads to it."""

    def call(beside: int) -> Any:
        core.add_work(work_id)
        return run(beside)

    return call
