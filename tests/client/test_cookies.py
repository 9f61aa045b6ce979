"""Cookies: a sticky load balancer works, and no caller gets another's login."""

import contextvars
import io
import json
import random
import time
from types import SimpleNamespace

import pytest
from requests.auth import HTTPDigestAuth

import mcpref
from mcpref.auth import OAuth
from mcpref.cli import main
from mcpref.mock import AuthorizationServer, Tool
from mcpref.mock.endpoint import Endpoint
from mcpref.mock.faults.http import hold
from mcpref.mock.web import Response
from tests.auth.site import approve
from tests.client.conftest import LEGACY, MODERN

STICKY = {"faults": ["sticky-balancer"]}
NODE = "node=7f3a9c1e5b"
ALICE, BOB, SERVICE = ({"Authorization": f"Bearer {name}-0123"} for name in ("alice", "bob", "service"))


@pytest.fixture
def set_cookies(monkeypatch):
    """Takes a function from a request to the cookies that its response is to set. Use it before a mock starts."""

    def install(cookies_for, respond=Endpoint.respond):
        def with_cookies(self, request):
            response = respond(self, request)
            if lines := [*filter(None, [response.headers.get("Set-Cookie")]), *cookies_for(request)]:
                response.headers["Set-Cookie"] = "\r\nSet-Cookie: ".join(lines)
            return response

        monkeypatch.setattr(Endpoint, "respond", with_cookies)

    return install


@pytest.fixture
def logins(set_cookies):
    """The server gives a login cookie to whoever says who they are."""

    def login(request):
        params = request.message.get("params", {}) if request.rpc_method else {}
        user = params.get("_meta", {}).get("user") or request.headers.get("authorization", "").partition(" ")[2]
        return [f"login={user}; Path=/"] if user else []

    set_cookies(login)


def sent(mock, method="tools/call"):
    """The cookies in the latest such request."""
    latest = [request for request in mock.requests if method in (request.rpc_method, request.method)][-1]
    return set(filter(None, latest.headers.get("cookie", "").split("; ")))


def call(client, mock, **options):
    assert client.call_tool("echo", {"text": "hi"}, **options).text == "hi"
    return sent(mock)


def test_every_request_after_the_first_has_the_cookie(http, events):
    mock = http(faults=["redirect-307", "sticky-balancer"])
    with mcpref.connect(mock.target, transport=mock.transport, on_event=events) as client:
        client.subscribe("mock://counter")
        client.call_tool("count")
        events.wait_for("mcp.resource_updated")
    assert [request.headers.get("cookie") for request in mock.requests] == [None] + [NODE] * (len(mock.requests) - 1)
    if (mock.transport, client.protocol_version) == ("streamable_http", LEGACY):
        assert sent(mock, "GET") == sent(mock, "DELETE") == {NODE}


def test_cookies_outlast_a_connection_and_not_a_client(serve):
    mock = serve(transport="streamable_http", revision=LEGACY, faults=["session-expires", "sticky-balancer"])
    for _ in range(2):
        with mcpref.connect(mock.target, protocol_version=LEGACY) as client:
            call(client, mock)
    openings = [request.headers.get("cookie") for request in mock.requests if request.rpc_method == "initialize"]
    assert openings == [None, NODE, None]


def test_a_late_reply_to_the_probe_does_not_move_the_session(serve, set_cookies, monkeypatch):
    def late(request):
        if request.rpc_method != "server/discover":
            return []
        mock.wait_for("initialize")
        return ["node=another; Path=/"]

    def after_the_probe(request):
        if request.rpc_method == "notifications/initialized":
            while not (request.gone.is_set() or any(record.get("status") == 400 for record in records)):
                request.gone.wait(0.01)

    monkeypatch.setitem(mcpref.protocol.negotiate._SILENCE, "streamable_http", 0.05)
    set_cookies(late)
    mock, records = serve(transport="streamable_http", revision=LEGACY, oauth=after_the_probe, **STICKY), []
    with mcpref.connect(mock.target, trace=records.append, retry=False) as client:
        assert call(client, mock) == {NODE}
    assert [request.rpc_method for request in mock.requests].count("initialize") == 1


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_attributes(serve, set_cookies, host):
    kept = ["a=1", f"b=2; Domain={host}", "c=3; Secure; HttpOnly; SameSite=None", "d=4; Path=/mcp; Max-Age=600"]
    others = ["e=5; Path=/mc", "f=6; Max-Age=0", "g=7; Expires=Thu, 01 Jan 2015 00:00:00 GMT", "h=8", "i=9"]
    later = ["h=; Max-Age=0", "i=10"]
    set_cookies(lambda request: kept + others if request.rpc_method == "server/discover" else later)
    mock = serve(transport="streamable_http")
    with mcpref.connect(mock.target.replace("127.0.0.1", host)) as client:
        assert call(client, mock) == {"a=1", "b=2", "c=3", "d=4", "i=10"}


