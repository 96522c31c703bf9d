import json

import msgspec
import pytest

import aicprof
from aicprof.analyzers.quantities import duration_range
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.profile import Counters, Launches, Profile, Source
from aicprof.reports.sections.section import Column, Section, figures
from aicprof.reports.summary import Summary
from aicprof.reports.terminal import as_text


@pytest.fixture(scope="module")
def add():
    return aicprof.run("add", {"n": 65536, "cores": 2})


def test_a_vector_kernel_says_why_aic_mte2_ratio_is_null_and_that_it_is_simulated(add):
    for kind in ("text", "markdown"):
        text = aicprof.render(add, kind)
        assert "aic_mte2_ratio is null: no Cube core ran" in text
        assert "aiv_mte2_ratio" in text
        assert "(simulated)" in text


def test_the_json_has_the_keys_of_the_contract(add):
    document = json.loads(aicprof.render(add, "json"))
    assert document["schema"] == 1
    assert document["source"].items() >= {"format": "aicprof", "simulated": True, "chip": "910b1"}.items()
    assert document["metrics"]["aic_mte2_ratio"] is None
    assert document["breakdown_us"] == {
        "computing": document["duration_us"],
        "communication": 0,
        "overlapped": 0,
        "free": 0,
    }
    (launch,) = document["kernels"]
    assert (launch["name"], launch["type"], launch["duration_us"]) == ("add", "add", document["duration_us"])
    assert launch["metrics"] == document["metrics"]
    assert [core["core"] for core in launch["cores"]] == ["aiv0", "aiv1"]
    assert all(
        finding.keys()
        == {
            "rule",
            "status",
            "evidence",
            "advice",
            "location",
            "gain_us",
            "gain_basis",
            "worthwhile",
            "unplayed",
        }
        for finding in document["checklist"]
    )
    assert json.loads(aicprof.render(aicprof.diff(add, add), "json")).keys() == {
        "schema",
        "base",
        "new",
        "changes",
        "gate",
    }


def test_a_name_from_a_users_file_is_not_markup():
    launches = Launches(name=["[red]a|b\x1b[2J", "<b>_c_"], start_ps=[0, 5], duration_ps=5)
    profile = Profile(Source("test", False), launches, Counters())
    assert r"[red]a|b\x1b[2J" in aicprof.render(profile, "text")
    assert r"| \[red\]a\|b\\x1b\[2J |" in aicprof.render(profile, "markdown")
    assert r"| \<b\>\_c\_ |" in aicprof.render(profile, "markdown")


def test_markdown_carries_the_warnings(add):
    noted = msgspec.structs.replace(add, source=msgspec.structs.replace(add.source, notes=("Mind the gap.",)))
    assert "> Mind the gap." in aicprof.render(noted, "markdown")


def test_both_ends_of_a_range_have_one_unit():
    assert duration_range(8_000, 12_500) == "8.00 ms to 12.50 ms"


def test_a_table_breaks_its_words_before_it_breaks_a_line_number():
    line = "weight_quant_batch_matmul_v2_msd_multicore_kernel.h:1057"
    columns = (Column("part"), figures("µs"), Column("line"))
    section = Section("parts", Message("Parts"), columns, (("waits " * 20, "1.00", line),))
    assert line in as_text(Summary((), Message("A verdict."), [section]))
