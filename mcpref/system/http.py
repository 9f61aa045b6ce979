"""One HTTP request and its response, as raw bytes.

requests supplies proxies, TLS and the connection pool, through its adapter alone: a Session would add `~/.netrc`
and follow redirects to other origins. Its timeout is per read, so a trickle defeats it; instead any thread may
`abort` an exchange, which shuts its socket down. Bodies are read below urllib3, which holds back a stream's events.
"""

from __future__ import annotations

import io
import os
import re
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin, urlsplit

from ..errors import ConfigError, Error, ProtocolError, TransportError
from ..masking import mask_url
from ..optional import need
from ..trace import Tracer
from ..version import __version__
from .compression import COMPRESSIONS, UNCOMPRESSED, Inflater
from .deadline import Deadline
from .http_trace import HttpTrace, content_type_of
from .lines import too_large
from .sockets import current, watched_adapter
from .threads import lock_for_closing

_REDIRECTS = 5
_LONGEST_CONNECT = 86400.0  # Seconds. A socket cannot take an infinite timeout.


def same_origin(one: str, other: str) -> bool:
    def origin(url: str) -> tuple[str, str | None, int]:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname, parts.port or {"https": 443}.get(parts.scheme, 80)

    try:
        return origin(one) == origin(other) and "\\" not in other  # URL parsers disagree about a backslash.
    except ValueError:
        return False


class HttpPool:
    """A pool of connections to the origin of `url`, and what goes with every request to it."""

    def __init__(
        self,
        url: str,
        *,
        tracer: Tracer,
        limit: int,
        headers: Mapping[str, str] | None = None,
        auth: Any = None,
        verify: bool | str = True,
        cert: str | tuple[str, str] | None = None,
        proxies: Mapping[str, str] | None = None,
    ) -> None:
        self.requests = requests = need("requests", "connecting to a URL")
        self.tracer, self.limit = tracer, limit
        self.headers = {"User-Agent": f"mcpref/{__version__}", "Accept-Encoding": "gzip, deflate", **(headers or {})}
        try:
            self.url: str = requests.Request("GET", re.sub(r"(?<=://)[^/?#]*@", "", url, count=1)).prepare().url
        except ValueError:
            raise ConfigError(f"{mask_url(url)!r} is not a valid URL") from None
        login = requests.utils.get_auth_from_url(url)
        if auth is None and any(login) and "authorization" not in map(str.lower, self.headers):
            auth = login
        self.auth = requests.auth.HTTPBasicAuth(*auth) if isinstance(auth, tuple) else auth
        self.options = {"verify": verify, "cert": cert, "proxies": proxies}  # OAuth uses these for other origins.
        if verify is True:
            bundles = map(os.environ.get, ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"))
            verify = next(filter(None, bundles), True)
        for path in [verify, *(cert if isinstance(cert, tuple) else [cert])]:
            if isinstance(path, str) and not os.path.exists(path):
                raise ConfigError(f"the certificate file {path!r} does not exist")
        if proxies is None:
            proxies = requests.utils.get_environ_proxies(self.url)  # This is too slow to repeat for each request.
        self.settings = {"stream": True, "verify": verify, "cert": cert, "proxies": dict(proxies)}
        self.adapter = watched_adapter()

    def close(self) -> None:
        # urllib3 2 leaves a pool's sockets to the garbage collector.
        for manager in (self.adapter.poolmanager, *self.adapter.proxy_manager.values()):
            for key in manager.pools.keys():  # noqa: SIM118 (it cannot be iterated)
                manager.pools[key].close()
        self.adapter.close()


class Exchange:
    """One thread calls `open`, reads the body and calls `close`. Any thread may call `abort`.

    Every failure is an mcpref Error. An exchange may be opened again after `close`.
    """

    def __init__(self, pool: HttpPool, trace: HttpTrace | None = None) -> None:
        self._pool, self.trace = pool, trace
        self._lock = threading.Lock()  # Keeps `abort` off a socket that has gone back to the pool.
        self._socket: socket.socket | None = None
        self._response: Any = None
        self.aborted = threading.Event()
        self._abort_begun = False
        self.sent = False  # Whether any byte of a request has left.
        self.read_timeout: float | None = None  # Seconds for each read or write. By default only `abort` ends one.
        # Headers for this exchange alone. They outrank those of the pool, and those that its auth object sets.
        self.callers_headers: Mapping[str, str] = {}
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
        self.release(self._socket)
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
                with suppress(OSError, TypeError):
                    # Not SSLSocket.shutdown, which takes the TLS state from under the reader.
                    socket.socket.shutdown(getattr(self._socket, "socket", self._socket), socket.SHUT_RDWR)
            return self.sent

    def use(self, sock: socket.socket, *, sending: bool = False) -> None:
        """Called from inside urllib3 with the socket that this exchange is about to wait on."""
        with self._lock:
            if self.aborted.is_set():
                raise ConnectionAbortedError
            self._socket = sock
            self.sent |= sending

    def release(self, sock: socket.socket | None) -> None:
        """Called from inside urllib3 before a socket is closed or goes back to the pool."""
        with self._lock:
            if self._socket is sock:
                self._socket = None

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
        request.headers.update(self.callers_headers)
        # An auth object would answer a 401 to the caller's token by sending the request again with its own.
        auth = None if "authorization" in map(str.lower, self.callers_headers) else pool.auth
        if body is not None:
            request.headers["Content-Length"] = str(len(body))
        settings = {**pool.settings, "timeout": (min(max(timeout, 0.001), _LONGEST_CONNECT), self.read_timeout)}
        self.sent = False
        outer, current.exchange = current.exchange, self  # An auth hook may open exchanges of its own.
        try:
            if auth is not None:
                request.prepare_cookies(None)  # Auth hooks that resend a request expect a cookie jar.
                # OAuth makes requests of its own, with the same settings, and gives up when this one does.
                request.pool, request.aborted = pool, self.aborted
                request.has_callers_headers = bool(self.callers_headers)
                ours = set(request.headers.values())
                request = auth(request)
                request.headers.update(self.callers_headers)
                tracer.secrets.add_headers(request.headers, known=ours)
            self._response = pool.adapter.send(request, **settings)
            if auth is not None:
                self._run_auth_hooks(request, settings)
        except Error:
            raise
        except Exception as error:  # requests, urllib3, http.client and ssl each have their own errors.
            raise self._trace_failure(self._failure(error)) from None
        finally:
            current.exchange = outer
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
        body = raw._fp  # This is an http.client.HTTPResponse.
        try:
            while chunk := body.read1(1 << 18):
                yield chunk
        except Exception as error:
            raise self._failure(error) from None
        if body.length or self.aborted.is_set():  # Either can look like a clean end.
            raise TransportError("the reply was cut off", maybe_sent=True)
        body.close()
        self.release(self._socket)
        raw.release_conn()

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
        hint = "; to trust another CA, set verify or REQUESTS_CA_BUNDLE" if "CERTIFICATE_VERIFY" in reason else ""
        return TransportError(f"cannot reach {mask_url(self._pool.url)} {through}".rstrip() + f": {reason}{hint}")
