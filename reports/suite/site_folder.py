"""The folder of a site. A list of checksums in it tells aicprof's files from all others."""

import contextlib
import hashlib
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.output import check_writable, write_whole

INDEX, BOKEH, REPORTS, DIFFS = "index.html", "bokeh.min.js", "reports", "diffs"
_CHECKSUMS = "aicprof-site.sha256"
_CHECKSUM_LINE = re.compile(r"[0-9a-f]{64}  \S+")


class SiteFolder:
    """Raises `InputError` unless the folder is new, is empty, or holds an earlier site.

    It may also hold the command's `other_outputs`, and hidden files such as `.git`. Those are left alone.
    """

    def __init__(self, path: Path, other_outputs: Collection[Path]) -> None:
        self.path, self._neighbours = path, set[str]()
        check_writable(path / INDEX)
        for output in other_outputs:
            if not output.resolve().is_relative_to(path.resolve()):
                is_in_the_way = path.resolve().is_relative_to(output.resolve())
            else:
                name = next(iter(output.resolve().relative_to(path.resolve()).parts), "")
                is_in_the_way = name in ("", INDEX, BOKEH, REPORTS, DIFFS, _CHECKSUMS)
                self._neighbours.add(name)
            if is_in_the_way:
                raise InputError(
                    Message("{path} is needed for the site: give the output another name", path=output)
                )
        self._own_files()

    def write(self, files: Iterable[tuple[str, bytes]]) -> None:
        """Replaces the earlier site. Each file is listed first, so Ctrl-C leaves none unknown."""
        earlier, written = self._own_files(), {}
        write_whole(self.path / _CHECKSUMS, "".join(earlier.values()).encode())
        with (self.path / _CHECKSUMS).open("a") as checksums:
            for name, content in files:
                written[name] = _checksum_line(name, content)
                if written[name] != earlier.get(name):
                    print(written[name], end="", file=checksums, flush=True)
                    write_whole(self.path / name, content)
        for name in earlier.keys() - written.keys():
            (self.path / name).unlink(missing_ok=True)
        for subfolder in (REPORTS, DIFFS):
            with contextlib.suppress(OSError):  # only an empty one goes
                (self.path / subfolder).rmdir()
        write_whole(self.path / _CHECKSUMS, "".join(written.values()).encode())

    def _own_files(self) -> dict[str, str]:
        """The line of each in the list of checksums."""
        listed, lines = self._listed(), {}
        names = {line.split()[1] for line in listed}
        for file in self._files_in(self.path):
            name = file.relative_to(self.path).as_posix()
            if name == _CHECKSUMS or name in self._neighbours:
                continue
            if name not in names or file.is_symlink() or not file.is_file():
                raise self._foreign(file)
            lines[name] = _checksum_line(name, file.read_bytes())
            if lines[name].strip() not in listed:
                raise self._foreign(file)
        return lines

    def _listed(self) -> set[str]:
        path = self.path / _CHECKSUMS
        if path.is_symlink() or (path.exists() and not path.is_file()):
            raise self._foreign(path)
        lines = path.read_text(errors="replace").splitlines() if path.exists() else []
        if not all(map(_CHECKSUM_LINE.fullmatch, lines)):
            raise self._foreign(path)
        return set(lines)

    def _files_in(self, folder: Path) -> Iterator[Path]:
        for entry in sorted(folder.iterdir()) if folder.is_dir() else ():
            if (
                entry in (self.path / REPORTS, self.path / DIFFS)
                and entry.is_dir()
                and not entry.is_symlink()
            ):
                yield from self._files_in(entry)
            elif not entry.name.startswith("."):
                yield entry

    def _foreign(self, file: Path) -> InputError:
        return InputError(
            Message(
                "{path} is not a part of a site as aicprof wrote it: move it, or give -o an empty folder",
                path=file,
            )
        )


def _checksum_line(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()}  {name}\n"
