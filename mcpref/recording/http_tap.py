"""Standing between any client and one HTTP server, as a reverse proxy on loopback.

- Every request goes to the server's origin, under the path that the client asked for. No other origin is contacted.
- A response is passed on as it arrives. Only what names one of the two origins is changed: Host, Origin, Location and
  the `endpoint` event.
- A hang-up is passed on in both directions. The client's is how 2026-07-28 cancels a request, so the thread of each
  connection goes back to reading while a second one relays the response.
- The server cannot see the Host that the client used, so the defence against DNS rebinding has to be here.
"""

from __future__ import annotations

import io
import os
import re
import socket
import socketserver
import struct
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from string import punctuation
from typing import Any
from urllib.parse import quote, urlsplit

from ..errors import ConfigError, Error
from ..system.deadline import Deadline
from ..system.http_trace import content_type_of
from ..system.sockets import hang_up
from ..system.threads import start_thread
from ..system.workers import abort_and_join
from ..trace import TraceOption, Tracer
from ..transports.target import ServerTarget
from .observer import HttpObserver, ObservedExchange
from .payloads import LIMITS, PIECE
from .upstream import Forwarded, HeaderList, end_to_end, moved, with_endpoint_moved

_LOOPBACK = r"(?i:localhost|127\.0\.0\.1|\[::1\])(:[0-9]{1,5})?"


class HttpTap(socketserver.TCPServer):
    """A proxy to `target`, which clients reach at `url`. Call `serve_forever` in a `with` block."""

    allow_reuse_address = os.name == "posix"  # Elsewhere it would let two servers share the port.
    request_queue_size = 256

    def __init__(self, target: ServerTarget, trace: TraceOption, port: int = 0) -> None:
        secrets = target.secrets()
        self.tracer = Tracer(target.label(), trace, secrets)
        self.observer = HttpObserver(self.tracer)
        self.pool = target.http_pool(Tracer(self.tracer.server, None, secrets), LIMITS.message_size)
        server = urlsplit(self.pool.url)
        self.origin = f"{server.scheme}://{server.netloc}"
        self.stopping = False
        self._clients: dict[socket.socket, threading.Thread] = {}
        self._lock = threading.Lock()
        self.forwarded: set[Forwarded] = set()
        if port and port == server.port and re.fullmatch(_LOOPBACK, server.netloc):
            raise ConfigError(f"port {port} is the server's own; the tap needs another")
        try:
            super().__init__(("127.0.0.1", port), _Client)
        except (OSError, OverflowError) as error:
            raise ConfigError(f"cannot listen on port {port}: {getattr(error, 'strerror', error)}") from None
        self.url = moved(self.pool.url, self.origin, f"http://127.0.0.1:{self.server_address[1]}")

    def process_request(self, request: Any, client_address: Any) -> None:
        def serve() -> None:
            try:
                self.finish_request(request, client_address)
            except Exception:
                self.handle_error(request, client_address)
            finally:
                with self._lock:
                    self._clients.pop(request, None)
                request.close()

        with self._lock:
            self._clients[request] = start_thread("tap-client", serve)

    def handle_error(self, request: Any, client_address: Any) -> None:
        error = sys.exc_info()[1]
        if not isinstance(error, OSError):  # That would be a client which has left.
            self.tracer.warn("the tap dropped a connection", repr(error))

    def server_close(self) -> None:
        """Hang up on every client and on the server, and wait for the threads to end."""
        super().server_close()
        self.stopping = True
        with self._lock:
            clients = dict(self._clients)
        for client in clients:
            hang_up(client)
        abort_and_join(list(self.forwarded.copy()), clients.values(), 2)
        self.pool.close()


class _Refusal(Exception):
    """Its arguments are an HTTP status and the reason."""


