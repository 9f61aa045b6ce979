"""Findings, the verdict on them, and the baseline of those that are known.

Nothing in a finding is secret: it was masked when it was made. Its text may be hostile, so each format escapes it.
"""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..config.documents import read_document
from ..errors import ConfigError, Error
from ..wire.jsonrpc import member

VERSION = 1  # of the JSON report, and of the baseline
STATUSES = ("fail", "error", "warn", "pass", "skip")
CONNECT = "connect"  # the id of the finding that a server could not be checked at all
Key = tuple[str, str, str]  # server, revision and id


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


@dataclass(frozen=True)
class Report:
    """The findings of a run. With `strict`, warnings fail it. `stale` has the baseline's entries that now pass."""

    servers: tuple[CheckedServer, ...]
    findings: tuple[Finding, ...]
    strict: bool = False
    stale: tuple[Mapping[str, str], ...] = ()

    @property
    def failures(self) -> list[Finding]:
        """The findings that fail the run."""
        failing = STATUSES[: 3 if self.strict else 2]
        return [each for each in self.findings if each.status in failing and not each.known]

    @property
    def ok(self) -> bool:
        """Whether nothing failed, and something was checked on every server."""
        return bool(self.servers) and not self.failures and not _unchecked(self)

    @property
    def counts(self) -> dict[str, int]:
        """How many findings have each status."""
        counts = Counter(each.status for each in self.findings)
        return {status: counts[status] for status in STATUSES}

    def render(self, format: str = "text") -> str:
        """The report as "text", "json", "junit" or "html"."""
        from . import formats

        if format not in formats.FORMATS:
            raise ConfigError(f"the format must be one of {', '.join(formats.FORMATS)}, not {format!r}")
        return formats.FORMATS[format](self)

    def write_baseline(self, path: str | os.PathLike[str]) -> None:
        """Save the failures, errors and warnings as known.

        If a server could not be reached this raises, and leaves the file alone: what is known of it would be lost.
        """
        name = os.fspath(path)
        if any(each.id == CONNECT for each in self.findings):
            raise Error(f"{name}: was not written, since a server could not be checked")
        known = {_key(self, each): each.status for each in self.findings if _lasting(each)}
        entries = [dict(zip(("server", "revision", "id", "status"), (*key, known[key]))) for key in sorted(known)]
        lines = ",".join(f"\n    {json.dumps(entry)}" for entry in entries)
        target = Path(os.path.realpath(path))
        if target.exists() and not target.is_file():
            raise ConfigError(f"{name}: cannot be written: it is not a regular file")
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            draft.write_text(f'{{\n  "version": {VERSION},\n  "known": [{lines}\n  ]\n}}\n', encoding="utf-8")
            os.replace(draft, target)
        except OSError as error:
            with suppress(OSError):
                draft.unlink()
            raise ConfigError(f"{name}: cannot be written: {error.strerror}") from None


def tally(findings: Iterable[Finding]) -> str:
    """Their counts in words, such as "1 fail, 40 pass"."""
    counts = Counter(each.status for each in findings)
    return ", ".join(f"{counts[status]} {status}" for status in STATUSES if counts[status]) or "no check applies"


def verdict(report: Report) -> str:
    """The outcome in one line."""
    word = "Passed" if report.ok else "Failed"
    if not report.ok and not report.failures:
        word += ", since nothing was checked" + f" on {', '.join(_unchecked(report))}" * (len(report.servers) > 1)
    known = sum(each.known for each in report.findings)
    return f"{word}: {tally(report.findings)}" + f" ({known} in the baseline)" * bool(known)


def read_baseline(path: str | os.PathLike[str]) -> dict[Key, str]:
    """The status of each known finding. People edit the file, so it is read as leniently as a config file."""
    name, document = os.fspath(path), read_document(Path(path))[0]
    entries, version = member(document, "known", list), member(document, "version", object)
    if version is not None and version != VERSION:
        raise ConfigError(f"{name}: has the version {version!r}; this mcpref reads baselines of version {VERSION}")
    if entries is None or version is None:
        raise ConfigError(f"{name}: is not a baseline, which has `version` and `known`; use --write-baseline")
    known = {}
    for number, entry in enumerate(entries, 1):
        given = {"server": "", "status": "fail", **entry} if isinstance(entry, dict) else {}
        server, revision, id = (member(given, key, str) for key in ("server", "revision", "id"))
        if server is None or not revision or not id or given["status"] not in STATUSES[:3]:
            raise ConfigError(
                f"{name}: entry {number} needs an `id`, a `revision` and a `status` of fail, error or warn"
            )
        known[server, revision, id] = given["status"]
    return known


def against(report: Report, baseline: Mapping[Key, str]) -> Report:
    """The report with the baseline's findings marked. A known warning does not excuse a failure of the same check."""
    findings, stale = [], []
    for each in report.findings:
        keys = [key for key in (_key(report, each), (each.server, each.revision, each.id)) if key in baseline]
        was = baseline[keys[0]] if keys else None
        findings.append(replace(each, known=_lasting(each) and was is not None and each.status in (was, "warn")))
        if was and each.status == "pass":
            stale.append({"server": each.server, "revision": each.revision, "id": each.id})
    return replace(report, findings=tuple(findings), stale=tuple(stale))


def _unchecked(report: Report) -> list[str]:
    judged = {each.server for each in report.findings if each.status in ("pass", "warn", "fail")}
    return [server.name for server in report.servers if server.name not in judged]


def _lasting(finding: Finding) -> bool:
    return finding.status in STATUSES[:3] and finding.id != CONNECT


def _key(report: Report, finding: Finding) -> Key:
    """A lone server goes unnamed, so that its baseline outlives a change of port or path."""
    return (finding.server if len(report.servers) > 1 else "", finding.revision, finding.id)
