import os
import time

import msgspec
import pytest

from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.zig import is_whole
from aicprof.profiler.cpp.toolchain import cache

HOUR_S = 3600


def keep(folder, name, hours_ago, size_bytes=1000):
    path = folder / name
    path.write_bytes(bytes(size_bytes))
    os.utime(path, (time.time() - hours_ago * HOUR_S,) * 2)
    return path


def test_the_builds_that_were_used_longest_ago_go_first(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 2500)
    oldest, old, newer, newest = (keep(tmp_path, f"{age:032}.so", age) for age in (9, 7, 5, 3))
    is_whole(oldest)  # as a run does before it loads one
    cache.trim(tmp_path)
    assert [build.exists() for build in (oldest, old, newer, newest)] == [True, False, False, True]


def test_what_another_run_may_be_using_and_what_is_not_a_build_stay(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 0)
    kept = {keep(tmp_path, f"{1:032}.o", 0), keep(tmp_path, f"{1:032}.errors", 9), keep(tmp_path, "my.so", 9)}
    working, abandoned = tmp_path / f"{cache.WORK}a", tmp_path / f"{cache.WORK}b"
    working.mkdir(), abandoned.mkdir()
    os.utime(abandoned, (time.time() - 48 * HOUR_S,) * 2)
    cache.trim(tmp_path)
    assert set(tmp_path.iterdir()) == {*kept, working}


class Record(msgspec.Struct):
    message: Message
    location: Location


def test_a_record_keeps_the_parts_of_its_messages_and_locations(tmp_path):
    location = Location("not-utf8-\udcff.cpp", 7)
    inner = Message("{name} is not declared", name="absent")
    cache.write_record(tmp_path / "record", Record(Message("error: {cause}", cause=inner), location))
    record = cache.read_record(tmp_path / "record", Record)
    assert record.location is location
    assert record.message == "error: absent is not declared"
    assert record.message.fields["cause"].template == "{name} is not declared"


@pytest.mark.parametrize(
    "content", ["", "k.cpp:2: plain text", '{"message": {"template": "{lost}"}, "location": ["k.cpp", 2]}']
)
def test_a_damaged_record_counts_as_none(tmp_path, content):
    (tmp_path / "record").write_text(content)
    assert cache.read_record(tmp_path / "record", Record) is None
