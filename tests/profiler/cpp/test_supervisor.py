"""Whatever the user's program does ends in a result or in one message."""

import re
from pathlib import Path

import pytest
from click.testing import CliRunner

import aicprof
from aicprof import InputError, KernelError
from aicprof.commands.main import main
from tests.profiler.cpp.rig import Cases, write_program
from tests.rig import SHARED, needs_corpus

pytestmark = pytest.mark.usefixtures("folder")

CASES = Cases()


def ending(code, message):
    return pytest.param(CASES.add(code), code, message, id=message)


@pytest.mark.parametrize(
    ("case", "code", "message"),
    [
        ending("*reinterpret_cast<volatile int*>(GetBlockIdx()) = 1;", "null pointer"),
        ending("rows[(GetBlockIdx() + 1) << 44] = 1;", "accessed invalid memory"),
        ending("for (volatile uint8_t i = 0; i != 1; i = i + 2) {}", "endless loop"),
        ending("while (true) PipeBarrier<PIPE_V>();", "still running after 1 s.*DataCopyPad"),
        ending("while (ReadGmByPassDCache(rows) == 0) {}", "polls global memory"),
        ending("while (At<float>(rows, 0).GetValue(0) == 0) {}", "DataCacheCleanAndInvalid"),
    ],
)
def test_a_crash_or_an_endless_loop_names_its_line(case, code, message):
    with pytest.raises(KernelError, match=message) as caught:
        CASES.run(case, timeout_s=1 if "running" in message or "endless" in message else 30)
    assert CASES.line_of(code) in str(caught.value)


def test_a_slow_block_that_keeps_writing_further_is_not_taken_for_stuck():
    source = READS_A_FILE.replace("<cstdio>", "<cstdio>\n#include <unistd.h>").replace(
        "x, 64);",
        "x, 64);\nfor (int at = 0; at < 5; ++at) x.SetValue(at, 1), "
        "AscendC::PipeBarrier<PIPE_ALL>(), usleep(300000);",
    )
    Path("slow.asc").write_text(source)
    assert aicprof.run("slow.asc", args=["slow.asc"], timeout_s=1).launches.name.tolist() == ["load"]


READS_A_FILE = """#include <cstdio>
#include "acl/acl.h"
#include "kernel_operator.h"
__global__ __vector__ void load(GM_ADDR address) {
    AscendC::GlobalTensor<uint8_t> x;
    x.SetGlobalBuffer(address);
    AscendC::LocalTensor<uint8_t> ub(AscendC::TPosition::VECIN, 0, 64); AscendC::DataCopy(ub, x, 64);
}
int main(int, char** argv) {
    void *host, *device;
    aclrtMallocHost(&host, 64);
    aclrtMalloc(&device, 64, ACL_MEM_MALLOC_HUGE_FIRST);
    if (FILE* file = fopen(argv[1], "rb")) printf("read %zu\\n", fread(host, 1, 64, file));
    aclrtMemcpy(device, 64, host, 64, ACL_MEMCPY_HOST_TO_DEVICE);
    load<<<1>>>(device);
    aclrtSynchronizeStream(nullptr), aclrtFree(device), aclrtFreeHost(host);
    fclose(fopen("done", "w"));
}"""


@pytest.fixture
def cli():
    Path("load.asc").write_text(READS_A_FILE)
    Path("x.bin").write_bytes(bytes(64))
    return lambda line: CliRunner().invoke(main, f"run load.asc {line}", catch_exceptions=False)


