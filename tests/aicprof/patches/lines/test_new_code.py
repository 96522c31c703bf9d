"""Rewrites of a few lines. One kernel has a case of each, and is built once more with all their edits.

A case that must be refused changes only the text, and keeps each call on its line.
"""

import numpy as np
import pytest
from msgspec.structs import replace

import aicprof
from aicprof.analyzers.rules.compute import fusable_calls, needless_calls
from aicprof.analyzers.rules.memory import repeated_loads
from aicprof.patches.diffs import edited
from aicprof.patches.lines.barriers import is_always_needless
from aicprof.patches.lines.places import places_at
from aicprof.patches.rewriting import NoPatchError
from aicprof.profiler.base.location import Location
from aicprof.profiler.edits.scalars import KeepResultsInUb, Vectorise
from aicprof.profiler.model.kinds import Kind
from tests.aicprof.patches.lines.rig import change_of, hazards, run, ways

BODY = "float v = y.GetValue(i); out.SetValue(i, (3.0f - v) * x.GetValue(i) / 2);"
KERNEL = f"""\
#include "kernel_operator.h"
using namespace AscendC;

class Rows {{
public:
    __aicore__ inline void Run(GM_ADDR in, GM_ADDR weights, GM_ADDR output, GM_ADDR sums, int rows, int size)
    {{
        n = size;
        xGm.SetGlobalBuffer((__gm__ float*)in);
        wGm.SetGlobalBuffer((__gm__ float*)weights);
        zGm.SetGlobalBuffer((__gm__ float*)output);
        sumGm.SetGlobalBuffer((__gm__ float*)sums);
        pipe.InitBuffer(inX, 1, n * 4);
        pipe.InitBuffer(inW, 2, n * 4);
        pipe.InitBuffer(outZ, 1, n * 4);
        pipe.InitBuffer(outSum, 1, 32);
        pipe.InitBuffer(twoBuf, n * 4);
        pipe.InitBuffer(yBuf, n * 4);
        pipe.InitBuffer(tmpBuf, n * 4);
        for (int row = 0; row < rows; ++row) {{
            CopyIn(row);
            Compute();
            CopyOut(row);
        }}
    }}
    __aicore__ inline void CopyIn(int progress)
    {{
        LocalTensor<float> x = inX.AllocTensor<float>();
        LocalTensor<float> w = inW.AllocTensor<float>();
        DataCopy(x, xGm[progress * n], n);
        DataCopy(w, wGm, n);
        inX.EnQue(x);
        inW.EnQue(w);
    }}
    __aicore__ inline void Compute()
    {{
        LocalTensor<float> x = inX.DeQue<float>();
        LocalTensor<float> w = inW.DeQue<float>();
        LocalTensor<float> out = outZ.AllocTensor<float>();
        LocalTensor<float> sum = outSum.AllocTensor<float>();
        LocalTensor<float> two = twoBuf.Get<float>();
        LocalTensor<float> y = yBuf.Get<float>();
        LocalTensor<float> tmp = tmpBuf.Get<float>();
        Duplicate(two, 2.0f, n);
        Div(y, x, two, n);
        Mul(tmp, x, w, n);
        PipeBarrier<PIPE_V>();
        Add(y, y, tmp, n);
        Abs(tmp, y, n);
        ReduceSum(sum, tmp, tmp, n);
        for (int i = 0; i < n; i++) {{
            {BODY}
        }}
        inX.FreeTensor(x);
        inW.FreeTensor(w);
        outZ.EnQue(out);
        outSum.EnQue(sum);
    }}
    __aicore__ inline void CopyOut(int progress)
    {{
        LocalTensor<float> z = outZ.DeQue<float>();
        LocalTensor<float> total = outSum.DeQue<float>();
        DataCopy(zGm[progress * n], z, n);
        DataCopyPad(sumGm[progress], total, {{1, 4, 0, 0}});
        outZ.FreeTensor(z);
        outSum.FreeTensor(total);
    }}

private:
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inX, inW;
    TQue<TPosition::VECOUT, 1> outZ, outSum;
    TBuf<TPosition::VECCALC> twoBuf, yBuf, tmpBuf;
    GlobalTensor<float> xGm, wGm, zGm, sumGm;
    int n;
}};

extern "C" __global__ __aicore__ void rows(GM_ADDR x, GM_ADDR w, GM_ADDR z, GM_ADDR sums, int rows, int n)
{{
    Rows op;
    op.Run(x, w, z, sums, rows, n);
}}
"""


def inputs(rows, n):
    """Small whole numbers, so that all sums are exact in any order."""
    x = (np.arange(rows * n) % 7 - 3).astype(np.float32)
    return [x, (np.arange(n) % 5).astype(np.float32), np.zeros_like(x), np.zeros(rows, np.float32), rows, n]


