"""What a check is, and the few words that checks are written in.

- A check is a function whose docstring is the requirement. It passes by returning.
- Only a broken MUST fails. What could not be exercised is skipped, with the reason.
- A check names its section as the legacy revisions do; MOVED says where other revisions keep it.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn, TypeVar

from ..wire.revisions import REVISIONS

if TYPE_CHECKING:
    from .probe import Probe
    from .turn import Turn

T = TypeVar("T")

SITE = "https://modelcontextprotocol.io/specification/"
LEGACY = "2025-11-25"  # the last revision with a handshake
MODERN = "2026-07-28"  # the first without

MUST = "MUST"
SHOULD = "SHOULD"
IMPLIED = "IMPLIED"  # the specification describes it, but without a capital keyword, or not in one voice
ADVICE = "ADVICE"  # the specification allows it, but clients or model providers refuse it
CASE = "CASE"  # the user's own expectation

STDIO, HTTP, SSE = ("stdio",), ("streamable_http",), ("sse",)

# When a check runs. Those that WATCH judge all that the earlier ones made the server say.
ASK, DISTURB, WATCH, END = range(4)

# By revision, and then by section or by the id of a check.
MOVED = {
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
    levels: Mapping[str, str]  # by revision; it has only the revisions to which the check applies
    over: tuple[str, ...]
    spec: str
    phase: int
    run: Callable[[Probe], None]

    def link(self, revision: str) -> str:
        """The address of the check's section. A section that names its revision is in that one alone."""
        moved = MOVED.get(revision, {})
        place = moved.get(self.id) or moved.get(self.spec, self.spec)
        if revision >= MODERN:
            place = place.replace("basic/utilities/", "basic/patterns/")
        prefix = "" if place.startswith(REVISIONS) else f"{revision}/"
        return SITE + prefix + place


CHECKS: dict[str, Check] = {}


def check(
    id: str,
    level: str,
    *,
    spec: str,
    since: str = REVISIONS[0],
    until: str = REVISIONS[-1],
    then: Mapping[str, str] | None = None,
    over: tuple[str, ...] = STDIO + HTTP + SSE,
    phase: int = ASK,
) -> Callable[[Callable[[Probe], None]], Callable[[Probe], None]]:
    """Register a check. `then` gives the revisions in which its level changes."""

    def register(run: Callable[[Probe], None]) -> Callable[[Probe], None]:
        changes = {since: level, **(then or {})}
        levels = {r: changes[max(c for c in changes if c <= r)] for r in REVISIONS if since <= r <= until}
        CHECKS[id] = Check(id, " ".join((inspect.getdoc(run) or id).split()), levels, over, spec, phase, run)
        return run

    return register


class Outcome(Exception):
    """How a check ends when it does not pass."""

    def __init__(self, actual: str, *turns: Turn, expected: str = "") -> None:
        super().__init__(actual)
        self.expected, self.actual, self.turns = expected, actual, turns


class Broken(Outcome):
    """The server broke the requirement."""


class Skipped(Outcome):
    """The requirement could not be exercised."""


class Lost(Outcome):
    """The server crashed, hung or could not be reached, so that there is nothing to judge."""


def skip(reason: str) -> NoReturn:
    raise Skipped(reason)


def some(things: Iterable[T], otherwise: str) -> list[T]:
    """The things to be judged. With none, the check is skipped, since it would pass without having looked."""
    return list(things) or skip(otherwise)


def expect(holds: object, *, expected: str, actual: Turn, saying: str = "") -> None:
    if not holds:
        raise Broken(saying or actual.summary, actual, expected=expected)


def expect_none(offences: Iterable[tuple[str, Turn]], *, expected: str) -> None:
    """Report the first few of many offences, each of which is a sentence and the turn that shows it."""
    found: dict[str, Turn] = {}
    for text, turn in offences:
        found.setdefault(text, turn)
    if found:
        shown = list(found)[:5]
        more = f"; and {len(found) - len(shown)} more" if len(found) > len(shown) else ""
        raise Broken("; ".join(shown) + more, *dict.fromkeys(found[text] for text in shown[:2]), expected=expected)
