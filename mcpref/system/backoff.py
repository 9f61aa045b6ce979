"""Pauses that double, for whatever is tried again after it has failed."""

from __future__ import annotations

import random


class Backoff:
    """Gives `first` seconds, then twice that, up to `longest`."""

    def __init__(self, first: float, longest: float) -> None:
        self._first, self._longest = first, longest
        self._next = first

    def next_pause(self) -> float:
        pause, self._next = self._next, min(self._longest, 2 * self._next)
        # The jitter keeps clients that lost a server together from coming back together.
        return pause * random.uniform(0.8, 1)

    def reset(self) -> None:
        self._next = self._first
