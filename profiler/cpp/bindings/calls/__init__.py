"""What each call of a kernel is to the engine, by topic. Most are its functions as they are."""

from collections.abc import Callable
from typing import Any

Calls = dict[str, Callable[..., Any]]
