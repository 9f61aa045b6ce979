"""The subcommands that wait without end still end on a signal that the system gives to another thread."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from mcpref.mock import MockServer
from tests.mock.raw import modern
from tests.platforms import needs_signals

ENV = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
MCPREF = [sys.executable, "-m", "mcpref"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets the sender of a signal pick the thread")
@pytest.mark.parametrize(
    "command, code",
    [
        pytest.param([*MockServer().target, "--transport", "http"], 0, id="the mock's folder"),
        pytest.param([*MCPREF, "mock", "--transport", "http"], 0, id="mock over HTTP"),
        pytest.param([*MCPREF, "mock"], 128 + signal.SIGTERM, id="mock over stdio"),
        pytest.param([*MCPREF, "tap", "demo", "--record", "tap.jsonl"], 0, id="tap URL"),
        pytest.param([*MCPREF, "tap", "--record", "tap.jsonl", "--", "cat"], -signal.SIGTERM, id="tap COMMAND"),
    ],
)
def test_a_signal_that_another_thread_takes(command, code):
    call = modern("tools/call", name="wait")  # Over stdio, it takes a thread and reports progress at once.
    call["params"]["_meta"]["progressToken"] = 1
    with subprocess.Popen(command, env=ENV, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            print(json.dumps(call), file=process.stdin, flush=True)
            assert process.stdout.readline()
            threads = Path(f"/proc/{process.pid}/task")
            time.sleep(0.2)  # Nothing announces that the main thread has reached its wait. Sooner, it is no test.
            other = max(int(each.name) for each in threads.iterdir() if each.name != str(process.pid))
            os.kill(other, signal.SIGTERM)  # It is for the whole process, and this thread is offered it first.
            assert process.wait(20) == code
        finally:
            process.kill()


# The garbage collector may run a finalizer at any moment. Here SIGUSR1 makes one run, and SIGTERM comes meanwhile.
IN_A_FINALIZER = """
import os, signal, sys, time
from mcpref.cli import main

class Garbage:
    def __del__(self):
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(30)

signal.signal(signal.SIGUSR1, lambda number, frame: Garbage())
sys.exit(main())
"""


@needs_signals
def test_sigterm_that_lands_in_a_finalizer():
    with MockServer() as mock:
        command = [sys.executable, "-c", IN_A_FINALIZER, "call", "wait", "--", *mock.target]
        with subprocess.Popen(command, env=ENV, stderr=subprocess.PIPE, text=True) as process:
            try:
                mock.wait_for("tools/call", timeout=30)
                process.send_signal(signal.SIGUSR1)
                assert (process.wait(20), process.stderr.read()) == (143, "")
            finally:
                process.kill()
        assert mock.wait_for("notifications/cancelled")
