"""A report as one HTML page that loads nothing and runs nothing.

Everything that is not markup written here goes through `_escaped`, and the page's policy forbids scripts all the same.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from html import escape

from ...masking import printable
from ...version import __version__
from ..findings import MINOR, PROBLEMS, STATUSES, CheckedServer, Finding, ReportData, tally, verdict
from . import summary
from .summary import Group

STYLE = """
:root { color-scheme: light dark; --line: #8884; --faint: #8881; --dim: #667;
  --fail: #c62828; --error: #8e24aa; --warn: #9a6700; --pass: #1a7f37; --skip: #667 }
@media (prefers-color-scheme: dark) {
  :root { --dim: #9aa; --fail: #ff7b72; --error: #d2a8ff; --warn: #e3b341; --pass: #56d364; --skip: #9aa } }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem;
  overflow-wrap: anywhere }
h1 { margin-bottom: 0 } h2 { margin: 2rem 0 0; font-size: 1.2rem } h3 { margin: 1.5rem 0 .4rem }
code, pre { font: 13px/1.45 ui-monospace, monospace } pre { margin: 0; padding: .3rem .6rem; white-space: pre-wrap }
.fail { color: var(--fail) } .error { color: var(--error) } .warn { color: var(--warn) }
.pass { color: var(--pass) } .skip, .dim, dt { color: var(--dim) }
.matrix { overflow-x: auto } table { border-collapse: collapse; width: 100%; overflow-wrap: normal }
th, td { padding: .2rem .7rem; border-bottom: 1px solid var(--line); text-align: left; white-space: nowrap }
td a { color: inherit; text-decoration: none } td a:hover { text-decoration: underline }
td.security { color: var(--fail) } td.breaks { color: var(--warn) } ul { margin: .3rem 0 .8rem }
td.security, td.breaks, td.fail, td.error, td.warn { font-weight: 600;
  background: color-mix(in srgb, currentColor 12%, transparent) }
details { border-bottom: 1px solid var(--line) } summary { cursor: pointer; padding: .35rem 0 }
dl details { border: 0 } details > details { margin-left: 1rem } details:target { background: var(--faint) }
summary b { display: inline-block; width: 3.4rem; font-size: 12px; text-transform: uppercase }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .2rem .8rem; margin: .2rem 0 .6rem 1rem }
dd { margin: 0; min-width: 0 } dd.actual { white-space: pre-wrap }
.servers th:first-child { white-space: normal }
.send, .receive, .note { margin-bottom: 2px; border-left: 3px solid var(--dim); background: var(--faint) }
.send { border-color: #2f81f7 } .receive { border-color: var(--pass) }
.send::before { content: "\\2192  " } .receive::before { content: "\\2190  " }
"""
Anchors = dict[int, str]  # By a finding's `id()`, the element that shows it.


def as_html(report: ReportData, verbose: bool) -> str:
    parts = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>mcpref check</title><style>{STYLE}</style></head><body><h1>MCP conformance</h1>",
        f'<p class="{"pass" if report.ok else "fail"}"><b>{_escaped(verdict(report))}</b></p>',
        *_servers_table(report),
    ]
    for entry in report.stale:
        check_id, revision = _escaped(entry["id"]), _escaped(entry["revision"])
        parts.append(f"<p>Stale in the baseline: <code>{check_id}</code> passes in {revision}.</p>")
    anchors: Anchors = {}
    for impact, groups in summary.problems_by_impact(report, with_known=True).items():
        parts.append(f"<h2>{summary.heading(impact, report)} ({len(groups)})</h2>")
        for group in groups:
            unfolded = (verbose or impact != MINOR) and not all(each.known for each in group.findings)
            parts.append(_group(group, anchors, name_servers=len(report.servers) > 1, unfolded=unfolded))
    for number, server in enumerate(report.servers):
        parts += _server(server, f"s{number}", summary.findings_of(server, report), anchors)
    return "\n".join([*parts, f'<p class="dim">mcpref {__version__}</p></body></html>\n'])


def _escaped(value: str) -> str:
    return escape(printable(value))


def _with_code_spans(requirement: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", _escaped(requirement))


def _servers_table(report: ReportData) -> Iterator[str]:
    yield '<div class="matrix"><table class="servers"><tr>'
    yield "".join(f'<th scope="col">{title}</th>' for title in summary.COLUMNS) + "</tr>"
    for number, server in enumerate(report.servers):
        name, outcome, security, breaks, *rest = map(_escaped, summary.row(server, report))
        cells = [(outcome, "pass" if summary.passed(server, report) else "fail")]
        cells += [
            (count, "dim" if count == "0" else style) for count, style in [(security, "security"), (breaks, "breaks")]
        ]
        cells += [(text, "") for text in rest]
        yield f'<tr><th scope="row"><a href="#s{number}">{name}</a></th>'
        yield "".join(f'<td class="{style}">{text}</td>' for text, style in cells) + "</tr>"
    yield "</table></div>"


def _server(server: CheckedServer, anchor: str, findings: list[Finding], anchors: Anchors) -> Iterator[str]:
    kinds = {
        "Passed": [each for each in findings if each.status == "pass"],
        "Not exercised": [each for each in findings if each.status == "skip" and each.applies],
        "Does not apply": [each for each in findings if not each.applies],
    }
    # These are made first, since the matrix links to them.
    sections = [
        f"<details><summary>{heading} ({len(having)})</summary>"
        + "".join(_group(group, anchors, name_servers=False, unfolded=False) for group in summary.groups(having))
        + "</details>"
        for heading, having in kinds.items()
        if having
    ]
    yield f'<h2 id="{anchor}">{_escaped(server.name)}</h2><p class="dim">{_escaped(summary.identity(server))}</p>'
    yield f"<ul>{''.join(f'<li>{_escaped(line)}</li>' for line in summary.coverage(server, findings))}</ul>"
    if server.checked:
        yield '<details><summary>By area and revision</summary><div class="matrix"><table><tr><th>Area</th>'
        yield "".join(f'<th scope="col">{_escaped(revision)}</th>' for revision in server.checked) + "</tr>"
        for area in sorted({each.id.partition(".")[0] for each in findings}):
            inside = [each for each in findings if each.id.startswith(f"{area}.")]
            cells = (
                _cell([each for each in inside if each.revision == revision], anchors) for revision in server.checked
            )
            yield f'<tr><th scope="row">{_escaped(area)}</th>{"".join(cells)}</tr>'
        yield "</table></div></details>"
    yield from sections


def _cell(findings: list[Finding], anchors: Anchors) -> str:
    if not findings:
        return '<td class="dim">&ndash;</td>'
    worst = min(findings, key=lambda each: STATUSES.index(each.status))
    return f'<td class="{worst.status}"><a href="#{anchors[id(worst)]}">{tally(findings)}</a></td>'


def _group(group: Group, anchors: Anchors, *, name_servers: bool, unfolded: bool) -> str:
    finding, anchor = group.newest, f"f{len(anchors)}"
    anchors.update((id(each), anchor) for each in group.findings)
    rows = [("Requirement", _with_code_spans(finding.requirement))]
    variants = group.variants_by_server  # Each server has a wire of its own to show.
    for variant in variants:
        if len(variants) > 1:
            rows.append(("In", f"<b>{_escaped(', '.join(variant.servers if name_servers else variant.facts))}</b>"))
        rows += _variant_rows(variant.newest)
    rows.append(("Specification", f'<a href="{_escaped(finding.spec)}" rel="noreferrer">{_escaped(finding.spec)}</a>'))
    if finding.status in PROBLEMS:
        rows.append(("Fix", _with_code_spans(finding.fix)))
    servers = _escaped(", ".join(group.servers)) if name_servers else ""
    known = [each.server for each in group.findings if each.known]
    facts = ", ".join(group.facts)
    if known:
        facts += ", in the baseline" + (f" for {', '.join(dict.fromkeys(known))}" if name_servers else "")
    return (
        f'<details id="{anchor}"{" open" if unfolded else ""}>'
        f'<summary><b class="{finding.status}">{finding.status}</b> '
        f'<code>{_escaped(finding.id)}</code> {servers} <span class="dim">{_escaped(facts)}</span></summary><dl>'
        + "".join(f'<dt>{name}</dt><dd class="{name.lower()}">{value}</dd>' for name, value in rows if value)
        + "</dl></details>"
    )


def _variant_rows(finding: Finding) -> Iterator[tuple[str, str]]:
    yield "Expected", _escaped(finding.expected)
    yield "Reason" if finding.status == "skip" else "Actual", _escaped(finding.actual)
    yield "Rerun", f"<code>{_escaped(finding.rerun)}</code>"
    if finding.exchange:
        wire = "".join(f'<pre class="{line["direction"]}">{_escaped(line["text"])}</pre>' for line in finding.exchange)
        yield "Exchange", f'<details><summary style="padding: 0">show the wire</summary>{wire}</details>'
