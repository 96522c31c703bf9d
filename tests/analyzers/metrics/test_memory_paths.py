"""The bytes, the bandwidth and the share of the peak on each path between two memories."""

import numpy as np
import pytest

import aicprof
from aicprof import ascendc as ac
from aicprof.analyzers.kernels.memory_paths import HBM_AND_L2, L2_AND_CORES, Path, path_uses
from tests.profiler.importers.rig import write
from tests.rig import CORPUS, MHZ, launch, needs_corpus, ub


def uses_of(profile, **options):
    analysis = aicprof.analyze(profile, price=False, **options)
    return path_uses(analysis.kernel_groups[0], analysis.roofs_chip), analysis.duration_us


def test_a_vector_kernel_has_the_paths_of_ub_and_the_peak_of_the_cores_that_ran():
    def copy(x, y):
        start = ac.get_block_idx() * 4096
        ac.data_copy(ub(0, 4096), x[start:], 4096)
        ac.pipe_barrier(ac.PIPE_ALL)
        ac.data_copy(y[start:], ub(0, 4096), 1024)

    profile = launch(copy, np.ones(8192, np.float32), np.ones(8192, np.float32), blocks=2)
    uses, time_us = uses_of(profile)
    assert {path: use.size_bytes for path, use in uses.items()} == {
        HBM_AND_L2: 2 * 16384,  # the results stay in L2
        L2_AND_CORES: 2 * (16384 + 4096),
        Path("L2", "UB"): 2 * 16384,
        Path("UB", "L2"): 2 * 4096,
    }
    loads, peak_gb_s = uses[Path("L2", "UB")], 2 * profile.chip.paths["gm_to_ub"].bytes_per_cycle * MHZ / 1000
    assert loads.gb_s == pytest.approx(32.768 / time_us)
    assert loads.share == pytest.approx(loads.gb_s / peak_gb_s)
    assert uses[HBM_AND_L2].share == pytest.approx(32.768 / time_us / 1800)


def test_the_paths_of_a_product_add_up_to_what_its_cores_moved():
    uses, _ = uses_of(aicprof.run("matmul", {"m": 256, "n": 256, "k": 256}))
    moved = {path.key: use.size_bytes for path, use in uses.items()}
    assert moved["l0c_to_gm"] == 256 * 256 * 4
    assert moved["l1_to_l0a"] + moved["l1_to_l0b"] == moved["gm_to_l1"] >= 2 * 256 * 256 * 2
    assert moved["gm_to_l1"] + moved["l0c_to_gm"] == uses[L2_AND_CORES].size_bytes
    assert "gm_to_ub" not in moved


def test_measured_paths_come_from_msprofs_tables_and_the_others_say_how_to_collect_them(tmp_path):
    head = "block_id,sub_block_id,aic_time(us),aic_total_cycles"
    memory = f"{head},GM_to_L1_datas(KB),GM_to_L1_bw_usage_rate(%),L0C_to_GM_datas(KB)\n"
    files = {
        "OpBasicInfo.csv": "Op Name,Op Type,Task Duration(us),Block Dim\nk,cube,100,2\n",
        "Memory.csv": f"{memory}0,cube0,90,166500,1000,4,10\n1,cube0,90,166500,3000,12,10\n",
    }
    uses, _ = uses_of(write(tmp_path, files))
    assert uses[Path("L2", "L1")][:3] == pytest.approx((4_096_000, 40.96, 0.08))
    assert uses[Path("L0C", "L2")] == (20480, pytest.approx(0.2048), None, "its peak needs --chip")
    assert uses[Path("L1", "L0A")] == (None, None, None, "collect it with msprof op --aic-metrics=MemoryL0")
    assert uses[HBM_AND_L2].size_bytes is None

    rates = f"{head},aic_l0a_write_bw(GB/s)\n0,cube0,90,166500,10\n1,cube0,90,166500,30\n"
    into_l0a = uses_of(write(tmp_path, {"MemoryL0.csv": rates}), chip="910b1")[0][Path("L1", "L0A")]
    assert into_l0a.size_bytes == pytest.approx(40 * 2**30 * 100e-6)
    assert into_l0a.share == pytest.approx(into_l0a.gb_s / (2 * 256 * MHZ / 1000))


@needs_corpus
def test_the_paths_of_a_visualization_agree_with_its_counts_of_requests():
    uses, _ = uses_of(CORPUS / "op-visualize")
    requests_and_bytes = {  # of 2 Cube and 4 Vector cores
        Path("L2", "UB"): 4 * 10243 * 128,
        Path("L2", "L1"): 2 * 12984 * 256,
        Path("L1", "L0A"): 2 * 10240 * 256,
        Path("L0C", "L2"): 2 * 20480 * 128,
    }
    for path, size_bytes in requests_and_bytes.items():
        assert uses[path].size_bytes == pytest.approx(size_bytes, rel=1e-4)
    assert uses[Path("L2", "UB")].share == pytest.approx(0.03448572)
