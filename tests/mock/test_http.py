"""The clean mock's HTTP: statuses, sessions, streams and resumption."""

import http.client
import json
import socket
from contextlib import closing
from urllib.parse import urljoin, urlsplit

import pytest

from mcpref.mock import MockServer
from tests.mock.raw import (
    MODERN,
    POST,
    event,
    exchange,
    headers_for,
    initialize,
    modern,
    notification,
    open_session,
    post,
    request,
)


@pytest.fixture
def mock():
    with MockServer(transport="streamable_http") as mock:
        yield mock


@pytest.mark.parametrize(
    "headers, status, code",
    [
        ({}, 200, None),
        ({"Origin": "http://localhost:3000", "Mcp-Session-Id": "ignored"}, 200, None),
        ({"Mcp-Param-Region": "=?base64?ZXU=?=", "Mcp-Name": "=?base64?cm91dGU=?="}, 200, None),
        ({"Origin": "http://localhost.example"}, 403, -32600),
        ({"Host": "rebound.example"}, 403, -32600),
        ({"Accept": "application/json"}, 406, -32600),
        ({"Content-Type": "text/plain"}, 415, -32600),
        ({"MCP-Protocol-Version": None}, 400, -32020),
        ({"MCP-Protocol-Version": "2025-11-25"}, 400, -32020),
        ({"Mcp-Method": "tools/list"}, 400, -32020),
        ({"Mcp-Name": None}, 400, -32020),
        ({"Mcp-Param-Region": None}, 400, -32020),
        ({"Mcp-Param-Region": "EU"}, 400, -32020),
        ({"Mcp-Param-Region": "=?base64?ZX!U=?="}, 400, -32020),
    ],
)
def test_modern_headers(mock, headers, status, code):
    call = modern("tools/call", name="route", arguments={"region": "eu"})
    got, reply = post(mock.target, call, {**headers_for(call), "Mcp-Param-Region": "eu", **headers})
    assert (got, reply.get("error", {}).get("code")) == (status, code)


@pytest.mark.parametrize("reply", ["json", "sse"])
def test_modern_errors_have_their_status_in_either_style(reply):
    with MockServer(transport="streamable_http", revision=MODERN, reply=reply) as mock:
        for message, status in [(modern("ping"), 404), (modern("tools/call", name="ask"), 400)]:
            assert post(mock.target, message, headers_for(message))[0] == status
        for method in ("GET", "DELETE"):
            with exchange(mock.target, method) as response:
                assert response.status == 405


def test_hanging_up_cancels_a_modern_call(mock):
    call = modern("tools/call", meta={"progressToken": 1}, name="wait")
    with exchange(mock.target, "POST", call, headers_for(call)) as response:
        assert "id" not in event(response)
    assert mock.wait_for("tools/call", kind="cancelled") == call


def test_the_life_of_a_session(mock):
    session = open_session(mock.target, "2025-06-18")
    assert post(mock.target, request("ping"), session)[0] == 200
    assert post(mock.target, request("ping"))[0] == 400
    assert post(mock.target, request("ping"), {**session, "MCP-Protocol-Version": "1999-01-01"})[0] == 400
    with exchange(mock.target, "GET", headers=session) as stream:
        with exchange(mock.target, "DELETE", headers=session) as response:
            assert response.status == 200
        assert event(stream) == {}
    assert post(mock.target, request("ping"), session)[0] == 404


def test_a_batch(mock):
    session = open_session(mock.target, "2025-03-26")
    status, replies = post(mock.target, [request("ping", 1), request("tools/call", 2, name="count")], session)
    assert (status, [reply["id"] for reply in replies]) == (200, [1, 2])
    assert post(mock.target, [notification("notifications/unknown")], session) == (202, None)
    assert post(mock.target, [request("ping")], open_session(mock.target, "2025-06-18"))[0] == 400


def test_a_legacy_call_survives_its_connection_and_is_resumed(mock):
    session = open_session(mock.target, "2025-11-25")
    call = request("tools/call", name="work", arguments={"seconds": 0.01}, _meta={"progressToken": 1})
    with exchange(mock.target, "POST", call, session) as response:
        priming, first = event(response), event(response)
    assert priming["data"] == "" and priming["id"] != first["id"]
    with exchange(mock.target, "GET", headers={**session, "Last-Event-ID": first["id"]}) as response:
        rest = [json.loads(each["data"]) for each in iter(lambda: event(response), {})]
    assert [each["params"]["progress"] for each in rest[:-1]] == [2, 3] and "result" in rest[-1]
    with exchange(mock.target, "GET", headers={**session, "Last-Event-ID": "99.1"}) as response:
        assert response.status == 400


def test_a_notification_goes_to_one_get_stream_only(mock):
    session = open_session(mock.target, "2025-06-18")
    with exchange(mock.target, "GET", headers=session) as one, exchange(mock.target, "GET", headers=session) as two:
        mock.notify("notifications/tools/list_changed")
        mock.end_sessions()
        assert (one.read() + two.read()).count(b"list_changed") == 1


def test_the_old_transport():
    with MockServer(transport="sse") as mock:
        with exchange(mock.target, "POST", initialize("2024-11-05")) as response:
            assert response.status == 405
        with exchange(mock.target, "GET") as stream:
            first = event(stream)
            assert first["event"] == "endpoint"
            assert post(urljoin(mock.target, first["data"]), initialize("2024-11-05")) == (202, None)
            assert json.loads(event(stream)["data"])["result"]["protocolVersion"] == "2024-11-05"


def test_one_connection_carries_many_requests_even_chunked_ones(mock):
    call = modern("tools/call", name="count")
    with closing(http.client.HTTPConnection(urlsplit(mock.target).netloc)) as connection:
        sockets, body = set(), json.dumps(call).encode()
        for expected in "123":
            connection.request("POST", "/mcp", iter([body[:9], body[9:]]), {**POST, **headers_for(call)})
            sockets.add(connection.sock)
            assert json.load(connection.getresponse())["result"]["content"][0]["text"] == expected
    assert len(sockets) == 1


@pytest.mark.parametrize("data", [b"nonsense\r\n", b"POST /mcp HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n"])
def test_malformed_http_gets_400(mock, data):
    with socket.create_connection(("127.0.0.1", urlsplit(mock.target).port), 10) as connection:
        connection.sendall(data)
        assert connection.recv(12) == b"HTTP/1.1 400"
