"""Finding out which transport and revisions a server speaks.

Each question gets a connection of its own, since one era's opening can crash a server of the other or fix its choice.
`initialize` is asked first: nearly every server answers it somehow, which shows how long the server takes to start.
"""

from __future__ import annotations

from ..wire import revisions
from .links import Target
from .probe import Probe
from .rules import LEGACY, MODERN, Lost
from .turn import Turn, dig


class Survey:
    def __init__(self, target: Target, transport: str) -> None:
        self.target = target
        self.transport = transport
        self._auto = transport == "auto"
        if self._auto:
            self.transport = "streamable_http" if isinstance(target.address, str) else "stdio"
        self._offers: dict[str, Turn] = {}
        self._discovery: Turn | None = None

    def begin(self) -> None:
        """Settle the transport. Raises Lost if the server cannot be reached or shows no sign of MCP."""
        first = self.offer(LEGACY)
        if self._auto and first.status in (400, 404, 405) and not self.speaks(MODERN):
            self.transport, offers, self._offers = "sse", self._offers, {}
            stream = self.offer(LEGACY).link.turns[0]
            if stream.streamed:
                first = self.offer(LEGACY)
            else:
                self.transport, self._offers = "streamable_http", offers
        if first.result is None and not self.speaks(MODERN) and not (first.error and self.spoken()):
            turns = [turn for turn in first.link.turns if turn is first or turn.flaws or turn.status]
            noise = "".join(f"; before that, {turn.summary}" for turn in turns if turn is not first and turn.flaws)
            raise Lost(f"initialize: {first.summary}{noise}", *turns, expected="an answer in either era")

    def offer(self, version: str) -> Turn:
        """What the server makes of an `initialize` that asks for this version."""
        if version not in self._offers:
            probe = Probe(self.target, self.transport, min(max(version, revisions.LEGACY[0]), LEGACY))
            try:
                probe.connect()
                self._offers[version] = turn = probe.greet(version=version)
                agreed = dig(turn.result, "protocolVersion")
                probe.revision = agreed if agreed in revisions.LEGACY else probe.revision  # for the DELETE
            finally:
                probe.disconnect()
        return self._offers[version]

    def speaks(self, revision: str) -> bool:
        if revision <= LEGACY:
            return bool(dig(self.offer(revision).result, "protocolVersion") == revision)
        result = self.transport != "sse" and self.discovery().result
        return not {"supportedVersions", "resultType"}.isdisjoint(result or ())

    def spoken(self) -> list[str]:
        return [revision for revision in revisions.REVISIONS if self.speaks(revision)]

    def discovery(self) -> Turn:
        """The answer to a modern request."""
        if self._discovery is None:
            first = self.offer(LEGACY)
            may_ignore = first.result is not None and self.transport == "stdio"  # as legacy servers do
            patience = first.seconds + self.target.grace if may_ignore else self.target.timeout
            probe = Probe(self.target, self.transport, MODERN)
            try:
                link = probe.connect()
                self._discovery = turn = probe.greet(seconds=patience)
                if may_ignore and not turn.answered and not link.lost:  # or it is only slow to start this time
                    fence = probe.send({**first.sent, "id": "fence"})
                    link.wait(lambda: turn.answered or fence.answered, self.target.startup_timeout)
                    link.wait(lambda: turn.answered, self.target.grace / 2)
                if self._discovery.error and first.result is None:  # perhaps modern, but without server/discover
                    self._discovery = probe.wait(probe.send(probe.message("tools/list")))
            finally:
                probe.disconnect()
        return self._discovery
