"""A tiling that a chip recorded, in the forms in which the vendor's tools leave one.

- `msprof op` dumps `kernel_config.bin`, which is JSON, beside the bytes in `input_tiling.bin`.
- After a fault of a kernel, CANN's log has lines that start with `[AIC_INFO]`.
- At the debug level, the log has what a tiling class prints after "Start to dump tiling info".
- Any other file is the bytes themselves.
"""

import codecs
import re
from pathlib import Path
from typing import NamedTuple

import msgspec

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message, listed, on_lines, verbatim

_CONFIG = "kernel_config.bin"
_FAULT_MARK = b"[AIC_INFO]"
_DEBUG_MARK = b"Start to dump tiling info"
_DEBUG_START = re.compile(_DEBUG_MARK + rb"\. tilingkey: ?(\d+), tiling data size: ?(\d+), content:")
_DEBUG_WORDS = re.compile(rb"(?m)(?:^|(?<=[\s\]:\"]))((?:\d+,)+)\"?\s*$")
_WORD_BYTES = 4
_KEY_BITS = 64


class RecordedTiling(NamedTuple):
    """All that a tiling function decides. `workspace_bytes` includes the system's part, as a tiling asks."""

    data: bytes
    key: int
    blocks: int
    workspace_bytes: int


GivenTiling = RecordedTiling | str | Path


class _Record(NamedTuple):
    """What one file says. None is a figure that it lacks."""

    data: bytes
    key: int | None = None
    blocks: int | None = None
    workspace_bytes: int | None = None


class _Config(msgspec.Struct):
    """Its numbers are texts, and a semicolon parts the members of a list."""

    tiling_data_path: str
    block_dim: int
    tiling_key: int = 0  # a kernel with only one key has none
    input_size: str = ""  # of the inputs, the outputs and the workspace


def load_tiling(
    source: str | Path | bytes,
    *,
    key: int | None = None,
    blocks: int | None = None,
    workspace_bytes: int | None = None,
) -> RecordedTiling:
    """Reads a recorded tiling from its bytes, a file, or the folder of a dump of `msprof op`.

    The other arguments give what the source lacks, and overrule what it has.
    """
    record = _Record(source) if isinstance(source, bytes) else _read(Path(source))
    key = record.key if key is None else key
    blocks = record.blocks if blocks is None else blocks
    workspace_bytes = record.workspace_bytes if workspace_bytes is None else workspace_bytes
    if key is None or blocks is None or workspace_bytes is None:
        options = {"--tiling-key": key, "--blocks": blocks, "--workspace": workspace_bytes}
        raise InputError(
            Message(
                "a launch needs a tiling key, a number of blocks and a workspace size, and the recorded "
                "tiling does not have them all: give {options}",
                options=listed(option for option, value in options.items() if value is None),
            )
        )
    if blocks < 1 or workspace_bytes < 0 or not 0 <= key < 1 << _KEY_BITS:
        raise InputError(
            Message(
                "the recorded tiling has the key {key}, {blocks} blocks and a workspace of {workspace} B: "
                "give an unsigned 64-bit key, at least 1 block, and a size that is not negative",
                key=key,
                blocks=blocks,
                workspace=workspace_bytes,
            )
        )
    return RecordedTiling(record.data, key, blocks, workspace_bytes)


def as_tiling(given: GivenTiling | None) -> RecordedTiling | None:
    return given if given is None or isinstance(given, RecordedTiling) else load_tiling(given)


def _read(path: Path) -> _Record:
    if path.is_dir():
        path = _only_config_in(path)
    content = _content_of(path)
    try:
        if path.name == _CONFIG:
            return _from_config(content, path.parent)
        if _FAULT_MARK in content:
            return _from_fault_log(content, path)
        if _DEBUG_MARK in content:
            return _from_debug_log(content, path)
    except (ValueError, OverflowError, msgspec.MsgspecError) as error:
        raise InputError(
            Message("the tiling in {path} is damaged: {error}", path=path, error=error)
        ) from error
    if re.fullmatch(rb"[\t\n\r -~\x80-\xff]*\n", content):  # a struct of numbers has zero bytes
        raise _no_tiling_in(path)
    return _Record(content)


def _content_of(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            Message("the tiling {path} cannot be read: {reason}", path=path, reason=error.strerror)
        ) from error


def _no_tiling_in(path: Path) -> InputError:
    return InputError(
        Message(
            "{path} has no tiling: give a dump of msprof op with kernel_config.bin, a log of CANN that "
            "prints the tiling, or a file with the tiling's bytes",
            path=path,
        )
    )


def _several_in(path: Path) -> InputError:
    return InputError(
        Message("{path} has the tilings of several launches: keep only the lines of one", path=path)
    )


def _only_config_in(folder: Path) -> Path:
    configs = sorted(folder.rglob(_CONFIG))
    if not configs:
        raise _no_tiling_in(folder)
    if len(configs) > 1:
        problem = Message("{path} has the dumps of several launches: give one of these", path=folder)
        raise InputError(on_lines(problem, *(verbatim(f"  {config.parent}") for config in configs)))
    return configs[0]


def _from_config(content: bytes, folder: Path) -> _Record:
    """Its paths are those of the machine that made it, so the tiling is sought beside it."""
    config = msgspec.json.decode(content.rstrip(b"\0"), type=_Config, strict=False)
    recorded_path, _, _ = config.tiling_data_path.partition(";")
    _, _, last_size = config.input_size.rpartition(";")
    data = _content_of(folder / Path(recorded_path).name)
    return _Record(data, config.tiling_key, config.block_dim, int(last_size) if last_size else None)


def _from_fault_log(log: bytes, path: Path) -> _Record:
    """The bytes take several lines. They are in hexadecimal or, in a graph's log, escaped as in C."""

    def texts(name: bytes) -> list[bytes]:
        return re.findall(re.escape(_FAULT_MARK) + b" " + name + rb":([^\r\n]*)", log)

    def number(name: bytes) -> int | None:
        """A list of sizes gives its first."""
        numbers = {int(digits[0]) for text in texts(name) if (digits := re.search(rb"\d+", text))}
        if len(numbers) > 1:
            raise _several_in(path)
        return min(numbers, default=None)

    lines = texts(b"tiling_data")
    if not lines:
        raise _no_tiling_in(path)
    if lines[0].startswith(b"0x"):
        data = bytes.fromhex(b"".join(lines).replace(b"0x", b"").decode())
    else:
        data = codecs.decode(b"".join(lines), "unicode_escape").encode("latin-1")
    return _Record(data, number(b"tiling_key"), number(b"block_dim"), number(b"workspace_bytes"))


def _from_debug_log(log: bytes, path: Path) -> _Record:
    """The bytes are 32-bit numbers, each with a comma after it, at the ends of several lines."""
    records = set()
    _, *parts = _DEBUG_START.split(log)
    for key, size_bytes, rest in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        count = int(size_bytes) // _WORD_BYTES
        words = b"".join(_DEBUG_WORDS.findall(rest)).replace(b",", b" ").split()[:count]
        if len(words) < count:
            raise InputError(
                Message(
                    "{path} has only {found} of the tiling's {count} numbers: give the lines after it too",
                    path=path,
                    found=len(words),
                    count=count,
                )
            )
        records.add(_Record(b"".join(int(word).to_bytes(_WORD_BYTES, "little") for word in words), int(key)))
    if not records:
        raise _no_tiling_in(path)
    if len(records) > 1:
        raise _several_in(path)
    return records.pop()
