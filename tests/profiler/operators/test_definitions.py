import shutil
from pathlib import Path

import numpy as np
import pytest

import aicprof
from aicprof.profiler.operators.interface.launched_attributes import launched_attributes

REPOSITORY = Path(__file__).with_name("repository")
X = np.arange(8, dtype=np.float32)


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    root = shutil.copytree(REPOSITORY, tmp_path_factory.mktemp("operators") / "repository")
    return aicprof.load_op(root / "math" / "line")


def test_attributes_that_only_the_aclnn_call_names_have_its_order_and_types():
    attributes = launched_attributes(REPOSITORY / "math" / "line", "Line")
    assert [(attribute.name, attribute.kind) for attribute in attributes] == [
        ("slope", "float"),
        ("offsets", "list of int"),
        ("sign_name", "string"),
    ]


def test_a_launch_with_an_attribute_that_is_no_parameter_names_none(tmp_path):
    (tmp_path / "op_api").mkdir()
    (tmp_path / "op_api" / "a.cpp").write_text(
        "void A(bool flag) { ADD_TO_LAUNCHER_LIST_AICORE(A, OP_INPUT(x), OP_ATTR(flag, -1L)); }"
    )
    assert launched_attributes(tmp_path, "A") == []


def test_those_attributes_reach_the_host_and_the_last_ones_may_be_left_out(line):
    np.testing.assert_array_equal(line(X, slope=0.5, offsets=[3, 4]), X / 2 + 7)
    np.testing.assert_array_equal(line(X, slope=2, offsets=[3, 4], sign_name="minus"), -(2 * X + 7))


def test_an_attribute_that_is_missing_is_named(line):
    with pytest.raises(aicprof.InputError, match="no defaults in its repository: give slope, offsets too"):
        line(X, sign_name="minus")
    with pytest.raises(aicprof.KernelError, match=r"(?s)refused these inputs.*not given: offsets, sign_name"):
        line(X, slope=1)


def test_an_option_of_the_repository_decides_what_an_operators_cmake_file_sets(line):
    line(X, slope=1, offsets=[0, 0])
    assert not line.profile().program.auto_sync


def test_the_selection_that_is_not_deterministic_gives_the_kind_of_core(line):
    line(X, slope=1, offsets=[0, 0])
    assert line.profile().launches.unit.tolist() == ["AI_VECTOR_CORE"]
