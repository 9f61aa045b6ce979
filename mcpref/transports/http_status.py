"""What an HTTP error status means for the message that got it."""

from __future__ import annotations

import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

from ..errors import AuthRequired, RemoteError, TransportError
from ..system.http import Exchange
from ..trace import Tracer
from ..wire import jsonrpc
from ..wire.jsonrpc import Message
from ..wire.quirks.messages import tidy_response

# By their definitions (RFC 9110 and RFC 6585), these say that the request was turned away before it was acted on.
# Any other status may come after a tool has run: web frameworks turn exceptions into 400, 404 and 422, and a gateway
# that tires of waiting sends 408.
_TURNED_AWAY = (401, 403, 405, 406, 407, 411, 413, 414, 415, 421, 426, 429, 431)


def status_error(
    exchange: Exchange, body: bytes, response: Message | None, request_id: int | None, tracer: Tracer
) -> RemoteError | TransportError:
    """The error for a status of 300 or more. `response` is the JSON-RPC error in its body, if there is one."""
    status = exchange.status
    cause = f"HTTP {status}" + (f": {tracer.secrets.excerpt(body)}" if body.strip() else "")

    # Authorization, "Error Handling": a 403 asks for a login only if it names missing scopes.
    challenge = exchange.headers.get("WWW-Authenticate")
    if status == 401 or (status == 403 and "insufficient_scope" in (challenge or "")):
        return AuthRequired(f"{cause}; the server wants credentials", status=status, challenge=challenge)

    # A JSON-RPC error says more than its status, provided that it is about this request.
    if response is not None and status != 429:
        tidy = tidy_response(response, tracer.forgive)
        error = jsonrpc.outcome(tidy, tracer.secrets, status)
        has_our_id = request_id is not None and tidy["id"] == request_id
        if isinstance(error, RemoteError) and (has_our_id or error.code in jsonrpc.MODERN_ERRORS):
            error.maybe_sent = True
            return error

    retry_after = _retry_after(exchange.headers.get("Retry-After"))
    if retry_after is not None:
        cause += f"; the server asks for a pause of {retry_after:g} s"
    return TransportError(cause, maybe_sent=status not in _TURNED_AWAY, status=status, retry_after=retry_after)


def _retry_after(header: str | None) -> float | None:
    """The seconds that a Retry-After header asks for. It holds either a number or a date."""
    if header is None:
        return None
    with suppress(ValueError):
        return max(0.0, float(header))
    with suppress(TypeError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    return None
