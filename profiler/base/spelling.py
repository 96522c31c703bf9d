"""Messages that name a part of the kernel API, which Python and Ascend C spell differently."""


class Spelt(str):
    """Text for the author of a Python kernel. `cpp` is the same text for the author of a C++ kernel."""

    cpp: str

    def __new__(cls, python: str, cpp: str = "") -> "Spelt":
        text = super().__new__(cls, python)
        text.cpp = cpp
        return text


def in_cpp(text: object) -> str:
    return text.cpp if isinstance(text, Spelt) else str(text)


def worded(template: str, *values: object) -> Spelt:
    """`str.format`, in both languages."""
    return Spelt(template.format(*values), template.format(*map(in_cpp, values)))


def call_name(python: str) -> Spelt:
    return Spelt(python, python.title().replace("_", ""))


def field_name(python: str) -> Spelt:
    return Spelt(python, python[0] + call_name(python).cpp[1:])


MARK_AS_MIXED = worded("mark the kernel {}", Spelt("@ac.kernel(mix=(1, 2))", "__mix__(1, 2)"))
