"""Who has subscribed to which of one server's resources.

The server hears every subscriber's identity, and may refuse it. It is told to stop only when the last one has left.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..client.client import Client
from ..errors import Error, Timeout
from .identity import Identity, meta_of


class Subscriptions:
    def __init__(self, client: Client, timeout: float) -> None:
        self._client, self._timeout = client, timeout
        # Held across a request, so that one tenant's leaving cannot overtake another's joining. All waits for it end.
        self._turn = threading.Lock()
        self._holders: dict[str, tuple[Identity | None, ...]] = {}

    def add(self, uri: str, identity: Identity | None) -> None:
        with self._my_turn():
            self._client.subscribe(uri, meta=meta_of(identity))
            self._holders[uri] = (*self._others(uri, identity), identity)

    def remove(self, uri: str, identity: Identity | None) -> None:
        with self._my_turn():
            holders, others = self._holders.get(uri, ()), self._others(uri, identity)
            if identity not in holders:
                return
            if not others:
                del self._holders[uri]
                self._client.unsubscribe(uri, meta=meta_of(identity))
                return
            self._holders[uri] = others
            if identity == holders[-1]:  # the subscription must not live on in the name of one who has left
                with suppress(Error):
                    self._client.subscribe(uri, meta=meta_of(others[-1]))

    def owners(self, uri: str) -> list[Identity | None]:
        """Those who subscribed to `uri` or to something above it."""
        with suppress(Timeout), self._my_turn():
            pass  # an update may arrive before the answer to its subscription has been handled
        found = [holders for above, holders in self._holders.copy().items() if _covers(above, uri)]
        return list(dict.fromkeys(identity for holders in found for identity in holders))

    def _others(self, uri: str, identity: Identity | None) -> tuple[Identity | None, ...]:
        return tuple(each for each in self._holders.get(uri, ()) if each != identity)

    @contextmanager
    def _my_turn(self) -> Iterator[None]:
        if not self._turn.acquire(timeout=self._timeout):
            raise Timeout("other subscriptions are still waiting for the server").at(self._client.name, "subscribe")
        try:
            yield
        finally:
            self._turn.release()


def _covers(above: str, uri: str) -> bool:
    """`a/b` covers `a/b/c` and `a/b#c`, but not `a/bc`."""
    return uri.startswith(above) and (above.endswith("/") or uri[len(above) :][:1] in ("", "/", "#", "?"))
