import json
import os
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

import aicprof
from aicprof import acl
from aicprof import ascendc as ac
from aicprof.commands.main import main
from aicprof.examples import example_files
from aicprof.profiler.model.application import Activity
from tests.rig import source_at, ub


@ac.kernel
def fill(y, passes):
    for _ in range(passes):
        ac.duplicate(ub(0, 8192), 1, 8192)
    ac.pipe_barrier(ac.PIPE_ALL)
    ac.data_copy(y[ac.get_block_idx() * 8 :], ub(0, 8192), 8)


def test_two_streams_overlap_copies_with_launches_and_the_diff_shows_the_gain(tmp_path):
    one, two = (aicprof.run("streams", {"streams": count}, l2="warm") for count in (1, 2))
    copy_us = 5 + 32 * 8192 * 4 / 25e3
    change = aicprof.diff(one, two)
    assert change.base.duration_us == pytest.approx(change.base.breakdown_us.computing + 5 * copy_us)
    assert change.new.duration_us == pytest.approx(5 * copy_us + two.launches.duration_ps[-1] / 1e6, abs=0.1)
    (advice,) = (finding for finding in change.base.findings if finding.rule == "copies")
    assert change.by_cause[0].name == "idle: copy"
    assert advice.gain_us == pytest.approx(change.base.duration_us - change.new.duration_us, rel=0.05)
    copies = two.spans.take(two.spans.activity == Activity.COPY)
    assert copies.start_ps[1] == two.launches.start_ps[0]
    assert set(two.spans.name[two.launches.call]) == {"aclrtLaunchKernel"}
    aicprof.save(two, tmp_path / "t.json")
    assert aicprof.replay(aicprof.load(tmp_path / "t.json")) == two


@pytest.mark.parametrize(("blocks", "together"), [(24, True), (25, False)])
def test_launches_on_two_streams_share_the_cores(blocks, together):
    def host():
        for _ in range(2):
            fill[blocks, acl.create_stream()](acl.malloc(512, np.float32), 800)

    profile = aicprof.run(host)
    assert (profile.launches.start_ps[1] < profile.launches.end_ps[0]) == together
    assert len(set(profile.counters.core)) == (48 if together else 25)


def test_a_launch_that_was_made_later_may_start_first_and_events_time_it():
    elapsed = []

    def host():
        slow, fast, (start, end) = (
            acl.create_stream(),
            acl.create_stream(),
            (acl.create_event() for _ in "se"),
        )
        x, y = acl.malloc(1 << 22, np.float32), acl.malloc(8, np.float32)
        acl.record_event(start, slow)
        acl.memcpy_async(x, acl.malloc_host(1 << 22, np.float32), slow)
        acl.record_event(end, slow)
        fill[2, slow](x, 1)
        fill[1, fast](y, 1)
        acl.synchronize_device()
        elapsed.append(acl.event_elapsed_time(start, end))

    profile = aicprof.run(host)
    assert (profile.launches.blocks.tolist(), profile.counters.launch.tolist()) == ([1, 2], [0, 1, 1])
    assert aicprof.replay(profile) == profile
    assert elapsed == pytest.approx([(1 << 24) / 25e6 + 0.005], rel=0.02)


def early_copy(y, host):
    acl.memcpy(host, y)


def early_read(y, host):
    acl.memcpy_async(host, y)
    return host.array


def early_free(y, host):
    acl.free(y)


def use_after_free(y, host):
    acl.synchronize_stream()
    acl.free(y)
    fill[1](y, 1)


def too_long(y, host):
    acl.memcpy_async(host[:4], y)


@pytest.mark.parametrize(
    ("mistake", "why"),
    [
        (early_copy, "reads .* while the launch"),
        (early_read, "while the copy"),
        (early_free, "frees"),
        (use_after_free, "released at"),
        (too_long, "16 B past the end"),
    ],
)
def test_a_mistake_of_the_host_is_a_fault(mistake, why):
    def host():
        fill[1](y := acl.malloc(8, np.float32), 1)
        mistake(y, acl.malloc_host(8, np.float32))

    with pytest.raises(aicprof.KernelError, match=why):
        aicprof.run(host)


def test_a_leak_a_late_release_and_unordered_streams_warn_at_their_lines():
    def host():
        leaked = acl.malloc(8, np.float32)
        stream = acl.create_stream()
        fill[1](leaked, 1)
        fill[1, stream](leaked, 1)
        acl.reset_device()
        acl.destroy(stream)

    profile = aicprof.run(host)
    lines = {
        source_at(profile, note.split(": ")[0]).strip(): note
        for note in profile.source.notes
        if ".py:" in note
    }
    assert "never released" in lines["leaked = acl.malloc(8, np.float32)"]
    assert "after aclrtResetDevice" in lines["acl.destroy(stream)"]
    assert "different streams" in lines["fill[1, stream](leaked, 1)"]


@pytest.mark.parametrize(("options", "has_events"), [("", True), ("trace:task", False)])
def test_the_articles_workflow(folder, options, has_events):
    (folder / "demo.py").write_text(example_files()["gelu"].read_text() + "\nmain()\n")
    environment = os.environ | {"PROFILING_MODE": "true", "PROFILING_OPTIONS": options}
    subprocess.run([sys.executable, "demo.py"], env=environment, check=True)
    assert bool(len(aicprof.load("profiling_result").events)) == has_events
    for line, shown in (
        (
            "--analyze --output=./profiling_result",
            f"{aicprof.analyze(aicprof.run('gelu')).duration_us:.2f} µs",
        ),
        ("--visualize --input=./profiling_result --output=./report.html", "wrote report.html"),
        ("--analyze --counters=all --output=./detailed_profile", "8 Vector cores"),
    ):
        assert shown in CliRunner().invoke(main, line.split(), catch_exceptions=False).output


@pytest.mark.parametrize(
    "line", [["--application=demo.py"], ["op", "demo.py"], [f"--application={sys.executable} script.py"]]
)
def test_msprofs_spellings_run_a_kernel(folder, line):
    (folder / "demo.py").write_text(text := example_files()["gelu"].read_text())
    (folder / "script.py").write_text(text + "\nmain()\n")
    result = CliRunner().invoke(main, [*line, "--output", "out", "--format", "json"], catch_exceptions=False)
    assert json.loads(result.stdout)["duration_us"] == aicprof.analyze("out").duration_us


def test_an_estimate_is_the_gain_of_the_run_where_copies_hide_that_of_the_launches():
    before = aicprof.analyze(aicprof.run("streams"))
    advised = before.findings[0]
    blocks = int(advised.advice.split()[1])
    after = aicprof.analyze(aicprof.run("streams", {"cores": blocks}), price=False)
    assert advised.gain_us == pytest.approx(before.duration_us - after.duration_us, rel=0.05)
    assert advised.gain_us < before.duration_us / 5
    assert "the whole run by" in advised.evidence


@pytest.mark.parametrize(
    ("sets", "resets", "is_released"),
    [([1], [1], True), ([1], [0], False), ([0, 0], [0], False), ([0, 0], [0, 0], True)],
)
def test_only_the_last_reset_of_the_device_that_was_set_releases_it(sets, resets, is_released):
    def host():
        for device in sets:
            acl.set_device(device)
        memory = acl.malloc(8, np.float32)
        fill[1](memory, 1)
        acl.synchronize_stream()
        for device in resets:
            acl.reset_device(device)
        acl.free(memory)

    notes = " ".join(aicprof.run(host).source.notes)
    assert ("after aclrtResetDevice" in notes) is is_released
    assert ("resets device 0, but the program uses device 1" in notes) is (sets[0] != resets[0])
