"""Tilings that do not come from a project's own code: CANN's closed library, and a chip's record."""

import json
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import aicprof
from aicprof.commands.main import main
from aicprof.profiler.operators.interface.recorded_tiling import RecordedTiling

X = np.zeros(8, np.int32)
WORDS = [1, 2, 0x22, 0x5C0A, 0x7FFFFFFF, 6]
DATA = struct.pack("<6i", *WORDS)
OURS = "aicprof's own"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("operators") / "repository"
    return shutil.copytree(Path(__file__).with_name("closed_library"), root) / "matmul" / "echo"


@pytest.fixture(scope="module")
def echo(project):
    op = aicprof.load_op(project, chip="910b1")

    def call(**given):
        words = op(X, **given).tolist()
        return words, " ".join(op.profile().source.notes)

    return call


def write_dump(folder, **fields):
    folder.mkdir(parents=True)
    (folder / "input_tiling.bin").write_bytes(DATA)
    config = {"block_dim": "3", "tiling_key": "2", "input_size": "32;32;4096", "magic": "ELF"}
    path = {"tiling_data_path": "/home/someone/dump/input_tiling.bin;24"}
    (folder / "kernel_config.bin").write_text(json.dumps(config | path | fields))
    return folder


def test_our_tiler_answers_in_place_of_the_closed_one_and_says_so(echo):
    (m_dim, n_dim, m_l0, n_l0, k_l0, *_), notes = echo(ask="tiler", m=16)
    assert (m_dim, n_dim, m_l0, n_l0, k_l0) == (1, 8, 1, 1, 4)  # a core for each fractal of the result
    assert OURS in notes
    assert "left out" not in notes


def test_a_tuned_tiling_of_the_repository_goes_before_our_tiler(echo):
    words, notes = echo(ask="tiler", m=512)
    assert words[:6] == [7, 1, 5, 8, 2, 4]
    assert "Echo_runtime_kb.json:1" in notes
    assert OURS not in notes
    assert OURS in echo(ask="tiler", m=511)[1]


def test_a_host_finds_a_tuned_tiling_only_for_its_own_case(echo):
    assert echo(ask="bank", m=512)[0][:2] == [7, 2]
    words, notes = echo(ask="bank", m=256)
    assert words[0] == -1
    assert "tuned" not in notes


def test_a_list_that_is_not_public_has_no_shape_and_says_so(echo):
    words, notes = echo(ask="list")
    assert words[0] == 0
    assert "CheckSupportConditionQbmm gives some shapes a special tiling" in notes


def test_the_platform_gives_the_figures_of_the_simulated_chip(echo):
    words, notes = echo(ask="platform")
    assert words[:6] == [(192 - 16) * 1024 - 256, 110, 32, 1850, 2 << 20, 0]
    assert "asked about the chip Ascend910B4, and got the figures of the 910b1" in notes


def test_a_recorded_tiling_takes_the_place_of_a_tiling_function_that_would_refuse(echo):
    words, notes = echo(tiling=aicprof.load_tiling(DATA, key=2, blocks=5, workspace_bytes=0))
    assert words == [*WORDS, 30, 5]
    assert "The tiling is the recorded one, with the key 2 and 5 blocks" in notes
    assert "reads a struct" not in notes


def test_a_recorded_tiling_is_set_against_the_kernels_struct(echo):
    with pytest.raises(aicprof.InputError, match=r"echo.cpp:\d+: the recorded tiling has 20 B.* has 24 B"):
        echo(tiling=RecordedTiling(DATA[:20], 2, 1, 0))
    words, notes = echo(tiling=RecordedTiling(DATA + bytes(16), 2, 1, 0))
    assert words[:6] == WORDS
    assert "has 40 B, and the kernel reads a struct of 24 B" in notes


