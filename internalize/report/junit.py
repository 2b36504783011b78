"""JUnit XML: a suite for each image, and a test case for each name that the host needs."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..base.names import printable
from ..results import Report
from . import wording


def render(report: Report) -> str:
    root = Element("testsuites", name="internalize")
    suites: dict[str, Element] = {}
    cases: dict[tuple[str, str], Element] = {}

    def case(origin: str, arch: str, name: str) -> Element:
        title = printable(f"{origin} ({arch})" if arch else origin)
        if title not in suites:
            suites[title] = SubElement(root, "testsuite", name=title)
        if (title, name) not in cases:
            cases[title, name] = SubElement(suites[title], "testcase", name=printable(name), classname=title)
        return cases[title, name]

    for image in report.images:
        for need in image.needs or ():
            if need.resolvable:
                case(image.origin, image.arch, need.symbol)
    for finding, reason, _ in report.accepted:
        SubElement(
            case(finding.origin, finding.arch, finding.symbol),
            "skipped",
            message=printable(reason or "accepted by the baseline"),
        )
    for finding in report.findings:
        element = case(finding.origin, finding.arch, finding.symbol)
        if finding.location:
            element.set("file", printable(wording.relative(finding.location.file)))
            element.attrib |= {"line": str(finding.location.line)} if finding.location.line else {}
        if report.fails(finding):
            child = SubElement(element, "failure", type=finding.rule, message=printable(wording.title(finding)))
        else:
            child = SubElement(element, "system-out")
        child.text = wording.plain_message(finding)
    for problem in report.problems:
        SubElement(case("could not check", "", problem.origin or "inputs"), "error", message=printable(problem.message))
    if remarks := [*wording.remarks(report), *map(wording.stale_message, report.stale)]:
        SubElement(case("notes", "", "notes"), "system-out").text = "\n".join(map(printable, remarks))
    for element in (*suites.values(), root):
        element.set("tests", str(len(element.findall(".//testcase"))))
        for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            element.set(attribute, str(len(element.findall(f".//testcase[{tag}]"))))
    indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root, encoding="unicode") + "\n"
