"""Finding a server's transport and era. Nothing else chooses an era.

The specification says to probe: send `server/discover`, and take anything but a modern answer to mean legacy
(versioning, "Backward Compatibility"). Real servers add two cases.

- A silent server may be legacy, or only slow to start. So we send `initialize` while we still wait for the probe.
- Some legacy servers die of the probe. Those are started again, and get `initialize` first.
"""

from __future__ import annotations

from typing import Callable

from ..errors import (
    AuthRequired,
    AuthUnavailable,
    ConfigError,
    Error,
    NoSharedVersion,
    NotConnected,
    NoThread,
    ProtocolError,
    RemoteError,
    TransportError,
)
from ..trace import Tracer, new_label
from ..transports.base import Transport
from ..wire import jsonrpc
from ..wire.jsonrpc import member
from ..wire.revisions import LEGACY, MODERN, REVISIONS
from .connection import Call, Connection
from .dialect import Context, Dialect
from .legacy import Legacy
from .modern import Modern
from .operation import Operation

# Seconds of silence after the probe before `initialize` is tried too.
_SILENCE = {"stdio": 1.5, "streamable_http": 2.5}
_LAST_CHANCE = 10.0  # Seconds more for the probe, once `initialize` has failed.
_SHORT_GRACE = 0.3  # Seconds for each polite step in closing a connection that has failed.

# These failures would be the same on any transport.
_FINAL = (AuthRequired, AuthUnavailable, ConfigError, NotConnected, NoSharedVersion, NoThread)

# Builds the transport of the given name. The flag says whether it is for a legacy session.
MakeTransport = Callable[[Tracer, str, bool], Transport]


