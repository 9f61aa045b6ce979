"""Running the checks against one server.

- The phases run in order: plain questions on one connection; what may disturb the server, each on its own; the checks
  that only look at all that was said; and last, ending a session.
- Whatever a check raises is one finding, and the run goes on.
"""

from __future__ import annotations

import os
import shlex
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any

from ..errors import ConfigError
from ..masking import MASK, Secrets, mask_command, mask_headers, mask_url
from ..trace import TraceOption, Tracer
from ..wire import revisions
from ..wire.jsonrpc import Message
from ..wire.revisions import REVISIONS, SERVER_INFO
from . import pages  # noqa: F401 (it fills CHECKS)
from .cases import load_cases
from .links import Target
from .probe import Probe, barred
from .report import CONNECT, CheckedServer, Finding, Report, against, read_baseline
from .rules import (
    ASK,
    CASE,
    CHECKS,
    DISTURB,
    HTTP,
    MODERN,
    MUST,
    SSE,
    STDIO,
    WATCH,
    Broken,
    Check,
    Lost,
    Outcome,
    Skipped,
)
from .survey import Survey
from .tour import Tour
from .turn import SECRETS, Turn, dig, masked

TIMEOUT = 10.0
STARTUP_TIMEOUT = 60.0
TRANSPORTS = ("auto", "stdio", "streamable_http", "sse")
OPENS = Check(
    CONNECT,
    "The server can be reached, and speaks a revision that can be checked.",
    dict.fromkeys(REVISIONS, MUST),
    STDIO + HTTP + SSE,
    "basic",
    ASK,
    lambda server: None,
)


@dataclass
class Plan:
    """What to check. Making one reads the case file and tries the patterns, so that mistakes show before any I/O."""

    call_read_only: bool = False
    cases: str | os.PathLike[str] | None = None
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    checks: list[Check] = field(init=False)

    def __post_init__(self) -> None:
        everything = [*CHECKS.values(), *(load_cases(self.cases) if self.cases is not None else ())]
        only, skip = (_matching(everything, patterns) for patterns in (self.only, self.skip))
        self.checks = [each for each in everything if (not only or each.id in only) and each.id not in skip]


def _matching(checks: list[Check], patterns: Sequence[str]) -> set[str]:
    """The ids that any of the patterns match. The name of an area stands for all of its checks."""
    ids: set[str] = set()
    for pattern in (
        each.strip() for word in ([patterns] if isinstance(patterns, str) else patterns) for each in word.split(",")
    ):
        found = {each.id for each in checks if fnmatchcase(each.id, pattern) or each.id.startswith(f"{pattern}.")}
        if not found:
            raise ConfigError(f"no check matches {pattern!r}; see mcpref check --list")
        ids |= found
    return ids


def words_for(
    transport: str | None, headers: Mapping[str, str] | None, env: Mapping[str, str] | None, timeout: float | None
) -> list[str]:
    """The options of a command that reruns a check. A secret is left for the user to fill in."""
    options = [("--transport", transport)] if transport and transport != "auto" else []
    options += [("-H", ": ".join(each)) for each in mask_headers(headers or {}).items()]
    options += [
        ("--env", name if value == MASK else f"{name}={value}") for name, value in mask_headers(env or {}).items()
    ]
    options += [("--timeout", f"{timeout:g}")] if timeout and timeout != TIMEOUT else []
    return [word for option in options for word in option]


def unusable(name: str, error: ConfigError, words: list[str]) -> Report:
    """The report on a configured server whose entry cannot be used."""
    rerun = shlex.join(["mcpref", "check", *words])
    facts = (OPENS.link(MODERN), error.cause, OPENS.requirement, "", error.cause, name, (), rerun, 0.0)
    return Report((CheckedServer(name, "", "", (), (), 0.0),), (Finding(CONNECT, "error", MUST, "", *facts),))


