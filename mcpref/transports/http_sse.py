"""The HTTP+SSE transport of 2024-11-05, deprecated and still common.

A GET opens the one stream on which every message from the server arrives. Its first event, `endpoint`, says where to
POST. The session lasts as long as that stream.
"""

from __future__ import annotations

import threading
from contextlib import suppress
from urllib.parse import urljoin

from ..errors import Error, ProtocolError, SessionExpired, Timeout, TransportError
from ..masking import mask_url
from ..system.deadline import Deadline
from ..system.http import Exchange, same_origin
from ..wire import jsonrpc
from .base import Done, Receiver
from .http import Stream
from .http_session import LegacyHttp


class HttpSse(LegacyHttp):
    name = "sse"

    def start(self, receiver: Receiver, deadline: Deadline) -> None:
        super().start(receiver, deadline)
        stream, ready = Stream(Exchange(self._web), deadline), threading.Event()
        self._workers.run(stream.exchange, lambda: self._read_stream(stream, ready))
        if not ready.wait(deadline.left()):
            raise Timeout(f"no endpoint event within {deadline.seconds:g} s")

    def _read_stream(self, stream: Stream, ready: threading.Event) -> None:
        exchange = stream.exchange
        error: Error = TransportError("the server closed its event stream")
        try:
            exchange.open("GET", self._url, {"Accept": "text/event-stream"}, timeout=stream.deadline.left() + 0.1)
            if exchange.status >= 300:
                raise super()._refusal(stream)
            if exchange.content_type != "text/event-stream":
                what = self._tracer.secrets.excerpt(exchange.content_type) or "no content type"
                raise ProtocolError(f"a GET got HTTP {exchange.status} with {what}, not an event stream")
            for event in self._events(stream, exchange.chunks()):
                if event.type == "endpoint":
                    self._url = self._endpoint(exchange.url, event.data.decode("utf-8", "replace").strip())
                    ready.set()
                self._deliver(stream, self._messages(stream, event))
        except Error as failure:
            broke_off = isinstance(failure, TransportError) and failure.maybe_sent and ready.is_set()
            error = TransportError("the server's event stream broke off") if broke_off else failure
        finally:
            self._receiver.lose(error)
            ready.set()

    def _endpoint(self, base: str, reference: str) -> str:
        with suppress(ValueError):
            reference = urljoin(base, reference)
            if same_origin(self._web.url, reference):  # another origin would get our credentials
                return reference
        where = self._tracer.secrets.excerpt(mask_url(reference))
        raise ProtocolError(f"the endpoint event names another origin, {where}; connect to that host if you trust it")

    def _read_reply(self, stream: Stream, done: Done) -> None:
        if stream.request_id is None:
            done(None)
        body = stream.exchange.read_briefly(0.2)  # "Accepted", as a rule: the response comes on the stream
        with suppress(ProtocolError):
            self._deliver(stream, jsonrpc.decode(body, self._limits.nesting))

    def _refusal(self, stream: Stream) -> Error:
        error = super()._refusal(stream)
        if stream.exchange.status == 404 and isinstance(error, TransportError):
            return SessionExpired(f"the session has expired: {error.cause}", status=404)
        return error
