"""A Triton kernel loads from its file as that lies, and nothing else of the file runs."""

import textwrap
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.triton import arguments
from aicprof.profiler.triton.kernel import TritonKernel
from aicprof.profiler.triton.toolchain import compiling_for

pytest.importorskip("ascendnpuir")
pytestmark = pytest.mark.usefixtures("folder")

HEAD = "import torch, torch_npu, triton\nimport triton.language as tl\n"
FILL = "def fill(x, BLOCK: tl.constexpr):\n    tl.store(x + tl.arange(0, BLOCK), 1.0)\n"
TUNED = "@triton.autotune([triton.Config({'BLOCK': size}) for size in SIZES], key=[])\n@triton.jit\n" + FILL


def load(text, name="fill", encoding="utf-8", chip="910b1", **others):
    for module, content in {"k": HEAD + text, **others}.items():
        Path(f"{module}.py").write_bytes(content.encode(encoding))
    return TritonKernel(Path("k.py"), name, [], load_chip(chip), 60)


def blocks_of(kernel):
    return [configuration["BLOCK"] for configuration in arguments.configurations(kernel.function, {})]


def indented(text):
    return textwrap.indent(text, "    ")


@pytest.mark.parametrize(
    "text",
    [
        "from triton.runtime.libentry import libentry\n@libentry()\n@triton.jit\n" + FILL,
        "from triton import jit as kernel\n@kernel\n" + FILL,
        "from triton import *\n@jit\n" + FILL,
        FILL + "fill = triton.jit(fill)",
        "from vllm.triton_utils import HAS_TRITON, other\nif HAS_TRITON:\n"
        + indented("@triton.jit\n" + FILL),
        "try:\n" + indented("import absent\n@triton.jit\n" + FILL) + "except ImportError:\n    pass",
        "class Ops(torch.autograd.Function):\n" + indented("SIZES = [8]\n@staticmethod\n" + TUNED),
        "def make():\n" + indented("@triton.jit\n" + FILL + "return fill"),
        "@libtuner(configs=[triton.Config({'BLOCK': 8})], key=[], strategy=[])\n@triton.jit\n" + FILL,
        "@triton.autotune([], [], hints={'enable_ascend_autotune': True})\n@triton.jit\n" + FILL,
    ],
)
def test_a_kernel_is_found_however_it_is_declared(text):
    kernel = load(text)
    assert kernel.parameters == ["x", "BLOCK"]
    assert arguments.function_of(kernel.function).constexprs == [1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
def test_a_file_may_be_saved_as_on_windows(encoding):
    kernel = load(f"@triton.jit\n{FILL}    # 全部填成一\n    pass\n".replace("\n", "\r\n"), encoding=encoding)
    assert kernel.function.src == FILL + "    # 全部填成一\n    pass\n"


def test_a_kernel_compiles_with_constants_and_helpers_of_another_module():
    helper = HEAD + "# 常量\nSTEP: tl.constexpr = 77\n@triton.jit\ndef moved(i):\n    return i + STEP\n"
    body = "@triton.jit\ndef fill(x):\n    tl.store(x + helper.moved(tl.arange(0, 8)), 1.0)  # 填充\n"
    kernel = load("import helper\nclass Ops:\n" + indented(body), encoding="gbk", helper=helper)
    source = Path(kernel.compiled(1, {"x": np.zeros(128, np.float32)})[1].source).read_text()
    assert f'#line 7 "{Path("k.py").resolve()}"' in source
    assert "77" in source


def test_configurations_may_ask_for_the_chip():
    asking = """\
def cores() -> torch.SymInt:
    device = torch.npu.current_device()
    return triton.runtime.driver.active.utils.get_device_properties(device)["num_vectorcore"]
SIZES = [cores(), torch_npu.npu.get_device_properties(0).cube_core_num]
"""
    assert blocks_of(load(asking + TUNED, chip="910b4")) == [40, 20]


def test_configurations_are_pruned_and_their_hooks_run():
    text = """\
def fitting(configs, named, **given):
    return [config for config in configs if config.kwargs["BLOCK"] <= given["x"].numel()]
@triton.autotune(
    [triton.Config({"BLOCK": size}, pre_hook=lambda given: given["x"].zero_()) for size in (8, 16, 32, 64)],
    key=[],
    prune_configs_by={"early_config_prune": fitting, "perf_model": lambda BLOCK, **_: -BLOCK, "top_k": 2},
)
@triton.jit
"""
    kernel, x = load(text + FILL).function, np.ones(32, np.float32)
    assert arguments.configurations(kernel, {"x": x}) == [{"BLOCK": 32}, {"BLOCK": 16}]
    arguments.run_hooks(kernel, {"x": x, "BLOCK": 16}, has_tuned=False)
    assert not x.any()


def test_only_what_the_kernel_needs_is_run(capsys):
    text = """\
print("top")
SIZES = []
def more():
    SIZES.append(64)
for size in (8, 16, 32):
    print("loop")
    if size == 16:
        continue
    SIZES.append(size)
try:
    import absent
    SIZES.append(1)
except ImportError:
    handle = print("handler")
    more()
if torch.npu.is_available():
    library = print("beside")
"""
    assert blocks_of(load(text + indented(TUNED) + "fill[(1,)](print('launch'))")) == [8, 32, 64]
    assert capsys.readouterr().out == ""


def test_a_helpers_names_have_the_values_that_python_would_give_them():
    helper = "import absent\nsize = 8\nSMALL = size\nsize = 16\nLARGE = size\nraise SystemExit\n"
    text = "from sizes import LARGE\nfrom sizes import *\nSIZES = [SMALL, LARGE]\n"
    assert blocks_of(load(text + TUNED, sizes=helper)) == [8, 16]


def test_a_module_may_make_its_names_on_demand():
    helper = "import absent\nSMALL = 8\nLATER = {'LARGE': 32}\ndef __getattr__(name): return LATER[name]\n"
    text = "import sizes\nSIZES = [sizes.SMALL, sizes.LARGE]\n"
    assert blocks_of(load(text + TUNED, sizes=helper)) == [8, 32]


@pytest.mark.parametrize(
    ("text", "location", "words"),
    [
        ("from absent import SIZES\n" + TUNED, "k.py:3", "no module absent"),
        ("from helper import size\nSIZES = [8 if size is None else 16]\n" + TUNED, "helper.py:1", "absent"),
        ("SIZES = [8]\nSIZES = torch.arange(4)\n" + TUNED, "k.py:4", "needs torch.arange"),
        ("if False:\n" + indented("@triton.jit\n" + FILL), "k.py:5", "no Triton kernel once"),
        ("def fill(:\n", "k.py:3", "syntax"),
    ],
)
def test_what_cannot_be_had_is_named_with_its_line(text, location, words):
    with pytest.raises(InputError, match=words) as raised:
        load(text, helper="from absent import size")
    assert raised.value.location == location


def test_two_kernels_of_one_name_are_told_apart_by_their_classes():
    text = "".join(f"class {name}:\n" + indented("@triton.jit\n" + FILL) for name in "AB")
    assert load(text, "B.fill").function.starting_line_number == 8
    with pytest.raises(InputError, match=r"it has A\.fill.* B\.fill"):
        load(text)


def test_a_name_is_loaded_that_only_the_annotation_of_a_variable_uses():
    helper = HEAD + "@triton.jit\ndef step():\n    value: tl.constexpr = 77\n    return value\n"
    body = "@triton.jit\ndef fill(x):\n    tl.store(x + step() + tl.arange(0, 8), 1.0)\n"
    kernel = load("from helper import step\n" + body, helper=helper)
    assert "77" in Path(kernel.compiled(1, {"x": np.zeros(128, np.float32)})[1].source).read_text()


def test_a_heuristic_may_ask_for_a_size_as_in_torch_or_as_in_numpy():
    rule = "lambda given: given['x'].size(-1) * given['x'].size()[0] + given['x'].size"
    kernel = load(f"@triton.heuristics({{'BLOCK': {rule}}})\n@triton.jit\n" + FILL)
    with compiling_for(kernel.chip):
        assert arguments.bound(kernel.function, 1, {"x": np.zeros((2, 8), np.float32)}).values["BLOCK"] == 32


def test_a_tensor_that_has_a_gradient_shares_its_memory():
    x = np.zeros(8, np.float32)
    parameter = SimpleNamespace(requires_grad=True, __dlpack__=None, detach=lambda: x)
    assert load("@triton.jit\n" + FILL).named([parameter], {})["x"] is x
