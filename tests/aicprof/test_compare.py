"""`aicprof compare` on made-up profiles. The simulated side is checked against the command that it prints."""

import json
import shlex
import shutil

import pytest
from click.testing import CliRunner

import aicprof
from aicprof.commands.main import main
from tests.profiler.importers.rig import table, write
from tests.rig import ROOT

SCALE = ROOT / "tests/profiler/operators/Scale"  # its tiling always takes 4 blocks
COLUMNS = (
    "Block Dim,Input Shapes,Input Data Types,Input Formats,Output Shapes,Output Data Types,Output Formats,"
    "aiv_time(us),aiv_total_cycles,aiv_mte2_time(us),aiv_mte2_ratio"
)


def task(duration_us, shape="64,256", *, name="Scale", blocks=4, output=None, mte2_us=1):
    """Its cores run for 1 µs less than the task, at the 1650 MHz of a 910b4."""
    core_us = duration_us - 1
    tensors = f'"""{shape}"""', "FLOAT16", "NCL", f'"""{output or shape}"""', "FLOAT16", "ND"
    return name, duration_us, blocks, *tensors, core_us, core_us * 1650 * blocks, mte2_us, mte2_us / core_us


def write_profile(folder, *tasks):
    rows = [(name, "AI_VECTOR_CORE", 1000 * index, *rest) for index, (name, *rest) in enumerate(tasks)]
    write(folder, {"real/kernel_details.csv": table(*rows, extra=COLUMNS)})


@pytest.fixture
def application(folder):
    """Only its last task uses all 40 Vector cores, and so shows the chip."""
    scales = task(8, mte2_us=4), task(30, "128,256"), task(9, mte2_us=2), task(22, mte2_us=3)
    write_profile(folder, *scales, task(500, name="ScaleGrad", blocks=40))


def invoke(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)


def compared(*options, project=SCALE):
    result = invoke("compare", "real", project, "--format", "json", *options)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def changed_scale(folder, old, new):
    project = shutil.copytree(SCALE, folder / "Scale")
    host = project / "op_host/scale.cpp"
    assert old in host.read_text()
    host.write_text(host.read_text().replace(old, new))
    return project


def test_the_medians_of_the_longest_shape_stand_beside_the_times_of_the_printed_command(application):
    result = compared("-o", "trace.json")
    times = {(row["core_kind"], row["pipe"]): row for row in result["times"]}
    measured_us = {key: row["measured_us"] for key, row in times.items() if row["measured_us"]}
    assert measured_us == {(None, None): 9, ("aiv", None): 8, ("aiv", "MTE2"): 3}
    assert [(group["launches"], group["total_us"]) for group in result["shapes"]] == [(3, 39), (1, 30)]
    assert result["command"].endswith("--chip 910b4 --l2 dirty --no-data --input x=float16:64x256")
    assert result["mismatches"] == []
    assert "factor=2.0, offsets=, how=tiles" in result["assumptions"][-1]

    run = json.loads(invoke(*shlex.split(result["command"])[1:], "--no-price", "--format", "json").stdout)
    assert times[None, None]["error"] == pytest.approx(run["duration_us"] / 9 - 1)
    assert times["aiv", "MTE2"]["simulated_us"] == pytest.approx(run["metrics"]["aiv_mte2_time_us"])
    assert times["aiv", "V"]["error"] is None
    assert result["duration_range_us"] == run["duration_range_us"]
    assert aicprof.analyze("trace.json").duration_us == run["duration_us"]


def test_options_replace_what_would_be_assumed(application):
    result = compared("--pick", 2, "--l2", "warm", "--chip", "910b4", "--attr", "factor=3", "--timeout", 99)
    assert result["command"].endswith("warm --no-data --timeout 99 --input x=float16:128x256 --attr factor=3")
    assert (result["times"][0]["measured_us"], result["simulated"]["l2"]) == (30, "warm")
    (assumption,) = result["assumptions"]
    assert "factor" not in assumption


def test_the_verdict_says_whether_the_measured_time_is_in_the_range(folder):
    write_profile(folder, task(5000))
    far = compared("--chip", "910b4")
    assert (far["in_range"], far["simulated"]["l2"]) == (False, "cold")
    write_profile(folder, task(round(sum(far["duration_range_us"]) / 2, 3)))
    assert "is within the simulated range" in compared("--chip", "910b4")["verdict"]


