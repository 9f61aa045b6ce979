"""The threads that run HTTP exchanges: one for each exchange that is open. They are reused, since starting one is slow.

The caller never does HTTP itself. So its deadline holds even while a name is resolved or a TCP connection is made,
which are the two waits that Python cannot interrupt.
"""

from __future__ import annotations

import contextvars
import queue
import threading
from collections.abc import Iterable, Sequence
from typing import Callable

from ..errors import TransportError
from .deadline import Deadline
from .http import Exchange
from .threads import join_all, lock_for_closing, start_thread

_IDLE = 30.0  # Seconds that a thread waits for more work before it ends.

_Job = tuple[Exchange, Callable[[], None]]


def abort_and_join(exchanges: Sequence[Exchange], threads: Iterable[threading.Thread], seconds: float) -> None:
    """Hang up, and wait for the threads to end. Only one that is resolving a name or connecting outlasts `seconds`."""
    deadline = Deadline(seconds)
    others = [thread for thread in threads if thread is not threading.current_thread()]
    while True:
        # On Windows, a read with a timeout does not notice a hang-up that came just before it. So that is repeated.
        for exchange in exchanges:
            exchange.abort()
        join_all(others, min(0.1, deadline.left()))
        if deadline.expired or not any(thread.is_alive() for thread in others):
            return


class Workers:
    def __init__(self, name: str) -> None:
        self._name = name
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()  # None tells a thread to end.
        self._lock = threading.Lock()  # Guards all that follows.
        self._idle = 0
        self._threads: set[threading.Thread] = set()
        self._open: set[Exchange] = set()
        self._closed = False

    def run(self, exchange: Exchange, job: Callable[[], None], *, closing: bool = False) -> None:
        """Run `job` on another thread, and close `exchange` after it. `closing` says that this is part of a close.

        The job runs in a copy of this thread's `contextvars`, so that an auth object can tell whose request it has.
        """
        context = contextvars.copy_context()
        with lock_for_closing(self._lock) if closing else self._lock:
            if self._closed:
                raise TransportError("the connection is closed")
            if self._idle:
                self._idle -= 1
            else:
                self._threads.add(start_thread(f"http-{self._name}", self._work))
            self._open.add(exchange)
            self._jobs.put((exchange, lambda: context.run(job)))
            if self._closed:  # A signal handler has run `close` just now, which missed this exchange and its thread.
                exchange.abort()
                self._jobs.put(None)

    def close(self) -> None:
        """Hang up on everything."""
        with lock_for_closing(self._lock):
            self._closed = True
            exchanges, threads = list(self._open), list(self._threads)
        for _ in threads:
            self._jobs.put(None)
        abort_and_join(exchanges, threads, 1)

    def _work(self) -> None:
        while work := self._next():
            exchange, job = work
            try:
                job()
            finally:
                exchange.close()
            with self._lock:
                self._open.discard(exchange)
                self._idle += 1
            del work, exchange, job  # An idle thread must not keep a large message in memory.

    def _next(self) -> _Job | None:
        while True:
            try:
                return self._jobs.get(timeout=_IDLE)
            except queue.Empty:
                with self._lock:
                    # If no thread counts as idle, `run` has just promised this one a job.
                    if self._idle:
                        self._idle -= 1
                        self._threads.discard(threading.current_thread())
                        return None
