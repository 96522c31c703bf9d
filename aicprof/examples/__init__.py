"""Kernels to learn from and to start from. Each checks its result."""

import ast
import re
from pathlib import Path

from aicprof.profiler.base.messages import Message

# The first line of each file, as a message that can be translated.
_PURPOSES = {
    "aclnn_add": Message(
        "A whole AscendCL application: out = self + alpha × other, by a single operator in two phases."
    ),
    "add": Message("z = x + y for any n: queues, tiles and a padded tail."),
    "add_cpp": Message("The add example in Ascend C: z = x + y for any length."),
    "attention": Message(
        "Flash attention: a Cube core serves two products to each Vector core, which does the softmax "
        "between them."
    ),
    "flash_attention": Message(
        "Flash attention in basic calls, with a half for each kind of core. Try `-D AHEAD=1`."
    ),
    "gelu": Message("GELU: compute and copies near balance, so a second buffer hides one behind the other."),
    "matmul": Message("C = A × B on Cube cores: global memory to L1 to L0, Mmad, and Fixpipe."),
    "matmul_api": Message(
        "C = A × B + bias, with the Matmul API on Cube cores. Try `-D BASE_M=64`, or `-D STEP=1`."
    ),
    "moe_gating": Message(
        "The gate of a mixture of experts: each token's best expert and its softmax weight, for any batch."
    ),
    "softmax": Message("Softmax of each row: reductions, and the mask, repeat and stride form."),
    "streams": Message(
        "Copies and launches on two streams, ordered by events: one chunk arrives while another is computed."
    ),
    "transpose": Message(
        "A matrix transposed: 2-D copies, and bank conflicts that one block of padding removes."
    ),
    "triton_add": Message("The add example in Triton. Try `-D programs=24`."),
    "triton_matmul": Message("C = A × B in Triton: tl.dot in a loop over K."),
    "triton_softmax": Message("Softmax in Triton, some rows at a time. Try `-D ROWS=16 -D programs=48`."),
}


def example_files() -> dict[str, Path]:
    return {
        path.stem: path
        for path in sorted(Path(__file__).parent.glob("[!_]*.*"))
        if path.suffix in (".py", ".asc")
    }


def purpose_of(name: str) -> Message:
    return _PURPOSES[name]


def parameters_of(path: Path) -> str:
    """`NAME=DEFAULT` for each parameter of a Python example's `main`, or each constant of a C++ example."""
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".asc":
        declarations = "".join(re.findall(r"(?m)^constexpr .*?;", text))
        return " ".join(f"{name}={value}" for name, value in re.findall(r"(\w+) = (\w+)[,;]", declarations))
    module = ast.parse(text)
    main = next(node for node in module.body if isinstance(node, ast.FunctionDef) and node.name == "main")
    pairs = zip(main.args.args, main.args.defaults, strict=True)
    return " ".join(f"{argument.arg}={ast.unparse(default)}" for argument, default in pairs)
