"""Who has subscribed to which of one server's resources.

The server hears every subscriber's identity, and may refuse it. It keeps one subscription for a URI, in the name of the
latest subscriber who is still there, and is told to stop only when the last one has left. Changes to one URI take
turns, so that one tenant's leaving cannot overtake another's joining. No lock is held meanwhile.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..client.client import Client
from ..errors import Error, InvalidArguments, Timeout, TransportError
from .identity import Identity, meta_of


class Subscriptions:
    def __init__(self, client: Client, timeout: float) -> None:
        self._client, self._timeout = client, timeout
        self._changed = threading.Condition()  # guards `_busy`; a URI's entries below belong to whoever has its turn
        self._busy: set[str] = set()
        self._holders: dict[str, tuple[Identity | None, ...]] = {}
        self._orphans: set[str] = set()  # URIs that are still subscribed in the name of one who has left

    def add(self, uri: str, identity: Identity | None) -> None:
        with self._turn(uri):
            self._client.subscribe(uri, meta=meta_of(identity))
            self._holders[uri] = (*self._others(uri, identity), identity)
            self._orphans.discard(uri)

    def remove(self, uri: str, identity: Identity | None) -> None:
        with self._turn(uri):
            holders, others = self._holders.get(uri, ()), self._others(uri, identity)
            if identity not in holders:
                return
            if not others:
                del self._holders[uri]
                self._orphans.discard(uri)
                try:
                    self._client.unsubscribe(uri, meta=meta_of(identity))
                except TransportError:
                    if self._client.state == "online":  # else the subscription has ended with the connection
                        raise
                return
            self._holders[uri] = others
            if identity == holders[-1]:
                self._orphans.add(uri)
                self._hand_over(uri)

    def mend(self) -> None:
        """Hand over what could not be while the server was away."""
        for uri in self._orphans.copy():
            with self._turn(uri):
                self._hand_over(uri)

    def owners(self, uri: str) -> list[Identity | None]:
        """Those who subscribed to `uri` or to something above it."""
        with self._changed:  # an update may arrive before the answer to its subscription has been handled
            self._changed.wait_for(lambda: not any(_covers(each, uri) for each in self._busy), self._timeout)
        found = [holders for above, holders in self._holders.copy().items() if _covers(above, uri)]
        return list(dict.fromkeys(identity for holders in found for identity in holders))

    def _hand_over(self, uri: str) -> None:
        if uri in self._orphans:
            with suppress(Error):
                self._client.subscribe(uri, meta=meta_of(self._holders[uri][-1]))
                self._orphans.discard(uri)

    def _others(self, uri: str, identity: Identity | None) -> tuple[Identity | None, ...]:
        return tuple(each for each in self._holders.get(uri, ()) if each != identity)

    @contextmanager
    def _turn(self, uri: str) -> Iterator[None]:
        if not isinstance(uri, str):
            raise InvalidArguments(f"uri must be a string, not {type(uri).__name__}")
        with self._changed:
            if not self._changed.wait_for(lambda: uri not in self._busy, self._timeout):
                raise Timeout("an earlier subscription is still waiting for the server").at(
                    self._client.name, "subscribe"
                )
            self._busy.add(uri)
        try:
            yield
        finally:
            with self._changed:
                self._busy.discard(uri)
                self._changed.notify_all()


def _covers(above: str, uri: str) -> bool:
    """`a/b` covers `a/b/c` and `a/b#c`, but not `a/bc`."""
    return uri.startswith(above) and (above.endswith("/") or uri[len(above) :][:1] in ("", "/", "#", "?"))
