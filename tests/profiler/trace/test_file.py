import json
import re
from itertools import pairwise

import msgspec
import pytest

import aicprof
from aicprof.profiler.trace import view
from tests.rig import CORPUS, needs_corpus

SMALL = {"n": 40001, "cores": 2}


@pytest.fixture(scope="module")
def profile():
    return aicprof.run("add", SMALL)


def saved(profile, path):
    aicprof.save(profile, path)
    return path


@pytest.mark.parametrize("name", ["trace.json", "trace.json.gz", "trace"])
@pytest.mark.parametrize("level", ["task", "instruction"])
def test_a_trace_reads_back_equal_and_the_same_input_gives_the_same_bytes(tmp_path, name, level):
    first, second = (aicprof.run("add", SMALL, level=level) for _ in range(2))
    assert aicprof.load(saved(first, tmp_path / name)) == first
    assert (tmp_path / name).read_bytes() == saved(second, tmp_path / "again" / name).read_bytes()


@needs_corpus
def test_a_real_profile_reads_back_equal(tmp_path):
    real = aicprof.load(CORPUS / "torch-level1/rank0_ascend_pt")
    assert aicprof.load(saved(real, tmp_path / "real.json")) == real


@pytest.mark.parametrize("example", ["softmax", "matmul"])
def test_a_saved_trace_holds_all_that_is_needed_to_time_it_again(tmp_path, example):
    original = aicprof.run(example)
    assert aicprof.replay(aicprof.load(saved(original, tmp_path / "trace.json"))) == original


def test_a_replay_follows_the_chip_that_the_profile_holds(profile):
    slow = msgspec.structs.replace(profile.chip, clock_mhz=925)
    again = aicprof.replay(msgspec.structs.replace(profile, chip=slow))
    assert again.counters.vec_us == pytest.approx(2 * profile.counters.vec_us)


def test_a_task_level_trace_keeps_the_counters_and_cannot_be_replayed(profile):
    small = aicprof.run("add", SMALL, level="task")
    assert (small.counters, small.launches, len(small.events)) == (profile.counters, profile.launches, 0)
    with pytest.raises(aicprof.InputError, match="--level instruction"):
        aicprof.replay(small)


def test_the_view_has_a_process_for_each_core_a_thread_for_each_pipe_and_paired_flows(profile, tmp_path):
    events = json.loads(saved(profile, tmp_path / "trace.json").read_text())["traceEvents"]
    names = {
        kind: [event["args"]["name"] for event in events if event["name"] == f"{kind}_name"]
        for kind in ("process", "thread")
    }
    assert names["process"] == ["Launches (simulated)", "aiv0", "aiv1"]
    assert names["thread"] == ["Stream 0", *["S", "MTE2", "V", "MTE3"] * 2]
    assert sum(event["name"] == "Add" for event in events) == 10  # 40,001 elements in tiles of 4,096
    starts, ends = ({event["id"]: event["ts"] for event in events if event["ph"] == phase} for phase in "sf")
    assert starts
    assert all(starts[number] < ends[number] for number in starts.keys() | ends.keys())


def test_slices_are_whole_nanoseconds_that_never_overlap_and_arrows_point_forward(profile, tmp_path):
    events = json.loads(saved(profile, tmp_path / "trace.json").read_text())["traceEvents"]
    slices = {}
    for event in (event for event in events if event["ph"] == "X"):
        start, length = round(event["ts"] * 1000), round(event["dur"] * 1000)  # as Perfetto reads them
        slices.setdefault((event["pid"], event["tid"]), []).append((start, start + length))
    for lane in slices.values():
        assert all(before[1] <= after[0] for before, after in pairwise(sorted(lane)))
    began = {}
    for end in (event for event in events if event["ph"] in "sf"):
        lane, at = slices[end["pid"], end["tid"]], round(end["ts"] * 1000)
        (began[end["ph"], end["id"]],) = (start for start, stop in lane if start <= at < stop)
    assert all(start < began["f", number] for (phase, number), start in began.items() if phase == "s")


def test_a_large_view_is_thinned_and_says_so_while_the_profile_stays_whole(profile, tmp_path, monkeypatch):
    monkeypatch.setattr(view, "MAX_EVENTS", 20)
    path = saved(profile, tmp_path / "trace.json")
    document = json.loads(path.read_text())
    assert sum(event["ph"] == "X" for event in document["traceEvents"]) == 20 + 1
    assert "only the first 20" in document["otherData"]["left_out"]
    assert aicprof.load(path) == profile


@pytest.mark.parametrize(
    ("damage", "phrase"),
    [
        (lambda text: text[: len(text) // 2], "not a complete trace"),
        (lambda text: "", "is empty"),
        (lambda text: re.sub(r'"version":\d+', '"version":99', text), "format 99"),
        (lambda text: text.replace('"lane":[', '"lane":[0,'), "differ in length"),
        (
            lambda text: text.replace('"forms":{"values":[0,', '"forms":{"values":[9999,'),
            "codes.forms is out of range",
        ),
        (lambda text: text.replace('"forms":{"values":[0,', '"forms":{"values":[0.5,'), "Expected `int`"),
        (lambda text: text.replace('"name":["', '"name":[null,"'), "column name: Expected `str`"),
        (lambda text: text.replace('"core":[0,1]', '"core":[0,7]'), "a core that has no counters"),
        (lambda text: re.sub(r'"buffers":\[\d+,', '"buffers":[', text), "a queue that its block lacks"),
        (lambda text: text.replace('"memory":"UB"', '"memory":"GM"'), "copies within global memory"),
        (lambda text: "[]", "holds no task, slice or counter"),
    ],
)
def test_a_damaged_trace_gets_a_message(profile, tmp_path, damage, phrase):
    path = saved(profile, tmp_path / "trace.json")
    path.write_text(damage(path.read_text()))
    with pytest.raises(aicprof.InputError, match=phrase):
        aicprof.load(path)


def test_a_trace_that_an_editor_saved_again_is_the_same(profile, tmp_path):
    path = saved(profile, tmp_path / "trace.json")
    path.write_text(
        json.dumps(json.loads(path.read_text()), indent=1, sort_keys=True), "utf-8-sig", newline="\r\n"
    )
    assert aicprof.load(path) == profile
