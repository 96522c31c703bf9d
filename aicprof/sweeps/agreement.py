"""Fails the trials of a Triton kernel whose outputs differ from the others'.

Such a kernel has no host that checks it. With too small a grid or block, it leaves a part of its work out,
and is the fastest. Most trials may do so, so it is not the majority that is taken as right, but the trial
that reaches the most of its arrays.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.quantities import duration
from aicprof.analyzers.tuning import Trial, Tuning, spelt
from aicprof.profiler.base import progress
from aicprof.profiler.base.messages import Message, listed
from aicprof.profiler.model.program import Program
from aicprof.profiler.model.traffic import traffic_of
from aicprof.profiler.operators.comparison import Tolerance, difference
from aicprof.profiler.operators.interface.call_values import CallValues, is_workspace
from aicprof.profiler.recording.dtypes import Array

Outputs = Mapping[str, Array]


class TrialWork(NamedTuple):
    """What a trial sends back in place of its outputs, which may be large.

    `reached_bytes` are the distinct bytes of its arrays that it loads or stores.
    """

    digest: str
    reached_bytes: int

    @classmethod
    def of(cls, program: Program, values: CallValues) -> "TrialWork":
        digest = hashlib.sha256()
        for name, output in outputs_of(values).items():
            digest.update(f"{name} {output.dtype} {output.shape}".encode())
            digest.update(output.tobytes())
        traffic = traffic_of(program, program.blocks)
        names = {buffer: program.buffers[buffer].name.partition(" ")[0] for buffer in traffic}
        own = [buffer for buffer, name in names.items() if name in values.given and not is_workspace(name)]
        return cls(digest.hexdigest(), sum(traffic[buffer].distinct_bytes for buffer in own))


def outputs_of(values: CallValues) -> Outputs:
    return {name: np.asarray(output) for name, output in values.outputs.items() if not is_workspace(name)}


@dataclass(eq=False)
class _Group:
    """Trials whose outputs match, by their places. The first reaches the most."""

    places: list[int]
    outputs: Outputs


def wrong_outputs(
    trials: Sequence[Trial], work: Mapping[int, TrialWork], run_again: Callable[[Trial], Outputs]
) -> dict[int, Message]:
    """Why trials fail. `work` has those of one shape that ran, and both are by their places in `trials`."""
    same_bits: dict[str, list[int]] = {}
    for place in sorted(work, key=lambda place: -work[place].reached_bytes):
        same_bits.setdefault(work[place].digest, []).append(place)
    if len(same_bits) < 2:
        return {}
    most_bytes = max(done.reached_bytes for done in work.values())
    fullest: list[_Group] = []
    lesser: list[tuple[list[int], list[Message]]] = []  # with how they differ from each of the fullest
    for places in progress.through(same_bits.values(), len(same_bits), Message("comparing outputs")):
        outputs = run_again(trials[places[0]])
        differences = [_difference(outputs, group.outputs) for group in fullest]
        if None in differences:
            fullest[differences.index(None)].places += places
        elif work[places[0]].reached_bytes == most_bytes:
            fullest.append(_Group(places, outputs))
        else:
            lesser.append((places, [*filter(None, differences)]))
    right = max(fullest, key=lambda group: len(group.places))
    reasons: dict[int, Message] = {}
    for places, to_fullest in lesser:
        where = to_fullest[fullest.index(right)]
        for place in places:
            reasons[place] = _does_less(
                trials[place], trials[right.places[0]], work[place], most_bytes, where
            )
    rivals = [group for group in fullest if group is not right]
    for group in rivals:
        reasons |= _differing(trials, group, right)
    if equal := next((group for group in rivals if len(group.places) == len(right.places)), None):
        reasons |= _differing(trials, right, equal)  # nothing tells which is right
    return reasons


def less_work(trials: Sequence[Trial], work: Mapping[int, TrialWork]) -> dict[int, Message]:
    """As `wrong_outputs`, for a sweep that computes no outputs."""
    fullest = max(work, key=lambda place: work[place].reached_bytes)
    return {
        place: Message(
            "It takes {time}, but reaches {size:,} B of its arrays, and {other} reaches {most:,} B.",
            time=duration(trials[place].duration_us or 0),
            size=done.reached_bytes,
            other=spelt(trials[fullest].params),
            most=work[fullest].reached_bytes,
        )
        for place, done in work.items()
        if done.reached_bytes < work[fullest].reached_bytes
    }


def what_was_checked(tuning: Tuning, computes: bool) -> Message | None:
    ranked = [[trial for trial in trials if not trial.error] for trials in tuning.by_shape.values()]
    if not any(ranked):
        return None
    if not computes:
        return Message("With --no-data, no outputs were compared.")
    if alone := [spelt(trials[0].params) for trials in ranked if len(trials) == 1]:
        return Message(
            "No other trial confirms the outputs of {settings}: check them with `aicprof run --reference`.",
            settings=listed(alone),
        )
    return Message("The outputs of the trials that did not fail match each other.")


def _difference(outputs: Outputs, expected: Outputs) -> Message | None:
    """Another block adds numbers in another order, so floats get the tolerance of their type."""
    if odd := outputs.keys() ^ expected.keys():
        return Message("Only one of the two writes `{name}`.", name=min(odd))
    for name, wanted in expected.items():
        if (outputs[name].dtype, outputs[name].shape) != (wanted.dtype, wanted.shape):
            return Message("`{name}` has another type or shape: give such values with --for.", name=name)
        if where := difference(name, outputs[name], wanted, Tolerance.of(wanted.dtype, wanted)):
            return where
    return None


def _does_less(trial: Trial, right: Trial, work: TrialWork, most_bytes: int, where: Message) -> Message:
    return Message(
        "Its outputs differ from those of {other}, as it does less work in its {time}: it reaches {size:,} B "
        "of the arrays, and not {most:,} B. Its grid or its block may be too small.\n{difference}",
        other=spelt(right.params),
        time=duration(trial.duration_us or 0),
        size=work.reached_bytes,
        most=most_bytes,
        difference=where,
    )


def _differing(trials: Sequence[Trial], group: _Group, other: _Group) -> dict[int, Message]:
    where = _difference(group.outputs, other.outputs) or _difference(other.outputs, group.outputs)
    return {
        place: Message(
            "It takes {time}, but its outputs differ from those of {other}. {difference}",
            time=duration(trials[place].duration_us or 0),
            other=spelt(trials[other.places[0]].params),
            difference=where,
        )
        for place in group.places
    }
