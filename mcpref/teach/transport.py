"""What the records around the messages say: HTTP, server-sent events, bytes that are no message, and endings.

HTTP is explained by what a record shows, since the same request means the same in every revision that has it.
A routine fact is told once for each server, and a failure every time.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .sentences import LAST_LEGACY, MESSAGES, MODERN, Told, Topic, brief, member, quoted

Record = Mapping[str, Any]


def _streamable(section: str, legacy_section: str, says: str = "") -> Topic:
    page = f"basic/transports/streamable-http#{section}"
    return Topic(page, says, since="2025-03-26", legacy_page=f"basic/transports#{legacy_section}")


def _legacy(section: str, says: str = "") -> Topic:
    return Topic(f"basic/transports#{section}", says, since="2025-03-26", until=LAST_LEGACY)


_SENDING = "sending-messages-to-the-server"
HTTP = _streamable("sending-messages", _SENDING)
STDIO = Topic("basic/transports/stdio", legacy_page="basic/transports#stdio")
AUTHORIZATION = Topic("basic/authorization#error-handling", since="2025-03-26")
POST = HTTP._replace(says="Each message from the client is the body of a POST of its own.")
GET = _legacy("listening-for-messages-from-the-server", "The client asks for a stream, on which the server can speak.")
DELETE = _legacy("session-management", "The client asks to end the session.")
NEW_SESSION = _legacy("session-management", "The server gives the session an id.")
ACCEPTED = HTTP._replace(says="Accepted. This status promises no message in the body.")
JSON_REPLY = _streamable("receiving-messages", _SENDING, "The body is announced as plain JSON, not as a stream.")
STREAM = JSON_REPLY._replace(says="The body is announced as a stream of events, which can carry many messages.")
NO_SUCH_VERB = GET._replace(says="The server does not take this HTTP method here. For GET and DELETE it need not.")
EVENT_ID = _legacy("resumability-and-redelivery", "With an event's id, the client could resume the stream if it broke.")
ENDPOINT = Topic(
    "basic/transports#http-with-sse",
    "This event says where to POST. Every reply is to come on this stream.",
    until="2024-11-05",
)
REQUEST_HEADERS = {
    "last-event-id": EVENT_ID._replace(says="The client asks to resume a stream, after the last event that it saw."),
    "mcp-method": Topic(
        "basic/transports/streamable-http#standard-request-headers",
        "Headers repeat the method, and any name, so that a gateway need not read the body.",
        since=MODERN,
    ),
    "mcp-session-id": NEW_SESSION._replace(says="The request names its session, as every later one must."),
    "authorization": Topic(
        "basic/authorization#access-token-usage", "The request carries credentials.", since="2025-03-26"
    ),
}
_REFUSALS = {
    400: "The server rejects the request; the body may say why.",
    401: "The server wants credentials, or refuses those that it got.",
    403: "These credentials, or this Origin, are not allowed.",
    404: "The server does not know this URL, session or method.",
    405: "The server does not take this HTTP method here.",
    406: "The server cannot answer in a form that the Accept header allows.",
    413: "The request is too large for the server.",
    415: "The server does not take a body with this Content-Type.",
    429: "The server asks the client to slow down.",
}
_UNPARSED = {
    "not UTF-8": "are not UTF-8, as every message must be",
    "not JSON": "are not JSON, where only messages belong",
    "not JSON-RPC": "are JSON, but not a JSON-RPC message",
    "too long": "were too long to read",
}


def headers_of(record: Record) -> dict[str, Any]:
    headers = record.get("headers")
    return {name.lower(): value for name, value in headers.items()} if isinstance(headers, dict) else {}


def status_of(record: Record) -> int:
    status = record.get("status")
    return status if isinstance(status, int) else 0


def http_title(record: Record) -> str:
    if record.get("direction") == "send":
        return f"{brief(record.get('method', '?'))} {brief(record.get('url', '?'))}"
    return f"HTTP {status_of(record) or '?'}"


def http(record: Record, headers: dict[str, Any], told: set[Topic]) -> Told:
    """A request or a response. `told` has the facts that this server has shown before, and gains the new ones."""
    title, method, status = http_title(record), record.get("method"), status_of(record)
    if record.get("direction") == "send":
        takes_events = "text/event-stream" in str(headers.get("accept"))
        shown = [(POST, method == "POST" and takes_events), (GET, method == "GET" and takes_events)]
        shown += [(DELETE, method == "DELETE"), *((fact, name in headers) for name, fact in REQUEST_HEADERS.items())]
    elif status == 405 and method in ("GET", "DELETE"):
        shown = [(NO_SUCH_VERB, True)]
    elif status >= 400:
        return Told(title, refusal(status, headers), AUTHORIZATION if status in (401, 403) else HTTP, failed=True)
    elif status >= 300:
        return Told(title, f"No answer yet: the server redirects the request{quoted(headers.get('location'))}", HTTP)
    else:
        body = str(headers.get("content-type")) if status == 200 else ""
        shown = [
            (ACCEPTED, status == 202),
            (JSON_REPLY, method == "POST" and body.startswith("application/json")),
            (STREAM, body.startswith("text/event-stream")),
            (NEW_SESSION, status == 200 and "mcp-session-id" in headers),
        ]
    return _news(title, shown, told)


def refusal(status: int, headers: dict[str, Any]) -> str:
    challenge = str(headers.get("www-authenticate"))
    if status == 403 and "insufficient_scope" in challenge:
        return "The token lacks a scope that this request needs. The client may log in again and ask for more."
    if status >= 500:
        return "The server, or a gateway before it, has failed. This does not show whether the request ran."
    sentence = _REFUSALS.get(status, "The server rejects the request.")
    if "resource_metadata" in challenge:
        sentence += " WWW-Authenticate points to its resource metadata, where a login starts."
    return sentence


def sse(record: Record, told: set[Topic]) -> Told:
    fields = [f"{key}: {record[key]}" for key in ("event", "id", "retry", "data") if record.get(key) is not None]
    shown = [(ENDPOINT, record.get("event") == "endpoint"), (EVENT_ID, bool(record.get("id")))]
    return _news("SSE " + ", ".join(fields), shown, told)


def body(record: Record, status: int) -> Told:
    """A body that is not MCP. `status` is that of its response, if known."""
    if record.get("direction") == "send":
        return Told("body", "This request's body holds no message.", HTTP)
    data = record.get("data")
    if status >= 400:
        reason = member(data, "error_description") or member(data, "error") or member(data, "message")
        return Told("body", f"The body of the HTTP {status} holds no JSON-RPC reply{quoted(reason)}", HTTP, failed=True)
    return Told("body", "This response's body holds no message.", HTTP)


def unparsed(record: Record, sender: str) -> Told:
    problem = brief(record.get("problem", "unreadable"))
    sentence = f"The {sender} sent bytes that {_UNPARSED.get(problem, 'could not be read as a message')}."
    return Told(problem, sentence, MESSAGES if "exchange" in record else STDIO, failed=True)


def end(record: Record) -> Told:
    side = "client" if record.get("by") == "client" else "server"
    title, code = str(record.get("text") or f"the {side} has ended"), record.get("code")
    if record.get("started") is False:
        return Told(title, f"The {side} could not be started, so nothing was sent to it.", failed=True)
    if "exchange" not in record:
        if not code:
            return Told(title)
        return Told(title, f"The {side} has failed or was killed: its exit code is not 0.", STDIO, failed=True)
    if record.get("complete") is not False:
        return Told(title)
    if side == "client":  # It is how a client leaves a stream, and in 2026-07-28 how it cancels.
        return Told(title, "The client hangs up before the response is over.")
    return Told(title, "The response was cut off, or never came.", HTTP, failed=True)


def _news(title: str, shown: list[tuple[Topic, bool]], told: set[Topic]) -> Told:
    fresh = [fact for fact, is_shown in shown if is_shown and fact not in told]
    if not fresh:
        return Told(title)
    told.update(fresh)
    return Told(title, " ".join(fact.says for fact in fresh), fresh[0])
