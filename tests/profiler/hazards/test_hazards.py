import random
import re

import numpy as np
import pytest

import aicprof
from aicprof import ascendc as ac
from aicprof.examples import example_files
from aicprof.profiler.library.layouts import fill_global
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.ops.atomics import set_atomic
from tests.rig import finding, launch, source_at, ub

N = 64


def hazards(body, *, blocks=1, size=4 * N, **options):
    profile = launch(
        body, np.arange(size, dtype=np.float32), np.zeros(size, np.float32), blocks=blocks, **options
    )
    return profile, {hazard.kind: hazard for hazard in reversed(profile.hazards)}


def flag(event):
    ac.set_flag(ac.HardEvent(event))
    ac.wait_flag(ac.HardEvent(event))


@pytest.mark.parametrize("name", [name for name in example_files() if not name.startswith("triton")])
def test_the_examples_have_no_hazard(name):
    """Those in Triton are slow to build, and .ci/suite.toml checks them."""
    assert aicprof.run(name).hazards == ()


def test_a_race_names_both_lines_and_the_flag_though_the_timing_is_lucky():
    def kernel(x, y):
        ac.data_copy(ub(0, N), x, N)
        for _ in range(50):
            ac.duplicate(ub(0x1000, 8192), 0, 8192)
        ac.exp(ub(0, N), ub(0, N), N)

    profile, found = hazards(kernel)
    assert "data_copy" in source_at(profile, found["race"].other_location)
    assert "ac.exp" in source_at(profile, found["race"].location)
    assert "SetFlag<MTE2_V>" in found["race"].advice
    assert aicprof.analyze(profile).findings[0][:2] == ("races", "fail")


def reduce_then_read(x, y):
    ac.duplicate(ub(0, N), 1, N)
    ac.exp(ub(0, N), ub(0, N), N)
    ub(0, N).get_value(0)


def test_what_the_compiler_synchronises_is_no_race_unless_it_is_off():
    assert hazards(reduce_then_read)[1] == {}
    profile, _ = hazards(reduce_then_read, auto_sync=False)
    assert {hazard.sync for hazard in profile.hazards} == {"V_V", "V_S"}


@pytest.mark.parametrize(("second_source", "kinds"), [(2, {"discouraged"}), (1, {"race", "discouraged"})])
def test_to_overwrite_what_the_vector_unit_reads_only_warns_and_hides_no_race(second_source, kinds):
    def kernel(x, y):
        tensors = [ub(0x1000 * index, N) for index in range(3)]
        for tensor in tensors:
            ac.duplicate(tensor, 1, N)
        ac.pipe_barrier(ac.PIPE_V)
        ac.exp(tensors[1], tensors[0], N)
        ac.exp(tensors[0], tensors[second_source], N)

    assert hazards(kernel, auto_sync=False)[1].keys() == kinds


@pytest.mark.parametrize("reads", [False, True])
def test_two_writes_race_only_if_something_reads_their_bytes(reads):
    def kernel(x, y):
        ac.data_copy(ub(0, N), x, N)
        ac.data_copy(ub(0, N), x[N:], N)
        flag("MTE2_V")
        if reads:
            ac.exp(ub(0, N), ub(0, N), N)

    assert ("race" in hazards(kernel)[1]) == reads


def test_loads_that_overlap_in_l0_only_warn_and_their_line_is_named_once():
    def kernel(x, y):
        l1, a, b = (ac.LocalTensor(position, 0, 1024, np.float16) for position in (ac.A1, ac.A2, ac.B2))
        ac.data_copy(l1.reinterpret_cast(np.float32), x, 512)
        flag("MTE2_MTE1")
        ac.load_data(a, l1, ac.LoadData2DParams())
        for fractal in range(2):
            ac.load_data(b[256 * fractal :], l1, ac.LoadData2DParams(repeat_times=2))
        flag("MTE1_M")
        ac.mmad(ac.LocalTensor(ac.CO1, 0, 512, np.float32), a, b, ac.MmadParams(16, 32, 16))

    _, found = hazards(kernel, size=512)
    assert "race" not in found
    assert "that an earlier pass of the same call writes" in found["discouraged"].message


