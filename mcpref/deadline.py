"""One deadline spans a whole operation, however many waits it takes."""

from __future__ import annotations

import threading
import time

_LONGEST = threading.TIMEOUT_MAX / 2  # longer waits overflow


class Deadline:
    """A moment `seconds` from now, on the monotonic clock. It avoids `min` and `max`, which show in a small call."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + (seconds if seconds < _LONGEST else _LONGEST)

    def left(self) -> float:
        left = self._end - time.monotonic()
        return left if left > 0 else 0.0

    @property
    def expired(self) -> bool:
        return time.monotonic() >= self._end

    def within(self, seconds: float) -> Deadline:
        """This deadline or one `seconds` from now, whichever comes first."""
        return Deadline(seconds) if seconds < self.left() else self
