import json
from types import SimpleNamespace

import pytest

import aicprof
from aicprof import ascendc as ac
from aicprof.analyzers.checklist.gains import Estimate
from aicprof.analyzers.checklist.trials import SimulatedGain
from aicprof.analyzers.plan import LARGE_PART, path_parts, plan_of
from aicprof.analyzers.rules.rule import Judgement, Status
from aicprof.profiler.base.messages import EMPTY
from aicprof.profiler.edits.editor import Editor
from aicprof.profiler.edits.tiling import SetBlocks
from aicprof.profiler.timing.tables import times_us
from aicprof.reports.sections.plan import plan as plan_section
from benchmarks import planted_flaws
from tests.analyzers.rules import flaws
from tests.rig import finding, launch, ub


@pytest.fixture(scope="module")
def slow():
    return aicprof.analyze(aicprof.run("gelu", {"n": 1 << 21, "tile": 1024, "buffers": 1, "cores": 4}))


def test_the_gains_of_the_steps_add_up_and_the_first_is_the_first_finding(slow):
    plan = json.loads(aicprof.render(slow, "json"))["plan"]
    assert len(plan["steps"]) > 1
    assert slow.duration_us - sum(step["gain_us"] for step in plan["steps"]) == pytest.approx(
        plan["duration_us"], abs=0.001
    )
    assert (plan["steps"][0]["rule"], plan["steps"][0]["gain_us"]) == pytest.approx(
        (slow.findings[0].rule, slow.findings[0].gain_us), abs=0.001
    )
    assert slow.plan.bound_afterwards.startswith("Then it is bound by")
    assert plan["floor_us"] < plan["duration_us"]
    assert "start-up" in [part["what"] for part in plan["left"]]


def test_the_short_text_leads_with_the_plan_and_has_no_table_of_metrics(slow):
    short, whole = (aicprof.render(slow, short=is_short) for is_short in (True, False))
    assert short.index("Plan") < short.index("Checklist") < short.index("aiv_mte2_ratio  ")
    assert "Why the pipes idle" in whole
    assert "Why the pipes idle" not in short


def test_nothing_is_planned_without_estimates(slow):
    assert aicprof.analyze(slow.profile, price=False).plan is None


def test_a_tuned_kernel_says_that_nothing_is_worth_doing_and_what_no_rule_explains():
    analysis = aicprof.analyze(flaws.by_rows(flaws.chain()))
    for found in analysis.findings:
        named = [other for other in analysis.findings if other.rule in found.advice.partition(" See ")[2]]
        assert all(other.is_open for other in named)
    tuned = aicprof.analyze(
        aicprof.run("gelu", {"n": 1 << 23, "tile": 4096, "buffers": 3, "cores": 48}, l2="warm")
    )
    assert tuned.plan.steps == []
    assert tuned.findings[0].worthwhile is not False
    text = " ".join(aicprof.render(tuned, short=True).split())
    assert "No rule found a change in speed that is worth making" in text
    assert "Memory is at its limit" in text
    only_exps = launch(lambda: [ac.exp(ub(0, 8192), ub(0, 8192), 8192) for _ in range(99)], blocks=48)
    assert "No rule explains it. It is work of V" in " ".join(aicprof.render(only_exps).split())


def test_whatif_drops_scalar_waits_and_the_work_of_a_line():
    profile = flaws.by_rows(flaws.by_reduce_sum)
    before, line = (
        aicprof.analyze(profile),
        next(form for form in profile.program.forms if form.op == "Muls").location,
    )
    gain_us = next(finding.gain_us for finding in before.findings if finding.rule == "scalar-waits")
    assert aicprof.analyze(aicprof.whatif(profile, scalar_waits=False)).duration_us == pytest.approx(
        before.duration_us - gain_us, abs=0.001
    )
    without = aicprof.whatif(profile, without=[line])
    assert {form.op for form in profile.program.forms} - {form.op for form in without.program.forms} == {
        "Muls",
        "GetValue/SetValue",
    }
    with pytest.raises(aicprof.InputError, match=r"no work at nowhere\.py:1"):
        aicprof.whatif(profile, without=["nowhere.py:1"])


def test_time_that_goes_on_issue_is_not_blamed_on_the_host():
    def flags():
        for _ in range(2000):
            ac.set_flag(ac.HardEvent.V_MTE2)
            ac.wait_flag(ac.HardEvent.V_MTE2)

    analysis = aicprof.analyze(launch(flags))
    (issue,) = (part for part in path_parts(analysis, LARGE_PART) if part.what == "Issue")
    assert "issues instructions" in issue.why
    assert issue.is_explained


