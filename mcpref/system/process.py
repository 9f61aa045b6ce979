"""A child process and its three pipes, as raw bytes.

No call here blocks on the child, whatever it does: a write that cannot finish at once goes to a writer thread, and
every thread can be woken out of its wait. The child leads its own process group, and the whole group ends with it.
On Windows, which has neither groups nor `poll`, only the child is stopped, and pipes are read with plain blocking.
"""

from __future__ import annotations

import atexit
import logging
import os
import select
import shutil
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import IO, Any, Callable, cast

from ..errors import ConfigError, Error, NotConnected, TransportError
from ..masking import mask_command, printable
from ..trace import Tracer, log
from .deadline import Deadline
from .lines import Lines

POSIX = os.name == "posix"
GRACE = 1.5  # seconds to exit after EOF, and again after SIGTERM
_BACKLOG = 10_000  # writes that may wait for a child that does not read

# A child inherits these and no more, so that one server's secrets do not reach the next.
_INHERITED = """
    PATH HOME USER LOGNAME SHELL TERM LANG LANGUAGE TZ TMPDIR TEMP TMP
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE
    NODE_EXTRA_CA_CERTS APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA
    PROGRAMFILES SYSTEMDRIVE SYSTEMROOT USERNAME USERPROFILE WINDIR
""".split()

_living: set[Child] = set()
_exiting = threading.Event()


class Write:
    """Bytes on their way to the child."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._claim = threading.Lock()  # taken once, by the writer or by `withdraw`

    def claim(self) -> bool:
        return self._claim.acquire(blocking=False)

    def withdraw(self) -> bool:
        """Hold the bytes back if none has left yet. Returns whether any may have reached the child."""
        if self.claim():
            self.data = b""
        return bool(self.data)


class Child:
    """A running command. `on_line` gets each line of its stdout; `on_end` is called once, with why it is over."""

    def __init__(
        self,
        command: Sequence[str],
        *,
        env: Mapping[str, str] | None,
        cwd: str | None,
        limit: int,
        tracer: Tracer,
        on_line: Callable[[bytes], None],
        on_end: Callable[[Error], None],
    ) -> None:
        self._tracer, self._on_line, self._on_end = tracer, on_line, on_end
        self._lines = Lines(limit)
        self._stderr_tail = b""
        self._exited = threading.Event()
        self.output_ended = False
        self._lock = threading.Lock()  # guards the next three
        self._queue: deque[Write] = deque()
        self._writer: threading.Thread | None = None
        self._input_ended = False
        self._one_writer = threading.Lock()
        self._wake, self._waker = os.pipe()  # readable once the child has exited
        try:
            self._process = _spawn(command, env, cwd)
        except BaseException:
            os.close(self._wake)
            os.close(self._waker)
            raise
        self._stdin = cast(IO[bytes], self._process.stdin)
        if POSIX:
            os.set_blocking(self._stdin.fileno(), False)
        _living.add(self)
        self._drainer = self._start("stderr", self._drain_stderr)
        self._reader = self._start("reader", self._read_stdout)
        self._watcher = self._start("watcher", self._watch)

    @property
    def returncode(self) -> int | None:
        return self._process.returncode

    def stderr_tail(self) -> str:
        """The last lines of stderr, safe to show."""
        text = self._tracer.secrets.mask(self._stderr_tail.decode("utf-8", "replace"))
        return printable("\n".join(text[-1500:].strip().splitlines()[-10:]))

    def write(self, data: bytes) -> Write:
        """Send `data` whole and in order, without waiting for the child to read it."""
        write = Write(data)
        with self._lock:
            # What could never be answered is not sent, which lets the caller know that it never left.
            if self._input_ended or self.output_ended or len(self._queue) >= _BACKLOG:
                return write
            if POSIX and not self._queue and len(data) <= select.PIPE_BUF:
                try:
                    os.write(self._stdin.fileno(), data)  # never blocks, and takes this little whole or not at all
                except OSError:
                    pass  # the writer thread waits for room, or finds out why there is none
                else:
                    write.claim()
                    return write
            self._queue.append(write)
            self._writer = self._writer or self._start("writer", self._write_queue)
        return write

    def end_input(self) -> None:
        """Close stdin once what is queued has been written."""
        with self._lock:
            self._input_ended = True
            if self._queue:
                self._writer = self._writer or self._start("writer", self._write_queue)
            else:
                self._stdin.close()

    def wait(self, seconds: float) -> bool:
        """Whether the child exits within `seconds`."""
        return self._exited.wait(seconds)

    def stop(self, grace: float = GRACE) -> None:
        """End the child and its group: by EOF, then SIGTERM, then SIGKILL, `grace` seconds apart."""
        _stop([self], grace)

    def _start(self, name: str, target: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=target, name=f"mcpref-{name}-{self._process.pid}", daemon=True)
        thread.start()
        return thread

    def _write_queue(self) -> None:
        with self._one_writer:  # Ctrl-C can make `write` forget a writer that it has started
            while True:
                with self._lock:
                    if not self._queue:
                        self._writer = None
                        if self._input_ended:
                            self._stdin.close()
                        return
                if self._queue[0].claim():
                    self._write_all(self._queue[0])
                self._queue.popleft()  # only now, so that no other write overtakes it

    def _poller(self, pipe: Any, event: int) -> select.poll:
        """Waits for a pipe, or for the child's exit."""
        poller = select.poll()
        poller.register(pipe, event)
        poller.register(self._wake, select.POLLIN)
        return poller

    def _write_all(self, write: Write) -> None:
        rest = memoryview(write.data)
        try:
            while rest:
                if self._exited.is_set():
                    raise BrokenPipeError
                try:
                    rest = rest[os.write(self._stdin.fileno(), rest) :]
                except BlockingIOError:
                    self._poller(self._stdin, select.POLLOUT).poll()
        except OSError:
            write.data = b""  # without its newline, no message arrived
            self._signal(kill=False, after=0.2)  # a child that closed its stdin can serve no more

    def _chunks(self, pipe: Any) -> Iterator[bytes]:
        """Read a pipe to its end, or until it is quiet after the child's exit: a grandchild may hold it open."""
        with pipe:
            descriptor, last_call = pipe.fileno(), None
            poller = self._poller(descriptor, select.POLLIN) if POSIX else None
            while True:
                if poller and self._wake in (ready := dict(poller.poll())):
                    last_call = last_call or Deadline(0.5)
                    if descriptor not in ready or last_call.expired:
                        return
                chunk = os.read(descriptor, 65536)
                if not chunk:
                    return
                yield chunk

    def _read_stdout(self) -> None:
        error: Error | None = None
        try:
            for chunk in self._chunks(self._process.stdout):
                for line in self._lines.feed(chunk):
                    self._on_line(line)
            self.output_ended = True
            if rest := self._lines.rest():
                self._on_line(rest)
        except Error as refusal:
            error = refusal
        except MemoryError:
            error = TransportError("there is not enough memory for the server's message")
        finally:
            self._on_end(error or self._obituary())

    def _drain_stderr(self) -> None:
        # Always read: a child whose stderr fills up stops dead.
        unfinished = b""
        for chunk in self._chunks(self._process.stderr):
            self._stderr_tail = (self._stderr_tail + chunk)[-8192:]
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            unfinished = unfinished[:8192]
            self._report_stderr(lines)
        self._report_stderr([unfinished] if unfinished else [])

    def _report_stderr(self, lines: list[bytes]) -> None:
        for line in lines if self._tracer.on or log.isEnabledFor(logging.DEBUG) else ():
            self._tracer.record("stderr", text=line.decode("utf-8", "replace").rstrip())
            log.debug("mcp[%s]: stderr: %s", self._tracer.server, self._tracer.secrets.excerpt(line, 2000))

    def _obituary(self) -> Error:
        if not self._exited.wait(0.5):
            return TransportError("the server closed its stdout")
        self._drainer.join(1)
        code, tail = self._process.returncode, self.stderr_tail()
        how = f"exited with code {code}" if code >= 0 else f"was killed by signal {-code} ({signal.strsignal(-code)})"
        return TransportError(f"the server {how}" + (f"; its stderr ended with:\n{tail}" if tail else ""))

    def _watch(self) -> None:
        self._process.wait()
        self._exited.set()
        os.write(self._waker, b"!")
        self.end_input()
        # What is left of the group is stopped now, and never later: by then its id could be another's.
        grace = Deadline(GRACE / 3)
        if POSIX and _signal_group(self._process.pid, signal.SIGTERM):
            while _signal_group(self._process.pid, 0) and not grace.expired:
                time.sleep(0.01)  # there is no waiting for processes that are not our children
            _signal_group(self._process.pid, signal.SIGKILL)
        for thread in (self._reader, self._drainer, self._writer):
            if thread:
                thread.join(GRACE)
        _living.discard(self)
        os.close(self._wake)
        os.close(self._waker)

    def _signal(self, kill: bool, after: float) -> None:
        if self._exited.wait(after):
            return
        if POSIX:
            _signal_group(self._process.pid, signal.SIGKILL if kill else signal.SIGTERM)
        else:
            self._process.kill()


