"""Caching by ttlMs: whose results are whose, in a client and in a hub."""

import contextvars
import functools
import http.cookiejar
import time
from types import SimpleNamespace

import pytest

import mcpref
from mcpref.auth import OAuth
from mcpref.mock import Tool
from mcpref.mock.web import Response
from mcpref.snapshots import Snapshot
from tests.auth.site import approve
from tests.client.cache_site import ABSENT, LISTS, URI, connect, read, sent, start_site


@pytest.fixture
def site(serve):
    return functools.partial(start_site, serve)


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