def test_work_that_no_rule_is_about_is_not_explained():
    only_exps = launch(lambda: [ac.exp(ub(0, 8192), ub(0, 8192), 8192) for _ in range(99)], blocks=48)
    (exps,) = aicprof.analyze(only_exps).plan.unexplained
    assert (exps.what, exps.is_explained) == ("Exp", False)


def test_the_changes_of_the_steps_lead_to_the_time_of_the_plan(slow):
    program, chip = slow.profile.program, slow.profile.chip
    for step in slow.plan.steps:
        editor = Editor(program, chip)
        step.change.apply(editor)
        program = editor.program()
    run_us, _ = times_us(program, chip)
    assert run_us == pytest.approx(slow.plan.duration_us, rel=0.01)


def test_the_json_of_a_step_does_not_hold_its_change(slow):
    first = json.loads(aicprof.render(slow, "json"))["plan"]["steps"][0]
    assert [*first] == ["rule", "advice", "location", "gain_us", "duration_us"]


def test_two_steps_that_set_the_number_of_blocks_are_one(slow):
    """The analyses stand in for rules that advise 8 blocks, then 16, and then nothing."""
    program = slow.profile.program

    def advising(duration_us, blocks=None):
        estimates = {}
        if blocks:
            trial = SimulatedGain(10, 10, SetBlocks(blocks), program)
            judgement = Judgement(Status.WARN, EMPTY, trial.change.words)
            estimates["core-count"] = Estimate(judgement, 10, True, best=trial)
        return SimpleNamespace(
            profile=slow.profile,
            duration_us=duration_us,
            estimates=estimates,
            critical_path=None,
            findings=[],
            floors=[],
            bound=EMPTY,
            bound_afterwards=EMPTY,
        )

    later = iter([advising(90, blocks=16), advising(80)])
    (step,) = plan_of(advising(100, blocks=8), lambda _: next(later)).steps
    assert (step.change, step.gain_us, step.duration_us) == (SetBlocks(16), 100 - 80, 80)


def test_an_empty_plan_has_lines_for_what_holds_the_time_and_for_what_was_tried():
    analysis = aicprof.analyze(aicprof.run("gelu", {"n": 1 << 22, "cores": 48}, data=False, l2="warm"))
    found = analysis.plan
    assert found.steps == []
    assert "double-buffering" in [change.rule for change in found.tried]
    links = {row[1].target for row in plan_section(analysis, is_short=True).rows}
    assert {found.tried[0].location, next(part.location for part in found.left if part.location)} <= links


def test_a_core_count_that_cannot_be_simulated_is_named_beside_the_steps():
    found = aicprof.analyze(flaws.by_rows(flaws.chain(_summed, *[flaws.times(1)] * 4))).plan
    assert found.steps
    assert "core-count" in [change.rule for change in found.unsimulated]


def _summed(b, a, w, spare, row):
    ac.add(spare, spare, a, flaws.WIDTH)


def test_copies_behind_launches_are_a_step_that_gains_what_a_second_stream_gains():
    one, two = (aicprof.analyze(aicprof.run("streams", {"streams": count}, data=False)) for count in (1, 2))
    copies = next(found for found in one.findings if found.rule == "copies")
    assert copies.gain_us == pytest.approx(one.duration_us - two.duration_us, rel=0.02)
    assert {step.rule: step.advice for step in one.plan.steps} == {
        found.rule: found.advice for found in one.findings if found.worthwhile
    }
    assert "Launch 32 blocks" in " ".join(step.advice for step in one.plan.steps)  # there are 32 tiles


def test_a_third_buffer_is_tried_where_the_counters_show_good_overlap():
    two, three = (
        aicprof.analyze(aicprof.run("gelu", {"n": 1 << 19, "tile": 2048, "buffers": count}, data=False))
        for count in (2, 3)
    )
    evidence = next(found.evidence for found in two.findings if found.rule == "double-buffering")
    assert f"With 3 buffers it gains {two.duration_us - three.duration_us:.2f} µs" in evidence


def test_padding_states_the_room_that_it_takes():
    advice = finding(aicprof.run("transpose", {"rows": 256, "cols": 256}), "bank-conflicts").advice
    two_tiles = 2 * 128 * 128 * 2
    assert f"takes {2 * 128 * 32:,} B more of UB, and {192 * 1024 - two_tiles:,} B are free" in advice


QUICK = [
    case
    for case in planted_flaws.cases()
    if case.kernel in ("1 Exp", "Matmul") or case.flaw == "bank conflicts"
    if case.flaw != "odd tiles"  # which cost under 5%, and so are not counted
]


@pytest.mark.parametrize("case", QUICK, ids=lambda case: case.flaw)
def test_a_planted_flaw_is_the_first_step(case):
    assert planted_flaws.first_rule(aicprof.analyze(case.flawed())) == case.rule
