import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import aicprof
from aicprof.commands.main import main
from aicprof.profiler.operators.repository import Repository, sources_in

X = [np.arange(-5.0, 7.0, dtype=np.float32).reshape(3, 4), np.full(5, -2, np.float32)]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("operators") / "repository"
    return shutil.copytree(Path(__file__).with_name("repository"), root) / "math" / "abs_each"


@pytest.fixture(scope="module")
def abs_each(project):
    return aicprof.load_op(project)


def test_an_operator_takes_what_it_needs_from_its_repository_and_says_so(abs_each):
    y, seen = abs_each(X)
    assert [(output.dtype, output.tolist()) for output in y] == [
        (np.float16, (abs(x) + 3).tolist()) for x in X
    ]
    assert seen.tolist() == [2, 7]
    profile = abs_each.profile()
    notes = " ".join(profile.source.notes)
    assert "common/inc/op_host, common/src/op_host, math/shared/op_kernel" in notes
    assert "From CMakeLists.txt: -D SHIFT=3." in notes
    assert not profile.program.auto_sync


def test_a_call_through_a_pointer_has_the_users_line(abs_each, project):
    abs_each(X)
    lines = (project.parent / "shared/op_kernel/walk.h").read_text().split("\n")
    number = next(at for at, line in enumerate(lines, 1) if "step(x" in line)
    places = {form.location for form in abs_each.profile().program.forms if form.op == "Abs"}
    assert places == {f"../shared/op_kernel/walk.h:{number}"}


def test_the_project_infers_the_type_of_an_output(abs_each):
    assert abs_each(X, whole=True)[0][1].dtype == np.int32


def test_a_tensor_in_fractals_reaches_the_kernel_as_it_lies_there(abs_each):
    x = np.arange(16 * 16, dtype=np.float32).reshape(16, 16)
    (y,), _ = abs_each([x], layouts={"x": "FRACTAL_NZ"})
    np.testing.assert_array_equal(y.ravel(), np.concatenate([x[:, :8].ravel(), x[:, 8:].ravel()]) + 3)


def test_what_is_missing_stops_only_the_tiling_key_that_needs_it_and_all_of_it_is_named(abs_each):
    with pytest.raises(
        aicprof.InputError, match=r"(?s)MicroAPI.*missing too:.*Conv9D \(.*abs_each.cpp:\d+\)"
    ):
        abs_each(X, key=2)
    with pytest.raises(aicprof.InputError, match="uses optiling::TileForAnotherChip, which neither"):
        abs_each(X, key=3)
    with pytest.raises(aicprof.KernelError, match="chose the key 4, and no TILING_KEY_IS"):
        abs_each(X, key=4)


def test_with_no_input_it_lists_what_it_takes_and_a_command_that_runs(project):
    result = CliRunner().invoke(main, ["run", str(project)])
    assert result.exit_code == 2
    assert "Inputs: x (a list)" in result.stderr
    assert "whole (bool, by default false), key (int, by default 1)" in result.stderr
    command = shlex.split(result.stderr.strip().split("\n")[-1].replace("64x1024", "2x8"))[1:]
    result = CliRunner().invoke(main, [*command, "--input", "x=float32:[1,2]", "--format", "json"])
    assert result.exit_code == 0, result.stderr
    assert "float32:2x8,float32:2" in result.stdout


def test_host_code_that_does_not_compile_matters_only_where_it_is_reached(project, tmp_path):
    copy = shutil.copytree(project.parents[1], tmp_path / "copy") / "math" / "abs_each"
    (copy / "op_host" / "more.cpp").write_text(
        '#include "atvoss/a.h"\n#include "register/op_def_registry.h"\n#include "tiling/tiling_api.h"\n'
        "static_assert(AscendC::ONE_BLK_SIZE == 32 && AscendC::BLOCK_CUBE == 16);\n"
        "struct Other : Absent { Lacking field; int f() { return field.g(); } };\n"
        "namespace optiling {\nge::graphStatus TileForAnotherChip(gert::TilingContext* context) {\n"
        "if (context->GetInputTensor(0)->GetShapeSize() == 1)"
        "{ auto x = ge::Missing(); unique_ptr<int> p; }\n"
        "context->SetTilingKey(1);\nreturn context->SetBlockDim(2); } }\n"
    )
    abs_each = aicprof.load_op(copy)
    abs_each(X, key=3)
    assert abs_each.profile().launches.blocks.tolist() == [2]
    assert "does not compile here was left out" in " ".join(abs_each.profile().source.notes)
    with pytest.raises(aicprof.InputError) as caught:
        abs_each([np.ones(1, np.float32)], key=3)
    for missing in ("ge::Missing", "unique_ptr", "atvoss/a.h", "Conv9D"):
        assert missing in str(caught.value)
    assert "-D" not in str(caught.value)
    assert "ONE_BLK_SIZE" not in str(caught.value)


