"""Writes and reads a trace. docs/trace-format.md describes the file."""

from pathlib import Path

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from aicprof.profiler.base import progress
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message, verbatim
from aicprof.profiler.base.output import write_json
from aicprof.profiler.base.saved_messages import SavedMessage
from aicprof.profiler.model.profile import Profile, older_times_note
from aicprof.profiler.trace.damage import Damage
from aicprof.profiler.trace.encoding import decode_profile, encode_profile
from aicprof.profiler.trace.integrity import check_integrity
from aicprof.profiler.trace.migration import from_version_1, from_version_2, with_readable_chip
from aicprof.profiler.trace.view import trace_events

VERSION = 3


class _Saved(Struct, omit_defaults=True):
    version: int
    profile: Raw
    messages: list[SavedMessage] = []


class _File(Struct):
    aicprof: _Saved | None = None


def write_trace(profile: Profile, path: Path) -> None:
    progress.show(Message("writing {name}", name=path.name))
    events, left_out = trace_events(profile)
    document = {
        "traceEvents": events,  # first, as some viewers stop at a key that they do not know
        "displayTimeUnit": "ns",
        "otherData": {"simulated": profile.source.simulated, "left_out": left_out},
        "aicprof": _Saved(VERSION, *encode_profile(profile)),
    }
    write_json(path, document)


def decode_trace(content: bytes, path: Path) -> Profile | None:
    """Returns the profile in a trace, or None for JSON that we did not write."""
    # Our key comes last, so a file that was cut off is known by its start.
    if b'"aicprof"' not in content and b'"name":"Launches' not in content[:256]:
        return None
    try:
        document = msgspec.json.decode(content, type=_File | list[Raw])
        if isinstance(document, list) or document.aicprof is None:
            return None
        profile = _profile(document.aicprof, path)
    except (Damage, ValueError, RecursionError, msgspec.MsgspecError) as error:
        reason = error.reason if isinstance(error, Damage) else verbatim(error)
        raise InputError(
            Message(
                "{path} is not a complete trace ({reason}): write it again with aicprof run -o",
                path=path,
                reason=reason,
            )
        ) from error
    if profile.program is None or not profile.source.has_older_times:
        return profile
    notes = dict.fromkeys((*profile.source.notes, older_times_note(profile.source.model)))
    return replace(profile, source=replace(profile.source, notes=tuple(notes)))


def _profile(saved: _Saved, path: Path) -> Profile:
    if saved.version not in range(1, VERSION + 1):
        raise InputError(
            Message(
                "{path} is a trace of format {version}, and this aicprof reads up to {latest}: upgrade it",
                path=path,
                version=saved.version,
                latest=VERSION,
            )
        )
    content = from_version_1(saved.profile) if saved.version == 1 else saved.profile
    if saved.version < VERSION:
        content = from_version_2(content, path)
    profile = decode_profile(with_readable_chip(content), saved.messages)
    check_integrity(profile, path)
    return profile
