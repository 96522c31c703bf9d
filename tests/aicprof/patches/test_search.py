"""`--patch` keeps only what it has run, and what is then right and faster."""

import json
import subprocess

import pytest
from click.testing import CliRunner

import aicprof
from aicprof.analyzers.patch import Edit
from aicprof.commands.main import main
from aicprof.patches import ways
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.editor import CannotSimulateError
from aicprof.profiler.edits.queues import SetBuffers
from aicprof.profiler.edits.tiling import SetBlocks
from tests.rig import DOUBLING_KERNEL

KERNEL = f"""{DOUBLING_KERNEL}
def main(tile=8192):
    x = np.random.rand(1 << 16).astype(np.float32)
    y = np.zeros_like(x)
    double[1](x, y, tile)
    y.tofile("y.bin")
    (2 * x).tofile("expected.bin")
"""
RACY = """\
import numpy as np
from aicprof import ascendc as ac

@ac.kernel
def copy(x, y):
    a = ac.LocalTensor(ac.VECCALC, 0, 256, x.dtype)
    ac.data_copy(a, x, 256)
    ac.data_copy(y, a, 256)

def main():
    copy[1](np.arange(256, dtype=np.float32), np.zeros(256, np.float32))
"""
TWO_BUFFERS = ("settings.py", "1", "2")
STRAY_FLAG = "TPipe(); ac.set_flag(ac.HardEvent.S_MTE3, 3)"


@pytest.fixture
def kernel(folder):
    (folder / "settings.py").write_text("BUFFERS = 1\n")
    (folder / "double.py").write_text(KERNEL)
    return folder / "double.py"


def run(*arguments):
    return CliRunner().invoke(main, ["run", *map(str, arguments)], catch_exceptions=False)


def only_ways(monkeypatch, *offered):
    """Makes these the only ways to write any change. Each has edits as a file, its old and its new text."""

    def rewrite(change, tree):
        for way in offered:
            places = [(tree.paths[name], old, new) for name, old, new in way]
            starts = [tree.texts[path].find(old) for path, old, _ in places]
            if min(starts) >= 0:
                yield [
                    Edit(path, start, start + len(old), new)
                    for (path, old, new), start in zip(places, starts, strict=True)
                ]

    monkeypatch.setattr(ways, "REWRITERS", {SetBuffers: rewrite})


def reason_for_no_buffers(patch):
    assert (patch.steps, patch.diff) == ([], b"")
    return next(step.reason for step in patch.left_out if step.rule == "double-buffering")


def test_the_applied_patch_takes_the_time_that_was_reported_and_sarif_has_its_edits(kernel, folder):
    result = run(kernel, "--patch", "fix.patch", "--format", "json", "--sarif", "fix.sarif")
    document = json.loads(result.stdout)
    patch = document["plan"]["patch"]
    assert "double-buffering" in patch["steps"]
    assert "bit for bit: y (float32:65536)" in patch["checked"]
    assert (kernel.read_text(), (folder / "settings.py").read_text()) == (KERNEL, "BUFFERS = 1\n")

    results = json.loads((folder / "fix.sarif").read_text())["runs"][0]["results"]
    ((fix,),) = [result["fixes"] for result in results if "fixes" in result]
    fixed = {}
    for change in fix["artifactChanges"]:
        path = folder / change["artifactLocation"]["uri"]
        lines = path.read_text().splitlines(keepends=True)
        for replacement in reversed(change["replacements"]):
            region = replacement["deletedRegion"]
            lines[region["startLine"] - 1 : region["endLine"] - 1] = [replacement["insertedContent"]["text"]]
        fixed[path.name] = "".join(lines)

    subprocess.run(["git", "apply", "fix.patch"], check=True)
    assert fixed == {name: (folder / name).read_text() for name in patch["files"]}
    assert aicprof.analyze(aicprof.run(kernel)).duration_us == patch["duration_us"] < document["duration_us"]


def test_there_is_no_patch_unless_it_is_asked_for(kernel):
    assert json.loads(run(kernel, "--format", "json").stdout)["plan"]["patch"] is None


@pytest.mark.parametrize(
    ("way", "reason"),
    [
        ([TWO_BUFFERS, ("double.py", "a, 2,", "a, 2.000001,")], "Its outputs are not the original's"),
        ([TWO_BUFFERS, ("double.py", "1 << 16", "1 << 15")], "buffers of another size"),
        ([("settings.py", "1", "8")], "Its run fails"),
        ([("settings.py", "1", "(")], "It does not build"),
        ([("settings.py", "1", "1 + 0")], "The run stays the same"),
        ([TWO_BUFFERS, ("double.py", "TPipe()", STRAY_FLAG)], "It has a new hazard"),
    ],
)
def test_a_way_that_fails_is_left_out_with_its_reason(kernel, folder, monkeypatch, way, reason):
    only_ways(monkeypatch, way)
    found = reason_for_no_buffers(aicprof.patch(kernel).patch)
    assert reason in found
    assert "aicprof-patch" not in found
    assert (folder / "y.bin").read_bytes() == (folder / "expected.bin").read_bytes()


