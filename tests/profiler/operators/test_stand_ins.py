from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.cpp.building.preprocessing import preprocess
from aicprof.profiler.cpp.toolchain.compiler import Compiler
from aicprof.profiler.operators.repository import Repository

KERNEL = """#include "kernel_tpipe.h"
#include "kernel_common.h"
#include "lib/matmul/matmul.h"
#if __has_include("kernel_log.h")
#include "kernel_log.h"
int with_log;
#endif
__global__ __aicore__ void idle() {}
"""


def test_a_kernel_is_preprocessed_once_however_many_headers_of_cann_it_includes(tmp_path, monkeypatch):
    kernel = tmp_path / "kernel.cpp"
    kernel.write_text(KERNEL)
    runs, run = [], Compiler.run
    monkeypatch.setattr(Compiler, "run", lambda *arguments: runs.append(arguments) or run(*arguments))
    (unit,) = preprocess(Repository(tmp_path, ()).kernel_sources(kernel), {}, load_chip())
    assert len(runs) == 1
    assert "idle" in unit.words
    assert "with_log" not in unit.words
