"""Processes that append to one file lose nothing, although on Windows an append is a seek and then a write."""

import subprocess
import sys
from contextlib import ExitStack

from mcpref.mock import MockServer
from mcpref.recording.format import read
from tests.platforms import windows_only

pytestmark = windows_only

RECORD = """if True:
    import sys
    from mcpref.recording.format import Recorder
    recorder = Recorder(sys.argv[1], append=True)
    print(flush=True)
    for line in sys.stdin:
        recorder({"kind": "note", "time": 0, "server": "s", "text": line})
"""
PING = b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n'


def feed_three(command, first, lines):
    """Once each of three processes has answered `first`, give them `lines` at the same time."""
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        processes = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(3)]
        for process in processes:
            process.stdin.write(first)
            assert process.stdout.readline()
        for process in processes:
            process.stdin.write(lines)
        for process in processes:
            process.communicate(timeout=60)


def test_a_recording(tmp_path):
    feed_three([sys.executable, "-c", RECORD, tmp_path / "shared"], b"", b"x\n" * 500)
    assert len(read(str(tmp_path / "shared"))) == 1500


def test_what_a_stdio_mock_has_received():
    with MockServer() as mock:
        feed_three(mock.target, PING, b'{"jsonrpc": "2.0", "method": "x"}\n' * 100)
        assert len(mock.received) == 303
