"""The threads that run HTTP exchanges: one for each that is open, reused because starting one is slow.

Not ThreadPoolExecutor, whose stuck workers keep the interpreter from exiting.
"""

from __future__ import annotations

import queue
import threading
from typing import Callable

from ..errors import TransportError
from .deadline import Deadline
from .http import Exchange

_IDLE = 30.0  # seconds that a thread waits for more work


class Workers:
    def __init__(self, name: str) -> None:
        self._name = name
        self._jobs: queue.SimpleQueue[tuple[Exchange, Callable[[], None]] | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._idle = 0
        self._threads: set[threading.Thread] = set()
        self._open: set[Exchange] = set()
        self._closed = False

    def run(self, exchange: Exchange, job: Callable[[], None]) -> None:
        """Run `job` on another thread, and close `exchange` after it."""
        with self._lock:
            if self._closed:
                raise TransportError("the connection is closed")
            if self._idle:
                self._idle -= 1
            else:
                thread = threading.Thread(target=self._work, name=f"mcpref-http-{self._name}", daemon=True)
                thread.start()
                self._threads.add(thread)
            self._open.add(exchange)
            self._jobs.put((exchange, job))

    def close(self) -> None:
        """Hang up on everything."""
        with self._lock:
            self._closed = True
            exchanges, threads = list(self._open), list(self._threads)
        for exchange in exchanges:
            exchange.abort()
        for _ in threads:
            self._jobs.put(None)
        deadline = Deadline(1)  # only a thread that is resolving a name or connecting can outlast this
        for thread in threads:
            thread.join(deadline.left())

    def _work(self) -> None:
        while item := self._next():
            try:
                item[1]()
            finally:
                item[0].close()
            with self._lock:
                self._open.discard(item[0])
                self._idle += 1
            del item  # an idle thread holds on to no message

    def _next(self) -> tuple[Exchange, Callable[[], None]] | None:
        while True:
            try:
                return self._jobs.get(timeout=_IDLE)
            except queue.Empty:
                with self._lock:
                    if self._idle:  # else a job has just been promised to us
                        self._idle -= 1
                        self._threads.discard(threading.current_thread())
                        return None
