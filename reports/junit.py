"""Gate rules as JUnit XML, a test case each, which CI systems show natively."""

from collections.abc import Sequence
from xml.etree import ElementTree

from aicprof.analyzers.gates import Outcome
from aicprof.reports.escaping import printable


def as_junit(outcomes: Sequence[Outcome]) -> bytes:
    counts = {"tests": str(len(outcomes)), "failures": str(sum(each.failed for each in outcomes))}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", counts, name="aicprof")
    for outcome in outcomes:
        case = ElementTree.SubElement(
            suite, "testcase", classname="aicprof", name=printable(f"fail if {outcome.rule}")
        )
        if outcome.failed:
            ElementTree.SubElement(case, "failure", message=printable(outcome.message))
        ElementTree.SubElement(case, "system-out").text = printable(outcome.message)
    ElementTree.indent(root)
    content: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return content + b"\n"
