"""A damaged file gives a result or one message, and never a crash. AICPROF_FUZZ=N tries N of each."""

import os
import random
import re
import shutil

import pytest

import aicprof
from aicprof.profiler.chips.files import chip_file
from tests.profiler.importers.rig import span, table, task, timeline, write
from tests.profiler.importers.test_simulator import all_cores
from tests.rig import CORPUS, needs_corpus

ROUNDS = int(os.environ.get("AICPROF_FUZZ", "25"))
ODD = b'0 -1 1 7 99999 1e30 1e-30 -0.5 9223372036854775807 null true "" "x" [] {} N/A inf \xff'.split()
TOKEN = re.compile(rb'-?\d+\.?\d*|"[^"]*"(?!:)|[A-Za-z_]{3,}(?=[,\n])')


def damaged(content, rng):
    at = rng.randrange(len(content))
    match rng.randrange(8):
        case 0:
            return content[:at]
        case 1:
            return content[:at] + content[at + rng.randrange(40) :]
        case 2:
            return content[:at] + rng.randbytes(4) + content[at + 4 :]
    token = TOKEN.search(content, at) or TOKEN.search(content)
    return content[: token.start()] + rng.choice(ODD) + content[token.end() :]


def fuzz(files, use):
    """A reader must not pass by refusing everything, nor by ignoring its input."""
    rng, clean, outcomes = random.Random(0), use(), set()
    for _ in range(ROUNDS):
        file = rng.choice(files)
        sound = file.read_bytes()
        file.write_bytes(damaged(sound, rng))
        try:
            outcomes.add(use())
        except (aicprof.InputError, aicprof.KernelError) as error:
            outcomes.add(f"refused: {error}")
        file.write_bytes(sound)
    assert use() == clean
    assert outcomes - {clean}


def read(path):
    analysis = aicprof.analyze(path)
    return aicprof.render(analysis) + aicprof.render(aicprof.diff(analysis, analysis), "json")


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("transpose", {"rows": 128, "cols": 256, "cores": 1}),
        ("streams", {"chunks": 2, "tiles": 1, "steps": 1, "cores": 1}),
    ],
)
def test_a_trace(tmp_path, name, params):
    aicprof.save(aicprof.run(name, params), path := tmp_path / "t.json")
    path.write_bytes(b'{"aicprof"' + path.read_bytes().rpartition(b',"aicprof"')[2])  # the view is never read
    fuzz([path], lambda: read(path))


def test_a_chip_file(tmp_path):
    (path := tmp_path / "chip.toml").write_text(re.sub("#.*", "", chip_file("910b1").read_text()))
    fuzz([path], lambda: aicprof.render(aicprof.run("gelu", {"n": 16384, "cores": 1}, chip=path)))


@pytest.mark.parametrize(
    "files",
    [
        {
            "trace_view.json": timeline(
                task("a", 10, 5, 2), task("b", 30, 5, 20), span(4, "hcom_allReduce_1", 36, 9)
            )
        },
        {
            "kernel_details.csv": table(
                ("a", "AI_CORE", 0, 5, 3, 0.5),
                ("b", "AI_CPU", 9, 5, 3, 0.1),
                extra="aicore_time(us),aic_mac_ratio",
            )
        },
        {"simulator/trace.json": all_cores()},
    ],
    ids=lambda files: next(iter(files)),
)
def test_a_vendors_file(tmp_path, files):
    fuzz([write(tmp_path, files) / name for name in files], lambda: read(tmp_path))


@needs_corpus
@pytest.mark.parametrize(
    "name",
    ["msprof-310b/*1452078*", "msprof-db", "op-matmul", "op-conflicts", "op-visualize", "torch-level2"],
)
def test_a_real_profile(tmp_path, name):
    folder = shutil.copytree(next(CORPUS.glob(name)), tmp_path / "p", copy_function=shutil.copyfile)
    files = sorted(each for each in folder.rglob("*") if each.is_file() and each.stat().st_size)
    fuzz(files, lambda: read(folder))


def refuse():
    raise aicprof.InputError("no")


@pytest.mark.parametrize(
    ("reader", "error"), [(refuse, aicprof.InputError), (lambda: "the same", AssertionError)]
)
def test_a_reader_that_refuses_or_ignores_everything_does_not_pass(tmp_path, reader, error):
    (path := tmp_path / "file").write_text("1, 2, 3")
    with pytest.raises(error):
        fuzz([path], reader)