def test_other_inputs_outputs_and_blocks_open_the_verdict(folder):
    write_profile(folder, task(9, blocks=40))
    result = compared("--input", "x=float32:32x256")
    assert result["verdict"].startswith("The simulated launch is not the measured one.")
    assert [sentence.split(" on the chip")[0] for sentence in result["mismatches"]] == [
        "The input x is float32:32x256 here, but was float16:64x256",
        "The output y is 32x256 here, but was float16:64x256",
        "The number of blocks is 4 here, but was 40",
    ]


def test_the_one_switch_that_gives_the_measured_output_is_taken_and_named(folder):
    flattening = """Attr("flat").AttrType(OPTIONAL).Bool(false);
        SetInferShape([](gert::InferShapeContext* context) {
            if (*context->GetAttrs()->GetBool(3)) {
                *context->GetOutputShape(0) = gert::Shape({context->GetInputShape(0)->GetShapeSize()});
                return ge::GRAPH_SUCCESS;
            }"""
    project = changed_scale(folder, "SetInferShape([](gert::InferShapeContext* context) {", flattening)
    write_profile(folder, task(9, output="16384"))
    result = compared("--chip", "910b4", project=project)
    assert (result["simulated"]["params"]["flat"], result["mismatches"]) == ("true", [])
    assert any(sentence.endswith("output shapes: flat=true.") for sentence in result["assumptions"])


def test_an_output_that_is_not_inferred_gets_its_measured_shape(folder):
    project = changed_scale(folder, "= *context->GetInputShape(0)", "= gert::Shape({-1})")
    write_profile(folder, task(9, output="16384"))
    result = compared("--chip", "910b4", project=project)
    assert result["command"].endswith("--shape y=float16:16384")
    assert result["mismatches"] == []


def test_msprof_op_is_cold_and_its_cores_are_averaged(folder):
    cores = "block_id,sub_block_id,aiv_time(us),aiv_total_cycles\n0,vector0,4,6600\n1,vector0,6,9900"
    info = f"Op Name,Op Type,Task Duration(us),Block Dim\nScale_{'0f' * 16}_1,vector,7,2"
    write(folder, {"real/OpBasicInfo.csv": info, "real/PipeUtilization.csv": cores})
    assert "Give every input with --input" in invoke("compare", "real", SCALE).stderr
    result = compared("--chip", "910b4", "--input", "x=float16:64x256")
    assert [row["measured_us"] for row in result["times"][:2]] == [7, 5]
    assert result["simulated"]["l2"] == "cold"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], "MTE2 (copies in)"),
        (["--format", "markdown"], "| task |  | 9.00 |"),
        (["--lang", "zh"], "实测 9.00 µs"),
    ],
)
def test_the_report_has_the_command_on_one_line_and_lists_the_other_shapes(application, options, expected):
    text = invoke("compare", "real", SCALE, *options).stdout
    assert text.splitlines()[0].endswith("--input x=float16:64x256")
    assert expected in text
    assert "128,256" in text


def test_a_refused_call_is_shown_with_its_assumptions(application):
    result = invoke("compare", "real", SCALE, "--attr", "factor=0")
    assert result.exit_code == 1
    for part in ("refused these inputs", "--input x=float16:64x256 --attr factor=0", "how=tiles"):
        assert part in result.stderr


def test_kernel_names_tasks_of_another_type(application):
    result = compared("--kernel", "Grad")
    assert result["assumptions"][0] == "The tasks of ScaleGrad are taken for those of Scale."
    assert result["times"][0]["measured_us"] == 500


@pytest.mark.parametrize(
    ("tasks", "options", "message"),
    [
        ([task(9, name="ScaleGrad")], [], "no task of Scale on AI Cores. The most similar are: ScaleGrad."),
        ([task(9)], [], "does not tell which chip it ran on: give --chip"),
        ([task(9)], ["--pick", 2], "there is no --pick 2: the last one is 1"),
        ([task(9)], ["--blocks", 2], "give --tiling too"),
        ([task(9, "-1,256")], ["--chip", "910b4"], "are not one whole shape"),
        ([task(9)], ["--chip", "910b4", "-D", "x=1"], "-D x is no constant"),
    ],
)
def test_bad_input_gets_one_message(folder, tasks, options, message):
    write_profile(folder, *tasks)
    result = invoke("compare", "real", SCALE, *options)
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert message in result.stderr


def test_a_profile_with_no_shapes_and_a_simulated_trace_are_refused(folder):
    write(folder, {"real/kernel_details.csv": table(("Scale", "N/A", 0, 9))})
    assert "has no shapes for Scale" in invoke("compare", "real", SCALE).stderr
    aicprof.save(aicprof.run("add", {"n": 1 << 14, "cores": 1}), "trace.json")
    assert "is simulated: give what a chip measured" in invoke("compare", "trace.json", SCALE).stderr
