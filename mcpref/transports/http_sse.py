"""The HTTP+SSE transport of 2024-11-05, which is deprecated and still common.

A GET opens the one stream on which every message from the server arrives. Its first event, `endpoint`, says where to
POST. The session lasts as long as that stream.
"""

from __future__ import annotations

import threading
from contextlib import suppress
from urllib.parse import urljoin

from ..errors import Error, ProtocolError, RemoteError, SessionExpired, Timeout, TransportError
from ..limits import Limits
from ..masking import mask_url
from ..system.deadline import Deadline
from ..system.http_cookies import Stranger
from ..system.http_pool import HttpPool, same_origin
from ..wire.quirks import ignore, messages
from .base import OnSent, Receiver
from .http import DRAIN, Stream
from .http_legacy import LegacyHttp

# Any GET would open a second session, which ends the first on a server that holds only one.
_STRANGER: Stranger = ("OPTIONS", {})


class HttpSse(LegacyHttp):
    name = "sse"
    has_reply_streams = False

    def __init__(self, pool: HttpPool, limits: Limits, retry: bool) -> None:
        super().__init__(pool, limits, retry)
        self._ready = threading.Event()  # Set once the endpoint is known, or never will be.
        self._endpoint_has_worked = False

    def start(self, receiver: Receiver, deadline: Deadline) -> None:
        super().start(receiver, deadline)
        stream = Stream(self._new_exchange(), deadline)
        self._workers.run(stream.exchange, lambda: self._read_stream(stream))
        if not self._ready.wait(deadline.left()):
            raise Timeout(f"no endpoint event within {deadline.seconds:g} s")

    def _read_stream(self, stream: Stream) -> None:
        error: Error = TransportError("the server closed its event stream")
        try:
            self._open_stream(stream)
            for event in self._events(stream, stream.exchange.chunks()):
                if event.type == "endpoint":
                    self._post_url = self._endpoint(stream.exchange.url, event.data.decode("utf-8", "replace").strip())
                    self._ready.set()
                self._deliver_event(stream, event)
        except Error as failure:
            broke_off = isinstance(failure, TransportError) and self._ready.is_set()
            error = TransportError("the server's event stream broke off") if broke_off else failure
        finally:
            self._receiver.mark_lost(error)
            self._ready.set()

    def _open_stream(self, stream: Stream) -> None:
        exchange = stream.exchange
        exchange.open("GET", self._pool.url, {"Accept": "text/event-stream"}, timeout=stream.deadline.left() + 0.1)
        if exchange.status >= 300:
            raise self._status_error(stream)
        if exchange.content_type != "text/event-stream":
            label = self._tracer.secrets.excerpt(exchange.content_type) or "no content type"
            raise ProtocolError(f"a GET got HTTP {exchange.status} with {label}, not an event stream")
        exchange.begin_session(_STRANGER)

    def _endpoint(self, base: str, reference: str) -> str:
        with suppress(ValueError):
            reference = urljoin(base, reference)
            if same_origin(self._pool.url, reference):  # Another origin would get our credentials.
                return reference
        where = self._shown(reference)
        raise ProtocolError(f"the endpoint event names another origin, {where}; connect to that host if you trust it")

    def _read_reply(self, stream: Stream, on_sent: OnSent) -> None:
        self._endpoint_has_worked = True
        if stream.request_id is None:
            on_sent(None)
        # The response comes on the stream, and this body is "Accepted". But a few servers put the response here.
        body = stream.exchange.read_briefly(DRAIN)
        with suppress(ProtocolError):
            self._deliver(stream, messages.decode(body, self._limits.nesting, ignore))

    def _interpret_for_session(self, error: RemoteError | TransportError) -> Error:
        if self._endpoint_has_worked and error.status == 404:
            return SessionExpired(f"the server no longer accepts the session: {error.cause}", status=404)
        is_not_served = isinstance(error, TransportError) and error.status in (404, 405)
        if self._ready.is_set() and not self._endpoint_has_worked and is_not_served:
            where = self._shown(self._post_url)
            advice = "behind a proxy, the server may not know its own path prefix"
            return TransportError(f"the endpoint event names {where}, but a POST there got {error.cause}; {advice}")
        return error

    def _shown(self, url: str) -> str:
        return self._tracer.secrets.excerpt(mask_url(url))
