"""HTTP replies that are not what their headers say, or that do not end as they should."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

from ...errors import ProtocolError, TransportError
from ...limits import Limits
from ...trace import Tracer
from .. import jsonrpc, sse
from ..jsonrpc import Message
from . import Warn, ignore
from .messages import decode, echoed_id, is_cut_off


def json_body(
    text: str, content_type: str, headers: Mapping[str, str], limits: Limits, tracer: Tracer
) -> list[Message]:
    """The messages in a body that is not labelled as an event stream.

    Faults: `json-as-text`, `events-as-json`, `web-page`.
    """
    try:
        messages = decode(text, limits.nesting, tracer.forgive)
    except ProtocolError as error:
        body = text.encode()
        # A body with neither header ends when the connection does, so a broken connection looks like its end.
        end_is_marked = "Content-Length" in headers or "Transfer-Encoding" in headers
        if not end_is_marked and not error.limit and body.lstrip()[:1] == b"{" and is_cut_off(body):
            raise TransportError("the reply was cut off", maybe_sent=True) from None
        messages = messages_of_events(body, limits, tracer.forgive)
        if not messages:
            label = tracer.secrets.excerpt(content_type) or "no content type"
            error.cause += f" ({label}): {tracer.secrets.excerpt(body)}"
            raise
        tracer.forgive("the server sent an event stream under another content type")
        return messages
    if messages and content_type != "application/json":
        tracer.forgive("the server sent JSON under another content type", content_type)
    return messages


def messages_of_events(body: bytes, limits: Limits, warn: Warn) -> list[Message]:
    """The messages in a whole body, if it turns out to be an event stream.

    Faults: `events-as-json`.
    """
    events = sse.Parser(limits.message_size).feed(body[: limits.message_size] + b"\n\n")
    payloads = [event.data for event in events if event.type == "message"]
    return [message for payload in payloads for message in decode(payload, limits.nesting, warn)]


def unfinished_event(parser: sse.Parser, nesting: int, warn: Warn) -> list[sse.ServerSentEvent]:
    """The event that a stream ended in, if only its empty line is missing. JSON that is whole was not cut off.

    Faults: `sse-unfinished-event`.
    """
    data = parser.unfinished()
    with suppress(ProtocolError):
        if decode(data, nesting, ignore):
            warn("the server's last event lacks its empty line")
            return [sse.ServerSentEvent("message", data, None, None)]
    return []


def addressed_to(request_id: int, response: Message, warn: Warn) -> Message | None:
    """A response that came on the exchange of `request_id`, or None if it is a result for some other request.

    An error is taken whatever its id, since the exchange shows which request it is about.

    Faults: `error-without-id`, `stray-replies`.
    """
    if echoed_id(response.get("id")) == request_id:
        return response
    if response.get("error") is not None:
        return {**response, "id": request_id}
    warn("ignoring a response to another request", repr(response.get("id")))
    return None


def error_in(body: bytes, nesting: int) -> Message | None:
    """The JSON-RPC error response in the body of an HTTP error, which may as well be text or a web page.

    Faults: `http-500`, `http-502`, `error-with-404`.
    """
    with suppress(ProtocolError):
        for message in decode(body, nesting, ignore):
            if jsonrpc.is_response(message) and message.get("error"):
                return message
    return None
