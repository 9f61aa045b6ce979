"""Fetching a server's lists again when they are out of date.

The thread exists only while some list is stale, so an idle server costs none and a burst of changes costs one round.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection

from ..errors import Error
from ..system.threads import join_all
from .background import Backlog, Latch

_PAUSE_BETWEEN_ROUNDS = 0.05  # A server that announces a change at every listing must not make us spin.
_SHORTEST_BACKOFF, _LONGEST_BACKOFF = 0.5, 30.0


class Refresher:
    """Calls `refresh` with the names of the stale lists. If that fails, it must `request` them again."""

    def __init__(
        self,
        server: str,
        refresh: Callable[[Collection[str]], None],
        is_connected: Callable[[], bool],
        closed: Latch,
        backlog: Backlog,
    ) -> None:
        self._server, self._refresh, self._is_connected = server, refresh, is_connected
        self._closed, self._backlog = closed, backlog
        self._thread: threading.Thread | None = None
        self._waiting_for_thread = False
        # The lock makes sure that a request is either seen by the running thread or starts a new one.
        self._lock = threading.Lock()
        self._stale: set[str] = set()
        self._scheduled = False  # The thread is running, or waits in the backlog.

    def request(self, lists: Collection[str], after: float = 0) -> None:
        with self._lock:
            self._stale.update(lists)
            if self._scheduled or self._closed.is_set:
                return
            self._scheduled = self._waiting_for_thread = True
        if self._backlog.start(f"refresh-{self._server}", lambda: self._run(after)):
            self._waiting_for_thread = False

    def run_here_if_no_thread(self) -> None:
        """Do one round on the calling thread, if the refresher's own could not start."""
        if self._waiting_for_thread and not self._closed.wait(_PAUSE_BETWEEN_ROUNDS):
            with self._lock:
                lists = self._take_stale()
            if lists:
                self._try_refresh(lists)

    def join(self, seconds: float) -> None:
        join_all([self._thread], seconds)

    def _run(self, pause: float) -> None:
        self._thread, self._waiting_for_thread = threading.current_thread(), False
        while not self._closed.wait(pause):
            with self._lock:
                lists = self._take_stale()
                if not lists:
                    self._scheduled = False
                    return
            if self._try_refresh(lists):
                pause = _PAUSE_BETWEEN_ROUNDS
            else:
                pause = min(_LONGEST_BACKOFF, max(_SHORTEST_BACKOFF, pause * 2))

    def _take_stale(self) -> set[str]:
        """The caller holds the lock."""
        if not self._is_connected():
            return set()  # There is nobody to ask, and the next connection will request every list.
        lists, self._stale = self._stale, set()
        return lists

    def _try_refresh(self, lists: Collection[str]) -> bool:
        try:
            self._refresh(lists)
        except Error:  # It is in the server's history already.
            return False
        return True