def _signal_group(leader: int, number: int) -> bool:
    with suppress(OSError):
        os.killpg(leader, number)
        return True
    return False


def _spawn(command: Sequence[str], env: Mapping[str, str] | None, cwd: str | None) -> subprocess.Popen[bytes]:
    if _exiting.is_set():
        raise NotConnected("the interpreter is exiting")
    if cwd is not None and not os.path.isdir(cwd):
        raise ConfigError(f"the working directory (cwd) {cwd!r} does not exist")
    inherited = {name: value for name, value in os.environ.items() if name.upper() in _INHERITED or name[:3] == "LC_"}
    environment = {**inherited, **(env or {})}
    # On Windows only `which` knows that `npx` is `npx.cmd`.
    program = command[0] if POSIX else shutil.which(command[0], path=environment.get("PATH")) or command[0]
    shown = mask_command(command[:1])[0]
    try:
        return subprocess.Popen(
            [program, *command[1:]],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            env=environment,
            cwd=cwd,
            start_new_session=True,
        )
    except FileNotFoundError:
        first, *rest = shown.split() or [""]
        hint = f"; no shell splits it, so give it as command {first!r} with args {rest!r}" if rest else ""
        raise TransportError(f"the command {shown!r} was not found{hint}") from None
    except (OSError, ValueError) as error:
        raise TransportError(f"the command {shown!r} could not start: {getattr(error, 'strerror', error)}") from None


def _stop(children: list[Child], grace: float) -> None:
    for child in children:
        child.end_input()
    for kill in (False, True):
        deadline = Deadline(grace)
        for child in children:
            child._signal(kill, after=deadline.left())
    for child in children:
        child._watcher.join(2 * GRACE)


@atexit.register
def _stop_all() -> None:
    _exiting.set()
    _stop(list(_living), GRACE)


def _disown_all() -> None:
    """After a fork, the children are the parent's. Our copy of their stdin would keep them from seeing EOF."""
    for child in _living:
        child._stdin.close()
    _living.clear()


if POSIX:
    os.register_at_fork(after_in_child=_disown_all)
