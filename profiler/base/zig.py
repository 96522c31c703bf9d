"""Where the pinned compiler is, and where what it builds is kept."""

import os
from pathlib import Path

import ziglang

ZIG = Path(ziglang.__file__).with_name("zig")


def user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def cache_folder() -> Path:
    return Path(os.environ.get("AICPROF_CACHE") or user_cache() / "aicprof").absolute()
