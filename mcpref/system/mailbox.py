"""A queue for one waiting thread, whose wait always ends.

`queue.SimpleQueue` will not do: on Python 3.9 and 3.10, its `get` can wait for ever when the timeout is at or near
zero. `queue.Queue` is slow enough to show in a small call. And `put` here never waits for a lock, so it is safe in a
signal handler and in a finalizer.
"""

from __future__ import annotations

import sys
import threading
from collections import deque
from queue import Empty
from typing import Generic, TypeVar

from .deadline import Deadline

T = TypeVar("T")

SIGNAL_DELAY = 0.1  # Seconds for which a wait may hold up Ctrl-C, where that does not interrupt it.


def acquire(lock: threading.Lock, timeout: float) -> bool:
    """Wait for a lock in a way that Ctrl-C ends. On Windows, Python handles a signal only once such a wait is over."""
    if sys.platform != "win32" or threading.current_thread() is not threading.main_thread():
        return lock.acquire(timeout=timeout)
    deadline = Deadline(timeout)
    while not lock.acquire(timeout=min(SIGNAL_DELAY, deadline.left())):
        if deadline.expired:
            return False
    return True


class Mailbox(Generic[T]):
    def __init__(self) -> None:
        self.items: deque[T] = deque()
        # This lock serves as a doorbell. The waiting thread blocks on it, and `put` releases it.
        self._bell = threading.Lock()
        self._bell.acquire()

    def put(self, item: T) -> None:
        self.items.append(item)
        try:  # noqa: SIM105 (`suppress` is slow)
            self._bell.release()
        except RuntimeError:
            pass  # The bell has rung already.

    def get(self, timeout: float) -> T:
        """The oldest item. Raises `queue.Empty` if none comes in time."""
        # This is a loop because a ring may be left over from an item that was taken without waiting.
        while not self.items:
            if not acquire(self._bell, timeout):
                raise Empty
        return self.items.popleft()


class Wakeup:
    """Wakes one thread so that it looks at shared state again. A wake before the wait is not lost."""

    def __init__(self) -> None:
        self._mailbox: Mailbox[None] = Mailbox()

    def wake(self) -> None:
        if not self._mailbox.items:
            self._mailbox.put(None)

    def wait(self, timeout: float) -> bool:
        """Whether the wait ended by a wake, and not by the timeout."""
        try:
            self._mailbox.get(timeout)
        except Empty:
            return False
        return True
