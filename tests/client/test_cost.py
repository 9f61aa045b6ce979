"""Work that must not grow with the number of callers, mistakes or subscriptions. It is counted, never timed."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import mcpref
from mcpref.mock import Tool
from mcpref.mock.web import Response
from mcpref.system.http import Exchange
from tests.client.conftest import LEGACY, MODERN

STRICT = Tool("t", inputSchema={"type": "object", "required": ["a"]})


def listings(mock):
    return [message["method"] for message in mock.received].count("tools/list")


def test_many_first_calls_at_once_list_the_tools_once(serve):
    mock, together = serve(transport="streamable_http", tools=[Tool("t")]), threading.Barrier(32)
    with mcpref.connect(mock.target) as client, ThreadPoolExecutor(32) as pool:
        list(pool.map(lambda _: (together.wait(), client.call_tool("t")), range(32)))
    assert listings(mock) == 1


@pytest.mark.parametrize("name, error", [("t", mcpref.InvalidArguments), ("unlisted", mcpref.RemoteError)])
def test_wrong_calls_do_not_list_the_tools_each_time(serve, name, error):
    mock = serve(transport="streamable_http", tools=[STRICT])
    with mcpref.connect(mock.target) as client:
        for _ in range(20):
            with pytest.raises(error):
                client.call_tool(name)
    assert listings(mock) <= 3


def test_an_announced_change_counts_even_just_after_the_definitions_were_confirmed(serve, events):
    mock = serve(transport="streamable_http", tools=[STRICT])
    with mcpref.connect(mock.target, on_event=events) as client:
        for _ in range(2):
            with pytest.raises(mcpref.InvalidArguments):
                client.call_tool("t")
        mock.set_tools([Tool("t")])
        events.wait_for("mcp.list_changed")
        assert not client.call_tool("t").is_error


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_a_subscription_costs_the_same_however_many_there_are(serve, revision):
    calls = [0]

    def count(frame, event, _):
        calls[0] += event == "call"

    def cost_of_subscribing(numbers):
        before = calls[0]
        for number in numbers:
            client.subscribe(f"mock://colours/{number}")
        return calls[0] - before

    threading.setprofile(count)
    sys.setprofile(count)
    try:
        with mcpref.connect(serve(revision=revision).target) as client:
            first, _, last = map(cost_of_subscribing, [range(100), range(100, 900), range(900, 1000)])
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
    assert last < 2 * first


@pytest.mark.parametrize("then", [200, 503])
def test_a_stream_that_keeps_ending_is_reopened_with_backoff(serve, events, monkeypatch, then):
    pauses, enough = [], threading.Event()

    def gate(request):
        if request.method == "GET":
            return Response(then if pauses[1:] else 200, {"Content-Type": "text/event-stream"}, [b"retry: 1\n\n"])

    class NoWaiting(threading.Event):
        def wait(self, seconds):
            pauses.append(seconds)
            if len(pauses) < 12:
                return False
            enough.set()
            return super().wait()

    def impatient(self, *arguments, init=Exchange.__init__):
        init(self, *arguments)
        self.aborted = NoWaiting()

    monkeypatch.setattr(Exchange, "__init__", impatient)
    with mcpref.connect(serve(transport="streamable_http", revision=LEGACY, oauth=gate).target, on_event=events):
        assert enough.wait(20)
    assert pauses[-1] > 1 and sum(pauses) > 10
