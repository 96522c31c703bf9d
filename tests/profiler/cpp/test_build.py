import codecs
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest

import aicprof
from aicprof import InputError
from aicprof.profiler.cpp.building import compiling
from aicprof.profiler.cpp.instrumenting.passes import instrument, translate
from aicprof.profiler.cpp.toolchain.compiler import Compiler
from aicprof.profiler.cpp.toolchain.diagnostics import also_missing, compile_error
from tests.profiler.cpp.rig import write_program

pytestmark = pytest.mark.usefixtures("folder")


def test_a_define_replaces_a_constant_and_leaves_the_file_alone(capsys):
    head = "constexpr int A = 1, B = A + 1; struct S { static const unsigned C{3}; }; const float D = 4;"
    name = write_program('printf("%d %d %u %g %d\\n", A, B, S::C, D, MACRO);', head=head)
    before = Path(name).read_bytes()
    profile = aicprof.run(name, {"A": 10, "C": "1 << 4", "D": 0.5, "MACRO": 7, "TYPO": 1})
    assert capsys.readouterr().out == "10 11 16 0.5 7\n"
    assert [note for note in profile.source.notes if note.startswith("-D")] == [
        "-D TYPO changes nothing: the source has no TYPO."
    ]
    assert Path(name).read_bytes() == before


def test_a_define_that_the_source_would_override_is_refused():
    with pytest.raises(InputError, match=r"k\.asc:4: this #define overrides -D TILE"):
        aicprof.run(write_program(head="\n#define TILE 8"), {"TILE": 16})


def test_several_files_with_a_template_launched_from_a_header(capsys):
    Path("inc").mkdir()
    Path("inc/launch.h").write_text("""#include "kernel_operator.h"
        namespace ops { template <typename T, int n> __global__ __aicore__ void show(GM_ADDR, T value) {
            KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIC_ONLY);
            AscendC::printf("%g %d\\n", double(value), n + int(AscendC::GetBlockIdx())); } }
        #define GO(T) ops::show<T, (3 > 2)><<<2, nullptr, stream>>>((half*)nullptr, T(2.5))
        inline void both(void* stream) { GO(float); GO(int); }""")
    Path("a.cpp").write_text('#include "launch.h"\nvoid go() { both(nullptr); }')
    Path("b.cpp").write_text("struct half {}; void go(); int main() { go(); }")
    profile = aicprof.run(["a.cpp", "b.cpp"], include_dirs=["inc"])
    assert capsys.readouterr().out == "2.5 1\n2.5 2\n2 1\n2 2\n"
    assert (profile.launches.name.tolist(), set(profile.launches.unit)) == (["show"] * 2, {"AI_CORE"})


def test_a_kernel_is_launched_by_name_through_its_generated_header(capsys):
    Path("kernel.cpp").write_text("""#include "kernel_operator.h"
        struct Tiling { int rows; };
        extern "C" __global__ __aicore__ void show(GM_ADDR x, float scale, Tiling tiling) {
            AscendC::printf("%d %g %d\\n", x == nullptr, scale, tiling.rows); }""")
    Path("main.cpp").write_text("""#include "aclrtlaunch_show.h"
        struct Tiling { int rows; } tiling{9};
        int main() { return ACLRT_LAUNCH_KERNEL(show)(1, nullptr, nullptr, 0.5f, &tiling); }""")
    aicprof.run(["kernel.cpp", "main.cpp"])
    assert capsys.readouterr().out == "1 0.5 9\n"


@pytest.mark.parametrize(
    ("chip", "printed"), [("910b4", "2201 20 40 196352\n"), ("310b", "3002 1 1 253952\n")]
)
def test_the_macros_and_the_platform_describe_the_chip(capsys, chip, printed):
    main = """auto* chip = platform_ascendc::PlatformAscendCManager::GetInstance(); uint64_t ub;
        chip->GetCoreMemSize(platform_ascendc::CoreMemType::UB, ub); k<<<1>>>();
        printf("%d %u %u %lu\\n", __NPU_ARCH__, chip->GetCoreNumAic(), chip->GetCoreNumAiv(), ub);
        #ifdef ASCENDC_CPU_DEBUG
        #error
        #endif"""
    head = '\n#include "tiling/platform/platform_ascendc.h"'
    aicprof.run(write_program(main=main, head=head), chip=chip)
    assert capsys.readouterr().out == printed


