"""All the calls of a kernel that need no state of the session."""

from aicprof.profiler.cpp.bindings.calls import (
    Calls,
    copies,
    cube,
    instruments,
    intrinsics,
    library,
    sync,
    vector,
)

IN_A_KERNEL: Calls = {
    **vector.CALLS,
    **library.CALLS,
    **copies.CALLS,
    **cube.CALLS,
    **sync.CALLS,
    **instruments.CALLS,
    **intrinsics.CALLS,
}
