import csv
import json
from collections import defaultdict

import numpy as np
import pytest
from click.testing import CliRunner

import aicprof
from aicprof import ascendc as ac
from aicprof.commands.main import main
from tests.profiler.importers.rig import span, task, timeline, write
from tests.rig import CORPUS, needs_corpus, ub


def slices_nest_and_arrows_hold(path):
    events = json.loads(path.read_text())["traceEvents"]
    threads = defaultdict(list)
    for event in (event for event in events if event["ph"] == "X"):
        start = round(event["ts"] * 1000)
        threads[event["pid"], event["tid"]].append((start, start + round(event["dur"] * 1000)))
    for slices in threads.values():
        stack = []
        for start, end in sorted(slices, key=lambda times: (times[0], -times[1])):
            stack = [open_end for open_end in stack if open_end > start]
            assert end <= min(stack, default=end)
            stack.append(end)
    for end in (event for event in events if event["ph"] in "sf"):
        assert any(
            start <= round(end["ts"] * 1000) <= stop for start, stop in threads[end["pid"], end["tid"]]
        )
    assert min(event["ts"] for event in events if "ts" in event) == 0
    return events


def test_slices_that_overlap_without_nesting_get_threads_of_their_own(tmp_path):
    write(
        tmp_path, {"t.json": timeline(task("Add", 0, 5, launched=-9), span(1, "a", 0, 4), span(1, "b", 2, 4))}
    )
    events = slices_nest_and_arrows_hold(aicprof.export(tmp_path / "t.json", "perfetto", tmp_path / "p.json"))
    assert [event["ts"] for event in events if event["name"] == "Add" or event["ph"] in "sf"] == [10, 0, 10]


@needs_corpus
@pytest.mark.parametrize("name", ["torch-level2", "torch-db", "llm-step", "op-visualize"])
def test_a_real_profile_exports_whole(tmp_path, name):
    profile = aicprof.load(CORPUS / name)
    events = slices_nest_and_arrows_hold(aicprof.export(profile, "perfetto", tmp_path / "p.json"))
    assert sum(event["ph"] == "X" for event in events) == len(profile.launches) + len(profile.spans)


@pytest.mark.parametrize(("example", "chip"), [("transpose", "910b1"), ("matmul", "910b1"), ("gelu", "310b")])
def test_an_opprof_folder_reads_back_with_the_same_metrics(tmp_path, example, chip):
    before = aicprof.analyze(aicprof.run(example, chip=chip))
    folder = aicprof.export(before, "msprof", tmp_path)
    after, traced = aicprof.analyze(folder), aicprof.analyze(folder / "simulator")
    unrecorded = {"bandwidth_ratio", "hbm_bandwidth_gb_s", "l2_hit_ratio", "aic_fixpipe_wait_ratio"}
    kept = {
        name: value for name, value in before.metrics.items() if name not in unrecorded and value is not None
    }
    assert {name: after.metrics[name] for name in kept} == pytest.approx(kept, rel=1e-3, abs=1e-5)
    assert (after.duration_us, after.profile.source.simulated) == (before.duration_us, True)
    assert traced.metrics["overlap_ratio"] == pytest.approx(before.metrics["overlap_ratio"])
    assert len(traced.profile.links) == len(before.profile.links)
    assert (
        traced.profile.events.end_ps[traced.profile.links.source]
        <= traced.profile.events.end_ps[traced.profile.links.target]
    ).all()


def test_each_launch_gets_a_folder_and_its_name_is_no_formula_or_path(tmp_path):
    def body():
        ac.duplicate(ub(0, 64, np.float32), 0, 64)

    body.__name__ = "=1+1/../x"
    folder = aicprof.export(aicprof.run(lambda: [ac.kernel(body)[1]() for _ in range(2)]), "msprof", tmp_path)
    tables = sorted(folder.glob("_1_1____x/[01]/OpBasicInfo_*.csv"))
    assert [next(csv.DictReader(table.read_text().splitlines()))["Op Name"] for table in tables] == [
        "'=1+1/../x"
    ] * 2
    assert len(aicprof.load(folder).launches) == 2


def test_no_command_overwrites_a_profile(folder):
    write(folder, {"run/trace_view.json": timeline(task("Add", 0, 5)), "OPPROF_real/Memory.csv": "measured"})
    aicprof.save(aicprof.run("add", {"n": 64}), "t.json")
    for line in (
        "export run --to perfetto -o run/trace_view.json",
        "export t.json --to msprof -o OPPROF_real",
    ):
        assert CliRunner().invoke(main, line, catch_exceptions=False).exit_code == 2
    assert (folder / "OPPROF_real/Memory.csv").read_text() == "measured"
    assert aicprof.load("run").source.format == "timeline"
