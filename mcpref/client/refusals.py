"""Telling a refusal of one request from a refusal of the whole connection.

A server can be restarted or replaced without any socket breaking. The new one knows nothing of our session, and may be
of another era. It should say so with 404 or with the error -32022, but servers use any status and any words. So no
words are looked for. There is one rule: a refusal that the request does not explain gets the connection reopened, and
negotiated again.

Reopening costs the session's state, so the request is given the benefit of the doubt:

| The refusal                                          | The connection is reopened                           |
| says that the request is invalid, but not what in it | at once, unless that has been tried and did not help |
| may be about anything, such as 500                   | if a harmless test request is refused too            |
| names something in the request, such as its params   | likewise, but only from the second in a row          |

A request with its caller's own credentials may be refused because of them. So its refusal, even a 401 or a 404, counts
only if the test request, which goes without them, is refused too.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from ..errors import (
    AuthRequired,
    AuthUnavailable,
    Error,
    NoThread,
    ProtocolError,
    RemoteError,
    SessionExpired,
    TransportError,
)
from ..protocol.connection import Connection
from ..protocol.dialect import Dialect
from ..protocol.operation import Operation
from ..system.deadline import Deadline
from ..wire import jsonrpc
from ..wire.revisions import LEGACY, MODERN

_TEST_TIMEOUT = 5.0
_TEST_INTERVAL = 5.0  # The least time between two tests for the same refusal.
_LISTS = ("tools/list", "prompts/list", "resources/list")
_PINGS = ("ping", "server/discover")
_CORE_METHODS = (*_LISTS, "tools/call", "prompts/get", "resources/read")

_NAMES_A_PART = (jsonrpc.METHOD_NOT_FOUND, jsonrpc.INVALID_PARAMS, jsonrpc.RESOURCE_NOT_FOUND)
_ABOUT_THE_REQUEST = (*_NAMES_A_PART, jsonrpc.INTERNAL_ERROR, jsonrpc.URL_ELICITATION_REQUIRED, *jsonrpc.MODERN_ERRORS)
_STATUSES_ABOUT_THE_REQUEST = (403, 408, 413, 422)  # Forbidden, too slow, too large, and invalid content.


class Refusal(NamedTuple):
    """All that is looked at in an error: the HTTP error status and the JSON-RPC error code, where there are any."""

    status: int | None
    code: int | None

    @classmethod
    def of(cls, error: Error | None) -> Refusal | None:
        """None for an error that is no refusal, such as a timeout, and for one that has its own remedy."""
        if isinstance(error, RemoteError):
            return cls(error.status, error.code)
        if isinstance(error, AuthRequired):
            # A demand for login has a challenge (RFC 9110, 15.5.2). Without one, it may be about a lost session.
            return cls(401, None) if error.status == 401 and not error.challenge else None
        if isinstance(error, TransportError) and not isinstance(error, (AuthUnavailable, NoThread)):
            return None if error.status == 429 else cls(error.status, None)
        return cls(None, None) if isinstance(error, ProtocolError) and not error.limit else None

    @property
    def blames_connection(self) -> bool:
        """We send only well-formed requests, so a vague complaint must be about the session or the revision."""
        is_4xx = self.status is not None and 400 <= self.status < 500
        is_about_request = self.status in _STATUSES_ABOUT_THE_REQUEST or self.code in _ABOUT_THE_REQUEST
        return self.code == jsonrpc.INVALID_REQUEST or (is_4xx and not is_about_request)

    @property
    def is_from_the_server(self) -> bool:
        """Whether this can be a server's check of the session, and cannot be a gateway's report of an outage.

        A gateway gives the same bare 404 or 408 to all that follows a call which has crashed or blocked the server.
        """
        return self.status == 400 or (self.status == 404 and self.code is not None)

    @property
    def is_ordinary(self) -> bool:
        """Whether a healthy connection often gets this, so that a single one is no cause for doubt."""
        return self.status is None and self.code in (None, *_NAMES_A_PART)


class ConnectionRefused(SessionExpired):
    """Why a connection is being reopened. Other calls that get the same refusal on it share the verdict."""

    refusal: Refusal
    was_unread: bool


@dataclass
class _Streak:
    """The same refusal of one method, again and again."""

    refusal: Refusal
    length: int = 0
    next_test: Deadline = field(default_factory=lambda: Deadline(0))
    reopened: Connection | None = None  # The connection that was given up because of it.


class Refusals:
    """Applies the rule for one server, across its connections."""

    def __init__(self, reconnect: bool) -> None:
        self._reconnect = reconnect
        self._streaks: dict[str, _Streak] = {}  # By method.

    def note_result(self, dialect: Dialect, operation: Operation) -> None:
        method = operation.method
        if not (operation.headers and method in _LISTS):  # Otherwise it says nothing of how a test would fare.
            dialect.served.add(method)
        if streak := self._streaks.get(method):
            streak.length = 0
            if streak.reopened is not None:  # Reopening has helped, so next time it need not wait.
                self._streaks.pop(method, None)

    def reopen_if_unexplained(self, dialect: Dialect, operation: Operation, error: Error) -> bool:
        """Apply the rule to the error that a request has got. Returns whether the connection is being reopened.

        If the refusal proves to have come before the request was read, `error.maybe_sent` becomes False.
        """
        connection, refusal = dialect.connection, Refusal.of(error)
        if operation.has_own_credentials and isinstance(error, (AuthRequired, SessionExpired)):
            if _is_for_caller_alone(dialect, operation, error):
                return False
            operation.has_own_credentials = False  # They are not the cause, so the usual rules apply.
            if isinstance(error, AuthRequired) and error.challenge:
                connection.mark_lost(error, fail_pending=False)
        if isinstance(error, SessionExpired):
            connection.mark_lost(error, fail_pending=False)
            return True
        if refusal is not None and connection.lost is None:
            self._examine(dialect, operation, error, refusal)
        verdict = connection.lost
        if not isinstance(verdict, ConnectionRefused) or verdict.refusal != refusal:
            return False
        error.maybe_sent &= not verdict.was_unread
        return True

    def _examine(self, dialect: Dialect, operation: Operation, error: Error, refusal: Refusal) -> None:
        """Mark the connection as lost, if the refusal is its fault."""
        connection, method = dialect.connection, operation.method
        is_stdio = connection.transport.name == "stdio"
        if not self._reconnect and not (refusal.is_from_the_server or refusal.status == 401):
            return  # There would be only one attempt to reopen, so an outage would end the client for good.
        streak = self._streaks.get(method)
        if streak is None or streak.refusal != refusal:
            streak = self._streaks[method] = _Streak(refusal)
        streak.length += 1

        reopening_did_not_help = streak.reopened not in (None, connection)
        if refusal.status == 401 and reopening_did_not_help:
            connection.mark_lost(error, fail_pending=False)  # Now it is a demand for login.
            return
        # A process is seldom replaced without our noticing, so over stdio every refusal counts as ordinary.
        is_blamed = refusal.blames_connection and not is_stdio and not reopening_did_not_help
        is_blamed &= not operation.has_own_credentials
        is_in_doubt = streak.length > 1 or not (refusal.is_ordinary or is_stdio)
        if not is_blamed and not (is_in_doubt and streak.next_test.expired):
            return

        # A 401 needs no test: the verdict is clear, and so is that nothing ran.
        test_method, test_error = ("", None) if refusal.status == 401 else _send_test(dialect, operation, method)
        if test_method or streak.length > 1:
            streak.next_test = Deadline(_TEST_INTERVAL)
        # The server may let in only callers with credentials of their own, and then the test says nothing.
        is_locked_out = operation.has_own_credentials and getattr(test_error, "status", None) in (401, 403)
        test_refusal = None if is_locked_out else Refusal.of(test_error)
        # A server may always refuse the test's method, so if that has never worked, only the same refusal counts.
        is_telling = test_method in dialect.served or isinstance(test_error, SessionExpired)
        test_failed = test_refusal is not None and (is_telling or (test_refusal == refusal and not is_stdio))
        # A list or a ping has no params that could be wrong, so one that has stopped working is a test in itself.
        is_own_test = method in (*_LISTS, *_PINGS) and method in dialect.served and streak.length > 1
        if is_blamed or test_failed or is_own_test:
            verdict = ConnectionRefused(f"the server refuses the connection: {error.cause}", status=refusal.status)
            # What two different requests fail in the same words is the check of the session, which comes first.
            has_same_words = test_error is not None and test_error.cause == error.cause
            verdict.was_unread = has_same_words and refusal.is_from_the_server and dialect.version in LEGACY
            verdict.refusal = refusal
            streak.reopened = connection
            connection.mark_lost(verdict, fail_pending=False)

    def advise_on_revision(self, dialect: Dialect, operation: Operation, error: Error) -> None:
        """Some servers answer `server/discover` as modern ones do, and then refuse to work without a handshake.

        So if a modern server refuses what it declares and has never served, the error suggests an older revision.
        """
        method, refusal = operation.method, Refusal.of(error)
        area = method.partition("/")[0]
        if dialect.version not in MODERN or method not in _CORE_METHODS or area not in dialect.capabilities:
            return
        if refusal is None or (refusal.code is None and refusal.status != 400) or method in dialect.served:
            return
        list_is_refused = f"{area}/list" in self._streaks and f"{area}/list" not in dialect.served
        if list_is_refused or refusal.blames_connection or refusal.code == jsonrpc.METHOD_NOT_FOUND:
            error.cause += (
                f"; if the server offers {dialect.version} but refuses every {method} in it, pin an older revision: "
                f'protocol_version="{LEGACY[-1]}", or --revision {LEGACY[-1]}'
            )


def _send_test(dialect: Dialect, operation: Operation, failed: str) -> tuple[str, Error | None]:
    """Send a harmless request of another method than the one that `failed`. Returns its method and its error.

    A list is better than a ping, which a server may answer outside a session, and best is one that has worked before.
    """
    lists = [method for method in _LISTS if method != failed and method.partition("/")[0] in dialect.capabilities]
    lists.sort(key=lambda method: method not in dialect.served)
    test = operation.helper("test request", _TEST_TIMEOUT)
    try:
        with test:
            if lists:
                dialect.request(test, lists[0], None)
            elif failed not in _PINGS:
                dialect.ping(test)
    except Error as error:
        return test.method, error
    return test.method, None


def _is_for_caller_alone(dialect: Dialect, operation: Operation, error: AuthRequired | SessionExpired) -> bool:
    """Whether a request has been refused because of its caller's credentials, and not the client's or the session."""
    if isinstance(error, SessionExpired):
        if dialect.connection.lost is not None or _send_test(dialect, operation, operation.method)[1] is not None:
            return False
        error.cause += "; the session works without this call's credentials, so it may be bound to one user"
        return True
    replaces_login = "authorization" in map(str.lower, operation.headers)
    if error.status != 401 or (replaces_login and error.challenge):
        return True
    test_method, test_error = _send_test(dialect, operation, operation.method)
    # A test that has never worked says nothing, because a server may let in only callers with credentials.
    return not (isinstance(test_error, AuthRequired) and test_method in dialect.served)
