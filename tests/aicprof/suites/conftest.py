import json
import os
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

import aicprof


class Repository:
    """A git repository with a suite, as a team has one."""

    def __init__(self, folder):
        self.folder, self._own_path = folder, f"/{uuid.uuid4()}"
        self.git("init", "-q")

    def git(self, *arguments):
        who = ("-c", "user.name=aicprof", "-c", "user.email=aicprof@example.com")
        return subprocess.check_output(["git", *who, *arguments], cwd=self.folder, text=True)

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def replace(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        self.write({name: text.replace(old, new)})

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "A step")

    def start(self, *options, file="suite.toml", place=""):
        # A path of its own makes it another installation, which shares no result with other tests.
        paths = f"{Path(aicprof.__file__).parents[1]}:{self._own_path}"
        environment = os.environ | {"PYTHONPATH": paths}
        command = [sys.executable, "-P", "-m", "aicprof", "suite", file, "--format", "json", *options]
        return subprocess.Popen(
            command,
            cwd=self.folder / place,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
        )

    def suite(self, *options, **where):
        """The cases by their names. `status` and `document` then have the rest."""
        with self.start(*options, **where) as command:
            printed, self.told = command.communicate()
        assert printed, self.told
        self.status, self.document = command.returncode, json.loads(printed)
        return {case["name"]: case for case in self.document["cases"]}


@pytest.fixture
def repository(folder):
    return Repository(folder)
