"""From the bytes on the wire to trace records. The client runs none of this without a trace.

A recording may be used to judge the server. So the bytes are read here a second time, apart from whoever uses them,
and nothing is tidied: each way in which they are not JSON-RPC is an `unparsed` record, which is followed by the
messages that can still be made out. The checker, the taps and the mock read bytes by the same functions.
"""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import Any

from ..errors import ProtocolError
from ..limits import Limits
from ..masking import mask_url
from ..system.http_trace import HttpTrace, content_type_of
from ..system.lines import record_too_long, too_large
from ..trace import Tracer
from . import sse
from .jsonrpc import Message
from .quirks import bodies, ignore
from .quirks.messages import decode

# The problems that an `unparsed` record may name.
NOT_UTF_8, NOT_JSON, NOT_JSON_RPC, TOO_LONG = "not UTF-8", "not JSON", "not JSON-RPC", "too long"


def read_strictly(data: bytes) -> tuple[Any, list[str]]:
    """The JSON value in `data`, and what keeps it from being JSON."""
    problems = []
    try:
        text = data.decode()
    except UnicodeDecodeError:
        text, problems = data.decode("utf-8", "replace"), [NOT_UTF_8]
    try:
        return json.loads(text, parse_constant=int), problems  # `int` refuses NaN and Infinity.
    except ValueError:
        return None, [*problems, NOT_JSON]
    except RecursionError:
        return None, [*problems, TOO_LONG]


def read_leniently(data: bytes, nesting: int) -> list[Message]:
    """The messages that the client finds in `data`, if any. Raises ProtocolError only past our limit on nesting."""
    try:
        return decode(data, nesting, ignore)
    except ProtocolError as error:
        if error.limit:
            raise
        return []


def messages_in(body: bytes, limits: Limits) -> list[Message]:
    """The messages that can be made out in a body, even in an event stream under another content type."""
    with suppress(ProtocolError):
        return read_leniently(body, limits.nesting) or bodies.messages_of_events(body, limits, ignore)
    return []


def record_unparsed(tracer: Tracer, direction: str, data: bytes, problem: str, what: str) -> None:
    """`what` begins the text for people, as in "what the server sent"."""
    start = tracer.secrets.start_of(data)
    text = f"{what} is {problem}: {tracer.secrets.excerpt(start)}"
    tracer.record("unparsed", direction=direction, problem=problem, data=start, text=text)


def record_event(tracer: Tracer, event: sse.ServerSentEvent, limits: Limits) -> bool:
    """Record an event. Returns whether its data is meant as a message, which is then for the caller to record."""
    fields = {"event": event.type, "id": event.id, "retry": event.retry}
    holds_message = event.type == "message" or bool(messages_in(event.data, limits))
    if not holds_message:
        fields["data"] = mask_url(tracer.secrets.start_of(event.data))  # An endpoint names its session.
    tracer.record("sse", **{name: value for name, value in fields.items() if value is not None})
    return holds_message and bool(event.data.strip())


def record_sent(tracer: Tracer, data: bytes) -> None:
    """Record what we send. The checker sends batches too, and malformed bytes on purpose."""
    value, problems = read_strictly(data)
    members = value if isinstance(value, list) else [value]
    are_objects = all(isinstance(each, dict) for each in members)
    _record(tracer, "send", data, members if are_objects else [], value, problems)


def record_received(tracer: Tracer, data: bytes, nesting: int, messages: list[Message] | None = None) -> None:
    """Record a line, an event or a body. `messages` are those that its reader found, if it searches harder."""
    try:
        messages = messages or read_leniently(data, nesting)
    except ProtocolError as error:  # The limit is ours, so this is no flaw of the server's.
        record_too_long(tracer, data, error.cause)
    else:
        if data.strip():
            _record(tracer, "receive", data, messages, *read_strictly(data))


def _record(
    tracer: Tracer, direction: str, data: bytes, messages: list[Message], value: Any, problems: list[str]
) -> None:
    is_json = problems in ([], [NOT_UTF_8])
    if is_json and not messages:
        problems = [*problems, NOT_JSON_RPC]
    sender = "client" if direction == "send" else "server"
    for problem in problems:
        record_unparsed(tracer, direction, data, problem, f"what the {sender} sent")
    mark = {"batch": True} if isinstance(value, list) else {}
    for message in messages:
        tracer.record("message", direction=direction, message=message, **mark)


class McpTrace(HttpTrace):
    """The trace of an HTTP exchange with an MCP server.

    `sent` is the body of a POST, which is recorded at once. With `expects_reply`, a body of success must be a message.
    """

    def __init__(
        self, tracer: Tracer, limits: Limits, sent: bytes | None = None, *, expects_reply: bool = False
    ) -> None:
        super().__init__(tracer, limits.message_size)
        self._limits, self._expects_reply = limits, expects_reply
        self._parser: sse.Parser | None = None  # None once an event has been too large to read on.
        self._event_start = b""
        if sent is not None:
            self._under_way = True
            record_sent(self.tracer, sent)

    @property
    def _is_stream(self) -> bool:
        return self._status < 300 and content_type_of(self._headers) == "text/event-stream"

    def _record_request(self) -> None:
        super()._record_request()
        self._parser, self._event_start = sse.Parser(self._limit), b""

    def _take(self, chunk: bytes) -> None:
        if not self._is_stream:
            super()._take(chunk)
        elif self._parser is not None:
            self._event_start = (self._event_start + chunk[:8192])[:8192]
            try:
                events = self._parser.feed(chunk)
            except ProtocolError as error:
                self._parser = None
                record_too_long(self.tracer, self._event_start, error.cause)
                return
            if events:
                self._event_start = re.split(rb"\r?\n\r?\n", chunk)[-1]
            for event in events:
                if record_event(self.tracer, event, self._limits):
                    record_received(self.tracer, event.data, self._limits.nesting)

    def _finish(self) -> None:
        if not self._is_stream or self._parser is None:
            super()._finish()
            return
        rest = b""
        with suppress(ProtocolError):
            rest = self._parser.unfinished()
        # The standard discards an event that lacks its empty line, so this one gets no `sse` record.
        if rest:
            self._record_body(rest, is_whole=False)
        text = "the server ended the stream" + (" inside an event" if rest else "")
        self._end(
            "server", text, complete=not rest, **({"unfinished": True} if messages_in(rest, self._limits) else {})
        )

    def _record_body(self, body: bytes, *, is_whole: bool) -> None:
        if len(body) > self._limit:
            record_too_long(self.tracer, body, too_large(self._limit).cause)
            return
        messages = messages_in(body, self._limits)
        if messages or (is_whole and self._expects_reply and self._status < 300):
            record_received(self.tracer, body, self._limits.nesting, messages)
        else:
            value, problems = read_strictly(body)
            data = self.tracer.secrets.start_of(body) if problems else value
            self.tracer.record("body", direction="receive", data=data)
