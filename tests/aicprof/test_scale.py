"""Many jobs, input past the limits, and a command that is interrupted."""

import contextlib
import gzip
import json
import os
import pty
import resource
import signal
import subprocess
import sys
import time
import uuid

import psutil
import pytest
from distributed import LocalCluster

import aicprof
from tests.aicprof.suites.test_running import COPY, case
from tests.analyzers.application.test_application import write_ranks

COMMAND = [sys.executable, "-m", "aicprof"]
ENDLESS = """
from aicprof import ascendc as ac

@ac.kernel
def spin():
    print("running", flush=True)
    while True:
        ac.pipe_barrier(ac.PIPE_V)

def main():
    spin[1]()
"""


@pytest.fixture(scope="module")
def scheduler():
    with LocalCluster(n_workers=2, threads_per_worker=3, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster.scheduler_address


@pytest.mark.filterwarnings("ignore")  # of Dask's own
def test_64_ranks_with_a_broken_one_and_a_sweep_give_the_same_here_and_on_a_cluster(scheduler, folder):
    write_ranks(folder, 64, 41)
    next(folder.glob(f"host_{17 * 7}_*/*/*.csv")).write_text("?")
    here, there = (aicprof.analyze(".", scheduler=address).ranks for address in (None, scheduler))
    assert here.equals(there)
    assert [here["rank"][chosen].tolist() for chosen in (here.slow, here.problem.notna())] == [[41], [17]]
    sweeps = [
        aicprof.tune("gelu", {"tile": [1024, 2048, 4096, 8192, 65536]}, scheduler=address)
        for address in (None, scheduler)
    ]
    assert sweeps[0] == sweeps[1]


@pytest.mark.filterwarnings("ignore")  # of Dask's own
def test_a_suite_runs_on_a_cluster_and_leaves_nothing_running_there(scheduler, folder):
    (folder / "mover.py").write_text(f"{COPY}# {uuid.uuid4()}, so that no earlier run is used\n")
    (folder / "sized.py").write_text(f"import os\nos.getenv('ROWS_OF_A_CASE')\n{COPY}# {uuid.uuid4()}\n")
    (folder / "suite.toml").write_text(case("slow", "mover.py", budget_us=0.1) + case("sized", "sized.py"))
    command = [*COMMAND, "suite", "suite.toml", "--format", "json", "--scheduler", scheduler]
    done = subprocess.run(command, env=os.environ | {"ROWS_OF_A_CASE": "8"}, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    slow, sized = (found["problems"][0] for found in json.loads(done.stdout)["cases"])
    assert (slow["rule"], sized["rule"]) == ("duration_us>0.1", "not-run")
    assert "ROWS_OF_A_CASE" in sized["message"]

    os.mkfifo(folder / "process")
    check = "echo $$ > process; exec sleep 60"
    (folder / "suite.toml").write_text(case("waits", "mover.py", "--check", check))
    with subprocess.Popen(command) as started:
        waiting = psutil.Process(int((folder / "process").read_text()))
        started.terminate()
    deadline = time.monotonic() + 10
    with contextlib.suppress(psutil.NoSuchProcess):
        while waiting.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


@pytest.mark.parametrize(
    ("name", "content", "why"),
    [
        ("t.json.gz", lambda: gzip.compress(bytes(1 << 24)) * 500, "unpacked, has over 64 MiB"),
        ("t.json", lambda: b" " * (65 << 20), "raise AICPROF_MAX_FILE_MIB"),
        ("t.json", lambda: b'[{"ph": "X", "args": ' + b"[" * 10**6, "nested"),
        ("k.py", ENDLESS.encode, "over 200,000 instructions"),
    ],
    ids=["unpacked size", "size", "nesting", "instructions"],
)
def test_past_a_limit_comes_a_refusal_within_a_cap_on_memory_and_time(folder, name, content, why):
    (folder / name).write_bytes(content())
    limits = {"AICPROF_MAX_FILE_MIB": "64", "AICPROF_MAX_INSTRUCTIONS": "200000", "OPENBLAS_NUM_THREADS": "1"}
    command = [*COMMAND, "run" if name == "k.py" else "analyze", name]
    done = subprocess.run(
        command, env=os.environ | limits, preexec_fn=cap, capture_output=True, text=True, check=False
    )
    assert (done.returncode, why in done.stderr, "Traceback" in done.stderr) == (2, True, False)


def test_a_terminal_shows_progress_and_ctrl_c_leaves_the_old_file(folder):
    (folder / "k.py").write_text(ENDLESS)
    (folder / "t.json").write_text("old")
    (ours, theirs), shown = pty.openpty(), b""
    with subprocess.Popen(
        [*COMMAND, "run", "k.py", "-o", "t.json"],
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as child:
        os.close(theirs)
        while b"instructions" not in shown:
            shown += os.read(ours, 4096)
        child.send_signal(signal.SIGINT)
    os.close(ours)
    assert child.returncode == 130
    assert {file.name: file.read_text() for file in folder.glob("*t.json*")} == {"t.json": "old"}


def test_gains_that_the_command_simulates_side_by_side_are_those_of_the_api(folder):
    aicprof.save(aicprof.run("add", {"n": 1 << 18, "tile": 1024, "buffers": 1}), "big.json")
    forking = "import aicprof.profiler.base.workers as w; w._WORTH_A_PROCESS = 1; import aicprof.__main__"
    printed = subprocess.check_output(
        [sys.executable, "-c", forking, "analyze", "big.json", "--format", "json"]
    )
    alone = "import aicprof; print(aicprof.render(aicprof.analyze('big.json'), 'json'))"
    document = json.loads(printed)
    assert document == json.loads(subprocess.check_output([sys.executable, "-c", alone]))
    assert sum(finding["gain_basis"] == "simulated" for finding in document["checklist"]) > 1
