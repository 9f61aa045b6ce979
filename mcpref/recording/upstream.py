"""The HTTP tap's side towards the server: a request sent on as it came, and the names that must change on the way.

The connections are the client's, so certificates and proxies work alike. Nothing else of the client applies: no header
is added, no cookie is kept, no redirect is followed, and a body stays compressed.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from ..optional import need
from ..system.compression import COMPRESSIONS, UNCOMPRESSED, Inflater
from ..system.http import Exchange
from ..system.http_pool import same_origin
from ..wire import sse
from .payloads import PIECE

HeaderList = list[tuple[str, str]]

_CONNECT_TIMEOUT = 30  # Seconds. After that, how long to wait is for the client to decide.
# These describe one connection, and not the message (RFC 9110 section 7.6.1). So does any that Connection names.
_HOP_BY_HOP = "connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer"
_HOP_BY_HOP += " transfer-encoding upgrade"
# A comment, or else all up to an empty line.
_END_OF_BLOCK = rb"\A[\r\n]*:[^\r\n]*[\r\n]|(?:\r\n|\r(?!\n)|\n){2}"


class Forwarded(Exchange):
    """One request of the tapped client. Any thread may call `abort`."""

    def send(self, method: str, url: str, headers: HeaderList, body: bytes | None) -> Any:
        """Send the request, and return urllib3's HTTPResponse once its headers have come."""
        pool, urllib3 = self._pool, need("urllib3", "connecting to a URL")
        request = pool.requests.PreparedRequest()
        request.method, request.url, request.body = method, url, body
        request.headers = urllib3.response.HTTPHeaderDict(headers)  # Unlike that of requests, it keeps repeated ones.
        for name in ("Accept-Encoding", "User-Agent"):
            request.headers.setdefault(name, urllib3.util.SKIP_HEADER)
        if body is not None:
            request.headers["Content-Length"] = str(len(body))
        try:
            self._response = self._own_channel().send(request, **pool.settings, timeout=(_CONNECT_TIMEOUT, None))
        except Exception as error:  # requests, urllib3, http.client and ssl each have their own errors.
            raise self._failure(error) from None
        return self._response.raw

    def body(self) -> Iterator[bytes]:
        """The response's body as it arrives, without its transfer framing. Raises TransportError if it is cut off."""
        return self._raw_chunks()


def end_to_end(headers: HeaderList) -> HeaderList:
    """The headers that a proxy passes on. A value that was folded over several lines is put on one."""
    named = " ".join(value.lower() for name, value in headers if name.lower() == "connection")
    dropped = f"{_HOP_BY_HOP} {named}".replace(",", " ").split()
    return [(name, re.sub(r"[\r\n]+[ \t]*", " ", value)) for name, value in headers if name.lower() not in dropped]


def moved(url: str, old_origin: str, new_origin: str) -> str:
    """`url` at the new origin if it names the old one. A relative URL, or one that leads elsewhere, stays as it is."""
    parts = re.fullmatch(r"(?is)\s*(https?:)?(//[^/?#\s]*)(.*)", url)
    if parts and same_origin(old_origin, (parts[1] or old_origin.partition("//")[0]) + parts[2]):
        return new_origin + parts[3]
    return url


def with_endpoint_moved(body: Iterable[bytes], encoding: str, old_origin: str, new_origin: str) -> Iterator[bytes]:
    """An HTTP+SSE stream whose `endpoint` event names the new origin. A compressed stream is compressed anew."""
    encoding = encoding.strip().lower()
    if encoding not in COMPRESSIONS:
        yield from _move_endpoint(iter(body), old_origin, new_origin) if encoding in UNCOMPRESSED else body
        return
    inflater, packer = Inflater(), zlib.compressobj(wbits=15 if encoding == "deflate" else 31)
    plain = (piece for chunk in body for piece in inflater.feed(chunk))
    for piece in _move_endpoint(plain, old_origin, new_origin):
        yield packer.compress(piece) + packer.flush(zlib.Z_SYNC_FLUSH)
    yield packer.flush()


def _move_endpoint(chunks: Iterator[bytes], old_origin: str, new_origin: str) -> Iterator[bytes]:
    """Each event is held back until it is whole, but only until the endpoint has passed or a message has begun."""

    def move(data: re.Match[bytes]) -> bytes:
        return data[1] + moved(data[2].decode("latin-1"), old_origin, new_origin).encode("latin-1")

    held, found = b"", False
    for chunk in chunks:
        held += chunk
        while not found and (end := re.search(_END_OF_BLOCK, held[:PIECE])):
            block, held = held[: end.end()], held[end.end() :]
            found = any(event.type == "endpoint" for event in sse.Parser(PIECE).feed(block))
            yield re.sub(rb"(data: ?)([^\r\n]*)", move, block) if found else block
        if found or len(held) > PIECE or re.search(rb"data: ?[{\[]", held):
            break
    yield held
    yield from chunks
