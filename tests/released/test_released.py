"""Traces, chip files and a script, as releases wrote and documented them. Never write them again."""

import functools
import gzip
import importlib
import inspect
import json
from pathlib import Path

import msgspec
import pandas as pd
import pytest

import aicprof
from aicprof.profiler.chips.files import changed_file, for_todays_model, load_chip
from aicprof.profiler.model.chip import MODEL
from tests.rig import finding

HERE = Path(__file__).parent
REPLAYABLE = ["trace-1-cpp", "trace-1-cube", "trace-1-streams", "trace-2-cpp", "trace-2-cube", "trace-2-cold"]


def load(name):
    return aicprof.load(HERE / f"{name}.json.gz")


def figures_of(chip):
    """Every number of a chip, by its key. Only the operations that it has may differ between releases."""
    tables = msgspec.to_builtins(chip)
    del tables["vector"]["repeat_cycles"], tables["cube"]["fractal_cycles"]
    return pd.json_normalize(tables).select_dtypes(["number", "bool"]).iloc[0].to_dict()


def saved_profile(name):
    return json.loads(gzip.decompress((HERE / f"{name}.json.gz").read_bytes()))["aicprof"]["profile"]


def test_the_first_released_trace_opens_whole_and_is_simulated_again():
    saved = aicprof.load(HERE / "trace-1.json.gz")
    assert aicprof.analyze(saved).metrics["aiv_mte2_ratio"] > 0
    assert len(aicprof.replay(saved).events) == len(saved.events) == 288


@pytest.mark.parametrize("name", [*REPLAYABLE, "trace-1-task", "trace-2-task"])
def test_a_released_trace_opens_with_every_cell_and_gives_a_page(name):
    profile, saved = aicprof.load(HERE / f"{name}.json.gz"), saved_profile(name)
    for table in ("launches", "counters", "lanes", "labels", "events", "links", "marks", "tracks", "spans"):
        for column, cells in saved[table].items():
            assert [
                None if cell != cell else cell for cell in getattr(profile, table)[column].tolist()
            ] == cells
    assert profile.files == saved["files"]
    assert aicprof.analyze(profile).verdict in aicprof.render(profile, "html")


@pytest.mark.parametrize("name", REPLAYABLE)
def test_a_released_trace_says_that_its_times_are_old_and_is_simulated_again_with_todays_model(
    name, tmp_path
):
    saved = load(name)
    aicprof.save(saved, tmp_path / "again.json")
    for profile in (saved, aicprof.load(tmp_path / "again.json")):
        assert profile.launches == saved.launches
        assert sum("times of this trace are those of version" in note for note in profile.source.notes) == 1
        again = aicprof.replay(profile)
        assert (again.source.model, again.source.first_model) == (MODEL, saved.source.model)
        assert not any("times of this trace are" in note for note in again.source.notes)
        assert any("simulated again with today's model" in note for note in again.source.notes)
        assert again.counters.gm_bytes.tolist() == saved.counters.gm_bytes.tolist()


@pytest.mark.parametrize("name", [*REPLAYABLE, "trace-1-task", "trace-2-task"])
def test_the_built_in_chip_of_a_released_trace_becomes_todays(name):
    saved = load(name)
    chip, today = for_todays_model(saved.chip), load_chip(saved.source.chip)
    assert figures_of(chip) == pytest.approx(figures_of(today))


def test_a_figure_that_the_user_changed_is_kept_in_a_released_chip_file(tmp_path):
    text = (HERE / "chip-1-whole.toml").read_text()
    (tmp_path / "own.toml").write_text(text.replace("start_ns = 500", "start_ns = 700"))
    chip, today = load_chip(tmp_path / "own.toml"), load_chip()
    assert (chip.task.start_ns, chip.task.prologue_ns) == (700, today.task.prologue_ns)
    assert "has not been checked" in chip.caveat
    assert "written for version 1" in chip.caveat


CALIBRATED_BY_VERSION_2 = """
extends = "910b1"
name = "card"
caveat = "this chip is calibrated on 5 measured launches of 5 kernels."
task.cold.prologue_ns = 1500
ranges = { short = [0.7, 1.3], scalar = [0.8, 1.1], copy = [0.8, 1.1], any = [0.8, 1.2] }
fitted."task.cold.prologue_ns" = { source = "5 measured launches of 5 kernels", range = [1200, 1800] }
"""


