"""Caching by ttlMs: what is kept, and for how long."""

import functools
import json
import time
from types import SimpleNamespace

import pytest

import mcpref
from mcpref.mock import MockServer, Resource, Tool
from mcpref.mock.context import RpcError
from mcpref.system import deadline
from tests.client.cache_site import ABSENT, LISTS, URI, connect, read, sent, start_site
from tests.client.conftest import LEGACY


@pytest.fixture
def site(serve):
    return functools.partial(start_site, serve)


@pytest.fixture
def later(monkeypatch):
    """Moves the client's monotonic clock on."""
    offset = []
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + sum(offset)))
    return offset.append


def test_it_is_off_by_default_and_does_nothing_in_the_legacy_era(site):
    for mock, options in [(site(), {}), (site(revision=LEGACY), {"cache": True})]:
        with mcpref.connect(mock.target, **options) as client:
            assert [read(client), read(client)] == ["1", "2"]
        assert not sent(mock, "subscriptions/listen") and "GET" not in [each.method for each in mock.requests]
    with pytest.raises(mcpref.ConfigError, match="cache must be True or False"):
        mcpref.Client(["server"], cache=60)


def test_lists_and_reads_are_cached_and_nothing_else(site):
    mock = site(page_size=100)
    with connect(mock) as client:
        for name, method in LISTS.items():
            assert getattr(client, name)() == getattr(client, name)() != []
            assert len(sent(mock, method)) == 1
        assert [read(client), read(client, "x://other"), read(client)] == ["1", "2", "1"]
        assert client.request("resources/read", {"uri": URI})["contents"][0]["text"] == "3"
        mock._hooks.add("result", lambda ctx, result: result.update(ttlMs=60_000, cacheScope="public"))
        for _ in range(2):
            client.get_prompt("hello"), client.call_tool("count"), client.ping()
        assert [len(sent(mock, method)) for method in ("prompts/get", "tools/call", "server/discover")] == [2, 2, 3]
        client.clear_cache()
        assert [read(client), read(client)] == ["4", "4"]
    with pytest.raises(mcpref.NotConnected):
        read(client)


def test_over_stdio():
    with MockServer() as mock:
        with connect(mock, auth=lambda request: request) as client:
            assert client.list_prompts() == client.list_prompts()
            client.call_tool("toggle", {"list": "prompts"})
            assert "extra" in [prompt.name for prompt in client.list_prompts()]
        assert len(sent(mock, "prompts/list")) == 2


def test_lifetimes(site, later):
    mock = site()
    with connect(mock) as client:
        for mock.hints["ttlMs"] in [ABSENT, None, 0, -1, -(10**400), float("nan"), True, "60000", [60_000]]:
            assert read(client) != read(client)
        for mock.hints["ttlMs"], seconds in [(600_000, 600), (6e5, 600), (10**400, 86_400)]:
            first = read(client)
            later(seconds - 100)
            assert read(client) == first
            later(100)
            assert read(client) != first
            client.clear_cache()


def test_a_caller_cannot_change_what_is_cached(site):
    with connect(site()) as client:
        for _ in range(3):
            result, tool = client.read_resource(URI), client.list_tools()[0]
            assert result.text == "1" and tool.input_schema
            result.raw["contents"][0]["text"] = "changed"
            tool.input_schema.clear()


def test_errors_unreadable_results_and_results_that_needed_input_are_not_cached(site):
    def asking(call):
        return call.ask("elicitation/create", {"message": "?", "requestedSchema": {}})["action"]

    actions = iter(["accept", "decline"])
    mock = site(resources=[Resource(URI, asking), Resource("x://plain", "text")])
    with connect(mock, on_elicit=lambda params: {"action": next(actions)}) as client:
        assert [read(client), read(client)] == ["accept", "decline"]
        mock.hints["contents"] = ABSENT
        for uri, error in [("x://missing", mcpref.RemoteError), ("x://plain", mcpref.ProtocolError)] * 2:
            before = len(sent(mock, "resources/read"))
            with pytest.raises(error):
                read(client, uri)
            assert len(sent(mock, "resources/read")) == before + 1


def test_each_page_has_its_own_lifetime_and_a_refused_cursor_starts_the_list_again(site):
    mock, refusals = site(page_size=1, tools=[Tool("a"), Tool("b"), Tool("c")]), []

    def second_page_is_stale(ctx, result):
        if ctx.params.get("cursor") == "tools-1":
            result["ttlMs"] = 0

    def refuse(ctx):
        if "cursor" in ctx.params and refusals:
            raise RpcError(refusals.pop(), "Expired")

    mock._hooks.add("result", second_page_is_stale, "tools/list")
    mock._hooks.add("incoming", refuse, "tools/list")
    with connect(mock) as client:
        tools = client.list_tools()
        assert client.list_tools() == tools
        assert sent(mock, "tools/list") == [None, "tools-1", "tools-2", "tools-1"]
        refusals.append(-32602)
        assert client.list_tools() == tools
        assert sent(mock, "tools/list")[4:] == ["tools-1", None, "tools-1", "tools-2"]
        client.list_tools()
        refusals += [-32602] * 2
        with pytest.raises(mcpref.RemoteError, match="Expired"):
            client.list_tools()


