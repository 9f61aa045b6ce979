"""A report as JUnit XML: a suite for each server and revision, and a test case for each finding.

The XML shows a failure exactly when the report is not `ok`, so that a CI system agrees with the exit code.
"""

from __future__ import annotations

import re
from xml.etree import ElementTree

from ...masking import printable
from ..findings import PROBLEMS, ReportData, verdict
from .text import STALE, details

# Each attribute of a suite, and the tag that it counts.
TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def as_junit(report: ReportData, verbose: bool) -> str:
    root = ElementTree.Element("testsuites", name="mcpref check")
    suites: dict[str, ElementTree.Element] = {}
    failing = {id(each) for each in report.failures}
    for each in report.findings:
        name = f"{each.server} {each.revision}".strip()
        if name not in suites:
            suites[name] = _add(root, "testsuite", name=name)
        case = _add(suites[name], "testcase", classname=name, name=each.id, time=each.seconds)
        if id(each) in failing:
            tag = "error" if each.status == "error" else "failure"
            _add(case, tag, details(each), message=each.message, type=each.level)
        elif each.status == "skip" or each.known:
            _add(case, "skipped", message=f"in the baseline: {each.message}" if each.known else each.message)
        elif each.status in PROBLEMS:
            _add(case, "system-out", f"warning: {details(each)}")
        elif {"server": each.server, "revision": each.revision, "id": each.id} in report.stale:
            _add(case, "system-out", f"stale: {STALE}")
    if not report.ok and not failing:  # Without this, a run that checked nothing would show as green.
        suites[""] = _add(root, "testsuite", name="mcpref check")
        _add(_add(suites[""], "testcase", classname="mcpref check", name="coverage"), "error", message=verdict(report))
    for element in (root, *suites.values()):
        for attribute, tag in TOTALS.items():
            element.set(attribute, str(len(list(element.iter(tag)))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _add(parent: ElementTree.Element, tag: str, text: str = "", **attributes: object) -> ElementTree.Element:
    element = ElementTree.SubElement(parent, tag, {name: _valid_xml(value) for name, value in attributes.items()})
    element.text = _valid_xml(text) or None
    return element


def _valid_xml(value: object) -> str:
    """XML cannot hold control characters, U+FFFE or U+FFFF, even escaped."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(str(value)))