def test_a_failed_read_that_the_program_ignores_is_an_error_once_it_reaches_a_result(cli):
    assert cli("-- absent.bin").exit_code == 0
    stores = "AscendC::PipeBarrier<PIPE_ALL>(); AscendC::DataCopy(x, ub, 64);"
    copies_back = "aclrtMemcpy(host, 64, device, 64, ACL_MEMCPY_DEVICE_TO_HOST), aclrtFree(device)"
    source = READS_A_FILE.replace("x, 64);", f"x, 64); {stores}").replace("aclrtFree(device)", copies_back)
    Path("load.asc").write_text(source)
    found, missing = cli("--format json -- x.bin"), cli("-- absent.bin")
    assert (found.stderr, found.stdout[0]) == ("read 64\n", "{")
    assert "load.asc:7: unwritten-value: DataCopy reads the allocation from load.asc:12" in missing.stderr
    assert missing.exit_code == 1


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [("test -f done", 0, ""), ("test -f other", 1, "wrong result"), ("./absent", 2, "could not be started")],
)
def test_the_check_runs_afterwards_and_its_failure_is_a_wrong_result(cli, command, status, message):
    result = cli(f"--check '{command}' -- x.bin")
    assert result.exit_code == status
    assert message in result.stderr


def test_without_data_the_times_are_the_same():
    with_data, without = (aicprof.run("add_cpp", {"LENGTH": 1000}, data=data) for data in (True, False))
    assert without.counters == with_data.counters


ON_THE_HOST = """void* p; char c[64]; aclrtMalloc(&p, 32, ACL_MEM_MALLOC_HUGE_FIRST);
    int which = atoi(getenv("WHICH"));
    if (which <= 0) return -which;
    k<<<1>>>();
    if (which == 1) return 7;
    if (which == 2) aclrtMemcpy(c, 64, p, 64, ACL_MEMCPY_DEVICE_TO_HOST);
    if (which == 3) aclrtFree(p), aclrtMemset(p, 32, 0, 32);
    if (which == 4) k<<<0>>>();
    if (which == 5) throw 1;"""


@pytest.mark.parametrize(
    ("which", "error", "message"),
    [
        (-3, KernelError, "^the program exited with 3 before it launched a kernel"),
        (0, InputError, "launched no kernel"),
        (1, KernelError, "wrong result: the program exited with 7"),
        (2, KernelError, "k.asc:12: this goes 32 B past the end of the allocation from k.asc:7"),
        (3, KernelError, "k.asc:13: this uses the allocation from k.asc:7, which was freed"),
        (4, KernelError, "k.asc:14: blocks is 0"),
        (5, KernelError, "k.asc:15: the program crashed .SIGABRT"),
    ],
)
def test_a_mistake_on_the_host_is_one_message(monkeypatch, which, error, message):
    monkeypatch.setenv("WHICH", str(which))
    with pytest.raises(error, match=message):
        aicprof.run(write_program(main=ON_THE_HOST))


@needs_corpus
def test_the_articles_two_listings_verify_their_result(monkeypatch):
    monkeypatch.delenv("CXXFLAGS")
    article = (SHARED / "articles/double-buffer.txt").read_text()
    for name, listing in (
        ("kernel_double_buffer.h", r"#ifndef KERNEL_DOUBLE_BUFFER_H.*?#endif // KERNEL_DOUBLE_BUFFER_H"),
        ("host_main.cpp", r"// host_main\.cpp.*?-1;\n}"),
    ):
        Path(name).write_text(re.search(listing, article, re.DOTALL)[0])
    assert aicprof.run("host_main.cpp").counters.gm_bytes.sum() == 3 * 2 * 8 * 2048


def test_a_message_names_the_calls_of_cpp_and_leaves_the_users_own_words_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(aicprof.KernelError, match="`block_len == alloc` failed") as caught:
        aicprof.run(write_program("int block_len = 1, alloc = 2; assert(block_len == alloc);"))
    assert caught.value.location == "k.asc:5"
    queue = "TPipe pipe; TQue<TPosition::VECIN, 1> in; pipe.InitBuffer(in, 1, 32); in.DeQue<float>();"
    with pytest.raises(aicprof.KernelError, match="DeQue on an empty queue: EnQue to"):
        aicprof.run(write_program(queue))
