"""The repository as it was at a git revision, in a temporary folder. git's own files are only read."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.toolchain.sources import HEADERS, SOURCES
from aicprof.suites.facts import Checkout, Dependencies

SOURCE_ENDINGS = (*SOURCES, *HEADERS, ".inc", ".py", "CMakeLists.txt", ".cmake")
_SUBMODULE_MODE = "160000"
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # they would be wrong for a submodule


def git(folder: Path, *arguments: str, index: Path | None = None) -> str:
    """What the command prints. Raises `InputError` with git's own words."""
    environment = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK}
    if index:
        environment["GIT_INDEX_FILE"] = str(index)
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, env=environment, capture_output=True, check=False
        )
    except OSError as error:
        raise InputError(Message("git cannot be run: {reason}", reason=error.strerror)) from error
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip()
        raise InputError(Message("git fails in {folder}: {reason}", folder=folder, reason=reason))
    return os.fsdecode(done.stdout).removesuffix("\n")


def root_around(folder: Path) -> Path:
    """The root of git, or without one the folder itself."""
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), folder)


def commit_of(root: Path, revision: str) -> str:
    git(root, "rev-parse", "--git-dir")
    try:
        return git(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    except InputError:
        raise InputError(
            Message(
                "--base {revision} is no commit of this clone: fetch it, as with `git fetch --unshallow`",
                revision=revision,
            )
        ) from None


class BaseFiles:
    """The folders beside the repository are linked, so that ../other/include leads where it did."""

    def __init__(self, head: Checkout, commit: str, folder: Path) -> None:
        self._root, self.checkout = head.root, head._replace(prefix=str(folder / "base"))
        self.folder = Path(self.checkout.place_of(""))
        (self.folder / ".git").mkdir(parents=True)  # an operator's headers are sought up to this
        for parent in self._root.parents:
            with contextlib.suppress(PermissionError):
                for entry in parent.iterdir():
                    if not self._root.is_relative_to(entry):
                        Path(f"{self.checkout.prefix}{entry}").symlink_to(entry)
        _check_out(self._root, commit, self.folder, folder / "index")
        self._tracked = set(self._listed("--cached", "--recurse-submodules"))
        self._ignored = tuple(self._listed("--others", "--ignored", "--exclude-standard", "--directory"))

    def add_generated(self, dependencies: Dependencies) -> None:
        """Copies the data that a case read and git does not have, and makes the folders that it wrote in."""
        untracked = (name for name in dependencies.files() if name not in self._tracked)
        self.add(
            name for name in untracked if name.startswith(self._ignored) or not name.endswith(SOURCE_ENDINGS)
        )
        for name in dependencies.written:
            if not name.startswith("/"):
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)

    def add(self, names: Iterable[str]) -> None:
        """Copies those of these files from the working tree that the base lacks."""
        for name in names:
            if not (self.folder / name).exists() and (self._root / name).is_file():
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(self._root / name, self.folder / name)

    def _listed(self, *options: str) -> list[str]:
        return [name for name in git(self._root, "ls-files", "-z", *options).split("\0") if name]


def _check_out(repository: Path, commit: str, folder: Path, index: Path) -> None:
    """Through an index of its own, with those submodules that the working tree has."""
    git(repository, "read-tree", "--no-sparse-checkout", "--no-recurse-submodules", commit, index=index)
    git(repository, "checkout-index", "--all", f"--prefix={folder}/", index=index)
    for entry in git(repository, "ls-files", "--stage", "-z", index=index).split("\0"):
        if entry.startswith(_SUBMODULE_MODE):
            figures, _, name = entry.partition("\t")
            if (repository / name / ".git").exists():
                _check_out(repository / name, figures.split()[1], folder / name, index)
                (folder / name / ".git").mkdir()
