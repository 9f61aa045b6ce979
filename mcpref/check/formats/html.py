"""A report as one HTML page that loads nothing and runs nothing.

Everything that is not markup written here goes through `_escaped`, and the page's policy forbids scripts all the same.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from html import escape

from ...masking import printable
from ...version import __version__
from ..findings import PROBLEMS, STATUSES, CheckedServer, Finding, ReportData, tally, verdict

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
td.fail, td.error, td.warn { font-weight: 600; background: color-mix(in srgb, currentColor 12%, transparent) }
details { border-bottom: 1px solid var(--line) } summary { cursor: pointer; padding: .35rem 0 }
details details { border: 0 } details:target { background: var(--faint) }
summary b { display: inline-block; width: 3.4rem; font-size: 12px; text-transform: uppercase }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .2rem .8rem; margin: .2rem 0 .6rem 1rem }
dd { margin: 0 }
.send, .receive, .note { margin-bottom: 2px; border-left: 3px solid var(--dim); background: var(--faint) }
.send { border-color: #2f81f7 } .receive { border-color: var(--pass) }
.send::before { content: "\\2192  " } .receive::before { content: "\\2190  " }
"""
HEADINGS = {"fail": "Failures", "error": "Errors", "warn": "Warnings", "pass": "Passed", "skip": "Skipped"}


def as_html(report: ReportData) -> str:
    anchors = {id(each): f"f{number}" for number, each in enumerate(report.findings)}
    parts = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>mcpref check</title><style>{STYLE}</style></head><body><h1>MCP conformance</h1>",
        f'<p class="{"pass" if report.ok else "fail"}"><b>{_escaped(verdict(report))}</b></p>',
    ]
    for entry in report.stale:
        check_id, revision = _escaped(entry["id"]), _escaped(entry["revision"])
        parts.append(f"<p>Stale in the baseline: <code>{check_id}</code> passes in {revision}.</p>")
    for server in report.servers:
        parts += _server(server, [each for each in report.findings if each.server == server.name], anchors)
    return "\n".join([*parts, f'<p class="dim">mcpref {__version__}</p></body></html>\n'])


def _escaped(value: str) -> str:
    return escape(printable(value))


def _with_code_spans(requirement: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", _escaped(requirement))


def _server(server: CheckedServer, findings: list[Finding], anchors: dict[int, str]) -> Iterator[str]:
    facts = [server.implementation, server.transport, f"speaks {', '.join(server.speaks) or 'no known revision'}"]
    yield f'<h2>{_escaped(server.name)}</h2><p class="dim">{" &middot; ".join(map(_escaped, filter(None, facts)))}</p>'
    if server.checked:
        yield '<div class="matrix"><table><tr><th>Area</th>'
        yield "".join(f'<th scope="col">{_escaped(revision)}</th>' for revision in server.checked) + "</tr>"
        for area in sorted({each.id.partition(".")[0] for each in findings}):
            inside = [each for each in findings if each.id.startswith(f"{area}.")]
            cells = (
                _cell([each for each in inside if each.revision == revision], anchors) for revision in server.checked
            )
            yield f'<tr><th scope="row">{_escaped(area)}</th>{"".join(cells)}</tr>'
        yield "</table></div>"
    for status, heading in HEADINGS.items():
        if having := [each for each in findings if each.status == status]:
            yield f"<h3>{heading} ({len(having)})</h3>"
            yield from (_finding(each, anchors[id(each)]) for each in having)


def _cell(findings: list[Finding], anchors: dict[int, str]) -> str:
    if not findings:
        return '<td class="dim">&ndash;</td>'
    worst = min(findings, key=lambda each: STATUSES.index(each.status))
    return f'<td class="{worst.status}"><a href="#{anchors[id(worst)]}">{tally(findings)}</a></td>'


def _finding(finding: Finding, anchor: str) -> str:
    rows = {
        "Requirement": _with_code_spans(finding.requirement),
        "Expected": _escaped(finding.expected),
        "Reason" if finding.status == "skip" else "Actual": _escaped(finding.actual),
        "Specification": f'<a href="{_escaped(finding.spec)}" rel="noreferrer">{_escaped(finding.spec)}</a>',
        "Rerun": f"<code>{_escaped(finding.rerun)}</code>",
    }
    if finding.exchange:
        wire = "".join(f'<pre class="{line["direction"]}">{_escaped(line["text"])}</pre>' for line in finding.exchange)
        rows["Exchange"] = f'<details><summary style="padding: 0">show the wire</summary>{wire}</details>'
    facts = ", ".join(filter(None, [finding.level, finding.revision, "in the baseline" if finding.known else ""]))
    opened = " open" if finding.status in PROBLEMS and not finding.known else ""
    return (
        f'<details id="{anchor}"{opened}><summary><b class="{finding.status}">{finding.status}</b> '
        f'<code>{_escaped(finding.id)}</code> <span class="dim">{_escaped(facts)}</span></summary><dl>'
        + "".join(f"<dt>{name}</dt><dd>{value}</dd>" for name, value in rows.items() if value)
        + "</dl></details>"
    )
