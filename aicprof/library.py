"""The high-level calls of Ascend C, for Python kernels. See docs/library.md."""

from aicprof.profiler.library.filters import dropout, select_by_bytes
from aicprof.profiler.library.formulas.compositions import COMPOSITIONS
from aicprof.profiler.library.matmul import Matmul, MatmulTiling
from aicprof.profiler.library.norms.batches import batch_norm, group_norm
from aicprof.profiler.library.norms.layers import (
    layer_norm,
    layer_norm_grad,
    layer_norm_grad_beta,
    normalize,
    rms_norm,
)
from aicprof.profiler.library.norms.welford import welford_finalize, welford_update
from aicprof.profiler.library.padding import pad, unpad
from aicprof.profiler.library.quantising import antiquantise, dequantise, quantise
from aicprof.profiler.library.reducing import reduce_columns, reduce_rows, sum_of_xor
from aicprof.profiler.library.rows import arange, broadcast
from aicprof.profiler.library.softmax.flash import softmax_flash, softmax_flash_shifted
from aicprof.profiler.library.softmax.groups import SoftmaxLayout
from aicprof.profiler.library.softmax.plain import (
    adjust_softmax,
    log_softmax,
    simple_softmax,
    softmax,
    softmax_grad,
)
from aicprof.profiler.library.sorting import extract, sort, top_k
from aicprof.profiler.library.summing import cumulative_sum
from aicprof.profiler.library.transposing import (
    convert_format,
    heads_to_rows,
    rearrange_heads,
    transpose_matrix,
)

__all__ = [
    "Matmul",
    "MatmulTiling",
    "SoftmaxLayout",
    "acos",
    "acosh",
    "adjust_softmax",
    "antiquantise",
    "arange",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "batch_norm",
    "bitwise_xor",
    "broadcast",
    "ceil",
    "clamp_max",
    "clamp_min",
    "convert_format",
    "cos",
    "cosh",
    "cumulative_sum",
    "dequantise",
    "digamma",
    "dropout",
    "erf",
    "erfc",
    "extract",
    "faster_gelu",
    "faster_gelu_v2",
    "floor",
    "fmod",
    "frac",
    "geglu",
    "gelu",
    "group_norm",
    "heads_to_rows",
    "layer_norm",
    "layer_norm_grad",
    "layer_norm_grad_beta",
    "lgamma",
    "log",
    "log2",
    "log10",
    "log_softmax",
    "normalize",
    "pad",
    "power",
    "quantise",
    "rearrange_heads",
    "reduce_columns",
    "reduce_rows",
    "reglu",
    "rint",
    "rms_norm",
    "select_by_bytes",
    "sigmoid",
    "sign",
    "silu",
    "simple_softmax",
    "sin",
    "sinh",
    "softmax",
    "softmax_flash",
    "softmax_flash_shifted",
    "softmax_grad",
    "sort",
    "sum_of_xor",
    "swiglu",
    "swish",
    "tan",
    "tanh",
    "top_k",
    "transpose_matrix",
    "trunc",
    "unpad",
    "welford_finalize",
    "welford_update",
]  # fmt: skip

acos = COMPOSITIONS["Acos"]
acosh = COMPOSITIONS["Acosh"]
asin = COMPOSITIONS["Asin"]
asinh = COMPOSITIONS["Asinh"]
atan = COMPOSITIONS["Atan"]
atanh = COMPOSITIONS["Atanh"]
ceil = COMPOSITIONS["Ceil"]
clamp_max = COMPOSITIONS["ClampMax"]
clamp_min = COMPOSITIONS["ClampMin"]
cos = COMPOSITIONS["Cos"]
cosh = COMPOSITIONS["Cosh"]
digamma = COMPOSITIONS["Digamma"]
erf = COMPOSITIONS["Erf"]
erfc = COMPOSITIONS["Erfc"]
faster_gelu = COMPOSITIONS["FasterGelu"]
faster_gelu_v2 = COMPOSITIONS["FasterGeluV2"]
floor = COMPOSITIONS["Floor"]
fmod = COMPOSITIONS["Fmod"]
frac = COMPOSITIONS["Frac"]
geglu = COMPOSITIONS["GeGLU"]
gelu = COMPOSITIONS["Gelu"]
lgamma = COMPOSITIONS["Lgamma"]
log = COMPOSITIONS["Log"]
log10 = COMPOSITIONS["Log10"]
log2 = COMPOSITIONS["Log2"]
power = COMPOSITIONS["Power"]
reglu = COMPOSITIONS["ReGlu"]
rint = COMPOSITIONS["Round"]
sigmoid = COMPOSITIONS["Sigmoid"]
sign = COMPOSITIONS["Sign"]
silu = COMPOSITIONS["Silu"]
sin = COMPOSITIONS["Sin"]
sinh = COMPOSITIONS["Sinh"]
swiglu = COMPOSITIONS["SwiGLU"]
swish = COMPOSITIONS["Swish"]
tan = COMPOSITIONS["Tan"]
tanh = COMPOSITIONS["Tanh"]
trunc = COMPOSITIONS["Trunc"]
bitwise_xor = COMPOSITIONS["Xor"]
