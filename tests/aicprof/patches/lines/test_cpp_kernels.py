"""One C++ kernel with a flaw of each kind. Its edits are built together, as each build takes seconds."""

import numpy as np
import pytest
from msgspec.structs import replace

from aicprof.analyzers.rules.memory import bank_conflicts
from aicprof.patches.lines import rewrite_race
from aicprof.patches.rewriting import NoPatchError
from aicprof.profiler.base.messages import verbatim
from aicprof.profiler.edits.copies import BypassL2
from tests.aicprof.patches.lines.rig import change_of, conflict_cycles, hazards, needless, rerun, run, ways

KERNEL = """\
#include "kernel_operator.h"
constexpr int TRIPS = 4;

__aicore__ inline void Load(AscendC::GlobalTensor<float> from, AscendC::LocalTensor<float> to, int count)
{
    AscendC::DataCopy(to, from, count);
}

class Twice {
public:
    __aicore__ inline void Init(GM_ADDR x, GM_ADDR z, int tile)
    {
        this->tile = tile;
        source.SetGlobalBuffer((__gm__ float*)x);
        target.SetGlobalBuffer((__gm__ float*)z);
        pipe.InitBuffer(in, tile * sizeof(float));
        pipe.InitBuffer(out, tile * sizeof(float));
    }
    __aicore__ inline void Process()
    {
        AscendC::LocalTensor<float> a = in.Get<float>(), b = out.Get<float>();
        for (int trip = 0; trip < TRIPS; ++trip) {
            Load(this->source[trip * tile], a, tile);
            if (tile > 0)
                AscendC::Abs(b, a,
                             tile);
            AscendC::Add(b, a, b, tile);
            event_t id = static_cast<event_t>(GetTPipePtr()->FetchEventID(AscendC::HardEvent::S_MTE3));
            AscendC::SetFlag<AscendC::HardEvent::S_MTE3>(id);
            AscendC::WaitFlag<AscendC::HardEvent::S_MTE3>(id);
            AscendC::PipeBarrier<PIPE_ALL>();
            AscendC::DataCopy(target[trip * tile], b, tile);
            AscendC::PipeBarrier<PIPE_ALL>();
        }
    }

private:
    AscendC::TPipe pipe;
    AscendC::TBuf<AscendC::TPosition::VECCALC> in, out;
    AscendC::GlobalTensor<float> source, target;
    int tile;
};

extern "C" __global__ __aicore__ void twice(GM_ADDR x, GM_ADDR z, int tile)
{
    Twice op;
    op.Init(x, z, tile);
    op.Process();
}
"""
LAUNCH = {
    "launch": "twice",
    "blocks": 1,
    "arguments": [np.ones(4096, np.float32), np.zeros(4096, np.float32), 1024],
}


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    return run(tmp_path_factory.mktemp("cpp") / "twice.cpp", KERNEL, **LAUNCH)


def test_the_edits_build_and_end_the_flaws(tree):
    load = next(form for form in tree.profile.program.forms if form.op == "DataCopy")
    x = tree.profile.program.global_operands(load)[0].buffer
    changes = needless(tree), BypassL2(frozenset([x]), verbatim("x")), change_of(tree, bank_conflicts)
    edits = next(rewrite_race(hazards(tree, "race")[0], tree))
    edits += [edit for change in changes for edit in next(ways(tree, change))]
    text, after = rerun(tree, iter([edits]), **LAUNCH)
    assert not hazards(after)
    assert "S_MTE3" not in text
    assert text.index("WaitFlag<AscendC::HardEvent::MTE2_V>") < text.index("if (tile > 0)")
    assert "x);\n        source.SetL2CacheHint(AscendC::CacheMode::CACHE_MODE_DISABLE);\n" in text
    assert "if (tile * sizeof(float) <= 4096) {" in text
    assert conflict_cycles(after) < conflict_cycles(tree)


def test_no_gap_is_added_where_a_size_is_not_known_yet(tree):
    ((path, text),) = tree.texts.items()
    text = text.replace("pipe.InitBuffer(in, tile * sizeof(float));", "pipe.InitBuffer(in, tile); tile = 8;")
    with pytest.raises(NoPatchError, match="depends on tile"):
        next(ways(tree._replace(texts={path: text}), change_of(tree, bank_conflicts)))


def test_the_hint_goes_to_the_tensor_that_matmul_was_given(tree):
    """The load stands in for one of Matmul's, which saves the build of a second kernel."""
    ((path, text),) = tree.texts.items()
    program = tree.profile.program
    load = next(form for form in program.forms if form.op == "DataCopy")
    target, source = (operand.buffer for operand in load.operands)
    buffers = [*program.buffers]
    buffers[target] = replace(buffers[target], name=verbatim("B1"))
    load = replace(load, parent="Matmul", location=load.callers[0], callers=())
    profile = replace(tree.profile, program=replace(program, forms=(load,), buffers=tuple(buffers)))
    calls = "mm.SetTensorA(target); mm.SetTensorB(source[trip]); mm.IterateAll(target);"
    text = text.replace("Load(this->source[trip * tile], a, tile);", calls)
    tree = tree._replace(texts={path: text}, profile=profile)
    (edit,) = next(ways(tree, BypassL2(frozenset([source]), verbatim("b"))))
    assert edit.text.strip().startswith("source.SetL2CacheHint")
