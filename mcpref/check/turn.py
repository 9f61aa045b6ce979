"""A turn: one thing that the checker sent, and all that came of it. Checks judge turns, and findings quote them.

What a server sent is kept as it came, so every reader here must bear any JSON value. It is masked only when shown.
"""

from __future__ import annotations

import json
import time
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from ..masking import Secrets, mask_headers, mask_url
from ..trace import shorten
from ..wire.jsonrpc import Message, member
from ..wire.sse import ServerSentEvent

if TYPE_CHECKING:
    from .links import Link

# Those of the server being checked. A value must be masked before it is cut, or the cut could leave half a secret.
SECRETS: ContextVar[Secrets] = ContextVar("secrets")


def masked(value: Any) -> Any:
    return SECRETS.get(Secrets()).mask(value.decode("utf-8", "backslashreplace") if isinstance(value, bytes) else value)


def brief(value: Any, size: int = 80) -> str:
    """A server's value, fit to stand in a sentence."""
    text = json.dumps(masked(value), ensure_ascii=False)
    shown = "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in text[:size])
    return shown + "..." * (len(text) > size)


def dig(value: Any, *names: str) -> Any:
    """A nested member, or None."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def objects(container: Any, name: str) -> list[Message]:
    """The objects in an array member. Whatever else is there is for the shapes to report."""
    return [item for item in member(container, name, list) or () if isinstance(item, dict)]


class Heard(NamedTuple):
    """A message from the server."""

    message: Message
    turn: Turn  # on whose stream it came; on a shared channel, the turn that it names, or else the latest
    late: bool  # that turn already had its reply

    @property
    def method(self) -> str | None:
        return member(self.message, "method", str)

    @property
    def params(self) -> Message:
        return member(self.message, "params", dict) or {}


@dataclass(eq=False, repr=False)
class Turn:
    link: Link
    sent: Any  # a message, a batch, bytes that are neither, or None
    during: str  # the id of the check that sent it; empty in the opening and the tour
    request_line: str = ""
    request_headers: Mapping[str, str] = field(default_factory=dict)
    status: int = 0
    headers: Mapping[str, str] = field(default_factory=dict)
    content_type: str = ""
    body: bytes = b""  # unless it is a stream
    events: list[ServerSentEvent] = field(default_factory=list)
    heard: list[Heard] = field(default_factory=list)
    flaws: list[tuple[str, bytes]] = field(default_factory=list)  # "UTF-8", "JSON-RPC" or "batch"; the bytes
    reply: Message | None = None
    ended: bool = False  # no more can come
    closed_early: bool = False  # its stream ended before the reply
    too_much: bool = False  # the checker stopped reading it
    trouble: str = ""  # why there is no reply
    began: float = field(default_factory=time.monotonic)
    seconds: float = 0.0  # until the reply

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
        """The result, unless it only asks for input."""
        return None if dig(self.result, "resultType") == "input_required" else self.result

    @property
    def answered(self) -> bool:
        """Whether the server gave a reply, or an HTTP status in its place."""
        return self.reply is not None or self.status >= 300

    @property
    def barred(self) -> bool:
        """Whether it was turned away for its rate or its credentials, which says nothing about any other rule."""
        lacks_scope = self.status == 403 and "insufficient_scope" in self.headers.get("WWW-Authenticate", "")
        return self.status in (401, 429) or lacks_scope

    @property
    def streamed(self) -> bool:
        return self.status == 200 and self.content_type == "text/event-stream"

    @property
    def subject(self) -> str:
        """What was asked, in a few words."""
        name = self.params.get("name", self.params.get("uri"))
        return f"{self.method} {brief(name)}" if name else self.method or self.request_line or "the message"

    @property
    def summary(self) -> str:
        """What came back, in a few words."""
        elsewhere = self.status == 202 and self.reply is not None and b"jsonrpc" not in self.body  # as over HTTP+SSE
        said = [f"HTTP {self.status}"] if self.status and not elsewhere else []
        if self.error is not None:
            said.append(f"error {brief(self.code)} {brief(self.error.get('message'), 160)}")
        elif self.reply is not None:
            kind = "a tool error," if dig(self.result, "isError") is True else "the result"
            said.append(f"{kind} {brief(self.reply.get('result'))}")
        elif self.body or self.flaws:
            said.append(f"the text {brief(self.body or self.flaws[0][1])}")
        if self.reply is None and self.trouble:
            said.append(self.trouble)
        return ", ".join(said) or "no answer"

    def wire(self) -> list[dict[str, str]]:
        """Both directions as text, with secrets masked and long values cut."""

        def head(line: str, headers: Mapping[str, str]) -> str:
            pairs = masked(mask_headers(headers)).items()
            return "\n".join([line, *(f"{name}: {shorten(value)}" for name, value in pairs)])

        def body(value: Any) -> str:
            text = masked(value) if isinstance(value, bytes) else json.dumps(shorten(masked(value)), ensure_ascii=False)
            return str(text if len(text) <= 3000 else f"{text[:3000]}... ({len(text)} characters)")

        def event(each: ServerSentEvent) -> str:
            url = mask_url(masked(each.data)) if each.type == "endpoint" else None
            fields = {"event": each.type, "id": each.id, "retry": each.retry, "data": url}
            return ", ".join(f"{name}: {shorten(masked(value))}" for name, value in fields.items() if value is not None)

        sent = [head(self.request_line, self.request_headers)] if self.request_line else []
        sent += [body(self.sent)] if self.sent is not None else []
        received = [head(f"HTTP {self.status}", self.headers)] if self.status else []
        received += [f"SSE {event(each)}" for each in self.events[:5]]
        messages = [each.message for each in self.heard] + [raw for _, raw in self.flaws]
        if len(messages) > 10:
            messages[5:-5] = [f"... ({len(messages) - 10} more)".encode()]
        received += map(body, messages or ([self.body] if self.body else []))
        notes = [masked(self.trouble)] if self.trouble and self.reply is None else []
        lines = {"send": sent, "receive": received, "note": notes}
        return [{"direction": direction, "text": text} for direction in lines for text in lines[direction]]
