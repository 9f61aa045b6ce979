"""From a name or a descriptor to the server that answers it.

The Router is also how a hub knows that it is still in use. Whatever can use the hub refers to its Router: the Hub, its
registry and event bus, every view and descriptor, and the subscription of every listener. The servers' threads do not,
which is why the catalog holds routes and descriptors are made on demand. So once the Router is garbage, nobody can make
a call or hear an event, and a finalizer closes the servers.
"""

from __future__ import annotations

import dataclasses
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import InvalidArguments, NotConnected, NotFound
from ..wire import listings
from ..wire.content import ToolResult
from .catalog import Route, Snapshot
from .descriptor import Descriptor
from .export_properties import restore
from .identity import meta_of
from .listing import Offer
from .middleware import HubCall, Middleware, Waiting, read_options, through
from .names import candidate_names
from .server_group import ServerGroup


class Router:
    def __init__(self, servers: ServerGroup, require_identity: bool, middleware: Sequence[Middleware]) -> None:
        self._servers, self._require_identity, self._middleware = servers, require_identity, middleware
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

    def run(self, call: HubCall, waiting: Waiting, *, any_uri: bool = False) -> ToolResult:
        """Every call comes through here. With `any_uri`, a resource need not be listed."""
        meta_of(call.identity, required=self._require_identity)
        real_names = self._route(call.descriptor, any_uri).offer.real_names
        if real_names:  # Middleware must judge the arguments under the names that the server will get.
            call = dataclasses.replace(call, arguments=restore(call.arguments, real_names) or {})
        return through(self._middleware, call, lambda call: self._send(call, waiting, any_uri))

    def route_to_uri(self, server: str, uri: str) -> Route:
        self._servers.begin_use()
        attached = self._servers.table.find(server).attached()
        if listed := self._servers.catalog.find_remote(server, "resource", uri):
            return listed
        offer = Offer(server, "resource", uri, listings.resource({"uri": uri}), attached.history.policies.default)
        return Route(candidate_names("prefix", server, "resource", uri)[0], (), offer, attached.caller)

    def _run(self, descriptor: Descriptor, arguments: Mapping[str, Any] | None, **options: Any) -> ToolResult:
        return self.run(*read_options(descriptor, arguments, **options))

    def _send(self, call: HubCall, waiting: Waiting, any_uri: bool) -> ToolResult:
        # Middleware may have changed the call, or held it up during a reload, so it is checked and routed again.
        meta_of(call.identity, required=self._require_identity)
        route = self._route(call.descriptor, any_uri)
        try:
            return route.caller.call(route.offer, call, waiting)
        except NotConnected as error:
            successor = None if error.maybe_sent else self._successor(route)
            if successor is None:
                raise
        return successor.caller.call(successor.offer, call, waiting)

    def _route(self, descriptor: Descriptor, any_uri: bool) -> Route:
        if any_uri and descriptor.kind == "resource":
            return self.route_to_uri(descriptor.server, descriptor.remote_name)
        self._servers.begin_use()
        # The descriptor may be old. Its tool may be gone, hidden, or under another policy by now.
        route = self._servers.catalog.find_remote(descriptor.server, descriptor.kind, descriptor.remote_name)
        if route is None:
            raise NotFound(f"{descriptor.remote_name!r} is no longer offered").at(descriptor.server, "call")
        return route

    def _successor(self, route: Route) -> Route | None:
        """A server can be replaced, and closed, between the routing of a call and its start."""
        newer = self._servers.catalog.find_remote(route.offer.server, route.offer.kind, route.offer.remote_name)
        return newer if newer is not None and newer.caller is not route.caller else None


def _close_dropped(reference: weakref.ref[ServerGroup]) -> None:
    servers = reference()
    if servers is not None:
        servers.close_in_background()
