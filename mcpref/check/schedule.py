"""Running the checks of one revision: in which order, and on which connection.

- They run by phase; rules.py says what each is for.
- Over HTTP a connection costs nothing, so each probe gets its own. Over stdio it costs a start of the server, so the
  probes share a process for as long as it goes on serving.
- A probe may confuse a server that goes on serving. So what a later probe finds there is tried again on a new process.
- Whatever a check raises is its outcome, and the run goes on. That includes a thread that cannot start, which is never
  taken for the server's silence.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from ..errors import ConfigError, NoThread
from .exchange import Exchange
from .judgement import Judgement, broken_check
from .outcomes import MAX_EXCHANGES_SHOWN, Inconclusive, Outcome, Skipped, Violation, access_denied
from .rules import CLOSING, DECLARING, FINAL, FRESH, ORDINARY, PASSIVE, PROBE, Check
from .server_under_test import ServerUnderTest
from .transcript import transcript


class Schedule:
    def __init__(self, server: ServerUnderTest, checks: list[Check], on_progress: Callable[[str], object]) -> None:
        self._declaring = frozenset(each.id for each in checks if each.phase == DECLARING)
        if server.modern:
            checks = [replace(each, phase=ORDINARY) if each.phase == DECLARING else each for each in checks]
        self._server, self._checks, self._on_progress = server, checks, on_progress
        self._judgements: dict[str, Judgement] = {}
        self._needs_sample = any(each.phase == PASSIVE for each in checks)

    def run(self) -> dict[str, Judgement]:
        """The judgement of each check, by its id."""
        try:
            self._run_phase(ORDINARY)
            self._run_phase(PROBE)
            self._run_phase(CLOSING)
            self._server.disconnect()
            self._run_phase(FRESH)
            self._confirm()
            self._server.disconnect()  # This also takes in whatever the server sends as it shuts down.
            self._run_phase(PASSIVE)
            self._run_phase(DECLARING)
            self._run_phase(FINAL)
        finally:
            self._server.disconnect()
        return self._judgements

    def _run_phase(self, phase: int) -> None:
        for check in self._checks:
            if check.phase == phase:
                self._on_progress(f"[{len(self._judgements) + 1}/{len(self._checks)}] {check.id}")
                self._judgements[check.id] = self._judge(check)

    def _confirm(self) -> None:
        """Repeat the doubtful probes in the opposite order, so that no other probe has come before one both times."""
        probes = [each for phase in (PROBE, CLOSING) for each in reversed(self._checks) if each.phase == phase]
        doubtful = list(filter(self._is_doubtful, probes))
        self._server.forget()
        for check in doubtful:
            self._on_progress(f"confirming {check.id}")
            self._server.check_id = check.id
            self._server.forget_hangs()
            again = self._judge(check)
            could_not_try = isinstance(again.outcome, Skipped) and not again.outcome.exchanges
            if not could_not_try:
                self._judgements[check.id] = again

    def _is_doubtful(self, check: Check) -> bool:
        outcome = self._judgements[check.id].outcome
        for exchange in outcome.exchanges if outcome else ():
            on_connection = self._server.connection_of(exchange).exchanges
            earlier = on_connection[: on_connection.index(exchange)]
            if any(each.is_probe and each.check_id != exchange.check_id for each in earlier):
                return True
        return False

    def _judge(self, check: Check) -> Judgement:
        server, started = self._server, time.monotonic()
        server.check_id, server.probing = check.id, check.phase == PROBE
        before = set(server.exchanges())
        server.hidden_checks = self._declaring if check.phase == PASSIVE else frozenset()
        outcome = self._outcome_of(check)
        server.hidden_checks = frozenset()
        own = [each for each in server.exchanges() if each.check_id == check.id and each not in before]
        if not self._connection_is_reusable(check, outcome, own):
            server.disconnect()

        # A request that was refused for its credentials or its rate proves neither a pass nor a violation.
        if check.phase != PASSIVE and not check.is_about_auth:
            denied = [each for each in (own if outcome is None else outcome.exchanges) if each.denied]
            if denied and (outcome is None or isinstance(outcome, Violation)):
                outcome = access_denied(denied[0])
        evidence = outcome.exchanges if outcome else ()
        shown = evidence or list(islice(filter(transcript, own), MAX_EXCHANGES_SHOWN))
        return Judgement(outcome, shown, time.monotonic() - started)

    def _outcome_of(self, check: Check) -> Outcome | None:
        server = self._server
        try:
            if self._needs_sample and check.phase != ORDINARY:
                self._needs_sample = False
                server.sample.collect_all()  # It is collected before any check can have upset the server.
                if check.phase >= FRESH:
                    server.disconnect()
            if check.phase == PASSIVE:
                server.handshake()  # If the server cannot be reached, the check must not pass for having seen nothing.
            if self._gets_its_own_connection(check):
                server.disconnect()
            check.run(server)
        except Outcome as outcome:
            return outcome
        except ConfigError:
            raise
        except NoThread as error:
            server.disconnect()  # The handshake may be half done, which would make the next check blame the server.
            return checker_failure(error)
        except Exception as error:  # A server can send anything, and the other checks are still worth running.
            return broken_check(error)
        return None

    def _gets_its_own_connection(self, check: Check) -> bool:
        return check.phase == FINAL or (check.phase == PROBE and self._server.transport != "stdio")

    def _connection_is_reusable(self, check: Check, outcome: Outcome | None, own: list[Exchange]) -> bool:
        server = self._server
        if server.open_connection is None or server.connection_lost:
            return False
        if check.phase in (ORDINARY, PASSIVE, DECLARING):
            return True
        if check.phase == CLOSING or self._gets_its_own_connection(check) or isinstance(outcome, Inconclusive):
            return False
        if check.phase == FRESH or not own:
            return True
        with server.outside_any_check():
            return server.shows_service(server.wait_for_reply(server.send(server.new_request(server.noop_method))))


def checker_failure(error: NoThread) -> Inconclusive:
    fix = "Raise the limit on threads or processes, and run the check again."
    return Inconclusive(f"the checker failed, not the server: {error.cause}", fix=fix)
