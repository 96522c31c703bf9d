"""`aicprof suite --from-profile`, on a made-up profile and a repository of small operators."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

from tests.aicprof.test_compare import SCALE, invoke, task, write_profile
from tests.profiler.importers.rig import table


@pytest.fixture
def operators(repository):
    """Of 1,000 µs, Scale has 300 in three shapes. Broken does not compile, and Absent has no source."""
    shutil.copytree(SCALE, "ops/Scale")
    repository.replace("ops/Scale/op_host/scale.cpp", "ascend310b", "ascend910b")
    repository.write(
        {
            "ops/broken/op_host/broken.cpp": "#error unfinished\nOP_ADD(Broken);",
            "ops/broken/op_kernel/broken.cpp": "",
            "ops/tiny/op_host/tiny.cpp": "OP_ADD(Tiny);",
            "ops/tiny/op_kernel/tiny.cpp": "",
        }
    )
    scales = task(40), task(50), task(110), task(90, "128,256", blocks=8), task(10, "8,256")
    others = task(330, name="Absent", blocks=40), task(350, name="Broken", blocks=40), task(20, name="Tiny")
    write_profile(repository.folder, *scales, *others)


def test_it_has_the_main_shapes_and_says_what_it_lacks_and_runs(repository, operators):
    result = invoke("suite", "ci/suite.toml", "--from-profile", "real", "--top", 1)
    assert result.exit_code == 0, result.stderr
    text = Path("ci/suite.toml").read_text()
    settings = ["../ops/Scale", "--chip", "910b4", "--l2", "dirty", "--no-data", "--input"]
    assert tomllib.loads(text)["case"] == [
        {"name": "Scale-float16-64x256", "run": [*settings, "x=float16:64x256"], "measured_us": 50},
        {"name": "Scale-float16-128x256", "run": [*settings, "x=float16:128x256"]},
    ]
    for told in (
        "Broken (35%) is left out: no call could be made",
        "Absent (33%) is left out: the repository has no source",
        "Tiny (2.0%) is left out: it comes after --top 1",
        "2 cases of 1 operator, with 29% of the time",
    ):
        assert (told in text, told in result.stderr) == (True, True), told
    for comment in (
        "Scale: 30% of the time. Shapes with a case: 2 of 3.",
        "20% of the time, in 3 tasks.",
        "L2 is dirty",
        "A profile has no attributes",
        "The number of blocks is 4 here, but was 8",
        "measured_us = 90",
    ):
        assert f"\n# {comment}" in text
    cases = json.loads(invoke("suite", "ci/suite.toml", "--format", "json").stdout)["cases"]
    assert [(case["status"], case["measured_us"]) for case in cases] == [("pass", 50), ("pass", None)]


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("old.toml --from-profile real", "exists already"),
        ("new.toml --from-profile real --repository real", "no case could be made"),
        ("new.toml --from-profile real --base HEAD", "leave --base out"),
        ("new.toml --from-profile real --chip 123", "no chip '123'"),
        ("new.toml --from-profile kernel_details.csv --chip 910b1", "has no shapes: record it"),
        ("old.toml --top 3", "--top is for --from-profile"),
    ],
)
def test_a_bad_call_writes_nothing(operators, arguments, phrase):
    Path("old.toml").write_text("mine")
    Path("kernel_details.csv").write_text(table(("Scale", "AI_CORE", 0, 5)))
    result = invoke("suite", *arguments.split())
    assert (result.exit_code, phrase in result.stderr) == (2, True), result.stderr
    assert (Path("old.toml").read_text(), Path("new.toml").exists()) == ("mine", False)
