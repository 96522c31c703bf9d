"""Advice for Cube and mixed kernels. Each gain is compared with a run that follows the advice."""

import re

import numpy as np
import pytest
from msgspec.structs import replace

import aicprof
from aicprof import ascendc as ac
from aicprof import library
from aicprof.analyzers.rules.compute.tilings import Tilings
from aicprof.profiler.base.location import Location
from aicprof.profiler.edits.editor import Editor
from aicprof.profiler.edits.matmul.changes import SetMatmulTiling
from aicprof.profiler.edits.matmul.tiling import WholeTiling
from aicprof.profiler.model.hardware import Memory
from aicprof.profiler.model.product import Product
from aicprof.profiler.simulation import simulate_program
from aicprof.profiler.timing.tables import times_us
from tests.rig import finding

KIB = 1024
ROOM = {Memory.L1: 512 * KIB, Memory.L0A: 64 * KIB, Memory.L0B: 64 * KIB, Memory.L0C: 128 * KIB}


def duration_us(profile):
    return profile.launches.duration_ps.sum() / 1e6


def assert_gains(found, before, after):
    gained = duration_us(before) - duration_us(after)
    assert gained > 0.1 * duration_us(before)
    assert found.gain_us == pytest.approx(gained, abs=0.03 * duration_us(before))


@pytest.mark.parametrize("bits", [4, 8, 16, 32])
@pytest.mark.parametrize("shape", [(1, 4096, 4096), (100, 150, 1000), (640, 1000, 8192), (4096, 64, 64)])
def test_every_advised_tiling_fits_l0_and_l1(shape, bits):
    product = Product(Location("a.cpp", 1), "norm", bits, *shape, 64, 64, 128, 1, 1, 1, 1, doubles_l0=False)
    candidates = Tilings(product, ROOM, 512).candidates()
    assert candidates
    for candidate in candidates:
        t = candidate.tiling.fields
        a_bytes, b_bytes = (t[side] * t["baseK"] * bits // 8 for side in ("baseM", "baseN"))
        assert max(t["dbL0A"] * a_bytes, t["dbL0B"] * b_bytes) <= 64 * KIB
        assert t["dbL0C"] * t["baseM"] * t["baseN"] * 4 <= 128 * KIB
        assert t["depthA1"] * a_bytes + t["depthB1"] * b_bytes <= 512 * KIB
        assert t["baseM"] % 16 == t["baseN"] % 16 == t["baseK"] * bits % 256 == 0


@pytest.fixture(scope="module")
def product():
    return aicprof.run("matmul_api")


def test_a_product_that_is_written_again_with_its_own_tiling_takes_the_same_time(product):
    first = product.program.launches[0].products[0]
    editor = Editor(product.program, product.chip)
    SetMatmulTiling(WholeTiling.of(first), WholeTiling.of(first), location=first.location).apply(editor)
    assert times_us(editor.program(), product.chip)[0] == pytest.approx(duration_us(product), rel=0.001)


@pytest.mark.parametrize(
    ("rule", "says"), [("matmul-tiling", "A then stays in L1"), ("core-count", "24 blocks")]
)
def test_the_advised_fields_of_a_matmul_gain_what_is_predicted(product, rule, says):
    found = finding(product, rule)
    assert says in found.advice
    fields = re.findall(r"(\w+)=(\d+)", found.advice)
    given = {f"MATMUL_{name}": int(value) for name, value in fields if name not in ("dbL0A", "dbL0B")}
    assert_gains(found, product, aicprof.run("matmul_api", given))


def test_a_pipeline_that_goes_both_ways_is_deepened_and_the_flags_are_named():
    before = aicprof.run("flash_attention")
    found = finding(before, "core-waits")
    assert re.search(r"Cube cores wait longest at \S+, for flag 1\.", found.evidence)  # WEIGHTS
    assert "at flag 0" in found.advice  # SCORES
    assert_gains(found, before, aicprof.run("flash_attention", {"AHEAD": 1}))


@ac.kernel
def in_bands(a, b, c, rows, columns):
    """C is 16 by 8 tiles. A band has so many rows and columns of them."""
    matmul = library.Matmul(ac.TPipe())
    tiles = [(row, column) for row in range(16) for column in range(8)]
    tiles.sort(key=lambda tile: (tile[0] // rows, tile[1] // columns, *(tile if rows == 16 else tile[::-1])))
    for row, column in tiles[ac.get_block_idx() :: ac.get_block_num()]:
        corner = c[row * 128 * 2048 + column * 256 :]
        matmul.iterate_all(corner, a[row * 128 * 1024 :], b[column * 256 :], (128, 256, 1024), (2048, 1024))


def on_a_small_l2(rows=16, columns=8):
    a, b, c = (np.zeros(shape, np.float16) for shape in ((2048, 1024), (1024, 2048), (2048, 2048)))
    profile = aicprof.run(lambda: in_bands[4](a, b, c, rows, columns), data=False)
    chip = replace(profile.chip, l2=replace(profile.chip.l2, size_bytes=4096 * KIB))
    return simulate_program(profile.program, chip, profile.source, profile.files)


def test_tiles_of_c_are_ordered_in_bands_that_fit_l2():
    before = on_a_small_l2()
    found = finding(before, "l2-reuse")
    count, name = re.search(r"(\d+) panels? of `(\w)`", found.advice).groups()
    assert_gains(found, before, on_a_small_l2(**{"rows" if name == "a" else "columns": int(count)}))
