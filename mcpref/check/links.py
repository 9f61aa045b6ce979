"""One connection to the server, over each transport. Unlike the client's, it sends anything and forgets nothing.

- Reader threads only queue what arrives. Turns change on the checker's thread, while it waits, so there are no locks.
- Bytes are read twice: strictly, to note their flaws, and kindly, so that a flaw does not also look like a hang.
"""

from __future__ import annotations

import json
import queue
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ..errors import ProtocolError
from ..limits import Limits
from ..system.deadline import Deadline
from ..system.mailbox import Mailbox
from ..system.process import start_child
from ..trace import Tracer
from ..wire import jsonrpc
from ..wire.jsonrpc import Message
from ..wire.revisions import SUBSCRIPTION_ID
from .turn import Heard, Turn, dig

LIMITS = Limits()
MAX_MESSAGES = 20_000  # on one connection; all are kept
Headers = Mapping[str, "str | None"]  # None leaves a header out


@dataclass(frozen=True, repr=False)
class Target:
    """A server, and how to reach it."""

    address: str | Sequence[str]
    tracer: Tracer
    timeout: float
    startup_timeout: float
    env: Mapping[str, str] | None = None
    cwd: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    web: Mapping[str, Any] = field(default_factory=dict)  # auth, verify, cert and proxies

    @property
    def grace(self) -> float:
        """How long to wait for something that, if it comes at all, comes at once."""
        return min(1.0, self.timeout / 10)


class Link:
    def __init__(self, target: Target) -> None:
        self.target, self.tracer = target, target.tracer
        self.turns: list[Turn] = []
        self.heard: list[Heard] = []
        self.lost = ""  # why nothing more can be sent
        self.session: str | None = None
        self.capabilities: Message = {}  # that the checker declared
        self.on_request: Callable[[Message], None] = lambda message: None
        self._inbox: Mailbox[Callable[[], None]] = Mailbox()
        self._count = self._size = 0

    def send(self, sent: Any, during: str, headers: Headers | None = None) -> Turn:
        """Start a turn, without waiting."""
        turn = self._begin(sent, during)
        self._write(turn, sent if isinstance(sent, bytes) else json.dumps(sent).encode(), headers or {})
        return turn

    def wait(self, until: Callable[[], object], seconds: float) -> bool:
        """Take in what arrives until the condition holds, the time is up or the connection is lost."""
        deadline = Deadline(seconds)
        while not until():
            try:
                self._inbox.get(timeout=0 if self.lost else deadline.left())()
            except queue.Empty:
                return False
            if deadline.expired:
                break
        return bool(until())

    def hang_up(self, turn: Turn) -> None:
        """Close the turn's own stream, if it has one."""

    def close(self) -> None:
        self.lost = self.lost or "the checker closed the connection"
        self.on_request = lambda message: None
        self.wait(lambda: False, self.target.timeout)  # takes in the last words

    def _write(self, turn: Turn, data: bytes, headers: Headers) -> None:
        raise NotImplementedError

    def _begin(self, sent: Any, during: str) -> Turn:
        self.turns.append(Turn(self, sent, during))
        if isinstance(sent, (dict, list)):
            for message in sent if isinstance(sent, list) else [sent]:
                self.tracer.record("message", direction="send", message=message)
        elif sent is not None:
            self.tracer.note(f"sent, malformed on purpose: {sent.decode()}")
        return self.turns[-1]

    def _queue(self, size: int, action: Callable[..., None], *args: Any) -> None:
        self._count, self._size = self._count + 1, self._size + size
        if self._count > MAX_MESSAGES or self._size > 4 * LIMITS.message_size:
            raise ProtocolError(f"the server sent more than the checker keeps ({self._count} messages so far)")
        self._inbox.put(partial(action, *args))

    def _lose(self, why: str) -> None:
        self.lost = self.lost or why

    def _take(self, data: bytes, stream: Turn | None = None) -> None:
        """Take in a line, an event or a body. `stream` is the turn that it belongs to, where the transport tells."""
        if not data.strip():
            return
        turn = stream or self.turns[-1]
        try:
            messages = jsonrpc.decode(data, LIMITS.nesting)
        except ProtocolError as error:
            if "Limits." in error.cause:  # our limit, not the server's fault
                return self._lose(error.cause)
            messages = []
        if turn.status < 300 or not stream:  # the body of an HTTP refusal need not be a message
            turn.flaws += [(flaw, data) for flaw in _flaws(data, messages)]
        if not messages:
            self.tracer.note(f"not a message: {self.tracer.secrets.excerpt(data)}")
        for message in messages:
            self.tracer.record("message", direction="receive", message=message)
            owner = stream or self._owner(message)
            self.heard.append(Heard(message, owner, owner.reply is not None))
            owner.heard.append(self.heard[-1])
            if jsonrpc.is_request(message):
                self.on_request(message)
            elif jsonrpc.is_response(message) and owner.reply is None and _answers(message, owner, stream):
                owner.reply, owner.seconds = message, time.monotonic() - owner.began

    def _owner(self, message: Message) -> Turn:
        """The turn that a message on a shared channel is about. An id echoed as another type still finds it."""
        response = jsonrpc.is_response(message)
        params = message.get("params")
        named = message.get("id") if response else dig(params, "_meta", SUBSCRIPTION_ID)
        token = dig(params, "progressToken")
        for turn in reversed(self.turns):
            if _among(named, turn) or (token and token == dig(turn.params, "_meta", "progressToken")):
                return turn
        # A response without an id is most likely to what had none, even if a request has followed.
        unnamed = [turn for turn in self.turns[-2:] if turn.id is None and turn.reply is None]
        return unnamed[-1] if response and named is None and unnamed else self.turns[-1]


def _among(named: Any, turn: Turn) -> bool:
    return any(named == each or str(named) == str(each) for each in turn.ids)


def _answers(message: Message, turn: Turn, stream: Turn | None) -> bool:
    return message.get("id") is None or _among(message["id"], turn) or bool(stream and stream.body)


def _flaws(data: bytes, messages: list[Message]) -> list[str]:
    def refuse(constant: str) -> None:
        raise ValueError(constant)

    try:
        data.decode("utf-8")
        flaws = []
    except UnicodeDecodeError:
        flaws = ["UTF-8"]
    try:
        value = json.loads(data.decode("utf-8", "replace"), parse_constant=refuse)
    except ValueError:
        return [*flaws, "JSON-RPC"]
    return flaws + (["JSON-RPC"] if not messages else ["batch"] if isinstance(value, list) else [])


class StdioLink(Link):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.child = start_child(
            target.address,
            env=target.env,
            cwd=target.cwd,
            limit=LIMITS.message_size,
            tracer=self.tracer,
            on_line=lambda line: self._queue(len(line), self._take, line),
            on_end=lambda error: self._inbox.put(partial(self._lose, error.cause)),
        )
        self._begin(None, "")  # to hold what the server prints before it is asked anything

    def _write(self, turn: Turn, data: bytes, headers: Headers) -> None:
        self.child.write(data + b"\n")

    def close(self) -> None:
        self.child.stop()
        super().close()
