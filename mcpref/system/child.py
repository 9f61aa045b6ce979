"""What a child process is on every platform: lines from its stdout, the end of its stderr, and why it is over.

No method blocks on the child, whatever it does. How the pipes are waited on differs, and is in the two subclasses.
"""

from __future__ import annotations

import logging
import signal
import subprocess
import threading
from collections import deque
from typing import IO, Callable, cast

from ..errors import Error, TransportError
from ..masking import printable
from ..trace import Tracer, log
from .deadline import Deadline
from .lines import Lines, record_too_long
from .threads import join_all

GRACE = 1.5  # Seconds for a child to exit after its stdin is closed, and again after SIGTERM.
CHUNK = 65536
BACKLOG = 10_000  # Writes that may wait for a child that does not read.
_STDERR_KEPT = 8192

# Holds a write back if none of it has left yet. Returns whether it may have reached the child.
Withdraw = Callable[[], bool]


class QueuedWrite:
    """Bytes that wait for the child to make room for them."""

    def __init__(self, data: bytes) -> None:
        self.unsent = memoryview(data)
        self.started = False
        # Whoever takes this lock first decides: the writer starts, or the caller withdraws. It is never released.
        self._decided = threading.Lock()
        self._void = False

    def start(self) -> bool:
        """Whether to write, which is so unless the caller has withdrawn."""
        self.started = self.started or self._decided.acquire(blocking=False)
        return self.started

    def fail(self) -> None:
        """The pipe broke before the final newline, so the child never had a whole message."""
        self._void = True

    def withdraw(self) -> bool:
        if self._decided.acquire(blocking=False):
            self._void, self.unsent = True, memoryview(b"")
        return not self._void


