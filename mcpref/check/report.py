"""The report: every finding of a run, and whether the run passed.

- A run that checked nothing has not passed.
- A problem that the baseline knows of does not fail the run. A server that cannot be reached always does.
- `fail_on` never excuses an `error`: a crash or a hang hides whatever that check and the next would have found.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..errors import ConfigError, Error
from .baseline import Baseline, Key, save_baseline
from .findings import CONNECT, IMPACTS, MINOR, PROBLEMS, STATUSES, CheckedServer, Finding, unchecked_servers
from .formats import FORMATS


@dataclass(frozen=True)
class Report:
    """The findings of a run.

    With `strict`, warnings fail it. With `fail_on`, only findings of that impact or a worse one do, and errors. `stale`
    has the baseline's entries that now pass.
    """

    servers: tuple[CheckedServer, ...]
    findings: tuple[Finding, ...]
    strict: bool = False
    stale: tuple[Mapping[str, str], ...] = ()
    fail_on: str | None = None

    @property
    def failures(self) -> list[Finding]:
        """The findings that fail the run."""
        failing = PROBLEMS if self.strict else ("fail", "error")
        impacts = IMPACTS[: IMPACTS.index(self.fail_on or MINOR) + 1]
        new = [each for each in self.findings if each.status in failing and not each.known]
        return [each for each in new if each.impact in impacts or each.status == "error"]

    @property
    def ok(self) -> bool:
        """Whether nothing failed, and something was checked on every server."""
        return bool(self.servers) and not self.failures and not unchecked_servers(self)

    @property
    def counts(self) -> dict[str, int]:
        """How many findings have each status."""
        counts = Counter(each.status for each in self.findings)
        return {status: counts[status] for status in STATUSES}

    def render(self, format: str = "text", *, verbose: bool = False) -> str:
        """The report as "text", "json", "junit", "html" or "markdown". `verbose` unfolds the minor findings."""
        if format not in FORMATS:
            raise ConfigError(f"the format must be one of {', '.join(FORMATS)}, not {format!r}")
        return FORMATS[format](self, verbose)

    def write_baseline(self, path: str | os.PathLike[str]) -> None:
        """Save the failures, errors and warnings as known.

        If a server could not be reached this raises, and leaves the file alone: what is known of it would be lost.
        """
        if any(each.id == CONNECT for each in self.findings):
            raise Error(f"{os.fspath(path)}: was not written, since a server could not be checked")
        save_baseline(path, {_baseline_key(self, each): each.status for each in self.findings if _can_be_known(each)})


def apply_baseline(report: Report, baseline: Baseline) -> Report:
    """The report with its known findings marked, and with the entries that now pass as `stale`."""
    findings, stale = [], []
    for each in report.findings:
        # A baseline that was written for several servers also serves a run on one of them.
        named_key = (each.server, each.revision, each.id)
        known_status = baseline.get(_baseline_key(report, each)) or baseline.get(named_key)
        # A known failure excuses a warning of the same check, but not the other way round.
        excused = known_status is not None and each.status in (known_status, "warn")
        findings.append(replace(each, known=True) if excused and _can_be_known(each) else each)
        if known_status and each.status == "pass":
            stale.append({"server": each.server, "revision": each.revision, "id": each.id})
    return replace(report, findings=tuple(findings), stale=tuple(stale))


def _can_be_known(finding: Finding) -> bool:
    return finding.status in PROBLEMS and finding.id != CONNECT


def _baseline_key(report: Report, finding: Finding) -> Key:
    """A run on one server leaves its name out, so that the baseline survives a change of port or path."""
    server = finding.server if len(report.servers) > 1 else ""
    return server, finding.revision, finding.id