def test_the_users_own_cookies_stay_and_win(serve, set_cookies):
    set_cookies(lambda request: ["mine=theirs"])
    mock = serve(transport="streamable_http", revision=LEGACY, **STICKY)
    with mcpref.connect(mock.target, headers={"cookie": "mine=1; more=2"}) as client:
        assert call(client, mock) == {"mine=1", "more=2", NODE}
        assert call(client, mock, headers={"Cookie": "mine=3"}) == {"mine=3", NODE}


@pytest.mark.parametrize("count, size, kept", [(40, 1, 50), (8, 1000, 17), (1, 5000, 1)])
def test_a_flood_of_cookies_is_bounded_and_keeps_the_balancers(serve, set_cookies, count, size, kept):
    numbers = iter(range(10**6))
    set_cookies(lambda request: [f"a{next(numbers)}={'x' * size}" for _ in range(count)] if request.rpc_method else [])
    mock = serve(transport="streamable_http", revision=LEGACY, **STICKY)
    with mcpref.connect(mock.target) as client:
        cookies = call(client, mock)
    assert NODE in cookies and len(cookies) == kept


def test_no_set_cookie_header_breaks_a_later_request(serve, set_cookies):
    dice = random.Random(1)
    parts = [
        "a",
        "=",
        ";",
        " ",
        '"',
        "\\",
        "\xe9",
        "\x01",
        "\r\n ",
        ",",
        "; Max-Age=",
        "; Expires=",
        "; Path=",
        "9" * 30,
    ]
    parts += ["; Domain=", "; Port", "; Version=", "1", "-", "/", "$", "; Max-Age=0", "01 Jan 99999"]
    set_cookies(lambda request: ["".join(dice.choices(parts, k=dice.randint(1, 9))) for _ in range(10)])
    mock = serve(transport="streamable_http")
    with mcpref.connect(mock.target) as client:
        assert all(call(client, mock) for _ in range(30))


def test_callers_share_the_balancers_cookie_in_a_session_and_never_a_login(logins, http):
    mock = http(**STICKY)
    with mcpref.connect(mock.target + "?key=0123", transport=mock.transport, headers=SERVICE) as client:
        borrowed = set() if client.protocol_version == MODERN else {NODE}
        assert call(client, mock, headers=ALICE) == call(client, mock, headers=BOB) == borrowed
        assert call(client, mock, headers=ALICE) == {NODE, "login=alice-0123"}
        assert call(client, mock, meta={"token": "carol-0123"}) == borrowed
        assert call(client, mock) == {NODE, "login=service-0123"}
    method = "OPTIONS" if mock.transport == "sse" else "GET"
    strangers = [request for request in mock.requests if "authorization" not in request.headers]
    assert [(each.method, each.query, "cookie" in each.headers) for each in strangers] == [(method, {}, False)] * len(
        borrowed
    )


def test_a_server_that_never_answers_the_stranger_still_serves_a_caller(logins, serve, monkeypatch):
    monkeypatch.setattr("mcpref.system.http_caller._STRANGERS_TIMEOUT", 0.05)
    mock = serve(transport="streamable_http", revision=LEGACY, oauth=lambda r: r.method == "GET" and hold(r))
    with mcpref.connect(mock.target, headers=SERVICE) as client:
        assert call(client, mock, headers=ALICE) == set()


def test_an_auth_object_that_chooses_the_user_keeps_their_cookies_apart(logins, serve):
    user = contextvars.ContextVar("user", default=SERVICE)

    def auth(request):
        request.headers.update(user.get())
        return request

    mock = serve(transport="streamable_http", revision=LEGACY, **STICKY)
    with mcpref.connect(mock.target, auth=auth) as client:
        for headers, login in [(ALICE, []), (BOB, []), (ALICE, ["login=alice-0123"])]:
            user.set(headers)
            assert call(client, mock) == {NODE, *login}


def test_an_oauth_provider_has_no_part_in_cookies_and_a_new_token_keeps_the_session(serve, set_cookies):
    set_cookies(lambda request: [] if request.path == "/mcp" else ["provider=1; Path=/"])
    provider = AuthorizationServer()
    mock = serve(transport="streamable_http", revision=LEGACY, oauth=provider, **STICKY)
    with mcpref.connect(mock.target, auth=OAuth(mock.target, on_authorize=approve)) as client:
        assert call(client, mock) == {NODE}
        provider.expire_tokens()
        assert call(client, mock) == {NODE}
    assert [request.rpc_method for request in mock.requests].count("initialize") == 1
    assert {request.headers.get("cookie") for request in mock.requests if request.path == "/oauth/token"} == {None}


def test_a_renewed_balancers_cookie_takes_over_when_the_borrowed_one_expires(serve, set_cookies, monkeypatch):
    clock = SimpleNamespace(now=time.time(), time=lambda: clock.now)
    monkeypatch.setattr("http.cookiejar.time", clock)
    set_cookies(lambda request: ["node=1; Max-Age=600"])
    mock = serve(transport="streamable_http", revision=LEGACY)
    with mcpref.connect(mock.target) as client:
        for _ in range(3):
            assert call(client, mock, headers=ALICE) == {"node=1"}
            clock.now += 400


