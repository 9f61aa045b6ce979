"""Finding a server's transport and era. Nothing else chooses an era.

The specification says: send `server/discover`, and take anything but a modern answer to mean legacy. Real servers add
two cases. A silent one may be legacy or just slow to start, so we send `initialize` while still listening for the
probe's answer. And some legacy servers die of the probe, so those are started again and greeted with `initialize`.
"""

from __future__ import annotations

import threading
from typing import Callable

from ..errors import (
    AuthRequired,
    AuthUnavailable,
    ConfigError,
    Error,
    NoSharedVersion,
    NotConnected,
    ProtocolError,
    RemoteError,
    TransportError,
)
from ..system.deadline import Deadline
from ..transports.base import Transport
from ..wire import jsonrpc
from ..wire.jsonrpc import member
from ..wire.revisions import LEGACY, MODERN, REVISIONS
from .connection import Call, Connection
from .dialect import Context, Dialect
from .legacy import Legacy
from .modern import Modern

# Seconds of silence before `initialize` is tried too. A process may have to be started again after that.
_SILENCE = {"stdio": 1.5, "streamable_http": 2.5}
_LAST_CHANCE = 10.0  # seconds more for the probe, once `initialize` has failed
_HURRY = 0.3  # the grace, in seconds, for closing a connection that has failed

# Builds a transport of the given name; the flag says whether it is for a legacy session.
MakeTransport = Callable[[str, bool], Transport]


