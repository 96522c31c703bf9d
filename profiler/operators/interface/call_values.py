"""The values that went into one launch and came out of it."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aicprof.profiler.base.output import write_whole
from aicprof.profiler.operators.interface.call import Operands
from aicprof.profiler.operators.interface.definition import Attribute, OperatorDefinition
from aicprof.profiler.recording.dtypes import Array

Tensors = Array | list[Array]


class CallValues(NamedTuple):
    """`given` has each input, attribute or argument as it was before the launch, or None if it was left out.

    An output that the call does not have is an empty list. `untouched` has the arrays of a kernel with no
    host that it did not write: nothing declares its outputs, so one of those may be meant as an output too.
    """

    given: Mapping[str, object]
    outputs: Mapping[str, Tensors]
    untouched: Mapping[str, Array]

    @classmethod
    def of_operator(
        cls, op: OperatorDefinition, call: Operands, outputs: Mapping[str, list[Array]]
    ) -> "CallValues":
        lists = {parameter.name for parameter in op.parameters if parameter.is_list}

        def unwrapped(tensors: Mapping[str, list[Array]]) -> dict[str, Tensors]:
            return {
                name: members if name in lists or not members else members[0]
                for name, members in tensors.items()
            }

        absent = dict.fromkeys(parameter.name for parameter in op.inputs)
        absent |= dict.fromkeys(attribute.name for attribute in op.attributes_left_out(call.attributes))
        attributes = {
            attribute.name: _python_value(attribute, call.attributes.get(attribute.name))
            for attribute in op.attributes
            if attribute.name not in absent
        }
        return cls({**absent, **unwrapped(call.inputs), **attributes}, unwrapped(outputs), {})

    def output_files(self, folder: Path) -> Iterator[tuple[Path, Array]]:
        """Each tensor of the outputs, with the file to save it in."""
        for name, tensors in self.outputs.items():
            if isinstance(tensors, list):
                for index, tensor in enumerate(tensors):
                    yield folder / f"{name}.{index}.npy", tensor
            else:
                yield folder / f"{name}.npy", tensors


def is_workspace(argument: str) -> bool:
    """Such an array is scratch memory, whose content depends on the tiling."""
    return "workspace" in argument.lower().replace("_", "")


def save_tensor(path: Path, tensor: Array) -> None:
    """The .npy format has no bfloat16, which is saved as its two bytes, and no int4, which becomes int8."""
    content = io.BytesIO()
    np.save(content, tensor.astype(np.int8) if tensor.dtype.name == "int4" else tensor)
    write_whole(path, content.getvalue())


def _python_value(attribute: Attribute, given: object) -> object:
    """The value that the operator gets, as a number, a bool, a text or a list."""
    values = attribute.values(given)
    if attribute.element == "string":
        return values.tobytes().rstrip(b"\0").decode(errors="replace")
    if attribute.is_list:
        return values.tolist()
    return values.item()
