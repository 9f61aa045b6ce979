"""Telling a refusal of one request from a refusal of the whole connection.

Behind a URL, a server can be restarted or replaced without any socket breaking. The new one knows nothing of our
session, and may be of another era. It should say so with 404 or with the error -32022, but servers use any status and
any words. So no words are looked for. There is one rule: a refusal that the request does not explain is a reason to
reopen the connection and negotiate again.

Reopening costs the session's state, so two things hold the rule back.

- Where the request may be to blame, a harmless control request decides. If that is refused in the same way, the fault
  is the connection's.
- Where reopening has been tried for a refusal and did not help, only the control request can bring about another try.
"""

from __future__ import annotations

from typing import NamedTuple

from ..errors import AuthRequired, Error, RemoteError, SessionExpired, TransportError
from ..protocol.dialect import Dialect
from ..protocol.operation import Operation
from ..wire import jsonrpc
from ..wire.revisions import LEGACY, MODERN

_CONTROL_TIMEOUT = 5.0
_RESOURCE_NOT_FOUND = -32002  # The legacy era's code.
_LISTS = ("tools", "resources", "prompts")
_CORE_METHODS = ("tools/list", "tools/call", "resources/list", "resources/read", "prompts/list", "prompts/get")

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


class Facts(NamedTuple):
    """All that is looked at in a refusal: the HTTP error status and the JSON-RPC error code, where there are any."""

    status: int | None
    code: int | None

    @property
    def is_4xx(self) -> bool:
        return self.status is not None and 400 <= self.status < 500


class Refusals:
    """What one server has served and refused, across its connections."""

    def __init__(self) -> None:
        self._served: set[tuple[str, str]] = set()  # Each revision and method that has had a result.
        self._reopened_for: dict[str, Facts] = {}  # The refusal of each method that reopening has not cured yet.
        self._list_was_refused = False

    def note_result(self, dialect: Dialect, operation: Operation) -> None:
        if operation.request is not None:
            self._served.add((dialect.version, operation.request.method))
            self._reopened_for.pop(operation.request.method, None)

    def reopen_if_unexplained(self, dialect: Dialect, operation: Operation, error: Error) -> bool:
        """Apply the rule to the error that a request has got. Returns whether the connection is being reopened.

        If the refusal proves to have come before the request was looked at, `error.maybe_sent` becomes False.
        """
        if isinstance(error, SessionExpired):
            dialect.connection.mark_lost(error, fail_pending=False)
            return True
        method, facts = operation.request.method if operation.request else "", _facts(error)
        has_been_tried = self._reopened_for.get(method) == facts
        if not _is_doubtful(dialect, error):
            return False
        if isinstance(error, AuthRequired) and has_been_tried:
            dialect.connection.mark_lost(error, fail_pending=False)  # Now it is a demand for login.
            return False

        blames_connection = _blames_connection(facts) and not has_been_tried
        needs_proof = error.maybe_sent or not blames_connection
        control = _control_error(dialect, operation, method, facts) if needs_proof else None
        if control is not None and control.cause == error.cause and facts.is_4xx:
            # Two different requests got the very same answer, so it was given without a look at either.
            error.maybe_sent = False
        refuses_everything = isinstance(control, SessionExpired) or (control is not None and _facts(control) == facts)
        if not (blames_connection or refuses_everything):
            return False
        self._reopened_for[method] = facts
        reason = SessionExpired(f"the server refuses the connection: {error.cause}", status=facts.status)
        dialect.connection.mark_lost(reason, fail_pending=False)
        return True

    def advise_on_revision(self, dialect: Dialect, operation: Operation, error: Error) -> None:
        """Some servers answer `server/discover` as modern ones do, and then refuse to work without a handshake.

        So if a modern server refuses what it declares and has never served, the error suggests an older revision.
        """
        method, (status, code) = operation.request.method if operation.request else "", _facts(error)
        is_declared = method in _CORE_METHODS and method.partition("/")[0] in dialect.capabilities
        is_refusal = code is not None or status == 400
        if dialect.version not in MODERN or (dialect.version, method) in self._served:
            return
        if not (is_declared and is_refusal):
            return
        # A list has no params that could be wrong. Once one is refused, the refusal of a call is suspect too.
        self._list_was_refused |= method.endswith("/list")
        request_may_be_wrong = code in (*_REQUEST_CODES, _RESOURCE_NOT_FOUND) and code != jsonrpc.METHOD_NOT_FOUND
        if self._list_was_refused or not request_may_be_wrong:
            error.cause += (
                f"; if the server offers {dialect.version} but refuses every {method} in it, pin an older revision: "
                f'protocol_version="{LEGACY[-1]}", or --revision {LEGACY[-1]}'
            )


def _is_doubtful(dialect: Dialect, error: Error) -> bool:
    """Whether this is a refusal that could be about the connection."""
    if dialect.connection.transport.name == "stdio" or dialect.connection.lost is not None:
        return False  # A process cannot be replaced without our noticing.
    status, code = _facts(error)
    if isinstance(error, AuthRequired):
        return status == 401 and not error.challenge  # A demand for login must have a challenge (RFC 9110, 15.5.2).
    if status is None:
        return isinstance(error, RemoteError) and code not in (None, jsonrpc.METHOD_NOT_FOUND, jsonrpc.INVALID_PARAMS)
    return status >= 400 and status != 429


def _blames_connection(facts: Facts) -> bool:
    """Whether the server says that a request is wrong, and names nothing in it. Ours are well-formed."""
    names_the_request = facts.status in _REQUEST_STATUSES or facts.code in _REQUEST_CODES
    return facts.code == jsonrpc.INVALID_REQUEST or (facts.is_4xx and not names_the_request)


def _control_error(dialect: Dialect, operation: Operation, failed: str, facts: Facts) -> Error | None:
    """Send a harmless request of another method than the one that `failed`, and return its error if it gets one."""
    lists = [f"{name}/list" for name in _LISTS if name in dialect.capabilities and f"{name}/list" != failed]
    # A ping is the cheapest. But a server may answer pings outside a session, so a code of its own gets a list.
    is_own_code = facts.code is not None and facts.code not in _REQUEST_CODES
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


def _facts(error: Error) -> Facts:
    status = error.status if isinstance(error, (TransportError, RemoteError)) else None
    return Facts(status, error.code if isinstance(error, RemoteError) else None)