def test_a_chip_that_version_2_calibrated_keeps_its_cold_start_and_does_not_wait_for_code_twice(tmp_path):
    (tmp_path / "card.toml").write_text(CALIBRATED_BY_VERSION_2)
    (tmp_path / "again.toml").write_text(changed_file(tmp_path / "card.toml", {"clock_mhz": 1700}))
    for name in ("card.toml", "again.toml"):
        chip = load_chip(tmp_path / name)
        assert (chip.task.cold.prologue_ns, chip.task.fetch.kib_ns) == (1500, 0)
        assert chip.ranges == {"short": (0.7, 1.3), "vector": (0.8, 1.2)}


def test_a_retired_figure_that_was_turned_off_is_named(tmp_path):
    (tmp_path / "own.toml").write_text('extends = "910b1"\nl2.starts_clean = false')
    assert "`l2.starts_clean` has no effect any more" in load_chip(tmp_path / "own.toml").caveat


def test_a_chip_file_of_a_later_model_is_refused(tmp_path):
    (tmp_path / "own.toml").write_text(f'extends = "910b1"\nmodel = {MODEL + 1}')
    with pytest.raises(aicprof.InputError, match=f"this aicprof has version {MODEL}"):
        load_chip(tmp_path / "own.toml")


@pytest.mark.parametrize(("name", "version"), [("chip-1", 1), ("chip-1-whole", 1), ("chip-2-whole", 2)])
def test_a_released_chip_file_gives_todays_times_and_says_that_it_is_old(name, version):
    shape = {"m": 128, "n": 256, "k": 256}
    profile = aicprof.run("matmul", shape, chip=HERE / f"{name}.toml")
    assert profile.launches == aicprof.run("matmul", shape).launches
    assert f"written for version {version} of the timing model" in profile.source.notes[0]


@pytest.mark.parametrize("name", REPLAYABLE)
def test_a_what_if_that_changes_nothing_gains_nothing_on_a_released_trace(name):
    analysis = aicprof.analyze(aicprof.whatif(load(name), speed={"V": 1}))
    assert analysis.profile.source.whatif.base_duration_us == pytest.approx(analysis.duration_us)


@pytest.mark.parametrize("name", ["trace-1", "trace-2"])
def test_the_gain_of_advice_on_a_released_trace_is_that_of_todays_model(name):
    saved = load(name)
    today, doubled = aicprof.replay(saved), aicprof.whatif(saved, buffers=2)
    gain_us = aicprof.analyze(today).duration_us - aicprof.analyze(doubled).duration_us
    assert gain_us > 1
    assert finding(saved, "double-buffering").gain_us == pytest.approx(gain_us, abs=1e-3)
    assert aicprof.analyze(saved).plan.steps == aicprof.analyze(today).plan.steps
    assert f"leads from {aicprof.analyze(today).duration_us:.2f} µs" in aicprof.render(saved, "markdown")


def test_a_trace_of_version_1_still_names_what_it_did_not_record_when_it_is_simulated_again():
    assert "Not checked: scattered" in finding(aicprof.replay(load("trace-1")), "races").evidence


def test_the_masks_of_a_released_trace_are_not_judged():
    assert finding(load("trace-2-cpp"), "repeated-masks").status == "unknown"


def test_a_diff_across_versions_of_the_model_says_so_first():
    change = aicprof.diff(HERE / "trace-1-cpp.json.gz", aicprof.run("add"))
    assert change.verdict.startswith(f"The timing model changed from version 1 to {MODEL}.")
    with pytest.raises(aicprof.InputError, match="different versions of the timing model"):
        aicprof.gate(
            aicprof.diff(HERE / "trace-1.json.gz", aicprof.run("add", {"n": 64})), "duration_us>+9999%"
        )


@pytest.mark.parametrize(("module", "names"), json.loads((HERE / "names-1.json").read_text()).items())
def test_every_released_name_and_argument_is_still_there(module, names):
    for name, parameters in names.items():
        found = functools.reduce(getattr, name.split("."), importlib.import_module(module))
        if parameters is not None:
            now = [  # a new argument that only a keyword can give may stand anywhere
                parameter.name
                for parameter in inspect.signature(found).parameters.values()
                if parameter.name in parameters or parameter.kind is not parameter.KEYWORD_ONLY
            ]
            assert now[: len(parameters)] == parameters, name