class Child:
    """A running command.

    `on_line` gets each line of its stdout. `on_end` is called once, with why it is over and with whatever stdout had
    after its last newline.
    """

    def __init__(
        self,
        process: subprocess.Popen[bytes],
        limit: int,
        tracer: Tracer,
        on_line: Callable[[bytes], None],
        on_end: Callable[[Error, bytes], None],
    ) -> None:
        self._process, self._tracer, self._on_line, self._on_end = process, tracer, on_line, on_end
        self._stdin, self._stdout, self._stderr = (
            cast(IO[bytes], pipe) for pipe in (process.stdin, process.stdout, process.stderr)
        )
        self._lines = Lines(limit)
        self._stderr_tail = self._stderr_unfinished = b""
        self._queue: deque[QueuedWrite] = deque()
        self._threads: list[threading.Thread] = []
        self._exited = threading.Event()
        self._input_ended = self._output_ended = self._end_reported = self._exit_recorded = False

    def start(self) -> None:
        """Start the threads that serve the pipes. Raises NoThread if one cannot start."""
        raise NotImplementedError

    def write(self, data: bytes) -> Withdraw:
        """Send `data` whole and in order, without waiting for the child to read it."""
        raise NotImplementedError

    def end_input(self) -> None:
        """Close stdin once what is queued has been written."""
        raise NotImplementedError

    def terminate(self, *, kill: bool = False) -> None:
        """Signal the child, unless it has exited. This does not wait."""
        raise NotImplementedError

    def ask_to_exit(self) -> None:
        """Leave the connection, which on stdio is done by closing stdin."""
        if not (self._input_ended or self._exited.is_set()):
            self._tracer.record("end", by="client", text="the client closed the server's stdin")
        self.end_input()

    @property
    def returncode(self) -> int | None:
        return self._process.returncode

    def wait(self, seconds: float) -> bool:
        """Whether the child exits within `seconds`."""
        return self._exited.wait(Deadline(seconds).left())

    def join(self) -> None:
        """Wait until the threads have cleaned up after a child that has exited or been killed."""
        join_all(self._threads, 2 * GRACE)

    def stop(self, grace: float = GRACE) -> None:
        stop_children([self], grace)

    def close_pipes(self) -> None:
        for pipe in (self._stdin, self._stdout, self._stderr):
            pipe.close()

    def unfinished_line(self) -> bytes:
        """The start of what the child has written to stdout since its last newline."""
        return self._lines.unfinished()

    def stderr_tail(self) -> str:
        """The last lines of stderr, safe to show."""
        text = self._tracer.secrets.mask(self._stderr_tail.decode("utf-8", "replace"))
        return printable("\n".join(text[-1500:].strip().splitlines()[-10:]))

    def quote_stderr(self, error: Error) -> Error:
        """Add the last lines of stderr to an error that they may explain. Returns the error."""
        error.stderr = self.stderr_tail()
        if error.stderr:
            error.output += f"; its stderr ended with:\n{error.stderr}"
        return error

    def _accepts_writes(self) -> bool:
        # What could never be answered is not sent, which lets the caller know that it never left.
        return not (self._input_ended or self._output_ended or len(self._queue) >= BACKLOG)

    def _take_stdout(self, chunk: bytes) -> Error | None:
        """Hand on the lines of a chunk. An empty chunk is the end of stdout, and an error is a reason to stop."""
        if not chunk:
            self._output_ended = True
        try:
            for line in self._lines.feed(chunk):
                self._on_line(line)
        except Error as error:
            if self._lines.refused:
                record_too_long(self._tracer, self._lines.refused, error.cause)
            return error
        except MemoryError:
            return TransportError("there is not enough memory for the server's message")
        return None

    def _take_stderr(self, chunk: bytes) -> None:
        """Keep the end of stderr, and log its lines. An empty chunk is its end."""
        self._stderr_tail = (self._stderr_tail + chunk)[-_STDERR_KEPT:]
        *lines, unfinished = (self._stderr_unfinished + chunk).split(b"\n")
        if unfinished and not chunk:
            lines, unfinished = [unfinished], b""
        self._stderr_unfinished = unfinished[:_STDERR_KEPT]
        if self._tracer.on or log.isEnabledFor(logging.DEBUG):
            for line in lines:
                self._tracer.record("stderr", text=line.decode("utf-8", "replace").rstrip())
                log.debug("mcp[%s]: stderr: %s", self._tracer.server, self._tracer.secrets.excerpt(line, 2000))

    def _report_end(self, error: Error | None = None) -> None:
        """Call `on_end`, unless that has been done. Without an error, the cause is the end of stdout."""
        if not self._end_reported:
            self._end_reported = self._output_ended = True
            rest = self._lines.rest()
            if not rest:  # The trace shows the exit before what the client does about it, but after the last message.
                self._record_exit()
            self._on_end(error or self.quote_stderr(TransportError(self._how_it_ended())), rest)
            if error is None and self.returncode is None:
                self._tracer.record("end", by="server", text=self._how_it_ended())
        self._record_exit()

    def _record_exit(self) -> None:
        if self.returncode is not None and not self._exit_recorded:
            self._exit_recorded = True
            self._tracer.record("end", by="server", code=self.returncode, text=self._how_it_ended())

    def _how_it_ended(self) -> str:
        code = self.returncode
        if code is None:
            return "the server closed its stdout"
        if code < 0:
            return f"the server was killed by signal {-code} ({signal.strsignal(-code)})"
        return f"the server exited with code {code}"


def stop_children(children: list[Child], grace: float) -> None:
    """Close their stdin, then send SIGTERM, then SIGKILL, `grace` seconds apart (stdio transport, "Shutdown")."""
    try:
        for child in children:
            child.ask_to_exit()
        deadline = Deadline(grace)
        for child in children:
            if not child.wait(deadline.left()):
                child.terminate()
        deadline = Deadline(grace)
        for child in children:
            child.wait(deadline.left())
    finally:
        # This also runs when Ctrl-C cuts a wait short. Nobody else would end the children then.
        for child in children:
            child.terminate(kill=True)
        for child in children:
            child.join()
