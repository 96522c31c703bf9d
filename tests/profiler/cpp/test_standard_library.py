import pytest

import aicprof
from aicprof.profiler.cpp.toolchain.standard_library import PARTS
from tests.profiler.cpp.rig import write_program

# They are for other systems, or define what new.cpp does, or are for a build with no exceptions.
NOT_NEEDED = (
    "experimental/",
    "support/",
    "pstl/",
    "filesystem/int128",
    "stdlib_new_delete",
    "cxa_noexception",
)


def test_each_source_of_the_pinned_library_is_in_one_part():
    for library in {part.library for part in PARTS}:
        sources = (file.relative_to(library / "src").with_suffix("") for file in library.glob("src/**/*.cpp"))
        needed = [name for name in map(str, sources) if not name.startswith(NOT_NEEDED)]
        built = [name for part in PARTS if part.library == library for name in part.names.split()]
        assert sorted(built) == sorted(needed)


@pytest.mark.usefixtures("folder")
def test_a_program_can_use_every_part(capsys):
    head = "\n".join(["", *(f"#include <{name}>" for name in ("filesystem", "future", "iostream"))])
    main = """k<<<1>>>();
        std::cout << std::async([] { return std::to_string(6 * 7); }).get() << ' ';
        try { (void)std::filesystem::file_size("absent"); }
        catch (std::system_error& error) { std::cout << error.code().category().name() << std::endl; }"""
    aicprof.run(write_program(main=main, head=head))
    assert capsys.readouterr().out == "42 generic\n"
