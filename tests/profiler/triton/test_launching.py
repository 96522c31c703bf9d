"""A Triton kernel takes its arguments as in Triton, from Python and from the command line."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from click.testing import CliRunner

import aicprof
from aicprof import ascendc as ac
from aicprof.commands.main import main
from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.base.zig import cache_folder
from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.cpp.toolchain import cache
from aicprof.profiler.triton import toolchain
from aicprof.profiler.triton.kernel import TritonKernel

pytest.importorskip("ascendnpuir")

KERNELS = """\
import triton
import triton.language as tl
from helper import combined
from absent import LACKED

@triton.heuristics({"HAS_BIAS": lambda given: given["bias"] is not None})
@triton.jit(do_not_specialize=["n", "step", "negates"])
def scale(x, y, bias, n, step, factor=2.0, negates=False, HAS_BIAS: tl.constexpr = 0, B: tl.constexpr = 64):
    i = tl.program_id(0) * B + tl.arange(0, B)
    values = combined(tl.load(x + i * step, mask=i < n).to(tl.float32), -factor if negates else factor)
    if HAS_BIAS:
        values += tl.load(bias + i, mask=i < n)
    tl.store(y + i, values, mask=i < n)

@triton.autotune(
    [triton.Config({"B": size}, num_warps=warps) for size in (64, 512, 3) for warps in (4, 8)],
    key=["n"],
    reset_to_zero=["y"],
)
@triton.jit
def count(y, n, B: tl.constexpr):
    tl.static_assert(B != 3, "three is odd")
    for start in range(0, n, B):
        i = start + tl.arange(0, B)
        tl.store(y + i, tl.load(y + i) + 1)

