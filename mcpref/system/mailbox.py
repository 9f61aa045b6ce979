"""A queue for one waiting thread, whose wait always ends.

Not `queue.SimpleQueue`: on Python 3.9 and 3.10, its `get` can wait for ever when the timeout is at or near zero.
Not `queue.Queue`, which is slow enough to show in a small call.
"""

from __future__ import annotations

import threading
from collections import deque
from queue import Empty
from typing import Generic, TypeVar

T = TypeVar("T")


class Mailbox(Generic[T]):
    def __init__(self) -> None:
        self.items: deque[T] = deque()
        self._bell = threading.Lock()  # released to wake the one who waits
        self._bell.acquire()

    def put(self, item: T) -> None:
        self.items.append(item)
        try:  # noqa: SIM105 (`suppress` is slow)
            self._bell.release()
        except RuntimeError:  # it has rung already
            pass

    def get(self, timeout: float) -> T:
        """The oldest item. Raises `queue.Empty` if none comes in time."""
        while not self.items:  # a ring may be left over from an item that was taken without waiting
            if not self._bell.acquire(timeout=timeout):
                raise Empty
        return self.items.popleft()