def test_long_names_of_functions_leave_room_in_the_names_of_blocks(tmp_path):
    name, compiler, ir = "f" * 1100, Compiler(), tmp_path / "source.ll"
    text = f"void g(); inline void {name}(int n) {{ if (n) g(); }} void h(int n) {{ {name}(n); g(); }}"
    assert not translate(compiler, f'# 1 "k.cpp"\n{text}\n', ir)
    assert not instrument(compiler, ir, lambda file: True)
    assert 100 < max(map(len, re.findall(r"%_Z\w+", ir.read_text()))) < 1024 / 4


def test_a_second_run_compiles_nothing_until_a_header_changes(monkeypatch, capsys):
    Path("n.h").write_text("#define N 1")
    name = write_program('printf("%d", N);', head='\n#include "n.h"')
    aicprof.run(name)
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "run", None)
        aicprof.run(name)
    Path("n.h").write_text("#define N 2")
    aicprof.run(name)
    assert capsys.readouterr().out.split() == ["1", "1", "2"]


def test_a_file_with_no_kernel_code_is_not_compiled_again_when_the_kernel_changes(monkeypatch, tmp_path):
    Path("other.cpp").write_text("int in_the_other_file;\n")
    aicprof.run([write_program(), "other.cpp"])
    texts, translate = [], compiling.translate
    monkeypatch.setattr(compiling, "translate", lambda *given: texts.append(given[1]) or translate(*given))
    aicprof.run([write_program(f'printf("{tmp_path}");'), "other.cpp"])
    assert ["in_the_other_file" in text for text in texts] == [False]


def test_without_the_extra_it_says_how_to_install_it():
    program = "import sys; sys.modules['elftools'] = None; from aicprof.commands.main import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "run", "add_cpp"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "pip install '.[cpp]'" in done.stderr


@pytest.mark.parametrize("variable", ["AICPROF_CACHE", "ZIG_GLOBAL_CACHE_DIR"])
def test_a_cache_that_cannot_be_written_is_an_error_that_names_its_variable(monkeypatch, variable):
    Path("file").touch()
    monkeypatch.setenv(variable, "file/cache")
    with pytest.raises(InputError, match=f"set {variable} to a folder"):
        aicprof.run(write_program())


def test_the_example_builds_with_no_warning():
    assert aicprof.run("add_cpp", {"LENGTH": 1000}).counters.gm_bytes.sum() == 3 * 2 * 1000


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ("AscendC::Conv9D(1);", "aicprof does not have (AscendC::)?Conv9D"),
        ("LocalTensor<half> a; a.Shuffle();", "aicprof does not have Shuffle"),
        ("LocalTensor<half> a; LocalTensor<float> b; Add(a, a, b, 8);", "no form of Add that takes these"),
        ("matmul::Matmul<int, int, int> product;", "Matmul is not declared here: include lib/matmul_intf.h"),
        ('#include "absent.h"', "there is no header absent.h: if it is yours, give its folder with -I"),
        ('int x = "";\n#include "shmem.h"', "cannot initialize"),
        ("LocalTensor<float> a; a.SetValue(0, a);", "LocalTensor"),
        ("void elsewhere(); elsewhere();", r"undefined reference to elsewhere\(\)"),
    ],
)
def test_a_compile_error_is_one_message_at_the_users_line(kernel, message):
    with pytest.raises(InputError, match=rf"^k\.asc:5: .*{message}") as caught:
        aicprof.run(write_program(kernel))
    assert str(caught.value).count("\n") <= 1


@pytest.mark.parametrize(
    "save",
    [lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(), lambda text: text.encode("gbk")],
    ids=["from Windows", "GBK"],
)
def test_source_runs_as_editors_save_it(save):
    path = Path(write_program("PipeBarrier<PIPE_ALL>();  // 流水", name="核 函数.asc"))
    path.write_bytes(save(path.read_text()))
    assert "核 函数.asc:5" in aicprof.run(path).labels.location


