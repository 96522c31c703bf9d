"""What a run depended on, as facts about files that a later command can check in any checkout."""

import functools
import hashlib
import os
import re
import stat
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from aicprof.profiler.base.zig import digest
from aicprof.profiler.operators.repository import cpp_files_below
from aicprof.suites.accesses import Accesses
from aicprof.suites.installation import LIBRARIES, own_folders

ABSENT, FOLDER = "", "folder"
_NO_CONTENT = re.compile(r"^/(proc|sys|dev(?!/shm/))/|/(__pycache__|\.git)(/|$)")
_OF_THE_SYSTEM = re.compile(r"/(etc|(usr/)?(s?bin|lib\w*|share|include))/")
_VARIABLE = re.compile(rb"(?:getenv|environb?(?:\.\w+)?|\$ENV)\s*[(\[{]\s*(?:b?['\"])?(\w+)")
_TESTED_VARIABLE = re.compile(rb"['\"](\w+)['\"]\s+(?:not\s+)?in\s+(?:\w+\.)?environ")
_SHELL_VARIABLE = re.compile(rb"\$\{?(\w+)")
_LONGEST_SOURCE_BYTES = 1 << 22

FactKind = Literal["file", "listing", "link", "search", "variable", "place"]


class Subject(NamedTuple):
    """A path within the repository starts at its root. Any other is whole.

    The `place` is where the repository lies. It has no name.
    """

    kind: FactKind
    name: str


class Dependencies(NamedTuple):
    """The state of each subject. `written` are the files that the run wrote, which no listing counts.

    Unless it `is_certain`, the run may have seen other states, and so its result is not used again.
    """

    facts: Mapping[Subject, str]
    written: frozenset[str]
    is_certain: bool

    def files(self) -> Iterator[str]:
        """Those within the repository."""
        for (kind, name), state in self.facts.items():
            if kind == "file" and state not in (ABSENT, FOLDER) and not name.startswith("/"):
                yield name


class Checkout(NamedTuple):
    """The repository at `root`. The base lies at the same path below `prefix`, a temporary folder.

    `outputs` are the files and folders that the command itself writes.
    """

    root: Path
    prefix: str = ""
    outputs: frozenset[str] = frozenset()

    def place_of(self, name: str | Path) -> str:
        """Where this checkout has a subject's path."""
        return os.path.join(f"{self.prefix}{self.root}", name)  # noqa: PTH118 (a Path is slow to make)

    def name_of(self, path: str) -> str:
        real = path.removeprefix(self.prefix) or "/"
        return "." if real == str(self.root) else real.removeprefix(f"{self.root}/")


class States:
    """The present state of subjects in a checkout. Each is looked up once, as many cases share headers."""

    def __init__(self, checkout: Checkout) -> None:
        self.checkout = checkout
        self._of_file = functools.cache(_state_of_file)
        self._files_by_part = functools.cache(_files_by_part)

    def hold(self, dependencies: Dependencies) -> bool:
        facts = dependencies.facts.items()
        return all(self.of(subject, dependencies.written) == state for subject, state in facts)

    def of(self, subject: Subject, written: Collection[str] = ()) -> str:
        path = self.checkout.place_of(subject.name)
        match subject.kind:
            case "file":
                return self._of_file(path)
            case "link":
                return os.readlink(path) if os.path.islink(path) else ABSENT  # noqa: PTH114, PTH115
            case "listing":
                return digest(*sorted(self._names_in(Path(path), written)))
            case "search":
                return digest(*map(self.checkout.name_of, self.found_by(path)))
            case "variable":
                return digest(repr(os.environ.get(subject.name)))
            case "place":
                return str(self.checkout.root)

    def found_by(self, search: str) -> list[str]:
        folder, _, part = search.rpartition("/")
        return sorted(self._files_by_part(folder).get(part, ()))

    def _names_in(self, folder: Path, written: Collection[str]) -> Iterator[str]:
        for entry in folder.iterdir() if folder.is_dir() else ():
            name = self.checkout.name_of(str(entry))
            if (
                name not in written
                and name not in self.checkout.outputs
                and not _NO_CONTENT.search(str(entry))
            ):
                yield entry.name