@triton.heuristics({"B": lambda given: given["x"].stride(0) // given["MISTAKE"]})
@triton.jit
def faulty(x, MISTAKE: tl.constexpr, B: tl.constexpr, k: tl.int32 = 0):
    if MISTAKE == 1:
        combined(tl.arange(0, 4), tl.arange(0, 8))
    if MISTAKE == 2:
        tl.store(x, LACKED)
    if MISTAKE == 3:
        tl.nothing(x)
"""
HELPER = "import triton\n\n@triton.jit\ndef combined(a, b):\n    return a * b\n"
X = np.arange(256, dtype=np.float32)
LAUNCH = "run k.py --launch scale --arg x.npy --arg float32:256 --arg null --arg 256 --arg 1"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """One folder for all tests, as a build is kept by its source's path."""
    return tmp_path_factory.mktemp("kernels")


@pytest.fixture(autouse=True)
def _files(home, monkeypatch):
    monkeypatch.chdir(home)
    Path("k.py").write_text(KERNELS)
    Path("helper.py").write_text(HELPER)
    np.save("x.npy", X)


class Foreign:
    """A tensor of another library."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def command(line, status=0):
    result = CliRunner().invoke(main, line.split())
    assert result.exit_code == status, result.output
    return result


def test_arguments_are_taken_in_every_form(capsys):
    scale, y = aicprof.load_kernel("k.py", "scale"), np.zeros(128, np.float32)
    scale[lambda given: (given["n"] // given["B"],)](X[::2], Foreign(y), None, step=2, n=np.int64(128))
    np.testing.assert_array_equal(y, X[::2] * 2)
    scale[2, 1](y, y, None, 128, 1, np.float32(0.5), negates=True, num_warps=8, multibuffer=True)
    np.testing.assert_array_equal(y, -X[::2])
    assert capsys.readouterr().err == "warning: These options have no effect on this chip: num_warps.\n"
    scale[(1,)](X[:0], y[:0], None, 0, 1)
    assert scale.profile().hazards == ()


def test_a_product_that_the_compiler_gives_signs_has_a_note(capsys, tmp_path):
    body = "def high(x):\n    tl.store(x, tl.umulhi(tl.load(x).to(tl.uint32), 4))\n"
    (tmp_path / "high.py").write_text("import triton, triton.language as tl\n@triton.jit\n" + body)
    x = np.array([-1], np.int32)
    aicprof.load_kernel(tmp_path / "high.py", "high")[(1,)](x)
    assert x[0] == -1  # without signs it would be 3
    assert "compiles tl.umulhi with signs" in capsys.readouterr().err


def test_bfloat16_and_a_view_that_is_not_aligned():
    x, y = X.astype(ml_dtypes.bfloat16), np.zeros(256, np.float32)
    aicprof.load_kernel("k.py", "scale")[(2,)](x[3:], y[1:], X, 100, 1)
    np.testing.assert_array_equal(y, np.r_[0, 2 * X[3:103] + X[:100], np.zeros(155)])


def test_autotune_takes_the_fastest_and_remembers_it(capsys):
    count, y = aicprof.load_kernel("k.py", "count"), np.full(1024, 7, np.float32)
    count[(1,)](y, 1024)
    assert (y == 1).all()  # Triton resets it after tuning, and only then
    said = capsys.readouterr().err
    assert "Of the 3 configurations of triton.autotune, this one is the fastest: B=512." in said
    assert "B=3: k.py:22: Triton refuses this: three is odd" in said
    assert "no effect on this chip: num_warps" in said
    count[(1,)](y, 1024)
    assert (y == 2).all()


@pytest.mark.parametrize(
    ("given", "location", "words"),
    [
        ({"MISTAKE": 0}, "k.py:27", "ZeroDivisionError"),
        ({"MISTAKE": 1}, "helper.py:5", "Triton refuses this: .*4 and 8"),
        ({"MISTAKE": 2}, "k.py:4", "no module absent"),
        ({"MISTAKE": 3}, "k.py:35", "has no attribute 'nothing'"),
        ({}, "", "needs a value for MISTAKE"),
        ({"MISTAKE": X, "B": 1}, "", "MISTAKE is a constexpr"),
        ({"MISTAKE": 4, "k": 1.5}, "", "k is declared as tl.int32"),
        ({"MISTAKE": 4, "x": [1.0], "B": 1}, "", "x is a list"),
        ({"MISTAKE": 4, "x": X[::-1]}, "", "negative stride"),
        ({"MISTAKE": 4, "x": X.astype(complex)}, "", "complex128"),
        ({"MISTAKE": 4, "warps": 4}, "", "warps is neither a parameter"),
        ({"MISTAKE": 4, "multibuffer": "maybe"}, "", "compiler refuses .*maybe"),
        ({"MISTAKE": 4, "compile_mode": "simt_only"}, "", "SIMT"),
    ],
)
def test_a_mistake_is_named_with_its_line(given, location, words):
    with pytest.raises(InputError, match=words) as raised:
        aicprof.load_kernel("k.py", "faulty")[(1,)](**{"x": X, **given})
    assert str(raised.value.location or "") == location


def test_a_value_that_a_heuristic_would_replace_is_pointed_out():
    kernel = TritonKernel(Path("k.py"), "scale", [], load_chip(), 60)
    launch, _ = kernel.compiled(1, {"x": X, "y": X, "bias": X, "n": 1, "step": 1, "HAS_BIAS": False})
    assert launch.notes == (
        "HAS_BIAS=False is used as it was given. Triton would take True, from its heuristic.",
    )


def test_arg_fills_the_parameters_in_order_and_d_sets_any_by_name():
    Path("golden.py").write_text("def scale(x, y, bias, n, *_): return 3 * x\n")
    options = "--grid cdiv(n,B) -D factor=3.0 --save-outputs out --reference golden.py:scale --format json"
    source = json.loads(command(f"{LAUNCH} --arg 5.0 {options} --l2 warm").stdout)["source"]
    assert (source["params"]["grid"], source["params"]["factor"], source["l2"]) == ("4", "3.0", "warm")
    np.testing.assert_array_equal(np.load("out/y.npy"), 3 * X)
    assert "grid=4" in command(f"{LAUNCH} --blocks 4 --no-data --no-price").stdout


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run k.py", "name one with --launch (scale, count"),
        (LAUNCH, "give the grid"),
        (f"{LAUNCH} --grid 0", "the grid is"),
        (f"{LAUNCH} --grid n/B", "the grid n/B is not known"),
        (f"{LAUNCH} --grid 4 --blocks 4", "in place of --blocks"),
        ("run add_cpp --launch add --grid 4", "--grid is for a Triton kernel"),
        (f"{LAUNCH} --grid 4 --no-auto-sync", "not for Triton"),
        (f"{LAUNCH} --grid 4 --auto-sync", "not for Triton"),
        (f"{LAUNCH} --grid 4 --chip 310b", "is not for the 310b"),
        (f"{LAUNCH} --grid 4 -I nowhere", "is not a folder"),
        (f"{LAUNCH} --grid 4 -D B=tl.float17", "which Triton lacks"),
        (f"{LAUNCH} --grid 4 -- 1", "give its arguments with --arg"),
    ],
)
def test_a_wrong_command_gets_one_message(line, words):
    assert words in " ".join(command(line, status=2).stderr.split())


def test_a_script_runs_on_the_commands_chip_with_only_the_compilers_flags():
    def host():
        aicprof.load_kernel("k.py", "scale")[(4,)](X, np.zeros_like(X), None, 256, 1, num_stages=2)

    profile = aicprof.run(host, chip="910b4")
    assert (len(profile.launches), profile.program.auto_sync) == (1, False)
    assert profile.source.notes == ("These options have no effect on this chip: num_stages.",)


def test_beside_another_kernel_it_says_that_it_gets_that_ones_flags():
    def host():
        aicprof.load_kernel("k.py", "scale")[(4,)](X, np.zeros_like(X), None, 256, 1)
        ac.kernel(lambda: None)[1]()

    assert any("profile it alone" in note for note in aicprof.run(host).source.notes)


def test_a_suite_runs_a_case_again_when_its_helper_changes():
    Path("golden.py").write_text("def scale(x, *_): return 2 * x\n")
    run = [*LAUNCH.split()[1:], "--grid", "4"]
    Path("s.toml").write_text(
        f'[[case]]\nname = "a"\nrun = {json.dumps(run)}\nreference = "golden.py:scale"\n'
    )
    command("suite s.toml")
    Path("helper.py").write_text(HELPER.replace("a * b", "a + b"))
    assert "wrong" in command("suite s.toml", status=1).output


def test_damaged_entries_of_the_cache_are_made_again_and_all_can_be_trimmed():
    kernel = TritonKernel(Path("k.py"), "scale", [], load_chip(), 60)
    given = {"x": X, "y": X, "bias": None, "n": 1, "step": 1, "B": 24}
    source = Path(kernel.compiled(1, given)[1].source)
    text = source.read_text()
    source.write_text(text[:100])
    _, again = kernel.compiled(1, given)
    assert Path(again.source).read_text() == text
    for path in map(Path, (again.source, again.bitcode)):
        assert path.parent == cache_folder()
        assert cache._ENTRY_FILE.fullmatch(path.name)


@pytest.mark.parametrize(
    ("installed", "newest_python", "words"),
    [
        ({}, (3, 99), "needs the `triton` extra"),
        ({"triton-ascend": "3.1.0", "ascendnpu-ir": "1.2.0"}, (3, 99), "needs the `triton` extra"),
        ({"triton": "3.5.0"}, (3, 99), "pip uninstall triton"),
        ({"triton": "3.5.0"}, (3, 10), "no wheel for Python"),
    ],
)
def test_without_the_compiler_one_message_says_what_to_do(installed, newest_python, words, monkeypatch):
    monkeypatch.setattr(toolchain, "_installed", installed.get)
    monkeypatch.setattr(toolchain, "_NEWEST_PYTHON", newest_python)
    monkeypatch.setattr(toolchain, "triton", toolchain.triton.__wrapped__)
    for line in ("run triton_add", f"{LAUNCH} --grid 4"):
        assert words in " ".join(command(line, status=2).stderr.split())


def test_a_far_address_is_explained_without_the_calls_of_a_host():
    with pytest.raises(KernelError, match="out of bounds, far from any array") as raised:
        aicprof.load_kernel("k.py", "scale")[(1,)](X, np.zeros_like(X), None, 2, -(2**30))
    assert raised.value.location.file == "k.py"
