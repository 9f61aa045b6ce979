"""Streamable HTTP as the legacy era has it: POST, plus what a session adds.

The reply to `initialize` may carry `Mcp-Session-Id`, which then goes on every request; 404 says that it has expired,
and DELETE ends it. A GET opens a stream for what the server sends of its own accord. A stream whose events have ids
is resumed by a GET with `Last-Event-ID`. Hanging up cancels nothing.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Mapping
from contextlib import suppress

from ..errors import Error, ProtocolError, RemoteError, SessionExpired, TransportError
from ..limits import Limits
from ..system.deadline import Deadline
from ..system.http import Exchange, HttpPool
from ..wire import jsonrpc
from ..wire.jsonrpc import Message
from .base import Done, Withdraw
from .http import Http, Stream

_RESUME_AFTER = 0.5  # seconds, when the server gave no `retry`
_NOTICES = 256  # notifications and responses that may be on their way at once
_NO_SUCH_SESSION = r"(?i)(valid|unknown|missing|expired) session|mcp-session-id|session( id)? (not found|\w* ?expired)"


class LegacyHttp(Http):
    """What both legacy HTTP transports share: a cancellation is a message, which must leave before we hang up."""

    hangs_up_to_cancel = False
    mirrors_headers = False

    def __init__(self, web: HttpPool, limits: Limits, retry: bool) -> None:
        super().__init__(web, limits, retry)
        self._notices: set[threading.Event] = set()  # each is set once its message is delivered

    def send(self, message: Message, headers: Mapping[str, str], deadline: Deadline, done: Done) -> Withdraw:
        if jsonrpc.is_request(message):
            return super().send(message, headers, deadline, done)
        if len(self._notices) >= _NOTICES:
            raise TransportError("the server is not taking messages")
        self._notices.add(delivered := threading.Event())

        def finish(error: Error | None) -> None:
            self._notices.discard(delivered)
            delivered.set()
            done(error)

        return super().send(message, headers, deadline, finish)

    def close(self, grace: float) -> None:
        deadline, notices, self._notices = Deadline(grace), self._notices.copy(), set()
        for delivered in notices:
            delivered.wait(deadline.left())
        self._end_session(grace)
        super().close(grace)

    def _end_session(self, grace: float) -> None:
        pass


class HttpSession(LegacyHttp):
    def __init__(self, web: HttpPool, limits: Limits, retry: bool) -> None:
        super().__init__(web, limits, retry)
        self._session: dict[str, str] = {}  # the headers that every request after `initialize` carries
        self._expired = False
        self._listening = threading.Lock()  # taken once

    def opened(self, version: str) -> None:
        self._session = {**self._session, "MCP-Protocol-Version": version}

    def listen(self, deadline: Deadline) -> None:
        if self._listening.acquire(blocking=False):
            stream, ready = Stream(Exchange(self._web), deadline), threading.Event()
            self._workers.run(stream.exchange, lambda: self._keep_listening(stream, ready))
            # What is sent before the stream is open may be lost. But some servers hold their headers back.
            ready.wait(min(1, deadline.left() / 2))

    def _post(self, stream: Stream, headers: Mapping[str, str], body: bytes) -> None:
        super()._post(stream, {**headers, **self._session}, body)
        session_id = stream.exchange.headers.get("Mcp-Session-Id")
        if session_id and not self._session:
            if not (session_id.isascii() and session_id.isprintable()):
                raise ProtocolError("the server's session id is not visible ASCII")
            self._session = {"Mcp-Session-Id": session_id}

    def _refusal(self, stream: Stream) -> Error:
        error, status = super()._refusal(stream), stream.exchange.status
        # The specification says 404. Servers built on the reference example say 400, and name the session.
        named = status in (400, 404) and bool(re.search(_NO_SUCH_SESSION, error.cause))
        if isinstance(error, RemoteError):  # an answer to this very request, which may have run
            gone = named and (status == 404 or error.code in (-32000, -32001, -32600))
        else:
            gone = named or status == 404
        if gone and "Mcp-Session-Id" in self._session:
            self._expired = True
            return SessionExpired(f"the session has expired: {error.cause}", status=status)
        return error

    def _read_events(self, stream: Stream) -> None:
        """Read a request's stream, resuming it for as long as the caller waits."""
        while True:
            try:
                super()._read_events(stream)
            except TransportError:
                if not stream.last_event_id:
                    raise
            if stream.answered or not stream.last_event_id:
                return
            try:
                self._get(stream, pause=_RESUME_AFTER if stream.retry is None else stream.retry)
            except Error as error:
                cause = f"the reply was cut off, and could not be resumed ({error.cause})"
                raise TransportError(cause, maybe_sent=True) from None

    def _get(self, stream: Stream, pause: float) -> None:
        exchange, headers = stream.exchange, {"Accept": "text/event-stream", **self._session}
        exchange.close()
        if stream.last_event_id:
            self._tracer.note(f"the stream broke off; resuming after event {stream.last_event_id} in {pause:g} s")
            headers["Last-Event-ID"] = stream.last_event_id.encode().decode("latin-1")
        if exchange.aborted.wait(min(pause, 3600)):
            raise TransportError("the connection is closed")
        exchange.open("GET", self._url, headers, timeout=10)
        if exchange.status != 200 or exchange.content_type != "text/event-stream":
            exchange.read_briefly(0.2)
            raise TransportError(f"a GET got HTTP {exchange.status} and no event stream", status=exchange.status)

    def _keep_listening(self, stream: Stream, ready: threading.Event) -> None:
        pause, worked = 0.0, False
        while not stream.exchange.aborted.is_set():
            try:
                self._get(stream, pause)
            except Error as error:
                ready.set()
                status = getattr(error, "status", None)
                if not worked and status and status not in (409, 429, 502, 503, 504):  # these pass
                    self._tracer.note(f"{error.cause}, so the server speaks only in its replies")
                    return
                if status == 400 and stream.last_event_id:
                    stream.last_event_id = None  # the server may have forgotten the event, and not the session
                elif status in (400, 404) or (worked and not status and not stream.exchange.sent):
                    gone = SessionExpired(f"the session has expired: {error.cause}", status=status) if status else error
                    self._receiver.lose(gone, pending_too=False)
                    return
            else:
                worked, lasting = True, Deadline(5)
                ready.set()
                with suppress(Error):
                    super()._read_events(stream)
                pause = 0 if lasting.expired else pause
            pause = min(30, max(_RESUME_AFTER, 2 * pause)) if stream.retry is None else max(0.05, stream.retry)

    def _end_session(self, grace: float) -> None:
        session, self._session = self._session, {}
        if "Mcp-Session-Id" not in session or self._expired:
            return
        exchange, ended = Exchange(self._web), threading.Event()

        def delete() -> None:
            with suppress(Error):  # a courtesy, which the server may refuse
                exchange.open("DELETE", self._url, session, timeout=grace)
            ended.set()

        with suppress(Error):
            self._workers.run(exchange, delete)
            ended.wait(grace)