class Dialer:
    """Opens the connections to one server, and keeps track of them until they are closed."""

    def __init__(self, make: MakeTransport, transports: list[str], version: str | None, context: Context) -> None:
        self._make, self._transports, self._pinned, self._context = make, transports, version, context
        self._note = context.tracer.note
        self._known: tuple[str, str] | None = None  # the transport and version that worked last
        self._lock = threading.Lock()
        self._connections: list[Connection] = []
        self._closed = False

    def open(self, deadline: Deadline) -> Dialect:
        before, dialect = list(self._connections), None
        try:
            dialect = self._open_as_before(deadline) or self._open_afresh(deadline)
        finally:
            self._discard(
                [c for c in self._connections if c not in before and not (dialect and c is dialect.connection)]
            )
        self._known = dialect.connection.transport.name, dialect.version
        self._note(f"speaking {dialect.version} over {dialect.connection.transport.name}")
        return dialect

    def sweep(self) -> bool:
        """Close the lost connections that no call waits on. Returns whether others are still draining."""
        self._discard([c for c in self._connections if c.lost and not c.waiting()])
        return any(connection.lost for connection in self._connections)

    def close(self, grace: float) -> None:
        with self._lock:
            self._closed = True
        self._discard(list(self._connections), grace)

    def _open_as_before(self, deadline: Deadline) -> Dialect | None:
        if self._known is None or self._pinned or self._known[1] in MODERN:  # the probe is the modern opening
            return None
        try:
            return self._legacy(self._connect(self._known[0], True, deadline), LEGACY[-1], deadline)
        except Error as error:
            if not _is_an_answer(error):
                raise
        self._note("the server no longer opens as it did, so its era is probed again")
        self._known = None
        self._discard(self._connections[-1:])
        return None

    def _open_afresh(self, deadline: Deadline) -> Dialect:
        failures: dict[str, Error] = {}
        for name in self._transports:
            try:
                if name == "sse" or self._pinned in LEGACY:
                    return self._legacy(self._connect(name, True, deadline), self._pinned or LEGACY[-1], deadline)
                return self._probe(name, deadline)
            except (AuthRequired, AuthUnavailable, ConfigError, NotConnected, NoSharedVersion):
                raise  # the same on any transport
            except Error as error:
                failures[name] = error
                self._note(f"{name} failed: {error.cause}")
                if deadline.expired:
                    break
        # These statuses only say "not this transport", so another failure tells the caller more.
        telling = min(failures.values(), key=lambda error: getattr(error, "status", None) in (400, 404, 405))
        if len(failures) > 1:
            telling.cause = "; ".join(f"as {name}: {error.cause}" for name, error in failures.items())
        raise telling

    def _probe(self, name: str, deadline: Deadline, *, last: bool = False) -> Dialect:
        connection = self._connect(name, False, deadline)
        probe = Modern(connection, self._context, MODERN[-1]).begin(deadline)
        probe.wait(deadline if self._pinned else deadline.within(min(_SILENCE[name], deadline.seconds / 2)))
        if self._pinned or _versions(probe) is not None:
            return self._modern(connection, probe, deadline)
        if isinstance(probe.outcome, Error) and name != "stdio" and not _is_an_answer(probe.outcome):
            raise probe.outcome
        found = (
            "no answer yet" if probe.outcome is None else getattr(probe.outcome, "cause", "a result with no versions")
        )
        self._note(f"the probe got {found}, so this {'may be' if probe.outcome is None else 'is'} a legacy server")
        try:
            return self._after_probe(connection, probe, deadline)
        except TransportError:
            if name != "stdio" or self._closed:
                raise
        self._note("the server did not survive the probe, so it is started again and greeted with initialize")
        self._discard([connection])
        try:
            return self._legacy(connection := self._connect(name, True, deadline), LEGACY[-1], deadline)
        except RemoteError:
            if last:
                raise
        self._note("the server refuses initialize, so it may have died of something else, and is probed again")
        self._discard([connection])
        return self._probe(name, deadline, last=True)

    def _after_probe(self, probed: Connection, probe: Call, deadline: Deadline) -> Dialect:
        """Send `initialize`, and take whichever of it and the probe succeeds first."""
        legacy = Legacy(self._session_for(probed, deadline), self._context, LEGACY[-1])
        hello = legacy.begin(deadline, probe.mailbox)
        hello.wait(deadline, until=lambda: _versions(probe) is not None)
        if isinstance(hello.outcome, Error):  # a modern server may refuse it sooner than it answers the probe
            probe.wait(deadline.within(_LAST_CHANCE))
        late = _versions(probe) is not None
        probed.cancel(probe, None)
        if late or _versions(hello) is not None:
            self._note("the server is modern after all")
            # It has `initialize` too by now, and that turns some servers legacy. Asking again shows which this is.
            hello.wait(deadline.within(_SILENCE["stdio"]))
            probe = Modern(probed, self._context, MODERN[-1]).begin(deadline)
            probe.wait(deadline.within(_SILENCE["stdio"]) if isinstance(hello.outcome, dict) else deadline)
            if any(version in MODERN for version in _versions(probe) or ()) or not isinstance(hello.outcome, dict):
                legacy.connection.cancel(hello, None)
                return self._modern(probed, probe, deadline)
            probed.cancel(probe, None)
        return legacy.finish(legacy.connection.result(hello, deadline, cancellable=False), deadline, pinned=False)

    def _modern(self, connection: Connection, probe: Call, deadline: Deadline) -> Dialect:
        """Go on from the probe's answer, with the newest version that both sides have."""
        offered = _versions(probe)
        shared = [version for version in REVISIONS if version in (offered or ()) and self._pinned in (None, version)]
        if offered and not shared:
            theirs = self._context.tracer.secrets.excerpt(", ".join(map(str, offered)))
            ours = f"{self._pinned} was asked for" if self._pinned else f"mcpref speaks {', '.join(REVISIONS)}"
            raise NoSharedVersion(f"no protocol version in common: the server speaks {theirs}, but {ours}")
        if shared and shared[-1] in LEGACY:
            self._note(f"the server knows the modern era, but the newest version we share is {shared[-1]}")
            return self._legacy(self._session_for(connection, deadline), shared[-1], deadline)
        modern = Modern(connection, self._context, shared[-1] if shared else MODERN[-1])
        if shared and isinstance(probe.outcome, Error):
            probe = modern.begin(deadline)
            probe.wait(deadline)
        try:
            result = connection.result(probe, deadline, cancellable=False)
        except Error as error:
            if offered is None and _is_an_answer(error):
                error.cause = f"the server does not speak {modern.version}: {error.cause}"
            raise
        if _versions(probe) is None:
            raise ProtocolError(f"the server does not speak {modern.version}: its server/discover names no versions")
        self._note("the probe got a result, so this is a modern server")
        return modern.finish(result)

    def _legacy(self, connection: Connection, version: str, deadline: Deadline) -> Dialect:
        legacy = Legacy(connection, self._context, version)
        hello = legacy.begin(deadline)
        hello.wait(deadline)
        result = connection.result(hello, deadline, cancellable=False)  # `initialize` must never be cancelled
        return legacy.finish(result, deadline, pinned=self._pinned is not None)

    def _session_for(self, probed: Connection, deadline: Deadline) -> Connection:
        """A process serves both eras on the same pipes. Over HTTP, a session is a transport of its own."""
        return probed if probed.transport.name == "stdio" else self._connect(probed.transport.name, True, deadline)

    def _connect(self, name: str, session: bool, deadline: Deadline) -> Connection:
        context = self._context
        connection = Connection(self._make(name, session), context.tracer, context.limits, context.on_trouble)
        with self._lock:
            if self._closed:
                raise NotConnected("the client was closed")
            self._connections = [*self._connections, connection]
        connection.transport.start(connection, deadline)
        return connection

    def _discard(self, connections: list[Connection], grace: float = _HURRY) -> None:
        with self._lock:  # whoever takes a connection off the list closes it
            connections = [c for c in connections if c in self._connections]
            self._connections = [c for c in self._connections if c not in connections]
        try:
            for connection in connections:
                connection.close(grace)
        except KeyboardInterrupt:  # nobody else will, so be quick about it
            for connection in connections:
                connection.close(0)
            raise


def _versions(call: Call) -> list[object] | None:
    """The versions that a modern server names in its result or its error. None if the answer is not a modern one."""
    if isinstance(call.outcome, RemoteError) and call.outcome.code in jsonrpc.MODERN_ERRORS:
        return member(call.outcome.data, "supported", list) or []
    return member(call.outcome, "supportedVersions", list)


def _is_an_answer(error: Error) -> bool:
    """Whether the server took the request and did not like it. Being down, busy or locked says nothing of its era."""
    if isinstance(error, (AuthRequired, AuthUnavailable)):
        return False
    if isinstance(error, (RemoteError, TransportError)) and error.status is not None:
        return error.status not in (403, 407, 429)
    return isinstance(error, (RemoteError, ProtocolError)) or (isinstance(error, TransportError) and error.maybe_sent)