def test_rows_that_interleave_do_not_overlap():
    def kernel(x, y):
        ac.data_copy(ub(0, 2 * N), x, ac.DataCopyParams(8, 1, dst_gap=1))
        ac.duplicate(ub(32, 2 * N), 0, mask=N, repeat=1, params=ac.UnaryRepeatParams(dst_blk_stride=2))
        flag("MTE2_V")
        ac.exp(ub(0, 2 * N), ub(0, 2 * N), 2 * N)

    assert hazards(kernel)[1] == {}


def store(y, value, count=N):
    ac.duplicate(ub(0, 2 * N), value, 2 * N)
    flag("V_MTE3")
    ac.data_copy(y, ub(0, 2 * N), count)


def exchange(x, y, synced):
    store(y[ac.get_block_idx() * N :], 1)
    if synced:
        ac.sync_all()
    ac.data_copy(ub(0x1000, N), y[(1 - ac.get_block_idx()) * N :], N)


def atomic(x, y):
    set_atomic("add")
    store(y, 1)


@pytest.mark.parametrize(
    ("kernel", "races"),
    [
        (lambda x, y: exchange(x, y, synced=False), True),
        (lambda x, y: exchange(x, y, synced=True), False),
        (lambda x, y: store(y[ac.get_block_idx() * N :], ac.get_block_idx(), N + 8), True),
        (lambda x, y: store(y[ac.get_block_idx() * N :], 7, N + 8), False),  # both write the same
        (atomic, False),
        (
            lambda x, y: [y.set_value(at, 1 + ac.get_block_idx()) for at in range(ac.get_block_idx(), N, 2)],
            True,  # the two write the same lines of the cache
        ),
        (lambda x, y: [y.set_value(at, 1) for at in range(16 * ac.get_block_idx(), N, 32)], False),
        (lambda x, y: y.set_value(0, 1 + ac.get_block_idx()), True),
    ],
)
def test_between_cores(kernel, races):
    assert ("race" in hazards(kernel, blocks=2)[1]) == races


@pytest.mark.parametrize(("values", "races"), [((7, 7, 7), False), ((7, 7, 8), True), ((8, 7, 7), True)])
def test_equal_writes_are_no_race_in_whatever_order_the_cores_go_on(values, races):
    def kernel(x, y):
        ac.sync_all()  # the last core to arrive is the first to go on
        store(y, values[ac.get_block_idx()])

    assert ("race" in hazards(kernel, blocks=3)[1]) == races


def test_a_fill_of_global_memory_makes_do_with_the_ub_that_is_left():
    def kernel(y):
        ub(0, 191 * 1024, np.uint8)
        fill_global(y, 1000, 3)

    y = np.zeros(1001, np.float32)
    assert launch(kernel, y).hazards == ()
    assert y.tolist() == [3] * 1000 + [0]


@pytest.mark.parametrize("value", [0, 1])
def test_two_fills_of_global_memory_race_only_if_their_values_differ(value):
    def kernel(x, y):
        fill_global(x, N, 0)
        fill_global(y.reinterpret_cast(np.int32), N, value)

    assert ("race" in hazards(kernel)[1]) == bool(value)


def test_without_data_two_writes_to_global_memory_are_left_open():
    assert hazards(lambda x, y: store(y, 7), blocks=2, data=False)[1].keys() == {"unchecked"}


@pytest.mark.parametrize(
    ("kernel", "kind"),
    [
        (lambda x, y: ac.set_flag(ac.HardEvent.V_MTE2), "flag-left-set"),
        (lambda x, y: (flag("MTE2_V"), store(y, 1)), "needless-sync"),
    ],
)
def test_lesser_hazards(kernel, kind):
    def on_lines_of_their_own(x, y):
        ac.data_copy(ub(0x2000, N), x, N)
        if kind == "needless-sync":
            ac.pipe_barrier(ac.PIPE_MTE2)
        kernel(x, y)

    assert hazards(on_lines_of_their_own)[1].keys() == {kind}


