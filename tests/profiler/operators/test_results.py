import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import aicprof
from aicprof.profiler.operators.interface import layouts
from tests.rig import source_at

X = np.ones((3, 8), np.float32)


@pytest.fixture(scope="module")
def total():
    return aicprof.load_op(Path(__file__).with_name("Total"))


def errors_of(operator):
    return [hazard for hazard in operator.profile().hazards if hazard.is_error]


def test_an_operator_that_clears_its_workspace_and_stays_within_it_has_no_error(total):
    assert total(X).tolist() == [3] * 8
    assert not errors_of(total)


@pytest.mark.parametrize(
    ("flaw", "kind", "line", "told"),
    [
        (1, "unwritten-value", "? result : sum", "`workspace` in global memory where nothing was written"),
        (2, "unwritten-value", "? result : sum", "reaches elements 0 to 7 of `y`"),
        (3, "unwritten-value", "DataCopyPad", "never stores elements 5 to 7 of the output `y`"),
        (4, "workspace-overrun", "DataCopy(", "up to byte 1,056 of the workspace"),
    ],
)
def test_what_would_give_garbage_on_a_chip_is_an_error(total, flaw, kind, line, told):
    total(X, flaw=flaw)
    (error,) = errors_of(total)
    assert (error.kind, told in error.message) == (kind, True)
    assert line in source_at(total.profile(), error.location)


def test_an_output_can_start_with_what_its_caller_puts_there(total):
    assert total(X, y=np.full(8, 10, np.float32), flaw=2).tolist() == [13] * 8
    assert not errors_of(total)


@pytest.mark.parametrize(("option", "errors"), [("REQUIRED", 2), ("OPTIONAL", 0)])
def test_only_a_required_output_must_be_stored_and_only_with_every_switch_on(folder, option, errors):
    shutil.copytree(Path(__file__).with_name("Total"), "Total")
    host, kernel = Path("Total/op_host/total.cpp"), Path("Total/op_kernel/total.cpp")
    more = "".join(
        f'Output("{name}").ParamType({option}).DataType({{ge::DT_FLOAT}}).Format({{ge::FORMAT_ND}});'
        for name in "uv"
    )
    flaw = 'Attr("flaw").AttrType(OPTIONAL).Int(0);'
    switch = 'Attr("with_more").AttrType(OPTIONAL).Bool(true);'
    text = host.read_text().replace(flaw, more + flaw + switch)
    host.write_text(text.replace("OP_ADD(Total);", "OP_ADD(Total);\nOP_ADD(Total);"))  # as if included twice
    kernel.write_text(kernel.read_text().replace("GM_ADDR y,", "GM_ADDR y, GM_ADDR, GM_ADDR,"))
    operator = aicprof.load_op("Total")
    operator(X, output_shapes={"u": (8,), "v": (8,)})
    assert len(errors_of(operator)) == errors
    operator(X, with_more=False, output_shapes={"u": (8,), "v": (8,)})
    assert [hazard.kind for hazard in operator.profile().hazards if hazard.severity != "note"] == [
        "unwritten-read"
    ] * 2
    if option == "OPTIONAL":  # InferShape leaves both alone
        assert [output.shape for output in operator(X)] == [(8,), (0,), (0,)]


def test_the_padding_of_fractals_is_no_element():
    marks = np.ones((1, 16, 16, 2), np.uint8)
    marks[0, :3, :5] = 0
    marks[0, 2, 4, 1] = 7
    found = layouts.marks_by_element(marks.ravel(), (3, 5), np.dtype(np.float16), layouts.NZ)
    assert found.tolist() == [[0] * 5, [0] * 5, [0, 0, 0, 0, 7]]


def test_a_kernel_may_define_the_struct_that_its_host_registers(folder):
    shutil.copytree(Path(__file__).with_name("Total"), "Total")
    kernel = Path("Total/op_kernel/total.cpp")
    own = "struct TotalTiling { int32_t flaw; };\nstatic_assert(SYNC_AIC_FLAG == 11);\nenum Flaw"
    kernel.write_text(kernel.read_text().replace("enum Flaw", own))
    assert aicprof.load_op("Total")(X).tolist() == [3] * 8


def test_a_project_runs_as_its_repository_builds_it(folder):
    """The kernel's file is named like one for the 950, a file is broken, and the definition lacks float32."""
    shutil.copytree(Path(__file__).with_name("Total"), "Total")
    host = Path("Total/op_host/total.cpp")
    config = 'AddConfig("ascend910b", OpAICoreConfig().ExtendCfgInfo("opFile.value", "total_apt"))'
    text = host.read_text().replace("DT_FLOAT}", "DT_INT8}")
    host.write_text(re.sub(r'AddConfig\("ascend910b"\)', config, text))
    Path("Total/op_kernel/total.cpp").rename("Total/op_kernel/total_apt.cpp")
    Path("Total/op_host/proto.cpp").write_text(
        '#include "register/op_impl_registry.h"\nIMPL_OP(Total).InferShape(Misspelt);\n'
    )
    floats = [{"dtype": "float32", "format": "ND"}]
    table = Path("Total/op_host/config/ascend910b/total_binary.json")
    table.parent.mkdir(parents=True)
    table.write_text(json.dumps({"op_type": "Total", "op_list": [{"inputs": floats, "outputs": floats}]}))
    operator = aicprof.load_op("Total")
    assert operator(X).tolist() == [3] * 8
    assert any("proto.cpp:2 does not compile" in note for note in operator.profile().source.notes)
    with pytest.raises(aicprof.InputError, match="does not take float16"):
        operator(X.astype(np.float16))


def test_a_host_may_need_a_setting_to_compile(folder):
    shutil.copytree(Path(__file__).with_name("Total"), "Total")
    host = Path("Total/op_host/total.cpp")
    host.write_text(host.read_text().replace("SetTiling(optiling::Tile)", "SetTiling(optiling::TILER)"))
    host.write_text(host.read_text() + "\nstatic_assert(WIDTH == 8);\n")
    assert aicprof.run("Total", {"TILER": "Tile", "WIDTH": 8}, inputs={"x": X}).source.name == "Total"


def test_a_project_may_rely_on_what_canns_compilers_and_headers_let_pass(folder):
    shutil.copytree(Path(__file__).with_name("Total"), "Total")
    host, kernel = Path("Total/op_host/total.cpp"), Path("Total/op_kernel/total.cpp")
    checks = """int rank = context->GetInputShape(0)->GetStorageShape().GetDimNum();
        int zeros[rank] = {};
        const bool onHost = gert::TensorPlacementUtils::IsOnHost(context->GetInputTensor(0)->GetPlacement());
        if (zeros[1] != 0 || !onHost || float(Ops::Base::fp16_t(2049.0f)) != 2048) return ge::GRAPH_FAILED;
        const gert::Stride* stride"""
    host.write_text(
        '#include "util/fp16.h"\n' + host.read_text().replace("const gert::Stride* stride", checks)
    )
    head = """#include "tiling/tiling_api.h"
        constexpr int FOUR = 5;
        static_assert(EIGHT == 8 && FOUR == 5 && sizeof(TCubeTiling) > 0);
        enum Flaw"""
    kernel.write_text(kernel.read_text().replace("enum Flaw", head))
    operator = aicprof.load_op("Total")
    assert operator(X).tolist() == [3] * 8
    assert not any("left out" in note for note in operator.profile().source.notes)