class Run:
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
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        headers: Mapping[str, str] | None = None,
        trace: TraceOption = None,
        **web: Any,
    ) -> None:
        is_url = isinstance(address, str)
        if not address or (isinstance(address, str) and not address.lower().startswith(("http://", "https://"))):
            raise ConfigError("a target is an http(s) URL, or a command as a list of words")
        if transport not in TRANSPORTS or (transport != "auto" and is_url == (transport == "stdio")):
            raise ConfigError(f"the transport {transport!r} cannot reach a {'URL' if is_url else 'command'}")
        if revision not in (None, "all", *REVISIONS):
            raise ConfigError(f"the revision must be one of {', '.join(REVISIONS)} or all, not {revision!r}")
        if not (timeout > 0 and startup_timeout > 0):
            raise ConfigError("a timeout must be above zero")
        address = address if isinstance(address, str) else [os.fspath(word) for word in address]
        shown = [mask_url(address)] if isinstance(address, str) else mask_command(address)
        self.name = name or shlex.join(shown)
        self.plan, self.revision = plan, revision
        tracer = Tracer(name or "check", trace, Secrets.of(address, headers, env))
        self.target = Target(address, tracer, timeout, startup_timeout, env, cwd, headers or {}, web)
        self.survey = Survey(self.target, transport)
        # The words that name this server to `mcpref check`: those before the other options, and those after.
        self.words = shown * is_url + words_for(transport, headers, env, timeout)
        self.command = [] if is_url else ["--", *shown]
        self.on_progress: Callable[[str], object] = lambda text: None
        self.hides: Callable[[Message], object] = lambda tool: None  # tools that a config file keeps from being called
        self._implementation = ""

    def report(self) -> Report:
        began, token = time.monotonic(), SECRETS.set(self.target.tracer.secrets)
        findings: list[Finding] = []
        spoken: list[str] = []
        chosen: list[str] = []
        try:
            self.on_progress(f"{self.name}: finding its revisions")
            try:
                spoken, chosen = self._choose()
            except Lost as loss:
                findings += self._unreached(loss)
            for revision in chosen:
                findings += self._check(revision, self.plan.checks)
            implementation = masked(self._implementation)
        finally:
            SECRETS.reset(token)
        seconds = round(time.monotonic() - began, 3)
        server = CheckedServer(self.name, self.survey.transport, implementation, tuple(spoken), tuple(chosen), seconds)
        return Report((server,), tuple(findings))

    def _choose(self) -> tuple[list[str], list[str]]:
        """The revisions that the server was found to speak, and those to check."""
        self.survey.begin()
        if self.revision in REVISIONS and self.survey.speaks(self.revision):
            return [self.revision], [self.revision]
        spoken = self.survey.spoken()
        if not spoken or self.revision in REVISIONS:
            turn = self.survey.offer(revisions.LEGACY[-1])
            actual = f"it speaks {', '.join(spoken)}" if spoken else f"initialize: {turn.summary}"
            raise Lost(actual, turn, expected=self.revision if self.revision in REVISIONS else "a known revision")
        newest = [[each for each in spoken if each in era][-1:] for era in (revisions.LEGACY, revisions.MODERN)]
        return spoken, spoken if self.revision == "all" else [each for era in newest for each in era]

    def _unreached(self, loss: Lost) -> Iterator[Finding]:
        """The one finding on a server that cannot be opened. If it wants a login, its challenge is still checked."""
        revision = self.revision if self.revision in REVISIONS else MODERN
        assert revision
        yield self._finding(OPENS, revision, loss, loss.turns, 0)
        if any(turn.status in (401, 403) for turn in loss.turns):
            yield from self._check(revision, [each for each in self.plan.checks if each.id.startswith("auth.")])

    def _check(self, revision: str, checks: list[Check]) -> list[Finding]:
        server = Probe(self.target, self.survey.transport, revision)
        server.survey, server.tour = self.survey, Tour(server, self.plan.call_read_only, self.hides)
        checks = [each for each in checks if revision in each.levels and server.transport in each.over]
        findings = {}
        toured = all(each.phase != WATCH for each in checks)  # nobody would look
        try:
            for number, check in enumerate(sorted(checks, key=lambda each: each.phase), 1):
                self.on_progress(f"{self.name}: {revision} [{number}/{len(checks)}] {check.id}")
                server.during, began = check.id, time.monotonic()
                first = len(server.turns())
                outcome = None
                try:
                    if check.phase != ASK and not toured:
                        toured = True
                        server.tour.take()
                        server.disconnect()  # which takes in the last words
                    if check.phase == WATCH:
                        server.opened()
                    elif check.phase != ASK:
                        server.disconnect()
                    check.run(server)
                except Outcome as ended:
                    outcome = ended
                except ConfigError:
                    raise
                except Exception as error:  # a server can send anything, and the other checks are still worth running
                    outcome = Lost(f"the check itself broke on what the server sent: {error!r}")
                if check.phase == DISTURB or (server.connected and server.link.lost):
                    server.disconnect()
                own = [turn for turn in server.turns()[first:] if turn.during == check.id and turn.wire()]
                if check.phase != WATCH and not check.id.startswith("auth."):
                    judged = outcome.turns if isinstance(outcome, Broken) else () if outcome else own
                    outcome = next((barred(turn) for turn in judged if turn.barred), outcome)
                turns = outcome.turns if outcome and outcome.turns else own[:2]
                findings[check.id] = self._finding(check, revision, outcome, turns, time.monotonic() - began)
        finally:
            server.disconnect()
        result = server.opening.result if server.opening else None
        info = dig(result, "serverInfo") or dig(result, "_meta", SERVER_INFO)
        if isinstance(info, dict):
            self._implementation = f"{info.get('name')} {info.get('version')}".strip()[:200]
        return [findings[each.id] for each in checks]

    def _finding(
        self, check: Check, revision: str, outcome: Outcome | None, turns: Iterable[Turn], seconds: float
    ) -> Finding:
        level = check.levels[revision]
        broken = "fail" if level in (MUST, CASE) else "warn"
        status = {Broken: broken, Skipped: "skip", Lost: "error"}[type(outcome)] if outcome else "pass"
        expected, actual = (masked(outcome.expected), masked(outcome.actual)[:3000]) if outcome else ("", "")
        # What a watching check saw may have been brought about by another, which must then run too.
        ids = dict.fromkeys([*(turn.during for turn in turns if turn.during), check.id])
        shown = "" if check is OPENS and self.revision not in REVISIONS else revision
        options = ["--revision", shown] * bool(shown) + ["--only", ",".join(ids)] * (check is not OPENS)
        options += ["--call-read-only"] * self.plan.call_read_only
        if self.plan.cases is not None and any(each.startswith("case.") for each in ids):
            options += ["--cases", os.fspath(self.plan.cases)]
        return Finding(
            id=check.id,
            status=status,
            level=level,
            revision=shown,
            spec=check.link(revision),
            message=f"expected {expected}; got: {actual}" if expected else actual or check.requirement,
            requirement=check.requirement,
            expected=expected,
            actual=actual,
            server=self.name,
            exchange=tuple(line for turn in turns for line in turn.wire()),
            rerun=shlex.join(masked(["mcpref", "check", *self.words, *options, *self.command])),
            seconds=round(seconds, 3),
        )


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
    known = read_baseline(baseline) if baseline is not None else {}
    report = Run(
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
    ).report()
    return against(replace(report, strict=strict), known)