def test_a_digest_login_is_one_caller_though_every_request_differs(http):
    def gate(request):
        if "authorization" not in request.headers:
            return Response(401, {"WWW-Authenticate": 'Digest realm="mcp", nonce="abc", qop="auth"'})

    mock = http(oauth=gate, **STICKY)
    with mcpref.connect(mock.target, transport=mock.transport, auth=HTTPDigestAuth("me", "password")) as client:
        assert call(client, mock) == call(client, mock) == {NODE}


def test_the_stranger_opens_no_second_session_over_http_sse(serve):
    mock = serve(transport="sse", **STICKY)
    with mcpref.connect(mock.target, transport="sse") as client:
        assert call(client, mock, headers=ALICE) == {NODE}
    assert [request.method for request in mock.requests].count("GET") == 1


def test_a_server_that_sets_no_cookies_meets_no_stranger(http):
    mock = http()
    with mcpref.connect(mock.target, transport=mock.transport, headers=SERVICE) as client:
        assert call(client, mock, headers=ALICE) == set()
    assert all("authorization" in request.headers for request in mock.requests)


def test_the_oldest_callers_are_forgotten_but_not_the_sessions_opener(logins, serve):
    mock = serve(transport="streamable_http", revision=LEGACY, **STICKY)
    with mcpref.connect(mock.target) as client:
        for number in [*range(64), 0]:
            assert call(client, mock, headers={"Authorization": f"Bearer {number}"}) == {NODE}
        assert call(client, mock) == {NODE}


def test_a_hubs_identities_keep_their_cookies_apart(logins, serve):
    mock = serve(transport="streamable_http", revision=LEGACY, **STICKY)
    with mcpref.Hub([mcpref.ServerConfig("s", url=mock.target)]) as hub:
        for user, login in [("ann", []), ("ben", []), (None, []), ("ann", ["login=ann"])]:
            hub.call("s_echo", {"text": "hi"}, identity=user and mcpref.Identity("acme", user, "s1"))
            assert sent(mock) == {NODE, *login}


def test_cookies_are_masked_where_the_server_repeats_them(serve):
    def repeat(request):
        if request.rpc_method == "tools/call":
            return Response.text(500, "no node " + request.headers["cookie"].partition("=")[2])

    mock, trace = serve(transport="streamable_http", oauth=repeat, **STICKY), io.StringIO()
    with mcpref.connect(mock.target, trace=trace) as client, pytest.raises(mcpref.Error, match="no node") as caught:
        call(client, mock)
    assert "Set-Cookie" in trace.getvalue() and "no node" in trace.getvalue()
    assert NODE[5:] not in trace.getvalue() + repr(caught.value) + repr(client)


def test_a_short_cookie_hides_no_ordinary_text(serve, set_cookies):
    text = "web1 has no row with id=12"
    set_cookies(lambda request: ["SERVERID=web1", "id=1"])
    mock = serve(
        transport="streamable_http", oauth=lambda r: Response.text(500, text) if "row" in r.body.decode() else None
    )
    with mcpref.connect(mock.target) as client, pytest.raises(mcpref.Error, match=text):
        client.call_tool("echo", {"text": "row"})


def test_cookies_that_keep_changing_do_not_push_a_secret_in_use_out_of_masking(serve, set_cookies):
    def auth(request):
        request.headers.update(ALICE)
        return request

    def repeat(request):
        if b"repeat" in request.body:
            return Response.text(500, f"refused alice-0123 at {NODE[5:]}")

    numbers = iter(range(10**8, 10**9))
    set_cookies(lambda request: [f"a{index}={next(numbers)}" for index in range(30)])
    mock = serve(transport="streamable_http", oauth=repeat, **STICKY)
    with mcpref.connect(mock.target, auth=auth) as client:
        for _ in range(8):
            with pytest.raises(mcpref.Error, match="refused") as caught:
                client.call_tool("echo", {"text": "repeat"})
            assert "alice-0123" not in str(caught.value) and NODE[5:] not in str(caught.value)


def test_the_checker_finds_nothing_behind_a_balancer(serve, capsys):
    mock = serve(transport="streamable_http", revision=LEGACY, tools=[Tool("t")], **STICKY)
    assert main(["check", mock.target, "--format", "json", "--only", "session*"]) == 0
    report = capsys.readouterr().out
    assert {result["status"] for result in json.loads(report)["results"]} - {"skip"} == {"pass"}
    assert sent(mock, "DELETE") == {NODE} and NODE[5:] not in report


def test_the_checkers_probes_without_credentials_have_no_login_cookie(logins, serve):
    def gate(request):
        if "service-0123" not in request.headers.get("authorization", "") + request.headers.get("cookie", ""):
            return Response(401, {"WWW-Authenticate": "Bearer"})

    mock = serve(transport="streamable_http", oauth=gate)
    main(["check", mock.target, "--header", "Authorization: Bearer service-0123", "--only", "auth*"])
    others = [request for request in mock.requests if "service" not in request.headers.get("authorization", "")]
    assert others and not any("service" in request.headers.get("cookie", "") for request in others)
    assert any("login=service" in request.headers.get("cookie", "") for request in mock.requests)
