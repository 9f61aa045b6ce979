"""Servers that are lost come back, and those that will not end are ended."""

import ast
import json
import re
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests

import mcpref
from conformance.harness import (
    MODERN,
    PATIENCE,
    TESTED,
    Events,
    Way,
    assert_ended,
    connected,
    echo,
    is_running,
    serving,
    under,
)
from mcpref.mock import FAULTS
from tests.platforms import needs_fork
from tests.processes import kill

NEWEST = [
    Way("stdio", MODERN),
    Way("stdio", "2025-11-25"),
    Way("streamable_http", MODERN),
    Way("streamable_http", "2025-11-25"),
    Way("sse", "2025-11-25"),
]


def assert_restored(client, events):
    client.call_tool("count")
    assert events.next("mcp.resource_updated").data["uri"] == "mock://counter"
    client.call_tool("log")
    assert events.next("mcp.log").data["level"] == "emergency"


@pytest.mark.parametrize("way", NEWEST, ids=str)
def test_a_lost_server_comes_back_with_subscriptions_and_log_level(way):
    with connected(way, on_event=(events := Events()), keep_alive=0.2) as (client, mock):
        client.subscribe("mock://counter")
        client.set_log_level("emergency")
        if way.transport == "stdio":
            kill(mock.pids[0])
        else:
            mock.stop()
        events.next("mcp.state", state="reconnecting")
        mock.start()
        events.next("mcp.state", state="online")
        assert_restored(client, events)


@under("goes-deaf", both_eras=True)
def test_keep_alive_notices_a_deaf_server(fault, way):
    with connected(way, fault, on_event=(events := Events()), keep_alive=0.1) as (client, mock):
        echo(client)
        assert "ping" in events.next("mcp.state", state="reconnecting").data["error"]
        assert echo(client) == "hi"
        assert_ended(mock.pids[:1])


@under("freezes")
def test_keep_alive_notices_a_frozen_server_though_calls_overlap(fault, way):
    def keep_calling(delay):
        stop.wait(delay)
        while not stop.is_set():
            with suppress(mcpref.Error):
                echo(client, timeout=3)

    stop = threading.Event()
    with connected(way, fault, on_event=(events := Events()), keep_alive=0.1) as (client, _):
        callers = [threading.Thread(target=keep_calling, args=[delay]) for delay in (0, 1, 2)]
        for caller in callers:
            caller.start()
        try:
            assert "ping" in events.next("mcp.state", state="reconnecting").data["error"]
        finally:
            stop.set()
            for caller in callers:
                caller.join()


@under("refuses-to-resubscribe", both_eras=True)
def test_a_subscription_that_could_not_be_restored_is_tried_again(fault, way):
    with connected(way, fault, on_event=(events := Events())) as (client, mock):
        client.subscribe("mock://counter")
        client.set_log_level("emergency")
        kill(mock.pids[0])
        if way.revision == MODERN:
            mock.wait_for("notifications/subscriptions/acknowledged", kind="sent", count=4)  # two are for the lists
        else:
            mock.wait_for("resources/subscribe", count=3)
        assert_restored(client, events)


@under("exit-after-call", both_eras=True)
def test_a_server_that_left_between_calls_is_started_again(fault, way):
    with connected(way, fault, on_event=(events := Events())) as (client, mock):
        client.subscribe("mock://counter")
        client.set_log_level("emergency")
        assert echo(client) == "hi"
        events.next("mcp.state", state="reconnecting")
        assert_restored(client, events)
    assert len(mock.pids) == 2


@under("lost-session-500", "lost-session-200")
def test_a_lost_session_that_may_have_run_the_call_fails_only_that_call(fault, way):
    with connected(way, fault) as (client, mock):
        with pytest.raises((mcpref.TransportError, mcpref.RemoteError)) as failure:
            client.call_tool("count")
        assert failure.value.maybe_sent
        assert client.call_tool("count").text == "1"
    assert [request.rpc_method for request in mock.requests].count("tools/call") == 2


@under("lost-session-400", "lost-session-401", "lost-session-500", "lost-session-200")
def test_keep_alive_notices_a_lost_session(fault, way):
    with connected(way, fault, on_event=(events := Events()), keep_alive=0.1) as (client, mock):
        # Someone else's call in our session loses it, so that only the pings can notice.
        ping = mock.wait_for("POST", kind="http", count=4)
        call = {"jsonrpc": "2.0", "id": "x", "method": "tools/call"}
        requests.post(mock.target, json=call, headers={"Mcp-Session-Id": ping.headers["mcp-session-id"]}, timeout=10)
        events.next("mcp.state", state="reconnecting")
        events.next("mcp.state", state="online")
        assert client.call_tool("count").text == "1"