def dependencies_of(
    accesses: Accesses, checkout: Checkout, scratch: Path, command: str, start_s: float
) -> Dependencies:
    """To be called as the run ends. `command` is the shell's command that checked it."""
    states, root = States(checkout), checkout.place_of("")
    not_inputs = (
        f"{scratch}/",
        *LIBRARIES,
        *(f"{folder}/" for folder in own_folders() if not root.startswith(f"{folder}/")),
    )

    def inputs(paths: Iterable[str]) -> list[str]:
        return [
            path
            for path in paths
            if not (f"{path}/".startswith(not_inputs) and not _is_example(path))
            and not _NO_CONTENT.search(path)
        ]

    read, files = inputs(accesses.read), inputs(accesses.read | accesses.probed)
    paths_by_kind: dict[FactKind, list[str]] = {
        "file": [path for path in files if not root.startswith(f"{path}/")],
        "listing": inputs(accesses.listed),
        "link": inputs(accesses.links),
        "search": inputs(accesses.searches),
    }
    subjects = {
        Subject(kind, checkout.name_of(path)) for kind, paths in paths_by_kind.items() for path in paths
    }
    subjects |= {Subject("variable", name) for name in _variables(read, command)}
    if any(_may_be_a_neighbour(checkout.name_of(path)) for path in read):
        subjects.add(Subject("place", ""))
    written = frozenset(map(checkout.name_of, inputs(accesses.written)))
    facts = {subject: states.of(subject, written) for subject in sorted(subjects)}

    seen = [path for path in files if os.path.isfile(path)]  # noqa: PTH113
    seen += (file for search in paths_by_kind["search"] for file in states.found_by(search))
    seen += (
        str(entry)
        for folder in paths_by_kind["listing"]
        for entry in Path(folder).glob("*")
        if entry.is_file()
    )
    has_changed = not all(map(os.path.exists, read)) or any(
        Path(path).stat().st_ctime >= start_s
        for path in seen
        if path in accesses.read or path not in accesses.written
    )
    return Dependencies(facts, written, accesses.complete and not has_changed)


def _may_be_a_neighbour(name: str) -> bool:
    """Whether a path such as ../include may have led to the file. Another clone has other neighbours."""
    return name.startswith("/") and not (_OF_THE_SYSTEM.match(name) or _is_example(name))


def _is_example(path: str) -> bool:
    return "/aicprof/examples/" in path and not path.endswith("/__init__.py")


def _variables(files: Iterable[str], command: str) -> Iterator[str]:
    """The variables of the environment that these sources, or the command, name."""
    names = [b"PATH", *_SHELL_VARIABLE.findall(os.fsencode(command))] if command else []
    for file in map(Path, files):
        if file.is_file() and file.stat().st_size <= _LONGEST_SOURCE_BYTES:
            content = file.read_bytes()
            names += _VARIABLE.findall(content)
            names += _TESTED_VARIABLE.findall(content) if file.suffix == ".py" else ()
            names += _SHELL_VARIABLE.findall(content) if file.suffix == ".sh" else ()
    return (name.decode() for name in names if name not in (b"PWD", b"TMPDIR"))


def _state_of_file(path: str) -> str:
    try:
        mode = os.stat(path).st_mode  # noqa: PTH116
        if not stat.S_ISREG(mode):
            return FOLDER
        with open(path, "rb") as file:  # noqa: PTH123
            content = hashlib.file_digest(file, "sha256").hexdigest()[:32]
        return f"{content} executable" if mode & stat.S_IXUSR else content
    except OSError:
        return ABSENT


def _files_by_part(root: str) -> dict[str, list[str]]:
    """The C++ files below a folder, by each part of their paths."""
    by_part = defaultdict[str, list[str]](list)
    for folder, name in cpp_files_below(Path(root)):
        for part in (*folder.removeprefix(root).split("/"), name):
            by_part[part].append(f"{folder}/{name}")
    return by_part
