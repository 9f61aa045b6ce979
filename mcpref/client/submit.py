"""Running calls in the background, each on a thread of its own, behind a `concurrent.futures.Future`.

An ordinary Future cannot be cancelled once it is running. These stay pending until they end, so `cancel` works, and so
does all that is built on it, such as `asyncio.wrap_future`.
"""

from __future__ import annotations

import contextvars
import threading
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Callable

from ..errors import NoThread
from ..protocol.inbox import Cancellation
from ..system.threads import join_all, start_thread
from ..wire.content import ToolResult
from .tasks import TIME_TO_CANCEL


class _RunningCall(Future[ToolResult]):
    def running(self) -> bool:
        return not self.done()


class Submitter:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._starting = threading.Lock()  # Only `submit` takes this, so closing is safe in a signal handler.
        self._in_flight: set[Future[ToolResult]] = set()
        # A call that has been cancelled is no longer in flight, but its thread may still be telling the server.
        self._threads: dict[threading.Thread, Cancellation] = {}

    def submit(self, call: Callable[[Cancellation], ToolResult]) -> Future[ToolResult]:
        """Start `call` in a copy of this thread's `contextvars`."""
        future, cancellation = _RunningCall(), Cancellation()

        def on_done(future: Future[ToolResult]) -> None:
            if future.cancelled():
                cancellation.request()
                self._in_flight.discard(future)
                future.set_running_or_notify_cancel()  # This is what wakes `concurrent.futures.wait`.

        future.add_done_callback(on_done)
        with self._starting:
            if len(self._in_flight) >= self._limit:
                raise NoThread(f"too many calls are in flight (Limits.calls_in_flight is {self._limit})")
            self._in_flight.add(future)
            try:
                thread = start_thread("call", lambda: self._run(call, future, cancellation), contextvars.copy_context())
            except NoThread:
                self._in_flight.discard(future)
                raise
            self._threads = {each: its for each, its in self._threads.items() if each.is_alive()}
            self._threads[thread] = cancellation
        return future

    def await_cancellations(self) -> None:
        """Give calls that have just been cancelled the time to tell the server, before the connection is closed."""
        cancelled = [thread for thread, cancellation in self._threads.copy().items() if cancellation.requested]
        join_all(cancelled, 2 * TIME_TO_CANCEL)

    def join(self) -> None:
        join_all(self._threads.copy(), 1)

    def _run(
        self, call: Callable[[Cancellation], ToolResult], future: Future[ToolResult], cancellation: Cancellation
    ) -> None:
        # The call leaves `_in_flight` first, so that whoever is woken by its outcome can submit the next.
        with suppress(InvalidStateError):  # The future has been cancelled.
            try:
                result = call(cancellation)
            except BaseException as error:
                self._in_flight.discard(future)
                future.set_exception(error)
            else:
                self._in_flight.discard(future)
                future.set_result(result)
