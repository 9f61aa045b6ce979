"""One thing that happened in a conversation, with what it means."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..check.recorded import Remark

# Whom the client deals with in a step.
SERVER, AUTHORIZATION_SERVER, BROWSER = "server", "authorization server", "browser"
_MARKS = {"send": "->", "receive": "<-", "stderr": " !"}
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
    exchange: int | None = None  # The number of the first step of its HTTP exchange.
    group: int = 0  # A request shares this with its reply, progress, cancellation and HTTP exchange.
    peer: str = SERVER
    failed: bool = False  # Whether the step itself shows that something went wrong.
    outcome: str = ""  # What became of a request apart from a reply, such as "cancelled by #4".
    findings: tuple[Remark, ...] = ()

    @property
    def is_message(self) -> bool:
        return self.kind in _MESSAGES

    @property
    def mark(self) -> str:
        return _MARKS.get(self.direction or self.kind, " *")

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "findings": [remark._asdict() for remark in self.findings]}


def relation(step: Step, steps: Sequence[Step], *, is_over: bool = True) -> str:
    """How a step stands to the others, which are all of `steps`. While a recording grows, a reply may yet come."""
    if step.kind == "request":
        reply = f"answered by #{step.pair}" if step.pair else ""
        if reply and step.outcome:
            return f"{step.outcome}  {reply}"
        return reply or step.outcome or ("never answered" if is_over else "")
    if step.pair is None:
        return ""
    verb = "cancels" if step.kind == "notification" else "answers"
    return f"{verb} #{step.pair}, after {(step.time - steps[step.pair - 1].time) * 1000:.0f} ms"


class Places:
    """Names a step's server and connection, as far as there are several to tell apart."""

    def __init__(self, steps: Iterable[Step] = ()) -> None:
        self.servers: dict[str, int | None] = {}  # Each with its first connection.
        self.has_many_connections = False
        self.add(steps)

    def add(self, steps: Iterable[Step]) -> None:
        for server, connection in dict.fromkeys((step.server, step.connection) for step in steps):
            first = self.servers[server] = self.servers.get(server) or connection
            self.has_many_connections |= connection not in (None, first)

    def of(self, step: Step) -> str:
        names = [step.server] if len(self.servers) > 1 else []
        if self.has_many_connections and step.connection:
            names.append(f"connection {step.connection}")
        if step.peer != SERVER:
            names.append(step.peer)
        return ", ".join(names)
