"""A report as Markdown, for a pull request or a CI job's summary.

Whatever may hold a server's words goes in a code span, where it cannot become a link, an image, a mention or HTML.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ...markdown import code
from ..findings import MINOR, ReportData, tally, unchecked_servers
from . import summary
from .summary import Group
from .text import STALE


def as_markdown(report: ReportData, verbose: bool) -> str:
    outcome = "passed" if report.ok else "failed"
    lines = [f"## MCP conformance: {outcome}", "", _tally(report), ""]
    lines += [_row(summary.COLUMNS), _row("---" for _ in summary.COLUMNS)]
    for server in report.servers:
        name, *cells = summary.row(server, report)
        lines.append(_row([code(name), *cells]))
    for impact, groups in summary.problems_by_impact(report, with_known=verbose).items():
        lines += ["", f"### {summary.heading(impact, report)}", ""]
        for group in groups:
            lines += _group(group, len(report.servers) > 1, folded=impact == MINOR and not verbose)
    lines += ["", "### Coverage", ""]
    for server in report.servers:
        lines.append(f"- {code(server.name)}: {code(summary.identity(server) or 'not reached')}")
        lines += [f"  - {line}" for line in summary.coverage(server, summary.findings_of(server, report))]
    for entry in report.stale:
        lines.append(f"- Stale: {code(entry['id'])} on {code(entry['server'])}, {entry['revision']}, is {STALE}")
    return "\n".join(lines) + "\n"


def _tally(report: ReportData) -> str:
    sentences = [f"{tally(report.findings).capitalize()}."]
    if known := sum(each.known for each in report.findings):
        sentences.append(f"In the baseline: {known}.")
    if report.fail_on:
        sentences.append(f"Judged with `--fail-on {report.fail_on}`.")
    if unchecked := unchecked_servers(report):
        sentences.append(f"Nothing was checked on {_names(unchecked)}.")
    return " ".join(sentences)


def _group(group: Group, name_servers: bool, *, folded: bool) -> Iterator[str]:
    finding = group.newest
    on = f" on {_names(group.servers)}" if name_servers else ""
    heading = f"- **{finding.status}** [{code(finding.id)}]({finding.spec}){on} ({', '.join(group.facts)})"
    if folded:
        yield f"{heading}: {code(group.in_brief)}"
        return
    # A case's requirement has its name, which is the user's text. The others are our own Markdown.
    yield f"{heading}: {code(finding.requirement) if finding.level == 'CASE' else finding.requirement}"
    for variant in group.variants:
        where = _names(variant.servers) if name_servers else ", ".join(variant.facts)
        got = f"Got in {where}" if len(group.variants) > 1 else "Got"
        expected = f", not {code(variant.newest.expected)}" if variant.newest.expected else ""
        yield f"  - {got}: {code(variant.newest.actual)}{expected}"
        yield f"  - Rerun: {code(variant.newest.rerun)}"
    yield f"  - **Fix:** {finding.fix}"


def _names(servers: Iterable[str]) -> str:
    return ", ".join(map(code, servers))


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
