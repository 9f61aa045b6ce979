"""Running the checks against one server.

- Options are validated as the client's are, before anything is started.
- Within a revision, the checks run by phase; rules.py says what each phase is for.
- Whatever a check raises is one finding, and the run goes on. That includes a thread that cannot start, which is an
  `error` and is never taken for the server's silence.
"""

from __future__ import annotations

import os
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..errors import ConfigError, NoThread
from ..masking import mask_command, mask_url
from ..trace import TraceOption, Tracer
from ..transports.target import ServerTarget
from ..wire import revisions
from ..wire.revisions import REVISIONS, SERVER_INFO
from .baseline import read_baseline
from .detection import Detector
from .exchange import Exchange
from .findings import CONNECT, CheckedServer, Finding
from .outcomes import MAX_EXCHANGES_SHOWN, Inconclusive, Outcome, Skipped, Violation, access_denied
from .plan import Plan
from .report import Report, apply_baseline
from .rerun import RerunCommand, connection_options
from .rules import CASE, DISRUPTIVE, HTTP, LEGACY, MODERN, MUST, ORDINARY, PASSIVE, SSE, STDIO, Check
from .sample import Hides
from .server_under_test import ServerUnderTest
from .settings import STARTUP_TIMEOUT, TIMEOUT, Settings
from .transcript import MAX_CHARACTERS, transcript
from .values import SECRETS, dig, masked

# This one is never run. It is what a server that cannot be checked at all is reported under.
CONNECT_CHECK = Check(
    id=CONNECT,
    requirement="The server can be reached, and speaks a revision that can be checked.",
    levels=dict.fromkeys(REVISIONS, MUST),
    over=STDIO + HTTP + SSE,
    spec="basic",
    phase=ORDINARY,
    run=lambda server: None,
)


class Runner:
    """One run against one server. The command line sets `rerun`, `on_progress` and `hides` before it calls `run`."""

    def __init__(
        self,
        address: str | Sequence[str],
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
        self._implementation = ""  # The server's own name and version.

        options = connection_options(transport, target.headers, target.env, timeout)
        if isinstance(target.address, str):
            shown = [mask_url(target.address)]
            self.rerun = RerunCommand(shown + options)
        else:
            shown = mask_command(target.address)
            self.rerun = RerunCommand(options, command=shown)
        self._name = name or shlex.join(shown)
        self.on_progress: Callable[[str], object] = lambda text: None
        self.hides: Hides = lambda tool: None

    def run(self) -> Report:
        started, token = time.monotonic(), SECRETS.set(self._tracer.secrets)
        findings: list[Finding] = []
        spoken: list[str] = []
        chosen: list[str] = []
        try:
            self.on_progress(f"{self._name}: finding its revisions")
            try:
                spoken, chosen = self._choose_revisions()
            except Inconclusive as outcome:
                findings += self._findings_without_connection(outcome)
            except NoThread as error:
                findings += self._findings_without_connection(_checker_failure(error))
            for revision in chosen:
                findings += self._check_revision(revision, self._plan.checks)
            implementation = masked(self._implementation)
        finally:
            SECRETS.reset(token)
        seconds = round(time.monotonic() - started, 3)
        transport = self._detector.transport
        server = CheckedServer(self._name, transport, implementation, tuple(spoken), tuple(chosen), seconds)
        return Report((server,), tuple(findings))

    def _choose_revisions(self) -> tuple[list[str], list[str]]:
        """The revisions that the server was found to speak, and those to check."""
        detector, pinned = self._detector, self._pinned_revision
        detector.find_transport()
        if pinned and detector.speaks(pinned):
            return [pinned], [pinned]
        spoken = detector.revisions()
        if pinned or not spoken:
            exchange = detector.initialize(LEGACY)
            actual = f"it speaks {', '.join(spoken)}" if spoken else f"initialize: {exchange.summary}"
            raise Inconclusive(actual, exchange, expected=pinned or "a known revision")
        if self._every_revision:
            return spoken, spoken
        legacy = [each for each in spoken if each in revisions.LEGACY]
        modern = [each for each in spoken if each in revisions.MODERN]
        return spoken, legacy[-1:] + modern[-1:]

    def _findings_without_connection(self, outcome: Inconclusive) -> list[Finding]:
        """There is one, unless the server wants a login. Then the way in which it asks for that is checked too."""
        revision = self._pinned_revision or MODERN
        findings = [self._finding(CONNECT_CHECK, revision, outcome, outcome.exchanges, 0)]
        if any(exchange.status in (401, 403) for exchange in outcome.exchanges):
            findings += self._check_revision(revision, [each for each in self._plan.checks if _is_about_auth(each)])
        return findings

    def _check_revision(self, revision: str, checks: list[Check]) -> list[Finding]:
        """The findings in the order of `checks`, which is not the order in which they run."""
        server = ServerUnderTest(self._detector, revision, self._plan.call_read_only, self.hides)
        checks = [each for each in checks if revision in each.levels and server.transport in each.over]
        in_order = sorted(checks, key=lambda each: each.phase)
        # The passive checks need the whole sample. It is collected before any check can have upset the server.
        collector = None
        if any(each.phase == PASSIVE for each in checks):
            collector = next(each for each in in_order if each.phase != ORDINARY)
        findings = {}
        try:
            for number, check in enumerate(in_order, 1):
                self.on_progress(f"{self._name}: {revision} [{number}/{len(checks)}] {check.id}")
                started = time.monotonic()
                outcome, evidence = _judge(server, check, collect_sample=check is collector)
                findings[check.id] = self._finding(check, revision, outcome, evidence, time.monotonic() - started)
        finally:
            server.disconnect()
        result = server.first_handshake.result if server.first_handshake else None
        info = dig(result, "serverInfo") or dig(result, "_meta", SERVER_INFO)
        if isinstance(info, dict):
            self._implementation = f"{info.get('name')} {info.get('version')}".strip()[:200]
        return [findings[each.id] for each in checks]

    def _finding(
        self, check: Check, revision: str, outcome: Outcome | None, evidence: Sequence[Exchange], seconds: float
    ) -> Finding:
        expected = masked(outcome.expected) if outcome else ""
        actual = masked(outcome.actual)[:MAX_CHARACTERS] if outcome else ""
        if check is CONNECT_CHECK:
            shown_revision, rerun_ids = self._pinned_revision or "", []
        else:
            # What a passive check saw may have been provoked by another check, which the rerun must then include.
            provokers = [exchange.check_id for exchange in evidence if exchange.check_id]
            shown_revision, rerun_ids = revision, list(dict.fromkeys([*provokers, check.id]))
        return Finding(
            id=check.id,
            status=_status(outcome, check.levels[revision]),
            level=check.levels[revision],
            revision=shown_revision,
            spec=check.spec_url(revision),
            message=f"expected {expected}; got: {actual}" if expected else actual or check.requirement,
            requirement=check.requirement,
            expected=expected,
            actual=actual,
            server=self._name,
            exchange=tuple(line for exchange in evidence for line in transcript(exchange)),
            rerun=self.rerun.for_checks(rerun_ids, shown_revision, self._plan),
            seconds=round(seconds, 3),
        )


def _judge(server: ServerUnderTest, check: Check, collect_sample: bool) -> tuple[Outcome | None, Sequence[Exchange]]:
    """Run a check. Returns its outcome, which is None for a pass, and the exchanges that its finding is to show."""
    server.check_id = check.id
    outcome = _run_check(server, check, collect_sample)
    if check.phase == DISRUPTIVE or server.connection_lost:
        server.disconnect()
    own = [each for each in server.exchanges() if each.check_id == check.id and transcript(each)]

    # A request that was refused for its credentials or its rate proves neither a pass nor a violation.
    if check.phase != PASSIVE and not _is_about_auth(check):
        judged = own if outcome is None else outcome.exchanges
        denied = [each for each in judged if each.denied]
        if denied and (outcome is None or isinstance(outcome, Violation)):
            outcome = access_denied(denied[0])
    if outcome and outcome.exchanges:
        return outcome, outcome.exchanges
    return outcome, own[:MAX_EXCHANGES_SHOWN]


def _run_check(server: ServerUnderTest, check: Check, collect_sample: bool) -> Outcome | None:
    try:
        if collect_sample:
            server.sample.collect_all()
            server.disconnect()  # This also takes in whatever the server sends as it shuts down.
        if check.phase == PASSIVE:
            server.handshake()  # If the server cannot be reached, the check must not pass for having seen nothing.
        elif check.phase != ORDINARY:
            server.disconnect()
        check.run(server)
    except Outcome as outcome:
        return outcome
    except ConfigError:
        raise
    except NoThread as error:
        server.disconnect()  # The handshake may be half done, which would make the next check blame the server.
        return _checker_failure(error)
    except Exception as error:  # A server can send anything, and the other checks are still worth running.
        return Inconclusive(f"the check itself broke on what the server sent: {error!r}")
    return None


def _checker_failure(error: NoThread) -> Inconclusive:
    return Inconclusive(f"the checker failed, not the server: {error.cause}")


def _is_about_auth(check: Check) -> bool:
    return check.id.startswith("auth.")


def _status(outcome: Outcome | None, level: str) -> str:
    if outcome is None:
        return "pass"
    if isinstance(outcome, Violation):
        return "fail" if level in (MUST, CASE) else "warn"
    return "skip" if isinstance(outcome, Skipped) else "error"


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
    )
    return Report((CheckedServer(name, "", "", (), (), 0.0),), (finding,))


