"""The "measurements" here come from a chip file with known figures, which the fit must find again."""

import json

import pytest
from click.testing import CliRunner

import aicprof
from aicprof import ascendc as ac
from aicprof.commands.main import main
from aicprof.profiler.chips.files import chip_file, load_chip
from tests.profiler.importers.rig import table, write
from tests.rig import CORPUS, needs_corpus

KERNELS = {
    "add": {"n": 1 << 17, "cores": 2},
    "gelu": {"n": 1 << 14, "cores": 2, "buffers": 1},
    "softmax": {"rows": 16, "cores": 2},
    "transpose": {"rows": 128, "cols": 256, "cores": 1},
}


def invoke(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def duration_us(kernel, params, chip):
    return aicprof.analyze(aicprof.run(kernel, params, chip=chip)).duration_us


def test_the_fitted_chip_is_right_on_a_kernel_that_it_has_not_seen(folder):
    (folder / "card.toml").write_text(
        'extends = "910b1"\ntask.start_ns = 1500\npaths.gm_to_ub.bytes_per_cycle = 70'
    )
    cases = ""
    for name, params in KERNELS.items():
        aicprof.save(aicprof.run(name, params), f"{name}.json")
        cases += f'[[case]]\ntrace = "{name}.json"\nmeasured_us = {duration_us(name, params, "card.toml")}\n'
    (folder / "cases.toml").write_text(cases, "utf-8-sig")
    result = invoke("calibrate cases.toml -o mine.toml")
    assert (result.exit_code, "left out" in result.stdout) == (0, True)

    unseen = "add", {"n": 1 << 16, "cores": 1, "tile": 2048, "buffers": 1}
    real, before, after = (duration_us(*unseen, chip) for chip in ("card.toml", "910b1", "mine.toml"))
    assert abs(after - real) < 0.05 * real < 0.07 * real < abs(before - real)
    chip = load_chip("mine.toml")
    assert chip.scalar.operation_cycles == load_chip().scalar.operation_cycles  # no case has any
    assert [line.split()[-1] for line in result.stdout.splitlines() if "cycles.divide" in line] == ["no"]
    assert chip.fitted["task.start_ns"].source == "4 measured launches of 4 kernels"
    assert "mixed" not in chip.ranges  # no case is of that kind
    assert chip.ranges["short"] != load_chip().ranges["short"]
    assert "calibrated on 4 measured launches" in chip.caveat


@pytest.mark.parametrize(
    ("case", "phrase"),
    [
        ("", "has no [[case]]"),
        ('[[case]]\ntrace = "t.json"', "needs either"),
        ('[[case]]\ntrace = "t.json"\nmeasured_us = -1', "measured_us"),
        ('[[case]]\ntrace = "t.json"\nmeasured = "t.json"', "is simulated"),
        ('[[case]]\ntrace = "t.json"\nmeasured = "kernel_details.csv"', "choose one with `kernel`"),
        ('[[case]]\ntrace = "kernel_details.csv"\nmeasured_us = 1', "holds no instructions"),
        ('[[case]]\ntrace = "absent.json"\nmeasured_us = 1', "does not exist"),
    ],
)
def test_a_bad_case_is_one_message_and_writes_nothing(folder, case, phrase):
    aicprof.save(aicprof.run("add", {"n": 4096}), "t.json")
    (folder / "kernel_details.csv").write_text(table(("a", "AI_CORE", 0, 5), ("b", "AI_CORE", 9, 5)))
    (folder / "cases.toml").write_text(case)
    result = invoke("calibrate cases.toml -o mine.toml")
    assert (result.exit_code, phrase in result.stderr, (folder / "mine.toml").exists()) == (2, True, False)


def test_a_simulated_time_has_the_range_of_its_kind():
    document = json.loads(invoke("run gelu --l2 warm --format json --no-price").stdout)
    low, high = load_chip().ranges["warm"]
    time_us = document["duration_us"]
    assert document["duration_range_us"] == pytest.approx([low * time_us, high * time_us], abs=1e-3)
    assert document["source"]["model"] == 3


@pytest.mark.parametrize(
    ("arguments", "kind"),
    [
        ("gelu -D n=8388608", "vector"),
        ("gelu -D n=4096", "short"),
        ("matmul", "cube"),
        ("gelu --l2 dirty", "application"),
    ],
)
def test_each_kind_of_launch_has_a_range_of_its_own(arguments, kind):
    document = json.loads(invoke(f"run {arguments} --format json --no-price --no-data").stdout)
    factors = [time_us / document["duration_us"] for time_us in document["duration_range_us"]]
    assert factors == pytest.approx(load_chip().ranges[kind], abs=1e-3)


@pytest.mark.parametrize(
    ("chip", "reason"),
    [
        ('extends = "310b"', "too few measurements"),
        ('extends = "910_93"', "too few measurements"),
        ('extends = "910b1"\nclock_mhz = 1000', "too few measurements"),
        (
            chip_file("910b1").read_text().replace("clock_mhz = 1850", "clock_mhz = 900"),
            "too few measurements",
        ),
        (
            'extends = "910b1"\nranges.cube = [0.9, 1.1]',
            "application has not been measured",
        ),
    ],
    ids=["310b", "910_93", "extended", "copied", "other kind"],
)
def test_with_no_evidence_there_is_no_range_and_the_verdict_says_why(folder, chip, reason):
    (folder / "own.toml").write_text(chip)
    analysis = aicprof.analyze(aicprof.run("add", {"n": 4096}, chip="own.toml", l2="dirty"), price=False)
    assert analysis.duration_range_us is None
    assert reason in analysis.null_reasons["duration_range_us"]
    assert f"with no range: {analysis.null_reasons['duration_range_us']}." in analysis.verdict


def test_a_copy_of_a_chip_from_before_triton_has_its_range_only_with_the_built_in_figures(folder):
    older = chip_file("910b1").read_text().replace("triton_mixed =", "# triton_mixed =")
    (folder / "same.toml").write_text(older)
    (folder / "slower.toml").write_text(older.replace("clock_mhz = 1850", "clock_mhz = 900"))
    assert (load_chip("same.toml").ranges, load_chip("slower.toml").ranges) == (load_chip().ranges, {})


def test_a_run_that_mostly_waits_for_the_hosts_assumed_costs_has_no_range():
    analysis = aicprof.analyze(aicprof.run("streams", {"streams": 1}), price=False)
    assert analysis.duration_range_us is None
    assert "with no range: much of it lies between launches" in analysis.verdict


@needs_corpus
def test_against_a_measured_profile_a_diff_shows_the_error_by_pipe_and_no_noise():
    measured = aicprof.analyze(CORPUS / "op-matmul")
    assert measured.duration_range_us is None
    text = aicprof.render(aicprof.diff(measured, aicprof.run("matmul")))
    assert "aic_mte2_time_us" in text.split("Simulated against measured")[1].split("By kernel")[0]
    assert "noise" not in text


@needs_corpus
def test_a_real_profile_gives_the_task_time_of_a_case_and_one_case_gives_no_ranges(folder):
    aicprof.save(aicprof.run("matmul", {"m": 256, "n": 256, "k": 256}, l2="cold"), "t.json")
    (folder / "cases.toml").write_text(f'[[case]]\ntrace = "t.json"\nmeasured = "{CORPUS / "op-matmul"}"')
    result = invoke("calibrate cases.toml -o mine.toml")
    (row,) = (line.split() for line in result.stdout.splitlines() if line.startswith("t.json"))
    measured_us, before, after, left_out = (float(cell.rstrip("%")) for cell in row[2:])
    assert measured_us == pytest.approx(aicprof.analyze(CORPUS / "op-matmul").duration_us, abs=0.01)
    assert abs(after) < abs(before) == pytest.approx(abs(left_out), abs=0.2)  # no other case is left
    assert load_chip("mine.toml").ranges == {}


@pytest.mark.parametrize(
    ("l2", "launches", "phrase"),
    [("warm", 1, "--l2 cold"), ("dirty", 1, "--l2 cold"), ("cold", 2, "one launch")],
)
@pytest.mark.parametrize("line", ["calibrate cases.toml -o mine.toml", "diff t.json op", "diff op t.json"])
def test_a_warm_or_dirty_launch_is_not_set_against_what_msprof_op_measured(
    folder, line, l2, launches, phrase
):
    kernel = ac.kernel(lambda: ac.pipe_barrier(ac.PIPE_ALL))
    aicprof.save(aicprof.run(lambda: [kernel[1]() for _ in range(launches)], l2=l2), "t.json")
    write(folder, {"op/OpBasicInfo.csv": "Op Name,Op Type,Task Duration(us),Block Dim\nk,vector,3.5,1"})
    (folder / "cases.toml").write_text('[[case]]\ntrace = "t.json"\nmeasured = "op"')
    result = invoke(line)
    assert (result.exit_code, phrase in result.stderr, (folder / "mine.toml").exists()) == (2, True, False)
