"""Streamable HTTP as the modern era has it: every message is a POST of its own.

A request is answered by one JSON body, or by an event stream that ends with the response. A notification is answered
by 202. Hanging up cancels a request. A failed exchange fails only its own message.
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from ..errors import AuthRequired, Error, ProtocolError, TransportError
from ..limits import Limits
from ..masking import mask_url
from ..system.deadline import Deadline
from ..system.http import Exchange, HttpPool
from ..system.workers import Workers
from ..wire import jsonrpc, sse
from ..wire.jsonrpc import Message
from .base import Done, Receiver, Transport, Withdraw

_POST = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
_ATTEMPTS = 5  # while the server says 429


@dataclass
class Stream:
    """An exchange, and how far it has come."""

    exchange: Exchange
    deadline: Deadline
    request_id: int | None = None  # of the response that ends it
    answered: bool = False
    last_event_id: str | None = None
    retry: float | None = None  # seconds that the server asked us to wait before resuming


class Http(Transport):
    name = "streamable_http"
    hangs_up_to_cancel = True
    mirrors_headers = True

    def __init__(self, web: HttpPool, limits: Limits, retry: bool) -> None:
        self._web, self._limits, self._retry, self._tracer = web, limits, retry, web.tracer
        self._url = web.url
        self._workers = Workers(web.tracer.server)

    def start(self, receiver: Receiver, deadline: Deadline) -> None:
        self._receiver = receiver

    def send(self, message: Message, headers: Mapping[str, str], deadline: Deadline, done: Done) -> Withdraw:
        body = jsonrpc.encode(message)
        stream = Stream(Exchange(self._web), deadline, message["id"] if jsonrpc.is_request(message) else None)
        if stream.request_id is None:
            stream.exchange.read_timeout = deadline.seconds  # nobody waits for it, so nobody would hang up

        def job() -> None:
            try:
                self._post(stream, {**_POST, **headers}, body)
                self._read_reply(stream, done)
            except Exception as error:  # whatever it is, the caller must hear of it
                self._failed(stream, error, done)

        self._workers.run(stream.exchange, job)
        return lambda: stream.exchange.abort() or 0 < stream.exchange.status < 300

    def close(self, grace: float) -> None:
        self._workers.close()
        self._web.close()

    def _post(self, stream: Stream, headers: Mapping[str, str], body: bytes) -> None:
        exchange = stream.exchange
        for attempt in range(1, _ATTEMPTS + 1):
            exchange.open("POST", self._url, headers, body, timeout=stream.deadline.left() + 0.1)
            if exchange.status < 300:
                return
            error = self._refusal(stream)
            wait = error.retry_after if isinstance(error, TransportError) and error.status == 429 else None
            if wait is None or not self._retry or attempt == _ATTEMPTS or wait >= stream.deadline.left():
                raise error
            self._tracer.note(f"HTTP 429: waiting {wait:g} s, as Retry-After asks")
            exchange.close()
            exchange.sent = False
            if exchange.aborted.wait(wait):
                raise error

    def _refusal(self, stream: Stream) -> Error:
        """What an HTTP error status means."""
        exchange, status = stream.exchange, stream.exchange.status
        body = exchange.read_briefly(min(1, stream.deadline.left() / 2))
        cause = f"HTTP {status}" + (f": {self._tracer.secrets.excerpt(body)}" if body.strip() else "")
        self._tracer.note(cause)
        challenge = exchange.headers.get("WWW-Authenticate")
        if status == 401 or (status == 403 and "insufficient_scope" in (challenge or "")):
            return AuthRequired(f"{cause}; the server wants credentials", status=status, challenge=challenge)
        with suppress(ProtocolError):
            for message in jsonrpc.decode(body, self._limits.nesting) if status != 429 else ():
                error = jsonrpc.remote_error(message.get("error"), self._tracer.secrets, status)
                ours = stream.request_id is not None and jsonrpc.own_id(message.get("id")) == stream.request_id
                if message.get("error") and (ours or error.code in jsonrpc.MODERN_ERRORS):
                    self._tracer.record("message", direction="receive", message=message)
                    return error
        retry_after = _seconds(exchange.headers.get("Retry-After"))
        cause += "" if retry_after is None else f"; the server asks for a pause of {retry_after:g} s"
        return TransportError(cause, maybe_sent=status >= 500, status=status, retry_after=retry_after)

    def _read_reply(self, stream: Stream, done: Done) -> None:
        exchange = stream.exchange
        if stream.request_id is None:
            done(None)
            exchange.read_briefly(0.2)  # or the connection could not be used again
            return
        if exchange.content_type == "text/event-stream":
            self._read_events(stream)
        else:
            self._read_json(stream)
        if not stream.answered:
            cause = f"the reply (HTTP {exchange.status}) ended without a response"
            raise TransportError(cause, maybe_sent=True)

    def _read_json(self, stream: Stream) -> None:
        exchange = stream.exchange
        text = exchange.read().decode("utf-8", "replace")  # here, so that the bytes are freed before it is parsed
        try:
            messages = jsonrpc.decode(text, self._limits.nesting)
        except ProtocolError as error:
            body = text.encode()
            delimited = "Content-Length" in exchange.headers or "Transfer-Encoding" in exchange.headers
            if not delimited and "invalid JSON" in error.cause and body.lstrip()[:1] == b"{":
                raise TransportError("the reply was cut off", maybe_sent=True) from None
            events = sse.Parser(self._limits.message_size).feed(body[: self._limits.message_size] + b"\n\n")
            if not any(event.data for event in events):
                what = f"HTTP {exchange.status}, {exchange.content_type or 'no content type'}"
                excerpt = self._tracer.secrets.excerpt
                raise ProtocolError(f"{error.cause} ({excerpt(what)}): {excerpt(body)}") from None
            self._tracer.warn("the server sent an event stream under another content type")
            messages = [message for event in events for message in self._messages(stream, event)]
        self._deliver(stream, messages)
        if messages and not stream.answered:
            raise ProtocolError(
                f"the reply does not answer request {stream.request_id}: {self._tracer.secrets.excerpt(text)}"
            )

    def _read_events(self, stream: Stream) -> None:
        chunks = stream.exchange.chunks()
        for event in self._events(stream, chunks):
            self._deliver(stream, self._messages(stream, event))
            if stream.answered:
                # Reading to the end keeps the connection, but some servers leave the stream open.
                stream.exchange.read_briefly(0.2, chunks)
                return

    def _events(self, stream: Stream, chunks: Iterator[bytes]) -> Iterator[sse.ServerSentEvent]:
        parser = sse.Parser(self._limits.message_size)
        for chunk in chunks:
            events = parser.feed(chunk)
            stream.retry = stream.retry if parser.retry is None else parser.retry / 1000
            for event in events:
                stream.last_event_id = stream.last_event_id if event.id is None else event.id
                if self._tracer.on:
                    data = None if event.type == "message" else mask_url(event.data.decode("utf-8", "replace"))
                    fields = {"event": event.type, "id": event.id, "retry": event.retry, "data": data}
                    self._tracer.record("sse", **{key: value for key, value in fields.items() if value is not None})
                yield event
        last = parser.unfinished()
        with suppress(ProtocolError):
            if jsonrpc.decode(last, self._limits.nesting):  # whole JSON cannot have been cut off
                self._tracer.warn("the server's last event lacks its empty line")
                yield sse.ServerSentEvent("message", last, None, None)

    def _messages(self, stream: Stream, event: sse.ServerSentEvent) -> list[Message]:
        try:
            return jsonrpc.decode(event.data, self._limits.nesting) if event.type == "message" else []
        except ProtocolError as error:
            request_id = jsonrpc.response_id(event.data)
            if request_id is None or stream.request_id not in (None, request_id):
                self._tracer.warn("ignoring an event that is not JSON-RPC", event.data)
            else:
                stream.answered = stream.request_id is not None
                self._receiver.end(request_id, error)
            return []

    def _deliver(self, stream: Stream, messages: list[Message]) -> None:
        for message in messages:
            if stream.request_id is not None and jsonrpc.is_response(message):
                # The exchange says which request this answers, so it can never be taken for another's.
                if jsonrpc.own_id(message.get("id")) != stream.request_id:
                    if message.get("error") is None:
                        self._tracer.warn("ignoring a response to another request", repr(message.get("id")))
                        continue
                    message = {**message, "id": stream.request_id}
                stream.answered = True
            self._receiver.receive(message)

    def _failed(self, stream: Stream, error: Exception, done: Done) -> None:
        exchange = stream.exchange
        if not isinstance(error, Error):
            error = TransportError(self._tracer.secrets.excerpt(repr(error)), maybe_sent=exchange.sent)
        unreachable = isinstance(error, TransportError) and not (exchange.sent or exchange.status or error.status)
        if (unreachable or isinstance(error, AuthRequired) and error.status == 401) and not exchange.aborted.is_set():
            self._receiver.lose(error, pending_too=False)
        done(error)


def _seconds(retry_after: str | None) -> float | None:
    """The wait that a Retry-After header asks for, as a number or as a date."""
    with suppress(TypeError, ValueError):
        return max(0.0, float(retry_after))  # type: ignore[arg-type]
    with suppress(TypeError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(retry_after or "").timestamp() - time.time())
    return None
