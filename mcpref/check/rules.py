"""What a check is, and the decorator that registers one.

- A check is a function whose docstring is the requirement, and then the fix. outcomes.py has the ways it can end.
- Its level is what the specification says: only a broken MUST or CASE fails. Its impact is what that does to users.
- A server's check also judges recordings if it is PASSIVE or marked `recorded`. A client's check judges nothing else.
- A check names its section as the legacy revisions do. MOVED_SECTIONS says where other revisions keep it.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ..wire.revisions import REVISIONS
from .findings import BREAKS as BREAKS
from .findings import CLIENT, SERVER
from .findings import MINOR as MINOR
from .findings import SECURITY as SECURITY
from .server_under_test import ServerUnderTest
from .traffic.conversation import Conversation

CheckFunction = Callable[[ServerUnderTest], None]

SITE = "https://modelcontextprotocol.io/specification/"
LEGACY = "2025-11-25"  # The last revision that begins with `initialize`.
MODERN = "2026-07-28"  # The first in which each request stands alone.

# The levels of a requirement.
MUST = "MUST"
SHOULD = "SHOULD"
IMPLIED = "IMPLIED"  # The specification describes it without a keyword in capitals, or contradicts itself.
ADVICE = "ADVICE"  # The specification allows it, but clients or model providers refuse it.
CASE = "CASE"  # It is the user's own expectation, from a case file.

# The transports that a check applies to. Add them up for more than one.
STDIO, HTTP, SSE = ("stdio",), ("streamable_http",), ("sse",)

# The phases, in the order in which they run.
ORDINARY = 0  # These do what any client does.
PROBE = 1  # These send something wrong on purpose, which may crash or confuse the server.
CLOSING = 2  # This ends the process that the checks so far have shared.
FRESH = 3  # These look at how a new connection begins.
PASSIVE = 4  # These judge everything that the server has sent so far.
# These try an extension that the server may not know, or for which it may list other tools, so the passive checks must
# not judge what they get. A legacy server needs a new connection for them. In the modern era they are ORDINARY.
DECLARING = 5
FINAL = 6  # Each of these has the server to itself. Some servers serve nobody once a session has been ended.

# By revision, and then by section or by the id of a check.
MOVED_SECTIONS = {
    "2024-11-05": {
        "basic#messages": "basic/messages",
        "basic#requests": "basic/messages#requests",
        "basic#responses": "basic/messages#responses",
        "basic#notifications": "basic/messages#notifications",
        "basic#schema-validation": "server/tools#tool",
    },
    "2025-03-26": {"basic#schema-validation": "server/tools#tool"},
    "2025-06-18": {"basic#schema-validation": "server/tools#tool"},
    "2026-07-28": {
        "basic/transports": "basic/transports#messages",
        "basic/transports#stdio": "basic/transports/stdio",
        "basic/lifecycle#version-negotiation": "basic/versioning#protocol-version-negotiation",
        "basic/lifecycle#operation": "basic/versioning#protocol-version-negotiation",
        "basic/transports#protocol-version-header": "basic/transports/streamable-http#protocol-version-header",
        "basic/lifecycle#stdio": "basic/transports/stdio#shutdown",
        "basic/transports#security-warning": "basic/transports/streamable-http#security-%26-endpoint",
        "basic/transports#sending-messages-to-the-server": "basic/transports/streamable-http#sending-messages",
        "http.stream-ends": "basic/transports/streamable-http#receiving-messages",
        "basic/authorization#authorization-server-location": (
            "basic/authorization/authorization-server-discovery#authorization-server-location"
        ),
    },
}


@dataclass(frozen=True)
class Check:
    id: str
    requirement: str
    fix: str
    impact: str
    levels: Mapping[str, str]  # The level in each revision that the check applies to.
    over: tuple[str, ...]  # The transports that it applies to.
    spec: str  # Its section, such as "server/tools#capabilities".
    phase: int
    run: CheckFunction
    on_recordings: bool = False
    side: str = SERVER
    extension: str = ""  # The id of the extension that it is about, if any. `spec` is then a whole address.

    @property
    def is_about_the_transport(self) -> bool:
        return self.over != STDIO + HTTP + SSE or self.spec.startswith("basic/transports")

    @property
    def is_about_auth(self) -> bool:
        return self.id.startswith("auth.")

    def applies_to(self, server: ServerUnderTest) -> bool:
        return server.revision in self.levels and server.transport in self.over

    def spec_url(self, revision: str) -> str:
        """The address of the check's section. A section that names its revision is in that one alone."""
        if self.extension:
            return self.spec
        moved = MOVED_SECTIONS.get(revision, {})
        place = moved.get(self.id) or moved.get(self.spec, self.spec)
        if revision >= MODERN:
            place = place.replace("basic/utilities/", "basic/patterns/")
        prefix = "" if place.startswith(REVISIONS) else f"{revision}/"
        return SITE + prefix + place


CHECKS: dict[str, Check] = {}
CLIENT_CHECKS: dict[str, Check] = {}


def check(
    id: str,
    level: str,
    impact: str,
    *,
    spec: str,
    since: str = REVISIONS[0],
    until: str = REVISIONS[-1],
    then: Mapping[str, str] | None = None,
    over: tuple[str, ...] = STDIO + HTTP + SSE,
    phase: int = ORDINARY,
    recorded: bool = False,
    side: str = SERVER,
    extension: str = "",
) -> Callable[[CheckFunction], CheckFunction]:
    """Register a check. `then` maps each later revision in which its level changes to the new level."""

    def register(run: CheckFunction) -> CheckFunction:
        changes = {since: level, **(then or {})}
        levels = {
            revision: changes[max(change for change in changes if change <= revision)]
            for revision in REVISIONS
            if since <= revision <= until
        }
        requirement, _, fix = " ".join((inspect.getdoc(run) or id).split()).partition(" Fix: ")
        registry = CLIENT_CHECKS if side == CLIENT else CHECKS
        on_recordings = recorded or phase == PASSIVE
        registry[id] = Check(
            id, requirement, fix, impact, levels, over, spec, phase, run, on_recordings, side, extension
        )
        return run

    return register


def client_check(id: str, level: str, impact: str, **options: Any) -> Callable[[Callable[[Conversation], None]], Any]:
    """Register a check of a client, with the options of `check`."""
    return check(id, level, impact, phase=PASSIVE, side=CLIENT, **options)  # type: ignore[return-value]
