"""The first screen of seeded random programs, set against chip files that each make one thing faster."""

import msgspec
import numpy as np
import pytest

import aicprof
from aicprof import ascendc as ac
from aicprof.examples import matmul
from aicprof.profiler.chips.files import load_chip

FACTOR = 2
PIPES = ("S", "MTE2", "MTE1", "V", "M", "FIX", "MTE3")
WORDS = {pipe: f" {pipe} (" for pipe in PIPES} | {
    "memory": "memory bandwidth",
    "turns": "same lines of memory",
    "copy latency": "latency of dependent copies",
    "other latency": "latency of dependent instructions",
    "start-up": "start-up",
}


@ac.kernel
def tiles(x, y, tile, trips, buffers, exps, pieces, accesses, is_shared, working, has_barrier):
    if ac.get_block_idx() >= working:
        return
    pipe = ac.TPipe()
    inputs, outputs = (pipe.queue(at, buffers, tile, x.dtype) for at in (ac.VECIN, ac.VECOUT))
    for trip in range(trips):
        own = (ac.get_block_idx() * trips + trip) * tile
        ac.data_copy(a := inputs.alloc(), x[trip * tile if is_shared else own :], tile)
        inputs.enque(a)
        a, b = inputs.deque(), outputs.alloc()
        for start in range(0, tile, tile // pieces):
            ac.muls(b[start:], a[start:], 2, tile // pieces)
        for _ in range(exps):
            ac.exp(b, b, tile)
        for index in range(accesses):
            b.set_value(index, 1)
        if has_barrier:
            ac.pipe_barrier(ac.PIPE_ALL)
        inputs.free(a)
        outputs.enque(b)
        ac.data_copy(y[own:], b := outputs.deque(), tile)
        outputs.free(b)


def generated(seed):
    """One or two Vector kernels, each launched up to three times; or a matrix product."""
    random = np.random.default_rng(seed)

    def one_of(*values):
        return values[random.integers(len(values))]

    if seed % 6 == 5:
        shape = {"m": 128 * one_of(1, 4), "n": 256 * one_of(1, 3), "k": 64 * one_of(1, 8, 24)}
        settings = shape | {"buffers": one_of(1, 2), "cores": one_of(1, 4, 24)}
        return aicprof.run(lambda: matmul.main(**settings), data=False, l2=one_of("cold", "warm"))

    def main():
        for _ in range(one_of(1, 1, 1, 2)):
            blocks, tile, trips = one_of(1, 4, 16, 48), one_of(64, 512, 2048, 8192), one_of(1, 4, 16, 32)
            x, y = (np.zeros(blocks * trips * tile, np.float32) for _ in range(2))
            work = one_of(0, 0, 1, 3, 8), one_of(1, 1, 1, 8), one_of(0, 0, 0, 64)
            flaws = one_of(False, False, True), one_of(blocks, blocks, 1), one_of(False, False, True)
            buffers = one_of(1, 2)
            for _ in range(one_of(1, 1, 3)):
                tiles[blocks](x, y, tile, trips, buffers, *work, *flaws)

    return aicprof.run(main, data=False, l2=one_of("cold", "cold", "warm"))


def chip_files(folder, factor):
    """By what each makes faster. Together with the pipes, they cover every figure that costs time."""
    figures = msgspec.to_builtins(load_chip("910b1"))

    def scaled(by, *keys):
        lines = []
        for key in keys:
            value = figures
            for name in key.split("."):
                value = value[name]
            lines.append(f"{key} = {value * by}")
        return lines

    starts = ("start_ns", "per_core_ns", "prologue_ns")
    changes = {
        "memory": scaled(factor, "l2.gb_s", "hbm.reached_gb_s", "hbm.rated_gb_s"),
        "turns": scaled(
            1 / factor, "lines.turn_cycles", "lines.turns.read_cycles", "lines.turns.write_cycles"
        ),
        "copy latency": scaled(
            1 / factor, "hbm.latency_ns", *(f"paths.{path}.latency_ns" for path in figures["paths"])
        ),
        "other latency": scaled(
            1 / factor,
            *("vector.latency_cycles", "cube.latency_cycles"),
            *("scalar.wake_cycles", "scalar.flag_cycles", "scalar.barrier_cycles"),
        ),
        "start-up": scaled(
            1 / factor,
            *(f"task.{cold}{name}" for cold in ("", "cold.") for name in starts),
            *("task.fetch.kib_ns", "task.fetch.peer_kib_ns"),
        ),
    }
    files = {}
    for index, (name, lines) in enumerate(changes.items()):
        files[name] = folder / f"faster{index}.toml"
        files[name].write_text("\n".join(['extends = "910b1"', f'name = "faster{index}"', *lines]))
    return files


def gains_us(analysis, files, factor):
    profile = analysis.profile
    faster = {name: aicprof.whatif(profile, chip=file) for name, file in files.items()}
    for pipe in {PIPES[number] for number in profile.lanes.pipe}:
        faster[pipe] = aicprof.whatif(profile, speed={pipe: factor})
    return {
        name: analysis.duration_us - aicprof.analyze(sped_up).duration_us for name, sped_up in faster.items()
    }


@pytest.fixture(scope="module")
def faster_chips(tmp_path_factory):
    return chip_files(tmp_path_factory.mktemp("chips"), FACTOR)


@pytest.fixture(scope="module", params=range(18))
def analysis(request):
    return aicprof.analyze(generated(request.param))


def test_making_faster_what_the_verdict_names_gains_most(analysis, faster_chips):
    gains = gains_us(analysis, faster_chips, FACTOR)
    said = analysis.bound.split(". ")[0]
    named = [name for name in gains if WORDS[name] in said]
    best_us = max(gains.values())
    assert named
    if "together" in said:  # so neither gains much alone, and nothing else does
        assert best_us < 0.2 * analysis.duration_us
    else:
        assert max(gains[name] for name in named) == pytest.approx(best_us, abs=0.001)
        assert min(gains[name] for name in named) > best_us / 2


def test_the_verdict_is_the_same_without_estimates_of_gains(analysis):
    assert aicprof.analyze(analysis.profile, price=False).verdict == analysis.verdict


def test_no_bound_passes_the_distance_to_the_floor_or_ranks_above_a_simulated_gain(analysis):
    above_floor_us = sum(kernel.time_us - floor.floor_us for kernel, floor in analysis.floors)
    assert all(
        finding.gain_us <= above_floor_us for finding in analysis.findings if finding.gain_basis == "at most"
    )
    bases = [finding.gain_basis for finding in analysis.findings if finding.is_open and finding.gain_basis]
    assert bases == sorted(bases, key=["simulated", "at most"].index)