def line_of(code):
    return Location("rows.cpp", KERNEL[: KERNEL.index(code)].count("\n") + 1)


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    path = tmp_path_factory.mktemp("cpp") / "rows.cpp"
    return run(path, KERNEL, launch="rows", blocks=1, arguments=inputs(3, 128))


@pytest.fixture(scope="module")
def changes(tree):
    return {
        "fuse": change_of(tree, fusable_calls),
        "hoist": change_of(tree, needless_calls),
        "load": change_of(tree, repeated_loads),
        "loop": Vectorise(location=line_of(BODY)),
        "sum": KeepResultsInUb(location=line_of("ReduceSum")),
    }


def with_text(tree, *pairs):
    ((path, text),) = tree.texts.items()
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return tree._replace(texts={path: text})


def without_auto_sync(tree):
    program = replace(tree.program, auto_sync=False)
    return tree._replace(profile=replace(tree.profile, program=program))


def patched(tree, *changes):
    (text,) = tree.texts.values()
    return edited(text, [edit for change in changes for edit in next(ways(tree, change))])


def in_one_line(text):
    return " ".join(text.split())


def test_all_edits_give_the_same_results_at_shapes_that_were_not_run(tree, changes, folder):
    path = folder / "rows.cpp"
    after = run(path, patched(tree, *changes.values()), launch="rows", blocks=1, arguments=inputs(3, 128))
    assert not [hazard for hazard in hazards(after) if hazard.severity != "note"]
    counts = dict(zip(after.program.forms, after.program.form_counts(after.program.blocks), strict=True))
    assert not any(form.kind is Kind.SCALAR or form.op in ("ReduceSum", "Add") for form in counts)
    assert sum(runs for form, runs in counts.items() if form.op == "Duplicate") == 1
    assert sum(runs for form, runs in counts.items() if form.path == "gm_to_ub") == 3 + 1

    kernel = aicprof.load_kernel(path, "rows")
    for rows, n in (1, 8), (5, 200), (2, 4104):
        x, w, z, sums, *sizes = inputs(rows, n)
        kernel[1](x, w, z, sums, *sizes)
        x = x.reshape(rows, n)
        y = x / 2 + x * w
        assert (z.reshape(rows, n) == (3 - y) * x / 2).all()
        assert (sums == abs(y).sum(axis=1)).all()


@pytest.mark.parametrize(
    ("body", "calls"),
    [
        ("out.SetValue(i, 0);", "Duplicate(out, static_cast<float>(0), n);"),
        ("out(i) = x(i);", "Muls(out, x, static_cast<float>(1), n);"),
        ("out.SetValue(i, (float)x.GetValue(i) - w.GetValue(i));", "Sub(out, x, w, n);"),
        ("out.SetValue(i, x.GetValue(i) - 1e-5f);", "Adds(out, x, -(1e-5f), n);"),
        (
            "out(i) = w(i) - x(i) * 2.0f;",
            "Muls(out, x, 2.0f, n); PipeBarrier<PIPE_V>(); Sub(out, w, out, n);",
        ),
        ("total += x.GetValue(i);", "ReduceSum(x, x, x, n); total += x.GetValue(0);"),
    ],
)
def test_a_loop_over_queues_becomes_calls_with_no_barrier_around_them(tree, changes, body, calls):
    tree = with_text(tree, BODY, body, "int n;", "int n; float total;", "float> total", "float> z2")
    assert f"if (n > 0) {{ {calls} }}" in in_one_line(patched(tree, changes["loop"]))


def test_without_the_compilers_flags_barriers_stand_around_the_calls(tree, changes):
    tree = with_text(without_auto_sync(tree), BODY, "out(i) = x(i) + w(i);")
    calls = "PipeBarrier<PIPE_ALL>(); Add(out, x, w, n); PipeBarrier<PIPE_ALL>();"
    assert calls in in_one_line(patched(tree, changes["loop"]))


def test_a_loop_that_widens_halves_becomes_a_cast(tree, changes):
    tree = with_text(
        tree, BODY, "out.SetValue(i, (float)x.GetValue(i));", "inX.DeQue<float>", "inX.DeQue<half>"
    )
    assert "Cast(out, x, RoundMode::CAST_NONE, n);" in patched(tree, changes["loop"])


def test_a_static_tensor_is_a_whole_buffer_that_no_queue_keeps_in_order(tree, changes):
    static = "y(TPosition::VECCALC, 1024, n)"
    tree = with_text(tree, BODY, "y(i) = x(i) + w(i);", "y = yBuf.Get<float>()", static)
    calls = "PipeBarrier<PIPE_ALL>(); Add(y, x, w, n); PipeBarrier<PIPE_ALL>();"
    assert calls in in_one_line(patched(tree, changes["loop"]))


def test_a_tile_that_an_inner_loop_chooses_is_kept_if_there_is_only_one(tree, changes):
    tree = with_text(
        tree, "DataCopy(w, wGm, n);", "for (int t = 0; t < n / 64; t++) DataCopy(w, wGm[t * 64], 64);"
    )
    assert "if (progress == 0 || (n / 64) > 1) {" in patched(tree, changes["load"])


