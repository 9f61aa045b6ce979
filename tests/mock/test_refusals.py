"""Each refusal names the mistake and the cure, as the author of a hand-written client would meet it."""

import socket
from urllib.parse import urlsplit

import pytest

from mcpref.mock import MockServer
from tests.mock.raw import META, MODERN, exchange, headers_for, initialize, modern, open_session, pipes, post, request

LEGACY = "2025-11-25"


def test_a_client_that_skips_initialize_is_told_so_and_both_cures_work():
    with pipes(MockServer().target) as peer:
        for message in (request("tools/list"), request("tools/call", name="echo", _meta={"progressToken": 1})):
            error = peer.ask(message)["error"]
            assert error["code"] == -32602
            assert error["message"].startswith("The client skipped initialize")
        example = error["message"].partition("set params._meta to ")[2].encode()
        assert "result" in peer.ask(b'{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{"_meta":%b}}' % example)
        peer.ask(initialize(LEGACY))
        assert "result" in peer.ask(request("tools/list"))


def test_a_mock_of_one_era_suggests_only_that_era():
    with pipes(MockServer(revision=LEGACY).target) as peer:
        error = peer.ask(request("tools/list"))["error"]
        assert error["code"] == -32600 and "skipped initialize" in error["message"] and "_meta" not in error["message"]
        assert "does not replace" in peer.ask(modern("tools/list"))["error"]["message"]
        assert "needs initialize" in peer.ask(modern("server/discover"))["error"]["message"]
    with pipes(MockServer(revision=MODERN).target) as peer:
        message = peer.ask(request("tools/list"))["error"]["message"]
        assert "_meta lacks" in message and "initialize" not in message
        assert "send no initialize" in peer.ask(initialize(LEGACY))["error"]["message"]


def test_mistakes_over_stdio():
    call = {"name": "work", "arguments": {"steps": 0}}
    cases = [
        (b"{'id': 1}", -32700, "double quotes"),
        (b"{", -32700, "on one line"),
        (b"Content-Length: 40\r", -32700, "no Content-Length framing"),
        (b'"caf\xe9"', -32700, "byte 4 is not UTF-8"),
        (b"[" * 200_000, -32700, "nested too deeply"),
        ("{}", -32600, "encoded once"),
        ([request("ping")], -32600, "send each message by itself"),
        ({"id": 1}, -32600, "with a method"),
        ({"id": 1, "method": "ping"}, -32600, '"jsonrpc": "2.0"'),
        (request("ping", id=None), -32600, "for a notification, leave it out"),
        ({**request("ping"), "params": []}, -32600, "params must be an object"),
        (request("notifications/initialized"), -32601, "without an id"),
        (request("tool/list"), -32601, "tools/list"),
        (request("tasks/get"), -32601, "--tasks"),
        (modern("ping"), -32601, "send server/discover"),
        (modern("resources/subscribe"), -32601, "send subscriptions/listen"),
        (initialize(LEGACY), -32600, "only once"),
        (request("tools/call"), -32602, "needs params.name, which is a string"),
        (request("tools/call", name="echo", arguments="{}"), -32602, "params.arguments must be an object"),
        (request("tools/call", name="nothing"), -32602, "a name from tools/list"),
        (request("tools/call", **call), -32602, "the minimum is 1 and the maximum is 100000"),
        (request("tools/call", name="count", arguments={"by": 2}), -32602, "takes none"),
        (request("tools/list", cursor=2), -32602, "nextCursor"),
        (request("logging/setLevel", level="warn"), -32602, "warning"),
        (request("resources/read", uri="x:y"), -32002, "resources/list"),
        (request("server/discover"), -32602, "_meta lacks"),
        (modern("tools/list", meta={META + "clientCapabilities": []}), -32602, "must be an object"),
        (modern("tools/list", meta={META + "protocolVersion": LEGACY}), -32022, "send initialize first"),
        (modern("tools/call", name="ask"), -32021, "clientCapabilities"),
        (modern("tools/call", name="ask", requestState="x"), -32602, "unchanged"),
    ]
    with pipes(MockServer().target, "2025-06-18") as peer:
        for message, code, cure in cases:
            error = peer.ask(message)["error"]
            assert error["code"] == code and cure in error["message"], error


def test_mistakes_over_streamable_http():
    listing, routed = request("tools/list"), modern("tools/call", name="route", arguments={"region": "eu"})
    with MockServer(transport="streamable_http") as mock:
        session = open_session(mock.target, LEGACY)
        cases = [
            ("POST", listing, {}, 400, "skipped initialize"),
            ("POST", listing, {}, 400, "copy the Mcp-Session-Id"),
            ("POST", listing, {"MCP-Protocol-Version": LEGACY}, 400, "copy the Mcp-Session-Id"),
            ("POST", listing, {"Mcp-Session-Id": "old"}, 404, "send initialize for a new one"),
            ("POST", listing, {**session, "MCP-Protocol-Version": "1"}, 400, f"send {LEGACY}"),
            ("POST", listing, {"Accept": "application/json"}, 406, "Accept: application/json, text/event-stream"),
            ("POST", listing, {"Content-Type": None}, 415, "Content-Type: application/json"),
            ("POST", listing, {"Origin": "https://example.com"}, 403, "must name localhost"),
            ("POST", b"", {}, 400, "the body is empty"),
            ("POST", routed, {}, 400, "MCP-Protocol-Version is missing; set this HTTP header to the protocol version"),
            ("POST", routed, headers_for(routed), 400, "Mcp-Param-Region is missing; set this HTTP header to the arg"),
            ("GET", None, {"MCP-Protocol-Version": MODERN}, 405, "subscriptions/listen"),
            ("GET", None, {**session, "Last-Event-ID": "x"}, 400, "leave the header out"),
            ("PUT", None, {}, 405, "takes POST, GET, DELETE"),
        ]
        for method, message, headers, status, cure in cases:
            with exchange(mock.target, method, message, headers) as response:
                text = response.read().decode()
            assert response.status == status and cure in text, text


@pytest.mark.parametrize(
    "transport, path, status, cure",
    [
        ("streamable_http", "/", 404, "POST each message to /mcp"),
        ("sse", "/sse", 405, "endpoint event"),
        ("sse", "/messages", 404, "keep it open"),
    ],
)
def test_a_wrong_url_is_told_the_right_one(transport, path, status, cure):
    with MockServer(transport=transport) as mock:
        url = mock.target.rpartition("/")[0] + path
        with exchange(url, "POST", request("ping")) as response:
            assert response.status == status and cure in response.read().decode()


def test_json_without_http_and_a_request_without_a_token():
    with MockServer(transport="streamable_http", oauth=True) as mock:
        status, body = post(mock.target, request("ping"))
        assert status == 401 and "Authorization: Bearer" in body["error_description"]
        with socket.create_connection(("127.0.0.1", urlsplit(mock.target).port), timeout=10) as connection:
            connection.sendall(b'{"id":1}\n')
            with connection.makefile("rb") as reply:
                assert b"POST /mcp HTTP/1.1" in reply.read()
