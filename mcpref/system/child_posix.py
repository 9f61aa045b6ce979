"""A child process on POSIX, served by one thread that waits in `poll`.

That thread reads stdout and stderr, writes whatever did not fit into stdin at once, and notices the exit. The child
leads a process group of its own, and the whole group ends with it.
"""

from __future__ import annotations

import os
import select
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Callable

from ..errors import NoThread, TransportError
from .child import CHUNK, GRACE, Child, QueuedWrite, Withdraw
from .deadline import Deadline
from .threads import lock_for_closing, start_thread

assert sys.platform != "win32" or not TYPE_CHECKING  # Type checkers skip the rest on Windows.

_LAST_WORDS = 0.5  # Seconds between the end of stdout and the exit, in either order, for which we keep listening.
_EXIT_CHECK = 0.25  # Seconds between looks at the process, where its exit cannot be waited for.


class PosixChild(Child):
    def start(self) -> None:
        # This lock keeps writes in order, and keeps stdin from being closed during one. Nothing blocks under it.
        self._lock = threading.Lock()
        self._poller = select.poll()
        self._on_ready: dict[int, Callable[[], None]] = {}  # What to do for each descriptor that is being polled.
        self._exit_due: Deadline | None = None  # Set when stdout has ended and the child has not.
        with ExitStack() as descriptors:
            os.set_blocking(self._stdin.fileno(), False)
            self._watch(self._stdout.fileno(), self._read_stdout)
            self._watch(self._stderr.fileno(), self._read_stderr)  # A child whose stderr fills up stops dead.
            # A caller that queues a write wakes the thread through this pipe.
            self._wake_reader, writer = os.pipe()
            descriptors.callback(os.close, self._wake_reader)
            self._wake_writer = descriptors.enter_context(open(writer, "wb", buffering=0))
            self._watch(self._wake_reader, self._start_writing)
            # The end of stdout does not show the exit: a grandchild may hold the pipe open.
            self._exit_descriptor = _exit_descriptor(self._process.pid)
            if self._exit_descriptor is not None:
                descriptors.callback(os.close, self._exit_descriptor)
                self._watch(self._exit_descriptor, self._check_exit)
            self._descriptors = descriptors.pop_all()
        try:
            self._threads.append(start_thread(f"stdio-{self._process.pid}", self._serve))
        except NoThread:
            self._descriptors.close()
            raise

    def write(self, data: bytes) -> Withdraw:
        with self._lock:
            if not self._accepts_writes():
                return _never_left
            # A pipe takes this little whole or not at all. So Ctrl-C in the caller cannot leave half a message.
            if not self._queue and len(data) <= select.PIPE_BUF:
                try:
                    if self._stdin.write(data):
                        return _has_left
                except (OSError, ValueError):
                    pass  # The thread will find out why.
            if not self._queue:
                with suppress(ValueError):  # A signal handler may have closed everything just now.
                    self._wake_writer.write(b"!")
            write = QueuedWrite(data)
            self._queue.append(write)
        return write.withdraw

    def end_input(self) -> None:
        with lock_for_closing(self._lock):
            self._input_ended = True
            if not self._queue:
                self._stdin.close()

    def terminate(self, *, kill: bool = False) -> None:
        # After the exit, the id could soon be another process's.
        if self._process.returncode is None:
            self._signal_group(signal.SIGKILL if kill else signal.SIGTERM)

    # All that follows runs on the child's thread.

    def _serve(self) -> None:
        try:
            while not self._exited.is_set():
                self._handle_ready(self._poll_timeout())
                if self._exit_descriptor is None:
                    self._check_exit()
                if self._exit_due is not None and self._exit_due.expired:
                    self._exit_due = None
                    self._report_end()
            self._clean_up_after_exit()
        finally:
            self._report_end()
            with lock_for_closing(self._lock):
                self._input_ended = True
                self.close_pipes()
                self._descriptors.close()
            self._on_ready.clear()

    def _poll_timeout(self) -> float | None:
        if self._exit_due is not None:
            return 0.01
        return _EXIT_CHECK if self._exit_descriptor is None else None

    def _handle_ready(self, seconds: float | None) -> bool:
        """Wait until some descriptors are ready, and serve them. Returns whether any was."""
        ready = self._poller.poll(None if seconds is None else seconds * 1000)
        for descriptor, _ in ready:
            self._on_ready[descriptor]()
        return bool(ready)

    def _watch(self, descriptor: int, on_ready: Callable[[], None], *, for_writing: bool = False) -> None:
        self._on_ready[descriptor] = on_ready
        self._poller.register(descriptor, select.POLLOUT if for_writing else select.POLLIN)

    def _unwatch(self, descriptor: int) -> None:
        del self._on_ready[descriptor]
        self._poller.unregister(descriptor)

    def _read_stdout(self) -> None:
        chunk = os.read(self._stdout.fileno(), CHUNK)
        error = self._take_stdout(chunk)
        if error is not None or not chunk:
            self._unwatch(self._stdout.fileno())
            self._stdout.close()
            self._exit_due = Deadline(_LAST_WORDS)
        if error is not None:
            self._report_end(error)

    def _read_stderr(self) -> None:
        chunk = os.read(self._stderr.fileno(), CHUNK)
        self._take_stderr(chunk)
        if not chunk:
            self._unwatch(self._stderr.fileno())

    def _start_writing(self) -> None:
        os.read(self._wake_reader, CHUNK)
        with self._lock:
            if self._queue and not self._stdin.closed:
                self._watch(self._stdin.fileno(), self._write_queued, for_writing=True)

    def _write_queued(self) -> None:
        write = self._queue[0]
        try:
            if write.start():
                write.unsent = write.unsent[self._stdin.write(write.unsent) or 0 :]
                if write.unsent:
                    return
        except OSError:
            write.fail()
            self._stdin_broke()
        # It stays in the queue until now, so that no other write can overtake it.
        with self._lock:
            self._queue.popleft()
            if not self._queue:
                self._unwatch(self._stdin.fileno())
                if self._input_ended:
                    self._stdin.close()

    def _stdin_broke(self) -> None:
        """A child that has closed its stdin can serve no more. If it is exiting anyway, its own exit code says more."""
        if not self._input_ended:
            self._input_ended = True
            try:
                self._process.wait(0.2)
            except subprocess.TimeoutExpired:
                self._report_end(self.quote_stderr(TransportError("the server closed its stdin")))
                self.terminate()

    def _check_exit(self) -> None:
        if self._process.poll() is not None:
            self._exited.set()

    def _clean_up_after_exit(self) -> None:
        # What is left of the group is stopped now and never later, since by then its id could be another's.
        group_remains, grace = self._signal_group(signal.SIGTERM), Deadline(GRACE / 3)
        if self._exit_descriptor is not None:
            self._unwatch(self._exit_descriptor)
        self.end_input()
        last_words = Deadline(_LAST_WORDS)
        while self._handle_ready(0) and not last_words.expired:
            pass
        self._take_stderr(b"")
        if self._queue and self._queue[0].unsent:
            self._queue[0].fail()
        self._report_end()
        if group_remains:
            while self._signal_group(0) and not grace.expired:
                time.sleep(0.01)  # There is no way to wait for processes that are not our children.
            self._signal_group(signal.SIGKILL)

    def _signal_group(self, number: int) -> bool:
        """Returns whether the group still exists."""
        with suppress(OSError):
            os.killpg(self._process.pid, number)
            return True
        return False


def _exit_descriptor(pid: int) -> int | None:
    """A descriptor that becomes readable when the process exits. Only Linux 5.3 and later have one."""
    try:
        return os.pidfd_open(pid)
    except (AttributeError, OSError):
        return None


def _has_left() -> bool:
    return True


def _never_left() -> bool:
    return False