@pytest.mark.parametrize("kind", ["tools", "prompts", "resources"])
def test_a_changed_list_is_dropped_and_the_others_stay(site, events, kind):
    mock = site(page_size=100)
    with connect(mock, on_event=events) as client:
        for _ in range(2):
            for name in LISTS:
                getattr(client, name)()
            mock.notify(f"notifications/{kind}/list_changed", {})
            events.wait_for("mcp.list_changed")
    assert [len(sent(mock, method)) for method in LISTS.values()] == [1 + m.startswith(kind) for m in LISTS.values()]


def test_an_update_drops_that_resource_for_every_caller(site, events):
    mock, uris = site(), [URI, "x://doc", "x://doc/1/part", "x://doc/2"]
    with connect(mock, on_event=events) as client:
        assert read(client) == "1"
        client.subscribe(URI)
        assert [*(read(client, uri) for uri in uris), read(client, meta={"user": "a"})] == ["2", "3", "4", "5", "6"]
        mock.notify("notifications/resources/updated", {"uri": URI})
        events.wait_for("mcp.resource_updated")
        assert [*(read(client, uri) for uri in uris), read(client, meta={"user": "a"})] == ["7", "8", "9", "5", "10"]


def test_a_read_of_several_contents_is_dropped_by_an_update_within_what_their_uris_share(site, events):
    mock = site()
    mock.hints["contents"] = [{"uri": f"x://doc/{name}", "text": ""} for name in "23"]
    with connect(mock, on_event=events) as client:
        for uri, requests in [("x://other", 1), ("x://doc/3", 2), ("x://doc/4", 2)]:
            client.subscribe(uri)
            client.clear_cache()
            before = len(sent(mock, "resources/read"))
            read(client)
            mock.notify("notifications/resources/updated", {"uri": uri})
            events.wait_for("mcp.resource_updated")
            read(client)
            assert len(sent(mock, "resources/read")) - before == requests


@pytest.mark.parametrize("change", ["list", "resource", "clear"])
def test_a_result_that_was_on_its_way_during_a_change_is_not_cached(site, events, change):
    mock, method = site(), "prompts/list" if change == "list" else "resources/read"

    def meanwhile(ctx, result):
        if len(sent(mock, method)) > 1:
            return
        if change == "list":
            mock.notify("notifications/prompts/list_changed", {})
            events.wait_for("mcp.list_changed")
        elif change == "resource":
            mock.notify("notifications/resources/updated", {"uri": URI})
            events.wait_for("mcp.resource_updated")
        else:
            client.clear_cache()

    mock._hooks.add("result", meanwhile, method)
    with connect(mock, on_event=events) as client:
        client.subscribe(URI)
        for _ in range(3):
            client.list_prompts(), read(client)
    assert len(sent(mock, method)) == 2


def test_a_subscription_that_is_opened_again_drops_what_it_may_have_missed(site):
    mock = site()
    with connect(mock) as client:
        client.subscribe(URI)
        assert read(client) == "1"
        # The client opens one subscription at a time, so by a later round's first request this round is done.
        for count in (4, 6):
            mock.notify("notifications/prompts/list_changed", {})  # This waits for a subscription that is half made.
            mock.end_sessions()
            mock.wait_for("notifications/subscriptions/acknowledged", kind="sent", count=count)
        assert read(client) == "2"


def test_reconnecting_drops_everything(site):
    mock, refusals = site(), [RpcError(-32022, "Unsupported version", status=400)]

    def refuse_once(ctx):
        if refusals:
            raise refusals.pop()

    mock._hooks.add("incoming", refuse_once, "prompts/get")
    mock.hints["cacheScope"] = "public"
    with connect(mock) as client:
        assert read(client) == "1"
        client.get_prompt("hello")
        assert read(client) == "2"


def test_the_least_recently_used_make_room(site):
    mock = site()
    with connect(mock, limits=mcpref.Limits(cached_results=2)) as client:
        assert [read(client, f"x://{name}") for name in "abacab"] == ["1", "2", "1", "3", "1", "4"]
    with connect(mock, limits=mcpref.Limits(cached_bytes=5000)) as client:
        mock.hints["padding"] = "x" * 2000
        assert [read(client, f"x://{name}") for name in "abacab"] == ["5", "6", "5", "7", "5", "8"]
        mock.hints["padding"] = "x" * 5000
        assert [read(client, f"x://{name}") for name in "ddab"] == ["9", "10", "5", "8"]


def test_a_trace_shows_a_hit_and_no_secret(site):
    records, secret = [], "s3cret-0123456789"
    with connect(site(), trace=records.append) as client:
        for _ in range(2):
            read(client, headers={"X-Api-Key": secret}, meta={"token": secret})
    assert sum("resources/read is answered from the cache" in each.get("text", "") for each in records) == 1
    assert secret not in json.dumps(records)


# Whose result it is.
