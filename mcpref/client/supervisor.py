"""The supervisor: the one thread that connects, notices a loss, and connects again.

Callers only ask it for the current dialect. So however many threads find a server gone, one process is started.

The thread publishes its status as one immutable value, and everyone waits in an inbox of their own. That leaves no
lock for `close` to take, which makes it safe in a signal handler and in a finalizer.
"""

from __future__ import annotations

import copy
import functools
import math
import os
import threading
from typing import Callable, NamedTuple

from ..errors import AuthRequired, Error, NotConnected, NoThread, SessionExpired, Timeout, TransportError, with_output
from ..protocol.dialect import Context, Dialect
from ..protocol.handlers import Handlers
from ..protocol.inbox import Inbox
from ..protocol.negotiate import Negotiator
from ..protocol.operation import Operation, internal_operation
from ..system.backoff import Backoff
from ..system.child import GRACE
from ..system.deadline import Deadline
from ..system.mailbox import Wakeup
from ..system.threads import join_all, start_thread
from ..trace import Tracer, log
from ..wire.jsonrpc import Message
from .cache_store import CacheStore
from .event_queue import EventQueue
from .events import Event, from_notification, from_state
from .keep_alive import KeepAlive
from .options import Options
from .refusals import Refusals
from .subscriptions import Subscriptions

# All in seconds.
_STABLE = 5.0  # After this long online, a loss counts as a new one, and the backoff starts afresh.
_CALL_WAITS = 5.0  # A call waits this long while attempts to reconnect fail, and then raises their cause.
_EAGER = 0.2  # The longest backoff while a call waits.
_RESTORE = 3.0  # Calls wait this long for subscriptions to be restored. The rest is done afterwards.
_LOOK_AGAIN = 1.0  # For the two things that wake nobody: a lost connection's last call ends, or a thread is free.


class Status(NamedTuple):
    state: str = "offline"
    failure: Error | None = None  # Why there is no connection.
    running: bool = False  # Whether the thread is connected, or will try to be.
    attempts: int = 0  # The attempts to connect that have ended.


