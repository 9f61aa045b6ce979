"""Losing a session while other things are under way."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import mcpref
from mcpref.mock.web import Response
from tests.client.conftest import LEGACY


@pytest.mark.parametrize("status", [400, 401])
def test_calls_that_are_refused_together_are_all_sent_again(serve, status):
    together, lost = threading.Barrier(8), []

    def gate(request):
        session = request.headers.get("mcp-session-id")
        if request.rpc_method == "tools/call" and lost in ([], [session]):
            lost[:] = [session]
            together.wait(20)
        return Response.text(status, "No") if session in lost else None

    mock = serve(transport="streamable_http", revision=LEGACY, oauth=gate)
    with mcpref.connect(mock.target) as client, ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(lambda _: client.call_tool("count").text, range(8))) == list("12345678")


def error_for(request, status, code):
    error = {"code": code, "message": "Nothing like that here"}
    return Response.json(status, {"jsonrpc": "2.0", "id": request.message.get("id"), "error": error})


@pytest.mark.parametrize("status", [400, 404])
@pytest.mark.parametrize("code", [-32600, -32001, -32000, 404])
def test_a_lost_session_may_be_reported_in_a_response_to_the_request(serve, status, code):
    lost = []

    def gate(request):
        session = request.headers.get("mcp-session-id")
        if request.rpc_method == "tools/call" and not lost:
            lost.append(session)
        return error_for(request, status, code) if session in lost and request.rpc_method else None

    mock = serve(transport="streamable_http", revision=LEGACY, oauth=gate)
    with mcpref.connect(mock.target) as client:
        assert client.call_tool("count").text == "1"


@pytest.mark.parametrize("code", [-32602, -32001, -32000, 404])
def test_an_error_with_404_from_a_session_that_lives_may_follow_a_tool_that_ran(serve, code):
    calls = []

    def gate(request):
        if request.rpc_method == "tools/call":
            calls.append(request)
            return error_for(request, 404, code)

    mock = serve(transport="streamable_http", revision=LEGACY, oauth=gate)
    with mcpref.connect(mock.target) as client, pytest.raises(mcpref.RemoteError) as failure:
        client.call_tool("count")
    assert failure.value.maybe_sent and len(calls) == 1


def test_a_400_from_a_session_that_lives_may_follow_a_tool_that_ran(serve):
    calls = []

    def gate(request):
        if request.rpc_method == "tools/call":
            calls.append(request)
            return Response.json(
                400, {"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": "No session"}}
            )

    mock = serve(transport="streamable_http", revision=LEGACY, oauth=gate)
    with mcpref.connect(mock.target) as client, pytest.raises(mcpref.TransportError) as failure:
        client.call_tool("count")
    assert failure.value.maybe_sent and len(calls) == 1


def test_a_subscription_that_hangs_does_not_hold_up_a_new_session(serve):
    subscribes, hanging, expire = [], threading.Event(), []

    def gate(request):
        if request.rpc_method == "tools/call" and expire:
            return Response.text(expire.pop(), "Session not found")
        if request.rpc_method == "resources/subscribe":
            subscribes.append(request)
            if len(subscribes) == 2:
                return Response.text(429, "Not now")
            if len(subscribes) == 3:
                hanging.set()
                request.gone.wait()

    mock = serve(transport="streamable_http", revision=LEGACY, oauth=gate)
    with mcpref.connect(mock.target, timeout=600) as client:
        client.subscribe("mock://counter")
        for count in "12":
            expire.append(404)
            assert client.call_tool("count", timeout=20).text == count
            assert hanging.wait(20)


DEAF_AND_STUBBORN = """if True:
    import json, os, signal, sys, time
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    request = json.loads(sys.stdin.readline())
    os.close(0)
    result = {"resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": {}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
    time.sleep(600)
"""


def test_a_child_that_closes_its_stdin_is_lost_even_if_it_survives_sigterm():
    command = [sys.executable, "-c", DEAF_AND_STUBBORN]
    # Without the version, a child that is slow to start would be sent `initialize` as well.
    with mcpref.connect(command, protocol_version="2026-07-28", reconnect=False) as client:
        with pytest.raises(mcpref.TransportError, match="closed its stdin") as failure:
            client.request("anything", timeout=60)
        assert not failure.value.maybe_sent
