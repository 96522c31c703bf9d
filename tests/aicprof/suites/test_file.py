"""A suite's file gives its cases, or one message with the case and the key."""

import pytest

from aicprof.commands.suite_cases import prepared_suite
from aicprof.profiler.base.errors import InputError

CASE = '[[case]]\nname = "add"\nrun = ["add"]\n'


def prepared(folder, text):
    (folder / "suite.toml").write_text(text)
    return prepared_suite(folder / "suite.toml", no_config=True, outputs=[])[1]


def test_a_matrix_gives_a_case_for_each_combination_and_leaves_other_braces_alone(folder):
    cases = prepared(
        folder,
        f"""
        [[case]]
        name = "k-{{n}}-{{chip}}"
        run = ["{folder}/k.cpp", "--chip", "{{chip}}", "--arg", '{{"n": {{n}}}}', "--check", "${{A}}"]
        matrix = {{ n = [8, 16], chip = ["910b", "310b"] }}
        reference = "golden.py:k"
        budget-us = 5
        measured_us = {{ "k-16-910b" = 3.5 }}
        """,
    )
    assert [case.case.name for case in cases] == ["k-8-910b", "k-8-310b", "k-16-910b", "k-16-310b"]
    assert [case.case.measured_us for case in cases] == [None, None, 3.5, None]
    request = cases[-1].request
    assert (request.kernel, request.reference) == (("k.cpp",), "golden.py:k")
    assert [request.options[name] for name in ("chip", "arguments", "check")] == [
        "310b",
        ('{"n": 16}',),
        "${A}",
    ]
    assert cases[0].judging.own == ("duration_us>5",)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "has no [[case]]"),
        ("[[case]\n", "is not TOML"),
        ('fail_when = ["races=fail"]\n' + CASE, "`fail_when`: there is no such key. Did you mean `fail_if`"),
        ('fail-if = ["race=fail"]\n' + CASE, "`fail-if`: --fail-if 'race=fail': there is no rule race"),
        (
            CASE + "refrence = 'a.py:f'",
            "case add, `refrence`: there is no such key. Did you mean `reference`",
        ),
        (CASE + '[[case]]\nrun = ["add"]', "case 2, `name`: it is missing"),
        ('[[case]]\nname = "add"\nrun = "add"', "case add, `run`: Expected `array`"),
        (CASE + "budget_us = -1", "case add, `budget_us`: Expected `float` > 0"),
        (CASE + "budget_us = { sub = 1 }", "case add, `budget_us`: it names sub"),
        (CASE + CASE, "case add, `name`: two cases are named add"),
        (CASE + "matrix = { n = [1, 2] }", "case add, `matrix`: {n} stands nowhere"),
        (CASE + "matrix = { n = [] }", "case add, `matrix`: n is not a list"),
        (CASE.replace('"]', '", "-Dn={n}"]'), "case add, `run`: `matrix` has no n"),
        (
            CASE.replace('"]', '", "-Dn={n}"]') + "matrix = { n = [1, 2] }",
            "case add, `name`: it must hold {n}",
        ),
        (CASE.replace('"]', '", "--inptu", "x"]'), "case add, `run`: No such option"),
        (CASE.replace('"]', '", "--help"]'), "case add, `run`: No such option"),
        (CASE.replace('"]', '", "--html", "a.html"]'), "case add, `run`: --html is not for a case"),
        (CASE + 'ignore = ["rase"]', "case add, `ignore`: cannot ignore"),
    ],
)
def test_a_mistake_is_named_by_its_case_and_key(folder, text, complaint):
    with pytest.raises(InputError) as error:
        prepared(folder, text)
    assert complaint in error.value.text
