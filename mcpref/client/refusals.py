"""Telling a refusal of one request from a refusal of the whole connection.

Behind a URL, a server can be restarted or replaced without any socket breaking. The new one knows nothing of our
session, and may be of another era. It should say so with 404 or with the error -32022, but servers use any status and
any words. So no words are looked for. There is one rule: a refusal that the request does not explain is a reason to
reopen the connection and negotiate again.

Reopening costs the session's state. So where the request may be to blame, a harmless control request decides: if that
is refused in the same way, the fault is the connection's.
"""

from __future__ import annotations

from ..errors import AuthRequired, Error, RemoteError, SessionExpired, TransportError
from ..protocol.dialect import Dialect
from ..protocol.operation import Operation
from ..wire import jsonrpc
from ..wire.revisions import LEGACY, MODERN

_CONTROL_TIMEOUT = 5.0
_RESOURCE_NOT_FOUND = -32002  # The legacy era's code.
_LISTS = ("tools", "resources", "prompts")

# These codes are about one request: its method, its params or its headers, or what happened when it ran.
_REQUEST_CODES = (
    jsonrpc.METHOD_NOT_FOUND,
    jsonrpc.INVALID_PARAMS,
    jsonrpc.INTERNAL_ERROR,
    jsonrpc.HEADER_MISMATCH,
    jsonrpc.MISSING_CAPABILITY,
    jsonrpc.URL_ELICITATION_REQUIRED,
)
# So are these statuses: forbidden, too slow, too large.
_REQUEST_STATUSES = (403, 408, 413)


def reopen_if_unexplained(dialect: Dialect, operation: Operation, error: Error) -> bool:
    """Apply the rule to the error that a request has got. Returns whether the connection has been marked as lost.

    If the refusal proves to have come before the request was looked at, `error.maybe_sent` becomes False.
    """
    if isinstance(error, SessionExpired):
        dialect.connection.mark_lost(error, fail_pending=False)
        return True
    if not _is_doubtful(dialect, error):
        return False
    status, code = _status_and_code(error)
    is_4xx = status is not None and 400 <= status < 500
    blames_connection = code == jsonrpc.INVALID_REQUEST
    blames_connection |= is_4xx and status not in _REQUEST_STATUSES and code not in _REQUEST_CODES

    control = None if blames_connection and not error.maybe_sent else _control_error(dialect, operation, code)
    if control is not None and is_4xx and control.cause == error.cause:
        # Two different requests got the very same answer, so it was given without a look at either.
        error.maybe_sent = False
    if not blames_connection and not _is_same_refusal(control, error):
        return False
    _reopen(dialect, error)
    return True


def reopen_if_all_is_refused(dialect: Dialect, operation: Operation, error: Error) -> None:
    """The cautious half of the rule, for a request that is repeated, and must not cost a session each time."""
    if _is_doubtful(dialect, error):
        _, code = _status_and_code(error)
        if _is_same_refusal(_control_error(dialect, operation, code), error):
            _reopen(dialect, error)


class RevisionAdvice:
    """Some servers answer `server/discover` as modern ones do, and then refuse to work without a handshake."""

    def __init__(self) -> None:
        self.served: set[tuple[str, str]] = set()  # Each revision and method that has had a result.
        self._list_was_refused = False

    def add_to(self, error: Error, dialect: Dialect, method: str) -> None:
        """Suggest an older revision, if a modern server refuses what it declares and has never served."""
        is_declared = method.partition("/")[0] in dialect.capabilities and method.count("/") == 1
        if dialect.version not in MODERN or not is_declared or (dialect.version, method) in self.served:
            return
        status, code = _status_and_code(error)
        if code is None and status != 400:
            return
        # A list has no params that could be wrong, and once it is refused, the refusal of a call is suspect too.
        self._list_was_refused |= method.endswith("/list")
        request_may_be_wrong = code != jsonrpc.METHOD_NOT_FOUND and code in (*_REQUEST_CODES, _RESOURCE_NOT_FOUND)
        if self._list_was_refused or not request_may_be_wrong:
            error.cause += (
                f"; if the server offers {dialect.version} but refuses every {method} in it, pin an older revision: "
                f'protocol_version="{LEGACY[-1]}", or --revision {LEGACY[-1]}'
            )


def _is_doubtful(dialect: Dialect, error: Error) -> bool:
    """Whether this is a refusal that could be about the connection."""
    if dialect.connection.transport.name == "stdio" or dialect.connection.lost is not None:
        return False  # A process cannot be replaced without our noticing.
    status, code = _status_and_code(error)
    if isinstance(error, AuthRequired):
        return status == 401 and not error.challenge  # A demand for login must have a challenge (RFC 9110, 15.5.2).
    if status is None:
        return isinstance(error, RemoteError) and code not in (None, jsonrpc.METHOD_NOT_FOUND, jsonrpc.INVALID_PARAMS)
    return status >= 400 and status != 429


def _control_error(dialect: Dialect, operation: Operation, code: int | None) -> Error | None:
    """Send a harmless request of another method than the one that failed, and return its error if it gets one."""
    failed = operation.request and operation.request.method
    lists = [f"{name}/list" for name in _LISTS if name in dialect.capabilities and f"{name}/list" != failed]
    # A ping is the cheapest. But a server may answer pings outside a session, so a code of its own gets a list.
    is_own_code = code is not None and code not in _REQUEST_CODES
    ping_failed = failed in ("ping", "server/discover")
    try:
        with operation.on_the_side("control request", _CONTROL_TIMEOUT) as control:
            if lists and (is_own_code or ping_failed):
                dialect.request(control, lists[0], None)
            elif not ping_failed:
                dialect.ping(control)
    except Error as error:
        return error
    return None


def _is_same_refusal(control: Error | None, error: Error) -> bool:
    if isinstance(control, SessionExpired):
        return True
    return control is not None and _status_and_code(control) == _status_and_code(error)


def _reopen(dialect: Dialect, error: Error) -> None:
    reason = SessionExpired(f"the server refuses the connection: {error.cause}", status=_status_and_code(error)[0])
    dialect.connection.mark_lost(reason, fail_pending=False)


def _status_and_code(error: Error) -> tuple[int | None, int | None]:
    """The HTTP error status and the JSON-RPC error code, where there are any."""
    status = error.status if isinstance(error, (TransportError, RemoteError)) else None
    return status, error.code if isinstance(error, RemoteError) else None
