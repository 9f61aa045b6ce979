"""The supervisor: the one thread that connects, notices a loss, and connects again.

Callers only ask it for the current dialect. So however many threads find a server gone, one process is started.
"""

from __future__ import annotations

import copy
import os
import random
import threading
import time
from typing import TYPE_CHECKING

from ..errors import AuthRequired, Error, NotConnected, RemoteError, SessionExpired, Timeout, TransportError
from ..protocol.dialect import Dialect
from ..protocol.negotiate import Dialer
from ..system.deadline import Deadline
from ..system.process import GRACE
from ..trace import Tracer, log
from .options import Options

if TYPE_CHECKING:
    from .link import ServerLink

_STABLE = 5.0  # seconds online after which a loss counts as new, not as one more of a series
_PATIENCE = 5.0  # seconds for which a call waits while attempts to reconnect fail
_EAGER = 0.2  # the longest pause between attempts while a call waits


def _backoff(failures: int) -> float:
    return min(30, 0.1 * 2.0 ** min(failures - 1, 10)) * random.uniform(0.8, 1) if failures else 0


class Supervisor:
    def __init__(self, options: Options, tracer: Tracer, link: ServerLink) -> None:
        self._options, self._tracer, self._link = options, tracer, link
        self._asked_at = self._pinged_at = 0.0  # when the last keep-alive ping began, and ended
        self._busy_with: set[int] = set()  # the calls that were under way when the server fell silent
        self._pid = os.getpid()
        self._changed = threading.Condition()  # guards all that follows
        self._thread: threading.Thread | None = None
        self._running = self._closed = self._persistent = False
        self._failure: Error | None = None
        self._attempts = 0  # that have ended
        self._waiting = 0  # calls
        self.state = "offline"
        self.latest: Dialect | None = None  # kept after its loss, for what it knows of the server

    def connect(self, dialer: Dialer, keep_trying: bool) -> None:
        self.check()
        with self._changed:
            if not self._running:
                self._dialer, self._running, self._persistent = dialer, True, keep_trying
                self._thread = threading.Thread(
                    target=self._run, name=f"mcpref-supervisor-{self._tracer.server}", daemon=True
                )
                self._thread.start()
            # The attempt has the startup timeout itself. The rest is for cleaning up after it.
            self._await(Deadline(self._options.startup_timeout + 4 * GRACE), patience=0)

    def dialect(self, deadline: Deadline) -> Dialect:
        """The dialect of the live connection, waiting for one if the supervisor is at work."""
        self.check()
        dialect = self.latest
        if dialect is not None and dialect.connection.lost is None:
            return dialect
        with self._changed:
            return self._await(deadline, patience=_PATIENCE if self._options.retry else 0)

    def wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    @property
    def forked(self) -> bool:
        return os.getpid() != self._pid

    def close(self) -> None:
        with self._changed:
            self._closed, thread = True, self._thread
            self._changed.notify_all()
        if thread is not None:
            self._dialer.close(GRACE)
            thread.join(4 * GRACE)
        if self.latest is not None:
            self.latest.close()

    def check(self) -> None:
        if self.forked:  # no lock may be touched: a thread that did not survive the fork could hold it
            raise NotConnected("this client belongs to the parent of a fork; make a new one in this process")
        if self._closed:
            raise NotConnected("the client is closed")

    def _await(self, deadline: Deadline, patience: float) -> Dialect:
        seen, give_up, hurry = self._attempts, Deadline(patience), True
        while True:
            self.check()
            failure = self._failure
            if self.latest is not None and self.latest.connection.lost is None:
                return self.latest
            if self._attempts != seen and failure is not None:
                seen = self._attempts
                if give_up.expired or not self._running or not _may_pass(failure):
                    failure = copy.copy(failure)
                    if isinstance(failure, (TransportError, Timeout)):
                        failure.maybe_sent = False  # that was said of the opening, not of the caller's request
                    raise failure
            why = f": {failure.cause}" if failure else ""
            if not self._running:
                raise NotConnected(f"not connected{why}" if why else "not connected; call connect() first")
            if deadline.expired:
                raise Timeout(f"no connection within {deadline.seconds:g} s{why}")
            self._waiting += 1
            try:
                if hurry:  # the supervisor may be in a long pause
                    self._changed.notify_all()
                self._changed.wait(deadline.left())
            finally:
                self._waiting, hurry = self._waiting - 1, False

    def _run(self) -> None:
        failures = 0
        try:
            while True:
                dialect = self._attempt()
                if dialect is not None:
                    stable = Deadline(_STABLE)
                    self._tend(dialect)
                    failures = 0 if stable.expired else failures
                    self._lost(dialect)
                if self._closed or not self._running:
                    return
                self._pause(_backoff(failures))
                failures += 1
        except RuntimeError as error:  # no thread can be started, as when the interpreter is exiting
            self._publish("error", TransportError(str(error)), running=False)

    def _attempt(self) -> Dialect | None:
        deadline, dialect = Deadline(self._options.startup_timeout), None
        try:
            dialect = self._dialer.open(deadline)
            self._link.restore(dialect, deadline)
        except Exception as failure:
            error = self._as_error(failure)
            if dialect is not None:
                dialect.connection.lose(error)
                self._dialer.sweep()
            down = "offline" if self.latest is None or not self._persistent else "reconnecting"
            state = "auth_pending" if isinstance(error, AuthRequired) else down if _may_pass(error) else "error"
            self._publish(
                state, error, running=self._persistent and not isinstance(error, NotConnected), attempted=True
            )
            return None
        self._persistent = self._options.reconnect
        self._publish("online", None, running=True, attempted=True, dialect=dialect)
        return dialect

    def _tend(self, dialect: Dialect) -> None:
        """Keep a connection in order until it is lost. With nothing to do, this sleeps without waking."""
        connection, keep_alive = dialect.connection, self._options.keep_alive
        mends, mended_at = 0, 0.0
        while connection.lost is None:
            draining = self._dialer.sweep()
            with self._changed:
                due = {
                    "ping": max(connection.heard_at, self._pinged_at) + keep_alive if keep_alive else None,
                    "mend": mended_at + _backoff(mends) if self._link.missing(dialect) else None,
                    "sweep": time.monotonic() + 1 if draining else None,
                }
                at, job = min(((at, job) for job, at in due.items() if at is not None), default=(None, ""))
                if connection.lost is None and (at is None or at > time.monotonic()):
                    self._changed.wait(None if at is None else at - time.monotonic())
                    continue
            try:
                if job == "ping":
                    self._ping(dialect)
                elif job == "mend":
                    mends, mended_at = 1 if time.monotonic() > mended_at + 60 else mends + 1, time.monotonic()
                    self._tracer.note("a subscription is not open any more, so it is asked for again")
                    self._link.mend(dialect, Deadline(self._options.timeout))
            except Exception as error:
                connection.lose(self._as_error(error), pending_too=False)

    def _ping(self, dialect: Dialect) -> None:
        connection, asked_at = dialect.connection, time.monotonic()
        if connection.heard_at > self._asked_at:
            self._busy_with = connection.waiting()
        self._asked_at = asked_at
        try:
            dialect.ping(Deadline(min(self._options.timeout, max(1, self._options.keep_alive))))
        except Error as error:
            # A server with one thread answers no ping during a long call. That call has a deadline of its own.
            alive = self._busy_with & connection.waiting() or connection.heard_at > asked_at
            busy = isinstance(error, Timeout) and alive
            answered = isinstance(error, RemoteError) or getattr(error, "status", None) == 429
            if isinstance(error, (SessionExpired, AuthRequired)):
                connection.lose(error, pending_too=False)
            elif not busy and not answered:
                cause = f"the server failed a keep-alive ping: {error.cause}"
                connection.lose(TransportError(cause), pending_too=isinstance(error, Timeout))
        self._pinged_at = time.monotonic()

    def _as_error(self, error: Exception) -> Error:
        """Whatever goes wrong on this thread, those who wait for it must hear of it."""
        return error if isinstance(error, Error) else TransportError(self._tracer.secrets.excerpt(repr(error)))

    def _lost(self, dialect: Dialect) -> None:
        error = dialect.connection.lost
        assert error is not None
        again = not self._closed and (self._options.reconnect or isinstance(error, SessionExpired))
        state = "auth_pending" if isinstance(error, AuthRequired) else "reconnecting" if again else "offline"
        self._publish(state, error, running=again)
        if not self._closed:
            log.info("mcp[%s]: the connection is lost: %s", self._tracer.server, error.cause)
            self._tracer.note(f"the connection is lost: {error.cause}")
            self._dialer.sweep()

    def _pause(self, seconds: float) -> None:
        pause, eager = Deadline(seconds), Deadline(min(seconds, _EAGER))
        with self._changed:
            while not self._closed and not (wait := eager if self._waiting else pause).expired:
                self._changed.wait(wait.left())
        self._dialer.sweep()

    def _publish(
        self, state: str, error: Error | None, *, running: bool, attempted: bool = False, dialect: Dialect | None = None
    ) -> None:
        with self._changed:
            if self._closed:
                state, error, running = "offline", None, False
            self.state, self._failure, self._running = state, error, running
            self._attempts += attempted
            self.latest = dialect or self.latest
            self._link.on_state(state, error)
            self._changed.notify_all()


def _may_pass(error: Error) -> bool:
    """Whether a failure to connect is of the kind that goes away by itself."""
    return isinstance(error, (TransportError, Timeout)) and not isinstance(error, AuthRequired)