class Supervisor:
    def __init__(
        self, options: Options, handlers: Handlers, tracer: Tracer, on_event: Callable[[Event], object] | None
    ) -> None:
        self._options, self._tracer = options, tracer
        self._events = EventQueue(tracer.server, on_event, options.limits) if on_event else None
        self._wakeup = Wakeup()  # The supervisor's thread waits on this.
        self._waiters: set[Inbox] = set()  # One for each call that waits for a connection.
        self._pausing: set[Inbox] = set()  # One for each call that waits for its next attempt or poll.
        self.cached = CacheStore(options.limits)
        self.subscriptions = Subscriptions(
            tracer, self._wakeup.wake, self.cached, watch_lists=on_event is not None, caches=options.cache
        )
        self.refusals = Refusals(options.reconnect)
        context = Context(
            handlers, tracer, options.limits, self._on_notification, self.subscriptions.recheck, self._wakeup.wake
        )
        target = options.target
        self._negotiator = Negotiator(options.make_transport, target.transports, target.protocol_version, context)
        self._pid = os.getpid()
        self._starting = threading.Lock()  # Only `connect` takes this, so that two calls start one thread.
        self._thread: threading.Thread | None = None
        self._closed = self._abandoned = False
        self.status = Status()
        self.latest: Dialect | None = None  # It is kept after its loss, for what it knows of the server.
        self.tool_changes = 0  # Counts the moments at which the server's tools may have changed.
        self.quotes_output = True  # Whether events and logs may quote the server's stderr.

    def connect(self, operation: Operation, keep_trying: bool) -> None:
        self.check_usable()
        with self._starting:
            attempts = self.status.attempts
            if not self.status.running:
                join_all([self._thread], 4 * GRACE)
                self.status = self.status._replace(running=True)
                run = functools.partial(self._run, keep_trying)
                try:
                    # Every connection is made in the context of `connect`, and keeps it for the client's own requests.
                    self._thread = start_thread(f"supervisor-{self._tracer.server}", run, operation.context)
                except NoThread as error:
                    self._publish("offline", error, running=False, attempted=True)
        try:
            # The attempt has the startup timeout itself. The rest is for cleaning up after it.
            operation.deadline = Deadline(self._options.startup_timeout + 4 * GRACE)
            self._await_connection(operation, attempts, keep_waiting_for=0)
        except Error:
            if self._events and not keep_trying:
                self._events.close()
            raise
        except BaseException:
            self.close()  # After Ctrl-C, the caller never gets a client to close.
            raise

    def dialect(self, operation: Operation) -> Dialect:
        """The dialect of the live connection. If the supervisor is at work on one, this waits for it."""
        self.check_usable()
        dialect = self.latest
        if dialect is not None and dialect.connection.lost is None:
            return dialect
        return self._await_connection(operation, self.status.attempts, _CALL_WAITS if self._options.retry else 0)

    def pause(self, operation: Operation, end: Deadline, until: Callable[[], object] = lambda: False) -> None:
        """Wait between two requests of an operation. Closing the client ends the wait, with NotConnected."""
        self._pausing.add(operation.inbox)
        try:
            operation.inbox.wait(end, lambda: self._closed or until())
        finally:
            self._pausing.discard(operation.inbox)
        self.check_usable()

    @property
    def state(self) -> str:
        return self.status.state if os.getpid() == self._pid else "offline"

    def check_usable(self) -> None:
        if os.getpid() != self._pid:
            raise NotConnected("this client belongs to the parent of a fork; make a new one in this process")
        if self._closed:
            raise NotConnected("the client is closed")

    def reason(self, failure: Error) -> str:
        """The cause of a failure, as events and logs may show it."""
        return with_output(failure) if self.quotes_output else failure.cause

    def close(self) -> None:
        if os.getpid() != self._pid:
            return  # The server is the parent's.
        self._closed = True
        self.cached.clear()
        self._wake_all()
        self._negotiator.close(GRACE)
        join_all([self._thread], 4 * GRACE)
        if self.latest is not None:
            self.latest.close()
        if self._events:
            self._events.close()

    def abandon(self) -> None:
        """The client has become garbage without being closed. This runs in a finalizer, so it only sets flags."""
        self._abandoned = True
        if self._events is None:  # Otherwise `on_event` may still want to hear from the connection, while that lasts.
            self._closed = True
        self._wakeup.wake()

    def _await_connection(self, operation: Operation, attempts_seen: int, keep_waiting_for: float) -> Dialect:
        """Wait for a connection. After `keep_waiting_for` seconds, the next failed attempt ends the wait."""
        inbox, deadline, give_up = operation.inbox, operation.deadline, Deadline(keep_waiting_for)

        def has_changed() -> bool:
            return self._closed or self.status is not status or self.latest is not dialect

        self._waiters.add(inbox)
        try:
            self._wakeup.wake()  # The supervisor may be in a long backoff.
            while True:
                self.check_usable()
                status, dialect = self.status, self.latest
                if dialect is not None and dialect.connection.lost is None:
                    return dialect
                if status.attempts != attempts_seen and status.failure is not None:
                    attempts_seen = status.attempts
                    if give_up.expired or not status.running or not _is_temporary(status.failure):
                        raise copy.copy(status.failure)
                if not status.running:
                    advice = "" if status.failure else "; call connect() first"
                    raise _because(NotConnected(f"not connected{advice}"), status.failure)
                if deadline.expired:
                    raise _because(Timeout(f"no connection within {deadline}"), status.failure)
                inbox.wait(deadline, until=has_changed)
        finally:
            self._waiters.discard(inbox)

    def _on_notification(self, message: Message) -> None:
        self.cached.on_notification(message)
        if message["method"] == "notifications/tools/list_changed":
            self.tool_changes += 1
        if self._events:
            self._events.put(from_notification(self._tracer.server, message))
            if not self._events.start_delivery():
                self._wakeup.wake()

    # All that follows runs on the supervisor's thread.

    def _run(self, keep_trying: bool) -> None:
        backoff = Backoff(first=0.1, longest=30)
        pause = 0.0  # The first retry comes at once.
        while True:
            outcome = self._attempt()
            if isinstance(outcome, Error):
                failure = outcome
                keep_trying &= self._options.reconnect or self.latest is None
            else:
                self._publish("online", None, running=True, attempted=True, dialect=outcome)
                stable = Deadline(_STABLE)
                failure = self._maintain(outcome)
                if stable.expired:
                    backoff.reset()
                    pause = 0.0
                # Renewing a session is part of the protocol, so it gets one attempt even with `reconnect=False`.
                keep_trying = self._options.reconnect or isinstance(failure, SessionExpired)
            if self._closed or self._abandoned or isinstance(failure, NotConnected):
                keep_trying = False
            attempted = isinstance(outcome, Error)
            state = self._state_after(failure, keep_trying, was_online=not attempted)
            self._publish(state, failure, running=keep_trying, attempted=attempted)
            if self._abandoned:
                self._negotiator.close(GRACE)  # Nobody is left to call `close`.
            self._negotiator.close_lost()
            if not keep_trying:
                return
            self._back_off(pause)
            pause = backoff.next_pause()

    def _attempt(self) -> Dialect | Error:
        """Connect once. Returns the dialect, or why there is none."""
        if self._abandoned:
            return NotConnected("the client is no longer in use")
        deadline, dialect = Deadline(self._options.startup_timeout), None
        try:
            with internal_operation(self._tracer, "connect", deadline) as operation:
                dialect = self._negotiator.open(operation)
            self.tool_changes += 1
            self.cached.clear()  # This may be another server, or one that has changed while we were away.
            self.subscriptions.restore(dialect, deadline.within(min(_RESTORE, deadline.left() / 2)))
        except Exception as exception:
            error = self._as_error(exception)
            if dialect is not None:
                dialect.connection.mark_lost(error)
                self._negotiator.close_lost()
            return error
        return dialect

    def _maintain(self, dialect: Dialect) -> Error:
        """Keep a connection in order, and return why it was lost. With nothing to do, this sleeps without waking."""
        connection, keep_alive = dialect.connection, KeepAlive(dialect, self.refusals, self._options, self._tracer)
        backoff, resubscribe_due, healthy = Backoff(first=0.1, longest=30), Deadline(0), Deadline(0)
        while connection.lost is None:
            if self._closed:
                return NotConnected("the client was closed")
            is_draining = self._negotiator.close_lost()
            events_are_stalled = self._events is not None and not self._events.start_delivery()
            resubscribe_in = resubscribe_due.left() if self.subscriptions.any_missing(dialect) else math.inf
            try:
                if keep_alive.due_in() <= 0:
                    keep_alive.ping()
                elif resubscribe_in == 0:
                    if healthy.expired:
                        backoff.reset()
                    resubscribe_due, healthy = Deadline(backoff.next_pause()), Deadline(60)
                    connection.tracer.note("a subscription is not open any more, so it is asked for again")
                    self.subscriptions.resubscribe(dialect, Deadline(self._options.timeout), self.refusals)
                else:
                    look_again_in = _LOOK_AGAIN if is_draining or events_are_stalled else math.inf
                    self._wakeup.wait(Deadline(min(keep_alive.due_in(), resubscribe_in, look_again_in)).left())
            except Exception as exception:
                connection.mark_lost(self._as_error(exception), fail_pending=False)
        if not self._closed:
            log.info("mcp[%s]: the connection is lost: %s", self._tracer.server, self.reason(connection.lost))
            if not connection.transport.has_exited():  # An exit is in the trace already.
                connection.tracer.note(f"the connection is lost: {self.reason(connection.lost)}")
        return connection.lost

    def _back_off(self, seconds: float) -> None:
        full, short = Deadline(seconds), Deadline(min(seconds, _EAGER))
        while not (self._closed or self._abandoned):
            deadline = short if self._waiters else full
            if deadline.expired:
                break
            self._wakeup.wait(deadline.left())
        self._negotiator.close_lost()

    def _state_after(self, failure: Error, keep_trying: bool, *, was_online: bool) -> str:
        if isinstance(failure, AuthRequired):
            return "auth_pending"
        if not was_online and not _is_temporary(failure):
            return "error"
        return "reconnecting" if keep_trying and self.latest is not None else "offline"

    def _publish(
        self, state: str, failure: Error | None, *, running: bool, attempted: bool, dialect: Dialect | None = None
    ) -> None:
        if self._closed:
            state, failure, running = "offline", None, False
        is_old_news = self._closed and not self.status.running
        self.status = Status(state, failure, running, self.status.attempts + attempted)
        self.latest = dialect or self.latest
        if self._events and not is_old_news:
            self._events.put(from_state(self._tracer.server, state, self.reason(failure) if failure else None))
        for waiter in self._waiters.copy():
            waiter.wake()

    def _wake_all(self) -> None:
        self._wakeup.wake()
        for inbox in self._waiters.copy() | self._pausing.copy():
            inbox.wake()

    def _as_error(self, exception: Exception) -> Error:
        """Whatever goes wrong on this thread, those who wait for it must hear of it."""
        if isinstance(exception, Error):
            return exception
        return TransportError(self._tracer.secrets.excerpt(repr(exception)))


def _is_temporary(error: Error) -> bool:
    """Whether a failure to connect is of the kind that goes away by itself."""
    return isinstance(error, (TransportError, Timeout)) and not isinstance(error, AuthRequired)


def _because(error: Error, failure: Error | None) -> Error:
    if failure is not None:
        error.cause += f": {failure.cause}"
        error.output, error.stderr = failure.output, failure.stderr
    return error
