"""The engine's messages name the calls of the Python API. A C++ kernel's author needs those of Ascend C."""

import re

_PHRASES = {
    "mark the kernel @ac.kernel(mix=(1, 2))": "mark the kernel __mix__(1, 2)",
    "mark the function @ac.kernel, and launch it": "mark the function __global__, "
    "and launch it with <<<...>>>",
    "`if ac.is_aic()` or `if ac.is_aiv()`": "`if ASCEND_IS_AIC` or `if ASCEND_IS_AIV`",
    "leave mix out": "leave __mix__ out",
    "call free ": "call FreeTensor ",
    "cannot free": "cannot FreeTensor",
    "free of a tensor": "FreeTensor of a tensor",
    "with cast": "with Cast",
    "in fixpipe": "in Fixpipe",
    "invalidate_cache": "DataCacheCleanAndInvalid",
    "load_data_with_transpose": "LoadDataWithTranspose",
}
_WORDS = {"alloc": "AllocTensor", "enque": "EnQue", "deque": "DeQue"}
_CALLS = ("data_copy_pad", "get_value", "set_flag", "cross_core_wait_flag", "sync_all", "gather_mask")
_FIELDS = (
    r"block_(?:count|len)|\w+_(?:stride|gap|padding|value|size)|repeat_times|unit_flag|quant_pre|flag_id"
)
_NAME = re.compile(rf"(?<![\w/.-])(?:{'|'.join((*_WORDS, *_CALLS))}|{_FIELDS})(?![\w/-]|\.\w)")


def in_ascend_c(message: str) -> str:
    for python, cpp in _PHRASES.items():
        message = message.replace(python, cpp)
    return _NAME.sub(lambda match: _spelt(match[0]), message)


def _spelt(name: str) -> str:
    camel = name.title().replace("_", "")
    return _WORDS.get(name) or (camel if name in _CALLS else name[0] + camel[1:])
