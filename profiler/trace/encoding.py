"""A profile as JSON, and back. Its messages are English text there, and their parts are saved beside it."""

from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, restored, verbatim
from aicprof.profiler.base.output import plain
from aicprof.profiler.base.saved_messages import SavedMessage
from aicprof.profiler.model.code import Addresses, Code
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.model.table import Table
from aicprof.profiler.trace.damage import Damage
from aicprof.profiler.trace.saved_code import restored_code, saved_code

SomeTable = TypeVar("SomeTable", bound=Table)


def encode_profile(profile: Profile) -> tuple[Raw, list[SavedMessage]]:
    """Returns the profile's JSON, and the parts of each distinct message in it."""
    messages: dict[Message, SavedMessage] = {}

    def encode(value: object) -> object:
        if isinstance(value, Table):
            return {name: column.tolist() for name, column in value.columns().items()}
        if isinstance(value, Code | Addresses):
            return saved_code(value)
        if isinstance(value, Message) and value not in messages:
            messages[value] = SavedMessage.of(value)
        return plain(value)

    return Raw(msgspec.json.encode(profile, enc_hook=encode)), list(messages.values())


def decode_profile(content: Raw | bytes, saved: Sequence[SavedMessage]) -> Profile:
    """Returns the profile. A text whose parts were not saved stays in English.

    Raises `Damage`, `ValueError` or one of msgspec's errors for a damaged one.
    """
    restored_messages = (_restored(parts, longest=len(content)) for parts in saved)
    messages = {str(message): message for message in restored_messages}

    def decode(kind: type, value: Any) -> object:
        if issubclass(kind, Table):
            return table_of(kind, value)
        if issubclass(kind, Code | Addresses):
            return restored_code(kind, value)
        if not isinstance(value, str):
            raise ValueError("Expected `str`")
        if kind is Location:
            return Location.parse(value)
        return messages[value] if value in messages else verbatim(value)

    return msgspec.json.decode(content, type=Profile, dec_hook=decode)


def _restored(saved: SavedMessage, longest: int) -> Message:
    """`longest` bounds its text, which could double at each level of nested fields."""
    fields = {
        name: _restored(value, longest) if isinstance(value, SavedMessage) else value
        for name, value in saved.fields.items()
    }
    try:
        for number in (1, 2):  # another language may need the fields of either template
            if len(restored(saved.template, saved.plural, number, fields)) > longest:
                raise Damage(Message("a saved message is longer than the whole profile"))
    except KeyError as error:
        raise Damage(Message("a saved message has no field {name}", name=error)) from error
    return restored(saved.template, saved.plural, saved.number, fields)


def table_of(kind: type[SomeTable], columns: dict[str, list[Any]]) -> SomeTable:
    """Raises `ValueError`, to which msgspec adds the place in the file."""
    for name, json_type in kind.json_types().items():
        try:
            msgspec.convert(columns.get(name, []), json_type)
        except msgspec.ValidationError as error:
            raise ValueError(f"column {name}: {error}") from error
    try:
        return kind(**columns)
    except OverflowError as error:
        raise ValueError(str(error)) from error
