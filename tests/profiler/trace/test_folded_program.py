"""A trace holds the program folded. Reading one must never unfold what is damaged or too large."""

import gzip
import json

import numpy as np
import pytest

import aicprof
from tests.rig import ROOT

RELEASED = ROOT / "tests/released"


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    path = tmp_path_factory.mktemp("folded") / "trace.json"
    aicprof.save(aicprof.run("add", {"n": 100_000, "cores": 2, "tile": 1024}), path)
    return path.read_text()


def load_changed(text, path, change):
    document = json.loads(text)
    change(document["aicprof"]["profile"]["program"])
    path.write_text(json.dumps(document))
    return aicprof.load(path)


def first_loop(program):
    return program["codes"][0]["forms"]["loops"][0]


def first_block(program):
    return program["launches"][0]["blocks"][0]


def test_a_trace_holds_a_loop_once(text):
    saved = json.loads(text)["aicprof"]
    program = saved["profile"]["program"]
    assert saved["version"] == 3
    assert 4 * len(program["codes"][0]["forms"]["values"]) < first_block(program)["stop"]
    assert all(addresses["loops"][0]["strides"] for addresses in program["addresses"])


@pytest.mark.parametrize("trips", [10**9, 10**18, 10**30])
@pytest.mark.parametrize(
    "loop_of", [first_loop, lambda program: program["addresses"][0]["loops"][0]], ids=["forms", "addresses"]
)
def test_a_small_file_that_would_unfold_past_the_limit_is_refused(text, tmp_path, loop_of, trips):
    with pytest.raises(aicprof.InputError, match="has over 30,000,000 instructions"):
        load_changed(text, tmp_path / "trace.json", lambda program: loop_of(program).update(trips=trips))


def test_the_limit_counts_each_block_that_shares_a_code(text, tmp_path, monkeypatch):
    program = json.loads(text)["aicprof"]["profile"]["program"]
    count = max(block["stop"] for block in program["launches"][0]["blocks"])
    monkeypatch.setenv("AICPROF_MAX_INSTRUCTIONS", str(count))
    assert load_changed(text, tmp_path / "trace.json", len).program.instruction_count == count
    monkeypatch.setenv("AICPROF_MAX_INSTRUCTIONS", str(count - 1))
    with pytest.raises(aicprof.InputError, match="raise AICPROF_MAX_INSTRUCTIONS"):
        aicprof.load(tmp_path / "trace.json")


@pytest.mark.parametrize(
    ("damage", "phrase"),
    [
        (lambda program: first_loop(program).update(stop=10**6), "a loop is out of range"),
        (lambda program: first_loop(program).update(trips=-3), "a loop is out of range"),
        (lambda program: first_loop(program).update(strides=[1]), "wrong number of strides"),
        (lambda program: first_loop(program).update(trips=2), "does not match"),
        (lambda program: program["codes"][0]["addressed"].pop(), "does not match"),
        (lambda program: program["codes"][0].update(work_rows={"values": [0]}), "does not match"),
        (lambda program: program["codes"][0].update(works={"values": [0]}), "codes.works is out of range"),
        (lambda program: first_block(program).update(code=7), "blocks.code is out of range"),
        (lambda program: first_block(program).update(addresses=-1), "blocks.addresses is out of range"),
        (lambda program: program["launches"][0]["blocks"].pop(), "events.instruction is out of range"),
        (lambda program: program["addresses"][0]["values"].append(0), "does not match"),
        (lambda program: program["addresses"][0]["values"].append(1 << 70), "not a complete trace"),
    ],
)
def test_a_damaged_code_gets_a_message(text, tmp_path, damage, phrase):
    with pytest.raises(aicprof.InputError, match=phrase):
        load_changed(text, tmp_path / "trace.json", damage)


@pytest.mark.parametrize(("stride", "phrase"), [(-4096, "addresses is out of"), (1 << 20, "reaches outside")])
def test_a_stride_must_keep_every_trip_in_its_buffer(text, tmp_path, stride, phrase):
    def damage(program):
        program["addresses"][0]["loops"][0]["strides"][0] = stride

    with pytest.raises(aicprof.InputError, match=phrase):
        load_changed(text, tmp_path / "trace.json", damage)


@pytest.mark.parametrize("name", ["1", "1-cpp", "1-cube", "1-streams", "2", "2-cpp", "2-cube", "2-cold"])
def test_a_released_trace_keeps_every_instruction_and_its_work(name):
    path = RELEASED / f"trace-{name}.json.gz"
    saved = json.loads(gzip.decompress(path.read_bytes()))["aicprof"]["profile"]["program"]
    program, done = aicprof.load(path).program, saved.get("work_done")
    numbers = np.arange(program.instruction_count)
    assert program.forms_at(numbers).tolist() == saved["instructions"]["form"]
    assert program.offsets_at(numbers).tolist() == saved["instructions"]["gm_offset"]
    assert program.counts_work == (done is not None)
    work = [
        (block.start + row, piece)
        for block in sorted(program.blocks, key=lambda block: block.start)
        for row, piece in zip(*program.code_of(block).work.columns().values(), strict=True)
    ]
    assert work == ([*zip(done["instruction"], done["work"], strict=True)] if done else [])


@pytest.mark.parametrize(
    ("damage", "phrase"),
    [
        (lambda program: program["instructions"]["form"].__setitem__(0, 9999), "instructions.form is out of"),
        (lambda program: first_block(program).update(stop=10**7), "a block's range is out of"),
        (lambda program: program.pop("instructions"), "missing required field `instructions`"),
    ],
)
def test_a_damaged_trace_of_format_2_gets_a_message(tmp_path, damage, phrase):
    text = gzip.decompress((RELEASED / "trace-2-cpp.json.gz").read_bytes())
    with pytest.raises(aicprof.InputError, match=phrase):
        load_changed(text, tmp_path / "trace.json", damage)
