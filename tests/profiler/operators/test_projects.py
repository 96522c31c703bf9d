import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import aicprof
from aicprof.commands.main import main
from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.operators.interface.definition import OperatorDefinition
from aicprof.profiler.operators.project import Project

SCALE = Path(__file__).with_name("Scale")
X = np.arange(7 * 3001, dtype=np.float32).reshape(7, 3001)


@pytest.fixture(scope="module")
def scale():
    return aicprof.load_op(SCALE)


def test_numpy_goes_in_and_out_through_the_projects_own_tiling_on_its_own_chip(scale):
    np.testing.assert_array_equal(scale(X, factor=3, offsets=[1, 4]), 3 * X + 5)
    profile = scale.profile()
    assert (profile.source.chip, profile.launches.blocks.tolist(), profile.hazards) == ("310b", [1], ())
    queue_sizes = {buffer.size_bytes for buffer in profile.program.buffers if buffer.kind == "queue"}
    assert queue_sizes == {253952 // 8}
    assert "op_kernel/scale.cpp" in profile.files


def test_the_tiling_key_and_the_types_choose_the_kernel(scale):
    x = X[:1].astype(np.float16)
    result = scale(x=x, how="scalar")
    assert (result.dtype, result.tolist()) == (np.float16, (2 * x).tolist())
    assert sum(form.elements for form in scale.profile().program.forms) == 2 * x.size


def test_an_output_that_the_kernel_overruns_is_said(scale, capsys):
    assert scale(X, output_shapes={"y": (3001,)}).shape == (3001,)
    assert "B past the end of y, which has 12,004 B" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "error", "why"),
    [
        ({}, aicprof.InputError, "needs x"),
        ({"x": X.astype(np.int32)}, aicprof.InputError, "takes: float16; float32"),
        ({"x": X, "scale": 1}, aicprof.InputError, "no attribute scale: it has factor"),
        ({"x": X, "offsets": [0.5]}, aicprof.InputError, "list of int"),
        ({"x": X, "factor": 0}, aicprof.KernelError, "tiling function of Scale refused"),
    ],
)
def test_a_bad_call_says_why(scale, arguments, error, why):
    with pytest.raises(error, match=why):
        scale(**arguments)


def test_the_command_takes_seeded_data_or_a_file_and_tune_sweeps_the_hosts_constants(folder):
    def printed(*arguments):
        return json.loads(
            CliRunner().invoke(main, [*arguments, "--format", "json"], catch_exceptions=False).stdout
        )

    np.save("x.npy", X)
    given = [
        printed("run", str(SCALE), "--input", f"x={tensor}", "--attr", "offsets=1,2")
        for tensor in ("x.npy", "float32:7x3001")
    ]
    assert given[0]["duration_us"] == given[1]["duration_us"]
    tuning = printed("tune", str(SCALE), "--input", "x=x.npy", "--vary", "PARTS=2,8")
    assert "UB overflows" in tuning["trials"][0]["error"]
    assert tuning["best"] == {"params": {"PARTS": 8}, "duration_us": given[0]["duration_us"]}


def test_a_call_within_a_profiled_script_is_one_of_its_launches(scale):
    profile = aicprof.run(lambda: scale(scale(X)), chip="310b")
    assert profile.launches.name.tolist() == ["scale", "scale"]


def test_a_kernel_that_is_a_template_gets_the_arguments_in_its_tiling_key(capsys):
    repeat, x = aicprof.load_op(SCALE.with_name("Repeat")), np.arange(5)
    for dtype, times in ((np.float16, -100), (np.float32, 3)):
        result = repeat(None, x.astype(dtype), times=times)
        assert (result.dtype, result.tolist()) == (dtype, (times * x).tolist())
    with pytest.raises(aicprof.KernelError, match="selects no kernel"):
        repeat(None, x.astype(np.float32), times=5)
    with pytest.raises(aicprof.KernelError, match="refused"):
        repeat(None, x.astype(np.float32), times=0)
    assert "times is 0" in capsys.readouterr().out


def test_a_key_that_the_host_packs_by_hand_is_read_by_the_kernels_declaration(tmp_path):
    folder = shutil.copytree(SCALE.with_name("Repeat"), tmp_path / "Repeat")
    header, host = folder / "op_kernel" / "repeat_key.h", folder / "op_host" / "repeat.cpp"
    header.write_text(header.read_text().replace("ascendc/host_api/", ""))
    code = host.read_text().replace(
        '#include "../op_kernel/repeat_key.h"', "struct RepeatTiling { unsigned count; };"
    )
    # float is 0, 100 is the fourth of the values 2, 3, 4, 100 and 9, and the last bit negates.
    by_hand = "context->SetTilingKey(0 | 3 << 8 | 1 << 12);"
    host.write_text(re.sub(r"ASCENDC_TPL_SEL_PARAM[^;]*;", by_hand, code))
    x = np.arange(5, dtype=np.float32)
    np.testing.assert_array_equal(aicprof.load_op(folder)(None, x, times=1), -100 * x)


def test_the_file_that_a_definition_names_is_this_chips_if_another_chip_has_one_too(tmp_path):
    own, other = tmp_path / "op_kernel" / "entry.cpp", tmp_path / "op_kernel" / "arch35" / "entry.cpp"
    other.parent.mkdir(parents=True)
    own.touch()
    other.touch()
    op = OperatorDefinition("Add", [], [], [], True, True, [], kernel_file="entry", kernel_name="")
    assert Project(tmp_path).kernel_files(op, load_chip())[0] == own


@pytest.mark.parametrize(
    "before",
    [
        "#if 0\n__global__ __aicore__ void scale(GM_ADDR x) {}\n#endif\n",
        'const char* const text = "__global__ void scale(int x) {";\n',
    ],
)
def test_the_kernel_is_the_one_that_the_compiler_sees(tmp_path, before):
    source = shutil.copytree(SCALE, tmp_path / "Scale") / "op_kernel" / "scale.cpp"
    source.write_text(
        before + "#define ENTRY __global__\n" + source.read_text().replace("__global__", "ENTRY")
    )
    np.testing.assert_array_equal(aicprof.load_op(tmp_path / "Scale")(X), 2 * X)


def test_an_authors_driver_runs_with_the_project_beside_it(capsys):
    driver = SCALE.with_name("driver.cpp")
    profile = aicprof.run(driver)
    assert capsys.readouterr().out == "5.5 6 6.5 5\n"
    assert (profile.source.chip, profile.launches.name.tolist(), profile.hazards) == ("310b", ["scale"], ())
    assert {"driver.cpp", "op_kernel/scale.cpp"} <= profile.files.keys()
    with pytest.raises(aicprof.KernelError, match="may still be using it: call aclrtSynchronizeStream"):
        aicprof.run([driver, SCALE], args=["early"])