class _Client(BaseHTTPRequestHandler):
    """One connection of a client."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: HttpTap  # pyright: ignore[reportIncompatibleVariableOverride]
    rfile: io.BufferedReader  # pyright: ignore[reportIncompatibleVariableOverride]
    _how_to_shut = socket.SHUT_RDWR

    def __getattr__(self, name: str) -> Callable[[], None]:
        """The base class looks for do_GET, do_POST and so on. Which methods exist is for the server to say."""
        if name.startswith("do_"):
            return self._serve
        raise AttributeError(name)

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        """The base class calls this for what is not HTTP. Its `message` quotes the request, with any secret in it."""
        self.request_version = self.protocol_version
        self._refuse(code, "this is not an HTTP/1.1 request that the tap can read")

    def _serve(self) -> None:
        try:
            self._admit()
            body = self._read_body()
        except _Refusal as refusal:
            self._refuse(*refusal.args)
            return
        forwarded = Forwarded(self.server.pool)
        relay = start_thread("tap-relay", lambda: self._relay(forwarded, body))
        self.server.forwarded.add(forwarded)
        has_next_request = False
        with suppress(OSError):
            has_next_request = bool(self.rfile.peek(1)) and not self.server.stopping
        if not has_next_request:
            forwarded.abort()
        relay.join()
        self.server.forwarded.discard(forwarded)

    def _admit(self) -> None:
        if not re.fullmatch(_LOOPBACK, ",".join(self.headers.get_all("Host", [])).strip()):
            raise _Refusal(403, "the Host header must name a loopback address")
        for origin in self.headers.get_all("Origin", []):
            if not re.fullmatch(f"https?://{_LOOPBACK}", origin.strip()):
                raise _Refusal(403, "the Origin header must name a loopback address")
        if not self.path.startswith("/") or self.command == "CONNECT":
            raise _Refusal(400, "the tap leads to one server, so a request must name a path; it is not a forward proxy")
        if self.headers.get_payload():  # The standard library leaves there what follows a line that is no header.
            raise _Refusal(400, "a line among the headers is not a header")

    def _read_body(self) -> bytes | None:
        lengths, codings = (self.headers.get_all(name, []) for name in ("Content-Length", "Transfer-Encoding"))
        body = io.BytesIO()
        if not lengths and not codings:
            return None
        if not codings and len(lengths) == 1 and re.fullmatch("[0-9]{1,18}", lengths[0].strip()):
            self._read_into(body, int(lengths[0]))
        elif not lengths and [coding.strip().lower() for coding in codings] == ["chunked"]:
            self._read_chunks_into(body)
        else:
            raise _Refusal(400, "a body needs either one Content-Length or Transfer-Encoding: chunked")
        return body.getvalue()

    def _read_chunks_into(self, body: io.BytesIO) -> None:
        while line := re.fullmatch(rb"([0-9A-Fa-f]{1,16})[ \t]*(;.*)?\r?\n", self.rfile.readline(PIECE)):
            if not (size := int(line[1], 16)):
                while self.rfile.readline(PIECE).strip():  # Trailers are not passed on.
                    pass
                return
            self._read_into(body, size)
            if self.rfile.readline(2).strip():
                break
        raise _Refusal(400, "the chunks of the body are malformed")

    def _read_into(self, body: io.BytesIO, size: int) -> None:
        if body.tell() + size > LIMITS.message_size:
            raise _Refusal(413, f"the body of a request may have {LIMITS.message_size >> 20} MiB at most")
        if body.write(self.rfile.read(size)) < size:
            raise _Refusal(400, "the request ended before its body did")

    def _refuse(self, status: int, reason: str) -> None:
        self.server.tracer.warn(f"the tap refused a request with HTTP {status}: {reason}")
        self._answer(status, reason)
        # Closing with input unread would reset the connection, and the client might never see the answer.
        deadline = Deadline(1)
        self.connection.settimeout(1)
        while self.rfile.read1(PIECE) and not deadline.expired:
            pass

    def _answer(self, status: int, text: str) -> None:
        """Send a response of the tap's own, as the last on this connection."""
        body = f"mcpref tap: {text}\n".encode()
        framing = [("Content-Length", str(len(body))), ("Connection", "close")]
        self._send_head(status, None, [("Content-Type", "text/plain; charset=utf-8"), *framing])
        self.wfile.write(body)
        hang_up(self.connection, socket.SHUT_WR)

    def _send_head(self, status: int, reason: str | None, headers: HeaderList) -> None:
        self.send_response_only(status, reason)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()

    @property
    def _own_origin(self) -> str:
        """The tap's origin, as this client spells it."""
        return f"http://{self.headers['Host'].strip()}"

    def _relay(self, forwarded: Forwarded, body: bytes | None) -> None:
        tap = self.server
        url = tap.origin + quote(self.path, safe=punctuation, encoding="latin-1")
        headers = [(name, self._for_server(name, value)) for name, value in self.headers.items()]
        observed = tap.observer.request(self.command, url, headers, body or b"")
        try:
            response = forwarded.send(self.command, url, end_to_end(headers), body)
            self._pass_on(response, forwarded, observed)
        except Exception as error:
            self.close_connection = True
            with suppress(OSError):
                self._fail(error, forwarded, observed)
        finally:
            forwarded.close()
            if self.close_connection:
                hang_up(self.connection, self._how_to_shut)

    def _for_server(self, name: str, value: str) -> str:
        if name.lower() == "host":
            return urlsplit(self.server.origin).netloc
        # A page that came through the tap is the server's own. Whether to trust any other is left to the server.
        return moved(value, self._own_origin, self.server.origin) if name.lower() == "origin" else value

    def _pass_on(self, response: Any, forwarded: Forwarded, observed: ObservedExchange) -> None:
        origins = self.server.origin, self._own_origin
        observed.response(response.status, list(response.headers.items()))
        if response.status == 401 and "resource_metadata" in response.headers.get("WWW-Authenticate", ""):
            self.server.tracer.warn("OAuth logins are bound to the server's own URL; give the client a token instead")
        headers = end_to_end(list(response.headers.items()))
        headers = [(name, moved(value, *origins) if name.lower() == "location" else value) for name, value in headers]
        if self.command == "HEAD" or response.status in (204, 304):
            observed.end("server", True)
            self._send_head(response.status, response.reason, headers)
            return

        body = _observed(forwarded.body(), observed)
        is_stream = content_type_of(response.headers) == "text/event-stream"
        may_name_endpoint = is_stream and self.command == "GET" and "Mcp-Session-Id" not in self.headers
        if may_name_endpoint:
            body = with_endpoint_moved(body, response.headers.get("Content-Encoding", ""), *origins)
        # The body ends in the way that the server chose, where that is possible: by length, by chunks or by closing.
        has_length = response.length_remaining is not None and not may_name_endpoint
        server_marks_end = response.chunked or response.length_remaining is not None
        is_chunked = server_marks_end and not has_length and self.request_version == "HTTP/1.1"
        if not has_length:
            headers = [(name, value) for name, value in headers if name.lower() != "content-length"]
        if is_chunked:
            headers.append(("Transfer-Encoding", "chunked"))
        ends_by_closing = not has_length and not is_chunked
        self._send_head(response.status, response.reason, headers)
        self._reset_on_close(ends_by_closing)
        for chunk in filter(None, body):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk) if is_chunked else chunk)
        if is_chunked:
            self.wfile.write(b"0\r\n\r\n")
        self._reset_on_close(False)
        self.close_connection |= ends_by_closing

    def _reset_on_close(self, reset: bool) -> None:
        """Where closing is how a body ends, only a reset can tell the client that it was cut off."""
        how = socket.SHUT_RD if reset else socket.SHUT_RDWR  # Either wakes the thread that reads, and that one closes.
        if how != self._how_to_shut:
            self._how_to_shut = how
            linger = struct.pack("HH" if os.name == "nt" else "ii", reset, 0)
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)

    def _fail(self, error: Exception, forwarded: Forwarded, observed: ObservedExchange) -> None:
        if self.server.stopping:
            return  # Neither side has hung up, so the recording simply ends.
        if forwarded.aborted.is_set() or isinstance(error, OSError):
            observed.end("client", False)
        elif forwarded.sent:
            observed.end("server", False, error.cause if isinstance(error, Error) else str(error))
        else:
            cause = error.cause if isinstance(error, Error) else repr(error)
            observed.end("server", False, cause)
            self.server.tracer.warn("the tap answered HTTP 502", cause)
            self._answer(502, cause)


def _observed(body: Iterator[bytes], observed: ObservedExchange) -> Iterator[bytes]:
    for chunk in body:
        observed.data(chunk)
        yield chunk
    observed.end("server", True)
