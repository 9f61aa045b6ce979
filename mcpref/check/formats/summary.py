"""What the formats for people have in common: the order of findings, their groups, and the words about each server."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..findings import (
    BREAKS,
    CLIENT,
    IMPACTS,
    MINOR,
    NOT_CHECKED,
    OFFERED,
    PROBLEMS,
    READY,
    SECURITY,
    STATUSES,
    CheckedServer,
    Finding,
    ReportData,
    unchecked_servers,
)

HEADINGS = {SECURITY: "Security", BREAKS: "Breaks ordinary clients", MINOR: "Minor"}
FOLDED_WIDTH = 100
COLUMNS = ("Server", "Verdict", *(impact.capitalize() for impact in IMPACTS), "2026-07-28", "Tools called")


class Group(NamedTuple):
    """What one check found, in any number of servers and revisions."""

    findings: list[Finding]

    @property
    def newest(self) -> Finding:
        """The one that stands for the rest."""
        return max(reversed(self.findings), key=lambda each: each.revision)

    @property
    def servers(self) -> list[str]:
        return list(dict.fromkeys(each.server for each in self.findings))

    @property
    def facts(self) -> list[str]:
        """Its levels, and then its revisions."""
        levels = dict.fromkeys(each.level for each in self.findings)
        return [*levels, *sorted({each.revision for each in self.findings} - {""})]

    @property
    def variants(self) -> list[Group]:
        """Its parts, in each of which the same thing happened."""
        return _group_by(self.findings, "expected", "actual")

    @property
    def variants_by_server(self) -> list[Group]:
        return _group_by(self.findings, "server", "expected", "actual")

    @property
    def in_brief(self) -> str:
        """What happened, cut to fit on the one line that a folded finding has."""
        text = " ".join(self.newest.actual.split())
        return text if len(text) <= FOLDED_WIDTH else f"{text[: FOLDED_WIDTH - 3]}..."


def _group_by(findings: Iterable[Finding], *fields: str) -> list[Group]:
    groups: dict[tuple[str, ...], list[Finding]] = {}
    for each in findings:
        groups.setdefault(tuple(getattr(each, name) for name in fields), []).append(each)
    return [Group(each) for each in groups.values()]


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """The problems by impact and then by status, and after them the rest as they were."""

    def rank(finding: Finding) -> tuple[int, int]:
        if finding.status not in PROBLEMS:
            return len(IMPACTS), 0
        return IMPACTS.index(finding.impact), STATUSES.index(finding.status)

    return sorted(findings, key=rank)


def groups(findings: Iterable[Finding]) -> list[Group]:
    return _group_by(findings, "id", "status", "impact", "fix")


def problems_by_impact(report: ReportData, *, with_known: bool) -> dict[str, list[Group]]:
    """The impacts that have problems, the worst first."""
    problems = [each for each in ranked(report.findings) if each.status in PROBLEMS and (with_known or not each.known)]
    found = {impact: groups(each for each in problems if each.impact == impact) for impact in IMPACTS}
    return {impact: each for impact, each in found.items() if each}


def heading(impact: str, report: ReportData) -> str:
    if impact == BREAKS and any(each.side == CLIENT for each in report.findings):
        return "Breaks ordinary clients or servers"
    return HEADINGS[impact]


def passed(server: CheckedServer, report: ReportData) -> bool:
    return all(each.server != server.name for each in report.failures) and server.name not in unchecked_servers(report)


def row(server: CheckedServer, report: ReportData) -> list[str]:
    """The cells under COLUMNS. A check is counted once, in however many revisions it found something."""
    new = [each for each in findings_of(server, report) if each.status in PROBLEMS and not each.known]
    counts = [str(len({each.id for each in new if each.impact == impact})) for impact in IMPACTS]
    called = "-" if server.tools_listed is None else f"{server.tools_called} of {server.tools_listed}"
    return [server.name, "passed" if passed(server, report) else "failed", *counts, server.modern, called]


def findings_of(server: CheckedServer, report: ReportData) -> list[Finding]:
    return [each for each in report.findings if each.server == server.name]


def identity(server: CheckedServer) -> str:
    speaks = f"speaks {', '.join(server.speaks)}" if server.speaks else ""
    clients = f"called by {', '.join(server.clients)}" if server.clients else ""
    return "; ".join(filter(None, [server.implementation, server.transport, speaks, clients]))


def coverage(server: CheckedServer, findings: Sequence[Finding]) -> list[str]:
    """How far the verdict on a server goes, as a few lines. None of their words are the server's."""
    lines = []
    if server.modern != NOT_CHECKED:
        untried = server.modern == READY and server.tools_listed and not server.tools_called
        caveat = ", but too little was seen to call it ready" if server.modern == OFFERED else ""
        lines.append(f"revision 2026-07-28: {server.modern}" + (", but no tool was called" if untried else caveat))
    if server.tools_listed:
        called = (
            f"{server.tools_called} of {server.tools_listed} {'tool' if server.tools_listed == 1 else 'tools'} called"
        )
        if server.tools_worked < server.tools_called:
            called += f", of which {server.tools_worked} worked"
        lines.append("; ".join(filter(None, [called, server.advice])))
    elif server.advice:
        lines.append(server.advice)
    if skipped := [each for each in findings if each.status == "skip"]:
        unexercised = [each for each in skipped if each.applies]
        counts = f"{len(skipped) - len(unexercised)} do not apply, {len(unexercised)} not exercised"
        lines.append(f"skipped checks: {counts}")
    return lines
