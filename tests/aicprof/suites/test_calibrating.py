"""`aicprof calibrate` on the file of a suite."""

from pathlib import Path

import pytest

import aicprof
from aicprof.commands.calibration_suite import cases_of_suite
from tests.aicprof.test_calibrate import invoke

ADD = '"add", "-D", "n=4096", "-D", "cores=1"'


def write_suite(**cases):
    tables = (f'[[case]]\nname = "{name}"\nrun = [{run}]\n{rest}\n' for name, (run, rest) in cases.items())
    Path("suite.toml").write_text("".join(tables))


def test_it_fits_what_the_same_traces_fit_and_names_the_rest(folder):
    write_suite(
        small=(ADD, "measured_us = 4"),
        gelu=('"gelu", "-D", "n=4096", "-D", "cores=1"', "measured_us = 6"),
        unmeasured=('"softmax"', ""),
        several=('"streams", "--no-data"', "measured_us = 90"),
        lost=('"lost.py"', "measured_us = 1"),
    )
    result = invoke("calibrate suite.toml -o of_suite/card.toml")
    assert result.exit_code == 0, result.stderr
    assert "with no `measured_us`: unmeasured" in result.stderr
    assert "lost is left out: lost.py does not exist" in result.stderr
    assert "launches, and the fit needs the time of one" in result.stderr
    traces = ""
    for name, measured_us in (("add", 4), ("gelu", 6)):
        aicprof.save(aicprof.run(name, {"n": 4096, "cores": 1}), f"{name}.json")
        traces += f'[[case]]\ntrace = "{name}.json"\nmeasured_us = {measured_us}\n'
    Path("traces.toml").write_text(traces)
    invoke("calibrate traces.toml -o of_traces/card.toml")
    assert Path("of_suite/card.toml").read_text() == Path("of_traces/card.toml").read_text()


def test_of_several_chips_one_is_chosen_and_kept_runs_are_used(folder, capsys):
    Path("own.toml").write_text('extends = "910b1"\nname = "own"')
    write_suite(
        ours=(f'{ADD}, "--chip", "own.toml"', "measured_us = 4"),
        other=(f'{ADD}, "--chip", "910b4"', "measured_us = 5"),
    )
    assert "choose the one to fit with --chip" in invoke("calibrate suite.toml -o card.toml").stderr
    assert "would be overwritten" in invoke("calibrate suite.toml -o own.toml").stderr
    _, (case,) = cases_of_suite(Path("suite.toml"), "own.toml", Path("card.toml"))
    assert (case.name, case.measured_us) == ("ours", {"task": 4})
    assert capsys.readouterr().err == "warning: other is left out: it is a case of the 910b4\n"


@pytest.mark.parametrize(("rest", "phrase"), [("", "has `measured_us`"), ("measured = 4", "no such key")])
def test_a_suite_with_no_measurement_is_refused(folder, rest, phrase):
    write_suite(add=(ADD, rest))
    result = invoke("calibrate suite.toml -o card.toml")
    assert (result.exit_code, phrase in result.stderr, Path("card.toml").exists()) == (2, True, False)
