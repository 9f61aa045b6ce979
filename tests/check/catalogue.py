"""Makes docs/checks.md from the checks, their proofs and what is unchecked: `python -m tests.check.catalogue`."""

from itertools import groupby
from pathlib import Path

from mcpref.check import client_pages, pages
from mcpref.check.rules import CHECKS, CLIENT_CHECKS, HTTP, SITE, SSE, STDIO
from mcpref.wire.revisions import REVISIONS
from tests.check.clients.proofs import PROOFS as CLIENT_PROOFS
from tests.check.proofs import PROOFS
from tests.check.unchecked import UNCHECKED, UNCHECKED_OF_CLIENTS

PATH = Path(__file__).parents[2] / "docs" / "checks.md"
TRANSPORTS = {STDIO: "stdio", HTTP: "Streamable HTTP", SSE: "HTTP+SSE", HTTP + SSE: "HTTP"}
INTRODUCTION = f"""\
# Checks

`mcpref check` has {len(CHECKS)} checks of a server and [{len(CLIENT_CHECKS)} of a client](#checks-of-a-client). \
This page also lists
the requirements that it does not check, of [servers](#not-checked) and of [clients](#not-checked-in-a-client).
[Checking a server](checking.md) tells how to run the checks, and what the levels and impacts mean.
`mcpref check --list --format json` also has the fix for each.

Each id links to its section in the newest revision that has it. Each check of a server passes on the clean
[mock](mock.md) and is broken by the fault in its last column, which `mcpref mock --fault NAME` switches on. Those with
"yes" under Recordings also run in `mcpref check --recording FILE`; the others need a live server.

`python -m tests.check.catalogue` makes this page from the code.
"""
CLIENTS = """\
## Checks of a client

These run in `mcpref check --recording FILE`, on the traffic that [a tap](tap.md) or a client's own trace has recorded.
Each passes on the correct test client in `tests/check/clients/`, and is the only one that the faults in its last column
break.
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


def tables(checks, titles, heading, columns):
    """A table for each page of checks. `columns` maps the last headings to functions that give a check's cell."""
    for module, group in groupby(checks.values(), lambda check: check.run.__module__.rpartition(".")[2]):
        yield f"{heading} {titles[module]}\n"
        group = list(group)
        if extension := group[0].extension:
            yield f"These are about the extension `{extension}`, and are skipped for a server that lacks it.\n"
        yield f"| Check | Applies | Impact | Requirement | {' | '.join(columns)} |"
        yield "|---" * (4 + len(columns)) + "|"
        for check in group:
            name = f"[`{check.id}`]({check.spec_url(max(check.levels))})"
            cells = [name, applies(check), check.impact, check.requirement, *(cell(check) for cell in columns.values())]
            yield f"| {' | '.join(cells)} |"
        yield ""


def lists(unchecked):
    for reason, requirements in unchecked.items():
        yield from [f"### {reason}\n", *(f"- [{text}]({SITE}{place})" for text, place in requirements), ""]


def page():
    of_a_server = {
        "Recordings": lambda check: "yes" if check.on_recordings else "no",
        "Fault": lambda check: f"`{PROOFS[check.id].fault}`",
    }
    of_a_client = {"Fault": lambda check: ", ".join(f"`{fault}`" for fault in CLIENT_PROOFS[check.id])}
    lines = [INTRODUCTION, *tables(CHECKS, pages.PAGES, "##", of_a_server)]
    lines += [CLIENTS, *tables(CLIENT_CHECKS, client_pages.PAGES, "###", of_a_client)]
    lines += ["## Not checked\n", "Requirements of one kind are listed once, with a link to one of their sections.\n"]
    lines += [*lists(UNCHECKED), "## Not checked in a client\n", *lists(UNCHECKED_OF_CLIENTS)]
    return "\n".join(lines)


if __name__ == "__main__":
    PATH.write_text(page(), encoding="utf-8")
