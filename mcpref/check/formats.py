"""A report as text, JSON and JUnit XML. Each escapes the server's words in its own way."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import asdict
from xml.etree import ElementTree

from ..masking import printable
from ..version import __version__
from .html import as_html
from .report import STATUSES, VERSION, Finding, Report, tally, verdict

ARROWS = {"send": "->", "receive": "<-", "note": " *"}
STYLES = {"fail": "bold red", "error": "bold magenta", "warn": "bold yellow", "pass": "green", "skip": "dim"}
STALE = "in the baseline, but it passes"
Line = list[tuple[str, str]]  # pieces of text, each with a style for a terminal


def lines(report: Report, *, verbose: bool = False) -> Iterator[Line]:
    """Failures first, then a summary. With `verbose`, also each exchange, pass and skip."""
    for status in STATUSES if verbose else STATUSES[:3]:
        # The same finding in several revisions is shown once, with the newest one's details.
        groups: dict[tuple[object, ...], list[Finding]] = {}
        for each in report.findings:
            if each.status == status and (verbose or not each.known):
                groups.setdefault((each.server, each.id, each.level, each.message), []).append(each)
        for group in groups.values():
            each = group[-1]
            where = [each.server] * (len(report.servers) > 1) + [each.level, *(one.revision for one in group)]
            head = [
                (f"{status.upper():5} ", STYLES[status]),
                (each.id, "bold"),
                (f"  {', '.join(filter(None, where))}", "dim"),
            ]
            if status in STATUSES[3:]:
                yield [*head, (f": {one_line(each.actual)}" if each.actual else "", "")]
            else:
                yield head
                yield from ([("      " + line, "")] for line in details(each, wire=verbose).split("\n"))
                yield []
    if verbose:
        yield []
    for entry in report.stale:
        where = [entry["server"]] * (len(report.servers) > 1) + [entry["revision"]]
        yield [("STALE ", "bold cyan"), (entry["id"], "bold"), (f"  {one_line(', '.join(where))}: {STALE}", "")]
    for server in report.servers:
        facts = [
            server.implementation,
            server.transport,
            *(f"speaks {', '.join(server.speaks)}",) * bool(server.speaks),
        ]
        yield [(one_line(server.name), "bold"), (f": {one_line('; '.join(filter(None, facts)))}", "")]
        for revision in server.checked:
            found = (each for each in report.findings if (each.server, each.revision) == (server.name, revision))
            yield [(f"  {revision}  {tally(found)}", "")]
    yield [(verdict(report), "bold green" if report.ok else "bold red")]


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def details(finding: Finding, *, wire: bool) -> str:
    fields = {"expected": finding.expected, "actual": finding.actual, "spec": finding.spec, "rerun": finding.rerun}
    pairs = [(f"{name + ':':9} ", value) for name, value in fields.items() if value]
    pairs += [(f"{ARROWS[line['direction']]} ", line["text"]) for line in finding.exchange if wire]
    indented = (label + printable(text).replace("\n", "\n" + " " * len(label)) for label, text in pairs)
    return "\n".join([one_line(finding.requirement), *indented])


def as_text(report: Report) -> str:
    return "".join(printable("".join(text for text, _ in line)) + "\n" for line in lines(report))


def as_json(report: Report) -> str:
    document = {
        "version": VERSION,
        "mcpref": __version__,
        "ok": report.ok,
        "summary": report.counts,
        "servers": [asdict(each) for each in report.servers],
        "stale": report.stale,
        "results": [asdict(each) for each in report.findings],
    }
    return json.dumps(document, indent=2).replace("\x7f", "\\u007f") + "\n"


def as_junit(report: Report) -> str:
    def add(parent: ElementTree.Element, tag: str, text: str = "", **attributes: object) -> ElementTree.Element:
        def legal(value: object) -> str:
            return re.sub("[\ufffe\uffff]", "\ufffd", printable(str(value)))

        element = ElementTree.SubElement(parent, tag, {name: legal(value) for name, value in attributes.items()})
        element.text = legal(text) or None
        return element

    root = ElementTree.Element("testsuites", name="mcpref check")
    suites: dict[str, ElementTree.Element] = {}
    failing = {id(each) for each in report.failures}
    for each in report.findings:
        name = f"{each.server} {each.revision}".strip()
        if name not in suites:
            suites[name] = add(root, "testsuite", name=name)
        case = add(suites[name], "testcase", classname=name, name=each.id, time=each.seconds)
        if id(each) in failing:
            tag = "error" if each.status == "error" else "failure"
            add(case, tag, details(each, wire=True), message=each.message, type=each.level)
        elif each.status == "skip" or each.known:
            add(case, "skipped", message="in the baseline: " * each.known + each.message)
        elif each.status == "warn":
            add(case, "system-out", f"warning: {details(each, wire=True)}")
        elif {"server": each.server, "revision": each.revision, "id": each.id} in report.stale:
            add(case, "system-out", f"stale: {STALE}")
    if not report.ok and not failing:  # or a run that checked nothing would show as green
        suites[""] = add(root, "testsuite", name="mcpref check")
        add(add(suites[""], "testcase", classname="mcpref check", name="coverage"), "error", message=verdict(report))
    for element in (root, *suites.values()):
        for attribute, tag in {
            "tests": "testcase",
            "failures": "failure",
            "errors": "error",
            "skipped": "skipped",
        }.items():
            element.set(attribute, str(len(list(element.iter(tag)))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


FORMATS: dict[str, Callable[[Report], str]] = {"text": as_text, "json": as_json, "junit": as_junit, "html": as_html}
