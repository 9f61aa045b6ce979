"""Streamable HTTP as the legacy era has it: the POSTs of `http.py`, plus what a session adds.

- The reply to `initialize` may carry `Mcp-Session-Id`, which then goes on every request. 404 says that the session
  has expired, and DELETE ends it ("Session Management").
- A GET opens a stream for what the server sends of its own accord ("Listening for Messages from the Server").
- A stream whose events have ids is resumed by a GET with `Last-Event-ID` ("Resumability and Redelivery").
"""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Mapping
from contextlib import suppress

from ..errors import Error, ProtocolError, RemoteError, SessionExpired, TransportError
from ..limits import Limits
from ..system.backoff import Backoff
from ..system.deadline import Deadline
from ..system.http_pool import HttpPool
from .http import DRAIN, Stream
from .http_legacy import LegacyHttp

_DEFAULT_RETRY = 0.5  # Seconds before a stream is reopened, if the server has sent no `retry`.
_TEMPORARY = (409, 429, 502, 503, 504)  # A GET that gets one of these may well work later.
_STRANGER = ("GET", {"Accept": "application/json", "Mcp-Session-Id": "none"})  # It asks for no stream or session.


class HttpSession(LegacyHttp):
    def __init__(self, pool: HttpPool, limits: Limits, retry: bool) -> None:
        super().__init__(pool, limits, retry)
        self._session_headers: dict[str, str] = {}  # Every request after `initialize` carries these.
        self._expired = False
        self._listening = threading.Lock()  # Whoever takes this opens the GET stream.
        # The GET and the DELETE are the whole session's, whichever caller happens to set them off.
        self._own_context = contextvars.copy_context()

    def set_protocol_version(self, version: str) -> None:
        self._session_headers = {**self._session_headers, "MCP-Protocol-Version": version}

    def listen(self, deadline: Deadline) -> None:
        if not self._listening.acquire(blocking=False):
            return
        stream, attempted = Stream(self._new_exchange(), deadline), threading.Event()
        try:
            self._own_context.copy().run(
                self._workers.run, stream.exchange, lambda: self._keep_listening(stream, attempted)
            )
        except Error:
            self._listening.release()
            raise
        # What the server sends before the stream is open may be lost. But some servers hold their headers back
        # until the first event, so this wait is short.
        attempted.wait(min(1, deadline.left() / 2))

    def _post(self, stream: Stream, headers: Mapping[str, str], body: bytes) -> None:
        super()._post(stream, {**headers, **self._session_headers}, body)
        self._expired = False  # A 404 may have been meant for one caller alone.
        session_id = stream.exchange.headers.get("Mcp-Session-Id")
        if session_id and not self._session_headers:
            if not (session_id.isascii() and session_id.isprintable()):
                raise ProtocolError("the server's session id is not visible ASCII")
            self._session_headers = {"Mcp-Session-Id": session_id}
            stream.exchange.begin_session(_STRANGER)

    def _interpret_for_session(self, error: RemoteError | TransportError) -> Error:
        if error.status == 404 and "Mcp-Session-Id" in self._session_headers:
            self._expired = True
            return SessionExpired(f"the server no longer accepts the session: {error.cause}", status=error.status)
        return error

    def _read_events(self, stream: Stream) -> None:
        """Read a request's stream, and resume it for as long as the caller waits."""
        backoff = Backoff(first=0.05, longest=1)
        while True:
            try:
                super()._read_events(stream)
            except TransportError:
                if not stream.last_event_id:
                    raise
            if stream.answered or not stream.last_event_id:
                return
            try:
                self._get(stream, _pause(stream, backoff))
            except Error as error:
                cause = f"the reply was cut off, and could not be resumed ({error.cause})"
                raise TransportError(cause, maybe_sent=True) from None

    def _get(self, stream: Stream, pause: float) -> None:
        """Open the stream with a GET, after `pause` seconds."""
        exchange, headers = stream.exchange, {"Accept": "text/event-stream", **self._session_headers}
        exchange.close()
        if stream.last_event_id:
            self._tracer.note(f"the stream broke off; resuming after event {stream.last_event_id} in {pause:g} s")
            headers["Last-Event-ID"] = stream.last_event_id.encode().decode("latin-1")  # HTTP has no UTF-8.
        if exchange.aborted.wait(min(pause, 3600)):
            raise TransportError("the connection is closed")
        exchange.open("GET", self._pool.url, headers, timeout=10)
        if exchange.status != 200 or exchange.content_type != "text/event-stream":
            exchange.read_briefly(DRAIN)
            raise TransportError(f"a GET got HTTP {exchange.status} and no event stream", status=exchange.status)

    def _keep_listening(self, stream: Stream, attempted: threading.Event) -> None:
        """Hold the GET stream open until the transport is closed, or the server shows that it has none."""
        # A server may end the stream at any time and have us poll, so a stream that works is soon reopened.
        after_end, after_failure = Backoff(first=0.05, longest=2), Backoff(first=0.5, longest=30)
        pause, has_worked = 0.0, False
        while not stream.exchange.aborted.is_set():
            try:
                self._get(stream, pause)
            except Error as error:
                attempted.set()
                if not self._should_get_again(stream, error, has_worked):
                    return
                pause = _pause(stream, after_failure)
                continue
            attempted.set()
            has_worked, long_enough = True, Deadline(5)
            with suppress(Error):
                super()._read_events(stream)
            if long_enough.expired:
                after_end.reset()
                after_failure.reset()
            # Without `retry`, the server is not asking to be polled: a stream that ends at once has failed.
            pause = _pause(stream, after_failure if stream.retry is None else after_end)

    def _should_get_again(self, stream: Stream, error: Error, has_worked: bool) -> bool:
        """Decide what a failed GET means. If it means that the session is gone, say so to the receiver."""
        status = error.status if isinstance(error, TransportError) else None
        if status == 405:
            self._tracer.note(f"{error.cause}, so the server speaks only in its replies")
            return False
        if not has_worked:
            if status is None or status in _TEMPORARY:
                return True
            self._tracer.forgive("the server offers no event stream, and does not say so with 405", error.cause)
            return False
        if status == 400 and stream.last_event_id:
            stream.last_event_id = None  # The server may have forgotten only the event, and not the session.
            return True
        if status is not None and 400 <= status < 500 and status not in _TEMPORARY:
            error = SessionExpired(f"the server no longer accepts the session: {error.cause}", status=status)
        elif status is not None or stream.exchange.sent:
            return True  # The server is still there.
        self._receiver.mark_lost(error, fail_pending=False)
        return False

    def _end_session(self, grace: float) -> None:
        headers, self._session_headers = self._session_headers, {}
        if "Mcp-Session-Id" not in headers or self._expired:
            return
        exchange, ended = self._new_exchange(), threading.Event()

        def delete() -> None:
            with suppress(Error):  # This is a courtesy, which the server may refuse.
                exchange.open("DELETE", self._pool.url, headers, timeout=grace)
            ended.set()

        with suppress(Error):
            self._own_context.copy().run(self._workers.run, exchange, delete, closing=True)
            ended.wait(grace)


def _pause(stream: Stream, backoff: Backoff) -> float:
    """The server's `retry` is the least that we wait. The backoff keeps a tiny one from making us spin."""
    return max(_DEFAULT_RETRY if stream.retry is None else stream.retry, backoff.next_pause())
