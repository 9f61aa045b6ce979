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


@dataclass(frozen=True)
class Finding:
    """What one check found in one revision of one server.

    `status` is pass, fail, warn, skip or error. `level` is MUST, SHOULD, IMPLIED, ADVICE or CASE. `spec` is a link,
    `exchange` the wire as `{"direction", "text"}` lines, and `rerun` the command that repeats this check alone.
    `known` is true if a baseline has it.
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


@dataclass(frozen=True)
class CheckedServer:
    """A server that was checked: what it is called here, what it calls itself, and the revisions that it speaks."""

    name: str
    transport: str
    implementation: str
    speaks: tuple[str, ...]
    checked: tuple[str, ...]
    seconds: float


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
    return f"{outcome}: {tally(report.findings)}{in_baseline}"
