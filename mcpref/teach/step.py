"""One thing that happened in a conversation, with what it means."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

# Whom the client deals with in a step.
SERVER, AUTHORIZATION_SERVER, BROWSER = "server", "authorization server", "browser"
_MESSAGES = frozenset(("request", "notification", "result", "error", "invalid"))


@dataclass
class Step:
    number: int
    time: float  # Seconds since the first record.
    server: str
    kind: str  # "request", "notification", "result", "error" or "invalid"; else the kind of the record.
    direction: str | None  # "send" is from the client.
    title: str = ""
    sentence: str = ""
    spec: str | None = None
    pair: int | None = None  # The number of a request's reply; or of the request that this answers or cancels.
    detail: Any = None  # The message, the HTTP headers, or the data of a body or of what could not be parsed.
    record: int = 0  # Its index among the records. The messages of a batch may share one.
    connection: int | None = None  # Connections are numbered from 1, in the order in which they appear.
    group: int = 0  # A request shares this with its reply, progress, cancellation and HTTP exchange.
    peer: str = SERVER
    failed: bool = False  # Whether the step itself shows that something went wrong.
    outcome: str = ""  # What became of a request apart from a reply, such as "cancelled by #4".

    @property
    def is_message(self) -> bool:
        return self.kind in _MESSAGES
