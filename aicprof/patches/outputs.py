"""Runs a kernel for its outputs, and compares those of two runs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from aicprof.profiler.base.messages import Message, listed, sentences
from aicprof.profiler.operators.comparison import Tolerance, difference
from aicprof.profiler.operators.interface.call_values import CallValues, is_workspace
from aicprof.profiler.operators.interface.inputs import tensor_text
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.recording.host.outputs import OutputBuffer
from aicprof.profiler.recording.recorder import Recording
from aicprof.sources.running import Setup
from aicprof.sources.targets import CppProgram, KernelLaunch, OperatorCall

_MOST_NAMED = 6


class Outcome(NamedTuple):
    """One run. `outputs` are compared, and `scratch` are not. Only a call with no main has `values`."""

    recording: Recording
    outputs: Sequence[OutputBuffer]
    scratch: Sequence[OutputBuffer]
    values: CallValues | None


def run_for_outputs(setup: Setup, params: Mapping[str, object]) -> Outcome:
    host, values = setup.host, None
    if isinstance(host, OperatorCall | KernelLaunch):
        recording, values = host.record_with_values(params, setup.chip, setup.settings, setup.timeout_s)
        recording, buffers = setup.checked(recording), [*_outputs_of_call(values)]
    else:
        recording = setup._replace(settings=setup.settings._replace(keeps_outputs=True)).record(params)
        buffers = [*recording.outputs]
    if isinstance(host, CppProgram):  # an operator that it calls has buffers of its own, such as a workspace
        buffers = [buffer for buffer in buffers if buffer.contents]
    outputs: list[OutputBuffer] = []
    scratch: list[OutputBuffer] = []
    for buffer in buffers:
        is_named_so = not isinstance(host, OperatorCall | CppProgram) and is_workspace(buffer.name)
        (scratch if buffer.is_scratch or is_named_so else outputs).append(buffer)
    return Outcome(recording, outputs, scratch, values)


def _outputs_of_call(values: CallValues) -> Iterator[OutputBuffer]:
    for name, tensors in values.outputs.items():
        if isinstance(tensors, list):
            yield from (OutputBuffer(f"{name}[{index}]", [tensor]) for index, tensor in enumerate(tensors))
        else:
            yield OutputBuffer(name, [tensors])


def can_compare(outcome: Outcome) -> bool:
    return bool(outcome.outputs) and all(output.contents for output in outcome.outputs)


def mismatch(original: Outcome, new: Outcome, *, allows_rounding: bool) -> Message | None:
    """How the new outputs differ from the original's, or None if they do not."""
    if _layout(original) != _layout(new):
        return Message("It writes other buffers than the original, or buffers of another size.")
    for expected_output, output in zip(original.outputs, new.outputs, strict=True):
        for expected, actual in zip(expected_output.contents, output.contents, strict=True):
            if expected.tobytes() == actual.tobytes():
                continue
            tolerance = Tolerance.of(expected.dtype, expected) if allows_rounding else Tolerance()
            where = difference(expected_output.name, actual, expected, tolerance)
            if where or not tolerance.relative:
                return sentences(Message("Its outputs are not the original's."), where)
    return None


def _layout(outcome: Outcome) -> list[list[object]]:
    return [[(content.dtype, content.shape) for content in output.contents] for output in outcome.outputs]


def what_was_compared(original: Outcome, patched: Outcome) -> Message:
    """For outputs that were found to match."""
    names = _first_few([*map(_with_shape, original.outputs)])
    if mismatch(original, patched, allows_rounding=False) is None:
        compared = Message("These outputs are the original's, bit for bit: {outputs}.", outputs=names)
    else:
        compared = Message(
            "These outputs match the original's: {outputs}. Sums are made in another order, so a float may "
            "differ by {tolerances} of its value, or of a typical one.",
            outputs=names,
            tolerances=listed(dict.fromkeys(_tolerances(original))),
        )
    scratch_names = _first_few([buffer.name for buffer in original.scratch])
    scratch = Message("Not compared, as it is scratch memory: {names}.", names=scratch_names)
    weak = Message("Each output holds only one value, so this is a weak check: give inputs that vary.")
    is_weak = all(_is_uniform(content) for output in original.outputs for content in output.contents)
    return sentences(compared, scratch if original.scratch else None, weak if is_weak else None)


def _tolerances(outcome: Outcome) -> Iterator[str]:
    for output in outcome.outputs:
        dtype = output.contents[-1].dtype
        if relative := Tolerance.of(dtype, np.ones(1, dtype)).relative:
            yield f"{relative:g} ({dtype.name})"


def _is_uniform(content: Array) -> bool:
    elements = content.reshape(-1)
    return elements.size > 1 and elements[1:].tobytes() == elements[:-1].tobytes()


def _with_shape(output: OutputBuffer) -> Message:
    return Message("{name} ({tensor})", name=output.name, tensor=tensor_text(output.contents[-1]))


def _first_few(names: Sequence[str]) -> Message:
    names = [*dict.fromkeys(names)]
    more = [Message("{count:,} more", count=len(names) - _MOST_NAMED)] if len(names) > _MOST_NAMED else []
    return listed([*names[:_MOST_NAMED], *more])
