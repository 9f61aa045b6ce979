"""Steps as one HTML page that loads nothing.

- All that is not markup written here goes through `_escaped`.
- A browser takes too long over 100,000 elements that can open. So a long recording is cut into parts, each of which is
  inert text until it is opened. The page's policy allows the script that does this, by its hash, and no other.
"""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Iterator, Sequence
from html import escape

from .. import layout
from ..check.recorded import Remark
from ..masking import printable
from ..version import __version__
from .selection import is_problem
from .step import SERVER, Places, Step, relation

_PART = 500  # Steps.
_STYLE = """
:root { color-scheme: light dark; --line: #8884; --faint: #8881; --dim: #667;
  --fail: #c62828; --warn: #9a6700; --send: #0b5fcc; --receive: #1a7f37; --login: #8e24aa; --side: 11rem }
@media (prefers-color-scheme: dark) { :root { --dim: #9aa;
  --fail: #ff7b72; --warn: #e3b341; --send: #79b8ff; --receive: #56d364; --login: #d2a8ff } }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem;
  overflow-wrap: anywhere }
h1 { margin-bottom: 0; font-size: 1.6rem } h2 { margin: 1.5rem 0 0; font-size: 1.2rem }
code, pre { font: 13px/1.45 ui-monospace, monospace } pre { margin: .4rem 0; white-space: pre-wrap }
.fail, .error { color: var(--fail) } .warn { color: var(--warn) } .dim, time, small { color: var(--dim) }
li { margin: .3rem 0 } summary { cursor: pointer }
nav { position: sticky; top: 0; z-index: 1; display: flex; justify-content: space-between; background: Canvas;
  padding: .4rem calc(var(--side) - 2.5rem); border-bottom: 1px solid var(--line) }
nav b { width: 5rem; text-align: center }
.part > summary { padding: .4rem 0; border-bottom: 1px solid var(--line) }
[id] { scroll-margin-top: 3rem }
[id] > summary { display: grid; grid-template-columns: var(--side) minmax(0, 1fr) var(--side); align-items: end }
[id] > summary::-webkit-details-marker { display: none }
[id] > summary:hover, [id]:target > summary, [id][open] > summary { background: var(--faint) }
time, small { font-size: 12px; padding: 0 .5rem .1rem } time { text-align: right; font-variant-numeric: tabular-nums }
summary > span { position: relative; align-self: stretch; display: grid; align-content: end; padding: .2rem .8rem .5rem;
  text-align: center; border: solid #888; border-width: 0 2px }
summary i { font-size: 12px; font-style: normal }
.send > summary > span { color: var(--send) } .receive > summary > span { color: var(--receive) }
.minor > summary > span { color: var(--dim); font-size: 13px } .note > summary > span { padding-bottom: .2rem }
.login > summary > span { color: var(--login) } .failed > summary > span { color: var(--fail) }
:is(.send, .receive) > summary > span::before { content: ""; position: absolute; inset: auto 0 .35rem;
  border-bottom: 1.5px solid }
:is(.send, .receive) > summary > span::after { content: ""; position: absolute; bottom: calc(.35rem - 4px);
  border: 5px solid transparent }
.send > summary > span::after { right: -5px; border-left: 9px solid }
.receive > summary > span::after { left: -5px; border-right: 9px solid }
.minor > summary > span::before { border-bottom: 1px dashed }
[id] > div { margin-bottom: .5rem; padding: .3rem 1rem; background: var(--faint) } div > p { margin: .4rem 0 }
@media (max-width: 44rem) { :root { --side: 3.4rem } body { padding: 0 .4rem } time { padding: 0 .2rem .1rem }
  [id] > summary { grid-template-columns: var(--side) minmax(0, 1fr) 5.5rem } nav { padding: .4rem 3rem .4rem .9rem }
  [id] > div { padding: .3rem .5rem } }
"""
_SCRIPT = """
const parts = [...document.querySelectorAll(".part")];
function fill(part) {
  const inert = part.querySelector("script");
  if (inert) inert.outerHTML = inert.textContent;
}
function goToStep() {
  const number = /^#s(\\d+)$/.exec(location.hash)?.[1];
  const part = parts.filter(each => +each.dataset.first <= +number).pop();
  if (!part) return;
  fill(part);
  part.open = true;
  const step = document.getElementById("s" + number);
  if (step) { step.open = true; step.scrollIntoView(); }
}
for (const part of parts) part.addEventListener("toggle", () => fill(part));
addEventListener("hashchange", goToStep);
goToStep();
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
_SCRIPT_POLICY = f"; script-src 'sha256-{base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()}'"


def page(shown: Sequence[Step], steps: Sequence[Step], title: str, tally: str) -> Iterator[str]:
    """The page in pieces. `shown` are those of all the `steps` that it is to have."""
    places, is_long = Places(steps), len(shown) > _PART
    of_all = f" of {len(steps):,}" if len(shown) < len(steps) else ""
    yield "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}{_SCRIPT_POLICY * is_long}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            '<meta name="referrer" content="no-referrer">',
            f"<title>{_escaped(title)}</title><style>{_STYLE}</style></head><body><h1>{_escaped(title)}</h1>",
            f'<p class="dim">{len(shown):,}{of_all} steps. Each opens to its message and what that means.</p>',
            f"<p>{_escaped(tally)}</p>",
            *_findings(shown),
            "<main><nav><b>client</b><b>server</b></nav>",
        ]
    )
    for first in range(0, len(shown), _PART):
        part = shown[first : first + _PART]
        rows = "\n".join(_row(step, steps, places) for step in part)
        yield _part(part, rows, is_open=first == 0) if is_long else rows
    if is_long:
        yield f"<noscript>The later parts open only if scripts are allowed.</noscript><script>{_SCRIPT}</script>"
    yield f'</main><p class="dim">mcpref {__version__}</p></body></html>'


def _part(steps: Sequence[Step], rows: str, *, is_open: bool) -> str:
    heading = f"#{steps[0].number} to #{steps[-1].number} <small>from {steps[0].time:.1f} s</small>"
    if problems := sum(is_problem(step, is_over=True) for step in steps):
        heading += f' <b class="fail">{problems} with a problem</b>'
    # Nothing in the rows can end this element early, since every "<" from the recording is escaped.
    inside = rows if is_open else f'<script type="text/html">{rows}</script>'
    attributes = f'class="part" data-first="{steps[0].number}"{" open" * is_open}'
    return f"<details {attributes}><summary>{heading}</summary>{inside}</details>"


def _escaped(text: str) -> str:
    """For an element's text. No attribute holds any text from the recording."""
    return escape(printable(text), quote=False)


