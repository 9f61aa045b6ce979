"""What every transport promises.

`send` never blocks. What arrives is handed to the receiver on the transport's own threads, which run no user code.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Callable, Optional, Protocol

from ..errors import Error
from ..system.deadline import Deadline
from ..wire.jsonrpc import Message

# Told None once a notification or a response is delivered, or the error that stops this one message.
Done = Callable[[Optional[Error]], object]
# Gives a message up. Returns whether it may have reached the server.
Withdraw = Callable[[], bool]


class Receiver(Protocol):
    def receive(self, message: Message) -> None:
        """A message has arrived."""

    def end(self, request_id: int, outcome: Error) -> object:
        """The response to this request has arrived, and cannot be read."""

    def lose(self, error: Error, *, pending_too: bool = True) -> None:
        """Nothing more can be sent. Unless `pending_too`, requests under way may still be answered."""


class Transport:
    """Moves messages to and from one server."""

    name: str
    hangs_up_to_cancel = False  # whether withdrawing a request is all that cancelling it takes
    mirrors_headers = False  # whether `headers` go anywhere

    def start(self, receiver: Receiver, deadline: Deadline) -> None:
        raise NotImplementedError

    def send(self, message: Message, headers: Mapping[str, str], deadline: Deadline, done: Done) -> Withdraw:
        raise NotImplementedError

    def opened(self, version: str) -> None:
        """The legacy handshake has settled on `version`."""

    def listen(self, deadline: Deadline) -> None:
        """Make sure that what the server sends of its own accord can arrive."""

    def clue(self) -> str:
        """Whatever may explain the server's silence, to end a sentence with."""
        return ""

    def close(self, grace: float) -> None:
        """Leave no thread, socket or process. Each polite step towards that may take `grace` seconds."""
        raise NotImplementedError
