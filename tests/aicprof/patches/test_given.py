"""Values on the command line change together, as a host would compute them."""

import numpy as np
import pytest

import aicprof
from aicprof.examples import example_files
from aicprof.patches.given import WrittenTiling
from aicprof.patches.hazards import LineOrigins
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, listed
from aicprof.profiler.edits.tiling import ScaleTiles, SetBlocks

BY_HAND = {"total": 8192, "perCore": 4096, "tileLength": 768, "tileNum": 6, "tailLength": 256, "blockDim": 2}


def ways(change, fields, blocks=2):
    tiling = WrittenTiling.of(blocks, {"x": np.zeros(8192), "scale": 0.5, "tiling": fields})
    return [dict(way) for way in tiling.ways_of(change)]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (SetBlocks(4), {"blocks": 4, "blockDim": 4, "perCore": 2048, "tileNum": 3, "tailLength": 512}),
        (ScaleTiles(2), {"tileLength": 1536, "tileNum": 3, "tailLength": 1024}),
    ],
)
def test_the_fields_that_a_host_would_compute_follow(change, expected):
    assert ways(change, BY_HAND)[0] == expected


def test_a_share_is_known_by_its_value_and_stays_aligned_and_equal_shares_come_second():
    assert ways(SetBlocks(20), {"length": 4096}) == [
        {"blocks": 20, "length": 416},  # 8192 / 20 is 409.6
        {"blocks": 16, "length": 512},
        {"blocks": 20},
    ]


def test_a_tile_that_is_given_only_as_a_count_grows_as_that_falls():
    assert ways(ScaleTiles(4), {"total": 8192, "tileNum": 8}) == [{"tileNum": 2}]


def test_blocks_from_the_programs_arguments_are_changed_there_and_the_shape_is_not(folder):
    source = example_files()["add_cpp"].read_text().replace("1048576", "131072")
    source = source.replace("int main()", "int main(int, char** argv)")
    (folder / "add.asc").write_text(source.replace("<<<CORES", "<<<CORES / 8 * std::atoi(argv[2] + 9)"))
    analysis = aicprof.patch(folder / "add.asc", args=["7", "--blocks=1"])
    assert analysis.patch.steps[0].rule == "core-count"
    first, blocks = analysis.patch.args
    assert first == "7"
    assert int(blocks.removeprefix("--blocks=")) > 1
    assert f"arguments: -- 7 {blocks}" in " ".join(aicprof.render(analysis, "markdown").split())


def test_advice_about_an_edited_copy_names_the_users_own_lines():
    origins = LineOrigins({"k.cpp": ("a\nb\nc\n", "a\nnew\nb\nc\n")})
    lines = listed([Location("k.cpp", 1), Location("k.cpp", 4), Location("other.h", 4)])
    advice = Message("{first} {second}", first=lines, second="float16:4")
    assert origins.message(advice) == "k.cpp:1, k.cpp:3, other.h:4 float16:4"
