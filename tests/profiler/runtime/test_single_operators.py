import numpy as np
import pytest
from ml_dtypes import bfloat16

import aicprof
from aicprof import ascendc as ac
from aicprof.examples import example_files
from aicprof.profiler.library.kernels.views import View
from aicprof.profiler.python.arguments import on_device
from aicprof.profiler.recording.core import running
from aicprof.profiler.runtime import single_operators

RANDOM = np.random.default_rng(0)


def whole(*shape, dtype=np.float32):
    return RANDOM.integers(-4, 5, shape).astype(dtype)


def computed(operator, first, other, out, *extra):
    """Through the kernels, which must be free of hazards even where the compiler adds nothing."""

    def view(array):
        base = array if array.base is None else array.base
        data = on_device(running.recorder, "t", base)[
            (array.ctypes.data - base.ctypes.data) // array.itemsize :
        ]
        return View(data, array.shape, tuple(stride // array.itemsize for stride in array.strides))

    def host():
        plan = operator(view(first), view(other), *extra, view(out))
        for step in plan.steps(
            on_device(running.recorder, "workspace", np.zeros(plan.workspace_bytes + 1, np.uint8))
        ):
            ac.kernel(lambda step=step: step.kernel())[step.kernel.blocks(4)]()

    hazards = aicprof.run(host, auto_sync=False).hazards
    assert [hazard for hazard in hazards if hazard.kind == "race"] == []
    return out.astype(np.float32)


@pytest.mark.parametrize(
    ("first", "other"),
    [
        (whole(2, 2), whole(2, 2)),
        (whole(3, 9001, dtype=np.float16), whole(9001, dtype=np.float16)),
        (whole(5, 1, 7), whole(300, 1)),
        (whole(40, 33, dtype=np.int32), whole(dtype=np.int32)),
        (whole(33, 40, dtype=bfloat16).T, whole(40, 70, dtype=bfloat16)[:, 3:36]),
        (whole(700, 5, dtype=np.float16), whole(700, 5)),
    ],
)
def test_add_and_mul_agree_with_numpy(first, other):
    x, y = first.astype(np.float32), other.astype(np.float32)
    out = np.zeros((x + y).shape, first.dtype)
    np.testing.assert_array_equal(computed(single_operators.add, first, other, out, 3), x + 3 * y)
    np.testing.assert_array_equal(computed(single_operators.mul, first, other, out), x * y)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize(
    ("left", "right", "transposed"),
    [
        ((2, 2), (2, 2), False),
        ((130, 200), (200, 141), False),
        ((3, 1, 9), (20, 9), True),
        ((17,), (2, 17, 5), False),
        ((5, 7), (7,), False),
    ],
)
def test_matmul_agrees_with_numpy(dtype, left, right, transposed):
    a, b = whole(*left, dtype=dtype), whole(*right, dtype=dtype)
    b = b.T if transposed else b
    expected = a.astype(np.float32) @ b.astype(np.float32)
    np.testing.assert_array_equal(
        computed(single_operators.matmul, a, b, np.zeros(expected.shape, dtype)), expected
    )


SYNC, READ = (
    "    aclrtSynchronizeStream(stream);\n",
    "aclrtMemcpy(result.data(), 16, out.memory, 16, ACL_MEMCPY_DEVICE_TO_HOST);",
)
EARLY = (
    "float* p; aclrtMallocHost((void**)&p, 16); aclrtMemcpyAsync(p, 16, out.memory, 16, "
    "ACL_MEMCPY_DEVICE_TO_HOST, stream);"
)


def edited(folder, *changes):
    text = example_files()["aclnn_add"].read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    (folder / "main.cpp").write_text(text)
    return dict(enumerate(text.split("\n"), 1))


def test_the_articles_add_prints_its_result(capsys):
    profile = aicprof.run("aclnn_add")
    assert capsys.readouterr().out == "6, 12, 18, 24\n"
    assert (profile.launches.name.tolist(), profile.spans.name[profile.launches.call].tolist()) == (
        ["Add"],
        ["aclnnAdd"],
    )
    assert [note for note in profile.source.notes if ".asc:" in note] == []
    findings = aicprof.analyze(profile).findings
    assert [finding.rule for finding in findings if finding.status == "warn"] == ["bound"]


@pytest.mark.parametrize(
    ("old", "new", "line", "why"),
    [
        (SYNC, "", READ, "call aclrtSynchronizeStream first"),
        (SYNC, f'{EARLY}\nstd::printf("%g", p[0]);\n', "p[0]", "may still be filling it"),
        ("    aclnnAdd(work", "    aclrtFree(self.memory);\n    aclnnAdd(work", "aclnnAdd(", "was freed at"),
        (READ, READ.replace("16", "20"), "20", "4 B past the end"),
        ("strides[] = {2, 1}", "strides[] = {3, 1}", "aclCreateTensor", "reaches element 4"),
    ],
)
def test_the_articles_mistakes_are_faults_at_their_lines(folder, old, new, line, why):
    lines = edited(folder, (old, new))
    with pytest.raises(aicprof.KernelError, match=why) as error:
        aicprof.run("main.cpp")
    assert line in lines[int(str(error.value).split(":")[1])]


def test_freeing_an_input_before_the_wait_warns_and_the_run_goes_on(folder, capsys):
    edited(folder, (SYNC, f"aclrtFree(self.memory); {SYNC}"))
    assert any("may still be using it" in note for note in aicprof.run("main.cpp").source.notes)
    assert capsys.readouterr().out == "6, 12, 18, 24\n"


def test_a_leak_and_a_wrong_order_of_release_warn(folder):
    early_reset = (
        "    aclrtDestroyStream(stream);\n    aclrtResetDevice(0);",
        "    aclrtResetDevice(0);\n    aclrtDestroyStream(stream);",
    )
    lines = edited(folder, ("    aclDestroyScalar(alpha);\n", ""), early_reset)
    notes = {
        lines[int(note.split(":")[1])].split("(")[0].split()[-1]: note
        for note in aicprof.run("main.cpp").source.notes
        if ".cpp:" in note
    }
    assert "never released" in notes["aclCreateScalar"]
    assert "after aclrtResetDevice" in notes["aclrtDestroyStream"]
