"""From the bytes of one line, event or HTTP body to its records.

- Strict JSON in UTF-8 is a `message`, whatever its value. Judging it is left to whoever reads the recording. The
  client's own trace differs in this, since its callers are promised that each `message` is an object.
- Anything else is `unparsed`. The messages that a lenient client would still find in it follow.
- A payload past the client's limits on size or nesting is `unparsed` too, with the problem "too long".
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..errors import ProtocolError
from ..limits import Limits
from ..system.compression import COMPRESSIONS, UNCOMPRESSED, Inflater
from ..system.lines import record_too_long
from ..trace import Tracer
from ..wire import evidence, jsonrpc, sse
from . import credentials

LIMITS = Limits()
PIECE = 1 << 16  # Bytes are handled in pieces of this size, and one piece is kept of what is too long.


class Buffer:
    """Collects one payload. Of one that is past the limit, it keeps only the start."""

    def __init__(self) -> None:
        self._data = io.BytesIO()
        self.too_long = False

    def add(self, chunk: bytes) -> None:
        if self.too_long:
            return
        self.too_long = self._data.tell() + len(chunk) > LIMITS.message_size
        self._data.write(chunk[:PIECE] if self.too_long else chunk)
        if self.too_long:
            self._data.truncate(PIECE)

    def take(self) -> tuple[bytes, bool]:
        """What has been collected, and whether it was too long. The buffer starts anew."""
        taken = self._data.getvalue(), self.too_long
        self._data, self.too_long = io.BytesIO(), False
        return taken


class Payload:
    """Bytes, and the JSON `values` in them. There are no `problems` if they are exactly one value in strict JSON."""

    def __init__(self, data: bytes, too_long: bool = False) -> None:
        self.data = data
        self.values: list[Any] = []
        self.problems = [evidence.TOO_LONG]
        if too_long:
            return
        value, problems = evidence.read_strictly(data)
        if problems:
            found = evidence.messages_in(data, LIMITS)
            is_batch = found and data.lstrip().startswith(b"[")
            self.values, self.problems = [found] if is_batch else found, problems
        else:
            with suppress(ProtocolError):
                jsonrpc.check_nesting([value], LIMITS.nesting)
                self.values, self.problems = [value], []

    @property
    def objects(self) -> list[dict[str, Any]]:
        """The JSON objects among the values, with those of a batch."""
        items = (item for value in self.values for item in (value if isinstance(value, list) else [value]))
        return [item for item in items if isinstance(item, dict)]

    @property
    def is_json_rpc(self) -> bool:
        return any("jsonrpc" in each or {"id", "error"} <= each.keys() for each in self.objects)

    def record_as_message(self, tracer: Tracer, direction: str, sender: str, unit: str) -> None:
        """Record bytes that should be a message. `sender` and `unit` are words for people: "host", "a line"."""
        for message in self.objects:
            credentials.learn_from_message(tracer.secrets, message)
        for problem in self.problems:
            if problem == evidence.TOO_LONG:
                record_too_long(tracer, self.data, f"{unit} was passed on, but is too long to record", direction)
            else:
                evidence.record_unparsed(tracer, direction, self.data, problem, f"the {sender} wrote {unit} that")
        for value in self.values:
            tracer.record("message", direction=direction, message=value)


class Body(Buffer):
    """An HTTP body. If its Content-Encoding cannot be undone, `failure` says why and the rest is passed over."""

    def __init__(self, headers: dict[str, str]) -> None:
        super().__init__()
        self._encoding = headers.get("content-encoding", "").strip().lower()
        self._inflater = Inflater("its compression")
        self.failure = ""

    def decode(self, chunk: bytes) -> Iterator[bytes]:
        """The bytes that `chunk` stands for, in bounded pieces."""
        if not chunk or self.failure or self.too_long:
            return
        if self._encoding in UNCOMPRESSED:
            yield from (chunk[at : at + PIECE] for at in range(0, len(chunk), PIECE))
        elif self._encoding in COMPRESSIONS:
            try:
                yield from self._inflater.feed(chunk)
            except ProtocolError as error:
                self.failure = error.cause
        else:
            self.failure = f"mcpref cannot read the Content-Encoding {self._encoding!r}"

    def add(self, chunk: bytes) -> None:
        for piece in self.decode(chunk):
            super().add(piece)
            if self.too_long:
                break


class Events:
    """The events of one stream. One that is too long comes as a Payload, and costs no other."""

    def __init__(self) -> None:
        self._parser: sse.Parser | None = sse.Parser(LIMITS.message_size)  # None while such an event is skipped.
        self._last_byte = b""

    def feed(self, piece: bytes) -> Iterator[sse.ServerSentEvent | Payload]:
        before, self._last_byte = self._last_byte, piece[-1:] or self._last_byte
        if self._parser is not None:
            try:
                yield from self._parser.feed(piece)
                return
            except ProtocolError:
                self._parser = None
                yield Payload(b"", too_long=True)
        if empty_line := re.search(rb"\n[\r\n]|\r\r", before + piece):
            self._parser = sse.Parser(LIMITS.message_size)
            yield from self._parser.feed((before + piece)[empty_line.end() :])

    def unfinished(self) -> Payload:
        return Payload(self._parser.unfinished() if self._parser else b"")
