"""Running the checks against one server, and making findings of their outcomes.

- Options are validated as the client's are, before anything is started.
- By default the newest revision of each era is checked. schedule.py runs the checks of one revision.
"""

from __future__ import annotations

import shlex
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from ..errors import ConfigError, NoThread
from ..masking import mask_command, mask_url
from ..trace import TraceOption, Tracer
from ..transports.target import ServerTarget, Target
from ..wire import revisions
from ..wire.revisions import REVISIONS, SERVER_INFO
from . import coverage
from .detection import Detector
from .findings import CONNECT, NOT_CHECKED, NOT_OFFERED, CheckedServer, Finding
from .judgement import CONNECT_CHECK, Judgement, finding_of
from .mistakes import why_no_revision
from .outcomes import Inconclusive
from .plan import Plan
from .report import Report
from .rerun import RerunCommand, connection_options
from .rules import LEGACY, MODERN, MUST, Check
from .schedule import Schedule, checker_failure
from .server_under_test import ServerUnderTest
from .settings import STARTUP_TIMEOUT, TIMEOUT, Settings
from .values import SECRETS, dig, masked


class Runner:
    """One run against one server. The command line sets `rerun` and `on_progress` before it calls `run`."""

    def __init__(
        self,
        address: Target,
        plan: Plan,
        *,
        name: str | None = None,
        transport: str = "auto",
        revision: str | None = None,
        timeout: float = TIMEOUT,
        startup_timeout: float = STARTUP_TIMEOUT,
        trace: TraceOption = None,
        **target_options: Any,
    ) -> None:
        if revision not in (None, "all", *REVISIONS):
            raise ConfigError(f"the revision must be one of {', '.join(REVISIONS)} or all, not {revision!r}")
        self._plan = plan
        self._every_revision = revision == "all"
        self._pinned_revision = None if self._every_revision else revision
        target = ServerTarget(address, transport=transport, protocol_version=self._pinned_revision, **target_options)
        self._tracer = Tracer(name or "check", trace, target.secrets())
        self._detector = Detector(Settings(target, self._tracer, timeout, startup_timeout), transport)
        self._runs: list[ServerUnderTest] = []  # One for each revision that was checked.

        options = connection_options(transport, target.headers, target.env, timeout)
        if isinstance(target.address, str):
            shown = [mask_url(target.address)]
            self.rerun = RerunCommand(shown + options)
        else:
            shown = mask_command(target.address)
            self.rerun = RerunCommand(options, command=shown)
        self._name = name or shlex.join(shown)
        self.on_progress: Callable[[str], object] = lambda text: None

    def run(self) -> Report:
        started, token = time.monotonic(), SECRETS.set(self._tracer.secrets)
        findings: list[Finding] = []
        spoken: list[str] = []
        try:
            self.on_progress("finding its revisions")
            try:
                for revision in self._revisions_to_check():
                    self._runs.append(ServerUnderTest(self._detector, revision, self._plan.permission))
                    findings += self._check_revision(self._runs[-1], self._plan.checks)
                spoken = [self._pinned_revision] if self._pinned_revision else self._detector.revisions()
            except Inconclusive as outcome:
                findings += self._findings_without_connection(outcome)
            except NoThread as error:
                findings += self._findings_without_connection(checker_failure(error))
            return Report((self._describe(spoken, findings, time.monotonic() - started),), tuple(findings))
        finally:
            self._detector.close()
            SECRETS.reset(token)

    def _revisions_to_check(self) -> Iterator[str]:
        """Each is found just before it is checked, so that the process which showed it can be used for the checks."""
        detector, pinned = self._detector, self._pinned_revision
        detector.find_transport()
        if detector.transport != "stdio" and not pinned:
            detector.revisions()  # A probe can bring an HTTP server down for good, and it could not be asked later.
        if pinned:
            yield from filter(detector.speaks, [pinned])
        elif self._every_revision:
            yield from filter(detector.speaks, REVISIONS)
        else:
            for era in (revisions.LEGACY, revisions.MODERN):
                yield from islice(filter(detector.speaks, reversed(era)), 1)
        if not self._runs:
            spoken, exchange = detector.revisions(), detector.initialize(LEGACY)
            exchange.mistake = exchange.mistake if spoken else why_no_revision(exchange)
            actual = f"it speaks {', '.join(spoken)}" if spoken else f"initialize: {exchange.summary}"
            fix = "Give --revision one that the server speaks, or leave it out." if spoken else ""
            raise Inconclusive(actual, exchange, expected=pinned or "a known revision", fix=fix)

    def _findings_without_connection(self, outcome: Inconclusive) -> list[Finding]:
        """There is one, unless the server wants a login. Then the way in which it asks for that is checked too."""
        revision = self._pinned_revision or MODERN
        findings = [self._finding(CONNECT_CHECK, revision, Judgement(outcome, outcome.exchanges, 0))]
        if any(exchange.status in (401, 403) for exchange in outcome.exchanges):
            server = ServerUnderTest(self._detector, revision, self._plan.permission)
            findings += self._check_revision(server, [each for each in self._plan.checks if each.is_about_auth])
        return findings

    def _check_revision(self, server: ServerUnderTest, checks: list[Check]) -> list[Finding]:
        """The findings in the order of `checks`, which is not the order in which they run."""
        checks = [each for each in checks if each.applies_to(server)]
        judgements = Schedule(server, checks, lambda text: self.on_progress(f"{server.revision} {text}")).run()
        return [self._finding(each, server.revision, judgements[each.id]) for each in checks]

    def _describe(self, spoken: list[str], findings: list[Finding], seconds: float) -> CheckedServer:
        implementation = ""
        for run in self._runs:
            result = run.first_handshake.result if run.first_handshake else None
            info = dig(result, "serverInfo") or dig(result, "_meta", SERVER_INFO)
            if isinstance(info, dict):
                implementation = masked(f"{info.get('name')} {info.get('version')}".strip())[:200]
        checked = tuple(run.revision for run in self._runs)
        was_asked = spoken and not self._pinned_revision
        modern = NOT_OFFERED if was_asked else NOT_CHECKED
        if MODERN in checked:
            modern = coverage.readiness(self._runs[-1], findings)
        transport = self._detector.transport
        server = CheckedServer(self._name, transport, implementation, tuple(spoken), checked, round(seconds, 3), modern)
        return coverage.with_tools(server, self._runs)

    def _finding(self, check: Check, revision: str, judgement: Judgement) -> Finding:
        if check is CONNECT_CHECK:
            shown_revision, rerun_ids = self._pinned_revision or "", []
        else:
            # What a passive check saw may have been provoked by another check, which the rerun must then include.
            provokers = [exchange.check_id for exchange in judgement.evidence if exchange.check_id]
            shown_revision, rerun_ids = revision, list(dict.fromkeys([*provokers, check.id]))
        rerun = self.rerun.for_checks(rerun_ids, shown_revision, self._plan)
        return replace(finding_of(check, revision, judgement, self._name, rerun), revision=shown_revision)


def config_error_report(name: str, error: ConfigError, server_words: list[str]) -> Report:
    """The report on a configured server whose entry cannot be used."""
    finding = Finding(
        id=CONNECT,
        status="error",
        level=MUST,
        revision="",
        spec=CONNECT_CHECK.spec_url(MODERN),
        message=error.cause,
        requirement=CONNECT_CHECK.requirement,
        expected="",
        actual=error.cause,
        server=name,
        exchange=(),
        rerun=shlex.join(["mcpref", "check", *server_words]),
        seconds=0.0,
        fix="Correct the server's entry in the config file.",
    )
    return Report((CheckedServer(name, "", "", (), (), 0.0),), (finding,))