def run(
    target: str | Sequence[str],
    *,
    name: str | None = None,
    transport: str = "auto",
    revision: str | None = None,
    call_read_only: bool = False,
    cases: str | os.PathLike[str] | None = None,
    only: Sequence[str] = (),
    skip: Sequence[str] = (),
    strict: bool = False,
    baseline: str | os.PathLike[str] | None = None,
    timeout: float = TIMEOUT,
    startup_timeout: float = STARTUP_TIMEOUT,
    env: Mapping[str, str] | None = None,
    cwd: str | None = None,
    headers: Mapping[str, str] | None = None,
    auth: Any = None,
    verify: bool | str = True,
    cert: str | tuple[str, str] | None = None,
    proxies: Mapping[str, str] | None = None,
    trace: TraceOption = None,
) -> Report:
    """Check a server, given as a URL or a command, and return the report.

    `revision` is a date or "all"; by default the newest of each era that the server speaks is checked. No tool is
    called unless `call_read_only` is set or `cases` names a case file. `only` and `skip` are patterns of check ids.
    With `strict`, warnings fail the report; with a `baseline` file, only new findings do. The other options are those
    of `Client`. Whatever the server does is a finding; only a wrong option or file raises, as ConfigError.
    """
    for option, path in {"cases": cases, "baseline": baseline}.items():
        if not isinstance(path, (str, os.PathLike, type(None))):
            raise ConfigError(f"{option} must be a path, not {type(path).__name__}")
    known = read_baseline(baseline) if baseline is not None else {}
    report = Runner(
        target,
        Plan(call_read_only, cases, only, skip),
        name=name,
        transport=transport,
        revision=revision,
        timeout=timeout,
        startup_timeout=startup_timeout,
        env=env,
        cwd=cwd,
        headers=headers,
        trace=trace,
        auth=auth,
        verify=verify,
        cert=cert,
        proxies=proxies,
    ).run()
    return apply_baseline(replace(report, strict=strict), known)
