"""The high-level calls of Ascend C, for Python kernels. See docs/library.md."""

from aicprof.profiler.library.compositions import COMPOSITIONS
from aicprof.profiler.library.filters import select_by_bytes
from aicprof.profiler.library.reducing import reduce_columns, reduce_rows, rms_norm
from aicprof.profiler.library.rows import arange, broadcast
from aicprof.profiler.library.softmaxes import log_softmax, softmax, softmax_flash, softmax_grad
from aicprof.profiler.library.sorting import extract, sort

__all__ = [
    "acos",
    "acosh",
    "arange",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "bitwise_xor",
    "broadcast",
    "ceil",
    "clamp_max",
    "clamp_min",
    "cos",
    "cosh",
    "erf",
    "erfc",
    "extract",
    "faster_gelu",
    "floor",
    "fmod",
    "frac",
    "geglu",
    "gelu",
    "log",
    "log2",
    "log10",
    "log_softmax",
    "power",
    "reduce_columns",
    "reduce_rows",
    "reglu",
    "rint",
    "rms_norm",
    "select_by_bytes",
    "sigmoid",
    "sign",
    "silu",
    "sin",
    "sinh",
    "softmax",
    "softmax_flash",
    "softmax_grad",
    "sort",
    "swiglu",
    "swish",
    "tan",
    "tanh",
    "trunc",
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
erf = COMPOSITIONS["Erf"]
erfc = COMPOSITIONS["Erfc"]
faster_gelu = COMPOSITIONS["FasterGelu"]
floor = COMPOSITIONS["Floor"]
fmod = COMPOSITIONS["Fmod"]
frac = COMPOSITIONS["Frac"]
geglu = COMPOSITIONS["GeGLU"]
gelu = COMPOSITIONS["Gelu"]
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
