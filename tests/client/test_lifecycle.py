import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import mcpref
from tests.platforms import needs_signals
from tests.processes import KILLED, exists, kill, signal_main_thread


def test_use_before_connecting_and_after_closing(mock):
    client = mcpref.Client(mock.target)
    assert client.state == "offline" and not mock.received
    for use in (client.list_tools, lambda: client.server):
        with pytest.raises(mcpref.NotConnected, match=r"call connect\(\) first"):
            use()
    assert client.connect().connect().state == "online"
    assert len(mock.pids or [None]) == 1
    client.close()
    client.close()
    for use in (client.ping, client.connect, lambda: client.call_tool("echo"), lambda: client.unsubscribe("a:b")):
        with pytest.raises(mcpref.NotConnected, match="closed"):
            use()
    assert (client.state, client.server.name) == ("offline", "mock")


def test_closing_leaves_no_thread_behind_at_once(mock, events):
    with mcpref.connect(mock.target, on_event=events, roots=["."]) as client:
        client.subscribe("mock://counter")
        client.call_tool("ask", {"kind": "roots"})
    assert [t.name for t in threading.enumerate() if t.name.startswith("mcpref-") and "mock" not in t.name[:11]] == []


def test_threads_share_a_client_from_its_first_connect(mock):
    client = mcpref.Client(mock.target)
    texts = [str(number) for number in range(100)]
    with ThreadPoolExecutor(10) as pool:
        answers = list(pool.map(lambda text: client.connect().call_tool("echo", {"text": text}).text, texts))
    client.close()
    assert answers == texts
    assert len(mock.pids or [None]) == 1


def test_closing_ends_a_call_under_way(mock):
    with mcpref.connect(mock.target) as client, ThreadPoolExecutor(1) as pool:
        call = pool.submit(client.call_tool, "wait")
        mock.wait_for("tools/call")
        client.close()
        assert isinstance(call.exception(20), mcpref.NotConnected)


def test_closing_ends_a_connect_under_way():
    sent = threading.Event()
    client = mcpref.Client([sys.executable, "-c", "import sys; sys.stdin.read()"], trace=lambda record: sent.set())
    with ThreadPoolExecutor(1) as pool:
        connecting = pool.submit(client.connect)
        assert sent.wait(20)
        client.close()
        assert isinstance(connecting.exception(20), mcpref.NotConnected)


def test_ctrl_c_cancels_the_call_and_keeps_the_client(mock):
    with mcpref.connect(mock.target) as client:
        with pytest.raises(KeyboardInterrupt):
            client.call_tool("wait", on_progress=lambda progress: signal.raise_signal(signal.SIGINT))
        mock.wait_for("tools/call", kind="cancelled")
        assert client.call_tool("echo", {"text": "on"}).text == "on"


def test_a_callback_may_raise_call_the_client_and_close_it(mock, caplog):
    answers, closed = [], threading.Event()

    def on_event(event):
        if event.kind == "mcp.state":
            raise RuntimeError("a faulty listener")
        answers.append(client.read_resource(event.data["uri"]).text)
        client.close()
        closed.set()

    client = mcpref.connect(mock.target, on_event=on_event)
    client.subscribe("mock://counter")
    with suppress(mcpref.NotConnected):  # the update may come before the result
        client.call_tool("count")
    assert closed.wait(20)
    assert answers == ["1"] and "a faulty listener" in caplog.text


def test_a_failed_connect_can_be_tried_again(serve):
    mock = serve(transport="streamable_http")
    mock.stop()
    client = mcpref.Client(mock.target, name="docs")
    with pytest.raises(
        mcpref.TransportError, match=r"^mcp\[docs\]: connect: as streamable_http: .*refused; as sse: "
    ) as caught:
        client.connect()
    again = pickle.loads(pickle.dumps(caught.value))
    assert (str(again), again.maybe_sent) == (str(caught.value), False)
    mock.start()
    with client:
        assert client.ping() > 0


def test_keep_trying_joins_a_server_that_comes_up(serve, events):
    mock = serve(transport="streamable_http")
    mock.stop()
    client = mcpref.Client(mock.target, on_event=events)
    with pytest.raises(mcpref.TransportError):
        client.connect(keep_trying=True)
    assert "refused" in events.wait_for("mcp.state", state="offline").data["error"]
    mock.start()
    events.wait_for("mcp.state", state="online")
    client.close()


def knock_over(mock):
    if mock.pids:
        kill(mock.pids[-1])
    else:
        mock.stop()
        mock.start()


def test_subscriptions_and_the_log_level_outlive_the_server(mock, events):
    with mcpref.connect(mock.target, on_event=events) as client:
        client.subscribe("mock://counter", meta={"tenant": "acme"})
        client.set_log_level("emergency")
        events.wait_for("mcp.state", state="online")
        knock_over(mock)
        # Modern HTTP has no session to lose: only its subscriptions are opened again.
        stateless = (client.transport, client.protocol_version) == ("streamable_http", "2026-07-28")
        while (event := events.get(timeout=20)).data.get("state") != "online":
            if stateless and event.kind == "mcp.list_changed":
                mock.wait_for("notifications/subscriptions/acknowledged", kind="sent", count=4)  # both, in both lives
                break
        client.call_tool("log")
        assert events.wait_for("mcp.log").data["level"] == "emergency"
        client.call_tool("count")
        events.wait_for("mcp.resource_updated", uri="mock://counter")
    assert sum(m.get("params", {}).get("_meta", {}).get("tenant") == "acme" for m in mock.received) == 2


def test_without_reconnect_a_lost_server_stays_lost(serve, events):
    mock = serve()
    with mcpref.connect(mock.target, reconnect=False, on_event=events) as client:
        knock_over(mock)
        events.wait_for("mcp.state", state="offline")
        with pytest.raises(mcpref.NotConnected, match=KILLED):
            client.ping()
    assert len(mock.pids) == 1


def test_a_slow_callback_loses_logs_but_not_changes(serve, events, caplog):
    release = threading.Event()

    def slow(event):
        release.wait(20)
        events(event)

    with mcpref.connect(serve().target, on_event=slow, limits=mcpref.Limits(queued_events=2)) as client:
        client.set_log_level("debug")
        client.call_tool("log")
        client.call_tool("toggle")
        client.ping()
        release.set()
    kinds = [event.kind for event in events.queue]
    assert kinds.count("mcp.log") <= 2 and "mcp.list_changed" in kinds
    assert caplog.text.count("Limits.queued_events") == 1


def test_ctrl_c_ends_a_wait_for_a_silent_server(serve):
    mock = serve(transport="streamable_http")
    with mcpref.connect(mock.target) as client, ThreadPoolExecutor(1) as pool, pytest.raises(KeyboardInterrupt):
        pool.submit(lambda: mock.wait_for("tools/call") and signal_main_thread(signal.SIGINT))
        client.call_tool("wait", timeout=600)
    assert mock.wait_for("tools/call", kind="cancelled")


@needs_signals
def test_ctrl_c_while_closing_still_ends_the_child(serve):
    def interrupt(*_):
        raise KeyboardInterrupt

    mock = serve(faults=["ignores-eof"])
    client = mcpref.connect(mock.target)
    earlier = signal.signal(signal.SIGVTALRM, interrupt)
    timer = threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGVTALRM])
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            client.close()
    finally:
        timer.join()
        signal.signal(signal.SIGVTALRM, earlier)
    assert not exists(mock.pids[0])
