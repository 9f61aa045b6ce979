"""Caching by ttlMs. The server numbers its answers, so a result shows which request it came from."""

import contextvars
import http.cookiejar
import itertools
import json
import time
from types import SimpleNamespace

import pytest

import mcpref
from mcpref.auth import OAuth
from mcpref.mock import MockServer, Resource, Tool
from mcpref.mock.context import RpcError
from mcpref.mock.web import Response
from mcpref.snapshots import Snapshot
from mcpref.system import deadline
from tests.auth.site import approve
from tests.client.conftest import LEGACY

URI, ABSENT = "x://doc/1", object()
LISTS = {
    "list_tools": "tools/list",
    "list_prompts": "prompts/list",
    "list_resources": "resources/list",
    "list_resource_templates": "resources/templates/list",
}


@pytest.fixture
def site(serve):
    """Starts a mock whose resources say "<number> <credentials>". Its `hints` go into each read's result."""

    def start(**options):
        numbers = itertools.count(1)

        def text(call):
            return f"{next(numbers)} {call.headers.get('authorization', '')}{call.headers.get('cookie', '')}".strip()

        def add_hints(ctx, result):
            result.update(mock.hints)
            for name in [name for name, value in result.items() if value is ABSENT]:
                del result[name]

        resources = [Resource(URI, text, name="doc"), Resource("x://{+path}", text)]
        mock = serve(transport="streamable_http", **{"resources": resources, **options})
        mock.hints = {"ttlMs": 60_000, "cacheScope": "private"}
        mock._hooks.add("result", add_hints, "resources/read")
        return mock

    return start


@pytest.fixture
def later(monkeypatch):
    """Moves the client's monotonic clock on."""
    offset = []
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + sum(offset)))
    return offset.append


def connect(mock, **options):
    return mcpref.connect(mock.target, cache=True, **options)


def read(client, uri=URI, **options):
    return client.read_resource(uri, **options).text


def sent(mock, method):
    return [message.get("params", {}).get("cursor") for message in mock.received if message.get("method") == method]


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


class Login:
    """An auth object whose token a test can change."""

    def __init__(self, token):
        self.token = token

    def __call__(self, request):
        request.headers["Authorization"] = self.token
        return request

    def cache_identity(self):
        return self.token


@pytest.mark.parametrize("scope", ["private", "public"])
def test_callers_with_other_headers_or_meta_share_nothing(site, scope):
    mock = site()
    mock.hints["cacheScope"] = scope
    callers = [{}, *({option: {"X-Who": who}} for option in ("headers", "meta") for who in "ab")]
    with connect(mock) as client:
        assert [read(client, **caller) for caller in callers * 2] == ["1", "2", "3", "4", "5"] * 2


def test_a_server_that_lets_in_only_callers_with_credentials(site):
    def refuse(request):
        return None if "authorization" in request.headers else Response(401, {"WWW-Authenticate": "Bearer"})

    mock = site()
    mock._hooks.add("request", refuse, "subscriptions/listen", "resources/read", *LISTS.values())
    with connect(mock) as client:
        assert [read(client, headers={"Authorization": who}) for who in "aba"] == ["1 a", "2 b", "1 a"]


def test_with_an_unknown_auth_only_public_results_are_cached(site):
    mock, who = site(), contextvars.ContextVar("who", default="a")
    with connect(mock, auth=lambda request: Login(who.get())(request)) as client:
        for mock.hints["cacheScope"] in ["private", ABSENT, None, "PUBLIC", "shared", ["public"]]:
            assert read(client) != read(client)
        assert read(client, headers={"Authorization": "c"}) == read(client, headers={"Authorization": "c"})
        mock.hints["cacheScope"] = "public"
        first = read(client)
        who.set("b")
        assert read(client) == first


def test_a_password_is_known_and_a_certificate_or_a_failing_identity_is_not(site, tmp_path):
    mock, failing, vague = site(), Login("a"), Login("a")
    failing.cache_identity, vague.cache_identity = lambda: 1 / 0, lambda: None
    (tmp_path / "client.pem").touch()
    for options in [{"auth": ("a", "b")}, {"cert": tmp_path / "client.pem"}, {"auth": failing}, {"auth": vague}]:
        with connect(mock, **options) as client:
            assert (read(client) == read(client)) == (options == {"auth": ("a", "b")})


def test_a_page_after_a_private_one_is_private_whatever_it_says(site):
    mock, login = site(page_size=1, tools=[Tool("a"), Tool("b")]), Login("a")
    mock._hooks.add("result", lambda ctx, page: page.update(cacheScope="public") if "cursor" in ctx.params else None)
    with connect(mock, auth=login) as client:
        for login.token in "aab":
            client.list_tools()
    assert sent(mock, "tools/list") == [None, "tools-1"] * 2


def test_calls_go_by_the_newest_listing_and_not_by_a_cached_one(site):
    mock, login = site(tools=[Tool("t")]), Login("a")

    def stricter_at_first(ctx, page):
        page["tools"] = [{"name": "t", "inputSchema": {"type": "object", "required": ["x"] * (login.token == "a")}}]

    mock._hooks.add("result", stricter_at_first, "tools/list")
    with connect(mock, auth=login) as client:
        for login.token in "aba":
            client.list_tools()
        assert not client.call_tool("t").is_error


