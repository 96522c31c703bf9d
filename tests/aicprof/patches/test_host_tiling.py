"""A patch through the host of an operator project, which is built and run."""

import json
import shutil
import subprocess
from pathlib import Path

from click.testing import CliRunner

from aicprof.commands.main import main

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