class Negotiator:
    """Opens the connections to one server, and keeps track of them until they are closed.

    There is no lock, so `close` is safe in a signal handler. Whoever pops a connection closes it.
    """

    def __init__(self, make: MakeTransport, transports: list[str], pinned: str | None, context: Context) -> None:
        self._make, self._transports, self._pinned, self._context = make, transports, pinned, context
        self._note = context.tracer.note
        self._legacy_transport: str | None = None  # Where the server was found to be legacy, last time.
        self._connections: dict[Connection, Connection] = {}
        self._closed = False

    def open(self, operation: Operation) -> Dialect:
        keep = set(self._connections.copy())
        try:
            dialect = self._open_as_before(operation) or self._try_each_transport(operation)
            keep.add(dialect.connection)
        finally:
            self._close([connection for connection in self._connections.copy() if connection not in keep])
        name = dialect.connection.transport.name
        self._legacy_transport = name if dialect.version in LEGACY else None
        dialect.connection.tracer.note(f"speaking {dialect.version} over {name}")
        return dialect

    def close_lost(self) -> bool:
        """Close the lost connections on which no call waits. Returns whether any is left for later."""
        lost = [connection for connection in self._connections.copy() if connection.lost]
        unused = [connection for connection in lost if not connection.awaited()]
        self._close(unused)
        return len(unused) < len(lost)

    def close(self, grace: float) -> None:
        self._closed = True
        self._close(list(self._connections.copy()), grace)

    def _open_as_before(self, operation: Operation) -> Dialect | None:
        """A server that was legacy is spared the probe, unless it now refuses the handshake."""
        if self._legacy_transport is None or self._pinned:
            return None
        older = self._connections.copy()
        try:
            return self._handshake(operation, self._connect(operation, self._legacy_transport, legacy=True))
        except Error as error:
            if not _is_a_rejection(error):
                raise
        self._note("the server no longer opens as it did, so its era is probed again")
        self._legacy_transport = None
        self._close([connection for connection in self._connections.copy() if connection not in older])
        return None

    def _try_each_transport(self, operation: Operation) -> Dialect:
        failures: dict[str, Error] = {}
        for name in self._transports:
            try:
                if name == "sse" or self._pinned in LEGACY:
                    return self._handshake(operation, self._connect(operation, name, legacy=True), self._pinned)
                return self._probe(operation, name)
            except _FINAL:
                raise
            except Error as error:
                failures[name] = error
                self._note(f"{name} failed: {error.cause}")
                if operation.deadline.expired:
                    break
        # These statuses only say "not this transport", so another failure tells the caller more.
        most_telling = min(failures.values(), key=lambda error: getattr(error, "status", None) in (400, 404, 405))
        if len(failures) > 1:
            most_telling.cause = "; ".join(f"as {name}: {error.cause}" for name, error in failures.items())
        raise most_telling

    def _probe(self, operation: Operation, name: str, *, is_last_try: bool = False) -> Dialect:
        connection, deadline = self._connect(operation, name, legacy=False), operation.deadline
        probe = Modern(connection, self._context, MODERN[-1]).start_discovery(operation)
        probe.wait(deadline if self._pinned else deadline.within(min(_SILENCE[name], deadline.seconds / 2)))
        if self._pinned or _is_modern(probe):
            return self._choose_version(operation, connection, probe)

        if probe.outcome is None:
            self._note("the probe got no answer yet, so this may be a legacy server")
        elif not isinstance(probe.outcome, Error):
            self._note("the probe got a result with no versions, so this is a legacy server")
        elif name == "stdio" and connection.lost:
            self._note(f"{probe.outcome.cause} when it was probed, so this may be a legacy server")
        elif name == "stdio" or _is_a_rejection(probe.outcome):
            self._note(f"the probe got {probe.outcome.cause}, so this is a legacy server")
        else:
            raise probe.outcome
        try:
            return self._handshake_after_probe(operation, connection, probe)
        except TransportError:
            if name != "stdio" or self._closed:
                raise

        self._note("the server did not survive the probe, so it is started again and greeted with initialize")
        self._close([connection])
        connection = self._connect(operation, name, legacy=True)
        try:
            return self._handshake(operation, connection)
        except RemoteError:
            if is_last_try:
                raise
        self._note("the server refuses initialize, so it may have died of something else, and is probed again")
        self._close([connection])
        return self._probe(operation, name, is_last_try=True)

    def _handshake_after_probe(self, operation: Operation, probed: Connection, probe: Call) -> Dialect:
        """Send `initialize`, and go on with whichever of it and the probe succeeds first."""
        deadline = operation.deadline
        legacy = Legacy(self._legacy_connection(operation, probed), self._context, LEGACY[-1])
        initialize = legacy.start_handshake(operation)
        # The two belong to one operation, so an answer to either of them ends the wait.
        initialize.wait(deadline, until=lambda: _is_modern(probe))
        if isinstance(initialize.outcome, Error):
            # A modern server may refuse `initialize` sooner than it answers the probe.
            probe.wait(deadline.within(_LAST_CHANCE))
        probe.cancel("the handshake has been answered")

        seems_modern = _is_modern(probe) or _is_modern(initialize)
        if seems_modern and (second_probe := self._confirm_modern(operation, probed, initialize)):
            return self._choose_version(operation, probed, second_probe)
        return legacy.finish_handshake(operation, initialize.result(), pinned=False)

    def _confirm_modern(self, operation: Operation, probed: Connection, initialize: Call) -> Call | None:
        """Probe a server again that has had `initialize` too, since that turns some servers of both eras legacy.

        Returns the new probe, or None if the server has opened a session and is no longer modern.
        """
        self._note("the server is modern after all")
        deadline = operation.deadline
        initialize.wait(deadline.within(_SILENCE["stdio"]))
        probe = Modern(probed, self._context, MODERN[-1]).start_discovery(operation)
        probe.wait(deadline.within(_SILENCE["stdio"]) if isinstance(initialize.outcome, dict) else deadline)
        has_session = isinstance(initialize.outcome, dict)
        if has_session and not any(version in MODERN for version in _versions(probe) or ()):
            probe.cancel("the server has turned legacy")
            return None
        initialize.cancel("the server is modern")
        return probe

    def _choose_version(self, operation: Operation, connection: Connection, probe: Call) -> Dialect:
        """Go on from the probe's answer, with the newest version that both sides have."""
        offered = _versions(probe)
        shared = [version for version in REVISIONS if version in (offered or ()) and self._pinned in (None, version)]
        if offered and not shared:
            theirs = self._context.tracer.secrets.excerpt(", ".join(map(str, offered)))
            ours = f"{self._pinned} was asked for" if self._pinned else f"mcpref speaks {', '.join(REVISIONS)}"
            raise NoSharedVersion(f"no protocol version in common: the server speaks {theirs}, but {ours}")
        if shared and shared[-1] in LEGACY:
            self._note(f"the server knows the modern era, but the newest version we share is {shared[-1]}")
            return self._handshake(operation, self._legacy_connection(operation, connection), shared[-1])

        modern = Modern(connection, self._context, shared[-1] if shared else MODERN[-1])
        if shared and isinstance(probe.outcome, Error):
            # The error named the versions but not the capabilities, so we ask again in a version that it named.
            probe = modern.start_discovery(operation)
        try:
            result = probe.result()
        except Error as error:
            if offered is None and _is_a_rejection(error):
                error.cause = f"the server does not speak {modern.version}: {error.cause}"
            raise
        if not _is_modern(probe):
            raise ProtocolError(f"the server does not speak {modern.version}: its server/discover names no versions")
        self._note("the probe got a result, so this is a modern server")
        return modern.finish_discovery(result)

    def _handshake(self, operation: Operation, connection: Connection, version: str | None = None) -> Dialect:
        legacy = Legacy(connection, self._context, version or LEGACY[-1])
        result = legacy.start_handshake(operation).result()
        return legacy.finish_handshake(operation, result, pinned=self._pinned is not None)

    def _legacy_connection(self, operation: Operation, probed: Connection) -> Connection:
        """A process serves both eras on the same pipes. Over HTTP, a session is a transport of its own."""
        name = probed.transport.name
        return probed if name == "stdio" else self._connect(operation, name, legacy=True)

    def _connect(self, operation: Operation, name: str, *, legacy: bool) -> Connection:
        context = self._context
        tracer = context.tracer.labelled(connection=new_label())
        connection = Connection(self._make(tracer, name, legacy), tracer, context.limits, context.on_lost)
        # `close` sets the flag and then looks at the connections. We do the reverse, so one of us sees the other.
        self._connections[connection] = connection
        if self._closed:
            raise NotConnected("the client was closed")
        connection.transport.start(connection, operation.deadline)
        return connection

    def _close(self, connections: list[Connection], grace: float = _SHORT_GRACE) -> None:
        ours = [connection for connection in connections if self._connections.pop(connection, None)]
        try:
            for connection in ours:
                connection.close(grace)
        except BaseException:
            # Ctrl-C has cut a wait short. Nobody else will close the rest, so do it without waiting.
            for connection in ours:
                connection.close(0)
            raise


def _versions(call: Call) -> list[object] | None:
    """The versions that a modern server names in its result or its error. None if the answer is not a modern one."""
    if isinstance(call.outcome, RemoteError) and call.outcome.code in jsonrpc.MODERN_ERRORS:
        return member(call.outcome.data, "supported", list) or []
    return member(call.outcome, "supportedVersions", list)


def _is_modern(call: Call) -> bool:
    return _versions(call) is not None


def _is_a_rejection(error: Error) -> bool:
    """Whether the server took the request and refused it, or hung up. Being down, busy or locked is neither."""
    if isinstance(error, (AuthRequired, AuthUnavailable)):
        return False
    if isinstance(error, (RemoteError, TransportError)) and error.status is not None:
        return error.status not in (403, 407, 429)
    hung_up = isinstance(error, TransportError) and error.maybe_sent
    return hung_up or isinstance(error, (RemoteError, ProtocolError))
