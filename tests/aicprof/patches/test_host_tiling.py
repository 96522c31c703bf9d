"""A patch through the host of an operator project, which is built and run."""

import contextlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

import aicprof
from aicprof.commands.main import main
from aicprof.patches.bench import Bench, RejectedError
from aicprof.sources.running import Setup

SCALE = Path(__file__).parents[2] / "profiler/operators/Scale"
VECTOR_CORES = 48


def report(project, length, *options):
    arguments = ["run", str(project), "--chip", "910b2", "--input", f"x=float16:{length}", "--format", "json"]
    result = CliRunner().invoke(main, [*arguments, *options], catch_exceptions=False)
    return json.loads(result.stdout)


def test_a_host_that_takes_every_core_gets_fewer_for_a_small_input(folder):
    project = shutil.copytree(SCALE, folder / "Scale")
    [host] = (project / "op_host").glob("*.cpp")
    every_core = host.read_text().replace(
        "std::min(4u, platform.GetCoreNumAiv())", "platform.GetCoreNumAiv()"
    )
    host.write_text(every_core.replace("ub / PARTS", "512"))  # bytes, so a tile has 256 elements

    small = report(project, VECTOR_CORES * 256, "--patch", "fix.patch")
    patch = small["plan"]["patch"]
    assert patch["steps"][0] == "core-count"
    assert patch["duration_us"] - small["plan"]["duration_us"] < 0.2 * (
        small["duration_us"] - small["plan"]["duration_us"]
    )

    subprocess.run(["git", "apply", "fix.patch"], cwd=folder, check=True)
    assert "std::min<uint32_t>(platform.GetCoreNumAiv(), std::max<int64_t>(" in host.read_text()
    assert f"also right with x=float16:{2 * VECTOR_CORES * 256};" in patch["checked"]


def test_an_edit_that_overflows_only_at_a_longer_row_is_rejected(folder):
    project = shutil.copytree(SCALE, folder / "Scale")
    setup = Setup.of(project, chip="910b2", inputs={"x": "float16:1024"})
    with contextlib.ExitStack() as stack:
        bench = Bench(setup, {}, aicprof.analyze(setup.simulate(setup.record({}), True)), None, stack)
        longer = "(context->GetInputShape(0)->GetStorageShape().GetShapeSize() > 8192 ? ub : ub / PARTS)"
        texts = {
            path: text.replace("ub / PARTS", longer) for path, text in bench.original.draft.texts.items()
        }
        draft = bench.original.draft._replace(texts=texts)
        bench.checked(bench.original, draft, allows_rounding=False)
        with pytest.raises(RejectedError, match=r"another shape, x=float16:16384: .* overflows"):
            bench.check_other_shapes(draft)