def test_the_command_takes_a_dump_and_its_options_overrule_that(project, tmp_path):
    write_dump(tmp_path / "OPPROF" / "dump")
    command = ["run", str(project), "--input", "x=int32:8", "--chip", "910b1", "--no-price"]
    options = ["--tiling", str(tmp_path / "OPPROF"), "--blocks", "2", "--save-outputs", str(tmp_path)]
    result = CliRunner().invoke(main, [*command, *options])
    assert result.exit_code == 0, result.stderr
    assert np.load(tmp_path / "y.npy").tolist() == [*WORDS, 30, 2]
    assert "give --tiling too" in CliRunner().invoke(main, [*command, "--tiling-key", "1"]).stderr
    refused = CliRunner().invoke(main, ["run", "add", "--tiling", str(tmp_path / "OPPROF")])
    assert "--tiling is for an operator project" in refused.stderr


def test_a_dump_has_all_that_a_launch_needs(tmp_path):
    assert aicprof.load_tiling(write_dump(tmp_path / "dump")) == (DATA, 2, 3, 4096)


def fault_log(*lines):
    return "".join(f"[INFO] GE(370,python3):07:42:40 [dumper.cc:277] [AIC_INFO] {line}\r\n" for line in lines)


@pytest.mark.parametrize(
    "data_lines",
    [
        ["0x01 0x00 0x22 ", "0x5c 0x0a 0xff "],
        [r"\001\000\"\\\n\3", "77"],
    ],
)
def test_the_log_of_a_fault_has_the_bytes_in_pieces(tmp_path, data_lines):
    lines = ["block_dim:24", "workspace_bytes:[4096, 8]", "tiling_key:65536", "tiling_key:65536"]
    log = tmp_path / "plog.log"
    log.write_text(fault_log(*lines, *(f"tiling_data:{line}" for line in data_lines)))
    assert aicprof.load_tiling(log) == (bytes([1, 0, 0x22, 0x5C, 0x0A, 0xFF]), 65536, 24, 4096)


DEBUG_LOG = (
    "[DEBUG] OP(12,python):10:01 OpName:[Echo] Start to dump tiling info. tilingkey:7, "
    "tiling data size:24, content:1,2,34,\n"
    "[DEBUG] RUNTIME(12,python):10:01 streams=3,4,\n"
    "[DEBUG] OP(12,python):10:01 OpName:[Echo] 23562,2147483647,6,\n"
)


def test_a_debug_log_has_the_words_and_the_key(tmp_path):
    log = tmp_path / "plog.log"
    log.write_text(DEBUG_LOG * 2)
    assert aicprof.load_tiling(log, blocks=8, workspace_bytes=0) == (DATA, 7, 8, 0)


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("tiling.bin", "\1\0\0\0", "give --tiling-key, --blocks, --workspace"),
        ("plog.log", DEBUG_LOG, "give --blocks, --workspace"),
        ("plog.log", "[INFO] nothing of use\n", "has no tiling"),
        ("plog.log", DEBUG_LOG + DEBUG_LOG.replace("34", "35"), "several launches"),
        ("plog.log", DEBUG_LOG.splitlines()[0], "only 3 of the tiling's 6 numbers"),
        ("plog.log", fault_log("tiling_key:1", "tiling_key:2", "tiling_data:0x00"), "several launches"),
        ("plog.log", fault_log("tiling_data:0x0g"), "is damaged"),
        (
            "plog.log",
            fault_log("tiling_key:1", "block_dim:0", "workspace_bytes:[0]", "tiling_data:0x00"),
            "1 block",
        ),
        ("kernel_config.bin", '{"block_dim": "8"}', "is damaged.*tiling_data_path"),
        ("kernel_config.bin", '{"block_dim": "8", "tiling_data_path": "a/b.bin;8"}', "b.bin cannot be read"),
    ],
)
def test_a_bad_record_gets_one_message(tmp_path, name, content, said):
    (tmp_path / name).write_text(content)
    with pytest.raises(aicprof.InputError, match=said):
        aicprof.load_tiling(tmp_path / name)


def test_a_folder_with_several_dumps_names_them(tmp_path):
    write_dump(tmp_path / "0"), write_dump(tmp_path / "1")
    with pytest.raises(aicprof.InputError, match=r"several launches: give one of these\n.*0\n.*1"):
        aicprof.load_tiling(tmp_path)
