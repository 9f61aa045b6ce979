"""A raw connection over Streamable HTTP, where each exchange is one HTTP request (basic/transports).

- Only the target's origin is ever contacted.
- Each request has a thread of its own, since a response may be a stream that stays open. If that thread cannot start,
  NoThread is raised and nothing is sent.
- A request is sent a second time only where a correct server may need that, and a tool call only after a 429.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urljoin

from ...errors import AuthRequired, Error, ProtocolError, TransportError
from ...masking import mask_headers, mask_url
from ...system import http
from ...system.http_cookies import Cookies
from ...system.http_pool import HttpPool, same_origin
from ...system.threads import start_thread
from ...system.workers import abort_and_join
from ...wire import sse
from ...wire.evidence import McpTrace
from ..exchange import UNFINISHED, Exchange
from ..settings import Settings
from .base import Headers, RawConnection
from .decoding import LIMITS


class _Reader(NamedTuple):
    exchange: Exchange
    transfer: http.Exchange
    thread: threading.Thread


class _Head(NamedTuple):
    """The start of an HTTP response."""

    status: int
    headers: Mapping[str, str]
    content_type: str


class HttpConnection(RawConnection):
    """An `anonymous` connection leaves out the login, earlier cookies, and each header that looks like a credential."""

    _has_reply_streams = True  # Whether a request's response comes in the reply to its own POST.

    def __init__(self, settings: Settings, *, anonymous: bool = False) -> None:
        super().__init__(settings)
        self._anonymous = anonymous
        self._cookies = Cookies(None if anonymous else settings.target.cookies, one_caller=True)
        self._pools: list[HttpPool] = []
        self._readers: list[_Reader] = []
        self._shared_pool = self._new_pool()
        self.url = self._shared_pool.url

    def fetch(self, method: str, check_id: str, headers: Headers, url: str | None = None) -> Exchange:
        """Start an HTTP request that has no body, without waiting."""
        exchange = self._new_exchange(None, check_id)
        self._start(exchange, method, url or self.url, headers, None)
        return exchange

    def resume(self, exchange: Exchange, headers: Headers) -> None:
        """Ask for the rest of a stream that the server closed early."""
        self._start(exchange, "GET", self.url, headers, None)
        exchange.ended = False

    def is_own_origin(self, url: str) -> bool:
        return same_origin(self.url, url)

    def close_stream(self, exchange: Exchange) -> None:
        for reader in self._readers:
            if reader.exchange is exchange:
                reader.transfer.abort()

    def close(self) -> None:
        transfers, threads = [each.transfer for each in self._readers], [each.thread for each in self._readers]
        abort_and_join(transfers, threads, self.settings.finite_timeout)
        for pool in self._pools:
            pool.close()
        if not self._closed:
            self.tracer.record("end", by="client", text="the client closed the connection")
        super().close()

    def _absolute_url(self, reference: str) -> str:
        """A URL that the server gave, as requests would send it. Raises ValueError if it is malformed."""
        return str(self._shared_pool.requests.utils.requote_uri(urljoin(self.url, reference)))

    def _new_pool(self) -> HttpPool:
        pool = self.settings.target.http_pool(self.tracer, LIMITS.message_size, self._cookies, self.settings.model_pool)
        self._pools.append(pool)
        if self._anonymous:
            shown = mask_headers(pool.headers)
            pool.headers = {name: value for name, value in pool.headers.items() if shown[name] == value}
            pool.auth = None
        elif pool.auth is not None:
            pool.auth = partial(_authorize, pool.auth)
        return pool

    def _write(self, exchange: Exchange, data: bytes, headers: Headers) -> None:
        usual = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        self._start(exchange, "POST", self.url, {**usual, **headers}, data)

    def _start(self, exchange: Exchange, method: str, url: str, headers: Headers, body: bytes | None) -> None:
        if not exchange.request_line:  # A resumed exchange goes on showing its first request.
            exchange.request_line = f"{method} {mask_url(url)}"
            exchange.request_headers = {name: value for name, value in headers.items() if value is not None}
        # The server may close an idle socket just as it is reused. A tool call could not be repeated after that, so
        # it gets a new socket.
        pool = self._new_pool() if exchange.method == "tools/call" else self._shared_pool
        expects_reply = self._has_reply_streams and body is not None and exchange.id is not None
        trace = McpTrace(self.tracer, LIMITS, body, expects_reply=expects_reply) if self.tracer.on else None
        transfer = http.Exchange(pool, trace)
        send = partial(transfer.open, method, url, headers, body, timeout=self.settings.finite_timeout)
        thread = start_thread("check", partial(self._send_and_read, exchange, transfer, send))
        self._readers.append(_Reader(exchange, transfer, thread))

    # These run on the request's own thread.

    def _send_and_read(self, exchange: Exchange, transfer: http.Exchange, send: Callable[[], None]) -> None:
        failure, over_limit = "", False
        try:
            self._send_with_one_retry(exchange, transfer, send)
            self._read_response(exchange, transfer)
        except AuthRequired as error:
            # The auth object could not get a token. It has consumed the response, of which only this much is left.
            head = _Head(error.status or 401, {"WWW-Authenticate": error.challenge or ""}, "")
            self._queue(self._receive_login_failure, exchange, head, error.cause)
        except Error as error:
            failure = "" if transfer.aborted.is_set() else error.cause
            over_limit = isinstance(error, ProtocolError)
        finally:
            transfer.close()
            self._queue(self._receive_end, exchange, failure, over_limit)

    def _send_with_one_retry(self, exchange: Exchange, transfer: http.Exchange, send: Callable[[], None]) -> None:
        """A correct server may close an idle socket, or limit its rate. Neither is to be held against it."""
        try:
            send()
        except TransportError as error:
            if not error.maybe_sent or exchange.method == "tools/call" or transfer.aborted.is_set():
                raise
            delay = 0
        else:
            retry_after = transfer.headers.get("Retry-After", "").strip()
            delay = int(retry_after) if re.fullmatch("[0-9]{1,9}", retry_after) else 1
            if transfer.status != 429 or delay > self.settings.finite_timeout / 2:
                return
        transfer.close()
        transfer.aborted.wait(delay)
        send()

    def _read_response(self, exchange: Exchange, transfer: http.Exchange) -> None:
        head = _Head(transfer.status, transfer.headers, transfer.content_type)
        is_stream = head.status == 200 and head.content_type == "text/event-stream"
        body = b"" if is_stream else transfer.read()
        self._count_against_limits(body)
        self._queue(self._receive_response, exchange, head, body)
        if is_stream:
            parser = sse.Parser(LIMITS.message_size)
            for chunk in transfer.chunks():
                for event in parser.feed(chunk):
                    self._count_against_limits(event.data)
                    self._queue(self._receive_event, exchange, event)
            if not transfer.aborted.is_set() and b'"jsonrpc"' in (rest := parser.unfinished()):
                self._queue(exchange.flaws.append, (UNFINISHED, rest))

    # The rest runs on the checker's thread.

    def _receive_response(self, exchange: Exchange, head: _Head, body: bytes) -> None:
        if not exchange.status:  # A resumed exchange keeps its first response.
            exchange.status, exchange.headers, exchange.content_type = head
            exchange.body = body
            self._handle_body(exchange)

    def _receive_login_failure(self, exchange: Exchange, head: _Head, cause: str) -> None:
        exchange.no_reply_reason = cause
        self._receive_response(exchange, head, b"")

    def _receive_event(self, exchange: Exchange, event: sse.ServerSentEvent) -> None:
        exchange.events.append(event)
        self._handle_event(exchange, event)

    def _receive_end(self, exchange: Exchange, failure: str, over_limit: bool) -> None:
        exchange.ended, exchange.over_limit = True, over_limit
        exchange.no_reply_reason = exchange.no_reply_reason or failure

    def _handle_body(self, exchange: Exchange) -> None:
        # Only a request must be answered with a message. Any other POST's body is read if it looks like one.
        looks_like_message = exchange.sent is not None and b'"jsonrpc"' in exchange.body
        if exchange.id is not None or looks_like_message:
            self._receive(exchange.body, exchange)

    def _handle_event(self, exchange: Exchange, event: sse.ServerSentEvent) -> None:
        if event.type == "message":
            self._receive(event.data, exchange)


def _authorize(auth: Callable[[Any], Any], request: Any) -> Any:
    """OAuth leaves a 401 that may mean a lost session for the client to deal with. The checker would not do so."""
    request.reopens_session = False
    return auth(request)
