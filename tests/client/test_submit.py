"""Calls in the background, and cancelling them."""

import asyncio
import concurrent.futures
import threading

import pytest

import mcpref
from mcpref.mock import Tool
from tests.client.conftest import LEGACY, MODERN


def test_a_future_has_the_result_or_the_error(mock):
    with mcpref.connect(mock.target) as client:
        futures = [client.submit("add", {"a": 2, "b": 3}), client.submit("fail"), client.submit("add", {"a": "x"})]
        assert futures[0].result(20).structured == {"sum": 5}
        assert [type(each.exception(20)) for each in futures[1:]] == [mcpref.ToolError, mcpref.InvalidArguments]
        assert client.submit("fail", raise_on_error=False).result(20).is_error
        assert not futures[0].cancel() and not futures[0].running()


def test_cancel_tells_the_server_and_spares_the_other_calls(mock):
    running = threading.Semaphore(0)
    with mcpref.connect(mock.target) as client:
        first, second = (client.submit("wait", on_progress=lambda _: running.release()) for _ in range(2))
        assert running.acquire(timeout=20) and running.acquire(timeout=20) and first.running()
        assert first.cancel() and first.cancelled() and first.cancel()
        mock.wait_for("tools/call", kind="cancelled")
        done, not_done = concurrent.futures.wait([first, second], 20, concurrent.futures.FIRST_COMPLETED)
        assert (done, not_done) == ({first}, {second})
        assert client.call_tool("echo", {"text": "hi"}).text == "hi"
    assert isinstance(second.exception(20), mcpref.NotConnected)


def test_asyncio_stops_a_tool(mock):
    async def main(client):
        running, loop = asyncio.Event(), asyncio.get_running_loop()
        call = asyncio.wrap_future(client.submit("wait", on_progress=lambda _: loop.call_soon_threadsafe(running.set)))
        await running.wait()
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(call, 0.01)

    with mcpref.connect(mock.target) as client:
        asyncio.run(main(client))
        assert mock.wait_for("tools/call", kind="cancelled")["params"]["name"] == "wait"


def test_closing_at_once_does_not_lose_the_cancellation(serve):
    mock = serve(transport="streamable_http", revision=LEGACY)
    with mcpref.connect(mock.target) as client:
        future = client.submit("wait")
        mock.wait_for("tools/call")
        future.cancel()
    assert "notifications/cancelled" in [message.get("method") for message in mock.received]


def test_a_call_that_is_cancelled_before_it_is_sent_never_is(serve):
    listing, go_on = threading.Event(), threading.Event()

    def gate(request):
        if request.rpc_method == "tools/list":
            listing.set()
            go_on.wait(20)

    mock = serve(transport="streamable_http", oauth=gate)
    with mcpref.connect(mock.target) as client:
        future = client.submit("count")
        assert listing.wait(20) and future.cancel()
        go_on.set()
    with mcpref.connect(mock.target) as client:
        assert client.call_tool("count").text == "1"


def test_a_call_that_waits_for_a_connection_can_be_cancelled(serve, events):
    mock = serve(transport="sse")
    with mcpref.connect(mock.target, on_event=events) as client:
        client.list_tools()
        mock.stop()
        events.wait_for("mcp.state", state="reconnecting")
        assert client.submit("count").cancel()
        mock.start()
        assert client.call_tool("count").text == "1"


def test_calls_in_flight_have_a_limit_and_each_end_frees_a_place(serve):
    mock = serve(transport="streamable_http", revision=MODERN)
    with mcpref.connect(mock.target, name="s", limits=mcpref.Limits(calls_in_flight=2)) as client:
        first, _ = client.submit("wait"), client.submit("wait")
        with pytest.raises(mcpref.TransportError, match=r"mcp\[s\]: tools/call count: .*calls_in_flight is 2") as full:
            client.submit("count")
        assert not full.value.maybe_sent and client.call_tool("count").text == "1"
        first.cancel()
        assert [client.submit("count").result(20).text for _ in range(20)][-1] == "21"


def test_what_was_given_may_be_changed_after_submit(serve):
    tool = Tool("t", lambda call: f"{call.arguments['in'][0]} {call.meta['in'][0]} {call.headers['x-h']}")
    with mcpref.connect(serve(transport="streamable_http", tools=[tool]).target) as client:
        nested, headers, futures = {"in": [""]}, {}, []
        for number in "123":
            nested["in"][0] = headers["X-H"] = number
            futures.append(client.submit("t", nested, meta=nested, headers=headers))
        assert [future.result(20).text for future in futures] == ["1 1 1", "2 2 2", "3 3 3"]


def test_a_closed_client_refuses_at_once(serve):
    client = mcpref.connect(serve().target)
    client.close()
    with pytest.raises(mcpref.NotConnected):
        client.submit("count")


def test_a_handler_that_waits_does_not_hold_up_the_total_timeout(mock):
    go_on = threading.Event()
    with mcpref.connect(mock.target, on_elicit=lambda params: go_on.wait(60) and {"action": "decline"}) as client:
        with pytest.raises(mcpref.Timeout, match="1 s in total"):
            client.call_tool("ask", total_timeout=1)
        go_on.set()
