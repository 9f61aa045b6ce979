"""Tools for the hub's background work: a backlog for when no thread can start, and two ways to wait without a lock."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from ..errors import NoThread
from ..system.deadline import Deadline
from ..system.mailbox import Wakeup, acquire
from ..system.threads import start_thread


class Backlog:
    """Work that needs a thread of its own, and waits here while the system has none to spare.

    A timer would need a thread too, so `retry` is called whenever the hub is used or one of its servers is heard from.
    No lock is needed, because a deque's `append` and `popleft` are atomic.
    """

    def __init__(self) -> None:
        self._jobs: deque[tuple[str, Callable[[], object]]] = deque()

    def start(self, name: str, work: Callable[[], object]) -> bool:
        """Run `work` on a new thread, now if possible and otherwise later. Returns whether it has started."""
        try:
            start_thread(name, work)
        except NoThread:
            self.defer(name, work)
            return False
        return True

    def defer(self, name: str, work: Callable[[], object]) -> None:
        self._jobs.append((name, work))

    def retry(self) -> None:
        while self._jobs:
            try:
                name, work = self._jobs.popleft()
            except IndexError:  # Another thread took the last job.
                return
            if not self.start(name, work):
                return


class Latch:
    """A flag that is set once, and that threads can wait for.

    `threading.Event.set` takes a lock that `wait` holds for a moment, so a signal handler that interrupts `wait` would
    deadlock in it. Here `set` only releases a lock.
    """

    def __init__(self) -> None:
        self.is_set = False
        self._gate = threading.Lock()
        self._gate.acquire()

    def set(self) -> None:
        self.is_set = True
        self._open_gate()

    def wait(self, seconds: float) -> bool:
        """Wait up to `seconds` for the flag, and return whether it is set."""
        if not self.is_set and acquire(self._gate, Deadline(seconds).left()):
            self._open_gate()  # This lets the next waiter through.
        return self.is_set

    def _open_gate(self) -> None:
        with suppress(RuntimeError):  # It is open already.
            self._gate.release()


class Running:
    """The calls that are under way on one server, so that one thread can wait for their end."""

    def __init__(self) -> None:
        self.calls: set[object] = set()
        self._wakeup = Wakeup()

    def end(self, call: object) -> None:
        self.calls.discard(call)
        self._wakeup.wake()

    def give_up(self) -> None:
        self.calls.clear()
        self._wakeup.wake()

    def await_end(self, deadline: Deadline) -> None:
        while self.calls and not deadline.expired:
            self._wakeup.wait(deadline.left())
