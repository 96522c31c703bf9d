"""The private copy of a source, and what is kept of a program's outputs."""

import numpy as np

from aicprof.patches.mirror import mirrored
from aicprof.patches.outputs import Outcome, mismatch
from aicprof.patches.shapes import inputs_text, other_calls
from aicprof.profiler.operators.project import Project
from aicprof.profiler.operators.repository import root_of
from aicprof.profiler.recording.host.outputs import OutputBuffer, OutputLog
from aicprof.profiler.recording.host.streams import Region
from aicprof.sources.targets import OperatorCall


def test_the_copy_of_a_project_links_to_the_rest_of_its_repository_and_is_removed(folder):
    names = ("op/op_kernel/k.cpp", "op/op_host/sub/h.cpp", "common/shared.h", "other/big.cpp", ".git/HEAD")
    for name in names:
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(name)
    kernel, shared = folder / "op/op_kernel/k.cpp", folder / "op/op_kernel/../../common/shared.h"
    with mirrored(OperatorCall(Project(folder / "op"), {}, {}, {}, {}, None), [kernel, shared]) as mirror:
        mirror.write({kernel: b"kernel", shared: b"edited"})
        copy = mirror.host.project.folder
        assert (copy / "op_kernel/../../common/shared.h").read_text() == "edited"
        assert mirror.host.project.repository().host_sources(kernel).files[0] == copy / "op_host/sub/h.cpp"
        assert root_of(copy) == copy.parent
        assert (copy.parent / "other").is_symlink()
    assert not copy.exists()
    assert [(folder / name).read_text() for name in names] == [*names]


def test_memory_that_only_kernels_use_is_scratch_and_a_result_ends_with_its_copy():
    log, data = OutputLog(), np.arange(16, dtype=np.uint8)
    log.viewed_as(1, np.dtype(np.float16))
    log.viewed_as(1, np.dtype(np.uint8))
    log.touched(Region(0, "partial sums", 0, 16, False), data, is_on_device=True)
    for buffer, name in enumerate(("partial sums", "sum", "never copied")):
        log.touched(Region(buffer, name, 0, 16, True), data, is_on_device=True)
    log.copied_back(1, 8)
    buffers = log.written_buffers()
    assert [(buffer.is_scratch, buffer.contents[0].size) for buffer in buffers] == [
        (True, 16),
        (False, 4),
        (False, 16),
    ]


def test_only_floats_may_differ_and_only_where_sums_are_reordered():
    def outcome(*values, dtype=np.float32):
        return Outcome(None, [OutputBuffer("y", [np.array(values, dtype)])], [], None)

    assert mismatch(outcome(1, 2), outcome(1, 2.00001), allows_rounding=True) is None
    assert "y[1]" in mismatch(outcome(1, 2), outcome(1, 2.00001), allows_rounding=False)
    assert "y[1]" in mismatch(outcome(1, 2), outcome(1, 2.001), allows_rounding=True)
    assert mismatch(outcome(10**6, dtype=int), outcome(10**6 + 1, dtype=int), allows_rounding=True)


def test_other_shapes_change_a_size_wherever_it_stands_and_leave_ranges_and_files_alone():
    inputs = {"x": ["float16:8x512:0..8"], "gamma": ["float16:512"], "table": ["512.npy"]}
    calls = other_calls(OperatorCall(None, inputs, {}, {"y": "8x512"}, {}, None))
    assert [(inputs_text(call), call.shapes["y"]) for call in calls] == [
        ("x=float16:8x16384:0..8 gamma=float16:16384 table=512.npy", "8x16384"),
        ("x=float16:25x512:0..8 gamma=float16:512 table=512.npy", "25x512"),
    ]
