"""Messages on their way into an HTTP response.

A stream outlives its connection: it keeps what it has sent, so that a legacy client can resume it. Each message goes
to one reader only, however many are connected.
"""

from __future__ import annotations

import itertools
import threading
from collections import deque
from collections.abc import Iterator
from typing import Any

from .context import Context, Signal

_KEPT = 1000  # messages already sent


class Stream:
    def __init__(self, *, lasting: bool = False) -> None:
        self.name = ""  # set when the stream is made resumable; its events then have ids
        self.ended = False
        self._lasting = lasting  # it belongs to a session, not to one request
        self._waiting: deque[tuple[int, Context, Any]] = deque()
        self._sent: deque[tuple[int, Context, Any]] = deque(maxlen=_KEPT)
        self._numbers = itertools.count(1)
        self._primings = itertools.count(1)
        self._generation = 0
        self._retry_ms: int | None = None  # set while the reader is due to close its connection
        self._changed = threading.Condition()

    def put(self, ctx: Context, message: Any) -> None:
        with self._changed:
            self._waiting.append((next(self._numbers), ctx, message))
            self._changed.notify_all()

    def done(self) -> None:
        if not self._lasting:
            self.end()

    def end(self) -> None:
        self.ended = True
        self._wake()

    def disconnect(self, retry_ms: int) -> None:
        """Close the connection but not the stream. The client is told to resume it after `retry_ms`."""
        self._retry_ms = retry_ms
        self._wake()

    def _has_news(self) -> bool:
        return bool(self._waiting) or self.ended or self._retry_ms is not None

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def lone_reply(self, gone: Signal) -> Any | None:
        """Wait for the first message. If it is the reply and nothing follows, it can go out as plain JSON."""
        gone.then(self._wake)
        with self._changed:
            self._changed.wait_for(lambda: self._has_news() or gone.is_set())
            if self._retry_ms is not None:
                return None
            if not self._waiting or (isinstance(first := self._waiting[0][2], dict) and "method" in first):
                return None
            self._changed.wait_for(lambda: self.ended or gone.is_set())
            return first if len(self._waiting) == 1 else None

    def is_empty(self) -> bool:
        return not self._waiting

    def rewind(self, number: int) -> None:
        """Send again what followed the event `number`, to the next reader alone."""
        with self._changed:
            while self._sent and self._sent[-1][0] > number:
                self._waiting.appendleft(self._sent.pop())
            self._generation += 1
            self._changed.notify_all()

    def events(self, opener: Context, gone: Signal, *, prime: bool = False) -> Iterator[bytes]:
        server, generation = opener.server, self._generation
        gone.then(self._wake)
        if prime:
            last = self._sent[-1][0] if self._sent else 0
            yield from server.pieces(opener, f"id: {self.name}.{last}.{next(self._primings)}\ndata:\n\n".encode())

        def dismissed() -> bool:
            return generation != self._generation or (gone.is_set() and not server.closing.is_set())

        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._has_news() or gone.is_set() or dismissed())
                retry_ms, self._retry_ms = self._retry_ms, None
                if retry_ms is not None:
                    break
                if dismissed() or not self._waiting:
                    return
                number, ctx, message = event = self._waiting.popleft()
                if self.name:
                    self._sent.append(event)
            head = f"id: {self.name}.{number}\n" if self.name else ""
            data = server.encode(ctx, message).replace(b"\n", b"\ndata: ")
            yield from server.pieces(ctx, b"%bevent: message\ndata: %b\n\n" % (head.encode(), data))
        yield from server.pieces(opener, f"retry: {retry_ms}\n\n".encode())
