"""One deadline spans a whole operation, however many waits it takes."""

from __future__ import annotations

import threading
import time
from typing import Any

from ..errors import ConfigError

# A longer wait overflows the system's timers. This one is still many years on POSIX.
_LONGEST = threading.TIMEOUT_MAX / 2


class Deadline:
    """A moment `seconds` from now, on the monotonic clock. `math.inf` is allowed.

    The comparisons are written out because calls to `min` and `max` are slow enough to show in a small tool call.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + (seconds if seconds < _LONGEST else _LONGEST)

    def left(self) -> float:
        """The seconds that remain, which are always safe to pass as a timeout."""
        left = self._end - time.monotonic()
        return left if left > 0 else 0.0

    @property
    def expired(self) -> bool:
        return time.monotonic() >= self._end

    def within(self, seconds: float) -> Deadline:
        """This deadline or one `seconds` from now, whichever comes first."""
        return Deadline(seconds) if seconds < self.left() else self


def positive_seconds(option: str, value: Any) -> float:
    """The value of a user's timeout option. Raises ConfigError unless it is a number above zero."""
    if isinstance(value, bool) or not isinstance(value, (int, float)) or not value > 0:
        raise ConfigError(f"{option} must be a number of seconds above zero, not {value!r}")
    return value
