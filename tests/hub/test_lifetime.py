"""How a hub ends: closed from a signal handler, or dropped. And how it gets by without threads."""

import gc
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import mcpref
from mcpref import Hub
from mcpref.mock import Tool
from mcpref.mock.web import Response
from tests.hub.support import Events, config, names
from tests.processes import exists, kill

# A signal handler can run between any two lines. This raises the signal at each line of the hub that the main thread
# reaches, one after the other. Each line gets a new hub.
INTERRUPTED = """if True:
    import faulthandler, os, signal, sys, mcpref.hub
    from contextlib import suppress

    config = mcpref.ServerConfig("s", url=sys.argv[1], oauth=False)
    action = compile(sys.argv[2], "action", "exec")
    folder, tried = os.path.dirname(mcpref.hub.__file__), set()

    def close(*_):
        hub.close()
        states.extend(view.state for view in hub.registry.list_servers().servers)

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(folder):
            return None
        # A function's lines are alike unless it takes a lock, so of the other functions one line will do.
        locks = any("lock" in name for name in frame.f_code.co_names)
        place = frame.f_code, frame.f_lineno if locks else None
        if event == "line" and place not in tried and len(tried) == before:
            tried.add(place)
            signal.raise_signal(signal.SIGTERM)
        return trace

    signal.signal(signal.SIGTERM, close)
    before = -1
    while len(tried) > before:
        faulthandler.dump_traceback_later(15, exit=True)
        before, states = len(tried), []
        with mcpref.Hub([config], on_event=lambda event: None) as hub:
            sys.settrace(trace)
            with suppress(mcpref.NotConnected):
                exec(action)
            sys.settrace(None)
        assert set(states) <= {"offline"}, states
    print(len(tried))
"""


@pytest.mark.long
@pytest.mark.parametrize(
    "action",
    [
        "hub.call('s_t'); list(hub.tools()); hub.dropped",
        "hub.attach(config)",
        "hub.detach('s')",
        "hub.registry.list_servers(); hub.registry.health('s'); hub.registry.set_raw_html_trust('s', True)",
        "hub.events.subscribe(len); hub.events.unsubscribe(len)",
        "hub.close()",
    ],
)
def test_close_from_a_signal_handler_wherever_it_interrupts(serve, action):
    mock = serve(tools=[Tool("t")])
    command = [sys.executable, "-c", INTERRUPTED, mock.target, action]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 5


def eventually(condition):
    """For what no event announces, because a listener would change the outcome."""
    end = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


@pytest.mark.parametrize(
    "keep",
    [
        lambda hub: hub,
        lambda hub: hub.tools(),
        lambda hub: hub.tools().get("s_count"),
        lambda hub: hub.registry,
        lambda hub: hub.events,
    ],
    ids=["hub", "view", "descriptor", "registry", "events"],
)
def test_a_dropped_hub_closes_once_nothing_can_use_it(serve, keep):
    mock = serve(transport="stdio")
    kept = keep(Hub([config("s", mock)]).start())
    gc.collect()
    kill(mock.pids[0])
    eventually(lambda: len(mock.pids) == 2)
    gc.disable()  # It must not have to wait for the collector of cycles, which an idle program never runs.
    try:
        del kept
        eventually(lambda: not any(map(exists, mock.pids)))
    finally:
        gc.enable()
    assert len(mock.pids) == 2


def test_a_listener_keeps_a_dropped_hub_open(serve):
    program = """if True:
        import gc, os, queue, mcpref, mcpref.mock
        with mcpref.mock.MockServer() as mock:
            events = queue.Queue()
            mcpref.Hub([mcpref.ServerConfig("s", command=mock.target)], on_event=events.put).start()
            gc.collect()
            os.kill(mock.pids[0], 9)
            for state in ("online", "reconnecting", "online"):
                while events.get(timeout=30).data.get("state") != state:
                    pass
            print(len(mock.pids))
    """
    # Nothing can close that hub any more, so it needs a process of its own.
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert done.stdout == "2\n", done.stderr


def test_a_dropped_hub_closes_once_its_last_listener_has_left(serve):
    mock, events = serve(transport="stdio"), Events()
    Hub([config("s", mock)], on_event=events).start().events.unsubscribe(events)
    eventually(lambda: not any(map(exists, mock.pids)))
    assert len(mock.pids) == 1


@contextmanager
def no_thread_for(purpose):
    """Threads whose name holds `purpose` cannot start. Yields an event that is set when one has been refused."""
    start, refused = threading.Thread.start, threading.Event()

    def scarce(thread):
        if purpose in thread.name:
            refused.set()
            raise RuntimeError("can't start new thread")
        start(thread)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threading.Thread, "start", scarce)
        yield refused


def test_a_change_reaches_the_catalog_without_a_thread_to_refresh_on(serve, start):
    mock = serve(tools=[])
    hub = start(mock)
    events = Events(hub)
    with no_thread_for("refresh") as refused:
        for name in ("a", "b"):
            mock.set_tools([Tool(name)])
            events.next("mcp.catalog_changed", added=[f"s_{name}"])
        assert refused.is_set()
    mock.set_tools([Tool("c")])
    events.next("mcp.catalog_changed", added=["s_c"])


def test_a_refresh_that_had_no_thread_happens_at_the_next_use(serve, start):
    broken = True

    def gate(request):
        if broken and (request.message or {}).get("method") == "tools/list":
            return Response.text(413, "the index is too large")

    with no_thread_for("refresh") as refused:
        hub = start(serve(oauth=gate, tools=[Tool("t")]))
        events = Events(hub)
        assert refused.is_set() and hub.registry.get_server("s").state == "error"
    broken = False
    hub.tools()
    events.state("online")
    assert names(hub.tools()) == ["s_t"]


def test_a_hub_starts_and_closes_without_threads_of_its_own(serve):
    mock = serve(transport="stdio")
    with no_thread_for("at-once") as refused, Hub([config("a", mock), config("b", mock)]) as hub:
        assert [hub.call(name).text for name in ("a_count", "b_count")] == ["1", "1"]
    assert refused.is_set() and not any(map(exists, mock.pids))
    with pytest.raises(mcpref.NotConnected):
        hub.tools()


def test_a_dropped_hub_that_had_no_thread_closes_when_its_server_is_next_heard_from(serve):
    mock = serve(transport="stdio")
    with no_thread_for("close-dropped") as refused:
        Hub([config("s", mock)]).start()
        assert refused.wait(30)
    kill(mock.pids[0])
    eventually(lambda: not [thread for thread in threading.enumerate() if thread.name.endswith("-s")])
    assert not any(map(exists, mock.pids))
