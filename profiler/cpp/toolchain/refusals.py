"""The calls of the vendor's reference that aicprof does not have on purpose, each with its reason."""

import re

from aicprof.profiler.base.messages import Message

# A class stands for its members.
_REASONS = {
    r"Conv3D\w*|Conv3d\w*|Conv(Backprop)?(Api|Tiling)\w*": Message(
        "the library of convolutions is not modelled"
    ),
    r"HCCL|Hccl|[GS]etHcclContext|Mc2\w+": Message("it calls other ranks, and only one chip is modelled"),
    r"aclrtc[A-Z]\w+": Message(
        "it compiles a kernel while the program runs. Give that kernel's source to `aicprof run --launch`"
    ),
}


def reason_for(name: str) -> Message | None:
    """Returns why this name of CANN is refused. None if it is not."""
    return next((reason for names, reason in _REASONS.items() if re.fullmatch(names, name)), None)
