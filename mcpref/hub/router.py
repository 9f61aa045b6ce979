"""From a name or a descriptor to the server that answers it.

The Router is also how a hub knows that it is still in use. Whatever can use the hub refers to its Router: the Hub, its
registry and event bus, every view and descriptor, and the subscription of every listener. The servers' threads do not,
which is why the catalog holds routes and descriptors are made on demand. So once the Router is garbage, nobody can make
a call or hear an event, and a finalizer closes the servers.
"""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from typing import Any

from ..errors import InvalidArguments, NotFound
from ..protocol.operation import OnProgress
from ..wire.content import ToolResult
from .catalog import Route, Snapshot
from .descriptor import Descriptor
from .identity import Identity, meta_of
from .server_group import ServerGroup


class Router:
    def __init__(self, servers: ServerGroup, require_identity: bool) -> None:
        self._servers, self._require_identity = servers, require_identity
        # A finalizer's arguments are never garbage, and the group refers to its listeners, so it is passed weakly.
        # Its servers' threads keep it alive for as long as there is anything to close.
        finalizer = weakref.finalize(self, _close_dropped, weakref.ref(servers))
        finalizer.atexit = False  # No thread can be started then, and a server ends when its stdin closes.

    def find(self, name: str) -> Route | None:
        self._servers.begin_use()
        if not isinstance(name, str):
            raise InvalidArguments(f"a tool's name must be a string, not {type(name).__name__}")
        return self._servers.catalog.find(name)

    def snapshot(self) -> Snapshot:
        self._servers.begin_use()
        return self._servers.catalog.snapshot

    def describe(self, route: Route) -> Descriptor:
        offer = route.offer
        return Descriptor(route.name, offer.server, offer.remote_name, offer.kind, offer.policy, offer.item, self._run)

    def _run(
        self,
        descriptor: Descriptor,
        arguments: Mapping[str, Any] | None,
        *,
        identity: Identity | None = None,
        timeout: float | None = None,
        on_progress: OnProgress = None,
        raise_on_error: bool = True,
    ) -> ToolResult:
        meta = meta_of(identity, required=self._require_identity)
        self._servers.begin_use()
        # The descriptor may be old. Its tool may be gone, hidden, or under another policy by now.
        route = self._servers.catalog.find_remote(descriptor.server, descriptor.kind, descriptor.remote_name)
        if route is None:
            raise NotFound(f"{descriptor.remote_name!r} is no longer offered").at(descriptor.server, "call")
        return route.caller.call(route.offer, arguments, meta, timeout, on_progress, raise_on_error)


def _close_dropped(reference: weakref.ref[ServerGroup]) -> None:
    servers = reference()
    if servers is not None:
        servers.close_in_background()
