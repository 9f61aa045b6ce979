"""Undoing the Content-Encoding of an HTTP body, in bounded memory however much a few bytes stand for."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from typing import Any

from ..errors import ProtocolError

UNCOMPRESSED = ("", "identity")
COMPRESSIONS = ("gzip", "x-gzip", "deflate")


class Inflater:
    """Decompresses one body. If that is damaged, it raises a ProtocolError which calls it `name`."""

    def __init__(self, name: str = "the server's compressed reply") -> None:
        self._name = name
        self._member: Any = None  # gzip may come in several members, and each needs a decompressor of its own.

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        piece = b""
        while chunk or piece:  # After a piece, zlib may hold more although it has taken all of the chunk.
            if chunk and (self._member is None or self._member.eof):
                has_header = chunk[0] == 0x1F or chunk[0] & 0x0F == 8  # Some servers' "deflate" has none.
                self._member = zlib.decompressobj(47 if has_header else -15)
            try:
                piece = self._member.decompress(chunk, 1 << 18)
            except zlib.error as error:
                raise ProtocolError(f"{self._name} is damaged ({error})") from None
            chunk = self._member.unused_data if self._member.eof else self._member.unconsumed_tail
            if piece:
                yield piece
