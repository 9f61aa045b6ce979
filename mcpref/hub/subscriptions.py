"""Who has subscribed to which of one server's resources.

The server is sent every subscriber's identity, and may refuse it. It keeps one subscription for a URI, in the name of
the latest subscriber who is still there, and is told to stop only when the last one has left. Changes to one URI take
turns, so that one tenant's leaving cannot overtake another's joining. No lock is held while the server is asked.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..errors import Error, InvalidArguments, Timeout, TransportError
from ..system.deadline import Deadline
from .hub_client import HubClient
from .identity import Identity, meta_of


class Subscriptions:
    def __init__(self, client: HubClient, timeout: float) -> None:
        self._client, self._timeout = client, timeout
        # The condition guards these two.
        self._turn_ended = threading.Condition()
        self._changing: set[str] = set()
        self._longest_uri = 0
        # Only the thread whose turn it is changes a URI's entries in these two.
        self._subscribers: dict[str, dict[Identity | None, None]] = {}  # Each is an ordered set, with the latest last.
        self._needs_resubscribing: set[str] = set()  # The server lacks these, or has them in another's name.

    def add(self, uri: str, identity: Identity | None) -> None:
        with self._turn(uri):
            if identity is not None:
                self._client.serve_an_identity()
            self._client.subscribe(uri, meta=meta_of(identity))
            subscribers = self._subscribers.setdefault(uri, {})
            subscribers.pop(identity, None)
            subscribers[identity] = None
            self._needs_resubscribing.discard(uri)

    def remove(self, uri: str, identity: Identity | None) -> None:
        with self._turn(uri):
            subscribers = self._subscribers.get(uri, {})
            if identity not in subscribers:
                return
            was_latest = identity == next(reversed(subscribers))
            del subscribers[identity]
            if not subscribers:
                self._unsubscribe(uri, identity)
            elif was_latest:
                self._needs_resubscribing.add(uri)
                self._resubscribe(uri)

    def everyone(self) -> dict[str, dict[Identity | None, None]]:
        return {uri: subscribers.copy() for uri, subscribers in self._subscribers.copy().items() if subscribers}

    def inherit(self, other: Subscriptions) -> bool:
        """Take another server's subscribers, before this one has any. Returns whether there are some."""
        self._subscribers = other.everyone()
        self._needs_resubscribing.update(self._subscribers)
        self._longest_uri = max(map(len, self._subscribers), default=0)
        if any(identity for subscribers in self._subscribers.values() for identity in subscribers):
            self._client.serve_an_identity()
        return bool(self._subscribers)

    def resubscribe(self) -> None:
        """Open those that are inherited, and those whose latest subscriber left while the server was unreachable."""
        for uri in self._needs_resubscribing.copy():
            with self._turn(uri):
                self._resubscribe(uri)

    def subscribers(self, uri: str) -> list[Identity | None]:
        """Those who subscribed to `uri` or to something above it."""
        covering = _covering_uris(uri, self._longest_uri)
        with self._turn_ended:
            # An update can arrive before the answer to its subscription has been handled.
            self._turn_ended.wait_for(lambda: self._changing.isdisjoint(covering), Deadline(self._timeout).left())
            # No turn can begin while the lock is held, but one that outlasted the wait goes on, hence the copy.
            found = [identity for each in covering for identity in self._subscribers.get(each, {}).copy()]
        return list(dict.fromkeys(found))

    def _unsubscribe(self, uri: str, identity: Identity | None) -> None:
        del self._subscribers[uri]
        self._needs_resubscribing.discard(uri)
        try:
            self._client.unsubscribe(uri, meta=meta_of(identity))
        except TransportError:
            # If the connection is lost, the subscription has ended with it.
            if self._client.state == "online":
                raise

    def _resubscribe(self, uri: str) -> None:
        if uri in self._needs_resubscribing:
            with suppress(Error):  # It stays on the list, for the next refresh.
                self._client.subscribe(uri, meta=meta_of(next(reversed(self._subscribers[uri]))))
                self._needs_resubscribing.discard(uri)

    @contextmanager
    def _turn(self, uri: str) -> Iterator[None]:
        if not isinstance(uri, str):
            raise InvalidArguments(f"uri must be a string, not {type(uri).__name__}")
        with self._turn_ended:
            if not self._turn_ended.wait_for(lambda: uri not in self._changing, Deadline(self._timeout).left()):
                error = Timeout("an earlier subscription is still waiting for the server")
                raise error.at(self._client.name, "subscribe")
            self._changing.add(uri)
            self._longest_uri = max(self._longest_uri, len(uri))
        try:
            yield
        finally:
            with self._turn_ended:
                self._changing.discard(uri)
                self._turn_ended.notify_all()


def _covering_uris(uri: str, longest: int) -> list[str]:
    """The URIs whose subscribers hear of `uri`: `a/b` covers `a/b/c` and `a/b#c`, but not `a/bc`.

    Nobody has subscribed to one above `longest` characters, so a server's huge URI costs no more than a short one.
    """
    covering = []
    for separator in re.finditer(r"[/#?]", uri[: longest + 1]):
        covering.append(uri[: separator.start()])
        if separator[0] == "/":
            covering.append(uri[: separator.end()])
    return [*covering, uri]
