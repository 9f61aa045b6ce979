"""Bytes in, records out: what the taps and the mock rely on."""

import gzip
import json
import random
import zlib

import pytest

import mcpref
from mcpref.recording.observer import HttpObserver, StdioObserver
from mcpref.trace import Tracer

URL = "http://server.test/mcp"
JSON = {"Content-Type": "application/json"}
EVENTS = {"Content-Type": "text/event-stream"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
PONG = {"jsonrpc": "2.0", "id": 1, "result": {}}
INITIALIZE = {**PING, "method": "initialize"}


def encoded(value):
    return value if isinstance(value, bytes) else json.dumps(value).encode()


def in_pieces(data, seed):
    chance, at = random.Random(seed), 0
    while at < len(data):
        yield data[at : (at := at + chance.choice([1, 2, 7, 300]))]


def outline(records):
    return [(each["kind"], each.get("problem") or each.get("message", each.get("data"))) for each in records]


class Watched:
    def __init__(self):
        self.records = []
        self.observer = HttpObserver(Tracer("s", self.records.append))

    def exchange(self, body=PING, headers=JSON, *, reply=PONG, reply_headers=JSON, status=200, url=URL, complete=True):
        """The records of one exchange. Without a body it is a GET."""
        before = len(self.records)
        exchange = self.observer.request("POST" if body else "GET", url, headers, encoded(body))
        exchange.response(status, reply_headers)
        for piece in [reply] if len(encoded(reply)) > 10_000 else in_pieces(encoded(reply), before):
            exchange.data(piece)
        exchange.end("server", complete)
        return self.records[before:]

    def connection(self, *args, **options):
        (label,) = {record.get("connection") for record in self.exchange(*args, **options)}
        return label


@pytest.fixture
def http():
    return Watched()


@pytest.mark.parametrize("seed", range(20))
def test_lines_are_found_however_the_bytes_are_cut(seed):
    records = []
    observer = StdioObserver(Tracer("s", records.append))
    lines = [
        encoded([PING]),
        b"banner",
        b'{"jsonrpc": "2.0", "x": "\xff"}',
        b'{"jsonrpc": NaN}',
        b"[" * 300 + b"]" * 300,
    ]
    for piece in in_pieces(b"\r\n".join([*lines, b"null"]), seed):
        observer.data("receive", piece)
    observer.end("server", "gone", code=3)
    assert json.dumps(outline(records)) == json.dumps(
        [
            ("message", [PING]),
            ("unparsed", "not JSON"),
            ("unparsed", "not UTF-8"),
            ("message", {"jsonrpc": "2.0", "x": "\ufffd"}),
            ("unparsed", "not JSON"),
            ("message", {"jsonrpc": float("nan")}),
            ("unparsed", "too long"),
            ("message", None),
            ("end", None),
        ]
    )
    assert len({record["connection"] for record in records}) == 1 and records[-1]["code"] == 3


def test_a_plain_exchange_has_one_label_and_no_end(http):
    records = http.exchange()
    assert outline(records) == [("http", None), ("message", PING), ("http", None), ("message", PONG)]
    assert len({record["exchange"] for record in records + http.exchange()}) == 2
    assert not any("connection" in record for record in records)


@pytest.mark.parametrize(
    "status, reply, complete, expected",
    [
        (200, b"<html>", True, [("unparsed", "not JSON")]),
        (200, b'{"jsonrpc', False, [("body", '{"jsonrpc'), ("end", None)]),
        (202, b"Accepted", True, [("body", "Accepted")]),
        (401, {"error": "invalid_token"}, True, [("body", {"error": "invalid_token"})]),
        (400, {"jsonrpc": "2.0", "error": {}}, True, [("message", {"jsonrpc": "2.0", "error": {}})]),
    ],
)
def test_a_body_is_a_message_only_if_it_is_or_should_be_one(http, status, reply, complete, expected):
    assert outline(http.exchange(status=status, reply=reply, complete=complete))[3:] == expected


@pytest.mark.parametrize(
    "encoding, compress",
    [
        ("identity", bytes),
        ("gzip", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])),
        ("deflate", zlib.compress),
        ("deflate", lambda data: zlib.compress(data)[2:-4]),
    ],
)
def test_events_are_read_through_any_compression(http, encoding, compress):
    large = {**PONG, "result": {"text": "x" * 200_000}}
    stream = b"id: 7\ndata:\n\n: comment\n\nevent: other\ndata: hi\n\ndata: %b\r\n\r\n" % encoded(large)
    records = http.exchange(reply=compress(stream), reply_headers={**EVENTS, "Content-Encoding": encoding})
    assert outline(records)[3:] == [("sse", None), ("sse", "hi"), ("sse", None), ("message", large), ("end", None)]
    assert (records[3]["id"], records[-1]["by"], records[-1]["complete"]) == ("7", "server", True)


