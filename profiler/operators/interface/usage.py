"""Says what an operator takes, with a command to try."""

import shlex
from collections.abc import Iterable, Sequence

from aicprof.profiler.base.messages import Message, listed, on_lines, verbatim
from aicprof.profiler.cpp.bindings.data_types import numpy_type
from aicprof.profiler.operators.interface.choices import Combination, described, usable_combinations
from aicprof.profiler.operators.interface.definition import (
    Attribute,
    OperatorDefinition,
    Option,
    Parameter,
    ParameterKind,
)

_MOST_TYPE_LINES = 12
_EXAMPLE_VALUES = {"int": "1", "float": "1.0", "bool": "false", "string": "TEXT"}


def usage(op: OperatorDefinition, command: Sequence[str]) -> Message:
    """Lines on the operator's parameters and their types, and `command` with the options that it needs."""
    lines = [
        Message("Inputs: {inputs}", inputs=_listed_or_none(map(_parameter_in_words, op.inputs))),
        Message("Outputs: {outputs}", outputs=_listed_or_none(map(_parameter_in_words, op.outputs))),
        Message(
            "Attributes: {attributes}", attributes=_listed_or_none(map(_attribute_in_words, op.attributes))
        ),
    ]
    if not all(attribute.is_declared for attribute in op.attributes):
        lines.append(
            Message(
                "Its definition declares no attributes, so these come from its aclnn call and have no "
                "defaults. You may leave out the last ones, if its host code does not need them."
            )
        )
    lines += _type_lines(op)
    combinations = usable_combinations(op)
    if combinations and combinations[0]:
        example = shlex.join([*command, *_example_options(op, combinations[0])])
        lines += [Message("Try this, with the shapes that you need:"), _indented(verbatim(example))]
    return on_lines(*lines)


def _type_lines(op: OperatorDefinition) -> list[Message]:
    names = [parameter.name for parameter in op.parameters if parameter.types]
    lines = described(op, names)
    left_out = len(lines) - _MOST_TYPE_LINES
    if left_out > 0:
        lines = [*lines[:_MOST_TYPE_LINES], Message("and {count} more", count=left_out)]
    return [Message("Types of {names}:", names=listed(names)), *map(_indented, lines)]


def _example_options(op: OperatorDefinition, combination: Combination) -> list[str]:
    """An option for each input that is not optional, and for each attribute that has no default."""
    options = []
    for parameter in op.inputs:
        if parameter.option is not Option.OPTIONAL:
            kinds = combination.get(parameter.name) or combination[parameter.type_of]
            shape = "64x1024" if parameter.form is ParameterKind.TENSOR else "1"
            options += ["--input", f"{parameter.name}={numpy_type(kinds[0].type)}:{shape}"]
    for attribute in op.attributes:
        if attribute.option is Option.REQUIRED:
            value = attribute.default_text or _EXAMPLE_VALUES[attribute.element]
            options += ["--attr", f"{attribute.name}={value}"]
    return options


def _parameter_in_words(parameter: Parameter) -> Message:
    if parameter.option is Option.OPTIONAL:
        return Message("{name} (optional)", name=parameter.name)
    if parameter.is_list:
        return Message("{name} (a list)", name=parameter.name)
    return verbatim(parameter.name)


def _attribute_in_words(attribute: Attribute) -> Message:
    name, kind = attribute.name, attribute.kind
    if attribute.option is Option.REQUIRED:
        return Message("{name} ({kind})", name=name, kind=kind)
    default = attribute.default_text
    if attribute.element != "string" and not default:
        default = ",".join(map(str, attribute.values(None))).lower()
    if not default:
        return Message("{name} ({kind}, by default empty)", name=name, kind=kind)
    return Message("{name} ({kind}, by default {default})", name=name, kind=kind, default=default)


def _listed_or_none(items: Iterable[Message]) -> Message:
    return listed(items) or Message("none")


def _indented(line: Message) -> Message:
    return Message("  {line}", line=line)
