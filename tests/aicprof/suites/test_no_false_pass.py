"""Ways in which a suite could use a stale result, leave a change unjudged, or hide why a case fails."""

import py_compile
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from aicprof.analyzers.suite import BaseState, CaseResult, Problem, SuiteResult
from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import on_lines, verbatim
from aicprof.reports.markdown import as_markdown
from aicprof.reports.suite.summary import summarise_suite
from aicprof.reports.terminal import as_text
from aicprof.suites.accesses import Accesses
from aicprof.suites.facts import Checkout, States, Subject, dependencies_of
from aicprof.suites.jobs import RunJob, RunRecord
from aicprof.suites.running import _side_of
from tests.aicprof.suites.conftest import Repository
from tests.aicprof.suites.test_running import COPY, case, ran

SHORT_OF_MEMORY = """
import os, tempfile, time
from pathlib import Path
from aicprof.suites import jobs, worker

class Hungry(jobs.Job):
    def do(self):
        with open("events", "a", buffering=1) as events:
            print("start", self.scratch.name, *self.scratch.glob("left"), file=events)
            with tempfile.TemporaryDirectory(prefix="building", dir="."):
                (self.scratch / "left").touch()
                while Path("events").read_text().count("start") < 2:
                    time.sleep(0.01)
                time.sleep(0.5)
            print("end", self.scratch.name, file=events)

os.sched_getaffinity = lambda _: {0, 1}
worker.free_memory_bytes = lambda: 0 if Path("second/left").exists() else 1 << 40
worker._Scheduler([Hungry(Path(name), 60, Path()) for name in ("first", "second")]).run()
"""


def facts_of(root, read, command=""):
    accesses = Accesses(read={str(path) for path in read}, complete=True)
    return dependencies_of(accesses, Checkout(root), root / "scratch", command, float("inf"))


def test_a_case_sees_a_variable_however_its_python_reads_it(repository, monkeypatch):
    repository.write({"settings.py": "import os\nos.environ.pop('SIZE_OF_A_CASE', None)\n"})
    py_compile.compile(repository.folder / "settings.py")  # as pytest leaves it
    repository.write({"mover.py": f"import settings\n{COPY}", "suite.toml": case("mover", "mover.py")})
    monkeypatch.setenv("SIZE_OF_A_CASE", "8")
    repository.suite()
    monkeypatch.delenv("SIZE_OF_A_CASE")
    assert ran(repository.suite()) == {"mover"}


def test_variables_are_found_in_each_spelling(folder):
    (folder / "a.py").write_text(
        "os.getenv('A'), environ.setdefault('B', ''), 'C' not in os.environ, environ['D']"
    )
    (folder / "CMakeLists.txt").write_text("set(X $ENV{E})")
    facts = facts_of(folder, [folder / "a.py", folder / "CMakeLists.txt"], "check $F").facts
    assert {*"ABCDEF", "PATH"} <= {name for kind, name in facts if kind == "variable"}


def test_a_vendored_package_and_the_right_to_execute_count(folder):
    script = folder / "third_party/site-packages/check.py"
    script.parent.mkdir(parents=True)
    script.touch(0o755)
    dependencies = facts_of(folder, [script])
    assert States(Checkout(folder)).hold(dependencies)
    script.chmod(0o644)
    assert not States(Checkout(folder)).hold(dependencies)


def test_a_cache_behind_a_link_is_no_input(folder, monkeypatch):
    (folder / "link").symlink_to("cache")
    monkeypatch.setenv("AICPROF_CACHE", str(folder / "link"))
    assert not facts_of(folder / "clone", [folder / "cache/built.asc"]).facts


def test_a_file_in_shared_memory_is_an_input(folder):
    assert Subject("file", "/dev/shm/x.npy") in facts_of(folder, ["/dev/shm/x.npy"]).facts


