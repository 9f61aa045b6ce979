"""A Dialect knows one era of MCP. Above this layer, code is the same for both.

`legacy.py` and `modern.py` each give the six methods below in the terms of their era.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable, Optional

from ..errors import ProtocolError, RemoteError, SessionExpired, over_limit
from ..limits import Limits
from ..trace import Tracer
from ..version import __version__
from ..wire import jsonrpc
from ..wire.jsonrpc import Message, member
from ..wire.listings import server_info
from .connection import Connection
from .handlers import Handlers
from .operation import Operation

CLIENT_INFO = {"name": "mcpref", "version": __version__}

# What a subscription is for: the URI of one resource, or LISTS.
Topic = Optional[str]
LISTS: Topic = None  # Changes to the server's lists of tools, resources and prompts.


@dataclass(frozen=True)
class Context:
    """What a dialect needs from the client."""

    handlers: Handlers
    tracer: Tracer
    limits: Limits
    on_notification: Callable[[Message], None]
    on_subscription_end: Callable[[Topic], None]
    on_lost: Callable[[], None]


class Dialect:
    declares_tasks = False  # Whether the user has allowed the server to answer any call with a task.

    def __init__(self, connection: Connection, context: Context, version: str) -> None:
        self.connection, self.version, self.context = connection, version, context
        self.served: set[str] = set()  # The methods that have had a result on this connection.
        self._describe_server({}, None)

    def request(self, operation: Operation, method: str, params: Message | None) -> Message:
        """Send a request, answer whatever the server asks on the way, and return the final result."""
        raise NotImplementedError

    def ping(self, operation: Operation) -> None:
        raise NotImplementedError

    def set_log_level(self, operation: Operation, level: str) -> None:
        raise NotImplementedError

    def subscribe(self, operation: Operation, topic: Topic, meta: Message) -> None:
        raise NotImplementedError

    def unsubscribe(self, operation: Operation, uri: str, meta: Message) -> None:
        raise NotImplementedError

    def is_subscribed(self, topic: Topic) -> bool:
        """Whether `subscribe` has succeeded on this connection, and the subscription has not ended since."""
        raise NotImplementedError

    def close(self) -> None:
        """Wait, briefly, for whatever threads the dialect has started."""

    def _describe_server(self, result: Message, info: Any) -> None:
        """Keep what the server has said about itself in its first result."""
        self.server = server_info(info)
        offered = member(result, "capabilities", dict) or {}
        self.capabilities: Message = {name: value for name, value in offered.items() if value not in (None, False)}
        self.instructions = member(result, "instructions", str)

    def _raise_if_version_withdrawn(self, error: RemoteError) -> None:
        """A server that lacks our revision says so with 400, before it runs anything (versioning).

        Without that status, the code may be a legacy server's own, or have come from somewhere behind a tool.
        """
        if error.code == jsonrpc.UNSUPPORTED_VERSION and error.status == 400:
            raise SessionExpired(f"the server no longer speaks {self.version}: {error.cause}") from None

    def _too_many_rounds(self) -> ProtocolError:
        return over_limit("the server keeps asking for input", "input_rounds", self.context.limits.input_rounds)
