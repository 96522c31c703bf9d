"""A suite as a team runs it: against a base, again and again, and with cases that go wrong."""

import json
import signal
from xml.etree import ElementTree

import numpy as np

from tests.rig import DOUBLING_KERNEL

DOUBLE = f"""{DOUBLING_KERNEL}
def main(n=32768):
    double[1](np.ones(n, np.float32), np.zeros(n, np.float32), 4096)
"""
COPY = """\
import numpy as np
from importlib.metadata import version; version("numpy")  # which lists this folder
from aicprof import ascendc as ac

@ac.kernel
def copy(x, y):
    a = ac.LocalTensor(ac.VECCALC, 0, 256, x.dtype)
    ac.data_copy(a, x, 256)
    ac.pipe_barrier(ac.PIPE_ALL)
    ac.data_copy(y, a, 256)

def main():
    copy[1](np.arange(256, dtype=np.float32), np.zeros(256, np.float32))
"""
SCALE = """\
#include "kernel_operator.h"
#include "factor.h"
using namespace AscendC;

__global__ __vector__ void scale(__gm__ float* x, __gm__ float* y)
{
    GlobalTensor<float> from, to;
    from.SetGlobalBuffer(x);
    to.SetGlobalBuffer(y);
    LocalTensor<float> tile(TPosition::VECCALC, 0, 64);
    DataCopy(tile, from, 64);
    PipeBarrier<PIPE_ALL>();
    Muls(tile, tile, FACTOR, 64);
    PipeBarrier<PIPE_ALL>();
    DataCopy(to, tile, 64);
}
"""
READS_A_FILE = """\
#include <fstream>
#include "acl/acl.h"
#include "kernel_operator.h"

__global__ __vector__ void idle() {}

int main()
{
    int blocks = 0;
    std::ifstream("blocks.txt") >> blocks;
    idle<<<blocks, nullptr, nullptr>>>();
    aclrtSynchronizeStream(nullptr);
    std::ofstream("out.txt") << blocks;
}
"""


def case(name, *run, **keys):
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in {"name": name, "run": run, **keys}.items())
    return "[[case]]\n" + "".join(lines)


def ran(cases):
    return {name for name, case in cases.items() if not case["reused"]}


def test_a_change_is_judged_against_the_base_and_its_line_is_named(repository):
    kept = case("double", "kernels/double.py") + case("copy", "mover.py") + case("same", "same.py")
    rules = 'fail-if = ["regressions>0"]\n'
    repository.write({"kernels/double.py": DOUBLE, "kernels/settings.py": "# Queues.\nBUFFERS = 2\n"})
    repository.write({"mover.py": COPY, "same.py": COPY, "mended.py": "import nothing\n"})
    repository.write({"suite.toml": rules + kept + case("old", "mover.py"), ".gitignore": "out*\n"})
    repository.commit()
    repository.write(
        {"kernels/settings.py": "# Queues of one.\nBUFFERS = 1\n", "mended.py": COPY, "new.py": COPY}
    )
    repository.replace("mover.py", "    ac.pipe_barrier(ac.PIPE_ALL)\n", "")
    repository.write({"suite.toml": rules + kept + case("mended", "mended.py") + case("new", "new.py")})
    before = repository.git("status", "--porcelain")

    cases = repository.suite("--base", "HEAD", "--junit", "out.xml", "--sarif", "out.sarif")
    assert repository.git("status", "--porcelain") == before
    assert {name: (case["status"], case["base"]) for name, case in cases.items()} == {
        "double": ("fail", "changed"),
        "copy": ("fail", "changed"),
        "same": ("pass", "same"),
        "mended": ("pass", "broken"),
        "new": ("pass", "new"),
    }
    assert (repository.status, repository.document["gone"]) == (1, ["old"])
    assert cases["double"]["duration_us"] > cases["double"]["base_duration_us"]
    assert cases["double"]["changed_lines"] == ["kernels/settings.py:2"]
    assert [(found["rule"], found["location"]) for found in cases["copy"]["problems"]] == [
        ("race", "mover.py:9")
    ]
    assert cases["same"]["duration_us"] == cases["same"]["base_duration_us"]
    assert [rule["rule"] for rule in cases["new"]["gate"]["skipped"]] == ["regressions>0"]

    tests = ElementTree.parse(repository.folder / "out.xml").iter("testcase")
    assert {test.get("name"): [part.tag for part in test] for test in tests if len(test)} == {
        "double": ["failure"],
        "copy": ["failure"],
        "old": ["skipped"],
    }
    results = json.loads((repository.folder / "out.sarif").read_text())["runs"][0]["results"]
    places = [result["locations"][0]["physicalLocation"] for result in results if result["level"] == "error"]
    assert [(place["artifactLocation"]["uri"], place["region"]["startLine"]) for place in places] == [
        ("kernels/settings.py", 2),
        ("mover.py", 9),
    ]

    repository.replace("kernels/settings.py", "= 1", "= 2  # as before")
    repository.write({"mover.py": COPY, "unused.py": ""})
    cases = repository.suite("--base", "HEAD")
    assert (repository.status, ran(cases)) == (0, {"double"})  # copy is now as the base, which was kept


