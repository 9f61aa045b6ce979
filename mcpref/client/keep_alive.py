"""Pinging a server that has been quiet, to notice a dead connection before a call does."""

from __future__ import annotations

import math
import time

from ..errors import AuthRequired, Error, RemoteError, Timeout, TransportError
from ..protocol.connection import Call
from ..protocol.dialect import Dialect
from ..protocol.operation import internal_operation
from ..system.deadline import Deadline
from ..trace import Tracer
from .options import Options
from .refusals import Refusals


class KeepAlive:
    """Watches one connection, on the supervisor's thread."""

    def __init__(self, dialect: Dialect, refusals: Refusals, options: Options, tracer: Tracer) -> None:
        self._dialect, self._connection, self._refusals, self._tracer = dialect, dialect.connection, refusals, tracer
        self._interval = options.keep_alive or math.inf
        self._timeout = min(options.timeout, max(1, self._interval))
        self._ping_started_at = self._ping_ended_at = 0.0
        self._busy_with: set[Call] = set()  # The calls that were under way when the server fell silent.

    def due_in(self) -> float:
        """The seconds until the next ping."""
        return max(self._connection.heard_at, self._ping_ended_at) + self._interval - time.monotonic()

    def ping(self) -> None:
        """Ping the server, and mark the connection as lost if it fails."""
        if self._connection.heard_at > self._ping_started_at:
            self._busy_with = self._connection.awaited()
        self._ping_started_at = time.monotonic()
        operation = internal_operation(self._tracer, "ping", Deadline(self._timeout))
        try:
            with operation:
                self._dialect.ping(operation)
        except Error as error:
            if not self._refusals.reopen_if_unexplained(self._dialect, operation, error):
                self._judge(error)
        else:
            self._refusals.note_result(self._dialect, operation)
        self._ping_ended_at = time.monotonic()

    def _judge(self, error: Error) -> None:
        connection = self._connection
        has_answered = isinstance(error, RemoteError) or (isinstance(error, TransportError) and error.status == 429)
        # A server with one thread answers no ping during a long call. That call has a deadline of its own.
        is_busy = bool(self._busy_with & connection.awaited()) or connection.heard_at > self._ping_started_at
        if isinstance(error, AuthRequired):
            connection.mark_lost(error, fail_pending=False)
        elif not has_answered and not (isinstance(error, Timeout) and is_busy):
            reason = TransportError(f"the server failed a keep-alive ping: {error.cause}")
            reason.output, reason.stderr = error.output, error.stderr
            connection.mark_lost(reason, fail_pending=isinstance(error, Timeout))
