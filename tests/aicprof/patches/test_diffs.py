"""The diff is what `git apply` takes, whatever the file's name and bytes are."""

import subprocess
from pathlib import Path

import pytest

from aicprof.analyzers.patch import Edit
from aicprof.examples import example_files
from aicprof.patches.diffs import SourceFile, edited, folder_of_diff, unified_diff
from aicprof.patches.hazards import LineOrigins
from aicprof.patches.params import overriding
from aicprof.patches.rewriting import NoPatchError
from aicprof.profiler.base.location import Location

BOM = b"\xef\xbb\xbf"


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("plain.h", b"a\nN=1\nb\n", b"a\nN=2\nM\nb\n"),
        ("two words.h", b"a\r\nN=1\r\nb\r\n", b"a\r\nN=2\r\nM\r\nb\r\n"),
        ("mixed.h", b"a\r\nN=1\nb\n", b"a\r\nN=2\nM\nb\n"),
        ("mark.h", BOM + b"N=1\n", BOM + b"N=2\nM\n"),
        ("unended.h", b"a\nN=1", b"a\nN=2\nM"),
        ("核.h", "N=1 // 双缓冲\n".encode("gbk"), "N=2\nM // 双缓冲\n".encode("gbk")),
        ('"tab\t.h', b"\x0c\nN=1\nb", b"\x0c\nN=2\nM\nb"),
    ],
)
def test_git_applies_the_diff_and_all_other_bytes_stay(folder, name, before, after):
    path = folder / name
    path.write_bytes(before)
    file = SourceFile(path)
    diff = unified_diff(name, before, file.content_with(file.text.replace("N=1", "N=2\nM")))
    subprocess.run(["git", "apply", "-"], input=diff, check=True, capture_output=True)
    assert path.read_bytes() == after


def test_a_file_in_utf16_is_refused(folder):
    (folder / "wide.h").write_text("N=1\n", encoding="utf-16")
    with pytest.raises(NoPatchError, match="UTF-16"):
        SourceFile(folder / "wide.h").content_with("N=2\n")


def test_an_edit_that_two_parts_share_is_made_once_and_two_that_overlap_are_refused():
    edit = Edit(Path("a"), 2, 3, "22")
    assert edited("N=1;", [edit, Edit(Path("a"), 0, 0, "int "), edit]) == "int N=22;"
    with pytest.raises(NoPatchError):
        edited("N=1;", [edit, edit._replace(text="3")])


def test_paths_start_at_the_root_of_git_or_else_at_the_working_folder(folder, tmp_path_factory):
    (folder / "repository/.git").mkdir(parents=True)
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    assert folder_of_diff([folder / "repository/op/a.h"]) == folder / "repository"
    assert folder_of_diff([folder / "op/a.h"]) == folder
    assert folder_of_diff([elsewhere / "host/a.h", elsewhere / "kernel/a.h"]) == elsewhere
    assert folder_of_diff([example_files()["gelu"]]) is None


def test_a_line_is_followed_back_over_added_and_removed_lines():
    origins = LineOrigins({"k": ("a\nb\nc\nd\ne\n", "a\nnew\nnewer\nb\nd\nE\n")})
    assert [origins.of(Location("k", line)).line for line in range(1, 7)] == [1, 0, 0, 2, 4, 5]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("k.py", "def main(n=8, tile: int = 64): f(n=64)"),
        ("k.h", "constexpr int n = 8, tile = 64; int other = 64;"),
        ("k.h", "#define n 8\n#define tile 64\nint other = 64;"),
    ],
)
def test_only_an_edit_of_its_default_takes_the_place_of_a_parameter(name, text):
    first, last = (Edit(Path(name), at, at + 2, "64") for at in (text.index("64"), text.rindex("64")))
    assert overriding(["n", "tile"], text, [first]) == ["tile"]
    assert overriding(["n", "tile"], text, [last]) == []
