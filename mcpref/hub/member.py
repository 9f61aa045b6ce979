"""One attached server: its client, kept in step with its record.

The client's supervisor reconnects. What is added here is discovery: a server counts as online only while its lists are
known. They are fetched again on a thread that exists only while they are stale, so a burst of changes costs one round.
"""

from __future__ import annotations

import dataclasses
import functools
import logging
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from ..client.client import Client
from ..client.events import Event
from ..config import values
from ..config.policy import Policy, classify, may_have_run, pause_before_retry
from ..errors import (
    AuthRequired,
    ConfigError,
    Error,
    NotConnected,
    ProtocolError,
    RemoteError,
    SchemaError,
    Timeout,
    TransportError,
)
from ..masking import printable
from ..trace import log
from ..wire.content import ToolResult
from ..wire.jsonrpc import member
from . import results
from .descriptor import Descriptor
from .identity import Identity
from .listing import Listing, invalid, screen
from .record import Record
from .subscriptions import Subscriptions

T = TypeVar("T")


class Member:
    def __init__(
        self,
        record: Record,
        client_options: Mapping[str, Any],
        on_listing: Callable[[Record], None],
        on_event: Callable[[Record, Event, Identity | None], None],
    ) -> None:
        self.record, self.name = record, record.name
        self._on_listing, self._on_event = on_listing, on_event
        timeout = record.policy.timeout_ms / 1000
        options = {**client_options, **record.config.client_options(), "timeout": timeout}
        try:
            self.client = Client(**options, retry=False, on_event=self._hear)
        except ConfigError as error:
            raise error.at(self.name, "config") from None
        record.auth = options.get("auth")
        self.subscriptions = Subscriptions(self.client, timeout)
        self._heard, self._closed = threading.Event(), threading.Event()
        self._lock = threading.Lock()  # guards all that follows
        self._connection = "offline"  # the client's state, as of the last event
        self._trouble: str | None = "offline"  # the state to show although the client is online
        self._stale = False
        self._refresher: threading.Thread | None = None

    def open(self, *, keep_trying: bool) -> None:
        """Connect and discover. With `keep_trying`, a failure is raised but attempts go on in the background."""
        try:
            self.client.connect(keep_trying=keep_trying)
        finally:
            self._heard.wait(1)  # the outcome is already on its way to `_hear`
            self._heard.set()
        self.discover()

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            refresher = self._refresher
        self._heard.set()
        self.client.close()
        if refresher is not None and refresher is not threading.current_thread():
            refresher.join(2)

    def discover(self) -> Listing:
        """Fetch the server's lists, and accept them."""
        number, client, record = self.record.next_round(), self.client, self.record
        # A list that timed out is not asked for again here, where it would hold up a start for minutes.
        policy = dataclasses.replace(record.policy, retry_on=tuple({*record.policy.retry_on} - {"timeout"}))
        try:
            tools = self._attempt(client.list_tools, policy, harmless=True)
            resources = self._optional(client.list_resources, policy, record.listing.resources)
            prompts = self._optional(client.list_prompts, policy, record.listing.prompts)
        except Error as error:
            cut_off = isinstance(error, TransportError) and error.status is None
            trouble = "auth_pending" if isinstance(error, AuthRequired) else "reconnecting" if cut_off else "error"
            self._settle(trouble=trouble, reason=error.cause)
            self._refresh_after(1)
            raise
        record.transport, record.protocol_version = client.transport, client.protocol_version
        record.display_modes = _display_modes(client.capabilities)
        listing = self.accept(Listing(tools, resources, prompts), number)
        self._settle(trouble=None)
        return listing

    def accept(self, listed: Listing, round_number: int) -> Listing:
        """Screen what the server lists, and hand the rest to the record and the catalog."""
        record, config, names = self.record, self.record.config, [tool.name for tool in listed.tools]
        kept, dropped = screen(self.name, listed.tools, lambda tool: config.hides(tool.raw, read_only=record.read_only))
        left_out = self.client._tools.left_out()  # those that the client does not even list
        dropped += [invalid(self.name, name, SchemaError(cause)) for name, cause in left_out.items()]
        for each in dropped:
            level = logging.WARNING if each.error and each.remote_name not in left_out else logging.INFO
            record.report(level, f"mcp[{self.name}]: leaving out {each.remote_name!r}: {each.reason}")
        for name in config.tool_policies.keys() - names:
            text = f"mcp[{self.name}]: tool_policies: the server has no tool {name!r}{values.suggestion(name, names)}"
            record.report(logging.WARNING, text)
        listing = dataclasses.replace(listed, tools=kept, dropped=dropped)
        record.discovered(listing, round_number)
        self._on_listing(record)
        return listing

    def ping(self) -> float:
        return self._attempt(self.client.ping, Policy(max_attempts=1), harmless=True)

    def call(self, descriptor: Descriptor, arguments: Mapping[str, Any] | None, **options: Any) -> ToolResult:
        policy, claims = descriptor.policy, descriptor.annotations
        harmless = (
            descriptor.kind != "tool" or claims.get("readOnlyHint") is True or claims.get("idempotentHint") is True
        )
        if options.get("timeout") is None:
            options["timeout"] = policy.timeout_ms / 1000
        # Only validation that someone asked for may insist on jsonschema.
        asked = "validate" in self.record.layers(descriptor.remote_name)
        send = functools.partial(
            results.fetch, self.client, descriptor, arguments, policy.validate if asked else None, **options
        )
        try:
            result = self._attempt(send, policy, harmless=harmless)
        except AuthRequired as error:
            if error.status == 401 and not error._from_callback:  # a 403 is about this one call
                self._settle(trouble="auth_pending", reason=error.cause)
                self._refresh_after(1)
            raise
        self.record.saw(results.shapes(result))
        return result

    def _attempt(self, send: Callable[[], T], policy: Policy, *, harmless: bool) -> T:
        """Send under a policy, and record how each attempt went."""
        attempt, maybe_sent = 0, False
        while True:
            attempt, start = attempt + 1, time.perf_counter()
            try:
                result = send()
            except Error as error:
                if error._from_callback:
                    raise  # it may be another call's, and must not get this one sent again
                self.record.requested(time.perf_counter() - start, error)
                pause = pause_before_retry(policy, attempt, error, harmless=harmless)
                maybe_sent |= may_have_run(error)
                if pause is None:
                    if isinstance(error, (TransportError, Timeout)):
                        error.maybe_sent = maybe_sent  # the caller asks about the call, not about its last attempt
                    raise
                log.info("%s; trying again in %.2g s (%s)", error, pause, classify(error))
                if self._closed.wait(pause):
                    raise NotConnected("the server was detached").at(self.name, error.step or "call") from error
            else:
                self.record.requested(time.perf_counter() - start, None)
                return result

    def _optional(self, fetch: Callable[[], list[T]], policy: Policy, earlier: list[T]) -> list[T]:
        """A server that cannot list its resources or prompts may still have good tools."""
        try:
            return self._attempt(fetch, policy, harmless=True)
        except (RemoteError, ProtocolError) as error:
            log.warning("%s", error)
            return earlier

    def _hear(self, event: Event) -> None:
        if event.kind == "mcp.state":
            state, first = event.data["state"], not self._heard.is_set()
            self._settle(connection=state, reason=event.data["error"])
            self._heard.set()
            if state == "online" and not first:  # the first time, `open` discovers
                self._refresh_after(0)
            return
        if event.kind == "mcp.list_changed":
            self._refresh_after(0)
        uri = member(event.data, "uri", str) if event.kind == "mcp.resource_updated" else None
        for identity in (uri and self.subscriptions.owners(uri)) or [None]:
            self._on_event(self.record, event, identity)

    def _settle(self, *, connection: str | None = None, trouble: str | None = "", reason: str | None = None) -> None:
        """Work out the state from news of the connection or of a request, and announce it if it has changed."""
        record = self.record
        with self._lock:
            if self._closed.is_set():
                return
            if connection is None:
                self._trouble = trouble
            elif connection != "online":
                record.failed(reason or connection)
                if self._connection == "online":
                    record.lost(reason or connection)
                self._trouble = connection  # which lasts until the new connection's lists are in
            self._connection = connection or self._connection
            state = (self._trouble or "online") if self._connection == "online" else self._connection
            if state == "online":
                record.restored()
            if state != record.state:
                record.state = state
                data = {"state": state, "error": reason and record.mask(reason)}
                self._on_event(record, Event("mcp.state", self.name, time.time(), data), None)

    def _refresh_after(self, pause: float) -> None:
        with self._lock:
            self._stale = True
            if self._refresher is None and not self._closed.is_set():
                name = printable(f"mcpref-refresh-{self.name}")
                self._refresher = threading.Thread(target=self._refresh, args=(pause,), name=name, daemon=True)
                self._refresher.start()

    def _refresh(self, pause: float) -> None:
        while not self._closed.wait(pause):
            with self._lock:
                # While the client is down there is nothing to ask, and its return brings us here again.
                if not self._stale or self._connection != "online":
                    self._refresher = None
                    return
                self._stale = False
            pause = min(30, max(0.5, pause * 2))
            with suppress(Error):  # `discover` has recorded it
                self.discover()
                self.subscriptions.mend()
                pause = 0.05  # a server that announces a change at every listing must not spin us


def _display_modes(capabilities: dict[str, Any]) -> tuple[str, ...]:
    """What the server declares for the MCP Apps extension."""
    ui = member(capabilities.get("extensions"), "io.modelcontextprotocol/ui", dict)
    modes = member(ui, "displayModes", list) or member(ui, "availableDisplayModes", list) or ()
    return tuple(mode for mode in modes if isinstance(mode, str))
