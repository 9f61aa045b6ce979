"""The command line on a real pseudo-terminal."""

import os
import select
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.platforms import WINDOWS

if not WINDOWS:
    import fcntl
    import termios

ROOT = str(Path(__file__).parents[2])
# Taking the terminal as the controlling one is what makes a typed Ctrl-C a signal.
START = """
import fcntl, signal, sys, termios
fcntl.ioctl(2, termios.TIOCSCTTY, 0)
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The tests may be running under nohup.
from mcpref.cli import main
sys.exit(main())
"""


class Terminal:
    """`screen` is all that has been printed or echoed so far, escape sequences included."""

    def __init__(self, *words, env=None, columns=100, **streams):
        if WINDOWS:
            pytest.skip("Windows has no pty")
        self._ours, theirs = os.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 40, columns, 0, 0))
        self.process = subprocess.Popen(
            [sys.executable, "-c", START, *map(str, words)],
            **{"stdin": theirs, "stdout": theirs, "stderr": theirs, **streams},
            env={**os.environ, "TERM": "xterm", "PYTHONPATH": ROOT, "PYTHONIOENCODING": "utf-8", **(env or {})},
            start_new_session=True,
        )
        os.close(theirs)
        self._bytes, self._seen = b"", 0

    @property
    def screen(self):
        return self._bytes.decode("utf-8", "replace").replace("\r\n", "\n")

    def expect(self, text):
        """Wait for text after that which was last expected."""
        end = time.monotonic() + 30
        while (found := self.screen.find(text, self._seen)) < 0:
            assert self._read(end), f"{text!r} never came:\n{self.screen}"
        self._seen = found + len(text)

    def type(self, text):
        os.write(self._ours, text.encode())

    def signal_together(self, *numbers):
        """Signals that wait for a stopped process all arrive as it continues."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        for number in (*numbers, signal.SIGCONT):
            self.process.send_signal(number)

    def wait(self):
        """The exit code."""
        end = time.monotonic() + 30
        while self._read(end):
            pass
        return self.process.wait(5)

    def _read(self, end):
        if not select.select([self._ours], [], [], max(0, end - time.monotonic()))[0]:
            return False
        try:
            data = os.read(self._ours, 65536)
        except OSError:  # how Linux says that the other side has closed
            return False
        self._bytes += data
        return bool(data)

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.process.terminate()
        os.close(self._ours)
        self.process.wait(30)
