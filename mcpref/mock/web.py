"""A small HTTP/1.1 server on loopback, written out so that a fault can touch any byte of a response.

Each connection has a thread that only reads, so a client that hangs up is noticed while its request is being served.
"""

from __future__ import annotations

import contextlib
import json
import os
import socket
import sys
import threading
from collections.abc import Iterable
from http import HTTPStatus
from typing import IO, Any, Callable
from urllib.parse import parse_qsl

from .context import Signal, mapping
from .observers import HttpObserver, ObservedExchange
from .server import Server, parse

_LINE_LIMIT = 1 << 16
_HEADER_LIMIT = 200
_BODY_LIMIT = 1 << 28
_MALFORMED = (
    f"Malformed HTTP request: send a line such as POST /mcp HTTP/1.1, fewer than {_HEADER_LIMIT} headers, "
    f"an empty line, and a body of up to {_BODY_LIMIT >> 20} MiB whose size in bytes is its Content-Length"
)


class HangUp(Exception):
    """Close the connection here."""


class Request:
    """An HTTP request. Header names are in lower case, and `message` is the body read as JSON."""

    def __init__(self, server: Server, origin: str, method: str, target: str, headers: dict[str, str], body: bytes):
        self.server, self.origin, self.method, self.headers, self.body = server, origin, method, headers, body
        self.url = origin + target
        self.path, _, query = target.partition("?")
        self.query = dict(parse_qsl(query, keep_blank_values=True))
        self.spellings: list[str] = []  # the header names as they were sent
        self.message = parse(body)
        self.gone = Signal()  # the client hung up, or the mock stopped, before the response was complete

    @property
    def rpc_method(self) -> Any:
        return mapping(self.message).get("method")

    def __repr__(self) -> str:
        return f"<{self.method} {self.path} {self.rpc_method or ''}>"


class Response:
    """A body that is not bytes is sent piece by piece: in chunks, unless the headers give a length or say `close`."""

    def __init__(self, status: int, headers: dict[str, str] | None = None, body: bytes | Iterable[bytes] = b"") -> None:
        self.status, self.headers, self.body = status, headers or {}, body
        self.hang_up = False  # close the connection afterwards, without saying so
        self.interim = b""  # 1xx responses to send first

    @classmethod
    def json(cls, status: int, value: Any, headers: dict[str, str] | None = None) -> Response:
        return cls(status, {"Content-Type": "application/json", **(headers or {})}, json.dumps(value).encode())

    @classmethod
    def text(cls, status: int, text: str, headers: dict[str, str] | None = None) -> Response:
        return cls(status, {"Content-Type": "text/plain; charset=utf-8", **(headers or {})}, text.encode())


