"""Marks the calls that the Python front end may repeat without running them (python/repeating.py).

Such a call waits for no other core, has at most one global tensor, and records no scalar work.
"""

import functools
from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar, cast

from aicprof.profiler.recording.core import running

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _OfOneBlock(Protocol):
    """Each block makes such an object anew. Those with the same `identity` behave alike."""

    identity: Hashable


def repeatable(function: _Function) -> _Function:
    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        core = running.core
        if core is None or core.repeater is None:
            return function(*args, **keywords)
        return core.repeater.call(function, None, None, args, keywords)

    return cast(_Function, call)


def repeatable_method(method: _Function) -> _Function:
    """For an object that each block makes anew."""

    @functools.wraps(method)
    def call(owner: _OfOneBlock, *args: Any, **keywords: Any) -> Any:
        core = running.core
        if core is None or core.repeater is None:
            return method(owner, *args, **keywords)
        return core.repeater.call(method, owner, owner.identity, args, keywords)

    return cast(_Function, call)
