import numpy as np
import pytest
from rich.cells import cell_len

import aicprof
from aicprof.profiler.base.language import speaking, translated
from aicprof.profiler.cpp.bindings.data_types import code_of
from aicprof.profiler.operators.interface.choices import choices_for
from aicprof.profiler.operators.interface.definition import (
    Attribute,
    OperatorDefinition,
    Option,
    Parameter,
    ParameterKind,
)
from aicprof.profiler.operators.interface.layouts import ND, NZ
from aicprof.profiler.operators.interface.usage import usage


def parameter(name, option):
    types = [code_of(np.dtype("float16")), code_of(np.dtype("float32"))]
    return Parameter(
        name,
        option,
        types,
        formats=[ND, NZ],
        any_type=False,
        any_format=False,
        type_of="",
        shape_of="",
        form=ParameterKind.TENSOR,
        initial=[],
    )


SUM = OperatorDefinition(
    "Sum",
    inputs=[parameter("x", Option.DYNAMIC), parameter("bias", Option.OPTIONAL)],
    outputs=[],
    attributes=[
        Attribute("axes", "int", is_list=True, option=Option.REQUIRED, default=[]),
        Attribute("keep", "bool", is_list=False, option=Option.OPTIONAL, default=[1]),
    ],
    infers_shapes=True,
    has_tiling=True,
    chips=[],
    kernel_file="",
    kernel_name="",
)
COMMAND = ["aicprof", "run", "sum"]
EXAMPLE = "  aicprof run sum --input x=float16:64x1024 --attr axes=1"


def test_the_usage_lists_the_parameters_and_ends_with_a_command_for_those_that_are_needed():
    assert usage(SUM, COMMAND).split("\n") == [
        "Inputs: x (a list), bias (optional)",
        "Outputs: none",
        "Attributes: axes (list of int), keep (bool, by default true)",
        "Types of x, bias:",
        "  float16, float16",
        "  float32 in FRACTAL_NZ, float32 in FRACTAL_NZ",
        "Try this, with the shapes that you need:",
        EXAMPLE,
    ]


def test_in_chinese_the_lists_start_in_one_column_and_the_command_is_the_same():
    with speaking("zh"):
        inputs, outputs, attributes, *_, example = translated(usage(SUM, COMMAND)).split("\n")
    labels = [
        inputs[: inputs.index("x")],
        outputs[: outputs.index("无")],
        attributes[: attributes.index("axes")],
    ]
    assert len({cell_len(label) for label in labels}) == 1
    assert example == EXAMPLE


def test_a_type_in_the_layout_of_another_combination_is_refused_with_those_that_fit():
    with pytest.raises(aicprof.InputError) as caught:
        choices_for(SUM, {"x": np.dtype("float16")}, {"x": NZ})
    assert str(caught.value) == (
        "Sum does not take float16, with x in FRACTAL_NZ, as x. It takes: float16; float32 in FRACTAL_NZ"
    )
