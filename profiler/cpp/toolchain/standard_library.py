"""Builds the C++ library, once for each installation, from the sources that come with the pinned clang.

zig would build it by itself, but one file at a time and with debug information. That takes five times as
long, as each of its 75 files reads the same headers again. Here they are compiled as a few large parts.
"""

import fcntl
import tempfile
from pathlib import Path
from typing import NamedTuple

from aicprof.profiler.base.zig import ZIG, digest, is_whole, keep_binary
from aicprof.profiler.cpp.toolchain.compiler import library_cache, run_zig, zig_identity

# A link takes the library from our parts, and only the unwinder and the compiler's builtins from zig.
LINK_OPTIONS = ("-nostdlib++", "-lunwind")

_LIBCXX, _LIBCXXABI = (ZIG.parent / "lib" / name for name in ("libcxx", "libcxxabi"))
_OPTIONS = (
    *("-std=c++23", "-O1", "-mcpu=baseline", "-fPIC", "-g0", "-w", "-DNDEBUG"),
    *("-fvisibility=hidden", "-fvisibility-inlines-hidden", "-ffunction-sections", "-fdata-sections"),
    *("-D_LIBCPP_BUILDING_LIBRARY", "-DLIBCXX_BUILDING_LIBCXXABI"),
    *("-DLIBC_NAMESPACE=__llvm_libc_common_utils", f"-I{_LIBCXX / 'src'}", f"-I{_LIBCXX / 'libc'}"),
)
_UNOPTIMISED = ("-Xclang", "-O0")  # a plain -O0 would also make zig turn on its checks


class LibraryPart(NamedTuple):
    """Files of a library that are compiled as one. `names` has spaces between them."""

    library: Path
    names: str
    options: tuple[str, ...] = ()

    @property
    def archive(self) -> Path:
        return library_cache() / f"{digest(zig_identity(), repr((*self, _OPTIONS)))}.a"

    def build(self) -> str:
        """Returns what the compiler said if it failed. It waits for another run that builds the same part."""
        with self.archive.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if is_whole(self.archive):
                return ""
            with tempfile.TemporaryDirectory(dir=self.archive.parent) as work:
                return self._build_in(Path(work))

    def _build_in(self, work: Path) -> str:
        source, object_file, archive = (work / f"part{suffix}" for suffix in (".cpp", ".o", ".a"))
        source.write_text("".join(f"#include <{name}.cpp>\n" for name in self.names.split()))
        options = *_OPTIONS, *self.options, f"-I{self.library / 'src'}"
        failure = (
            run_zig("c++", *options, "-c", source, "-o", object_file).failure
            or run_zig("ar", "rcs", archive, object_file).failure
        )
        if not failure:
            keep_binary(archive, self.archive)
        return failure


# The slowest first. memory.cpp and error_category.cpp each change how a header is read, so each starts a
# part. What works on files or names, and not on a program's data, is not optimised.
PARTS = (
    LibraryPart(_LIBCXX, "locale ios ios.instantiations iostream fstream ostream print regex strstream"),
    LibraryPart(
        _LIBCXX,
        "memory algorithm any atomic barrier bind call_once charconv ryu/d2fixed ryu/d2s ryu/f2s chrono "
        "condition_variable exception expected functional future hash memory_resource mutex new new_handler "
        "new_helpers optional random random_shuffle shared_mutex stdexcept string system_error thread "
        "typeinfo valarray variant vector verbose_abort",
    ),
    LibraryPart(
        _LIBCXX,
        "filesystem/directory_entry filesystem/directory_iterator filesystem/filesystem_clock "
        "filesystem/filesystem_error filesystem/operations filesystem/path",
        _UNOPTIMISED,
    ),
    LibraryPart(
        _LIBCXXABI,
        "abort_message cxa_aux_runtime cxa_default_handlers cxa_demangle cxa_exception cxa_exception_storage "
        "cxa_guard cxa_handlers cxa_personality cxa_thread_atexit cxa_vector cxa_virtual fallback_malloc "
        "private_typeinfo stdlib_exception stdlib_stdexcept stdlib_typeinfo",
        (*_UNOPTIMISED, "-D_LIBCXXABI_BUILDING_LIBRARY"),
    ),
    LibraryPart(_LIBCXX, "error_category mutex_destructor condition_variable_destructor"),
)
