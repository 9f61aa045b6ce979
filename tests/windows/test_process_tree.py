"""A server's whole tree of processes ends with it, and with its host."""

import ctypes
import subprocess
import sys

import pytest

from mcpref.system import windows_job
from tests.platforms import windows_only
from tests.windows.kit import ROOT, TAP, batch_file, connect, ending, facts, pids_behind

pytestmark = windows_only

TREE = {"TREE": "1"}
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": ROOT}
HOST = """
import sys, mcpref
client = mcpref.connect(sys.argv[1:], protocol_version="2025-11-25", env={"TREE": "1"})
print(*client.request("x/facts")["pids"], flush=True)
sys.stdin.read()
"""
CTRL_C = """
import ctypes, os, signal, time, mcpref, mcpref.mock
ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)  # Whoever started the tests may be ignoring Ctrl-C.
with mcpref.connect(mcpref.mock.MockServer().target, reconnect=False) as client:
    print(client.call_tool("count").text)
    try:
        os.kill(0, signal.CTRL_C_EVENT)
        time.sleep(30)
    except KeyboardInterrupt:
        print(client.call_tool("count").text)
"""


@pytest.mark.parametrize("wrapper", [[], ["cmd", "/c"], TAP], ids=["batch", "cmd", "nested-jobs"])
def test_close_ends_the_tree(tmp_path, wrapper):
    with connect([*wrapper, batch_file(tmp_path)], env=TREE, cwd=str(ROOT)) as client:
        pids = client.request("x/facts")["pids"]
        with ending(pids):
            client.close()


def test_a_server_that_exits_takes_its_children_along_and_no_others(tmp_path):
    server = batch_file(tmp_path)
    with connect([server], env=TREE, reconnect=False) as client, connect([server]) as other:
        others = other.request("x/facts")["pids"]
        with ending(client.request("x/facts")["pids"], within=20):
            client.request("x/exit")
        assert other.request("x/facts")["pids"] == others


def test_a_killed_host_takes_the_tree_along(tmp_path):
    with subprocess.Popen([sys.executable, "-c", HOST, batch_file(tmp_path)], **PIPES) as host:
        pids = map(int, host.stdout.readline().split())
        with ending(pids, within=20):
            host.kill()


def test_a_killed_tap_takes_the_tree_along(tmp_path):
    command = [*TAP, batch_file(tmp_path, first="set TREE=1")]
    with subprocess.Popen(command, **PIPES) as tap, ending(pids_behind(tap), within=20):
        tap.kill()


def test_without_a_job_the_server_runs_and_a_warning_says_so(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(windows_job._kernel32, "AssignProcessToJobObject", lambda job, process: 0)
    assert facts([batch_file(tmp_path), "a"])["args"] == ["a"]
    assert "no Job Object" in caplog.text


def test_the_handles_are_closed(tmp_path, monkeypatch):
    kernel32, opened, closed = windows_job._kernel32, [], []

    def noting(function):
        return lambda *arguments: opened.append(function(*arguments)) or opened[-1]

    for name in ("OpenProcess", "CreateJobObjectW"):
        monkeypatch.setattr(kernel32, name, noting(getattr(kernel32, name)))
    close = ctypes.WinDLL("kernel32").CloseHandle
    monkeypatch.setattr(kernel32, "CloseHandle", lambda handle: close(handle) and closed.append(handle.value))
    facts([batch_file(tmp_path)])
    assert len(opened) == 2 and sorted(closed) == sorted(opened)


def test_the_tap_exits_with_the_code_of_a_crash():
    crash = "import ctypes; ctypes.windll.kernel32.ExitProcess(0xC0000005)"
    assert subprocess.run([*TAP, sys.executable, "-c", crash], **PIPES).returncode == 0xC0000005


def test_ctrl_c_reaches_the_host_and_not_its_server():
    """Ctrl-C goes to every process of a console, so the host sends itself one in a console of its own."""
    done = subprocess.run([sys.executable, "-c", CTRL_C], creationflags=subprocess.CREATE_NO_WINDOW, **PIPES)
    assert done.stdout.split() == [b"1", b"2"]
