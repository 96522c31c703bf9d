"""What each high-level call allows, by its page in the vendor's reference. constraints.py enforces it."""

from typing import Literal, NamedTuple

from aicprof.profiler.recording.dtypes import (
    DType,
    bfloat16,
    float32,
    half,
    int4,
    int8,
    int16,
    int32,
    uint8,
    uint16,
    uint32,
)

_FLOATS = (half, float32)
_WORDS = (half, float32, int16, uint16, int32, uint32)


class SizeRule(NamedTuple):
    """A rule for the size that the page calls `name`. `kind` is a kind of hazard, or stops the run."""

    name: str
    multiple_of: int = 1
    least: int = 0
    most: int | None = None
    kind: Literal["stop", "invalid-argument", "discouraged"] = "stop"


class Copies(NamedTuple):
    """The scratch of a call that works element by element, as a multiple of the size of its data."""

    of_halves: int
    of_floats: int
    least_of_halves: int | None = None  # in repeats, where that is not `of_halves`


class Page(NamedTuple):
    types: tuple[DType, ...] = _FLOATS  # of the first source
    unlisted_types: tuple[DType, ...] = ()  # the vendor's code takes these too
    apart: tuple[str, ...] = ("src", "src0", "src1")  # the sources that no result may overlap
    bounds: tuple[SizeRule, ...] = ()
    copies: Copies | None = None
    reuses_floats: bool = False  # with isReuseSource, a source of floats stands for one of those copies


_MAY_SHARE = Page(apart=())
_FLOAT_ONLY = Page(types=(float32,))
_TRUTH = Page(types=(float32, uint8))
_SORTING = Page(apart=(), bounds=(SizeRule("repeatTime", most=255),))

