import pytest

from aicprof.profiler.base import progress
from aicprof.profiler.base.language import speaking, translated
from aicprof.profiler.base.messages import Message


@pytest.fixture
def heard(monkeypatch):
    calls = []
    monkeypatch.setattr(progress, "listeners", [lambda *call: calls.append(call)])
    return calls


def test_a_step_is_shown_after_its_activities_and_stays_a_message(heard):
    with progress.doing(Message("calibration")), progress.doing(Message("trials")):
        progress.show(Message("reading {name}", name="a.csv"), 1, 4)
    ((step, done, total),) = heard
    assert (step, done, total) == ("calibration, trials, reading a.csv", 1, 4)
    with speaking("zh"):
        assert translated(step) == "校准，试验，正在读取 a.csv"


def test_a_plain_string_passes_through(heard):
    progress.show("{x}")
    with progress.doing("outer"):
        progress.show("inner")
    assert [step for step, _, _ in heard] == ["{x}", "outer, inner"]


def test_several_jobs_show_their_count_and_a_single_job_its_own_steps(heard):
    def work(job):
        progress.show("inner")
        return job * 2

    assert progress.counting(work, [3, 4], "outer") == [6, 8]
    assert progress.counting(work, [5], "outer") == [10]
    assert heard == [("outer", 0, 2), ("outer", 1, 2), ("inner", 0, 0)]


def test_many_items_all_come_through_and_their_count_is_shown_now_and_then(heard):
    assert [*progress.through(range(1003), 1003, "step")] == [*range(1003)]
    assert heard == [("step", done, 1003) for done in range(0, 1003, 5)]
