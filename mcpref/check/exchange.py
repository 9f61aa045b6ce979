"""An exchange: one thing that the checker sent, and all that came back. Checks judge them, and findings quote them.

- What the server sent is kept as it came, so every property here copes with any JSON value. It is masked when shown.
- An exchange is filled in by its connection, and only while the checker waits on that connection.
"""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..wire.jsonrpc import MISSING_CAPABILITY, Message, member
from ..wire.revisions import TASKS_EXTENSION
from ..wire.sse import ServerSentEvent
from .values import brief, dig

HANDSHAKES = ("initialize", "server/discover")

# The flaws that a line, an event or a body can have.
NOT_UTF_8 = "not UTF-8"
NOT_JSON_RPC = "not JSON-RPC"
UNFINISHED = "unfinished"  # The stream ended before the empty line that ends its last event.
BATCH = "a batch"  # Only 2025-03-26 allows one.


class Mistake(NamedTuple):
    """A well-known cause of what a check saw, in words, and its cure."""

    cause: str
    fix: str


class Received(NamedTuple):
    """A message from the server."""

    message: Message
    # The exchange on whose HTTP response it came. Where all messages share one channel, this is the exchange that the
    # message refers to, or else the latest.
    exchange: Exchange
    after_reply: bool  # Whether that exchange already had its reply.
    time: float  # On the clock of the exchange's `started`.
    record: int = -1  # Its place in a recording.

    @property
    def method(self) -> str | None:
        return member(self.message, "method", str)

    @property
    def params(self) -> Message:
        return member(self.message, "params", dict) or {}


@dataclass(eq=False, repr=False)
class Exchange:
    connection_id: int
    sent: Any  # A message, a batch, malformed bytes, or None for an HTTP request without a body.
    check_id: str  # The check that sent it. This is empty for the handshake and the sample, which all checks share.
    is_probe: bool = False  # That check sends something wrong on purpose.
    in_batch: bool = False  # In a recording, each message of a batch has an exchange of its own.

    # These stay empty over stdio.
    request_line: str = ""
    request_headers: Mapping[str, str] = field(default_factory=dict)
    status: int = 0
    headers: Mapping[str, str] = field(default_factory=dict)
    content_type: str = ""
    body: bytes = b""  # A response that is a stream has `events` instead.
    events: list[ServerSentEvent] = field(default_factory=list)
    ended: bool = False  # The HTTP response is over, so nothing more can come.
    closed_early: bool = False  # The server ended the stream before the reply.
    over_limit: bool = False  # The checker stopped reading, because the response was too large.

    received: list[Received] = field(default_factory=list)
    flaws: list[tuple[str, bytes]] = field(default_factory=list)  # Each comes with the bytes that have it.
    reply: Message | None = None  # The first JSON-RPC response.
    no_reply_reason: str = ""
    late_reply: Message | None = None  # It came only as the connection closed, after the checker had given up.
    mistake: Mistake | None = None  # Why there was no reply, where the connection shows it.
    started: float = field(default_factory=time.monotonic)
    seconds: float = 0.0  # How long the reply took.

    @property
    def id(self) -> Any:
        """The id that a response must carry; None unless this is a well-formed request."""
        return self.sent.get("id") if self.method else None

    @property
    def ids(self) -> list[Any]:
        """Every id that was sent, also in a batch or a malformed request."""
        messages = self.sent if isinstance(self.sent, list) else [self.sent]
        return [each["id"] for each in messages if isinstance(each, dict) and {"id", "method"} <= each.keys()]

    @property
    def method(self) -> str:
        return member(self.sent, "method", str) or ""

    @property
    def params(self) -> Message:
        return member(self.sent, "params", dict) or {}

    @property
    def result(self) -> Message | None:
        return member(self.reply, "result", dict)

    @property
    def error(self) -> Message | None:
        return member(self.reply, "error", dict)

    @property
    def code(self) -> Any:
        return dig(self.error, "code")

    @property
    def complete(self) -> Message | None:
        """The result, unless it only asks the client for input (basic/patterns/mrtr)."""
        return None if dig(self.result, "resultType") == "input_required" else self.result

    @property
    def started_a_task(self) -> bool:
        """Whether the result is only the handle of a task: in the form of 2025-11-25, or of the tasks extension."""
        result = self.result or {}
        return result.get("resultType") == "task" or ("task" in self.params and "task" in result)

    @property
    def task_id(self) -> str | None:
        """The id of the task that it started, even if the handle is nested or has the wrong `resultType`."""
        is_handle = self.started_a_task or (self.method == "tools/call" and "content" not in (self.result or ()))
        return member(member(self.result, "task", dict) or self.result, "taskId", str) if is_handle else None

    @property
    def needs_tasks(self) -> bool:
        """Whether it was refused because it did not declare the tasks extension."""
        required = dig(self.error, "data", "requiredCapabilities", "extensions", TASKS_EXTENSION)
        return self.code == MISSING_CAPABILITY and required is not None

    @property
    def worked(self) -> bool:
        """Whether it has a complete result, which is not a tool's report of its own failure."""
        return self.complete is not None and not self.complete.get("isError")

    @property
    def malformed(self) -> bool:
        """Whether what was sent is not even a JSON-RPC message."""
        has_odd_method = isinstance(self.sent, dict) and "method" in self.sent and not self.method
        return has_odd_method or isinstance(self.sent, bytes)

    @property
    def is_well_formed(self) -> bool:
        """Whether the envelope of what was sent is right. If it is not, a server may refuse it without an id."""
        sent = self.sent
        if not isinstance(sent, dict):
            return False
        has_valid_id = "id" not in sent or type(sent["id"]) in (str, int)
        has_valid_params = isinstance(sent.get("params", {}), dict)
        is_known_kind = bool(self.method) or "result" in sent or "error" in sent
        return sent.get("jsonrpc") == "2.0" and has_valid_id and has_valid_params and is_known_kind

    @property
    def answered(self) -> bool:
        """Whether the server gave a reply, or an HTTP error in its place."""
        return self.reply is not None or self.status >= 300

    @property
    def denied(self) -> bool:
        """Whether it was refused for its credentials or by a rate limit, which says nothing about any other rule."""
        lacks_scope = self.status == 403 and "insufficient_scope" in self.headers.get("WWW-Authenticate", "")
        return self.status in (401, 429) or lacks_scope

    @property
    def streamed(self) -> bool:
        return self.status == 200 and self.content_type == "text/event-stream"

    @property
    def subject(self) -> str:
        """What was asked, in a few words."""
        if name := self.params.get("name", self.params.get("uri")):
            return f"{self.method} {brief(name)}"
        return self.method or self.request_line or "the message"

    @property
    def summary(self) -> str:
        """What came back, in a few words."""
        # Over HTTP+SSE every POST gets 202 and the reply comes on the stream, so the status would only distract.
        replied_on_stream = self.status == 202 and self.reply is not None and b"jsonrpc" not in self.body
        parts = [f"HTTP {self.status}"] if self.status and not replied_on_stream else []
        if self.error is not None:
            parts.append(f"error {brief(self.code)} {brief(self.error.get('message'), 160)}")
        elif self.reply is not None:
            kind = "a tool error," if dig(self.result, "isError") is True else "the result"
            parts.append(f"{kind} {brief(self.reply.get('result'))}")
        elif self.body or self.flaws:
            parts.append(f"the text {brief(self.body or self.flaws[0][1])}")
        if self.reply is None and self.no_reply_reason:
            parts.append(self.no_reply_reason)
        return ", ".join(parts) or "no answer"
