"""Copies from the host that run beside the launches."""

from dataclasses import dataclass, replace

from msgspec import structs

from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.change import Change, ChangeAtLine
from aicprof.profiler.edits.editor import CannotSimulateError, Editor
from aicprof.profiler.model.program import Call


@dataclass(frozen=True)
class CopyOnOwnStream(ChangeAtLine):
    """Each copy to the device that is queued behind a launch goes to a new stream, and is waited for.

    The change as made has the line of the first such copy.
    """

    def apply(self, editor: Editor) -> Change:
        own_stream = max((call.stream for call in editor.calls), default=0) + 1
        event = max((call.event for call in editor.calls), default=0) + 1
        launching, calls, moved = set[int](), list[Call](), list[Call]()
        for call in editor.calls:
            if call.kind == "launch":
                launching.add(call.stream)
            if call.kind != "queued copy" or call.path != "to device" or call.stream not in launching:
                calls.append(call)
                continue
            moved.append(call)
            calls += [
                structs.replace(call, stream=own_stream),
                Call("aclrtRecordEvent", call.location, "record", own_stream, event),
                Call("aclrtStreamWaitEvent", call.location, "wait", call.stream, event),
            ]
        if not moved:
            raise CannotSimulateError(Message("no copy to the device is queued behind a launch"))
        editor.calls = calls
        return replace(self, location=moved[0].location)

    @property
    def words(self) -> Message:
        return Message(
            "Queue these copies on a stream of their own, and let the stream of the launches wait for each "
            "with an event. That works unless a copy overwrites data that an earlier launch still uses."
        )
