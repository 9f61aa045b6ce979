"""One server that the hub is connected to, and the state that it is shown in.

The client reconnects by itself. What is added here is that a server counts as online only while its lists are known, so
they are fetched after each connection and whenever the server says that they have changed.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..client.events import Event
from ..errors import AuthRequired, ConfigError, Error, NoThread, TransportError
from ..snapshots.pin import read_pin
from ..system.threads import lock_for_closing
from ..wire.jsonrpc import member
from .background import Backlog, Latch
from .calling import Caller
from .discovery import ALL_LISTS, Discoverer
from .history import ServerHistory
from .hub_client import HubClient
from .identity import Identity
from .listing import Listing
from .pin_gate import PinGate
from .refresher import Refresher
from .subscriptions import Subscriptions


@dataclass(frozen=True)
class ServerSettings:
    """The hub's options that apply to each of its servers."""

    naming: str
    read_only: bool | str
    policy: Mapping[str, Any]
    max_result_size: int
    client_options: Mapping[str, Any]


class AttachedServer:
    def __init__(
        self,
        history: ServerHistory,
        settings: ServerSettings,
        backlog: Backlog,
        on_listing: Callable[[AttachedServer], None],
        on_event: Callable[[AttachedServer, Event, Identity | None], None],
    ) -> None:
        self.history, self.name = history, history.name
        self._backlog, self._on_listing, self._on_event = backlog, on_listing, on_event
        timeout = history.policies.default.timeout_ms / 1000
        options = {**settings.client_options, **history.config.client_options(), "timeout": timeout}
        self.pin = read_pin(history.config)
        gate = PinGate(self.pin, settings.read_only) if self.pin else None
        try:
            # The hub retries under its own policy, so the client must not retry as well.
            self.client = client = HubClient(**options, gate=gate, retry=False, on_event=self._on_client_event)
        except ConfigError as error:
            raise error.at(self.name, "config") from None
        history.auth, history.client_secrets = options.get("auth"), client.secrets
        history.pid = os.getpid()

        self._closed, self._first_state_heard = Latch(), Latch()
        self.caller = Caller(client, history, settings.max_result_size, self._on_unauthorized)
        self.discoverer = Discoverer(client, self.caller, history, settings.naming, settings.read_only)
        self.subscriptions = Subscriptions(client, timeout)
        self._refresher = Refresher(self.name, self._refresh, self._is_connected, self._closed, backlog)

        # The lock is held while the state changes and its event is queued, so that listeners hear states in order.
        self._lock = threading.Lock()
        self._client_state = "offline"  # As of the client's last event.
        # The state to show while the client is online. It says otherwise until the lists have been fetched.
        self._discovery_state = "offline"

    def open(self, *, keep_trying: bool) -> None:
        """Connect and discover. With `keep_trying`, a failure is raised but attempts go on in the background."""
        try:
            self.client.connect(keep_trying=keep_trying)
        except Error as error:
            self._await_first_state(error.cause)
            if keep_trying and isinstance(error, NoThread):
                # The missing thread may be the very one that would have kept trying.
                self._backlog.defer(f"connect-{self.name}", self._open_in_background)
            raise
        self._await_first_state(None)
        self.discover()

    def close(self) -> None:
        with lock_for_closing(self._lock):  # Once this has passed, no change of state is under way.
            self._closed.set()
        self._first_state_heard.set()
        self.client.close()
        self._refresher.join(2)

    def take_over(self, predecessor: AttachedServer) -> None:
        """Carry on the subscriptions of the server that this one replaces."""
        if self.subscriptions.inherit(predecessor.subscriptions):
            self._refresher.request(ALL_LISTS)  # Each round of the refresher ends by opening those that are missing.

    def discover(self, lists: Collection[str] = ALL_LISTS) -> Listing:
        """Fetch the server's lists and put them in the catalog. A failure is raised, and retried in the background."""
        client, history = self.client, self.history
        discovery = history.begin_discovery()
        try:
            found = self.discoverer.fetch(lists)
        except Error as error:
            self._set_discovery_state(_state_after(error), error.cause)
            self._refresher.request(ALL_LISTS, after=1)
            raise
        history.transport, history.protocol_version = client.transport, client.protocol_version
        history.display_modes = _display_modes(client.capabilities)
        listing = self.accept_lists(discovery, found)
        self._set_discovery_state("online", None)
        return listing

    def accept_lists(self, discovery: int, lists: Mapping[str, list[Any]]) -> Listing:
        listing = self.discoverer.accept(discovery, lists)
        self._on_listing(self)
        return listing

    def _open_in_background(self) -> None:
        with suppress(Error):  # It is in the server's history already.
            self.open(keep_trying=True)

    def _await_first_state(self, reason: str | None) -> None:
        """Make sure that the outcome of `connect` shows in the state. Its event is normally on its way already."""
        if not self._first_state_heard.wait(1):  # The thread that delivers events may not have been able to start.
            self._first_state_heard.set()
            self._set_client_state(self.client.state, reason)

    def _refresh(self, lists: Collection[str]) -> None:
        self.discover(lists)
        self.subscriptions.resubscribe()

    def _is_connected(self) -> bool:
        return self._client_state == "online"

    def _on_unauthorized(self, reason: str) -> None:
        # A discovery that works again is how we learn that someone has logged in.
        self._set_discovery_state("auth_pending", reason)
        self._refresher.request(ALL_LISTS, after=1)

    def _on_client_event(self, event: Event) -> None:
        """Runs on the client's event thread, one event at a time."""
        self._backlog.retry()
        if event.kind == "mcp.state":
            # After the first connection it is `open` that discovers.
            reconnected = event.data["state"] == "online" and self._first_state_heard.is_set
            self._set_client_state(event.data["state"], event.data["error"])
            self._first_state_heard.set()
            if reconnected:
                self._refresher.request(ALL_LISTS)
        else:
            if event.kind == "mcp.list_changed":
                self._refresher.request([event.data["list"]])
            for identity in self._recipients(event):
                self._on_event(self, event, identity)
        if event.kind in ("mcp.state", "mcp.list_changed"):
            self._refresher.run_here_if_no_thread()

    def _recipients(self, event: Event) -> list[Identity | None]:
        """An update goes to each of the resource's subscribers. Any other event is sent once, for nobody."""
        uri = member(event.data, "uri", str)
        if event.kind == "mcp.resource_updated" and uri:
            return self.subscriptions.subscribers(uri) or [None]
        return [None]

    def _set_client_state(self, state: str, reason: str | None) -> None:
        with self._lock:
            if self._closed.is_set:
                return
            if state != "online":
                self.history.record_error(reason or state)
                if self._client_state == "online":
                    self.history.record_disconnect(reason or state)
                self._discovery_state = state  # This lasts until the next connection's lists are in.
            self._client_state = state
            self._announce_state(reason)

    def _set_discovery_state(self, state: str, reason: str | None) -> None:
        with self._lock:
            if not self._closed.is_set:
                self._discovery_state = state
                self._announce_state(reason)

    def _announce_state(self, reason: str | None) -> None:
        """Show the state that follows from the other two, if it has changed. The caller holds the lock."""
        history = self.history
        state = self._discovery_state if self._is_connected() else self._client_state
        if state == "online":
            history.record_restored()
        if state != history.state:
            history.state = state
            data = {"state": state, "error": reason and history.excerpt(reason)}
            self._on_event(self, Event("mcp.state", self.name, time.time(), data), None)


def _state_after(error: Error) -> str:
    """The state of a server whose lists could not be fetched."""
    if isinstance(error, AuthRequired):
        return "auth_pending"
    connection_lost = isinstance(error, TransportError) and error.status is None
    return "reconnecting" if connection_lost else "error"


def _display_modes(capabilities: dict[str, Any]) -> tuple[str, ...]:
    """What the server declares for the MCP Apps extension."""
    ui = member(capabilities.get("extensions"), "io.modelcontextprotocol/ui", dict)
    modes = member(ui, "displayModes", list) or member(ui, "availableDisplayModes", list) or ()
    return tuple(mode for mode in modes if isinstance(mode, str))
