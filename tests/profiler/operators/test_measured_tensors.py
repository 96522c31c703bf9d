"""The tensors of a profile's row find their parameters."""

import pytest

from aicprof.profiler.operators.interface.definition import Option, Parameter, ParameterKind
from aicprof.profiler.operators.interface.layouts import ND, layout_named
from aicprof.profiler.operators.interface.measured_tensors import matched, measured_tensors

FLOAT, BOOL = 0, 12
OPTIONS = {"?": Option.OPTIONAL, "*": Option.DYNAMIC}


def parameter(spelling, formats=(ND,)):
    """`a` is required, `a?` optional and `a*` a list. Only `mask` is of bools."""
    name, option = spelling.rstrip("?*"), OPTIONS.get(spelling[-1], Option.REQUIRED)
    types = [BOOL if name == "mask" else FLOAT]
    return Parameter(name, option, types, [*formats], False, False, "", "", ParameterKind.TENSOR, [])


@pytest.mark.parametrize(
    ("definition", "shapes", "types", "expected"),
    [
        ("x scalar", "8,2;", "DT_BF16;FLOAT", {"x": "bfloat16:8x2", "scalar": "float32:"}),
        ("scalar", "", "INT64", {"scalar": "int64:"}),
        ("x a? b?", "8;;2", "FLOAT;DT_UNDEFINED;FLOAT", {"x": "float32:8", "b": "float32:2"}),
        ("x a? b?", "8;2", "FLOAT;FLOAT", {"x": "float32:8", "a": "float32:2"}),
        ("a? x", "8", "FLOAT", {"x": "float32:8"}),
        ("x a? mask?", "8;2", "FLOAT;BOOL", {"x": "float32:8", "mask": "bool:2"}),
        ("xs* y", "1;2;3", "FLOAT;FLOAT;FLOAT", {"xs": "float32:1 float32:2", "y": "float32:3"}),
        ("xs* ys*", "1;2", "FLOAT;FLOAT", {"xs": "float32:1", "ys": "float32:2"}),
        ("xs* ys*", "1;2;3", "FLOAT;FLOAT;FLOAT", None),
        ("xs* a?", "1;2;3", "FLOAT;FLOAT;FLOAT", None),
        ("x", "1;2", "FLOAT;FLOAT", None),
        ("x y", "1", "FLOAT", None),
    ],
)
def test_places_are_matched_where_that_is_clear(definition, shapes, types, expected):
    found = matched([*map(parameter, definition.split())], measured_tensors(shapes, types, ""))
    texts = found and {name: " ".join(tensor.text for tensor in own) for name, own in found.items()}
    assert texts == expected


def test_fractals_become_a_matrix_and_only_layouts_that_matter_are_named():
    fractals, image, plain = measured_tensors(
        "4,2,16,16;8;8", "FLOAT16;FLOAT;FLOAT", "FRACTAL_NZ;NHWC;FORMAT_ND"
    )
    assert fractals.text == "float16:32x64"
    assert [tensor.needs_layout(parameter("x")) for tensor in (fractals, image, plain)] == [
        True,
        False,
        False,
    ]
    assert image.needs_layout(parameter("x", formats=(ND, layout_named("NHWC"))))
