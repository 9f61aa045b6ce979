"""Finding out which transport and which revisions a server speaks.

- Each question gets a new connection. One era's handshake can crash a server of the other, or settle its choice.
- `initialize` is sent first. Nearly every server answers it somehow, which shows how long the server takes to start.
- Each question is asked once, and the checks of version negotiation judge the same answers.
- A stdio server is slow to start. So the process that gave the latest answer is kept, for the checks to go on with.
"""

from __future__ import annotations

from typing import NamedTuple

from ..wire import revisions
from ..wire.jsonrpc import Message
from .connections.base import RawConnection
from .exchange import Exchange
from .outcomes import Inconclusive
from .raw_client import RawClient
from .settings import Settings
from .values import dig

OLDEST_LEGACY, NEWEST_LEGACY = revisions.LEGACY[0], revisions.LEGACY[-1]
NEWEST_MODERN = revisions.MODERN[-1]
NO_VERSION = "1999-01-01"


class Opened(NamedTuple):
    """A connection on which nothing has been sent but its handshake's request."""

    connection: RawConnection
    handshake: Exchange
    revision: str


class Detector:
    def __init__(self, settings: Settings, transport: str) -> None:
        self.settings = settings
        self.transport = settings.target.transports[0]
        self._may_fall_back_to_sse = transport == "auto"
        # By transport and version, every exchange of a connection that sent `initialize`, and that request itself.
        self._initialized: dict[tuple[str, str], tuple[list[Exchange], Exchange]] = {}
        self._discovery: Exchange | None = None
        self._kept: Opened | None = None

    def find_transport(self) -> None:
        """Settle `transport`. Raises Inconclusive if the server cannot be reached or shows no sign of MCP."""
        exchanges, initialize = self._try_initialize(NEWEST_LEGACY)
        # These statuses may come from an HTTP+SSE server (basic/transports, "Backwards Compatibility").
        if self._may_fall_back_to_sse and initialize.status in (400, 404, 405) and not self.speaks(NEWEST_MODERN):
            self.transport = "sse"
            (stream, *_), _ = self._try_initialize(NEWEST_LEGACY)
            if not stream.streamed:
                self.transport = "streamable_http"
            exchanges, initialize = self._try_initialize(NEWEST_LEGACY)

        # An error may only mean that the server has no revision as new as the one that was asked for.
        if initialize.result is not None or self.speaks(NEWEST_MODERN) or (initialize.error and self.revisions()):
            return
        evidence = [each for each in exchanges if each is initialize or each.flaws or each.status]
        noise = "".join(f"; before that, {each.summary}" for each in evidence if each is not initialize and each.flaws)
        raise Inconclusive(f"initialize: {initialize.summary}{noise}", *evidence, expected="an answer in either era")

    def revisions(self) -> list[str]:
        """Every revision that the server speaks, oldest first."""
        return [revision for revision in revisions.REVISIONS if self.speaks(revision)]

    def speaks(self, revision: str) -> bool:
        if revision in revisions.LEGACY:
            return bool(dig(self.initialize(revision).result, "protocolVersion") == revision)
        if self.transport == "sse":
            return False  # The modern era does not have this transport.
        self._discovery = self._discovery or self._send_modern_request()
        result = self._discovery.result or {}
        return "supportedVersions" in result or "resultType" in result

    def initialize(self, version: str) -> Exchange:
        """What the server makes of an `initialize` that asks for this version, which need not be a real one."""
        return self._try_initialize(version)[1]

    def hand_over(self, revision: str, capabilities: Message, *, may_ask: bool) -> Opened | None:
        """A process that was opened in this revision and with these capabilities, which the caller must close.

        If `may_ask` and none was kept, the open questions are asked now. They need a start each in any case, and a
        server that lacks the version that was asked for answers with its own, which may be the one that is wanted.
        """
        may_ask = may_ask and self.transport == "stdio" and revision in revisions.LEGACY
        questions = [NO_VERSION, *revisions.LEGACY] if may_ask else []
        while True:
            kept = self._kept
            if kept and (kept.revision, kept.connection.client_capabilities) == (revision, capabilities):
                self._kept = None
                return kept
            if not questions:
                return None
            self._try_initialize(questions.pop(0), capabilities)

    def close(self) -> None:
        """Stop the process that was kept, if there is one."""
        kept, self._kept = self._kept, None
        if kept:
            kept.connection.close()

    def _keep_or_close(self, client: RawClient, handshake: Exchange | None) -> None:
        connection = client.open_connection
        if self.transport == "stdio" and connection and handshake:
            self._kept = Opened(connection, handshake, client.revision)
        else:
            client.disconnect()

    def _try_initialize(self, version: str, capabilities: Message | None = None) -> tuple[list[Exchange], Exchange]:
        key = self.transport, version
        if key not in self._initialized:
            self.close()
            usable = None
            nearest_revision = min(max(version, OLDEST_LEGACY), NEWEST_LEGACY)
            client = RawClient(self.settings, self.transport, nearest_revision)
            try:
                connection = client.connect()
                connection.client_capabilities = capabilities or {}
                exchange = client.send_handshake(version=version)
                self._initialized[key] = connection.exchanges, exchange
                agreed = dig(exchange.result, "protocolVersion")
                if agreed in revisions.LEGACY:
                    client.revision, usable = agreed, exchange  # The DELETE that ends the session has to name it.
            finally:
                self._keep_or_close(client, usable)
        return self._initialized[key]

    def _send_modern_request(self) -> Exchange:
        settings, initialize = self.settings, self.initialize(NEWEST_LEGACY)
        # A legacy stdio server may ignore all that comes before `initialize`, so it gets only the time that it took
        # to start before.
        may_be_ignored = initialize.result is not None and self.transport == "stdio"
        seconds = initialize.seconds + settings.grace if may_be_ignored else settings.finite_timeout
        self.close()
        client, usable = RawClient(settings, self.transport, NEWEST_MODERN), None
        try:
            connection = client.connect()
            discover = client.send_handshake(seconds=seconds)
            if discover.result is not None:
                usable = discover
            if may_be_ignored and not discover.answered and not connection.lost_reason:
                # It may only be slower to start this time. An answer to a later `initialize` rules that out.
                barrier = client.send({**initialize.sent, "id": "barrier"})
                connection.wait(lambda: discover.answered or barrier.answered, settings.finite_startup_timeout)
                connection.wait(lambda: discover.answered, settings.grace / 2)
            if discover.error and initialize.result is None:
                # It refuses both handshakes, but may be a modern server that lacks `server/discover`.
                return client.wait_for_reply(client.send(client.new_request("tools/list")))
            return discover
        finally:
            self._keep_or_close(client, usable)