def test_a_case_runs_again_if_and_only_if_something_that_it_read_has_changed(repository, monkeypatch):
    launch = ("ops/scale.cpp", "--launch", "scale", "--blocks", "1", "--arg", "x.npy", "--arg", "float32:64")
    repository.write({"ops/scale.cpp": SCALE, "common/inc/factor.h": "constexpr float FACTOR = 2;\n"})
    repository.write({"golden.py": "def scale(x):\n    return 2 * x\n", "host.asc": READS_A_FILE})
    repository.write({"blocks.txt": "2", "expected.txt": "2", ".gitignore": "*.npy\nout.txt\n"})
    suite = case("scale", *launch, reference="golden.py:scale")
    suite += case("host", "host.asc", "--check", "cmp out.txt expected.txt && test -z $STOP")
    repository.write({"suite.toml": suite})
    np.save(repository.folder / "x.npy", np.ones(64, np.float32))
    repository.commit()
    assert (ran(repository.suite()), repository.status) == ({"scale", "host"}, 0)

    repository.write({"README.md": "", "other/inc/other.h": "", "other.py": ""})
    cases = repository.suite("--base", "HEAD")
    assert (ran(cases), cases["scale"]["base"], repository.told) == (set(), "same", "")

    def after(files):
        repository.write(files)
        cases = repository.suite()
        return {name: cases[name]["status"] for name in ran(cases)}

    changes = {"common/inc/factor.h": "constexpr float FACTOR = 3;\n", "blocks.txt": "3"}
    assert after(changes) == {"scale": "fail", "host": "fail"}
    changes = {"golden.py": "def scale(x):\n    return 3 * x\n", "expected.txt": "3"}
    assert after(changes) == {"scale": "pass", "host": "pass"}
    np.save(repository.folder / "x.npy", np.zeros(64, np.float32))
    monkeypatch.setenv("STOP", "yes")
    assert after({}) == {"scale": "pass", "host": "fail"}
    monkeypatch.delenv("STOP")
    assert after({"ops/inc/factor.h": "constexpr float FACTOR = 5;\n"}) == {
        "scale": "pass"
    }  # a nearer header


def test_a_case_that_crashes_or_hangs_costs_only_itself(repository):
    repository.write({"crash.py": "import os\nos.abort()\n", "mover.py": COPY})
    suite = case("crash", "crash.py") + case("hang", "mover.py", "--check", "sleep 600", timeout_s=2)
    suite += case("absent", "absent.py") + case("fine", "mover.py") + case("slow", "mover.py", budget_us=0.1)
    repository.write({"suite.toml": suite})
    cases = repository.suite()
    assert [case["status"] for case in cases.values()] == ["error", "error", "error", "pass", "fail"]
    reasons = [case["problems"][0]["message"] for case in cases.values() if case["problems"]]
    for reason, expected in zip(
        reasons, ("SIGABRT", "after 2 s", "does not exist", "duration_us is"), strict=True
    ):
        assert expected in reason


def test_ctrl_c_keeps_what_is_finished(repository):
    waits = "import os, time\nwhile os.path.exists('wait'):\n    time.sleep(0.1)\n"
    repository.write({"mover.py": COPY, "waits.py": waits + COPY, "wait": ""})
    repository.write({"suite.toml": case("first", "mover.py") + case("second", "waits.py")})
    with repository.start() as command:
        assert "first" in command.stderr.readline()
        command.send_signal(signal.SIGINT)
        command.communicate()
    assert command.returncode == 130
    (repository.folder / "wait").unlink()
    assert ran(repository.suite()) == {"second"}