def write_files(root, texts):
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def test_a_host_compiles_no_source_twice_and_never_takes_another_chips_tiling(tmp_path):
    texts = {
        "op_host/a.cpp": '#include "a.h"\nOP_ADD(A);',
        "op_host/a.h": '#include "part.cpp"',
        "op_host/part.cpp": "",
        "op_host/arch35/a.cpp": "OP_ADD(A);",
        "op_host/arch35/tiling.cpp": "IMPL_OP_OPTILING(A).Tiling(Other);",
        "op_host/arch35/declines.cpp": "",
    }
    folder = write_files(tmp_path, texts)
    *files, _ = Repository(folder, ()).host_sources(Path("main.cpp"), of_all_chips=True).files
    assert files == [folder / "op_host/a.cpp", folder / "op_host/arch35/declines.cpp"]


@pytest.mark.parametrize(("own_code", "is_taken"), [("context->SetBlockDim(8);", True), ("", False)])
def test_another_chips_file_may_register_the_tiling_that_this_chip_has(tmp_path, own_code, is_taken):
    texts = {"op_host/a.cpp": f"OP_ADD(A); {own_code}", "op_host/a_arch35.cpp": "IMPL_OP_OPTILING(A);"}
    folder = write_files(tmp_path, texts)
    files = Repository(folder, ()).host_sources(Path("main.cpp")).files
    assert (folder / "op_host/a_arch35.cpp" in files) == is_taken


@pytest.mark.parametrize(("folders", "is_taken"), [("arch35 arch35", True), ("arch22 arch35", False)])
def test_the_build_may_give_this_chip_the_tiling_folder_of_another(tmp_path, folders, is_taken):
    texts = {
        "CMakeLists.txt": f"add_modules_sources(COMPUTE_UNIT ascend910b ascend950 TILING_DIR {folders})",
        "op_host/a.cpp": "OP_ADD(A);",
        "op_host/arch35/tiling.cpp": "IMPL_OP_OPTILING(A);",
    }
    folder = write_files(tmp_path, texts)
    files = Repository(folder, ()).host_sources(Path("main.cpp")).files
    assert (folder / "op_host/arch35/tiling.cpp" in files) == is_taken


def test_an_operator_for_pypto_is_refused_with_the_way_that_works(tmp_path):
    texts = {"op_host/a.cpp": "", "op_kernel/a.cpp": '#include "tilefwk/tilefwk.h"'}
    with pytest.raises(aicprof.InputError, match=r"PyPTO.*aicprof analyze"):
        aicprof.load_op(write_files(tmp_path, texts))


def test_framework_glue_is_not_a_source_of_the_host(tmp_path):
    glue = ["fallback_a.cpp", "a_fallback.cpp", "fusion_pass/a.cpp", "framework/a.cpp", "a_onnx_plugin.cpp"]
    own = ["a_def.cpp", "a_fallback_tiling.cpp"]
    write_files(tmp_path, dict.fromkeys(glue + own, ""))
    assert [file.name for file in sources_in(tmp_path)] == own


@pytest.mark.parametrize(("host", "kernel"), [("op_host/a.cpp", "op_kernel/k.cpp"), ("binding.cpp", "k.cpp")])
def test_a_folder_whose_host_is_a_pytorch_extension_gives_the_command_that_works(tmp_path, host, kernel):
    texts = {
        host: "at::Tensor run(at::Tensor x);",
        kernel: "__global__ __mix__(1, 2) void twice(GM_ADDR x) {}",
    }
    with pytest.raises(aicprof.InputError, match=rf"PyTorch extension.*\n.*{kernel} --launch twice --blocks"):
        aicprof.load_op(write_files(tmp_path, texts))


@pytest.mark.parametrize(
    ("kernel", "header", "chip", "advice"),
    [
        ("a_apt.cpp", "a.h", None, "only for ascend950.*aicprof analyze"),
        ("a.cpp", "arch35/a.h", "910b1", "only for ascend950.*aicprof analyze"),
        ("a.cpp", "a.h", None, "choose another with --chip"),
    ],
)
def test_another_chip_is_advised_only_where_the_kernel_may_run_on_it(tmp_path, kernel, header, chip, advice):
    texts = {
        "op_host/a_def.cpp": 'AICore().AddConfig("ascend950"); OP_ADD(A);',
        f"op_kernel/{kernel}": f'#include "{header}"',
    }
    with pytest.raises(aicprof.InputError, match=advice):
        aicprof.load_op(write_files(tmp_path, texts), chip=chip)