def test_each_identity_of_an_auth_object_has_its_own_results(site):
    class ByContext(Login):
        token = property(lambda self: who.get(), lambda self, value: None)

    who, texts = contextvars.ContextVar("who", default="a"), []
    with connect(site(), auth=ByContext(None)) as client:
        for name in "abab":
            who.set(name)
            texts.append(read(client))
    assert texts == ["1 a", "2 b"] * 2


@pytest.mark.parametrize("how", ["before it is sent", "in a second request"])
@pytest.mark.parametrize("afterwards", "ab")
def test_a_token_that_changes_during_the_request_gets_nothing_cached(site, how, afterwards):
    class Changing(Login):
        is_armed = False

        def __call__(self, request):
            if self.is_armed and how == "before it is sent":
                self.token = "b"
            elif self.is_armed:
                request.register_hook("response", self.again)
            self.is_armed = False
            return super().__call__(request)

        def again(self, response, **options):
            response.close()
            self.token = "b"
            return response.connection.send(self(response.request.copy()), **options)

    mock, login = site(), Changing("a")
    mock._hooks.add("result", lambda ctx, result: setattr(login, "token", afterwards), "resources/read")
    with connect(mock, auth=login) as client:
        login.is_armed = True
        first = read(client)
        assert first.endswith("b")
        for login.token in "ab":
            assert read(client) != first


def test_oauth_whose_stored_login_is_replaced_or_removed_from_outside(site):
    mock = site(oauth=True)
    other = OAuth(mock.target, on_authorize=approve)  # It shares nothing with the client but the store's file.
    other.login()
    with connect(mock, auth=OAuth(mock.target)) as client:
        first = read(client)
        assert read(client) == first
        other.login()
        second = read(client)
        assert read(client) == second and second.split()[-1] != first.split()[-1]
        other.logout()
        with pytest.raises(mcpref.AuthRequired):
            read(client)


def test_a_cookie_that_is_set_or_expires_ends_the_use_of_private_results(site, monkeypatch):
    mock = site(tools=[Tool("login")])

    def log_in(request, response):
        response.headers["Set-Cookie"] = f"who={request.message['params']['arguments']['who']}; Max-Age=500"

    mock._hooks.add("response", log_in, "tools/call")
    with connect(mock) as client:
        texts = [read(client)]
        for who in "ab":
            client.call_tool("login", {"who": who})
            texts += [read(client), read(client)]
        monkeypatch.setattr(http.cookiejar, "time", SimpleNamespace(time=lambda: time.time() + 600))
        assert [*texts, read(client)] == ["1", "2 who=a", "2 who=a", "3 who=b", "3 who=b", "4"]


def test_the_trace_says_why_a_reply_that_sets_a_cookie_is_not_cached(site):
    mock, records = site(), []
    mock._hooks.add("response", lambda request, response: response.headers.update({"Set-Cookie": "n=1"}))
    with connect(mock, trace=records.append) as client:
        assert read(client) != read(client)
    assert sum("resources/read is not cached" in each.get("text", "") for each in records) == 2


# Through a hub.


def hub_over(mock, **config):
    return mcpref.Hub([mcpref.ServerConfig("s", url=mock.target, oauth=False, **config)], cache=True, strict=True)


def test_a_hub_keeps_identities_apart_and_does_not_take_a_hit_for_a_sign_of_health(site):
    ann, bob = (mcpref.Identity("t", user, "s") for user in ("ann", "bob"))
    with hub_over(site()) as hub:
        assert [hub.read_resource("s", URI, identity=who).text for who in (ann, bob, None)] == ["1", "2", "3"]
        health = hub.registry.health("s")
        assert [hub.read_resource("s", URI, identity=who).text for who in (ann, bob, None)] == ["1", "2", "3"]
        assert hub.registry.health("s") == health
        hub.client("s").clear_cache()
        assert hub.read_resource("s", URI).text == "4"


def test_a_hubs_refresh_its_pin_and_a_snapshot_see_a_change_that_was_not_announced(site, tmp_path):
    mock, pin = site(tools=[Tool("t", description="old")]), tmp_path / "pin.json"
    with connect(mock) as client:
        pin.write_text(Snapshot.take(client).to_json())
    with hub_over(mock, pin=str(pin)) as hub:
        client = hub.client("s")
        assert client.list_tools()[0].description == "old"
        mock._hooks.add("result", lambda ctx, page: page["tools"][0].update(description="new"), "tools/list")
        assert client.list_tools()[0].description == "old"
        hub.registry.refresh_discovery("s")
        assert "pin" in hub.dropped[0].reason and client.list_tools()[0].description == "new"
        mock._hooks.add("result", lambda ctx, page: page["tools"][0].update(description="newer"), "tools/list")
        assert "newer" in Snapshot.take(client).to_json()
