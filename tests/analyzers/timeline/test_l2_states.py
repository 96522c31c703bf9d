"""A run gives its duration from every state of L2, and says which to compare with what."""

import json

import pytest
from msgspec.structs import replace

import aicprof
from aicprof.analyzers.quantities import duration
from aicprof.analyzers.timeline import l2_states
from aicprof.profiler.model.profile import Counters, Launches, Profile, Source
from tests.rig import ROOT

STATES = ("cold", "warm", "dirty")
SMALL = {"n": 65536, "cores": 2}


@pytest.fixture(scope="module")
def runs():
    return {state: aicprof.run("add", SMALL, l2=state) for state in STATES}


def durations_us(profiles):
    return {state: aicprof.analyze(profile).duration_us for state, profile in profiles.items()}


def measured(*kernels):
    starts_ps = [index * 10**7 for index in range(len(kernels))]
    launches = Launches(name=list(kernels), start_ps=starts_ps, duration_ps=10**7)
    return Profile(Source("msprof", simulated=False, name="application"), launches, Counters())


@pytest.mark.parametrize("state", STATES)
def test_a_saved_trace_gives_the_durations_of_runs_in_each_state(runs, state, tmp_path):
    aicprof.save(runs[state], tmp_path / "trace.json")
    document = json.loads(aicprof.render(tmp_path / "trace.json", "json"))
    assert document["source"]["l2"] == state
    assert document["duration_by_l2_us"] == durations_us(runs)
    assert document["duration_by_l2_us"]["warm"] < document["duration_by_l2_us"]["cold"]


def test_the_durations_of_a_run_on_two_streams_include_its_overlap():
    profiles = {state: aicprof.run("streams", {"streams": 2}, l2=state) for state in STATES}
    assert aicprof.analyze(profiles["cold"]).duration_by_l2_us == durations_us(profiles)
    assert "applies only to the start" in aicprof.render(profiles["cold"], "markdown")


def test_the_durations_of_a_what_if_include_its_change(runs):
    changed = {state: aicprof.whatif(profile, speed={"MTE2": 2}) for state, profile in runs.items()}
    assert aicprof.analyze(changed["dirty"]).duration_by_l2_us == durations_us(changed) != durations_us(runs)


def test_only_the_other_two_states_are_simulated(runs, monkeypatch):
    simulated = []
    monkeypatch.setattr(l2_states, "times_us", lambda program, chip: simulated.append(program.l2) or (1, 1))
    analysis = aicprof.analyze(runs["warm"])
    assert analysis.duration_by_l2_us["warm"] == analysis.duration_us
    assert simulated == ["cold", "dirty"]


@pytest.mark.parametrize(
    "analyse",
    [
        lambda cold: aicprof.analyze(cold, price=False),
        lambda cold: aicprof.analyze(cold, kernel="add"),
        lambda cold: aicprof.analyze(replace(cold, source=replace(cold.source, model=cold.source.model + 1))),
        lambda _: aicprof.analyze(aicprof.run("add", SMALL, level="task")),
        lambda _: aicprof.analyze(ROOT / "tests/released/trace-2.json.gz"),
        lambda _: aicprof.analyze(measured("add")),
    ],
    ids=["no price", "narrowed", "newer model", "no program", "older model", "measured"],
)
def test_what_is_not_simulated_again_has_no_other_durations(runs, analyse):
    analysis = analyse(runs["cold"])
    assert analysis.duration_by_l2_us is None
    assert "Compare cold" not in aicprof.render(analysis)


@pytest.mark.parametrize("kind", ["text", "markdown"])
def test_a_report_gives_the_other_two_times_and_what_to_compare_them_with(runs, kind):
    text = " ".join(aicprof.render(runs["dirty"], kind).split())
    cold, warm, _ = map(duration, durations_us(runs).values())
    assert "with a dirty L2" in text
    assert f"With --l2 cold it takes {cold}, and with --l2 warm {warm}. Compare cold with msprof op" in text


def test_a_dirty_run_fetches_its_code_as_a_cold_one_does(runs):
    assert [runs[state].launches.cold.tolist() for state in STATES] == [[1], [0], [1]]


@pytest.mark.parametrize(
    ("name", "state"), [("trace-1", "warm"), ("trace-2", "warm"), ("trace-2-cold", "cold")]
)
def test_a_released_trace_keeps_its_state(name, state):
    profile = aicprof.load(ROOT / f"tests/released/{name}.json.gz")
    assert profile.program.l2 == profile.source.l2 == state


def test_an_unknown_state_is_refused():
    with pytest.raises(aicprof.InputError, match="give 'cold', 'warm' or 'dirty'"):
        aicprof.run("add", l2="hot")


def test_a_diff_of_two_states_says_that_they_differ(runs):
    (obstacle,) = aicprof.diff(runs["cold"], runs["dirty"]).obstacles
    assert obstacle == "The base started with a cold L2, and the new one with a dirty one."


@pytest.mark.parametrize(
    ("state", "kernels", "chosen", "is_advised"),
    [
        ("cold", ("add", "mul"), None, True),
        ("warm", ("add", "mul"), "add", True),
        ("dirty", ("add", "mul"), "add", False),
        ("warm", ("add", "add"), None, False),  # a benchmark loop
    ],
)
def test_a_diff_against_a_task_of_an_application_advises_dirty(runs, state, kernels, chosen, is_advised):
    sides = aicprof.analyze(measured(*kernels), kernel=chosen), runs[state]
    for diff in (aicprof.diff(*sides), aicprof.diff(*reversed(sides))):
        assert any("record the run with --l2 dirty" in warning for warning in diff.warnings) is is_advised