PAGES: dict[str, Page] = {
    "Acos": Page(copies=Copies(6, 2)),
    "Acosh": Page(copies=Copies(2, 1)),
    "Asin": Page(copies=Copies(6, 2)),
    "Asinh": Page(copies=Copies(3, 3)),
    "Atan": Page(copies=Copies(12, 5)),
    "Atanh": Page(copies=Copies(4, 1)),
    "Axpy": Page(apart=("src1",), copies=Copies(4, 0)),
    "Ceil": Page(copies=Copies(2, 0)),
    "ClampMax": Page(),
    "ClampMin": Page(),
    "Cos": Page(copies=Copies(8, 3), reuses_floats=True),
    "Cosh": Page(copies=Copies(6, 2)),
    "Digamma": Page(copies=Copies(16, 7), reuses_floats=True),
    "Erf": Page(copies=Copies(8, 3)),
    "Erfc": Page(copies=Copies(16, 7)),
    "Exp": Page(copies=Copies(8, 3, least_of_halves=4), reuses_floats=True),
    "Floor": Page(copies=Copies(2, 0)),
    "Fmod": Page(copies=Copies(8, 1)),
    "Frac": Page(copies=Copies(4, 0)),
    "Lgamma": Page(copies=Copies(26, 8), reuses_floats=True),
    "Log": Page(),
    "Log2": Page(copies=Copies(2, 0, least_of_halves=1)),
    "Log10": Page(),
    "Power": Page(types=(*_FLOATS, int32), copies=Copies(14, 4, least_of_halves=8)),
    "Round": Page(apart=(), copies=Copies(1, 0)),
    "Sign": Page(copies=Copies(3, 3)),
    "Sin": Page(copies=Copies(8, 3), reuses_floats=True),
    "Sinh": Page(copies=Copies(4, 1)),
    "Tan": Page(copies=Copies(10, 4)),
    "Tanh": Page(copies=Copies(4, 1)),
    "Trunc": Page(apart=(), copies=Copies(2, 0)),
    "Xor": Page(types=(int16, uint16), copies=Copies(1, 1)),
    "CumSum": Page(apart=(), bounds=(SizeRule("outter", least=1), SizeRule("inner", least=1))),
    # Activations
    "FasterGelu": _MAY_SHARE,
    "FasterGeluV2": _MAY_SHARE,
    "Gelu": _MAY_SHARE,
    "GeGLU": Page(copies=Copies(4, 0)),
    "ReGlu": Page(types=(*_FLOATS, bfloat16), copies=Copies(6, 0)),
    "Sigmoid": Page(copies=Copies(1, 1)),
    "Silu": Page(),
    "SwiGLU": Page(copies=Copies(6, 0)),
    "Swish": Page(),
    "AdjustSoftMaxRes": _MAY_SHARE,
    "LogSoftMax": Page(),
    "SimpleSoftMax": _MAY_SHARE,
    "SoftMax": _MAY_SHARE,
    "SoftmaxFlash": _MAY_SHARE,
    "SoftmaxFlashV2": _MAY_SHARE,
    "SoftmaxFlashV3": Page(
        types=(half,),
        apart=(),
        bounds=(
            SizeRule("srcK", multiple_of=64, least=512),
            SizeRule("srcM", multiple_of=8, kind="discouraged"),
            SizeRule("loopCnt", least=1),
            SizeRule("splitMeanCnt", least=8, most=8),
        ),
    ),
    "SoftmaxGrad": _MAY_SHARE,
    "SoftmaxGradFront": _MAY_SHARE,
    # Normalisations
    "BatchNorm": _MAY_SHARE,
    "DeepNorm": Page(bounds=(SizeRule("H", most=2040, kind="invalid-argument"),)),
    "GroupNorm": _MAY_SHARE,
    "LayerNorm": Page(apart=("gamma", "beta")),
    "LayerNorm with rstd": Page(),
    "LayerNormGrad": _MAY_SHARE,
    "LayerNormGradBeta": _MAY_SHARE,
    "Normalize": Page(),
    "RmsNorm": Page(apart=("gamma",)),
    "WelfordFinalize": Page(types=(float32,), bounds=(SizeRule("abLength", multiple_of=8, least=8),)),
    "WelfordUpdate": Page(
        bounds=(SizeRule("rnLength", least=1, most=1), SizeRule("abComputeLength", least=1))
    ),
    # Quantisation
    "AscendAntiQuant": Page(types=(int8, int4), bounds=(SizeRule("k", least=1),)),
    "AscendDequant": Page(
        types=(int32,), bounds=(SizeRule("n", multiple_of=8), SizeRule("calCount", least=1))
    ),
    "AscendQuant": Page(apart=(), bounds=(SizeRule("scaleCount", multiple_of=32),)),
    # Reductions
    "Mean": Page(),
    "Sum": Page(),
    "ReduceAll": _TRUTH,
    "ReduceAny": _TRUTH,
    "ReduceMax": Page(),
    "ReduceMin": Page(),
    "ReduceMean": _FLOAT_ONLY,
    "ReduceProd": _FLOAT_ONLY,
    "ReduceSum": _FLOAT_ONLY,
    "ReduceXorSum": Page(types=(int16,)),
    # Sorting, choosing and rearranging
    "Extract": _SORTING,
    "Sort": _SORTING,
    "TopK": Page(
        bounds=(SizeRule("inner", multiple_of=32), SizeRule("inner", most=4096, kind="discouraged"))
    ),
    "Arange": Page(types=(*_FLOATS, int16, int32), apart=()),
    "DropOut": _MAY_SHARE,
    "Select": _MAY_SHARE,
    "Broadcast": Page(
        types=(*_FLOATS, int8, uint8), unlisted_types=(bfloat16, *_WORDS), apart=("src", "column")
    ),
    "Pad": Page(types=_WORDS, apart=()),
    "UnPad": Page(types=_WORDS, apart=()),
    "TransData": Page(types=(half, bfloat16, int16, uint16)),
    "Transpose": Page(
        types=_WORDS,
        unlisted_types=(bfloat16,),
        apart=(),
        bounds=(
            SizeRule("H", multiple_of=16, kind="invalid-argument"),
            SizeRule("W", multiple_of=16, kind="discouraged"),
        ),
    ),
}
