"""A server behind a batch file, which tells how it was started, and handles that show when a process has ended."""

import ctypes
import json
import sys
from contextlib import contextmanager
from pathlib import Path

import mcpref

ROOT = Path(__file__).parents[2]
TAP = [sys.executable, "-m", "mcpref", "tap", "--trace", "--"]

# With TREE set, it starts a child before anything else, and lives on when stdin ends.
SERVER = """
import json, os, subprocess, sys, time
facts = {"args": sys.argv[1:], "env": dict(os.environ), "pids": [os.getpid()]}
if "TREE" in os.environ:
    sleeper = [sys.executable, "-I", "-S", "-c", "import time; time.sleep(100)"]
    facts["pids"].append(subprocess.Popen(sleeper, creationflags=subprocess.DETACHED_PROCESS).pid)
for message in map(json.loads, sys.stdin):
    result = {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": {"name": "s", "version": "1"}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": {**result, **facts}}), flush=True)
    if message["method"] == "x/exit":
        sys.exit(3)
if "TREE" in os.environ:
    time.sleep(100)
"""


def batch_file(folder, name="server.cmd", first="", call=""):
    """It passes its arguments on with `%*`, as npx.cmd does."""
    folder.mkdir(exist_ok=True)
    (folder / "server.py").write_text(SERVER)
    (folder / name).write_text(f'@echo off\n{first}\n{call}"{sys.executable}" -I -S "%~dp0server.py" %*\n')
    return str(folder / name)


def connect(command, **options):
    return mcpref.connect(command, protocol_version="2025-11-25", **options)


def facts(command, **options):
    with connect(command, **options) as client:
        return client.request("x/facts")


def pids_behind(process):
    """Of the server that this process passes its stdin on to."""
    process.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "x/facts"}\n')
    process.stdin.flush()
    return json.loads(process.stdout.readline())["result"]["pids"]


@contextmanager
def ending(pids, within=0):
    """Asserts that the processes run as the block begins, and end `within` so many seconds after it."""
    kernel32, synchronize_and_terminate, still_running = ctypes.WinDLL("kernel32"), 0x100001, 258
    handles = [kernel32.OpenProcess(synchronize_and_terminate, False, pid) for pid in pids]
    try:
        assert {kernel32.WaitForSingleObject(handle, 0) for handle in handles} == {still_running}
        yield
        assert {kernel32.WaitForSingleObject(handle, within * 1000) for handle in handles} == {0}
    finally:
        for handle in handles:
            kernel32.TerminateProcess(handle, 1)
            kernel32.CloseHandle(handle)
