"""Where a caller's thread waits, whatever for: a response, a connection, or the time of a task's next poll.

Progress is reported from here, so that `on_progress` runs on the caller's thread. A cancellation ends every such wait.
"""

from __future__ import annotations

import queue
from concurrent.futures import CancelledError
from typing import Callable

from ..limits import Limits
from ..system.deadline import Deadline
from ..system.mailbox import Mailbox
from ..wire.jsonrpc import Message, member
from .callbacks import OnProgress, Progress, run_callback


class Cancellation:
    """Lets any thread stop a call. The thread that runs the call wakes up, and tells the server."""

    def __init__(self) -> None:
        self.requested = False
        self.inboxes: list[Inbox] = []

    def request(self) -> None:
        self.requested = True
        for inbox in self.inboxes.copy():
            inbox.wake()


class Inbox:
    def __init__(self, on_progress: OnProgress, cancellation: Cancellation | None) -> None:
        self.on_progress, self.cancellation = on_progress, cancellation
        # Progress waits here with its size. None only wakes the thread.
        self._mailbox: Mailbox[tuple[Message, int] | None] = Mailbox()
        # Each of these two is written by one thread. Their difference is the size of the progress that waits.
        self._bytes_queued = self._bytes_taken = 0
        if cancellation is not None:
            cancellation.inboxes.append(self)

    def wait(self, deadline: Deadline, until: Callable[[], object]) -> None:
        """Return at the deadline, or once `until()` holds and all progress has been reported."""
        while not until() or self._mailbox.items:
            self.raise_if_cancelled()
            try:
                item = self._mailbox.get(deadline.left())
            except queue.Empty:
                if deadline.expired:  # Otherwise it has been restarted meanwhile.
                    return
                continue
            if item is not None and self.on_progress is not None:
                params, size = item
                self._bytes_taken += size
                run_callback(self.on_progress, _progress(params))
                if deadline.expired:  # A flood of progress must not keep us here.
                    return

    def wake(self) -> None:
        """Have the waiting thread look at its condition again."""
        self._mailbox.put(None)

    def raise_if_cancelled(self) -> None:
        if self.cancellation is not None and self.cancellation.requested:
            raise CancelledError

    def add_progress(self, params: Message, limits: Limits) -> None:
        """Queue progress for the caller's thread. If its callback is too slow to keep up, some is dropped."""
        is_full = len(self._mailbox.items) >= limits.queued_events
        is_full |= self._bytes_queued - self._bytes_taken >= limits.queued_bytes
        if self.on_progress is not None and not is_full:
            size = len(repr(params))
            self._bytes_queued += size
            self._mailbox.put((params, size))


def _progress(params: Message) -> Progress:
    def number(name: str) -> float | None:
        return params[name] if type(params.get(name)) in (int, float) else None

    return Progress(number("progress") or 0, number("total"), member(params, "message", str), params)
