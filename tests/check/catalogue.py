"""Makes docs/checks.md from the checks, their proofs and what is unchecked: `python -m tests.check.catalogue`."""

from itertools import groupby
from pathlib import Path

from mcpref.check.pages import PAGES
from mcpref.check.rules import CHECKS, HTTP, SITE, SSE, STDIO
from mcpref.wire.revisions import REVISIONS
from tests.check.proofs import PROOFS
from tests.check.unchecked import UNCHECKED

PATH = Path(__file__).parents[2] / "docs" / "checks.md"
TRANSPORTS = {STDIO: "stdio", HTTP: "Streamable HTTP", SSE: "HTTP+SSE", HTTP + SSE: "HTTP"}
INTRODUCTION = f"""\
# Checks

The {len(CHECKS)} checks of `mcpref check`, and then [the requirements that it does not check](#not-checked).
[Checking a server](checking.md) tells how to run them, and what the levels and impacts mean.
`mcpref check --list --format json` also has the fix for each.

Each id links to its section in the newest revision that has it. Each check passes on the clean [mock](mock.md) and is
broken by the fault in its last column, which `mcpref mock --fault NAME` switches on.

`python -m tests.check.catalogue` makes this page from the code.
"""


def applies(check):
    """Such as "SHOULD to 2025-11-25; MUST from 2026-07-28"."""
    spans = []
    for level, group in groupby(check.levels, check.levels.get):
        revisions = list(group)
        first, last = revisions[0], revisions[-1]
        limits = [f"from {first}"] * (first != REVISIONS[0]) + [f"to {last}"] * (last != REVISIONS[-1])
        spans.append(" ".join([level, *([f"in {first}"] if first == last else limits)]))
    return "; ".join([*spans, *([TRANSPORTS[check.over]] if check.over in TRANSPORTS else [])])


def page():
    lines = [INTRODUCTION]
    for module, checks in groupby(CHECKS.values(), lambda check: check.run.__module__.rpartition(".")[2]):
        lines += [
            f"## {PAGES[module]}\n",
            "| Check | Applies | Impact | Requirement | Fault |",
            "|---|---|---|---|---|",
        ]
        for check in checks:
            name = f"[`{check.id}`]({check.spec_url(max(check.levels))})"
            cells = [name, applies(check), check.impact, check.requirement, f"`{PROOFS[check.id].fault}`"]
            lines.append(f"| {' | '.join(cells)} |")
        lines.append("")
    lines += ["## Not checked\n", "Requirements of one kind are listed once, with a link to one of their sections.\n"]
    for reason, requirements in UNCHECKED.items():
        lines += [f"### {reason}\n", *(f"- [{text}]({SITE}{place})" for text, place in requirements), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PATH.write_text(page(), encoding="utf-8")
