"""Events, and the thread that hands them to a callback.

The callback runs on a thread of its own, so it may be slow, raise, or call the client. Events arrive in order.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any, Callable, Generic, TypeVar

from ..trace import log
from ..wire.jsonrpc import Message, member

_KINDS = {"notifications/message": "mcp.log", "notifications/resources/updated": "mcp.resource_updated"}
_LISTS = {f"notifications/{name}/list_changed": name for name in ("tools", "resources", "prompts")}
_IDLE = 30.0  # seconds that the thread waits for another event


@dataclass(frozen=True)
class Event:
    """Something that happened without being asked for. `time` is seconds since the epoch.

    | kind                 | data                                               |
    | mcp.state            | state, error (text, or None)                       |
    | mcp.log              | level, logger, data                                |
    | mcp.list_changed     | list: "tools", "resources" or "prompts"            |
    | mcp.resource_updated | uri                                                |
    | mcp.notification     | the params of any other; its method is in `raw`    |
    """

    kind: str
    server: str
    time: float
    data: dict[str, Any]
    raw: Message | None = field(default=None, repr=False)


def from_notification(server: str, message: Message) -> Event:
    method = message["method"]
    if method in _LISTS:
        return Event("mcp.list_changed", server, time.time(), {"list": _LISTS[method]}, message)
    data = {key: value for key, value in (member(message, "params", dict) or {}).items() if key != "_meta"}
    return Event(_KINDS.get(method, "mcp.notification"), server, time.time(), data, message)


E = TypeVar("E", bound=Event)


class EventQueue(Generic[E]):
    """Holds up to `size` events for `callback`. Its thread runs only while events come."""

    def __init__(self, name: str, callback: Callable[[E], object], size: int) -> None:
        self._name, self._callback, self._size = name, callback, size
        self._changed = threading.Condition()
        self._events: deque[E] = deque()
        self._spared: dict[str, E] = {}  # of those that found the queue full, the ones that a listener cannot miss
        self._thread: threading.Thread | None = None
        self._ending = False
        self._warned = False

    def put(self, event: E) -> None:
        """Never blocks. A full queue drops the event; of changes to a state or a list, it keeps the latest."""
        with self._changed:
            full = len(self._events) >= self._size
            if not full:
                self._events.append(event)
            elif event.kind in ("mcp.state", "mcp.list_changed"):
                self._spared[f"{event.server} {event.data.get('list')}"] = event
            warn, self._warned = full and not self._warned, full or self._warned
            if self._thread is None:
                self._ending = False
                self._thread = threading.Thread(target=self._run, name=f"mcpref-events-{self._name}", daemon=True)
                self._thread.start()
            self._changed.notify()
        if warn:
            log.warning(
                "mcp[%s]: dropping events for a slow callback (Limits.queued_events is %d)", self._name, self._size
            )

    def close(self, seconds: float = 2.0) -> None:
        """Deliver what is queued, for up to `seconds`, and end the thread."""
        with self._changed:
            self._ending, thread = True, self._thread
            self._changed.notify()
        if thread is not None and thread is not threading.current_thread():
            thread.join(seconds)
            with self._changed:
                self._events.clear()
                self._spared.clear()

    def _run(self) -> None:
        while event := self._next():
            try:
                self._callback(event)
            except BaseException:  # even SystemExit must not end the deliveries
                log.exception("mcp[%s]: a callback for %s failed", self._name, event.kind)

    def _next(self) -> E | None:
        with self._changed:
            self._changed.wait_for(lambda: self._events or self._ending, _IDLE)
            if not self._events:
                self._thread = None
                return None
            event = self._events.popleft()
            if len(self._events) < self._size:
                self._events.extend(self._spared.values())
                self._spared.clear()
            return event
