"""Edits keep the layout of the file."""

from pathlib import Path

import pytest

from aicprof.patches.lines.places import parsed
from tests.aicprof.patches.lines.rig import edited


def changed(name, text, line, how, *lines):
    file = parsed(Path(name), text)
    statements = file.on_line(line)
    return edited(
        text, file.remove(statements) if how == "remove" else getattr(file, how)(statements[0], lines)
    )


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("body", "line", "how", "expected"),
    [
        ("\tA(1,\n\t  2);  // why\n\tB();", 2, "remove", "\tB();"),
        ("\tif (x)\n\t\tA();\n\tB();", 2, "remove", "\tB();"),
        ("\tif (x) {\n\t\tA();\n\t}\n\tB();", 2, "remove", "\tB();"),
        ("\tif (Next())\n\t\tA();\n\tB();", 2, "remove", "\tif (Next())\n\t\t{}\n\tB();"),
        ("\tif (x) A();\n\telse B();", 1, "remove", "\tif (x) {}\n\telse B();"),
        ("\tA(); B();\n\tC();", 1, "remove", "\tC();"),
        ("\tif (x)\n\t\tA();\n\tB();", 2, "before", "\tif (x) {\n\t\tN();\n\t\tM();\n\t\tA();\n\t}\n\tB();"),
        ("\tif (x) A();", 1, "after", "\tif (x) { A(); N(); M(); }"),
        ("\twhile (x)\n\t\tA();  // why", 2, "replace", "\twhile (x) {\n\t\tN();\n\t\tM();  // why\n\t}"),
        ('\tA({1, 2},\n\t  "};");  // why', 2, "after", '\tA({1, 2},\n\t  "};");  // why\n\tN();\n\tM();'),
        (
            "#pragma unroll\n\tfor (;;) {\n\t}",
            2,
            "before",
            "\tN();\n\tM();\n#pragma unroll\n\tfor (;;) {\n\t}",
        ),
        ("\t/* A(); */\n#define X \\\n A();\n\tB();", 4, "remove", "\t/* A(); */\n#define X \\\n A();"),
    ],
)
def test_cpp(body, line, how, expected, newline):
    before, after = (f"void f() {{\n{code}\n}}\n".replace("\n", newline) for code in (body, expected))
    assert changed("k.cpp", before, line + 1, how, "N();", "M();") == after


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("body", "line", "how", "expected"),
    [
        ("  a(1,\n    2)  # why\n  b()", 2, "remove", "  b()"),
        ("  for i in x:\n    a()", 2, "remove", "  for i in x:\n    pass"),
        ("  if x:\n    a()\n  b()", 2, "remove", "  b()"),
        ("  if x:\n    b()\n  elif y:\n    a()", 4, "remove", "  if x:\n    b()"),
        (
            "  if x:\n    b()\n  else:\n    if y:\n      a()",
            5,
            "remove",
            "  if x:\n    b()\n  else:\n    pass",
        ),
        ("  if '块': a()", 1, "before", "  if '块': n(); m(); a()"),
        ("  a()  # why", 1, "after", "  a()  # why\n  n()\n  m()"),
    ],
)
def test_python(body, line, how, expected, newline):
    before, after = (f"def f():\n{code}\n".replace("\n", newline) for code in (body, expected))
    assert changed("k.py", before, line + 1, how, "n()", "m()") == after


def test_a_python_file_gets_the_names_that_it_has_not_imported():
    text = "from aicprof.ascendc import add\ndef f():\n    add()\n"
    assert changed("k.py", text, 3, "before", "pipe_barrier(PIPE_V)").startswith(
        "from aicprof.ascendc import add, PIPE_V, pipe_barrier\n"
    )
