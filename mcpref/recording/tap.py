"""Standing between any host and a stdio server, and changing nothing.

- Bytes are passed on as they come, whatever they are. The observer gets a copy.
- The server gets the environment, the folder and the process group that the host gave us, and the host's signals.
  That is why this does not use the client's `Child`, which withholds all three.
- When one side closes a pipe, the other sees it closed.
"""

from __future__ import annotations

import os
import re
import select
import signal
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, cast

from ..errors import ConfigError
from ..masking import Secrets, mask_command
from ..system.process import spawn
from ..trace import TraceOption, Tracer
from .observer import StdioObserver

_QUIET = 0.3  # seconds of silence after which a dead server's pipe counts as empty; a grandchild may hold it open
_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGBREAK")


def tap(command: Sequence[str], trace: TraceOption) -> int:
    """Run `command` on our stdin, stdout and stderr. Returns its exit code, or minus the signal that ended it."""
    shown, secrets = mask_command(command), Secrets.of(command, env=_own_env())

    def observer_of(pid: int) -> StdioObserver:
        # The process id keeps apart the runs that a host has going at once.
        return StdioObserver(Tracer(f"{os.path.basename(shown[0])}[{pid}]", trace, secrets))

    try:
        child = spawn(command, os.environ, None, gets_ctrl_c=True)
    except (OSError, ConfigError) as error:
        cause = f"cannot start {shown[0]}: {getattr(error, 'strerror', error)}"
        observer_of(os.getpid()).end("server", cause, started=False)
        raise ConfigError(cause) from None

    def pass_on(number: int, frame: object) -> None:
        # On Windows a signal comes from the console, which gives it to the server too.
        if os.name == "posix":
            child.send_signal(number)

    for name in _SIGNALS:
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), pass_on)

    observer = observer_of(child.pid)
    observer.tracer.note(f"the host started: {' '.join(shown)}")
    to_server, from_server, its_stderr = (
        cast("IO[bytes]", p).fileno() for p in (child.stdin, child.stdout, child.stderr)
    )
    _Pump(0, to_server, observer, "send")
    outputs = [_Pump(from_server, 1, observer, "receive"), _Pump(its_stderr, os.dup(2), observer, "stderr")]
    code = child.wait()
    for pump in outputs:
        pump.drain()
    text = f"the server exited with code {code}" if code >= 0 else f"the server was ended by signal {-code}"
    observer.end("server", text, code=code)
    return code


def _own_env() -> dict[str, str]:
    """The environment without the settings that are only named like secrets.

    A desktop sets XDG_SESSION_CLASS=user, and masking that would garble every message with a role.
    """
    return {
        name: value
        for name, value in os.environ.items()
        if re.search(r"(?i)pass|secret|token$|key$", name) or not re.fullmatch(r"[A-Za-z-]{,15}|\d+|x11", value)
    }


class _Pump(threading.Thread):
    """Copies one pipe until either end closes, then closes both."""

    def __init__(self, source: int, sink: int, observer: StdioObserver, direction: str) -> None:
        super().__init__(name="mcpref-tap", daemon=True)
        self._source, self._sink, self._observer, self._direction = source, sink, observer, direction
        self._turns = 0  # odd while a chunk is being passed on
        self.start()

    def run(self) -> None:
        with suppress(OSError):
            while chunk := self._read():
                self._turns += 1
                self._observer.data(self._direction, chunk)
                self._write(chunk)
                self._turns += 1
            if self._direction == "send":
                self._observer.end("client", "the host closed the server's stdin")
        with open(os.devnull, "r+b") as nothing:  # closes the pipes, but keeps their numbers from being reused
            os.dup2(nothing.fileno(), self._source)
            os.dup2(nothing.fileno(), self._sink)

    def drain(self) -> None:
        """Wait until all that was written has been passed on, however slowly the host reads."""
        seen = None
        while self.is_alive() and (self._turns != seen or self._turns % 2):
            seen = self._turns
            self.join(_QUIET)

    def _read(self) -> bytes:
        while True:
            try:
                return os.read(self._source, 65536)
            except BlockingIOError:  # a host may hand over pipes that do not block
                select.select([self._source], [], [])

    def _write(self, chunk: bytes) -> None:
        while chunk:
            try:
                chunk = chunk[os.write(self._sink, chunk) :]
            except BlockingIOError:
                select.select([], [self._sink], [])
