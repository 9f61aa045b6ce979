"""`watch` waits without a timeout, and on Windows Ctrl-C does not end such a wait by itself."""

import signal
import threading

from mcpref import cli
from mcpref.cli import output
from tests.platforms import windows_only


@windows_only
def test_ctrl_c_ends_a_watch(monkeypatch):
    press = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    monkeypatch.setattr(output, "note", lambda text="", *rest: str(text).startswith("Watching") and press.start())
    assert cli.main(["watch", "demo", "mock://counter"]) == 130
