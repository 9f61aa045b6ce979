"""The thread that hands events to a callback.

The callback has that thread to itself, so it may be slow, raise, or call the client. Events arrive in order.
"""

from __future__ import annotations

import threading
from collections import deque
from typing import Callable, Generic, TypeVar

from ..errors import NoThread
from ..limits import Limits
from ..system.threads import join_all, start_thread
from ..trace import log
from .events import Event

E = TypeVar("E", bound=Event)

_LINGER = 0.1  # Seconds that the thread waits for another event. An idle client then has no such thread.


class EventQueue(Generic[E]):
    """Holds events for `callback`, up to `limits.queued_events` and `limits.queued_bytes`."""

    def __init__(self, name: str, callback: Callable[[E], object], limits: Limits) -> None:
        self._name, self._callback, self._limits = name, callback, limits
        # This guards all that follows. Its lock is re-entrant, so a signal handler that calls `close` cannot deadlock.
        self._changed = threading.Condition()
        self._events: deque[tuple[E, int]] = deque()  # Each has its size with it.
        self._bytes = 0
        self._spared: dict[str, E] = {}  # Of the events that found the queue full, those that must not be missed.
        self._thread: threading.Thread | None = None
        self._closing = False
        self._warned: set[str] = set()

    def put(self, event: E) -> None:
        """This never blocks. A full queue drops the event, but keeps the latest change to each state and list."""
        size = len(repr(event.raw or event.data))
        with self._changed:
            exceeded = self._exceeded_limit()
            if exceeded is None:
                self._events.append((event, size))
                self._bytes += size
            elif event.kind in ("mcp.state", "mcp.list_changed"):
                self._spared[f"{event.server} {event.data.get('list')}"] = event
            self._changed.notify()
        if exceeded is not None:
            self._warn_once(f"dropping events for a slow callback ({exceeded})")
        self.start_delivery()

    def start_delivery(self) -> bool:
        """Make sure that queued events have a thread. Returns False if there is none to spare, for now."""
        try:
            with self._changed:
                if self._events and self._thread is None:
                    self._closing = False
                    self._thread = start_thread(f"events-{self._name}", self._deliver)
        except NoThread as error:
            self._warn_once(f"events are held back, because {error.cause}")
            return False
        return True

    def close(self, seconds: float = 2.0) -> None:
        """Deliver what is queued, for up to `seconds`, and end the thread."""
        self.start_delivery()
        with self._changed:
            self._closing, thread = True, self._thread
            self._changed.notify()
        if thread is not threading.current_thread():  # A callback that closes its client still gets the last events.
            join_all([thread], seconds)
            with self._changed:
                self._events.clear()
                self._spared.clear()
                self._bytes = 0

    def _deliver(self) -> None:
        while event := self._next():
            try:
                self._callback(event)
            except BaseException:  # Even SystemExit must not end the deliveries.
                log.exception("mcp[%s]: a callback for %s failed", self._name, event.kind)

    def _next(self) -> E | None:
        with self._changed:
            self._changed.wait_for(lambda: self._events or self._closing, _LINGER)
            if not self._events:
                self._thread = None
                return None
            event, size = self._events.popleft()
            self._bytes -= size
            if self._spared and self._exceeded_limit() is None:
                self._events.extend((spared, 0) for spared in self._spared.values())
                self._spared.clear()
            return event

    def _exceeded_limit(self) -> str | None:
        if len(self._events) >= self._limits.queued_events:
            return f"Limits.queued_events is {self._limits.queued_events}"
        if self._bytes >= self._limits.queued_bytes:
            return f"Limits.queued_bytes is {self._limits.queued_bytes}"
        return None

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            log.warning("mcp[%s]: %s", self._name, text)
