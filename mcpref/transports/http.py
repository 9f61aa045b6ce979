"""Streamable HTTP as the modern era has it: every message is a POST of its own.

- A request is answered by one JSON body, or by an event stream that ends with the response.
- A notification is answered by 202.
- Hanging up cancels a request.

Each POST runs on a worker thread. As a rule, its failure fails only its own message.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ..errors import AuthRequired, Error, ProtocolError, RemoteError, TransportError
from ..limits import Limits
from ..system.deadline import Deadline
from ..system.http import Exchange
from ..system.http_pool import HttpPool
from ..system.workers import Workers
from ..wire import jsonrpc, sse
from ..wire.evidence import McpTrace
from ..wire.headers import is_protocol_header
from ..wire.jsonrpc import Message
from ..wire.quirks import bodies, messages
from .base import OnSent, Receiver, Transport, Withdraw
from .http_status import status_error

_POST_HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
_MAX_POSTS = 5  # Of one message, while the server says 429.

# Seconds to spend on the rest of a body that is of no interest. A connection can be reused only if it is read to its
# end, but some servers never end it.
DRAIN = 0.2


@dataclass
class Stream:
    """An HTTP exchange, and how far its reply has come."""

    exchange: Exchange
    deadline: Deadline
    request_id: int | None = None  # The request whose response ends the stream, if there is one.
    accepted: bool = False  # Whether the POST got a status of success.
    answered: bool = False
    last_event_id: str | None = None
    retry: float | None = None  # The seconds that the server has asked us to wait before we reconnect.


class Http(Transport):
    name = "streamable_http"
    hangs_up_to_cancel = True
    has_reply_streams = True
    mirrors_headers = True

    def __init__(self, pool: HttpPool, limits: Limits, retry: bool) -> None:
        self._pool, self._limits, self._retry, self._tracer = pool, limits, retry, pool.tracer
        self._post_url = pool.url
        self._workers = Workers(pool.tracer.server)

    def start(self, receiver: Receiver, deadline: Deadline) -> None:
        self._receiver = receiver

    def send(
        self, message: Message, headers: Mapping[str, str], deadline: Deadline, on_sent: OnSent, identity: str = ""
    ) -> Withdraw:
        body, request_id = jsonrpc.encode(message), message["id"] if jsonrpc.is_request(message) else None
        exchange = self._new_exchange(body, request_id)
        exchange.caller.headers = {name: value for name, value in headers.items() if not is_protocol_header(name)}
        exchange.caller.identity = identity
        stream = Stream(exchange, deadline, request_id)
        if stream.request_id is None:
            # Nobody waits for this message, so nobody would hang up on a server that never takes it.
            exchange.read_timeout = min(deadline.seconds, 60)

        def post_and_read() -> None:
            try:
                self._post(stream, {**_POST_HEADERS, **headers}, body)
                self._read_reply(stream, on_sent)
            except Exception as error:  # Whatever it is, the caller must hear of it.
                on_sent(self._failure(stream, error))

        def withdraw() -> bool:
            if exchange.trace and self.hangs_up_to_cancel:
                exchange.trace.hang_up_text = f"the client hung up, which cancels request {request_id}"
            # While a stream is being resumed, `abort` speaks only of the GET.
            return exchange.abort() or stream.accepted

        self._workers.run(exchange, post_and_read)
        return withdraw

    def close(self, grace: float) -> None:
        self._workers.close()
        self._pool.close()
        self._tracer.record("end", by="client", text="the client closed the connection")

    def _new_exchange(self, body: bytes | None = None, request_id: int | None = None) -> Exchange:
        if not self._tracer.on:
            return Exchange(self._pool)
        expects_reply = request_id is not None and self.has_reply_streams
        return Exchange(self._pool, McpTrace(self._tracer, self._limits, body, expects_reply=expects_reply))

    # All that follows runs on the workers.

    def _post(self, stream: Stream, headers: Mapping[str, str], body: bytes) -> None:
        """Send one message, and return once the server has accepted it."""
        exchange = stream.exchange
        for attempt in range(1, _MAX_POSTS + 1):
            # The caller's own deadline should pass first, so that it gets a Timeout.
            exchange.open("POST", self._post_url, headers, body, timeout=stream.deadline.left() + 0.1)
            if exchange.status < 300:
                stream.accepted = True
                return
            error = self._status_error(stream)
            # A server that says 429 has run nothing, and may say when to come back.
            pause = error.retry_after if isinstance(error, TransportError) and error.status == 429 else None
            if pause is None or pause >= stream.deadline.left() or not self._retry or attempt == _MAX_POSTS:
                raise error
            self._tracer.note(f"HTTP 429: waiting {pause:g} s, as Retry-After asks")
            exchange.close()
            exchange.sent = False
            if exchange.aborted.wait(pause):
                raise error

    def _status_error(self, stream: Stream) -> Error:
        body = stream.exchange.read_briefly(min(1, stream.deadline.left() / 2))
        response = bodies.error_in(body, self._limits.nesting)
        error = status_error(stream.exchange, body, response, stream.request_id, self._tracer)
        # An error that answers the request may follow a tool that ran, unless it says that the request was not valid.
        is_an_answer = isinstance(error, RemoteError) and error.code != jsonrpc.INVALID_REQUEST
        return error if is_an_answer else self._interpret_for_session(error)

    def _interpret_for_session(self, error: RemoteError | TransportError) -> Error:
        """What an HTTP error means once a session is taken into account. This transport has none."""
        return error

    def _read_reply(self, stream: Stream, on_sent: OnSent) -> None:
        exchange = stream.exchange
        if stream.request_id is None:
            if exchange.status != 202:
                self._tracer.forgive("the server accepts notifications with a status other than 202")
            on_sent(None)
            exchange.read_briefly(DRAIN)
            return
        if exchange.content_type == "text/event-stream":
            self._read_events(stream)
        else:
            self._read_json(stream)
        if not stream.answered:
            raise TransportError(f"the reply (HTTP {exchange.status}) ended without a response", maybe_sent=True)

    def _read_json(self, stream: Stream) -> None:
        exchange = stream.exchange
        # Decoding in a step of its own frees the bytes before the text is parsed.
        text = messages.text_of(exchange.read(), self._tracer.forgive)
        received = bodies.json_body(text, exchange.content_type, exchange.headers, self._limits, self._tracer)
        self._deliver(stream, received)
        if received and not stream.answered:
            shown = self._tracer.secrets.excerpt(text)
            raise ProtocolError(f"the reply does not answer request {stream.request_id}: {shown}")

    def _read_events(self, stream: Stream) -> None:
        chunks = stream.exchange.chunks()
        for event in self._events(stream, chunks):
            self._deliver_event(stream, event)
            if stream.answered:
                stream.exchange.read_briefly(DRAIN, chunks)
                return

    def _events(self, stream: Stream, chunks: Iterator[bytes]) -> Iterator[sse.ServerSentEvent]:
        """The events of a body as they arrive. What is needed to resume the stream is noted on the way."""
        parser = sse.Parser(self._limits.message_size)
        for chunk in chunks:
            events = parser.feed(chunk)
            if parser.retry is not None:
                stream.retry = parser.retry / 1000
            for event in events:
                if event.id is not None:
                    stream.last_event_id = event.id
                yield event
        yield from bodies.unfinished_event(parser, self._limits.nesting, self._tracer.forgive)

    def _deliver_event(self, stream: Stream, event: sse.ServerSentEvent) -> None:
        if event.type != "message":
            return
        try:
            received = messages.decode(event.data, self._limits.nesting, self._tracer.forgive)
        except ProtocolError as error:
            request_id = messages.id_of_unreadable_response(event.data)
            if request_id is None or stream.request_id not in (None, request_id):
                self._tracer.forgive("ignoring an event that is not JSON-RPC", event.data)
            else:
                stream.answered = stream.request_id is not None
                self._receiver.resolve(request_id, error)
        else:
            self._deliver(stream, received)

    def _deliver(self, stream: Stream, received: list[Message]) -> None:
        for message in received:
            if stream.request_id is None or not jsonrpc.is_response(message):
                self._receiver.receive(message, stream.request_id)
            elif response := bodies.addressed_to(stream.request_id, message, self._tracer.forgive):
                stream.answered = True
                self._receiver.receive(response)

    def _failure(self, stream: Stream, failure: Exception) -> Error:
        """The error for a message that failed.

        A server that cannot be reached would fail every message, so that ends the connection.
        """
        exchange = stream.exchange
        if not isinstance(failure, Error):
            cause = self._tracer.secrets.excerpt(repr(failure))
            return TransportError(cause, maybe_sent=exchange.sent or stream.accepted)
        reply_is_unreadable = isinstance(failure, ProtocolError) and exchange.sent
        failure.maybe_sent |= stream.accepted or reply_is_unreadable
        if exchange.aborted.is_set():
            return failure
        if isinstance(failure, AuthRequired):
            # A bare 401 is left to the client, because some servers say that of a session that they have lost.
            is_bare = exchange.status == 401 and not failure.challenge
            if failure.status == 401 and not is_bare and stream.request_id is not None:
                self._receiver.refuse_credentials(stream.request_id, failure)
        elif isinstance(failure, TransportError) and not (exchange.sent or exchange.status or failure.status):
            self._receiver.mark_lost(failure, fail_pending=False)
        return failure
