"""Says what an operator takes, with a command to try."""

import shlex

import numpy as np

from aicprof.profiler.cpp.bindings.data_types import numpy_type
from aicprof.profiler.operators.choices import combinations, described
from aicprof.profiler.operators.definition import Attribute, OperatorDefinition, Option, Parameter

_MOST_ROWS = 12
_EXAMPLES = {"int": "1", "float": "1.0", "bool": "false", "string": "TEXT"}


def usage(op: OperatorDefinition, command: list[str]) -> str:
    names = [each.name for each in op.parameters if each.types]
    rows = described(op, names)
    lines = [
        f"Inputs: {', '.join(map(_tensor, op.inputs)) or 'none'}",
        f"Outputs: {', '.join(map(_tensor, op.outputs)) or 'none'}",
        f"Attributes: {', '.join(map(_attribute, op.attributes)) or 'none'}",
        f"Types of {', '.join(names)}:",
        *(f"  {each}" for each in rows[:_MOST_ROWS]),
        *[f"  and {len(rows) - _MOST_ROWS} more"] * (len(rows) > _MOST_ROWS),
    ]
    if first := next((row for row in combinations(op) if all(row.values())), None):
        for each in (each for each in op.inputs if each.option is not Option.OPTIONAL):
            kinds = first.get(each.name) or first[each.type_of]
            shape = "64x1024" if each.form == "tensor" else "1"
            command = [*command, "--input", f"{each.name}={numpy_type(kinds[0].type)}:{shape}"]
        for attribute in (each for each in op.attributes if each.option is Option.REQUIRED):
            command = [*command, "--attr", f"{attribute.name}={_EXAMPLES[attribute.kind.split()[-1]]}"]
        lines += ["Try this, with the shapes that you need:", f"  {shlex.join(command)}"]
    return "\n".join(lines)


def _tensor(parameter: Parameter) -> str:
    return parameter.name + {Option.OPTIONAL: " (optional)", Option.DYNAMIC: " (a list)"}.get(
        parameter.option, ""
    )


def _attribute(attribute: Attribute) -> str:
    if attribute.option is Option.REQUIRED:
        return f"{attribute.name} ({attribute.kind})"
    values = attribute.values(None)
    shown = (
        values.tobytes().decode(errors="replace")
        if values.dtype == np.uint8
        else ",".join(map(str, values)).lower()
    )
    return f"{attribute.name} ({attribute.kind}, by default {shown or 'empty'})"