@pytest.mark.parametrize("before, after", [("2025-11-25", MODERN), (MODERN, "2025-11-25"), (MODERN, "2025-03-26")])
@pytest.mark.parametrize("has_sessions", [True, False])
def test_a_server_that_is_redeployed_in_another_era_is_negotiated_with_again(before, after, has_sessions):
    def deploy(revision, port=0):
        faults = [] if has_sessions or revision == MODERN else ["sessionless"]
        return serving(Way("streamable_http", revision), *faults, port=port)

    with deploy(before) as old, mcpref.connect(old.target, timeout=PATIENCE) as client:
        assert echo(client) == "hi"
        old.stop()
        with deploy(after, urlsplit(old.target).port):
            with suppress(mcpref.Error):  # A refusal that proves nothing fails the one call that got it.
                client.call_tool("count")
            assert echo(client) == "hi"
            assert client.protocol_version == after
            assert client.read_resource("mock://counter").text in ("0", "1"), "the call ran twice"


@under("subscription-ends")
def test_a_subscription_that_the_server_ended_is_opened_again(fault, way):
    with connected(way, fault, on_event=(events := Events())) as (client, mock):
        client.subscribe("mock://counter")
        client.set_log_level("emergency")
        mock.wait_for("notifications/subscriptions/acknowledged", kind="sent", count=3)  # one is for the lists
        assert_restored(client, events)


@under("exit-mid-call")
def test_a_callback_may_call_the_client_even_about_its_loss(fault, way):
    answers = Events()

    def on_event(event):
        if event.data.get("state") == "reconnecting":
            answers(mcpref.Event(echo(client, "from the callback"), "", 0, {}))

    with connected(way, fault, on_event=on_event) as (client, _):
        with pytest.raises(mcpref.TransportError) as failure:
            echo(client)
        assert failure.value.maybe_sent
        assert answers.next("from the callback")


@under("ignores-eof", "ignores-eof-and-sigterm", "leaves-grandchild")
def test_closing_ends_the_whole_process_group(fault, way):
    with serving(way, fault) as mock:
        with mcpref.connect(mock.target):
            assert list(map(is_running, mock.pids)) == [True] * (2 if fault == "leaves-grandchild" else 1)
        assert_ended(mock.pids)


def run_script(code, mock):
    script = f"import json, os, sys, mcpref\nclient = mcpref.connect(json.loads(sys.argv[1]))\n{code}"
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", script, json.dumps(mock.target)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=2 * PATIENCE)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@under("ignores-eof-and-sigterm")
def test_so_does_leaving_the_interpreter(fault, way):
    with serving(way, fault, "leaves-grandchild") as mock:
        run_script("client.ping()", mock)
        assert len(mock.pids) == 2
        assert_ended(mock.pids)


FORK = """
client.call_tool("count")
if os.fork() == 0:
    try:
        client.ping()
    except mcpref.NotConnected as error:
        print("fork" in str(error))
    client.close()
    sys.exit()
os.wait()
print(client.call_tool("count").text)
"""


@pytest.mark.parametrize("way", [NEWEST[0], NEWEST[3]], ids=str)
@needs_fork
def test_a_forked_child_gets_an_error_and_harms_nothing(way):
    with serving(way) as mock:
        assert run_script(FORK, mock) == "True\n2\n"
    assert [message.get("method") for message in mock.received].count("initialize") <= 1


def test_every_fault_has_a_test_and_a_place_in_the_docs():
    from conformance import test_faults_fail, test_faults_limits, test_faults_open, test_faults_work, test_slow_start  # noqa: F401

    # In a process of its own, because the checker's faults join the same table once they are imported.
    code = "import mcpref.mock.faults, mcpref.mock.hooks as hooks; print(*hooks._entries)"
    assert set(subprocess.check_output([sys.executable, "-c", code], text=True).split()) == TESTED
    page = (Path(__file__).parents[1] / "docs" / "faults.md").read_text(encoding="utf-8")
    assert TESTED - set(re.findall(r"`([a-z0-9-]+)`", page)) == set()


def test_every_quirk_names_the_faults_that_prove_it():
    for path in (Path(mcpref.__file__).parent / "wire" / "quirks").glob("[a-z]*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
                named = re.findall(r"`(.*?)`", ast.get_docstring(node).partition("Faults:")[2])
                assert named and set(named) <= set(FAULTS), f"{path.name}: {node.name}"
