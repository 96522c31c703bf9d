import shutil
from pathlib import Path

import numpy as np
import pytest

import aicprof
from aicprof.profiler.operators.host_half import Tiling, check
from aicprof.profiler.operators.interface.definition import (
    Attribute,
    OperatorDefinition,
    Option,
    Parameter,
    ParameterKind,
)

X = np.arange(8, dtype=np.float32)


@pytest.fixture(scope="module")
def scale(tmp_path_factory):
    """Its host reads the Float as a double, and the ListInt as int32_t. Both are REQUIRED."""
    folder = shutil.copytree(
        Path(__file__).with_name("Scale"), tmp_path_factory.mktemp("attributes") / "Scale"
    )
    host = folder / "op_host" / "scale.cpp"
    host.write_text(
        host.read_text()
        .replace("*attrs->GetFloat(0)", "float((*attrs->GetAttrPointer<double>(0) - 1) * 1e10)")
        .replace("GetListInt(1)", "GetAttrPointer<gert::TypedContinuousVector<int32_t>>(1)")
        .replace("AttrType(OPTIONAL).Float", "AttrType(REQUIRED).Float")
        .replace("AttrType(OPTIONAL).ListInt", "AttrType(REQUIRED).ListInt")
    )
    return aicprof.load_op(folder)


def test_an_attribute_that_is_read_as_another_type_has_the_given_value(scale):
    np.testing.assert_allclose(scale(X, factor=1 + 3e-10, offsets=[-1, 5]), 3 * X + 4, rtol=1e-5)


def test_a_number_can_be_read_as_a_char(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("Scale"), tmp_path / "Scale")
    host = folder / "op_host" / "scale.cpp"
    host.write_text(host.read_text().replace("*attrs->GetFloat(0)", "*attrs->GetAttrPointer<char>(0)"))
    np.testing.assert_array_equal(aicprof.load_op(folder)(X, factor=3, offsets=[0]), 3 * X)


def test_a_value_that_the_type_cannot_hold_is_an_error_at_the_reading(scale):
    with pytest.raises(aicprof.KernelError, match=r"scale.cpp:16: this reads the attribute offsets"):
        scale(X, factor=2, offsets=[2**40])


def test_all_missing_attributes_are_named_with_the_values_in_the_definition(scale):
    with pytest.raises(aicprof.InputError, match=r"give --attr factor=2.0 --attr offsets=VALUE\n.*REQUIRED"):
        scale(X)


def test_an_optional_number_with_no_value_in_the_definition_is_zero():
    assert Attribute("axis", "int", False, Option.OPTIONAL, []).values(None).tolist() == [0]


def test_all_outputs_with_no_shape_are_named():
    outputs = [
        Parameter(name, Option.REQUIRED, [], [], False, False, "", "", ParameterKind.TENSOR, [])
        for name in "abc"
    ]
    op = OperatorDefinition("Split", [], outputs, [], True, True, [], "", "")
    tiling = Tiling(True, False, 0, 0, "", 0, 0, [], 0, shapes=[[None], [(4,)], [(-1,)]], data=[])
    with pytest.raises(aicprof.InputError, match="give --shape a=SHAPE --shape c=SHAPE,"):
        check(op, tiling)
