from pathlib import Path

import pytest
from click.testing import CliRunner

import aicprof
from aicprof.commands.main import main


@pytest.mark.parametrize("by_pointer", ["0", "1"])
def test_without_data_the_input_that_steers_is_kept_and_the_times_are_the_same(folder, by_pointer):
    values = "float32:[5,0,0,0,0,0,0,0]", "float32:1024", "float32:1024", by_pointer
    kernel = [str(Path(__file__).with_name("steered.cpp")), "--launch", "steered", "--blocks", "1"]
    kernel += [word for value in values for word in ("--arg", value)]
    for options in (["-o", "real.json"], ["-o", "dry.json", "--no-data"]):
        CliRunner().invoke(main, ["run", *kernel, "--no-price", *options], catch_exceptions=False)
    real, dry = aicprof.load("real.json"), aicprof.load("dry.json")
    assert (dry.events, dry.counters) == (real.events, real.counters)
    assert "The kernel reads values that come from limits, so --no-data computed those." in dry.source.notes
