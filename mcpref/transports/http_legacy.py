"""What the two legacy HTTP transports share.

Hanging up cancels nothing here. A cancellation is a notification, so closing waits for notifications to leave.
"""

from __future__ import annotations

import threading
from collections.abc import Mapping

from ..errors import Error, TransportError
from ..limits import Limits
from ..system.deadline import Deadline
from ..system.http_pool import HttpPool
from ..wire import jsonrpc
from ..wire.jsonrpc import Message
from .base import OnSent, Withdraw
from .http import Http

_MAX_ONE_WAY = 256  # Notifications and responses that may be on their way at once. Each takes a thread.


class LegacyHttp(Http):
    hangs_up_to_cancel = False
    mirrors_headers = False

    def __init__(self, pool: HttpPool, limits: Limits, retry: bool) -> None:
        super().__init__(pool, limits, retry)
        self._undelivered: set[threading.Event] = set()  # Each is set once its message has been delivered.

    def send(
        self, message: Message, headers: Mapping[str, str], deadline: Deadline, on_sent: OnSent, identity: str = ""
    ) -> Withdraw:
        if jsonrpc.is_request(message):
            return super().send(message, headers, deadline, on_sent, identity)
        if len(self._undelivered) >= _MAX_ONE_WAY:
            raise TransportError("the server is not taking messages")
        delivered = threading.Event()

        def finish(error: Error | None) -> None:
            self._undelivered.discard(delivered)
            delivered.set()
            on_sent(error)

        self._undelivered.add(delivered)
        try:
            return super().send(message, headers, deadline, finish, identity)
        except Error:
            self._undelivered.discard(delivered)
            raise

    def close(self, grace: float) -> None:
        deadline = Deadline(grace)
        for delivered in self._undelivered.copy():
            delivered.wait(deadline.left())
        self._end_session(grace)
        super().close(grace)

    def _end_session(self, grace: float) -> None:
        """Tell the server that we are leaving, if the transport has a way to."""
