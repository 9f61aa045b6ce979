"""A raw connection over the older HTTP+SSE transport (2024-11-05, basic/transports, "HTTP with SSE").

- A GET opens one stream, whose `endpoint` event says where to POST messages. All replies come on that stream.
- An endpoint on another origin is never contacted, since it would be sent the user's credentials.
"""

from __future__ import annotations

from ...masking import mask_url
from ...wire.sse import ServerSentEvent
from ..exchange import Exchange
from ..values import brief
from .base import Headers
from .http import HttpConnection


class SseConnection(HttpConnection):
    _has_reply_streams = False
    _endpoint = ""

    def open(self, check_id: str, headers: Headers | None = None) -> None:
        """Open the stream, which is the connection's first exchange, and wait for the endpoint."""
        stream = self.fetch("GET", check_id, {"Accept": "text/event-stream", **(headers or {})})
        # A server of the newer transport may also answer with a stream, on which no endpoint ever comes.
        self.wait(lambda: self._endpoint or stream.ended, self.settings.finite_timeout)
        if not self._endpoint:
            self._mark_lost(f"the stream gave no endpoint event ({stream.summary})")

    def _write(self, exchange: Exchange, data: bytes, headers: Headers) -> None:
        if not self.lost_reason:
            self._start(exchange, "POST", self._endpoint, {"Content-Type": "application/json", **headers}, data)

    def _handle_body(self, exchange: Exchange) -> None:
        """The body of a POST's response means nothing here."""

    def _handle_event(self, exchange: Exchange, event: ServerSentEvent) -> None:
        if event.type == "endpoint" and not self._endpoint:
            self._set_endpoint(event.data.decode("utf-8", "replace").strip())
        elif event.type == "message" or b'"jsonrpc"' in event.data:
            # A message in an event of the wrong type is still read. `sse.message-events` reports it.
            self._receive(event.data)

    def _set_endpoint(self, reference: str) -> None:
        try:
            url = self._absolute_url(reference)
        except ValueError:
            url = ""
        if self.is_own_origin(url):
            self._endpoint = url
        else:
            self._mark_lost(f"the endpoint {brief(mask_url(reference))} is on another origin, which is never contacted")

    def _receive_end(self, exchange: Exchange, failure: str, over_limit: bool) -> None:
        is_stream = exchange is self.exchanges[0]
        if is_stream and self._endpoint:
            self._mark_lost(failure or "the server closed the stream")
        # The exchange of an accepted POST goes on, since its reply is still to come on the stream.
        if is_stream or failure or exchange.status >= 300:
            super()._receive_end(exchange, failure, over_limit)
