"""A hub's servers from start to close, with the table and the catalog that follow them.

One server's failure is that server's alone, unless it is required. A server that is being attached shows nowhere until
it works, so a failure leaves nothing behind and an earlier server of its name goes on.

The hub's lock is held while the table and the catalog change together and the event is queued, so that listeners hear
of changes in order. The locks taken under it guard only memory, and never take it in turn. Calls and other reads do not
take it at all. Nor does `close`, which a signal handler may run while the interrupted thread holds any lock.

The servers' threads reach this object, so it must not refer to the Hub or its Router. See router.py.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..client.events import Event, EventKind
from ..config.server_config import ServerConfig
from ..errors import ConfigError, Error, NotConnected
from ..masking import printable
from ..system.deadline import Deadline
from ..system.threads import at_once
from ..trace import log
from .attached_server import AttachedServer, ServerSettings
from .background import Backlog
from .catalog import Catalog, Change
from .events import HubEvent, Publisher
from .history import ServerHistory
from .identity import Identity
from .listing import counts, log_line
from .server_table import ServerTable, TableRow

# Closing a client is bounded too, and takes less than this even if its process has to be killed.
_SECONDS_TO_CLOSE = 20


class ServerGroup:
    def __init__(
        self,
        configs: list[ServerConfig],
        settings: ServerSettings,
        publisher: Publisher,
        clock: Callable[[], float],
        default_identity: Identity | None,
    ) -> None:
        self._settings, self._publisher = settings, publisher
        self._clock, self._default_identity = clock, default_identity
        self.table, self.catalog, self.backlog = ServerTable(), Catalog(), Backlog()
        self._lock = threading.Lock()
        self._turn = threading.RLock()  # The start and the reloads take turns.
        self._turn_is_taken = False
        self._not_started = configs
        self._open_servers: set[AttachedServer] = set()  # This includes those that are still being attached.
        self._closed = False
        # The process that has the servers. Until there are any, a fork leaves each side with a hub that works.
        self._pid: int | None = None

    @property
    def _is_ours(self) -> bool:
        return self._pid is None or self._pid == os.getpid()

    def check_open(self) -> None:
        # This comes before any lock, because a thread that did not survive the fork could be holding it.
        if not self._is_ours:
            raise NotConnected("this hub belongs to the parent of a fork; start hubs only after forking")
        if self._closed:
            raise NotConnected("the hub is closed")

    def begin_use(self) -> None:
        """Raise unless the hub is started and open. Each use is also a chance for work that has lacked a thread."""
        self.check_open()
        if self._not_started:
            raise NotConnected("the hub has not been started; call start(), or use it in a with block")
        self.backlog.retry()

    def start(self, *, strict: bool) -> None:
        self.check_open()
        with self._take_turn():
            with self._lock:
                configs, self._not_started = self._not_started, []
                for config in configs:
                    self._pid = os.getpid()
                    self.catalog.reserve(config.name)
            try:
                at_once(lambda config: self._start_one(config, required=strict or config.required), configs)
            except BaseException:
                self.close()
                raise
        if configs:
            self.check_open()
            online = sum(row.history.state == "online" for row in self.table.rows())
            tools = sum(len(each.named) for each in self.catalog.snapshot.values() if each.section.kind == "tool")
            log.info("mcp: %d of %d servers are up, with %d tools", online, len(configs), tools)

    def attach(self, config: ServerConfig) -> ServerHistory:
        history = ServerHistory(config, self._clock, self._settings.policy)
        server = self._create_server(history)
        try:
            server.open(keep_trying=False)
            self._add(TableRow(history, server))
        except BaseException:
            self._close_server(server)
            raise
        _log_attached(history)
        return history

    def detach(self, name: str) -> None:
        with self._lock:
            row = self.table.remove(name)
            self._announce(self.catalog.remove(name))
        if row.server is not None:
            self._close_server(row.server)
        for event in self._mark_offline([row]):
            self._publisher.publish(event)

    def reload(self, configs: list[ServerConfig], drain: float, *, strict: bool) -> None:
        """New servers are opened out of sight, so a failure that is raised has changed nothing."""
        self.check_open()
        with self._take_turn():
            with self._lock:
                if self._not_started:
                    self._not_started = configs
                    return
                servers = self.catalog.servers  # These leave out the ones that are only registered.
                current = {row.history.name: row for row in self.table.rows() if row.history.name in servers}
            changed = [each for each in configs if each.name not in current or not current[each.name].follows(each)]
            rows = self._open_unlisted(changed, strict)
            with self._lock:
                self.check_open()
                leaving, changes = self._replace_all([config.name for config in configs], rows)
            for change in changes:
                _log_collisions(change)
            deadline = Deadline(drain)
            at_once(lambda server: self._retire(server, deadline), [row.server for row in leaving if row.server])

    def close(self) -> None:
        if not self._is_ours:
            return  # The servers belong to the parent of the fork.
        self._closed = True
        # A server stays in the set until it is closed, so a `close` that interrupts another one finishes its work.
        at_once(self._close_server, list(self._open_servers), _SECONDS_TO_CLOSE)
        self._publisher.close(self._mark_offline(self.table.rows()))

    def close_in_background(self) -> None:
        """Close without waiting for anything, as a finalizer must: it runs on any thread, with any lock held."""
        if self._open_servers and self._is_ours:
            self.backlog.start("close-dropped-hub", self.close)

    @contextmanager
    def _take_turn(self) -> Iterator[None]:
        with self._turn:
            if self._turn_is_taken:  # It is this thread's own, so waiting would never end.
                raise ConfigError("this thread is reloading already; in a signal handler, start a thread for it")
            self._turn_is_taken = True
            try:
                yield
            finally:
                self._turn_is_taken = False

    def _start_one(self, config: ServerConfig, *, required: bool) -> None:
        history = ServerHistory(config, self._clock, self._settings.policy)
        self._open_or_go_on(history, lambda: self._add_unconnected(history), required=required)

    def _open_or_go_on(self, history: ServerHistory, server: Callable[[], AttachedServer], *, required: bool) -> None:
        try:
            server().open(keep_trying=True)
        except Error as error:
            if required or self._closed:
                raise
            log.warning("%s", printable(f"{error} (going on without it)"), extra={"skipped_server": history.name})
        else:
            _log_attached(history)

    def _open_unlisted(self, configs: list[ServerConfig], strict: bool) -> list[TableRow]:
        def open_one(row: TableRow) -> None:
            self._open_or_go_on(row.history, row.attached, required=strict or row.history.config.required)

        rows = []
        try:
            for config in configs:  # An unusable entry raises here, before any server has been started.
                history = ServerHistory(config, self._clock, self._settings.policy)
                rows.append(TableRow(history, self._create_server(history)))
            at_once(open_one, rows)
        except BaseException:
            at_once(self._close_server, [row.attached() for row in rows], _SECONDS_TO_CLOSE)
            raise
        return rows

    def _replace_all(self, names: list[str], rows: list[TableRow]) -> tuple[list[TableRow], list[Change]]:
        """Make these the hub's servers, in this order, and return those that leave. The caller holds the lock."""
        leaving = [self.table.remove(name) for name in self.catalog.servers if name not in names]
        for row in leaving:
            self._announce(self.catalog.remove(row.history.name))
        for event in self._mark_offline(leaving):
            self._publisher.publish(event)
        changes = [self.catalog.reorder(names)]
        self._announce(changes[0])
        replaced = {row.history.name: row for row in self.table.rows()}
        for row in rows:
            earlier = replaced.get(row.history.name)
            if earlier is not None and earlier.server is not None:
                row.attached().take_over(earlier.server)
                leaving.append(earlier)
            changes.append(self._put(row)[1])
        return leaving, changes

    def _retire(self, server: AttachedServer, deadline: Deadline) -> None:
        """Close a server that takes no more calls, once those that it has are over. Nobody waits for that."""

        def drain_and_close() -> None:
            server.client.running.await_end(deadline)
            self._close_server(server)

        if server.client.running.calls and not deadline.expired:
            self.backlog.start(f"drain-{server.name}", drain_and_close)
        else:
            self._close_server(server)

    def _add_unconnected(self, history: ServerHistory) -> AttachedServer:
        """A server of the config is listed from the start, even if its entry is unusable, so that its error shows."""
        try:
            server = self._create_server(history)
        except ConfigError as error:
            history.state = "error"
            history.record_error(error.cause)
            self._add(TableRow(history, None))
            raise
        self._add(TableRow(history, server))
        return server

    def _create_server(self, history: ServerHistory) -> AttachedServer:
        self._pid = self._pid or os.getpid()
        server = AttachedServer(history, self._settings, self.backlog, self._on_listing, self._on_event)
        # `close` sets its flag and then reads the set, and this does the reverse, so one of the two sees the other.
        self._open_servers.add(server)
        self.check_open()
        return server

    def _close_server(self, server: AttachedServer) -> None:
        server.close()
        self._open_servers.discard(server)

    def _add(self, row: TableRow) -> None:
        """Make this the server that its name means, and close the one that it replaces."""
        with self._lock:
            self.check_open()
            earlier, change = self._put(row)
        _log_collisions(change)
        if earlier is not None and earlier.server is not None:
            self._close_server(earlier.server)

    def _put(self, row: TableRow) -> tuple[TableRow | None, Change]:
        """Returns the row that had the name before, and the change to the catalog. The caller holds the lock."""
        history, earlier = row.history, self.table.put(row)
        change = self.catalog.put(history.name, row.server.discoverer.sections if row.server else [])
        self._announce(change)
        if history.state != "offline" or (earlier is not None and earlier.history.state != "offline"):
            data = {"state": history.state, "error": None if history.state == "online" else history.last_error}
            self._publisher.publish(self._event("mcp.state", history.name, data))
        return earlier, change

    def _on_listing(self, server: AttachedServer) -> None:
        with self._lock:
            if not self.table.holds(server):
                return
            change = self.catalog.put(server.name, server.discoverer.sections)
            self._announce(change)
        _log_collisions(change)

    def _on_event(self, server: AttachedServer, event: Event, identity: Identity | None) -> None:
        if self.table.holds(server):
            self._publisher.publish(self._event(event.kind, event.server, event.data, event.raw, identity))

    def _announce(self, change: Change) -> None:
        """The caller holds the lock. Comparing long lists takes time, so it is done only if someone will hear."""
        if self._publisher.has_listener_for("mcp.catalog_changed"):
            for server, data in change.by_server():
                self._publisher.publish(self._event("mcp.catalog_changed", server, data))

    def _mark_offline(self, rows: list[TableRow]) -> list[HubEvent]:
        """Show servers that have been closed as offline, and return the events that say so."""
        events = []
        for history, server in rows:
            if server is not None and history.state != "offline":
                history.state = "offline"
                events.append(self._event("mcp.state", history.name, {"state": "offline", "error": None}))
        return events

    def _event(
        self, kind: EventKind, server: str, data: dict[str, Any], raw: Any = None, identity: Identity | None = None
    ) -> HubEvent:
        return HubEvent(kind, server, self._clock(), data, raw, identity or self._default_identity)


def _log_collisions(change: Change) -> None:
    for dropped in change.new_collisions():
        log.warning("%s", log_line(dropped))


def _log_attached(history: ServerHistory) -> None:
    listing = history.listing
    offered = counts(len(listing.tools), len(listing.resources), len(listing.prompts))
    name = printable(history.name)
    log.info("mcp[%s]: attached over %s (%s): %s", name, history.transport, history.protocol_version, offered)
