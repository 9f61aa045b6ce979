"""An exchange as the lines that a finding shows.

Secrets are masked here, so the formats need not know of them. Long values are cut, and so are long runs of messages.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from ..masking import mask_headers, mask_url
from ..trace import shorten
from ..wire.sse import ServerSentEvent
from .exchange import Exchange
from .values import masked

MAX_CHARACTERS = 3000
MAX_EVENTS = 5
MESSAGES_AT_EACH_END = 5


def transcript(exchange: Exchange) -> list[dict[str, str]]:
    """Lines of the form `{"direction": "send" | "receive" | "note", "text": ...}`."""
    lines = [{"direction": "send", "text": text} for text in _sent(exchange)]
    lines += [{"direction": "receive", "text": text} for text in _received(exchange)]
    if exchange.reply is None and exchange.no_reply_reason:
        lines.append({"direction": "note", "text": masked(exchange.no_reply_reason)})
    if exchange.late_reply is not None:
        lines.append({"direction": "note", "text": "the checker closed the connection, and only then came:"})
        lines.append({"direction": "receive", "text": _body(exchange.late_reply)})
    return lines


def _sent(exchange: Exchange) -> Iterator[str]:
    if exchange.request_line:
        yield _head(exchange.request_line, exchange.request_headers)
    if exchange.sent is not None:
        yield _body(exchange.sent)


def _received(exchange: Exchange) -> Iterator[str]:
    if exchange.status:
        yield _head(f"HTTP {exchange.status}", exchange.headers)
    yield from map(_event, exchange.events[:MAX_EVENTS])
    messages: list[Any] = [each.message for each in exchange.received if each.message is not exchange.late_reply]
    messages += [data for _, data in exchange.flaws]
    left_out = len(messages) - 2 * MESSAGES_AT_EACH_END
    if left_out > 0:
        messages[MESSAGES_AT_EACH_END:-MESSAGES_AT_EACH_END] = [f"... ({left_out} more)".encode()]
    yield from map(_body, messages)
    if exchange.body and not messages:
        yield _body(exchange.body)


def _head(first_line: str, headers: Mapping[str, str]) -> str:
    pairs = masked(mask_headers(headers)).items()
    return "\n".join([first_line, *(f"{name}: {shorten(value)}" for name, value in pairs)])


def _body(value: Any) -> str:
    text: str = masked(value) if isinstance(value, bytes) else json.dumps(shorten(masked(value)), ensure_ascii=False)
    return text if len(text) <= MAX_CHARACTERS else f"{text[:MAX_CHARACTERS]}... ({len(text)} characters)"


def _event(event: ServerSentEvent) -> str:
    # The data of any other event is a message, which gets a line of its own.
    url = mask_url(masked(event.data)) if event.type == "endpoint" else None
    fields = {"event": event.type, "id": event.id, "retry": event.retry, "data": url}
    shown = (f"{name}: {shorten(masked(value))}" for name, value in fields.items() if value is not None)
    return f"SSE {', '.join(shown)}"
