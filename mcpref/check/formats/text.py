"""A report as text. It is built as styled lines, which the command line colours and `as_text` leaves plain."""

from __future__ import annotations

from collections.abc import Iterator

from ...masking import printable
from ..findings import BREAKS, CLIENT, MINOR, SECURITY, CheckedServer, Finding, ReportData, tally, verdict
from . import summary
from .summary import Group

ARROWS = {"send": "->", "receive": "<-", "note": " *"}
STYLES = {"fail": "bold red", "error": "bold magenta", "warn": "bold yellow", "pass": "green", "skip": "dim"}
HEADING_STYLES = {SECURITY: "bold red", BREAKS: "bold", MINOR: "bold"}
STALE = "in the baseline, but it passes"
Line = list[tuple[str, str]]  # Pieces of text, each with its style on a terminal.


def as_text(report: ReportData, verbose: bool) -> str:
    return "".join(printable("".join(text for text, _ in line)) + "\n" for line in lines(report, verbose=verbose))


def lines(report: ReportData, *, verbose: bool = False) -> Iterator[Line]:
    """The problems by impact, then a summary. `verbose` unfolds minor ones, and adds the wire, passes and skips."""
    several_servers = len(report.servers) > 1
    for impact, groups in summary.problems_by_impact(report, with_known=verbose).items():
        folded = impact == MINOR and not verbose
        heading = (summary.heading(impact, report), HEADING_STYLES[impact])
        yield [heading, (" (-v shows each fix)" if folded else "", "dim")]
        for group in groups:
            yield [*_heading(group, several_servers), (f": {_one_line(group.in_brief)}" if folded else "", "")]
            if not folded:
                yield from ([(f"      {line}", "")] for line in _details(group, several_servers, verbose).split("\n"))
                yield []
        if folded:
            yield []
    if verbose:
        yield from _passes_and_skips(report, several_servers)
    for entry in report.stale:
        where = f"{entry['server']}, {entry['revision']}" if several_servers else entry["revision"]
        yield [("STALE ", "bold cyan"), (entry["id"], "bold"), (f"  {_one_line(where)}: {STALE}", "")]
    for server in report.servers:
        yield from _server_lines(server, report)
    if several_servers:
        yield from ([], *_table(report), [])
    yield [(verdict(report), "bold green" if report.ok else "bold red")]


def details(finding: Finding) -> str:
    """All that is known of one finding."""
    return _details(Group([finding]), name_servers=False, with_exchange=True)


def _details(group: Group, name_servers: bool, with_exchange: bool) -> str:
    """The requirement, and under it what was expected, what happened and what to do next."""
    pairs, variants = [], group.variants
    for variant in variants:
        finding = variant.newest
        where = variant.servers if name_servers else variant.facts
        pairs += [("in:", ", ".join(where) if len(variants) > 1 else "")]
        pairs += [("expected:", finding.expected), ("actual:", finding.actual)]
        pairs += [("spec:", finding.spec if variant is variants[-1] else ""), ("rerun:", finding.rerun)]
        pairs += [(ARROWS[line["direction"]], line["text"]) for line in finding.exchange if with_exchange]
    pairs.append(("fix:", group.newest.fix))
    labelled = [(f"{label:9} " if label.endswith(":") else f"{label} ", text) for label, text in pairs if text]
    # Later lines are indented, so that a server's text cannot pass for another finding.
    indented = (label + printable(text).replace("\n", "\n" + " " * len(label)) for label, text in labelled)
    return "\n".join([_one_line(group.newest.requirement), *indented])


def _heading(group: Group, name_servers: bool) -> Line:
    finding, where = group.newest, [*(group.servers if name_servers else ()), *group.facts]
    status = (f"{finding.status.upper():5} ", STYLES[finding.status])
    return [status, (finding.id, "bold"), (f"  {_one_line(', '.join(where))}", "dim")]


def _passes_and_skips(report: ReportData, name_servers: bool) -> Iterator[Line]:
    kinds = [("pass", True, ""), ("skip", True, ": not exercised: "), ("skip", False, ": does not apply: ")]
    for status, applies, label in kinds:
        for group in summary.groups(
            each for each in report.findings if (each.status, each.applies) == (status, applies)
        ):
            for variant in group.variants:
                yield [*_heading(variant, name_servers), (label + _one_line(variant.newest.actual), "")]
    yield []


def _server_lines(server: CheckedServer, report: ReportData) -> Iterator[Line]:
    findings = summary.findings_of(server, report)
    yield [(_one_line(server.name), "bold"), (f": {_one_line(summary.identity(server))}", "")]
    yield from ([(f"  {line}", "")] for line in summary.coverage(server, findings))
    has_client = any(each.side == CLIENT for each in findings)
    for revision in server.checked:
        inside = [each for each in findings if each.revision == revision]
        if not has_client:
            yield [(f"  {revision}  {tally(inside)}", "")]
        for side in dict.fromkeys(each.side for each in inside if has_client):
            yield [(f"  {revision}  {side}: {tally(each for each in inside if each.side == side)}", "")]


def _table(report: ReportData) -> Iterator[Line]:
    rows = [summary.COLUMNS, *([_one_line(cell) for cell in summary.row(each, report)] for each in report.servers)]
    widths = [max(map(len, column)) + 2 for column in zip(*rows)]
    styles = ["dim", *("green" if summary.passed(each, report) else "red" for each in report.servers)]
    for cells, style in zip(rows, styles):
        yield [("".join(map(str.ljust, cells, widths)).rstrip(), style)]


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))
