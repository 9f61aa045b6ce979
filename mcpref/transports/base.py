"""What every transport promises. A transport moves messages, and knows nothing of what they mean.

`send` never blocks. What arrives is handed to the receiver on the transport's own threads. A transport also
traces what it moves, since only it sees the bytes.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Callable, Optional, Protocol

from ..errors import Error
from ..system.deadline import Deadline
from ..wire.jsonrpc import Message

# Is told of an error that stops one message, or None once a notification or a response has been delivered.
OnSent = Callable[[Optional[Error]], object]

# Gives a message up, and returns whether it may have reached the server.
Withdraw = Callable[[], bool]


class Receiver(Protocol):
    """Whoever a transport reports to. In the client, that is a Connection."""

    def receive(self, message: Message, in_reply_to: int | None = None) -> None:
        """A message has arrived. `in_reply_to` is the request on whose HTTP reply it came, if any."""

    def resolve(self, request_id: int, outcome: Error) -> object:
        """The response to this request has arrived, and cannot be read."""

    def refuse_credentials(self, request_id: int, error: Error) -> None:
        """The server has answered this request with a demand for login."""

    def mark_lost(self, error: Error, *, fail_pending: bool = True) -> None:
        """Nothing more can be sent. Without `fail_pending`, requests that are under way may still be answered."""


class Transport:
    """Moves messages to and from one server."""

    name: str
    hangs_up_to_cancel = False  # Whether withdrawing a request is all that cancelling it takes.
    # Whether what belongs to a request comes in that request's own reply. Otherwise all requests share one channel.
    has_reply_streams = False
    # Whether parts of each request are mirrored in headers, as in modern HTTP, so that a proxy can route it without
    # reading the body.
    mirrors_headers = False

    def start(self, receiver: Receiver, deadline: Deadline) -> None:
        """Do whatever must come before the first message, such as starting a process."""
        raise NotImplementedError

    def send(
        self, message: Message, headers: Mapping[str, str], deadline: Deadline, on_sent: OnSent, identity: str = ""
    ) -> Withdraw:
        """Put a message on its way. If this raises an Error, the message has not left.

        `identity` tells apart the callers who say in `_meta`, and not in `headers`, on whose behalf they act.
        """
        raise NotImplementedError

    def close(self, grace: float) -> None:
        """Leave no thread, socket or process. Each polite step towards that may take `grace` seconds."""
        raise NotImplementedError

    # Not every transport has something to do for the rest.

    def set_protocol_version(self, version: str) -> None:
        """The legacy handshake has settled on `version`."""

    def listen(self, deadline: Deadline) -> None:
        """Make sure that what the server sends of its own accord can arrive."""

    def explain_silence(self, error: Error) -> None:
        """Add to a timeout whatever has been seen that may explain it."""

    def has_exited(self) -> bool:
        """Whether the server was a process, and is over."""
        return False

    def stderr(self) -> str:
        """The end of the server's stderr."""
        return ""
