import shutil
from pathlib import Path

import pytest

import aicprof

pytestmark = pytest.mark.usefixtures("folder")

DEFINITION = """#include "register/op_def_registry.h"
const char* NameOfInput();
namespace ops {
struct Copy : OpDef {
    explicit Copy(const char* name) : OpDef(name) {
        Input(INPUT).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        Output("y").DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
    }
};
OP_ADD(Copy);
}"""


def project(name_of_input, other_source):
    shutil.copytree(Path(__file__).with_name("Scale") / "op_kernel", "copy/op_kernel")
    Path("copy/op_host").mkdir()
    Path("copy/op_host/copy_def.cpp").write_text(DEFINITION.replace("INPUT", name_of_input))
    Path("copy/op_host/other.cpp").write_text(other_source)
    return "copy"


def test_inputs_are_listed_without_a_build_of_the_other_sources():
    with pytest.raises(aicprof.InputError, match=r"^Copy needs x\.\nInputs: x\nOutputs: y\n"):
        aicprof.run(project('"x"', "#error this file is not needed"))


def test_a_definition_that_calls_another_source_is_built_with_it():
    with pytest.raises(aicprof.InputError, match=r"^Copy needs far\.\nInputs: far\n"):
        aicprof.run(project("NameOfInput()", 'const char* NameOfInput() { return "far"; }'))
