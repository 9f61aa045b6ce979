"""Standing between any host and a stdio server, and changing nothing.

- Bytes are passed on as they come, whatever they are. Only a copy is split into lines and parsed.
- The server gets the environment, the folder and the process group that the host gave us, and the host's signals.
  That is why this does not use the client's `Child`, which withholds all three.
- When one side closes a pipe, the other sees it closed.
"""

from __future__ import annotations

import json
import os
import re
import select
import shutil
import signal
import subprocess
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, cast

from ..errors import ConfigError, ProtocolError
from ..limits import Limits
from ..masking import Secrets, mask_command
from ..system.lines import Lines
from ..trace import TraceOption, Tracer

_QUIET = 0.3  # seconds of silence after which a dead server's pipe counts as empty; a grandchild may hold it open
_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")


def tap(command: Sequence[str], trace: TraceOption) -> int:
    """Run `command` on our stdin, stdout and stderr. Returns its exit code, or minus the signal that ended it."""
    pipe = subprocess.PIPE
    try:
        argv = [shutil.which(command[0]) or command[0], *command[1:]]  # finds npx.cmd on Windows
        child = subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)
    except OSError as error:
        raise ConfigError(f"cannot start {mask_command(command)[0]}: {error.strerror}") from None
    for name in _SIGNALS:
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda number, frame: child.send_signal(number))

    # The process id keeps apart the runs that a host has going at once.
    tracer = Tracer(f"{os.path.basename(command[0])}[{child.pid}]", trace, Secrets.of(command, env=_own_env()))
    tracer.note(f"the host started: {' '.join(mask_command(command))}")
    to_server, from_server, its_stderr = (
        cast("IO[bytes]", p).fileno() for p in (child.stdin, child.stdout, child.stderr)
    )
    _Pump(0, to_server, tracer, lambda line: _message(tracer, "send", line))
    outputs = [
        _Pump(from_server, 1, tracer, lambda line: _message(tracer, "receive", line)),
        _Pump(its_stderr, os.dup(2), tracer, lambda line: tracer.record("stderr", text=line.decode(errors="replace"))),
    ]
    code = child.wait()
    for pump in outputs:
        pump.drain()
    tracer.note(f"the server exited with code {code}" if code >= 0 else f"the server was ended by signal {-code}")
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

    def __init__(self, source: int, sink: int, tracer: Tracer, on_line: Callable[[bytes], None]) -> None:
        super().__init__(name="mcpref-tap", daemon=True)
        self._source, self._sink, self._tracer, self._on_line = source, sink, tracer, on_line
        self._lines = Lines(Limits().message_size)
        self._skipping = False  # through the rest of a line that is too long to keep
        self._turns = 0  # odd while a chunk is being passed on
        self.start()

    def run(self) -> None:
        with suppress(OSError):
            while chunk := self._read():
                self._turns += 1
                self._copy(chunk)  # first, so that a request is on record before its reply can be
                self._write(chunk)
                self._turns += 1
        self._copy(b"\n")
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

    def _copy(self, chunk: bytes) -> None:
        end = chunk.find(b"\n") + 1 or len(chunk)
        for piece in (chunk[:end], chunk[end:]):  # so that a line that is too long costs no other
            try:
                for line in () if self._skipping else self._lines.feed(piece):
                    if line.strip():
                        self._on_line(line.rstrip(b"\r"))
            except ProtocolError:
                self._tracer.note("a line was passed on, but is too long to record")
                self._lines, self._skipping = Lines(Limits().message_size), True
            self._skipping = self._skipping and not piece.endswith(b"\n")


def _message(tracer: Tracer, direction: str, line: bytes) -> None:
    try:
        tracer.record("message", direction=direction, message=json.loads(line))
    except (ValueError, RecursionError):
        side = "host" if direction == "send" else "server"
        tracer.note(f"the {side} wrote a line that is not JSON: {tracer.secrets.excerpt(line)}")
