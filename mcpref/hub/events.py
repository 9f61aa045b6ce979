"""The hub's events. Each listener has a queue and a thread of its own, so a slow or failing one harms only itself."""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ..client.event_queue import EventQueue
from ..client.events import Event
from ..config.globs import allows, word_list
from ..errors import InvalidArguments
from ..limits import Limits
from ..system.deadline import Deadline
from ..system.threads import lock_for_closing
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


class _Subscription(NamedTuple):
    listener: Listener
    kinds: list[str] | None
    queue: EventQueue[HubEvent]
    router: object  # A hub is in use for as long as it has a listener, and this reference keeps it open.

    def deliver(self, event: HubEvent) -> None:
        if allows(self.kinds, event.kind):
            # Each listener gets its own `data`, so that it may change it.
            self.queue.put(dataclasses.replace(event, data=dict(event.data)))


class Publisher:
    """The hub's side of the event bus."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        # The lock is also held while an event is queued. Otherwise a late event could restart the thread of a queue
        # that has just been closed. The list is replaced and never modified, so it can be read without the lock.
        self._lock = threading.Lock()
        self._subscriptions: list[_Subscription] = []

    def add(self, listener: Listener, kinds: list[str] | None, router: object) -> None:
        with self._lock:
            # A listener that subscribes again keeps its queue, so that its events stay in order.
            earlier = self._of(listener)
            queue = earlier[0].queue if earlier else EventQueue("hub", listener, self._limits)
            others = [each for each in self._subscriptions if each.listener != listener]
            self._subscriptions = [*others, _Subscription(listener, kinds, queue, router)]

    def remove(self, listener: Listener) -> None:
        with self._lock:
            ending = self._of(listener)
            self._subscriptions = [each for each in self._subscriptions if each.listener != listener]
        _drain(ending)

    def has_listener_for(self, kind: str) -> bool:
        return any(allows(each.kinds, kind) for each in self._subscriptions)

    def publish(self, event: HubEvent) -> None:
        with self._lock:
            for subscription in self._subscriptions:
                subscription.deliver(event)

    def close(self, last_events: list[HubEvent]) -> None:
        """Deliver these events and end every subscription. A signal handler may call this."""
        with lock_for_closing(self._lock):
            ending, self._subscriptions = self._subscriptions, []
        for subscription in ending:
            for event in last_events:
                subscription.deliver(event)
        _drain(ending)

    def _of(self, listener: Listener) -> list[_Subscription]:
        return [each for each in self._subscriptions if each.listener == listener]


def _drain(subscriptions: list[_Subscription]) -> None:
    """Give the listeners two seconds in all to handle what is queued for them, and end their threads."""
    deadline = Deadline(2)
    for subscription in subscriptions:
        subscription.queue.close(max(0.05, deadline.left()))


class EventBus:
    """`hub.events`: hands each HubEvent to the listeners."""

    def __init__(self, publisher: Publisher, router: object) -> None:
        self._publisher = publisher
        self._router = router  # Whoever holds the bus can still subscribe, and this reference keeps the hub open.

    def subscribe(self, listener: Listener, *, kinds: Iterable[str] | None = None) -> None:
        """Call `listener` with each event, in order. `kinds` is an allow-list, such as ["mcp.resource_updated"]."""
        if not callable(listener):
            raise InvalidArguments("a listener must be a function that takes one event")
        self._publisher.add(listener, word_list("kinds", kinds), self._router)

    def unsubscribe(self, listener: Listener) -> None:
        """Stop calling `listener`, once it has had what is already queued for it."""
        self._publisher.remove(listener)
