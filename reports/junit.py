"""Gate rules as JUnit XML, a test case each, which CI systems show natively."""

from collections.abc import Sequence
from xml.etree import ElementTree

from aicprof.analyzers.gates.judging import Outcome, Verdict
from aicprof.reports.escaping import printable


def as_junit(verdicts: Sequence[Verdict]) -> bytes:
    judged = [each for each in verdicts if isinstance(each, Outcome)]
    counts = {
        "tests": str(len(verdicts)),
        "failures": str(sum(each.failed for each in judged)),
        "skipped": str(len(verdicts) - len(judged)),
    }
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", counts, name="aicprof")
    for each in verdicts:
        case = ElementTree.SubElement(
            suite, "testcase", classname="aicprof", name=printable(f"fail if {each.rule}")
        )
        if not isinstance(each, Outcome):
            ElementTree.SubElement(case, "skipped", message=printable(each.reason))
            continue
        if each.failed:
            ElementTree.SubElement(case, "failure", message=printable(each.message))
        ElementTree.SubElement(case, "system-out").text = printable(each.message)
    ElementTree.indent(root)
    content: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return content + b"\n"
