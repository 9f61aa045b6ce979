"""One HTTP request and its response, as raw bytes.

The timeout of requests is per read, so a trickle defeats it. Instead any thread may `abort` an exchange, which shuts
its socket down. A body is passed on as it arrives, and is decompressed here, where its size can be bounded.
"""

from __future__ import annotations

import io
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin

from ..errors import Error, ProtocolError, TransportError
from ..masking import mask_url
from .compression import COMPRESSIONS, UNCOMPRESSED, Inflater
from .deadline import Deadline
from .http_caller import Caller
from .http_cookies import Stranger
from .http_pool import HttpPool, same_origin
from .http_trace import HttpTrace, content_type_of
from .lines import too_large
from .sockets import hang_up
from .threads import lock_for_closing

if TYPE_CHECKING:
    from .http_channel import Channel

_REDIRECTS = 5
_LONGEST_CONNECT = 86400.0  # Seconds. A socket cannot take an infinite timeout.


class Exchange:
    """One thread calls `open`, reads the body and calls `close`. Any thread may call `abort`.

    Every failure is an mcpref Error. An exchange may be opened again after `close`.
    """

    def __init__(self, pool: HttpPool, trace: HttpTrace | None = None) -> None:
        self._pool, self.trace = pool, trace
        self._lock = threading.Lock()  # Keeps `abort` off a socket that has gone back to the pool.
        self._socket: socket.socket | None = None
        self._channel: Channel | None = None
        self._response: Any = None
        self.aborted = threading.Event()
        self._abort_begun = False
        self.sent = False  # Whether any byte of a request has left.
        self.read_timeout: float | None = None  # Seconds for each read or write. By default only `abort` ends one.
        self.caller = Caller(pool, self.aborted)
        self.url = pool.url  # Redirects change it.
        self.status = 0
        self.headers: Mapping[str, str] = {}  # Those of the response, whose names match in any case.

    def open(
        self, method: str, url: str, headers: Mapping[str, str | None], body: bytes | None = None, *, timeout: float
    ) -> None:
        """Send a request and read the response's headers. A header given as None is left out.

        `timeout` bounds only the making of a TCP connection, the one wait that `abort` cannot end.
        """
        if self.trace and body is None:
            self.trace.relabel()
        for _ in range(_REDIRECTS):
            self.url = url
            self._send(method, url, headers, body, timeout)
            if self.status not in (301, 302, 303, 307, 308) or "Location" not in self.headers:
                return
            self.close()
            with suppress(ValueError):
                url = urljoin(url, self.headers["Location"])
            # Another origin would get our credentials, and a POST does not survive a 301, 302 or 303.
            if not same_origin(self._pool.url, url) or (self.status < 307 and method != "GET"):
                where = self._pool.tracer.secrets.excerpt(mask_url(url))
                cause = f"HTTP {self.status} redirects to {where}; only a 307 or 308 within one origin is followed"
                # After a POST, 302 and 303 can mean "done, and the outcome is over there".
                ran = self.status in (302, 303)
                raise TransportError(f"{cause}, so use that URL if you trust it", maybe_sent=ran, status=self.status)
        raise TransportError(f"HTTP {self.status}: too many redirects", status=self.status)

    @property
    def content_type(self) -> str:
        return content_type_of(self.headers)

    def chunks(self) -> Iterator[bytes]:
        """The body as it arrives, decompressed in bounded pieces."""
        return self.trace.watch(self._decoded_chunks(), self._trace_failure) if self.trace else self._decoded_chunks()

    def _decoded_chunks(self) -> Iterator[bytes]:
        if self._response._content_consumed:  # An auth hook has read it.
            yield self._response.content
            return
        encoding = self.headers.get("Content-Encoding", "").strip().lower()
        if encoding in UNCOMPRESSED:
            yield from self._raw_chunks()
        elif encoding in COMPRESSIONS:
            inflater = Inflater()
            for chunk in self._raw_chunks():
                yield from inflater.feed(chunk)
        else:
            raise ProtocolError(f"the server used Content-Encoding {encoding!r}, which was not offered")

    def read(self) -> bytes:
        """The whole body."""
        body = io.BytesIO()  # It grows in place, and hands its bytes over without a copy.
        for chunk in self.chunks():
            if body.tell() + len(chunk) > self._pool.limit:
                raise too_large(self._pool.limit)
            body.write(chunk)
        return body.getvalue()

    def read_briefly(self, seconds: float, chunks: Iterator[bytes] | None = None) -> bytes:
        """As much of the body, or of what is left of its `chunks`, as comes promptly. Never fails."""
        deadline, body = Deadline(seconds), b""
        with suppress(Error, OSError):
            if self._socket:
                self._socket.settimeout(seconds)
            for chunk in chunks or self.chunks():
                body += chunk
                if len(body) > 65536 or deadline.expired:
                    break
        if self.trace:
            self.trace.hang_up()
        return body

    def close(self) -> None:
        """Give the connection back to the pool if the body was read to its end; else drop it."""
        response, self._response = self._response, None
        if response is not None:
            response.close()
        self._leave_channel()
        if self.trace:
            self.trace.hang_up()

    def abort(self) -> bool:
        """Hang up. Returns whether the request may have reached the server."""
        with lock_for_closing(self._lock):
            # `Event.set` takes a lock, so a signal handler that has interrupted it must not call it again.
            if not self._abort_begun:
                self._abort_begun = True
                self.aborted.set()
            if self._socket is not None:
                hang_up(self._socket)
            return self.sent

    def use(self, sock: socket.socket, *, sending: bool = False) -> None:
        """Called from inside urllib3 with the socket that this exchange is about to wait on."""
        with self._lock:
            if self.aborted.is_set():
                raise ConnectionAbortedError
            self._socket = sock
            self.sent |= sending

    def release(self) -> None:
        """Called before the socket is closed, or goes back to the pool."""
        with self._lock:
            self._socket = None

    def pass_through(self, request: Any, transmit: Callable[..., Any]) -> Any:
        """Called by the channel for each request, to `transmit` it with its cookies and record it."""
        sent = self.sent
        try:
            outgoing = self.caller.with_cookies(request, transmit)
        finally:
            self.sent = sent  # Whatever that has sent was not the request.
        response = self.trace.send(outgoing, partial(transmit, outgoing)) if self.trace else transmit(outgoing)
        response.request = request
        self.caller.keep_cookies(request, response)
        return response

    def begin_session(self, stranger: Stranger) -> None:
        """The response has opened a session, so the pool's later requests must reach the same backend."""
        self.caller.begin_session(self._response.request, stranger)

    def _own_channel(self) -> Channel:
        if self._channel is None:
            self._channel = self._pool.take()
            self._channel.exchange = self
        return self._channel

    def _leave_channel(self) -> None:
        self.release()
        channel, self._channel = self._channel, None
        if channel is not None:
            channel.exchange = None
            if self.aborted.is_set():
                channel.close()
            else:
                self._pool.give_back(channel)

    def _send(
        self, method: str, url: str, headers: Mapping[str, str | None], body: bytes | None, timeout: float
    ) -> None:
        pool, tracer = self._pool, self._pool.tracer
        request = pool.requests.PreparedRequest()
        request.method, request.url, request.body = method, url, body
        request.headers = pool.requests.structures.CaseInsensitiveDict(pool.headers)
        for name, value in headers.items():
            if value is None:
                request.headers.pop(name, None)
            else:
                request.headers[name] = value
        if body is not None:
            request.headers["Content-Length"] = str(len(body))
        self.caller.add_headers(request)
        # An auth object would answer a 401 to the caller's token by sending the request again with its own.
        auth = None if "authorization" in map(str.lower, self.caller.headers) else pool.auth
        settings = {**pool.settings, "timeout": (min(max(timeout, 0.001), _LONGEST_CONNECT), self.read_timeout)}
        self.sent = False
        try:
            if auth is not None:
                request.prepare_cookies(None)  # Auth hooks that resend a request expect a cookie jar.
                # OAuth makes requests of its own, with the same settings, and gives up when this one does.
                request.pool, request.aborted = pool, self.aborted
                request.has_callers_headers = bool(self.caller.headers)
                ours = set(request.headers.values())
                request = auth(request)
                request.headers.update(self.caller.headers)
                tracer.secrets.add_headers(request.headers, known=ours)
            self._response = self._own_channel().send(request, **settings)
            if auth is not None:
                self._run_auth_hooks(request, settings)
        except Error:
            raise
        except Exception as error:  # requests, urllib3, http.client and ssl each have their own errors.
            raise self._trace_failure(self._failure(error)) from None
        self.status, self.headers = self._response.status_code, self._response.headers

    def _run_auth_hooks(self, request: Any, settings: dict[str, Any]) -> None:
        """Let the auth object see the response. It may answer a 401 by sending the request again."""
        first = self._response
        self.sent = first.status_code not in (401, 403)  # A refused request did not run, however long a login takes.
        hooks = self._pool.requests.hooks
        self._response = last = hooks.dispatch_hook("response", request.hooks, first, **settings)
        if last is not first:
            self._pool.tracer.secrets.add(last.request.headers.get("Authorization", ""))

    def _raw_chunks(self) -> Iterator[bytes]:
        raw = self._response.raw
        read = getattr(raw, "read1", raw.read)  # Where urllib3 has no `read1`, the channel makes `read` act as one.
        try:
            while chunk := read(1 << 18, decode_content=False):
                yield chunk
        except Exception as error:
            raise self._failure(error) from None
        if raw.length_remaining or self.aborted.is_set():  # Either can look like a clean end.
            raise TransportError("the reply was cut off", maybe_sent=True)
        # The reader may wake a caller whose next request could use this connection.
        raw.release_conn()
        self._leave_channel()

    def _trace_failure(self, error: Error) -> Error:
        """Returns the error. If we have caused it by hanging up, `close` records that instead."""
        if self.trace and not self.aborted.is_set():
            self.trace.fail(error)
        return error

    def _failure(self, error: BaseException) -> TransportError:
        through = "through the proxy " if "Proxy" in type(error).__name__ else ""
        for _ in range(10):  # The innermost cause is the readable one.
            if type(error).__name__ in ("IncompleteRead", "InvalidChunkLength"):  # These only quote their parser.
                error = EOFError("the response ended early, with part of its body missing")
            # urllib3 1.26 reads every response while it handles a TypeError of its own.
            context = None if isinstance(error.__context__, TypeError) else error.__context__
            inner = (error.__cause__, getattr(error, "reason", None), *error.args, context)
            error = next((item for item in inner if isinstance(item, BaseException)), error)
        reason = self._pool.tracer.secrets.excerpt(getattr(error, "strerror", None) or str(error) or repr(error))
        if self.sent:
            if self.trace and isinstance(error, socket.timeout):  # It is we who have stopped waiting.
                self.trace.hang_up()
            return TransportError(f"the reply was cut off: {reason}", maybe_sent=True)
        hint = f"; {self._pool.trust.advice}" if "CERTIFICATE_VERIFY" in reason else ""
        return TransportError(f"cannot reach {mask_url(self._pool.url)} {through}".rstrip() + f": {reason}{hint}")
