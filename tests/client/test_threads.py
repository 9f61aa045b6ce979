"""What a client costs in threads, and that it ends cleanly without one, from a signal handler, or when dropped."""

import gc
import itertools
import json
import math
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

import mcpref
from conformance.harness import PATIENCE, assert_ended
from mcpref.system import process
from mcpref.system.child_windows import WindowsChild
from tests.client.conftest import LEGACY
from tests.platforms import WINDOWS
from tests.processes import KILLED, kill


def client_threads():
    return [each for each in threading.enumerate() if each.name.startswith("mcpref-") and "mock" not in each.name[:11]]


def join(threads):
    for thread in threads:
        thread.join(PATIENCE)
    assert not [thread.name for thread in threads if thread.is_alive()]


def test_an_idle_stdio_server_costs_two_threads(serve, events):
    with mcpref.connect(serve().target, on_event=events) as client:
        client.call_tool("echo", {"text": "x" * 1_000_000})
        join([thread for thread in client_threads() if "events" in thread.name])
        assert len(client_threads()) == (5 if WINDOWS else 2)  # Windows needs a thread for each pipe.


def test_a_call_is_seven_frames_deep_at_the_transport(mock):
    depths = []

    def profile(frame, event, _):
        if event == "call" and frame.f_code.co_name == "send" and "transports" in frame.f_code.co_filename:
            callers = itertools.accumulate(itertools.count(), lambda each, _: each.f_back, initial=frame)
            depths.append(next(depth for depth, each in enumerate(callers, 1) if each.f_code.co_name == "call_tool"))

    with mcpref.connect(mock.target) as client:
        client.list_tools()
        sys.setprofile(profile)
        try:
            client.call_tool("count")
        finally:
            sys.setprofile(None)
    assert depths[0] <= 7


def test_infinite_timeouts(mock, events):
    options = {"timeout": math.inf, "startup_timeout": math.inf, "keep_alive": math.inf}
    with mcpref.connect(mock.target, on_event=events, roots=["."], **options) as client:
        client.subscribe("mock://counter")
        assert client.call_tool("count", timeout=math.inf).text == "1"
        assert events.wait_for("mcp.resource_updated")


@pytest.fixture
def spare_threads(monkeypatch):
    """Set `spare_threads[0]` to how many more threads mcpref may start."""
    spare, start = [math.inf], threading.Thread.start

    def scarce(thread):
        if thread.name.startswith("mcpref-") and "mock" not in thread.name[:11]:
            spare[0] -= 1
            if spare[0] < 0:
                raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", scarce)
    return spare


@pytest.mark.parametrize("spare", range(6))
def test_a_thread_that_cannot_start_is_an_error_that_passes(mock, events, spare_threads, spare):
    client = mcpref.Client(mock.target, on_event=events, roots=["."], timeout=2)
    spare_threads[0] = spare
    with suppress(mcpref.Error):
        client.connect().call_tool("ask", {"kind": "roots"})
    spare_threads[0] = math.inf
    with client:
        assert client.call_tool("echo", {"text": "hi"}, timeout=PATIENCE).text == "hi"
        assert events.wait_for("mcp.state", state="online")
    assert_ended(mock.pids)


def test_the_error_names_the_missing_thread(mock, spare_threads):
    spare_threads[0] = 1
    with pytest.raises(mcpref.TransportError, match="a thread could not be started") as failure:
        mcpref.connect(mock.target)
    assert not failure.value.maybe_sent


def test_events_that_had_no_thread_are_delivered_once_there_is_one(serve, events, spare_threads, caplog):
    with mcpref.connect(serve().target, on_event=events) as client:
        client.subscribe("mock://counter")
        join([thread for thread in client_threads() if "events" in thread.name])
        spare_threads[0] = 0
        client.call_tool("count")
        assert "events are held back" in caplog.text
        spare_threads[0] = math.inf
        assert events.wait_for("mcp.resource_updated")


def test_a_question_that_has_no_thread_is_refused(serve, spare_threads):
    with mcpref.connect(serve(revision=LEGACY).target, roots=["."]) as client:
        spare_threads[0] = 0
        with pytest.raises(mcpref.ToolError, match="Too many requests"):
            client.call_tool("ask", {"kind": "roots"})


def test_a_dropped_client_closes_itself(mock):
    client = mcpref.connect(mock.target)
    client.call_tool("count")
    threads = client_threads()
    del client
    gc.collect()
    join(threads)
    assert_ended(mock.pids)


def test_a_dropped_client_keeps_its_listener_informed_but_never_restarts_its_server(serve, events):
    mock = serve()
    mcpref.connect(mock.target, on_event=events)
    gc.collect()
    kill(mock.pids[0])
    assert KILLED in events.wait_for("mcp.state", state="offline").data["error"]
    join(client_threads())
    assert len(mock.pids) == 1


# A signal handler can run between any two lines. This raises the signal at each line that the main thread reaches in a
# function that uses a lock, and at one line of every other function. Each time there is a new client.
INTERRUPTED = """if True:
    import faulthandler, json, os, signal, sys, threading, mcpref
    from contextlib import suppress

    folder, tried = os.path.dirname(mcpref.__file__), set()

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(folder):
            return None
        locks = any(word in name for name in frame.f_code.co_names for word in ("lock", "bell", "starting", "changed"))
        place = frame.f_code, frame.f_lineno if locks else None
        is_plain = any(part in frame.f_code.co_filename for part in ("wire", "masking"))
        if event == "line" and not is_plain and place not in tried and len(tried) == before:
            tried.add(place)
            signal.raise_signal(signal.SIGTERM)
        return trace

    signal.signal(signal.SIGTERM, lambda *_: client.close())
    before = -1
    while len(tried) > before:
        faulthandler.dump_traceback_later(30, exit=True)
        before = len(tried)
        client = mcpref.Client(json.loads(sys.argv[1]), on_event=lambda event: None, validate="none")
        sys.settrace(trace)
        with suppress(mcpref.NotConnected):
            client.connect().call_tool("count")
        client.close()
        sys.settrace(None)
        for thread in set(threading.enumerate()) - {threading.main_thread()}:
            thread.join()
        assert client.state == "offline"
    print(len(tried))
"""


@pytest.mark.long
@pytest.mark.parametrize("transport", ["stdio", "streamable_http"])
def test_close_from_a_signal_handler_wherever_it_interrupts(serve, transport):
    mock = serve(transport=transport, revision=LEGACY)
    command = [sys.executable, "-c", INTERRUPTED, json.dumps(mock.target)]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 30
    assert_ended(mock.pids)


def test_the_threads_that_serve_a_child_on_windows(serve, monkeypatch):
    """They use nothing that only Windows has, so they can be tried anywhere."""
    monkeypatch.setattr(process, "PlatformChild", WindowsChild)
    mock = serve(faults=["exit-mid-call"])
    with mcpref.connect(mock.target) as client:
        with pytest.raises(mcpref.TransportError, match="code 3") as failure:
            client.call_tool("count")
        assert failure.value.maybe_sent and "warp core" in failure.value.stderr
        assert client.call_tool("echo", {"text": "x" * 1_000_000}).text == "x" * 1_000_000
    assert_ended(mock.pids)