@pytest.mark.parametrize("encoding", ["br", "gzip"])
def test_a_body_that_cannot_be_decoded_is_not_blamed_for_its_json(http, encoding):
    last = http.exchange(reply=b"\x1f" * 20, reply_headers={**JSON, "Content-Encoding": encoding})[-1]
    assert last["kind"] == "note" and "not recorded" in last["text"]


def test_an_event_that_is_too_long_costs_no_other(http):
    stream = b"data: %b\n\ndata: %b\n\n" % (b"x" * (mcpref.Limits().message_size + 9), encoded(PONG))
    records = http.exchange(reply=stream, reply_headers=EVENTS)
    assert outline(records)[3:] == [("unparsed", "too long"), ("sse", None), ("message", PONG), ("end", None)]


def test_sessions_are_told_apart(http):
    first, second = (http.connection(INITIALIZE, reply_headers={"Mcp-Session-Id": name}) for name in "ab")
    a, b, unknown, again = (http.connection(PING, {"mcp-session-id": name}) for name in "abcc")
    assert (a, b, again) == (first, second, unknown)
    assert len({a, b, unknown, http.connection(INITIALIZE), None}) == 5


def test_posts_belong_to_the_stream_that_announced_their_endpoint(http):
    get = {"body": b"", "headers": {"Accept": "text/event-stream"}, "reply_headers": EVENTS}
    streams = [http.connection(**get, reply=b"event: endpoint\ndata: /post?s=%d\n\n" % n) for n in range(2)]
    posts = [http.connection(INITIALIZE, url=f"http://server.test/post?s={n}") for n in range(2)]
    assert posts == streams and len({*streams, None}) == 3


def test_credentials_are_masked_also_where_they_are_repeated(http):
    secrets = [f"{word}0value" for word in "bearer cookie set session endpoint code verifier access moved".split()]
    bearer, cookie, set_cookie, session, endpoint, code, verifier, access, moved = secrets
    http.exchange(
        headers={"Authorization": f"Bearer {bearer}", "Cookie": f"theme=dark; sid={cookie}"},
        reply_headers={"Set-Cookie": f"sid={set_cookie}; Domain=server.test", "Mcp-Session-Id": session},
    )
    http.exchange(b"", reply=f"event: endpoint\ndata: /post?s={endpoint}\n\n".encode(), reply_headers=EVENTS)
    http.exchange(b"", status=302, reply_headers={"Location": f"/callback?code={moved}"})
    form = f"grant_type=authorization_code&code={code}&code_verifier={verifier}".encode()
    login = http.exchange(form, FORM, reply={"access_token": access, "token_type": "Bearer"})
    http.exchange(form, FORM, reply=b'{"refresh_token": "cut0value', complete=False)
    repeated = http.exchange(reply={**PONG, "result": {"text": " ".join([*secrets, "dark server.test"])}})
    assert "0value" not in json.dumps(http.records)
    assert repeated[-1]["message"]["result"]["text"] == "*** " * len(secrets) + "dark server.test"
    assert all(record["oauth"] for record in login) and login[1]["data"]["grant_type"] == "authorization_code"


def test_the_secrets_of_an_open_stream_outlast_any_number_of_newer_ones(http):
    stream = http.observer.request("GET", URL, {"Authorization": "Bearer token0value"}, b"")
    stream.response(200, EVENTS)
    stream.data(b"event: endpoint\ndata: /post?s=endpoint0value\n\n")
    for number in range(450):
        http.exchange(b"", {"Authorization": f"Bearer other{number}"}, reply=b"")
    stream.data(b'data: ["token0value", "endpoint0value"]\n\n')
    assert http.records[-1]["message"] == ["***", "***"]


def test_ids_are_not_taken_for_credentials(http):
    task = "7f3a9c2e4b6d8f0a1c3e5a7b9d2f4a6c"
    message = {**PING, "params": {"taskId": task, "key": "colour"}}
    assert http.exchange(message, {"Mcp-Name": task, "Mcp-Param-Key": "colour"})[1]["message"] == message


def test_a_failure_stays_inside(http, caplog):
    exchange = http.observer.request("POST", "http://[", {}, b"{}")
    exchange.response(200, None)
    exchange.end("client", False)
    assert "could not be recorded" in caplog.text
