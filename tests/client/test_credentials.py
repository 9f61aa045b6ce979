"""What belongs to one call and must reach no other: its headers and its `_meta`."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import mcpref
from mcpref.mock import Tool
from mcpref.mock.web import Response
from tests.client.conftest import LEGACY, MODERN

TOKEN = "tok-of-one-tenant"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
WHO = Tool("who", lambda call: call.headers.get("authorization", "nobody"))


def test_headers_reach_their_own_call_alone(http):
    mock = http(tools=[WHO])
    with mcpref.connect(mock.target, headers={"Authorization": "ours"}) as client, ThreadPoolExecutor(8) as pool:
        names = [f"t{number}" for number in range(40)]
        assert (
            list(pool.map(lambda name: client.call_tool("who", headers={"authorization": name}).text, names)) == names
        )
        assert client.call_tool("who").text == "ours"
    assert {each.headers["authorization"] for each in mock.requests if each.rpc_method != "tools/call"} == {"ours"}


def test_every_method_that_takes_meta_takes_headers(http):
    mock, options = http(), {"headers": {"X-Tenant": "acme"}, "total_timeout": 30}
    with mcpref.connect(mock.target) as client:
        client.read_resource("mock://readme", **options)
        client.get_prompt("hello", **options)
        client.request("resources/list", **options)
        client.subscribe("mock://counter", **options)
        client.unsubscribe("mock://counter", **options)
    has_header = [each.rpc_method for each in mock.requests if each.headers.get("x-tenant") == "acme"]
    assert has_header[:3] == ["resources/read", "prompts/get", "resources/list"]
    assert has_header[3:] in (["subscriptions/listen"], ["resources/subscribe", "resources/unsubscribe"])


@pytest.mark.parametrize("revision, method", [(LEGACY, "resources/subscribe"), (MODERN, "subscriptions/listen")])
def test_a_subscription_is_restored_with_its_headers(serve, revision, method):
    mock = serve(transport="streamable_http", revision=revision)
    with mcpref.connect(mock.target) as client:
        client.subscribe("mock://counter", headers=BEARER)
        mock.end_sessions()
        mock.wait_for(method, count=2)
    sent = [each.headers.get("authorization") for each in mock.requests if each.rpc_method == method]
    assert sent == [f"Bearer {TOKEN}"] * 2


def test_answers_and_cancellations_go_with_the_calls_headers(http):
    mock = http()
    with mcpref.connect(mock.target, on_elicit=lambda params: {"action": "decline"}) as client:
        client.list_tools()
        before, running = len(mock.requests), threading.Event()
        client.call_tool("ask", headers=BEARER)
        future = client.submit("wait", headers=BEARER, on_progress=lambda _: running.set())
        assert running.wait(20) and future.cancel()
        mock.wait_for("tools/call", kind="cancelled")
        posts = [each for each in mock.requests[before:] if each.method == "POST"]
    assert len(posts) >= 3 and {each.headers.get("authorization") for each in posts} == {f"Bearer {TOKEN}"}


@pytest.mark.parametrize("challenge", [{"WWW-Authenticate": "Bearer"}, {}], ids=["challenge", "bare"])
@pytest.mark.parametrize(
    "given", [{"headers": BEARER}, {"meta": {"com.example/token": TOKEN}}], ids=["headers", "meta"]
)
def test_a_401_fails_that_call_alone(http, events, challenge, given):
    def gate(request):
        if TOKEN in repr((request.headers, request.message)):
            return Response(401, challenge, f"{TOKEN} has expired".encode())

    mock, trace = http(oauth=gate), []
    with mcpref.connect(mock.target, on_event=events, trace=trace.append) as client:
        for _ in range(3):
            with pytest.raises(mcpref.AuthRequired, match="has expired") as failure:
                client.call_tool("count", **given)
        assert client.call_tool("count").text == "1" and not failure.value.maybe_sent
        assert [event.data["state"] for event in events.queue] == ["online"]
    assert TOKEN not in repr((failure.value, trace))


def test_a_server_may_let_in_only_callers_with_their_own_credentials(http):
    def gate(request):
        if (request.rpc_method or "").startswith("tools/") and "authorization" not in request.headers:
            return Response(401, {"WWW-Authenticate": "Bearer"}, b"")

    mock = http(oauth=gate, tasks=True)
    with mcpref.connect(mock.target) as client:
        assert [client.call_tool("count", headers=BEARER).text for _ in range(3)] == ["1", "2", "3"]
        # Each of these needs the tool's definition.
        assert client.call_tool("report", headers=BEARER).text == "Report ready."
        assert client.call_tool("route", {"region": "eu"}, headers=BEARER).text == "Routed to eu."
    assert sum(each.rpc_method == "notifications/initialized" for each in mock.requests) <= 1


def test_a_harmless_header_does_not_hide_a_session_that_is_lost_with_401(serve):
    lost = []
    gate = lambda request: Response(401) if request.headers.get("mcp-session-id") in lost else None  # noqa: E731
    mock = serve(transport="streamable_http", revision=LEGACY, oauth=gate)
    with mcpref.connect(mock.target) as client:
        client.list_tools()
        lost.append(mock.requests[-1].headers["mcp-session-id"])
        assert client.call_tool("count", headers={"X-Request-Id": "7"}).text == "1"


def test_one_users_refused_subscription_does_not_stop_a_reconnect(serve):
    refusing = threading.Event()

    def gate(request):
        return Response.text(404, "No") if refusing.is_set() and "authorization" in request.headers else None

    mock = serve(transport="streamable_http", revision=LEGACY, oauth=gate)
    with mcpref.connect(mock.target) as client:
        client.subscribe("mock://counter", headers=BEARER)
        refusing.set()
        mock.end_sessions()
        assert client.call_tool("count").text == "1"


@pytest.mark.parametrize(
    "meta, is_masked",
    [
        *[({key: TOKEN + "1"}, True) for key in ("sessionToken", "cookie", "com.example/auth", "com.example/apiKey")],
        ({"anything": [{"deep": f"Bearer {TOKEN}"}]}, True),
        ({"anything": f"ghp_{TOKEN}"}, True),
        *[({key: TOKEN}, False) for key in ("progressToken", "session", "traceparent")],
    ],
)
def test_credentials_in_meta_are_masked(serve, meta, is_masked):
    trace = []
    with mcpref.connect(serve(transport="streamable_http").target, trace=trace.append) as client:
        client.call_tool("count", meta=meta)
    assert (TOKEN not in repr(trace)) == is_masked


@pytest.mark.parametrize("status", [400, 403, 404])
def test_a_session_that_is_bound_to_one_user_is_kept_for_that_user(serve, status):
    def gate(request):
        return Response.text(status, "Not your session") if "authorization" in request.headers else None

    mock = serve(transport="streamable_http", revision=LEGACY, oauth=gate)
    with mcpref.connect(mock.target) as client:
        with pytest.raises(mcpref.TransportError, match="Not your session"):
            client.call_tool("count", headers=BEARER)
        assert client.call_tool("count").text == "1"
    methods = [each.rpc_method or each.method for each in mock.requests]
    assert (methods.count("initialize"), methods.count("tools/call"), methods[-1]) == (1, 2, "DELETE")


def test_a_session_that_is_really_lost_is_renewed_for_a_call_with_headers(serve):
    mock = serve(transport="streamable_http", revision=LEGACY)
    with mcpref.connect(mock.target) as client:
        client.list_tools()
        mock.end_sessions()
        assert client.call_tool("count", headers=BEARER).text == "1"


def test_a_refused_token_is_not_replaced_by_the_clients_own_login(serve):
    def gate(request):
        if "x-api-key" in request.headers:
            return Response.text(401, "wrong key", {"WWW-Authenticate": "Bearer"})
        return server(request)

    server = mcpref.mock.AuthorizationServer(clients={"app": "secret"})
    mock = serve(transport="streamable_http", oauth=gate)
    store = mcpref.auth.MemoryStore()
    auth = mcpref.auth.OAuth(
        mock.target, client_id="app", client_secret="secret", grant="client_credentials", store=store
    )
    with mcpref.connect(mock.target, auth=auth) as client:
        with pytest.raises(mcpref.AuthRequired):
            client.call_tool("count", headers=BEARER)
        server.expire_tokens()
        assert client.call_tool("count", headers={"X-Request-Id": "7"}).text == "1"
        with pytest.raises(mcpref.AuthRequired, match="wrong key"):
            client.call_tool("count", headers={"X-Api-Key": "key-123"})
        server.expire_tokens()
        assert client.call_tool("count").text == "2"


def test_a_calls_header_outranks_that_of_the_auth_object(serve):
    def auth(request):
        request.headers["X-Api-Key"] = "ours"
        return request

    mock = serve(transport="streamable_http", tools=[Tool("key", lambda call: call.headers["x-api-key"])])
    with mcpref.connect(mock.target, auth=auth) as client:
        assert [client.call_tool("key", headers=each).text for each in ({"x-api-key": "mine"}, {})] == ["mine", "ours"]


def test_a_secret_stays_masked_however_many_calls_overtake_its_own(serve):
    go_on = threading.Event()

    def slow(call):
        go_on.wait(60)
        raise ValueError(call.headers["authorization"])

    mock = serve(transport="streamable_http", tools=[Tool("slow", slow), WHO])
    with mcpref.connect(mock.target) as client:
        future = client.submit("slow", headers=BEARER)
        mock.wait_for("tools/call")
        for number in range(250):
            client.call_tool("who", headers={"Authorization": f"Bearer other-{number}"})
        go_on.set()
        assert "Bearer" in str(future.exception(20)) and TOKEN not in str(future.exception())


@pytest.mark.parametrize(
    "headers, complaint",
    [
        *[({name: "x"}, "the protocol's own") for name in ("Mcp-Session-Id", "mcp-name", "MCP-Protocol-Version")],
        *[({name: "x"}, "the protocol's own") for name in ("Mcp-Param-Region", "Accept", "content-length", "Host")],
        ({"X-A": "1\r\nMcp-Name: other"}, "line break"),
        ({"X A": "1"}, "not a header name"),
        ({"X-A": None}, "must be text"),
        ("Authorization: x", "must be a mapping"),
    ],
)
def test_headers_that_cannot_be_sent_are_refused(serve, headers, complaint):
    mock = serve(transport="streamable_http")
    with mcpref.connect(mock.target) as client:
        for call in (client.call_tool, client.submit):
            with pytest.raises(mcpref.InvalidArguments, match=f"tools/call count: .*{complaint}"):
                call("count", headers=headers)
        assert client.call_tool("count").text == "1"


def test_stdio_refuses_headers(serve):
    with mcpref.connect(serve().target) as client:
        with pytest.raises(mcpref.InvalidArguments, match="over stdio"):
            client.call_tool("count", headers=BEARER)
        assert client.call_tool("count", headers={}).text == "1"
