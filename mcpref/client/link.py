"""The client below its verbs: what outlives a connection, and when a request may be sent again.

A request that was cut off may have run. So it is sent again only if it provably never left, if the server refused
the session, or if running it twice does no harm.
"""

from __future__ import annotations

import functools
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Callable, TypeVar

from ..errors import AuthRequired, Error, ProtocolError, RemoteError, SessionExpired, Timeout, TransportError
from ..protocol.connection import OnProgress
from ..protocol.dialect import Context, Dialect
from ..protocol.handlers import Handlers
from ..protocol.negotiate import Dialer
from ..system.deadline import Deadline
from ..trace import Tracer
from ..wire import jsonrpc
from ..wire.jsonrpc import Message, member
from .events import Event, EventQueue, from_notification
from .options import Options
from .supervisor import Supervisor

T = TypeVar("T")

_SENDS = 4  # of one request, at most


class ServerLink:
    """One server, across its connections."""

    def __init__(
        self, options: Options, handlers: Handlers, tracer: Tracer, on_event: Callable[[Event], object] | None
    ) -> None:
        self._options, self._tracer = options, tracer
        self._events = on_event and EventQueue(tracer.server, on_event, options.limits.queued_events)
        self.supervisor = Supervisor(options, tracer, self)
        context = Context(handlers, tracer, options.limits, self._on_notification, self.supervisor.wake)
        make = functools.partial(options.make_transport, tracer)
        self._dialer = Dialer(make, options.transports, options.protocol_version, context)
        self._log_level: str | None = None
        self._subscriptions: dict[str, Message] = {}  # each URI's `_meta`
        self.tools_changed = 0  # counts the moments at which the server's tools may have changed

    def connect(self, keep_trying: bool) -> None:
        try:
            self.supervisor.connect(self._dialer, keep_trying)
        except Error:
            if self._events and not keep_trying and not self.supervisor.forked:
                self._events.close()
            raise
        except BaseException:  # Ctrl-C: the caller never gets a client to close
            self.close()
            raise

    def close(self) -> None:
        if not self.supervisor.forked:  # else the server is the parent's
            self.supervisor.close()
            if self._events:
                self._events.close()

    def run(self, operation: Callable[[Dialect], T], deadline: Deadline, *, repeatable: bool) -> T:
        """Do `operation` on the live connection, and again where that is safe."""
        sends, repeated = 0, False
        while True:
            dialect = self.supervisor.dialect(deadline)
            sends += 1
            try:
                return operation(dialect)
            except SessionExpired as error:
                dialect.connection.lose(error, pending_too=False)
                if sends == _SENDS:
                    raise
                self._tracer.note("the server refused the session, so the request is sent again in a new one")
            except TransportError as error:
                lost = dialect.connection.lost is not None
                allowed = self._options.retry and sends < _SENDS and (self._options.reconnect or not lost)
                safe = (repeatable and not repeated) if error.maybe_sent else lost
                if not (allowed and safe) or error.status is not None or isinstance(error, AuthRequired):
                    raise
                repeated |= error.maybe_sent
                self._tracer.note(
                    f"sending the request again, as {'it can do no harm' if error.maybe_sent else 'it never left'}"
                )

    def request(
        self,
        method: str,
        params: Message | None,
        deadline: Deadline,
        *,
        repeatable: bool,
        headers: Mapping[str, str] | None = None,
        on_progress: OnProgress = None,
    ) -> Message:
        try:
            return self.run(
                lambda d: d.request(method, params, deadline, headers, on_progress), deadline, repeatable=repeatable
            )
        except (TransportError, Timeout) as error:
            if error.maybe_sent and method == "tools/call":
                cause, separator, details = error.cause.partition("; ")
                error.cause = f"{cause}; the call may have run{separator}{details}"
            raise

    def ping(self, deadline: Deadline) -> float:
        def timed(dialect: Dialect) -> float:
            start = time.perf_counter()
            try:
                dialect.ping(deadline)
            except RemoteError as error:
                if error.code not in (jsonrpc.METHOD_NOT_FOUND, jsonrpc.INVALID_PARAMS):  # these are answers too
                    raise
            return time.perf_counter() - start

        return self.run(timed, deadline, repeatable=True)

    def subscribe(self, uri: str, meta: Message, deadline: Deadline) -> None:
        self.run(lambda dialect: dialect.subscribe(uri, meta, deadline), deadline, repeatable=True)
        self._subscriptions[uri] = meta
        self.supervisor.wake()  # the connection may be another by now

    def unsubscribe(self, uri: str, meta: Message, deadline: Deadline) -> None:
        self.supervisor.check()
        if self._subscriptions.pop(uri, None) is not None:
            self.run(lambda dialect: dialect.unsubscribe(uri, meta, deadline), deadline, repeatable=True)

    def set_log_level(self, level: str, deadline: Deadline) -> None:
        self._log_level = level
        self.run(lambda dialect: dialect.set_log_level(level, deadline), deadline, repeatable=True)

    def pages(self, method: str, key: str, read: Callable[[object], T], identity: str, deadline: Deadline) -> list[T]:
        """Every item of a list, once. `key` holds a page's items, and `identity` tells one item from another."""
        capabilities = self.supervisor.dialect(deadline).capabilities
        # A server that declares nothing at all may have forgotten to.
        if capabilities and method.partition("/")[0] not in capabilities:
            return []
        items: dict[object, T] = {}
        cursors: list[object] = []
        while len(cursors) < self._options.limits.pages:
            try:
                page = self.request(method, {"cursor": cursors[-1]} if cursors else None, deadline, repeatable=True)
            except RemoteError as error:
                if error.code == jsonrpc.METHOD_NOT_FOUND and not cursors:
                    return []
                raise
            if not isinstance(page.get(key) or [], list):
                raise ProtocolError(f"{key} is not a list")
            for raw in page.get(key) or ():
                try:
                    items.setdefault(member(raw, identity, str), read(raw))
                except ProtocolError as error:
                    self._tracer.warn(f"leaving a malformed item out of {method}", f"{error.cause}: {raw!r}")
            cursor = page.get("nextCursor")  # opaque, so "" is a cursor like any other
            if cursor is None or cursor in cursors:
                if cursor is not None:
                    self._tracer.warn(f"{method} repeats a cursor, so the list ends there")
                return list(items.values())
            cursors.append(cursor)
        raise ProtocolError(f"the list has too many pages (Limits.pages is {self._options.limits.pages})")

    def restore(self, dialect: Dialect, deadline: Deadline) -> None:
        """Tell a new connection what the last one knew. What is not done promptly is left to `mend`."""
        self.tools_changed += 1
        deadline = deadline.within(min(3, deadline.left() / 2))
        if self._log_level:
            with self._forgiving(dialect, "the log level could not be set"):
                dialect.set_log_level(self._log_level, deadline)
        self.mend(dialect, deadline)

    def missing(self, dialect: Dialect) -> list[str | None]:
        """The subscriptions that are wanted and not open: URIs, and None for the lists."""
        wanted: list[str | None] = [*self._subscriptions.copy(), *([None] if self._events else [])]
        return list(filter(dialect.needs_opening, wanted))

    def mend(self, dialect: Dialect, deadline: Deadline) -> None:
        for uri in self.missing(dialect):
            with self._forgiving(dialect, "a subscription could not be opened"):
                try:
                    if uri is None:
                        dialect.watch(deadline)
                    else:
                        dialect.subscribe(uri, meta := self._subscriptions.get(uri, {}), deadline)
                        if uri not in self._subscriptions:  # it was ended meanwhile
                            dialect.unsubscribe(uri, meta, deadline)
                except RemoteError as error:
                    if error.code in (None, jsonrpc.METHOD_NOT_FOUND):  # not on offer, so asking again is no use
                        dialect.settled.add(uri)
                    raise

    @contextmanager
    def _forgiving(self, dialect: Dialect, what: str) -> Iterator[None]:
        """A server that refuses this is still usable."""
        try:
            yield
        except Error as error:
            if isinstance(error, SessionExpired) or dialect.connection.lost is not None:
                raise
            self._tracer.warn(what, error.cause)

    def _on_notification(self, message: Message) -> None:
        if message["method"] == "notifications/tools/list_changed":
            self.tools_changed += 1
        if self._events:
            self._events.put(from_notification(self._tracer.server, message))

    def on_state(self, state: str, error: Error | None) -> None:
        if self._events:
            data = {"state": state, "error": error and error.cause}
            self._events.put(Event("mcp.state", self._tracer.server, time.time(), data))