@pytest.mark.parametrize("reuses", [False, True])
def test_a_wait_is_needless_only_with_all_that_share_its_sets(reuses):
    def kernel(x, y):
        ac.set_flag(ac.HardEvent.MTE3_V)  # before
        for tile in range(3):
            ac.wait_flag(ac.HardEvent.MTE3_V)  # within
            at = 0 if reuses else tile * 0x1000
            ac.duplicate(ub(at, N), tile, N)
            flag("V_MTE3")
            ac.data_copy(y[tile * N :], ub(at, N), N)
            ac.set_flag(ac.HardEvent.MTE3_V)  # next
        ac.wait_flag(ac.HardEvent.MTE3_V)  # drain
        ac.duplicate(ub(0x8000, N), 0, N)

    profile, _ = hazards(kernel)
    if reuses:
        assert profile.hazards == ()
    else:
        (advice,) = {hazard.advice for hazard in profile.hazards}
        lines = [
            source_at(profile, location).split("# ")[1] for location in re.findall(r"\S+\.py:\d+", advice)
        ]
        assert lines == ["within", "drain", "before", "next"]


def test_a_barrier_that_fixes_the_order_of_an_atomic_sum_is_not_needless():
    def kernel(x, y):
        atomic(x, y)
        ac.pipe_barrier(ac.PIPE_MTE3)
        ac.data_copy(y, ub(0, N), N)
        set_atomic(None)

    assert hazards(kernel)[1] == {}


def random_steps(rng):
    """Copies and Vector work on three tensors, with a flag wherever data passes between pipes."""
    steps, written = [("in", tensor, tensor) for tensor in range(3)], 0
    for _ in range(12):
        op = rng.choice(["in", "exp", "exp", "out"])
        steps.append((op, rng.randrange(3), rng.randrange(3)))
    steps += [("out", tensor, tensor) for tensor in range(3)]
    program, before = [], {pipe: dict.fromkeys(Pipe, -1) for pipe in Pipe}  # by a plain vector clock
    done = []
    for index, (op, dst, src) in enumerate(steps):
        pipe = {"in": Pipe.MTE2, "exp": Pipe.V, "out": Pipe.MTE3}[op]
        reads, writes = {"in": (None, dst), "exp": (src, dst), "out": (src, None)}[op]
        for other, (other_pipe, other_reads, other_writes) in reversed([*enumerate(done)]):
            meets = (writes is not None and writes in (other_reads, other_writes)) or (
                reads is not None and reads == other_writes
            )
            if meets and before[pipe][other_pipe] < other:
                program.append(("flag", other_pipe, pipe, None))
                known = before[other_pipe] | {other_pipe: index - 1}
                before[pipe] = {other: max(before[pipe][other], known[other]) for other in Pipe}
        done.append((pipe, reads, writes))
        program.append((op, dst, src, written := written + (op == "out")))
    return program


def unordered(program):
    """By sets of steps, and not by clocks: each step that a read or write after it does not wait for.

    It yields False where the Vector unit only overwrites what it has read itself.
    """
    nodes, last, after = [], {}, {}
    for op, dst, src, _ in program:
        if op == "flag":
            after[src] = after.get(src, set()) | last.get(dst, set()) | after.get(dst, set())
        else:
            pipe = {"in": Pipe.MTE2, "exp": Pipe.V, "out": Pipe.MTE3}[op]
            reads, writes = {"in": (None, dst), "exp": (src, dst), "out": (src, None)}[op]
            for other, (other_reads, other_writes) in enumerate(nodes):
                meets = (reads is not None and reads == other_writes) or (
                    writes is not None and writes == other_reads
                )
                if meets and other not in after.get(pipe, ()):
                    reads_result = reads is not None and reads == other_writes
                    yield reads_result or not (pipe is Pipe.V and other in last.get(pipe, ()))
            last.setdefault(pipe, set()).add(len(nodes))
            nodes.append((reads, writes))


