"""Server-sent events, as the HTML standard defines them.

The stream is UTF-8 whatever its headers say, and may open with a BOM. A line ends in CR, LF or both. A line that
starts with a colon is a comment. An empty line ends an event. `id` and `retry` outlast their event.
"""

from __future__ import annotations

import io
from typing import NamedTuple

from ..system.lines import Lines, too_large


class ServerSentEvent(NamedTuple):
    type: str
    data: bytes  # This is empty in a priming event, which only gives an id to resume from.
    id: str | None
    retry: int | None  # The milliseconds to wait before reconnecting.


class Parser:
    """Reads the events of one response body. Raises ProtocolError when one has more than `limit` bytes of data."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._lines = Lines(limit + len("data: "))
        self._first = True
        self._after_cr = False
        self._fields: dict[bytes, bytes] = {}
        self._data: io.BytesIO | None = None  # BytesIO hands its bytes over without a copy.
        self.retry: int | None = None  # The latest value counts, even if its event never ends.

    def feed(self, chunk: bytes) -> list[ServerSentEvent]:
        # A CR ends its line at once, without waiting to see whether an LF follows in the next chunk.
        ends_earlier_line = self._after_cr and chunk.startswith(b"\n")
        self._after_cr = chunk.endswith(b"\r") if chunk else self._after_cr
        if ends_earlier_line or b"\r" in chunk:
            chunk = chunk[ends_earlier_line:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return [event for line in self._lines.feed(chunk) if (event := self._line(line))]

    def unfinished(self) -> bytes:
        """The data of an event that the stream's end cut short. The standard discards it."""
        self._line(self._lines.rest() or b":")
        return self._data.getvalue() if self._data else b""

    def _line(self, line: bytes) -> ServerSentEvent | None:
        if self._first:
            line, self._first = line.removeprefix(b"\xef\xbb\xbf"), False
        if not line:
            return self._dispatch() if self._fields or self._data else None
        if line.startswith(b"data:") or line == b"data":
            self._add_data(memoryview(line)[6 if line[5:6] == b" " else 5 :])
            return None
        name, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if name == b"event" or (name == b"id" and b"\0" not in value):
            self._fields[name] = value
        elif name == b"retry" and value.isdigit():
            self._fields[name] = value
            self.retry = int(value.lstrip(b"0")[:12] or 0)  # Twelve digits are already over 30 years.
        return None

    def _add_data(self, value: memoryview) -> None:
        if self._data:
            self._data.write(b"\n")
        self._data = self._data or io.BytesIO()
        if self._data.tell() + len(value) > self._limit:
            raise too_large(self._limit)
        self._data.write(value)

    def _dispatch(self) -> ServerSentEvent:
        fields = {name: value.decode("utf-8", "replace") for name, value in self._fields.items()}
        data = self._data.getvalue() if self._data else b""
        retry = self.retry if b"retry" in fields else None
        self._fields, self._data = {}, None
        return ServerSentEvent(fields.get(b"event") or "message", data, fields.get(b"id"), retry)
