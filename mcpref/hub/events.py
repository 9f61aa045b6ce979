"""The hub's events. Each listener has a queue and a thread of its own, so a slow or failing one harms only itself."""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..client.events import Event, EventQueue
from ..config.globs import allows, word_list
from ..errors import InvalidArguments
from ..system.deadline import Deadline
from .identity import Identity


@dataclass(frozen=True)
class HubEvent(Event):
    """An Event, with the `identity` that it is for: the subscriber's, else the hub's default identity, else None.

    Besides a client's kinds there is `mcp.catalog_changed`, whose data has the names `added`, `removed` and `changed`.
    """

    identity: Identity | None = None

    @property
    def uri(self) -> str | None:
        """Of `mcp.resource_updated`: the resource that changed, which may lie below the one subscribed to."""
        return self.data.get("uri")


Listener = Callable[[HubEvent], object]


class EventBus:
    """`hub.events`: hands each HubEvent to the listeners."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._lock = threading.Lock()
        self._listeners: list[tuple[Listener, list[str] | None, EventQueue[HubEvent]]] = []

    def subscribe(self, listener: Listener, *, kinds: Iterable[str] | None = None) -> None:
        """Call `listener` with each event, in order. `kinds` is an allow-list, such as ["mcp.resource_updated"]."""
        if not callable(listener):
            raise InvalidArguments("a listener must be a function that takes one event")
        allow = word_list("kinds", kinds)
        with self._lock:
            earlier = [queue for known, _, queue in self._listeners if known == listener]
            others = [each for each in self._listeners if each[0] != listener]
            queue = earlier[0] if earlier else EventQueue("hub", listener, self._size)
            self._listeners = [*others, (listener, allow, queue)]

    def unsubscribe(self, listener: Listener) -> None:
        """Stop calling `listener`, once it has had what is already queued for it."""
        self._end(lambda known: known == listener)

    def _publish(self, event: HubEvent) -> None:
        with self._lock:  # or a late event could restart the thread of a queue that has just ended
            for _, kinds, queue in self._listeners:
                if allows(kinds, event.kind):
                    queue.put(dataclasses.replace(event, data=dict(event.data)))  # each may change its own

    def _end(self, chosen: Callable[[Listener], bool] = lambda _: True) -> None:
        with self._lock:
            ending = [queue for listener, _, queue in self._listeners if chosen(listener)]
            self._listeners = [each for each in self._listeners if each[2] not in ending]
        deadline = Deadline(2)
        for queue in ending:
            queue.close(max(0.05, deadline.left()))