def kinds_found(program):
    def kernel(x, y):
        for op, dst, src, place in program:
            if op == "flag" and dst is src:
                ac.pipe_barrier(dst)
            elif op == "flag":
                flag(f"{dst.name}_{src.name}")
            elif op == "in":
                ac.data_copy(ub(dst * 0x1000, N), x, N)
            elif op == "exp":
                ac.exp(ub(dst * 0x1000, N), ub(src * 0x1000, N), N)
            else:
                ac.data_copy(y[place * N :], ub(src * 0x1000, N), N)

    return hazards(kernel, size=32 * N, auto_sync=False)[1]


@pytest.mark.parametrize("seed", range(12))
def test_taking_any_one_needed_flag_from_a_correct_kernel_is_found(seed):
    program = random_steps(random.Random(seed))
    assert "race" not in kinds_found(program)
    cut = [program[:at] + program[at + 1 :] for at, step in enumerate(program) if step[0] == "flag"]
    broken = [variant for variant in cut if next(unordered(variant), None) is not None]
    assert broken
    for variant in broken:
        kinds = kinds_found(variant)
        assert "race" in kinds or ("discouraged" in kinds and not any(unordered(variant)))


def test_a_deadlock_is_told_as_its_cycle():
    def kernel(x, y):
        ac.wait_flag(ac.HardEvent.MTE2_V)
        ac.wait_flag(ac.HardEvent.V_MTE2)
        ac.set_flag(ac.HardEvent.V_MTE2)
        ac.set_flag(ac.HardEvent.MTE2_V)

    with pytest.raises(aicprof.KernelError) as error:
        hazards(kernel)
    _, first, second = str(error.value).split("\n")
    assert ("WaitFlag MTE2_V" in first[:20], "on MTE2 behind WaitFlag V_MTE2" in first) == (True, True)
    assert "on V behind WaitFlag MTE2_V" in second


@pytest.mark.parametrize("fetches", [False, True])
def test_in_python_an_id_that_a_queue_holds_only_warns(fetches):
    def kernel(x, y):
        pipe, event = ac.TPipe(), ac.HardEvent.V_MTE2
        queue = pipe.queue(ac.VECIN, 1, N, np.float32)
        queue.free(queue.alloc())
        number = pipe.fetch_event_id(event) if fetches else 0
        ac.set_flag(event, number)
        ac.wait_flag(event, number)

    assert ("discouraged" in hazards(kernel)[1]) != fetches


def test_a_hazard_of_a_call_in_a_loop_counts_every_pass_and_survives_a_replay(tmp_path):
    def kernel(x, y):
        ac.duplicate(ub(0, 2 * N), 1, 2 * N)
        for _ in range(5):
            ac.adds(ub(32, N), ub(0, N), 1, N)

    profile, found = hazards(kernel, blocks=3)
    assert found["overlap"].count == 15
    aicprof.save(profile, tmp_path / "k.json")
    assert aicprof.whatif(tmp_path / "k.json", speed={"V": 2}).hazards == profile.hazards


def test_accesses_too_scattered_to_keep_are_named_as_not_checked(monkeypatch):
    def kernel(x, y):
        if ac.get_block_idx():
            store(y[N:], 1)
        else:
            for at in (0, 5, 7, 4 * N - 1):
                y.get_value(at)

    assert hazards(kernel, blocks=2)[1] == {}
    monkeypatch.setattr("aicprof.profiler.recording.scalar.run.MOST_PATTERNS", 1)
    profile, found = hazards(kernel, blocks=2)
    assert (found.keys(), finding(profile, "races").status) == ({"unchecked"}, "unknown")