def test_a_call_takes_its_declaration_out_of_a_function(tree, changes):
    lines = "LocalTensor<float> two = twoBuf.Get<float>(); if (rows > 0) { Duplicate(two, 2.0f, n); } for"
    assert lines in in_one_line(patched(tree, changes["hoist"]))


def test_without_the_compilers_barriers_a_fused_call_keeps_one_on_each_side(tree, changes):
    lines = "Div(y, x, two, n); PipeBarrier<PIPE_V>(); MulAddDst(y, x, w, n); PipeBarrier<PIPE_V>(); Abs("
    assert lines in in_one_line(patched(without_auto_sync(tree), changes["fuse"]))


@pytest.mark.parametrize(
    ("change", "old", "new", "reason"),
    [
        ("fuse", "Add(y, y, tmp, n)", "Add(y, y, tmp, 128)", "only for the values of this run"),
        ("fuse", "Abs(tmp, y, n);", "if (n > 999) Abs(y, tmp, n);", "may read the result"),
        ("fuse", "PipeBarrier<PIPE_V>();", "if (n > 999) Abs(x, x, n);", "Other work"),
        ("fuse", "yBuf.Get<float>", "yBuf.Get<T>", "each type"),
        ("hoist", "Abs(tmp, y, n);", "if (n > 999) Abs(two, y, n);", "Other lines"),
        ("hoist", "outZ.FreeTensor(z);", "if (progress == 7) n = 8;", "Other lines"),
        ("hoist", "outZ.FreeTensor(z);", "auto again = twoBuf.Get<float>(); again(0) = 1;", "Other lines"),
        ("hoist", "Compute();", "if (row % 9 < 8) Compute();", "Other lines"),
        ("load", "DataCopy(w, wGm, n)", "DataCopy(w, wGm[progress / 8 * n], n)", "still holds the tile"),
        ("load", "Abs(tmp, y, n);", "if (n > 999) Abs(w, w, n);", "still holds the tile"),
        ("load", "CopyIn(row);", "if (row == n) continue; CopyIn(row);", "still holds the tile"),
        ("load", "outZ.FreeTensor(z);", "if (n > 999) wGm.SetGlobalBuffer(0);", "still holds the tile"),
        ("loop", BODY, "out(i) = x(i + 1);", "may not be aligned"),
        ("loop", "yBuf.Get<float>()", "yBuf.Get<float>()[n % 8]", "may not be aligned"),
        ("loop", BODY, "out(i) = x(i) * 2.0f + out(i);", "one chain"),
        ("loop", BODY, "out(i) = x(i) * 2.0f + w(i) * 3.0f;", "one chain"),
        ("loop", BODY, "out(i) = n > 1 ? 1 : 2 + x(i);", "one chain"),
        ("loop", BODY, "out(i) = x(i) + i;", "one chain"),
        ("loop", BODY, "out(i) = x(i) - x(0);", "one chain"),
        ("loop", BODY, "int whole = x(i); out(i) = whole;", "one chain"),
        ("loop", "outZ.AllocTensor<float>", "outZ.AllocTensor<T>", "each type"),
        ("sum", "outSum.EnQue(sum);", "if (n > 999) n = sum.GetValue(0);", "scalar code"),
        ("sum", "outSum.EnQue(sum);", "if (n > 999) n = GetAccVal();", "scalar code"),
    ],
)
def test_a_step_stays_advice_if_another_shape_could_break_it(tree, changes, change, old, new, reason):
    with pytest.raises(NoPatchError, match=reason):
        patched(with_text(tree, old, new), changes[change])


@pytest.mark.parametrize(
    ("before", "after", "is_needless"),
    [
        ("B; Abs(y, x, n);", "Abs(tmp, x, n); B;", True),
        ("", "B;", True),
        ("B; Abs(y, x, n);", "Abs(x, w, n); B;", False),
        ("B; Abs(y, x, n);", "Abs(y[64], w, n); B;", False),
        ("auto view = y[n]; B; Abs(y, x, n);", "Abs(view, w, n); B;", False),
        ("B; Abs(y, x, n);", "outZ.EnQue(y);", False),  # the next pass may write x
    ],
)
def test_a_barrier_is_always_needless_between_unrelated_calls_that_barriers_enclose(
    tree, before, after, is_needless
):
    barrier = "PipeBarrier<PIPE_V>();"
    before, after = (code.replace("B;", barrier) for code in (before, after))
    tree = with_text(tree, "Mul(tmp, x, w, n);", before, "Add(y, y, tmp, n);", after)
    (place,) = places_at(tree, line_of(barrier))
    assert is_always_needless(without_auto_sync(tree), place, []) is is_needless
    assert is_always_needless(tree, place, [])  # the compiler adds it again where it is needed
