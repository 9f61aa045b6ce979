"""Sending a request on the live connection, and again where that is safe.

A request that was cut off may have run. So it is sent again only if it provably did not run, or if running it twice
does no harm. `Operation.may_resend` decides that. What is decided here is whether another try is of any use.
"""

from __future__ import annotations

from typing import Callable, TypeVar

from ..errors import AuthRequired, Error, SessionExpired, TransportError
from ..protocol.dialect import Dialect
from ..protocol.operation import Operation
from ..trace import Tracer
from ..wire.jsonrpc import Message
from .options import Options
from .supervisor import Supervisor

T = TypeVar("T")

_MAX_SENDS = 4  # Of one request.

# Why a request is sent again. The trace shows these.
_SESSION_EXPIRED = "the server refused the session"
_NEVER_LEFT = "it never left"
_REFUSED_UNREAD = "the server refused it unread"
_HARMLESS = "it can do no harm"


class Resender:
    def __init__(self, supervisor: Supervisor, options: Options, tracer: Tracer) -> None:
        self._supervisor, self._options, self._tracer = supervisor, options, tracer
        self._refusals = supervisor.refusals

    def request(self, operation: Operation, method: str, params: Message | None) -> Message:
        return self.run(operation, lambda dialect: dialect.request(operation, method, params))

    def run(self, operation: Operation, send: Callable[[Dialect], T]) -> T:
        """Call `send` with the live dialect until it succeeds, or its error has to be raised."""
        reasons: list[str] = []
        while True:
            dialect = self._supervisor.dialect(operation)
            try:
                result = send(dialect)
            except Error as error:
                reopened = self._refusals.reopen_if_unexplained(dialect, operation, error)
                operation.maybe_sent |= error.maybe_sent
                reason = self._reason_to_resend(dialect, error, reopened, reasons)
                if reason is None or not operation.may_resend():
                    self._refusals.advise_on_revision(dialect, operation, error)
                    raise
                reasons.append(reason)
                self._tracer.note(f"sending the request again, as {reason}")
            else:
                operation.maybe_sent = True
                self._refusals.note_result(dialect, operation)
                return result

    def _reason_to_resend(self, dialect: Dialect, error: Error, reopened: bool, earlier: list[str]) -> str | None:
        """Why another send may succeed where this one failed. `earlier` has the reasons for the resends so far."""
        if len(earlier) + 1 == _MAX_SENDS:
            return None
        # Renewing a session is part of the protocol, so these two happen even with `retry=False`.
        if reopened and isinstance(error, SessionExpired):
            return _SESSION_EXPIRED
        if reopened:
            return None if error.maybe_sent or _REFUSED_UNREAD in earlier else _REFUSED_UNREAD

        got_no_answer = isinstance(error, TransportError) and error.status is None
        connection_lost = dialect.connection.lost is not None
        can_connect = self._options.reconnect or not connection_lost
        if not (got_no_answer and self._options.retry and can_connect) or isinstance(error, AuthRequired):
            return None
        if error.maybe_sent:
            # The request itself may be what kills the server, so it gets only one more try.
            return None if _HARMLESS in earlier else _HARMLESS
        # It never left, so a new connection can carry it.
        return _NEVER_LEFT if connection_lost else None
