"""The calls by which our C++ tells the user something: notes, hazards and errors.

A text arrives as a template that `AICPROF_TEXT` has put in the catalogue, followed by its fields.
"""

from collections.abc import Callable
from typing import Any, NoReturn

from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.base.messages import Message, restored
from aicprof.profiler.cpp.toolchain.diagnostics import SEE
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.recorder import Recorder


def sent_message(template: str, *fields: tuple[str, str]) -> Message:
    """Each field is a name and its value."""
    return restored(template, "", 1, dict(fields))


def unsupported(feature: Message) -> InputError:
    return InputError(Message("aicprof does not have {feature}: {see}", feature=feature, see=SEE))


def calls(recorder: Recorder) -> dict[str, Callable[..., Any]]:
    """Returns those that both the host and a kernel may make."""
    return {
        "Note": lambda *text: recorder.note(sent_message(*text)),
        "Fault": _fault,
        "Assertion": _assertion,
        "Unsupported": _unsupported,
        "Refuse": _refuse,
        "TilingSizeDiffers": lambda *sizes: recorder.note(_note_on_tiling_size(*sizes)),
    }


def hazard(kind: str, message: str, advice: str, page: str) -> None:
    current_core().report(kind, sent_message(message), sent_message(advice), page)


def _note_on_tiling_size(struct_bytes: int, given_bytes: int) -> Message:
    """Raises if the recorded tiling is too short. A longer one is usual, as dumps take more bytes."""
    if given_bytes < struct_bytes:
        raise InputError(
            Message(
                "the recorded tiling has {given_bytes} B, and the struct that the kernel reads here has "
                "{struct_bytes} B: give a tiling of this operator, version and key",
                given_bytes=given_bytes,
                struct_bytes=struct_bytes,
            )
        )
    return Message(
        "The recorded tiling has {given_bytes} B, and the kernel reads a struct of {struct_bytes} B from it. "
        "A dump may have more bytes at its end, but the tiling of another version would be misread.",
        given_bytes=given_bytes,
        struct_bytes=struct_bytes,
    )


def _fault(template: str, *fields: tuple[str, str]) -> NoReturn:
    raise KernelError(sent_message(template, *fields))


def _assertion(condition: str) -> NoReturn:
    raise KernelError(Message("the assertion `{condition}` failed", condition=condition))


def _unsupported(template: str, *fields: tuple[str, str]) -> NoReturn:
    raise unsupported(sent_message(template, *fields))


def _refuse(template: str, *fields: tuple[str, str]) -> NoReturn:
    raise InputError(sent_message(template, *fields))
