"""One deadline spans a whole operation, however many waits it takes."""

from __future__ import annotations

import threading
import time


class Deadline:
    """A moment `seconds` from now, on the monotonic clock."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + min(seconds, threading.TIMEOUT_MAX / 2)  # longer waits overflow

    def left(self) -> float:
        return max(0.0, self._end - time.monotonic())

    @property
    def expired(self) -> bool:
        return time.monotonic() >= self._end

    def within(self, seconds: float) -> Deadline:
        """This deadline or one `seconds` from now, whichever comes first."""
        return Deadline(seconds) if seconds < self.left() else self
