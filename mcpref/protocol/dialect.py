"""A Dialect knows one era. Above this layer, code is the same for both."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Callable

from ..errors import ProtocolError
from ..limits import Limits
from ..system.deadline import Deadline
from ..trace import Tracer
from ..version import __version__
from ..wire.jsonrpc import Message, member
from ..wire.listings import server_info
from .connection import Connection, OnProgress
from .handlers import Handlers

CLIENT_INFO = {"name": "mcpref", "version": __version__}


@dataclass(frozen=True)
class Context:
    """What a dialect needs from the client."""

    handlers: Handlers
    tracer: Tracer
    limits: Limits
    on_notification: Callable[[Message], None]
    on_trouble: Callable[[], None]  # a connection is lost, or a dialect needs mending


class Dialect:
    def __init__(self, connection: Connection, context: Context, version: str) -> None:
        self.connection, self.version, self._context = connection, version, context
        self.settled: set[str | None] = set()  # subscriptions that are open for good, or that cannot be had
        self._describe({}, None)

    def request(
        self,
        method: str,
        params: Message | None,
        deadline: Deadline,
        headers: Mapping[str, str] | None = None,
        on_progress: OnProgress = None,
    ) -> Message:
        """Send a request, answer whatever the server asks on the way, and return the final result."""
        raise NotImplementedError

    def ping(self, deadline: Deadline) -> None:
        raise NotImplementedError

    def set_log_level(self, level: str, deadline: Deadline) -> None:
        raise NotImplementedError

    def watch(self, deadline: Deadline) -> None:
        """Start to hear about changes to the server's lists."""
        raise NotImplementedError

    def subscribe(self, uri: str, meta: Message, deadline: Deadline) -> None:
        raise NotImplementedError

    def unsubscribe(self, uri: str, meta: Message, deadline: Deadline) -> None:
        raise NotImplementedError

    def needs_opening(self, key: str | None) -> bool:
        """Whether `subscribe` to this URI, or for None `watch`, has yet to succeed on this connection, or has ended."""
        return key not in self.settled

    def close(self) -> None:
        """Wait, briefly, for whatever threads the dialect has started."""

    def _describe(self, result: Message, info: Any) -> None:
        self.server = server_info(info)
        offered = member(result, "capabilities", dict) or {}
        self.capabilities: Message = {name: value for name, value in offered.items() if value not in (None, False)}
        self.instructions = member(result, "instructions", str)

    def _too_many_rounds(self) -> ProtocolError:
        rounds = self._context.limits.input_rounds
        return ProtocolError(f"the server keeps asking for input (Limits.input_rounds is {rounds})")
