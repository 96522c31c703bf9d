"""`@kernel`, and its launch."""

import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any, overload

from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.base.messages import Message, verbatim
from aicprof.profiler.base.unfolding import is_unfolded
from aicprof.profiler.python.arguments import on_device, own_copy
from aicprof.profiler.python.host_calls import Handle, number_of
from aicprof.profiler.python.locations import release_frames
from aicprof.profiler.python.repeating import CallRepeater, RestorableStore
from aicprof.profiler.python.session import current_recorder
from aicprof.profiler.recording.core import Core, running
from aicprof.profiler.recording.launching import MAX_BLOCKS, MIXES, Mix, record_launch
from aicprof.profiler.recording.recorder import Recorder
from aicprof.profiler.recording.state.store import StateStore
from aicprof.profiler.recording.tensors import expect_between

Function = Callable[..., None]


class KernelFunction:
    """`kernel[blocks](*args)` or `kernel[blocks, stream](*args)` launches it. An array is a `GlobalTensor`.

    Launched outside a profiled run, it only computes its results.
    """

    def __init__(self, function: Function, mix: Mix | None) -> None:
        if mix is not None and mix not in MIXES:
            raise KernelError(
                Message(
                    "mix is {mix}: give the Cube and Vector cores of a block as one of {known}",
                    mix=mix,
                    known=MIXES,
                )
            )
        self._function, self._mix = function, mix
        functools.update_wrapper(self, function)

    def __call__(self, *args: object, **kwargs: object) -> None:
        name = self._function.__name__
        raise KernelError(
            Message("a launch needs its number of blocks: call {kernel}[blocks](...)", kernel=name)
        )

    def __getitem__(self, configuration: int | tuple[int, Handle | None]) -> Function:
        blocks, stream = configuration if isinstance(configuration, tuple) else (configuration, None)
        expect_between(1, MAX_BLOCKS, blocks=blocks)
        return lambda *args, **kwargs: self._launch(int(blocks), number_of(stream), args, kwargs)

    def _launch(self, blocks: int, stream: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if threading.get_ident() in running.kernel_threads:
            raise KernelError(
                Message("a kernel cannot launch another: call a plain function, or launch from main")
            )
        recorder = current_recorder()
        recorder.host.stream(stream)
        kernel_name, location = self._function.__name__, recorder.locate()
        signature = inspect.signature(self._function)
        given = signature.bind(*args, **kwargs).arguments
        shadowed_before = set(recorder.unwritten.shadows)
        arguments = {name: on_device(recorder, name, value) for name, value in given.items()}

        repeaters: dict[Core, CallRepeater] = {}
        new_store = StateStore if is_unfolded() else RestorableStore

        def body(core: Core) -> None:
            own_arguments = {name: own_copy(value) for name, value in arguments.items()}
            bound = inspect.BoundArguments(signature, own_arguments)
            running.kernel_threads.add(threading.get_ident())
            if new_store is StateStore:
                self._function(*bound.args, **bound.kwargs)
                return
            if core not in repeaters:
                repeaters[core] = CallRepeater(core)
            with repeaters[core].in_block():
                self._function(*bound.args, **bound.kwargs)

        with running.launch_lock, recorder.noting_failure(kernel_name, location):
            try:
                record_launch(recorder, kernel_name, location, blocks, self._mix, body, new_store=new_store)
            except (KernelError, InputError):
                raise
            except Exception as error:
                raise KernelError(verbatim(f"{type(error).__name__}: {error}")) from error
            finally:
                running.kernel_threads.clear()
                release_frames()
            recorder.queue_launch("aclrtLaunchKernel", stream)
            _return_arrays_to_host(recorder, shadowed_before)


def _return_arrays_to_host(recorder: Recorder, shadowed_before: set[int]) -> None:
    """Reports unwritten values in numpy arrays, which the host sees with no copy back.

    Such an array has a shadow only if the last launch stored an unwritten value in it.
    """
    for buffer in sorted(recorder.unwritten.shadows.keys() - shadowed_before):
        recorder.host_takes(buffer, 0, len(recorder.memory[buffer]), is_copy=False)
        del recorder.unwritten.shadows[buffer]


@overload
def kernel(function: Function) -> KernelFunction: ...
@overload
def kernel(*, mix: Mix) -> Callable[[Function], KernelFunction]: ...
def kernel(
    function: Function | None = None, *, mix: Mix | None = None
) -> KernelFunction | Callable[[Function], KernelFunction]:
    """Marks a function as a kernel. It runs on the kind of core that its instructions need.

    With `mix=(1, 2)`, as `__mix__(1, 2)`, each block runs it on one Cube core and two Vector cores.
    """
    if function is None:
        return functools.partial(KernelFunction, mix=mix)
    return KernelFunction(function, mix)
