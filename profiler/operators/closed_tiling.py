"""Gives a host our versions of the tiling functions that only a closed library of CANN defines."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from aicprof.profiler.cpp.toolchain.cache import cached_file
from aicprof.profiler.cpp.toolchain.sources import code_in

_OURS = Path(__file__).parent / "mains" / "closed_tiling.cpp"
# The source with the name of one of these headers only loads that library, or is a stub for tests.
_HEADERS = ("op_cache_tiling.h", "runtime_kb_api.h")
_FUNCTION = re.compile(
    r"\b(TilingPrepareForOpCache|GenTiling|CheckSupportConditionQbmm|GenWqbmmTiling|QueryBank)\s*\("
)


def with_closed_tiling(sources: Sequence[Path], included: Iterable[Path], root: Path) -> list[Path]:
    """The sources of a host that includes those files, in the repository at `root`, with ours among them."""
    headers = {file.stem: file for file in sorted(included) if file.name in _HEADERS}
    if not headers:
        return [*sources]
    declared = {name for header in headers.values() for name in _FUNCTION.findall(code_in(header))}
    lines = [
        '#include "register/op_def_registry.h"',
        *(f'#include "{header}"' for header in headers.values()),
        f"#define AICPROF_REPOSITORY {json.dumps(str(root), ensure_ascii=False)}",
        *(f"#define AICPROF_NEEDS_{name}" for name in sorted(declared)),
        f'#include "{_OURS}"',
    ]
    return [*(source for source in sources if source.stem not in headers), cached_file(lines, ".cpp")]
