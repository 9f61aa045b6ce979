"""What a run found, and how that is summed up in words.

Nothing in a finding is secret: it was masked when it was made. Its text may be hostile, so each format escapes it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

PROBLEMS = ("fail", "error", "warn")
STATUSES = (*PROBLEMS, "pass", "skip")  # The worst comes first.
CONNECT = "connect"  # The id of the finding that a server could not be checked at all.

SERVER, CLIENT = "server", "client"  # The sides whose conduct is judged.

# What a broken requirement does to the server's users.
SECURITY = "security"  # It lets through or gives away what it should not.
BREAKS = "breaks"  # It stops ordinary clients, or a feature that they use.
MINOR = "minor"
IMPACTS = (SECURITY, BREAKS, MINOR)  # The worst comes first.

# How a server stands to revision 2026-07-28.
READY, BROKEN, NOT_OFFERED = "ready", "offered and broken", "not offered"
OFFERED = "offered"  # Too little was seen to say more.
NOT_CHECKED = "not checked"


@dataclass(frozen=True)
class Finding:
    """What one check found in one revision of one server.

    `status` is pass, fail, warn, skip or error. `level` is MUST, SHOULD, IMPLIED, ADVICE or CASE. `spec` is a link,
    `exchange` the wire as `{"direction", "text"}` lines, and `rerun` the command that repeats this check alone.
    `known` is true if a baseline has it. `impact` is security, breaks or minor, and `fix` says what to do about a
    problem. `side` is whose conduct was judged. `applies` is false for a skip about something that the server lacks.
    """

    id: str
    status: str
    level: str
    revision: str
    spec: str
    message: str
    requirement: str
    expected: str
    actual: str
    server: str
    exchange: tuple[Mapping[str, str], ...]
    rerun: str
    seconds: float
    known: bool = False
    impact: str = BREAKS
    fix: str = ""
    side: str = SERVER
    applies: bool = True


@dataclass(frozen=True)
class CheckedServer:
    """A server that was checked: what it is called here, what it calls itself, and the revisions that it speaks.

    `modern` is how it stands to 2026-07-28: "ready", "offered and broken", "not offered", "offered" if too little was
    seen to say, or "not checked". `tools_listed` is None if the tools were not listed. `advice` names an option with
    which more of them would be called. `clients` is what those in a recording call themselves.
    """

    name: str
    transport: str
    implementation: str
    speaks: tuple[str, ...]
    checked: tuple[str, ...]
    seconds: float
    modern: str = NOT_CHECKED
    tools_listed: int | None = None
    tools_called: int = 0
    tools_worked: int = 0
    advice: str = ""
    clients: tuple[str, ...] = ()


class ReportData(Protocol):
    """What the formats read of a Report. They cannot import that class, since its `render` imports them."""

    @property
    def servers(self) -> Sequence[CheckedServer]: ...
    @property
    def findings(self) -> Sequence[Finding]: ...
    @property
    def stale(self) -> Sequence[Mapping[str, str]]: ...
    @property
    def failures(self) -> Sequence[Finding]: ...
    @property
    def counts(self) -> Mapping[str, int]: ...
    @property
    def fail_on(self) -> str | None: ...
    @property
    def ok(self) -> bool: ...


def unchecked_servers(report: ReportData) -> list[str]:
    """The names of the servers on which no check came to a judgement."""
    judged = {each.server for each in report.findings if each.status in ("pass", "warn", "fail")}
    return [server.name for server in report.servers if server.name not in judged]


def tally(findings: Iterable[Finding]) -> str:
    """Their counts in words, such as "1 fail, 40 pass"."""
    counts = Counter(each.status for each in findings)
    return ", ".join(f"{counts[status]} {status}" for status in STATUSES if counts[status]) or "no check applies"


def verdict(report: ReportData) -> str:
    """The outcome in one line."""
    outcome = "Passed" if report.ok else "Failed"
    if not report.ok and not report.failures:
        outcome += ", since nothing was checked"
        if len(report.servers) > 1:
            outcome += f" on {', '.join(unchecked_servers(report))}"
    known = sum(each.known for each in report.findings)
    in_baseline = f" ({known} in the baseline)" if known else ""
    narrowed = f" (with --fail-on {report.fail_on})" if report.fail_on else ""
    return f"{outcome}: {tally(report.findings)}{in_baseline}{narrowed}"
