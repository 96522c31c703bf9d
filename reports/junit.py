"""JUnit XML, in English. It is valid by the schemas of Ant and Jenkins."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from aicprof.analyzers.gates.judging import Outcome, Verdict
from aicprof.reports.escaping import printable


class TestCase(NamedTuple):
    """One that passed has no `ending`. `details` follow the message in the text of a failure or an error."""

    name: str
    ending: Literal["failure", "error", "skipped"] | None = None
    message: str = ""
    details: str = ""


def as_junit(verdicts: Sequence[Verdict]) -> bytes:
    """A test for each rule. One that cannot be judged ends the command, which then writes no file."""
    tests, found = [], []
    for verdict in verdicts:
        name = f"fail if {verdict.rule}"
        if isinstance(verdict, Outcome):
            tests.append(TestCase(name, "failure" if verdict.failed else None, verdict.message))
            found.append(f"{verdict.rule}: {verdict.message}")
        else:
            tests.append(TestCase(name, "skipped", verdict.reason))
    return junit_of(tests, "\n".join(found))


def junit_of(tests: Sequence[TestCase], printed: str) -> bytes:
    endings = Counter(test.ending for test in tests)
    attributes = {
        "name": "aicprof",
        "package": "aicprof",
        "id": "0",
        "tests": str(len(tests)),
        "failures": str(endings["failure"]),
        "errors": str(endings["error"]),
        "skipped": str(endings["skipped"]),
        "time": "0",
        "timestamp": datetime.now().isoformat(timespec="seconds"),
        "hostname": "localhost",
    }
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", attributes)
    ElementTree.SubElement(suite, "properties")
    for test in tests:
        case = ElementTree.SubElement(
            suite, "testcase", classname="aicprof", name=printable(test.name), time="0"
        )
        message = " ".join(map(printable, test.message.split("\n")))
        if test.ending == "skipped":
            ElementTree.SubElement(case, "skipped", message=message)
        elif test.ending:
            ending = ElementTree.SubElement(case, test.ending, message=message, type="gate")
            ending.text = _printable_lines(f"{test.message}\n\n{test.details}".strip())
    ElementTree.SubElement(suite, "system-out").text = _printable_lines(printed)
    ElementTree.SubElement(suite, "system-err")
    ElementTree.indent(root)
    content: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return content + b"\n"


def _printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))
