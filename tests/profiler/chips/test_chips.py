import re

import numpy as np
import pytest
from msgspec.structs import replace

import aicprof
from aicprof import ascendc as ac
from aicprof.analyzers.calibration.figures import value_of
from aicprof.profiler.chips.files import builtin_chips, changed_file, load_chip
from aicprof.profiler.model.chip import Fitted
from tests.rig import inserted, launch, ub


@pytest.mark.parametrize(
    ("name", "cube", "vector", "mhz"),
    [("910b1", 24, 48, 1850), ("910b2", 24, 48, 1800), ("910b3", 20, 40, 1800), ("910B4", 20, 40, 1650)],
)
def test_a_launch_gets_the_chips_cores_and_clock(name, cube, vector, mhz):
    profile = aicprof.run(lambda: ac.kernel(mix=(1, 2))(lambda: None)[99](), chip=name)
    assert np.bincount(profile.counters.kind).tolist() == [cube, vector]
    assert profile.counters.cycles / profile.counters.time_us == pytest.approx(mhz)
    assert any("checked against" in note for note in profile.source.notes) is (name == "910b3")


@pytest.mark.parametrize("name", builtin_chips())
def test_every_figure_names_its_source(name):
    lines = builtin_chips()[name].read_text().splitlines()
    figures = [line for line in lines if re.match(r"(?!format|model)\w+ = [^\"]", line)]
    assert figures or name == "910_93"  # which has none of its own
    assert [
        line
        for line in figures
        if not re.search(
            "# .*(guide|samples|mskpp|platform|msopprof|profile|fitted|calibrated|assumed)", line
        )
    ] == []


@pytest.mark.parametrize("example", ["add", "softmax", "matmul"])
def test_on_a_shared_core_every_ratio_is_an_aic_one(example):
    analysis = aicprof.analyze(aicprof.run(example, chip="310b"))
    assert analysis.cores.core.tolist() == ["aic0"]
    assert analysis.metrics["aic_mac_ratio" if example == "matmul" else "aic_vec_ratio"] > 0
    assert {value for name, value in analysis.metrics.items() if name.startswith("aiv")} == {None}


@pytest.mark.parametrize("auto_sync", [True, False])
def test_a_shared_core_runs_both_kinds_of_work_in_one_block_and_its_vector_unit_orders_itself(auto_sync):
    def kernel(x):
        ac.data_copy(ac.LocalTensor(ac.A1, 0, 64, x.dtype), x, 64)
        for _ in range(2):
            ac.exp(ub(240 * 1024, 64), ub(0, 64), 64)
            ac.pipe_barrier(ac.PIPE_V)

    profile = launch(kernel, np.zeros(64, np.float32), chip="310b", auto_sync=auto_sync)
    assert inserted(profile) == ["DataDependency V"]
    assert not any("PipeBarrier" in name for name in profile.labels.name)


def written(tmp_path, text):
    (tmp_path / "mine.toml").write_text(text, "utf-8-sig", newline="\r\n")
    return tmp_path / "mine.toml"


def test_a_users_file_changes_only_what_it_names_and_counts_as_unchecked(tmp_path):
    path = written(tmp_path, 'extends = "910b4"\ncaveat = ""\n[vector.repeat_cycles]\nExp.float = 10')
    chip = load_chip(path)
    assert (chip.name, chip.clock_mhz, chip.vector.repeat_cycles["Exp"]) == (
        "mine",
        1650,
        {"half": 4, "float": 10},
    )
    profile = launch(lambda: ac.exp(ub(0, 640), ub(0, 640), 640), chip=path)
    assert profile.counters.vec_cycles[0] == pytest.approx(22 + 10 * 10)
    assert profile.source.notes == ("mine: this chip has not been checked against measurements.",)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("clock_hz = 5", "unknown field `clock_hz`"),
        ("clock_mhz = 0", "clock_mhz"),
        ("clock_mhz = nan", "clock_mhz"),
        ('hbm.reached_gb_s = "fast"', "hbm.reached_gb_s"),
        ("banks.groups = -1", "banks.groups"),
        ("lines.min_bytes = 100", "min_bytes"),
        ("paths.gm_to_up.latency_ns = 1", "`paths.gm_to_up`: did you mean `gm_to_ub`"),
        ("paths.gm_to_ub.bytes_per_cycle = 0", "bytes_per_cycle.*paths.gm_to_ub"),
        ("vector.repeat_cycles.exp.half = 1", "did you mean `Exp`"),
        ("vector.repeat_cycles.Exp.half = -1", "vector.repeat_cycles.Exp.half"),
        ("scalar.queue_depth.M = 0", "scalar.queue_depth.M"),
        ("format = 2", "format"),
        ("clock_mhz = ", "line 2"),
    ],
)
def test_a_bad_file_is_refused_by_key(tmp_path, text, phrase):
    with pytest.raises(aicprof.InputError, match=f"mine.toml: .*{phrase}"):
        load_chip(written(tmp_path, f'extends = "910b1"\n{text}\n'))


@pytest.mark.parametrize(
    ("text", "phrase"), [('extends = "950"', "`extends` is '950'"), ("", "missing required field")]
)
def test_a_file_must_extend_a_chip_or_be_whole(tmp_path, text, phrase):
    with pytest.raises(aicprof.InputError, match=phrase):
        load_chip(written(tmp_path, text))


def test_a_changed_file_keeps_the_users_figures_and_loads_with_the_changes(tmp_path):
    base = written(tmp_path, 'extends = "910b4"\ntask.start_ns = 1500\nvector.repeat_cycles.Exp.float = 10')
    fitted = {"task.prologue_ns": {"source": '4 "real" launches', "range": [600.0, 800.0]}}
    changes = {"name": "我的卡", "task": {"prologue_ns": 700.5}, "fitted": fitted}
    (tmp_path / "changed.toml").write_text(changed_file(base, changes), "utf-8")
    before, after = load_chip(base), load_chip(tmp_path / "changed.toml")
    assert after == replace(
        before,
        name="我的卡",
        task=replace(before.task, prologue_ns=700.5),
        fitted=before.fitted | {"task.prologue_ns": Fitted('4 "real" launches', (600, 800))},
    )


def test_a_calibrated_figure_lies_within_its_own_range():
    outside = [
        (chip.name, name)
        for chip in map(load_chip, builtin_chips())
        for name, fitted in chip.fitted.items()
        if not fitted.range[0] <= value_of(chip, name) <= fitted.range[1]
    ]
    assert (outside, bool(load_chip().fitted)) == ([], True)


@pytest.mark.parametrize(
    ("name", "chip"),
    [
        *[
            ("Ascend910B3", "910b3"),
            ("ascend910b", "910b1"),
            ("Ascend910_9382", "910b2"),
            ("dav-2201", "910b1"),
        ],
        *[("Ascend910_9391", "910_93"), ("Ascend310B4", "310b"), ("Ascend910B4-1", "910_9362")],
    ],
)
def test_a_chip_is_found_by_the_names_that_people_use(name, chip):
    assert load_chip(name).name == chip