def _findings(shown: Sequence[Step]) -> Iterator[str]:
    """Each kind of finding once, with its fix. The steps link to it."""
    found: dict[str, list[tuple[Step, Remark]]] = {}
    for step in shown:
        for remark in step.findings:
            found.setdefault(remark.id, []).append((step, remark))
    if not found:
        return
    yield "<h2>Findings</h2><ul>"
    for check_id, places in found.items():
        step, remark = places[0]
        times = f"{len(places):,} times, first " if len(places) > 1 else ""
        fixes = "<br>".join(map(_escaped, dict.fromkeys(each.fix for _, each in places)))
        yield (
            f'<li id="{check_id}"><b class="{remark.status}">{remark.status}</b> <code>{check_id}</code>'
            f' by the {remark.side}, {times}in <a href="#s{step.number}">#{step.number}</a>.<br>'
            + re.sub(r"`([^`]+)`", r"<code>\1</code>", fixes)
            + f' <a href="{escape(remark.spec)}">Specification</a></li>'
        )
    yield "</ul>"


def _row(step: Step, steps: Sequence[Step], places: Places) -> str:
    classes = [step.direction or "note"]
    classes += [] if step.is_message else ["minor"]
    classes += [] if step.peer == SERVER else ["login"]
    classes += ["failed"] if step.failed or any(remark.status != "warn" for remark in step.findings) else []
    is_long = len(step.title) > 200
    label = _escaped(step.title[:197] + "..." if is_long else step.title)
    label = f"<i>stderr</i>{label}" if step.kind == "stderr" else label
    inside = f"<pre>{_escaped(step.title)}</pre>" if is_long else ""
    inside += f"<p>{_escaped(step.sentence)}</p>" if step.sentence else ""
    for remark in step.findings:
        check_id = remark.id
        label += f'<i class="{remark.status}">{remark.status}: {check_id}</i>'
        inside += f'<p class="{remark.status}"><a href="#{check_id}">{check_id}</a>: {_escaped(remark.text)}</p>'
    if step.detail is not None or step.is_message:
        inside += f"<pre>{_escaped(_bytes(step))}</pre>"
    if step.spec:
        inside += f'<p><a href="{step.spec}">{step.spec}</a></p>'
    aside = "<br>".join(_escaped(text) for text in (places.of(step), relation(step, steps)) if text)
    return (
        f'<details id="s{step.number}" class="{" ".join(classes)}"><summary><time>#{step.number} {step.time:.3f}</time>'
        f"<span>{label}</span>{aside and f'<small>{aside}</small>'}</summary>"
        f"{inside and f'<div>{inside}</div>'}</details>"
    )


def _bytes(step: Step) -> str:
    """All of what was on the wire."""
    if isinstance(step.detail, str) and not step.is_message:
        return step.detail
    if step.kind == "http" and isinstance(step.detail, dict):
        return "\n".join([f"{name}: {value}" for name, value in step.detail.items()])
    try:
        return "\n".join(layout.lines(step.detail, 110))
    except RecursionError:
        return "(nested too deeply to show)"