def test_another_clone_shares_a_result_unless_it_read_a_neighbour(folder):
    for name in ("one/clone/kernel.h", "one/beside.h"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    shutil.copytree(folder / "one", folder / "two")
    root, other = folder / "one/clone", States(Checkout(folder / "two/clone"))
    assert other.hold(facts_of(root, [root / "kernel.h"]))
    assert not other.hold(facts_of(root, [root / "kernel.h", folder / "one/beside.h"]))


def test_no_gate_is_lost_against_a_base_or_from_another_folder(folder, monkeypatch):
    (root := folder / "算子 库").mkdir()
    repository = Repository(root)
    barrier = "    ac.pipe_barrier(ac.PIPE_ALL)\n"
    by_whole_path = f"import sys\nsys.path.append({str(root / 'lib')!r})\nimport settings\n{COPY}"
    repository.write({"ci/racy.py": COPY.replace(barrier, ""), "ci/whole.py": by_whole_path})
    repository.write({"lib/settings.py": ""})
    repository.write({"ci/pyproject.toml": '[tool.aicprof]\nfail-if = ["regressions>0"]\n'})
    repository.commit()
    repository.replace("ci/racy.py", "    ac.data_copy(a, x, 256)\n", "    ac.data_copy(a, x, 256)\n" * 9)
    repository.write({"lib/settings.py": "TILE = 1\n"})
    py_compile.compile(root / "lib/settings.py")
    ignore = [f"racy.py:{line}" for line in range(9, 17)]  # the base has its race on lines 7 and 8
    suite = case("racy", "racy.py", ignore=ignore) + case("whole", "whole.py")
    repository.write({"ci/suite.toml": suite + case("mistyped", "absent.py")})
    monkeypatch.setenv("GIT_DIR", "elsewhere")  # as in a hook
    cases = repository.suite("--base", "HEAD", file="../ci/suite.toml", place="lib")
    assert [(found["status"], found["base"]) for found in cases.values()] == [
        ("fail", "changed"),
        ("error", "broken"),
        ("error", "broken"),
    ]
    assert [found["problems"][-1]["rule"] for found in cases.values()] == [
        "regressions>0",
        "regressions>0",
        "fault",
    ]
    assert "lib/settings.py from the working tree" in cases["whole"]["problems"][0]["message"]


def test_a_failure_with_no_line_quotes_what_was_printed(folder):
    job = RunJob(folder, 1, folder, None, None, "", folder)
    job.log.write_text("Last dim is over 1024.\n")
    side = _side_of(RunRecord(folder, None, KernelError(verbatim("the tiling refused"))), job)
    assert side.problem.message == "“Last dim is over 1024.”: the tiling refused"


def test_a_job_that_runs_short_of_memory_starts_afresh_and_alone(folder):
    printed = subprocess.check_output([sys.executable, "-c", SHORT_OF_MEMORY], text=True, timeout=60)
    assert [line.split()[:2] for line in printed.splitlines()] == [["0", "0"], ["1", "0"]]
    events = (folder / "events").read_text().splitlines()
    assert events == ["start first", "start second", "end first", "start second", "end second"]
    assert not [*folder.glob("building*")]


@pytest.mark.parametrize("render", [as_text, lambda summary: as_markdown(summary, ())])
def test_a_failure_is_told_once_with_each_rule_and_whole_paths(render):
    file = "activation/squared_relu/op_kernel/squared_relu.h"
    problems = [Problem("race", verbatim("Two pipes. " * 70), Location(file, line)) for line in (1, 2, 3)]
    problems.append(Problem("wrong-result", on_lines(verbatim("It differs:"), verbatim("1 is wrong"))))
    failing = CaseResult("", None, problems, base=BaseState.CHANGED, changed_lines=[Location(file, 118)])
    cases = [failing._replace(name=f"squared_relu-{rows}x4096") for rows in (1, 8, 128)]
    text = render(summarise_suite(SuiteResult("suite.toml", Path(), "main", "0" * 40, cases)))
    for expected in (
        f"{file}:1:",
        f"{file}:118",
        "It differs: 1 is wrong.",
        "2 more problems",
        "The same in squared_relu-8x4096, squared_relu-128x4096.",
    ):
        assert text.count(expected) == 1, text
