"""What a real profile's operator types and shapes say about a task's tensors."""

import re
from math import nan, prod

ELEMENT_WISE = frozenset(
    """Abs Add AddN Adds Addcdiv Addcmul Axpy AxpyV2 BiasAdd Cast Ceil ClipByValue ClipByValueV2 Cos Div Equal
    Erf Exp FastGelu Floor Gelu GeluGrad Greater GreaterEqual LeakyRelu Less LessEqual Log LogicalAnd
    LogicalNot LogicalOr MaskedFill Maximum Minimum Mul Muls Neg NotEqual Pow Pows RealDiv Reciprocal Relu
    ReluGrad Rsqrt
    Select SelectV2 Sigmoid SigmoidGrad Sign Sin Sqrt Square Sub Swish SwishGrad Tanh TanhGrad""".split()  # noqa: SIM905
)
# Others, such as Gather and Slice, touch only a part of what their shapes say.
_TOUCH_ALL = re.compile(
    r"TensorMove|Trans(Data|poseD?)|Concat\w*|\w*Norm\w*|Softmax\w*|SwiGlu\w*|ApplyAdam\w*|Rotary\w*|Reduce\w+"
    r"|Foreach\w+|(Batch)?MatMul\w*"
)
_ONLY_WRITE = ("ZerosLike", "OnesLike", "Fill")
_BYTES = {"FLOAT": 4, "DOUBLE": 8, "BOOL": 1}


def bytes_moved(operator: str, inputs: tuple[str, str], outputs: tuple[str, str]) -> float:
    """The least that it reads and writes, or NaN. Each side is its shapes and its types."""
    if operator in _ONLY_WRITE:
        return _size(*outputs)
    return (
        _size(*inputs) + _size(*outputs)
        if operator in ELEMENT_WISE or _TOUCH_ALL.fullmatch(operator)
        else nan
    )


def _size(shapes: str, types: str) -> float:
    if (
        not re.fullmatch(r"[\d,;]{0,2000}", shapes, re.ASCII)
        or not types
        or shapes.count(";") != types.count(";")
    ):
        return nan
    total = 0.0
    for shape, name in zip(shapes.split(";"), types.split(";"), strict=True):
        bits = re.search(r"\d{1,3}", name)
        size = int(bits[0]) / 8 if bits else _BYTES.get(name.removeprefix("DT_"), nan if shape else 0)
        total += size * prod(float(each) for each in shape.split(",") if each)
    return total
