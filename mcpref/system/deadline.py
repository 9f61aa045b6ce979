"""One deadline spans a whole operation, however many waits it takes."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import ConfigError

_LONGEST = 100 * 365 * 86400.0  # This stands in for infinity.
_LONGEST_WAIT = threading.TIMEOUT_MAX / 2  # A longer one overflows the system's timers. On Windows it is 24 days.


class Deadline:
    """A moment `seconds` from now, on the monotonic clock. `math.inf` is allowed.

    The comparisons are written out because calls to `min` and `max` are slow enough to show in a small tool call.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + (seconds if seconds < _LONGEST else _LONGEST)

    def __str__(self) -> str:
        return f"{self.seconds:g} s"

    def left(self) -> float:
        """The seconds that remain, or as many of them as are safe to pass as a timeout."""
        left = self._end - time.monotonic()
        if left > _LONGEST_WAIT:
            return _LONGEST_WAIT
        return left if left > 0 else 0.0

    @property
    def expired(self) -> bool:
        return time.monotonic() >= self._end

    def within(self, seconds: float) -> Deadline:
        """This deadline or one `seconds` from now, whichever comes first."""
        return Deadline(seconds) if seconds < self.left() else self

    def renewed(self) -> Deadline:
        """The same time again, for another attempt."""
        return Deadline(self.seconds)

    # The rest is for the sake of SilenceDeadline. A plain deadline is not moved by anything.

    @property
    def total(self) -> Deadline:
        """The deadline that no sign of life can put off."""
        return self

    def restart(self) -> None:
        """The server has shown a sign of life."""

    @contextmanager
    def our_turn(self) -> Iterator[None]:
        """In this block the server is waiting for us, so it is not being silent."""
        yield


class SilenceDeadline(Deadline):
    """Passes after `seconds` without a sign of life, or together with `total`."""

    def __init__(self, seconds: float, total: Deadline) -> None:
        super().__init__(seconds)
        self._total = total
        self._turns: list[None] = []  # This counts the threads that are in `our_turn`, and needs no lock.

    def __str__(self) -> str:
        return f"{self._total} in total" if self._total.expired else f"{self.seconds:g} s of silence"

    def left(self) -> float:
        if self._turns:
            self.restart()
        return min(super().left(), self._total.left())

    @property
    def expired(self) -> bool:
        return self.left() == 0

    def renewed(self) -> Deadline:
        return SilenceDeadline(self.seconds, self._total)

    @property
    def total(self) -> Deadline:
        return self._total

    def restart(self) -> None:
        self._end = time.monotonic() + min(self.seconds, _LONGEST)

    @contextmanager
    def our_turn(self) -> Iterator[None]:
        self._turns.append(None)
        try:
            yield
        finally:
            self.restart()
            self._turns.pop()


def positive_seconds(option: str, value: Any) -> float:
    """The value of a user's timeout option. Raises ConfigError unless it is a number above zero."""
    if isinstance(value, bool) or not isinstance(value, (int, float)) or not value > 0:
        raise ConfigError(f"{option} must be a number of seconds above zero, not {value!r}")
    return value