def test_the_next_way_is_taken_and_a_step_with_no_rewriter_stays_advice(kernel, monkeypatch):
    only_ways(monkeypatch, [("settings.py", "1", "8")], [TWO_BUFFERS])
    analysis = aicprof.patch(kernel)
    assert [(file.name, file.after) for file in analysis.patch.files] == [("settings.py", "BUFFERS = 2\n")]
    for format in ("text", "markdown"):
        text = " ".join(aicprof.render(analysis, format).split())
        assert "It changes settings.py" in text
        assert "Left out, core-count" in text
        assert "so it stays advice" in text


def test_outputs_that_differ_by_themselves_are_not_blamed_on_the_patch(kernel, monkeypatch):
    kernel.write_text(KERNEL.replace("np.random.rand(", "np.random.default_rng().random("))
    only_ways(monkeypatch, [TWO_BUFFERS])
    assert "fixed seed" in reason_for_no_buffers(aicprof.patch(kernel).patch)


def test_a_program_that_runs_only_once_still_gets_its_report(kernel):
    kernel.write_text(f"import os; os.mkdir('results')\n{KERNEL}")
    assert "a second run of the original fails" in reason_for_no_buffers(aicprof.patch(kernel).patch)


def test_a_file_that_is_not_read_from_the_copy_is_not_patched(kernel, folder, monkeypatch):
    kernel.write_text(f"import sys; sys.path.insert(0, {str(folder)!r})\n{KERNEL}")
    monkeypatch.syspath_prepend(folder)  # so that the path is put back afterwards
    only_ways(monkeypatch, [TWO_BUFFERS])
    assert "whole path" in reason_for_no_buffers(aicprof.patch(kernel).patch)


def test_a_value_from_the_command_line_is_to_be_left_out(folder):
    result = run("gelu", "-D", "n=524288", "-D", "cores=24", "-D", "buffers=1", "--patch", "fix.patch")
    assert "Leave out -D buffers" in " ".join(result.stdout.split())


def test_a_race_is_ended_first_unless_it_is_ignored(folder):
    (folder / "racy.py").write_text(RACY)
    assert aicprof.patch("racy.py", auto_sync=False, ignore=["race"]).patch.steps == []
    assert run("racy.py", "--no-auto-sync", "--patch", "fix.patch").exit_code == 1
    subprocess.run(["git", "apply", "fix.patch"], check=True)
    assert aicprof.run("racy.py", auto_sync=False).hazards == ()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["fix.patch", "--no-data"], "leave --no-data out"),
        (["fix.patch", "--no-price"], "leave --no-price out"),
        (["fix.patch", "--level", "task"], "leave --level out"),
        (["fix.patch", "-o", "fix.patch"], "named twice"),
        (["settings.py"], "not the source"),
    ],
)
def test_options_that_do_not_go_with_a_patch_are_refused(kernel, options, complaint):
    result = run(kernel, "--patch", *options)
    assert (result.exit_code, complaint in result.stderr) == (2, True)


def test_blocks_that_would_get_no_work_are_left_out(folder):
    source = KERNEL.replace("from settings import BUFFERS", "BUFFERS = 2")
    source = source.replace(
        "    pipe = ac.TPipe()\n", "    if ac.get_block_idx():\n        return\n    pipe = ac.TPipe()\n"
    )
    (folder / "idle.py").write_text(source)
    patch = aicprof.patch(folder / "idle.py").patch
    assert "core-count" not in [step.rule for step in patch.steps]
    assert any("get no work" in step.reason for step in patch.left_out if step.rule == "core-count")


def test_advice_that_the_trace_cannot_take_is_built_all_the_same(folder, monkeypatch):
    def refuse(change, editor):
        raise CannotSimulateError(Message("none"))

    monkeypatch.setattr(SetBlocks, "apply", refuse)
    analysis = aicprof.patch("add", {"n": 1 << 19, "cores": 1})
    assert "core-count" not in [step.rule for step in analysis.plan.steps]
    assert "core-count" in [step.rule for step in analysis.patch.steps]
    assert analysis.patch.duration_us < analysis.duration_us / 2
