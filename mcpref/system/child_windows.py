"""A child process on Windows, which cannot `poll` a pipe. Each pipe has a thread that blocks on it.

There is no SIGTERM either, so a child that outstays its grace is killed. Its descendants end with it (windows_job.py).
"""

from __future__ import annotations

import os
import threading
from contextlib import suppress

from ..errors import Error, TransportError
from .child import CHUNK, Child, QueuedWrite, Withdraw
from .deadline import Deadline
from .mailbox import Wakeup
from .threads import start_thread


class WindowsChild(Child):
    def start(self) -> None:
        self._more_input = Wakeup()
        self._stderr_ended = threading.Event()
        self._killed_for_closed_stdin = False
        # The watcher comes first, so that it can end the others if one of them fails to start.
        for work in (self._wait_for_exit, self._write_stdin, self._read_stderr, self._read_stdout):
            self._threads.append(start_thread(f"stdio-{self._process.pid}", work))

    def write(self, data: bytes) -> Withdraw:
        write = QueuedWrite(data)
        if self._accepts_writes():
            self._queue.append(write)
            self._more_input.wake()
        return write.withdraw

    def end_input(self) -> None:
        self._input_ended = True
        self._more_input.wake()

    def terminate(self, *, kill: bool = False) -> None:
        self._process.kill()

    def _wait_for_exit(self) -> None:
        self._process.wait()
        self._exited.set()
        self.end_input()

    def _write_stdin(self) -> None:
        with suppress(OSError), self._stdin:
            while self._queue or not self._input_ended:
                if self._queue:
                    self._write_all(self._queue.popleft())
                else:
                    self._more_input.wait(Deadline(float("inf")).left())

    def _write_all(self, write: QueuedWrite) -> None:
        try:
            while write.start() and write.unsent:
                write.unsent = write.unsent[self._stdin.write(write.unsent) :]
        except OSError:
            write.fail()
            # A child that has closed its stdin can serve no more. If it is exiting anyway, its exit code says more.
            if not self._input_ended and not self.wait(0.2):
                self._killed_for_closed_stdin = True
                self.terminate()

    def _read_stderr(self) -> None:
        with self._stderr:
            while chunk := os.read(self._stderr.fileno(), CHUNK):
                self._take_stderr(chunk)
        self._take_stderr(b"")
        self._stderr_ended.set()

    def _read_stdout(self) -> None:
        error: Error | None = None
        try:
            with self._stdout:
                while error is None and not self._output_ended:
                    error = self._take_stdout(os.read(self._stdout.fileno(), CHUNK))
        finally:
            if error is None and self.wait(0.5):
                self._stderr_ended.wait(1)
            if error is None and self._killed_for_closed_stdin:
                error = self.quote_stderr(TransportError("the server closed its stdin"))
            self._report_end(error)