class Listener:
    def __init__(
        self, server: Server, port: int, respond: Callable[[Request], Response], observer: HttpObserver
    ) -> None:
        self._server, self._respond, self._observer = server, respond, observer
        self._socket = socket.socket()
        try:
            if os.name == "posix":  # elsewhere it would let two servers share the port
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self._socket.bind(("127.0.0.1", port))
            self._socket.listen(256)
        except BaseException:
            self._socket.close()
            raise
        self.port: int = self._socket.getsockname()[1]
        self.origin = f"http://127.0.0.1:{self.port}"
        self._connections: set[socket.socket] = set()
        self._stopping = False
        self._acceptor = threading.Thread(target=self._accept, name="mcpref-mock-accept", daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        self._stopping = True
        with contextlib.suppress(OSError), socket.socket() as knock:  # the one portable way to end accept()
            knock.settimeout(1)
            knock.connect(("127.0.0.1", self.port))
        self._acceptor.join(5)
        self._socket.close()
        self._server.close()
        for how, seconds in ((socket.SHUT_RD, 0.2), (socket.SHUT_RDWR, 2)):  # at first, let last words out
            for connection in list(self._connections):
                _shut(connection, how)
            self._server.join(seconds)

    def _accept(self) -> None:
        while not self._stopping:
            with contextlib.suppress(ConnectionError):
                self._adopt(self._socket.accept()[0])

    def _adopt(self, connection: socket.socket) -> None:
        self._connections.add(connection)
        self._server.spawn("connection", lambda: self._converse(connection))

    def _converse(self, connection: socket.socket) -> None:
        request, served = None, threading.Event()
        served.set()
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with connection.makefile("rb") as incoming:
                while (following := self._read(incoming)) and not self._stopping:
                    served.wait()
                    served.clear()
                    request = following
                    self._start(connection, request, served)
        except ValueError:
            exchange = self._observer.request("(not HTTP)", self.origin, {}, b"")
            with contextlib.suppress(OSError):
                _write(connection, Response.text(400, _MALFORMED, {"Connection": "close"}), exchange)
            exchange.end("server", True)
        except OSError:
            pass
        finally:
            if request and not served.is_set():
                request.gone.set()
            served.wait()
            self._connections.discard(connection)
            connection.close()

    def _read(self, incoming: IO[bytes]) -> Request | None:
        line = incoming.readline(_LINE_LIMIT)
        if not line:
            return None
        method, target, _ = line.decode("latin-1").split()
        headers: dict[str, str] = {}
        spellings = []
        for _ in range(_HEADER_LIMIT):
            name, colon, value = incoming.readline(_LINE_LIMIT).decode("latin-1").partition(":")
            if not colon:
                break
            spellings.append(name)
            name, value = name.lower(), value.strip(" \t\r\n")
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        else:
            raise ValueError("too many headers")
        if "chunked" in headers.get("transfer-encoding", ""):
            body = bytearray()
            while size := int(incoming.readline(_LINE_LIMIT).split(b";")[0], 16):
                body += _exactly(incoming, size, _BODY_LIMIT - len(body))
                incoming.readline(_LINE_LIMIT)
            incoming.readline(_LINE_LIMIT)
            data = bytes(body)
        else:
            data = _exactly(incoming, int(headers.get("content-length", 0)), _BODY_LIMIT)
        request = Request(self._server, self.origin, method, target, headers, data)
        request.spellings = spellings
        return request

    def _start(self, connection: socket.socket, request: Request, served: threading.Event) -> None:
        as_sent = {
            name: request.headers[name.lower()] for name in {each.lower(): each for each in request.spellings}.values()
        }
        exchange = self._observer.request(request.method, request.url, as_sent, request.body)

        def serve() -> None:
            keep = is_whole = False
            ender = "server"
            try:
                response = self._respond(request)
                is_whole = _write(connection, response, exchange, head_only=request.method == "HEAD")
                if request.gone.is_set() and not self._stopping and not isinstance(response.body, bytes):
                    ender, is_whole = "client", False
                said = (response.headers.get("Connection"), request.headers.get("connection", "").lower())
                keep = not response.hang_up and "close" not in said
            except (HangUp, OSError) as error:
                if isinstance(error, OSError) and not self._stopping:
                    ender = "client"
                request.gone.set()
            finally:
                exchange.end(ender, is_whole)
                if not keep:
                    _shut(connection, socket.SHUT_RDWR)
                served.set()

        self._server.spawn("request", serve)


def _shut(connection: socket.socket, how: int) -> None:
    with connection.makefile("rb", 0):  # this keeps the reader, once woken, from closing the socket under us
        with contextlib.suppress(OSError):
            connection.shutdown(how)
        if sys.platform == "win32":  # there, a shutdown does not end a read or a write that is under way
            import ctypes

            ctypes.WinDLL("kernel32").CancelIoEx(ctypes.c_void_p(connection.fileno()), None)


def _exactly(incoming: IO[bytes], size: int, limit: int) -> bytes:
    if not 0 <= size <= limit:
        raise ValueError("the body is too long")
    data = incoming.read(size)
    if len(data) < size:
        raise ConnectionResetError
    return data


_PHRASES = {status.value: status.phrase for status in HTTPStatus}


def _write(
    connection: socket.socket, response: Response, exchange: ObservedExchange, *, head_only: bool = False
) -> bool:
    """Returns whether the body was as long as its headers said, since a fault may cut it short."""
    headers, body = dict(response.headers), response.body
    if isinstance(body, bytes) and response.status != 204:
        headers.setdefault("Content-Length", str(len(body)))
    chunked = not isinstance(body, bytes) and "Content-Length" not in headers and headers.get("Connection") != "close"
    if chunked:
        headers["Transfer-Encoding"] = "chunked"
    lines = [f"HTTP/1.1 {response.status} {_PHRASES.get(response.status, '')}", *map(": ".join, headers.items())]
    head = response.interim + "\r\n".join([*lines, "", ""]).encode("latin-1")
    exchange.response(response.status, headers)
    if head_only:
        connection.sendall(head)
        return True
    if isinstance(body, bytes):
        exchange.data(body)
        connection.sendall(head + body)
        size = len(body)
    else:
        connection.sendall(head)
        size = 0
        for piece in filter(None, body):
            exchange.data(piece)
            connection.sendall(b"%x\r\n%b\r\n" % (len(piece), piece) if chunked else piece)
            size += len(piece)
        if chunked:
            connection.sendall(b"0\r\n\r\n")
    return headers.get("Content-Length", str(size)) == str(size)