@pytest.mark.parametrize(("source", "header"), [("utf-16", "gbk"), ("gbk", "utf-16")])
def test_sources_and_headers_keep_their_chinese_text(source, header, capsys):
    # In GBK the second byte of this comment's character is a backslash, which would join the next line to it.
    Path("inner.h").write_text('#pragma once\n// 誠\n#define WORDS "测试"\n', header)
    Path("outer.h").write_text('// 誠\n#include "inner.h"\n', header)
    path = Path(write_program("PipeBarrier<PIPE_ALL>();  // 流水", 'k<<<1>>>(); puts(WORDS "通过");'))
    text = '#include <cstdio>\n#include "outer.h"\n' + path.read_text()
    path.write_text(text, source)
    assert aicprof.run(path).files["k.asc"] == text
    assert capsys.readouterr().out == "测试通过\n"


def test_one_message_names_all_that_is_missing(folder):
    source = '#include "a.h"\n#include "b.h"\nAscendC::Conv9D(1);\nint n = TILE;\nstd::regex r;'
    with pytest.raises(
        InputError, match=r"(?s)header a\.h.*b\.h \(k.asc:6.*Conv9D \(k.asc:7.*TILE.*std::regex"
    ):
        aicprof.run(write_program(source))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("Hccl<> hccl;", "does not run Hccl: it calls other ranks"),
        ("LocalTensor<half> x; x.Print();", "does not run Print: it belongs to the vendor's CPU debugger"),
        ("Print();", "Print is not declared"),  # this one may be the user's own
    ],
)
def test_a_refused_call_is_named_with_its_reason(source, words):
    with pytest.raises(InputError, match=words):
        aicprof.run(write_program("", head=f"using namespace AscendC; void unused() {{ {source} }}"))


def test_more_missing_names_join_the_list_that_an_error_already_has():
    error = compile_error("undefined symbol: first\nundefined symbol: second\n")
    from_another_process = pickle.loads(pickle.dumps(error.message))
    assert also_missing(from_another_process, ["third"]).split("\n") == [
        "undefined reference to first: give the file that defines it too",
        "These are missing too:",
        "  second",
        "  third",
    ]


def test_compiler_output_that_looks_like_our_words_is_not_taken_for_them():
    error = compile_error("no error here\nThese are missing too:")
    assert also_missing(error.message, ["name"]).count("These are missing too:") == 2


def test_the_users_own_variables_are_not_listed_as_missing(folder):
    source = folder / "k.cpp"
    source.write_text(
        "Absent<int, 2>\n    first, *second;\nstruct Own { Absent<int> member; };\n"
        "int n = first + *second * TILE + own.member; return Lacking(n > LIMIT, SIZE);\n"
    )
    errors = [(1, "no template named 'Absent'"), (4, "no member named 'member' in 'Own'")]
    for name in ("first", "second", "TILE", "Lacking", "LIMIT", "SIZE"):
        errors.append((4, f"use of undeclared identifier '{name}'"))
    error = compile_error("".join(f"{source}:{line}:1: error: {text}\n" for line, text in errors))
    lacks = error.message.fields["other_lacks"].split("\n")
    assert [lack.split()[0] for lack in lacks] == ["TILE", "Lacking", "LIMIT", "SIZE"]


def test_a_pytorch_extension_is_refused_with_the_command_that_launches_its_kernel():
    Path("k.cpp").write_text(
        "#include <torch/all.h>\ntemplate <class T> __global__ __aicore__ void twice(T* x) {}\n"
        "at::Tensor run(at::Tensor x) { return x; }"
    )
    with pytest.raises(InputError, match=r"PyTorch extension.*\n  aicprof run k.cpp --launch 'twice<...>'"):
        aicprof.run("k.cpp")


def test_the_tiling_functions_meet_no_global_name_of_the_users(capsys):
    head = '\nenum { FLOAT, BLOCK = 7 };\n#include "tiling/tiling_api.h"'
    aicprof.run(write_program('printf("%d", BLOCK);', head=head))
    assert capsys.readouterr().out.split() == ["7"]
