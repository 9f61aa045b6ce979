"""Cutting a stream of bytes into lines, in linear time and bounded memory.

Lines are cut before they are decoded: U+2028 and U+0085 end a line for `str.splitlines`, but not on the wire.
"""

from __future__ import annotations

from ..errors import ProtocolError, over_limit
from ..trace import Tracer


def too_large(limit: int) -> ProtocolError:
    return over_limit("the server sent a message that is too large", "message_size", f"{limit} bytes")


def record_too_long(tracer: Tracer, data: bytes, text: str, direction: str = "receive") -> None:
    """Trace the start of a message that is past one of our limits."""
    start = tracer.secrets.start_of(data)
    tracer.record("unparsed", direction=direction, problem="too long", data=start, text=text)


class Lines:
    """Lines that end in LF, without the LF. Raises ProtocolError as soon as one is longer than `limit`."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._pieces: list[bytes] = []
        self._size = 0
        self.refused = b""  # The start of the line that was too long.

    def feed(self, chunk: bytes) -> list[bytes]:
        only_whole_lines = not self._pieces and chunk.endswith(b"\n")
        if only_whole_lines and len(chunk) <= self._limit:
            return chunk[:-1].split(b"\n")
        # `in` is much faster than `split`, and most chunks of a large message hold no newline.
        *lines, rest = chunk.split(b"\n") if b"\n" in chunk else (chunk,)
        if lines and self._pieces:
            lines[0] = self.rest(lines[0])
        if rest:
            self._pieces.append(rest)
            self._size += len(rest)
        if self._size > self._limit or (lines and max(map(len, lines)) > self._limit):
            self.refused = next((line[:8192] for line in lines if len(line) > self._limit), self.unfinished())
            self._pieces.clear()
            raise too_large(self._limit)
        return lines

    def unfinished(self) -> bytes:
        """The start of the line that has not ended yet. Any thread may ask."""
        return b"".join(self._pieces[:256])[:8192]

    def rest(self, end: bytes = b"") -> bytes:
        """Take the line that has not ended yet."""
        pieces, self._pieces, self._size = self._pieces, [], 0
        return b"".join([*pieces, end])
