"""The connections and exchanges of a recording: those of the live checker, with what only a recording has.

- Whatever the client sent is an exchange: a request, a notification, a response, bytes that are none of these, or an
  HTTP request without a body. What the server sent unasked has an exchange of its own, whose `sent` is None.
- A `record` is an index into the recording. It gives the order of events, and the place at which `explain` shows a
  finding. Over HTTP, two events on different streams may have reached the other side in the opposite order.
"""

# A recorded exchange stores what a live one computes in properties.
# pyright: reportIncompatibleMethodOverride=false

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...masking import MASK
from ...wire.jsonrpc import Message, member
from ...wire.revisions import CLIENT_CAPABILITIES, MODERN, PROTOCOL_VERSION
from ..connections.base import RawConnection
from ..exchange import Exchange, Received
from ..outcomes import skip

# The exit codes of a server that a host or a person stopped, with HUP, INT, KILL or TERM. A shell adds 128.
STOPPED = {code for signal in (1, 2, 9, 15) for code in (-signal, 128 + signal)}


class HeaderMap(dict[str, str]):
    """Headers, whose names match in any case."""

    def __init__(self, headers: Any = None) -> None:
        if isinstance(headers, dict):
            super().__init__((name.lower(), str(value)) for name, value in headers.items())

    def __contains__(self, name: object) -> bool:
        return super().__contains__(str(name).lower())

    def __getitem__(self, name: str) -> str:
        return super().__getitem__(name.lower())

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name.lower(), default)


class End(NamedTuple):
    """One side's leaving a connection, or its ending an HTTP response."""

    by: str  # This is "client" or "server".
    record: int
    time: float
    text: str
    code: int | None  # The exit code of a process, or minus the signal that ended it.


@dataclass(eq=False, repr=False)
class RecordedExchange(Exchange):
    record: int = -1  # Where it was sent.
    reply_record: int = -1  # Where its reply came, or else its HTTP status or a flaw.
    http_method: str = ""  # This is empty over stdio, and where the recording does not link HTTP to its messages.
    url: str = ""
    end: End | None = None  # How its HTTP response ended, if that was a stream or was cut off.
    has_stray_message: bool = False  # It is no POST, and yet its body is a message.
    sent_flaw: str = ""  # NOT_UTF_8 or NOT_JSON_RPC, if the client's bytes had that flaw.
    answers: Received | None = None  # For a response of the client's, the server's request that was waiting for it.
    cancels: RecordedExchange | None = None  # For a cancellation, the latest request that had the id which it names.
    is_cancelled: bool = False
    # Another request was waiting under the same id, so nobody can say which reply is whose. Neither is given one.
    is_ambiguous: bool = False

    # Every check reads these of every exchange, so here they are worked out once.
    id: Any = None
    method: str = ""
    params: Message = None  # type: ignore[assignment]
    meta: Message = None  # type: ignore[assignment]
    result: Message | None = None
    error: Message | None = None
    complete: Message | None = None
    is_well_formed: bool = False

    def set_sent(self, sent: Any, record: int) -> None:
        self.sent, self.record = sent, record
        self.method = member(sent, "method", str) or ""
        self.id = sent.get("id") if self.method else None
        self.params = member(sent, "params", dict) or {}
        self.meta = member(self.params, "_meta", dict) or {}
        self.is_well_formed = super().is_well_formed

    def set_reply(self, reply: Message, record: int, time: float) -> None:
        self.reply, self.reply_record, self.seconds = reply, record, time - self.started
        self.result, self.error = member(reply, "result", dict), member(reply, "error", dict)
        self.complete = super().complete

    def ended_after_reply(self, within: float) -> bool | None:
        """Whether the server ended the stream so many seconds after its reply. None if the recording cannot say."""
        if self.reply is None or self.end is None or self.in_batch or self.end.record < self.reply_record:
            return None
        is_prompt = self.end.time - (self.started + self.seconds) <= within
        return None if is_prompt and self.end.by == "client" else is_prompt

    @property
    def is_modern(self) -> bool:
        """Whether it bears a mark of the era in which each request stands alone."""
        if self.method == "initialize":
            return False
        if PROTOCOL_VERSION in self.meta or CLIENT_CAPABILITIES in self.meta or self.method == "server/discover":
            return True
        if not self.http_method or "Mcp-Session-Id" in self.request_headers:
            return False  # In a session, a modern version is only a wrong header.
        return self.request_headers.get("MCP-Protocol-Version") in MODERN


class RecordedConnection(RawConnection):
    """Nothing can be sent on it, so it has none of a live connection's settings."""

    def __init__(self, number: int, server: str) -> None:
        self.id, self.server = number, server
        self.transport = "stdio"
        self.recorded: list[RecordedExchange] = []
        self.exchanges = self.recorded  # type: ignore[assignment]
        self.received: list[Received] = []
        self.client_capabilities: Message = {}
        self.session_id: str | None = None  # It is masked, so it only shows that there is one.
        self.ends: dict[str, End] = {}  # By the side that left.
        self.stderr = ""  # The last line of it.
        self.is_labelled = True  # Older recordings do not link HTTP to its messages, and lack what was not parsed.
        self.is_shared = False  # Several clients may be speaking on it, each with ids of its own.
        self.has_gaps = False  # Some of its traffic may be missing, and not only at its end.

    def wait(self, until: Callable[[], object], seconds: float) -> bool:
        return bool(until())

    def exited_within(self, seconds: float) -> bool:
        """Whether the server's process ended so soon after its stdin did. The check is skipped if that is unknown."""
        closed, exited = self.ends.get("client"), self.ends.get("server")
        if closed is None or exited is None or exited.record < closed.record:
            skip("the recording does not have the end of the server's stdin, and then its exit")
        if any(each.id is not None and each.reply_record not in range(closed.record) for each in self.recorded):
            skip("the server still had work to do when its stdin ended")
        if exited.time - closed.time <= seconds and (exited.code is None or exited.code in STOPPED):
            skip("the client stopped the server without waiting for it")
        return exited.time - closed.time <= seconds


def id_key(value: Any) -> str:
    """An id or a token as a key. One that comes back as another type, such as "7" for 7, still finds its request."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # In JSON, 7.0 is the same number.
    return value if isinstance(value, str) else repr(value)


def has_mask(value: Any) -> bool:
    """Whether a secret may have been taken out of this JSON value."""
    return MASK in (value if isinstance(value, str) else json.dumps(value))
