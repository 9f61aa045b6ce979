"""A report as text. It is built as styled lines, which the command line colours and `as_text` leaves plain."""

from __future__ import annotations

from collections.abc import Iterator

from ...masking import printable
from ..findings import PROBLEMS, STATUSES, CheckedServer, Finding, ReportData, tally, verdict

ARROWS = {"send": "->", "receive": "<-", "note": " *"}
STYLES = {"fail": "bold red", "error": "bold magenta", "warn": "bold yellow", "pass": "green", "skip": "dim"}
STALE = "in the baseline, but it passes"
Line = list[tuple[str, str]]  # Pieces of text, each with its style on a terminal.


def as_text(report: ReportData) -> str:
    return "".join(printable("".join(text for text, _ in line)) + "\n" for line in lines(report))


def lines(report: ReportData, *, verbose: bool = False) -> Iterator[Line]:
    """Failures first, then a summary. With `verbose`, also each exchange, pass and skip."""
    several_servers = len(report.servers) > 1
    for status in STATUSES if verbose else PROBLEMS:
        same_across_revisions: dict[tuple[object, ...], list[Finding]] = {}
        for each in report.findings:
            if each.status == status and (verbose or not each.known):
                same_across_revisions.setdefault((each.server, each.id, each.level, each.message), []).append(each)
        for group in same_across_revisions.values():
            yield from _finding_lines(group, several_servers, verbose)
    if verbose:
        yield []
    for entry in report.stale:
        where = f"{entry['server']}, {entry['revision']}" if several_servers else entry["revision"]
        yield [("STALE ", "bold cyan"), (entry["id"], "bold"), (f"  {_one_line(where)}: {STALE}", "")]
    for server in report.servers:
        yield from _server_lines(server, report)
    yield [(verdict(report), "bold green" if report.ok else "bold red")]


def details(finding: Finding, *, with_exchange: bool) -> str:
    """The requirement, and under it what was expected, what happened and what to do next."""
    fields = {"expected": finding.expected, "actual": finding.actual, "spec": finding.spec, "rerun": finding.rerun}
    pairs = [(f"{name + ':':9} ", value) for name, value in fields.items() if value]
    if with_exchange:
        pairs += [(f"{ARROWS[line['direction']]} ", line["text"]) for line in finding.exchange]
    # Later lines are indented, so that a server's text cannot pass for another finding.
    indented = (label + printable(text).replace("\n", "\n" + " " * len(label)) for label, text in pairs)
    return "\n".join([_one_line(finding.requirement), *indented])


def _finding_lines(group: list[Finding], name_the_server: bool, verbose: bool) -> Iterator[Line]:
    """A finding that is the same in several revisions is shown once, with the newest one's details."""
    finding = group[-1]
    where = [finding.server if name_the_server else "", finding.level, *(each.revision for each in group)]
    heading = [
        (f"{finding.status.upper():5} ", STYLES[finding.status]),
        (finding.id, "bold"),
        (f"  {', '.join(filter(None, where))}", "dim"),
    ]
    if finding.status in PROBLEMS:
        yield heading
        for line in details(finding, with_exchange=verbose).split("\n"):
            yield [(f"      {line}", "")]
        yield []
    else:
        yield [*heading, (f": {_one_line(finding.actual)}" if finding.actual else "", "")]


def _server_lines(server: CheckedServer, report: ReportData) -> Iterator[Line]:
    speaks = f"speaks {', '.join(server.speaks)}" if server.speaks else ""
    facts = "; ".join(filter(None, [server.implementation, server.transport, speaks]))
    yield [(_one_line(server.name), "bold"), (f": {_one_line(facts)}", "")]
    for revision in server.checked:
        found = (each for each in report.findings if (each.server, each.revision) == (server.name, revision))
        yield [(f"  {revision}  {tally(found)}", "")]


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))
