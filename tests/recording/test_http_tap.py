"""The HTTP tap changes nothing that it need not: a client fares through it as it would without it."""

import contextlib
import json
import os
import queue
import signal
import socket
import struct
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import mcpref
from mcpref.auth import OAuth
from mcpref.cli import main
from mcpref.mock import AuthorizationServer, MockServer
from mcpref.recording.format import read
from mcpref.recording.http_tap import HttpTap
from mcpref.transports.target import ServerTarget
from mcpref.wire.revisions import MODERN, REVISIONS
from tests.network.support import Proxy, Relay, ca, plain_environment, running, server_context, system_store  # noqa: F401
from tests.platforms import WINDOWS, needs_signals, needs_tcp_reset

HTTP = "streamable_http"
EVERY_KIND = [(HTTP, revision, reply) for revision in REVISIONS for reply in ("json", "sse")]
EVERY_KIND += [("sse", revision, "json") for revision in REVISIONS if revision not in MODERN]
GET = b"GET /mcp HTTP/1.1\r\nHost: localhost\r\n\r\n"
STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"


class Tapped:
    def __init__(self, url):
        self.records, self._ends = [], queue.Queue()
        self._tap = HttpTap(ServerTarget(url), self._record)
        self.url = self._tap.url
        self._thread = threading.Thread(target=self._tap.serve_forever, args=[0.01])
        self._thread.start()

    def _record(self, record):
        self.records.append(record)
        if record["kind"] == "end":
            self._ends.put(record)

    def next_end(self):
        end = self._ends.get(timeout=20)
        return end["by"], end["complete"]

    def close(self):
        self._tap.shutdown()
        self._tap.server_close()
        self._thread.join()

    def messages(self, direction):
        return [r["message"] for r in self.records if r["kind"] == "message" and r["direction"] == direction]


class Wire:
    """The test plays both the client and the server of a tap, byte by byte."""

    def __init__(self, stack):
        self._stack = stack
        self.listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.listener.settimeout(20)
        self.host = b"127.0.0.1:%d" % self.listener.getsockname()[1]
        self.tap = stack.enter_context(contextlib.closing(Tapped(f"http://{self.host.decode()}/mcp")))

    def send(self, request):
        client = self._stack.enter_context(socket.create_connection(("127.0.0.1", urlsplit(self.tap.url).port), 20))
        client.sendall(request)
        return client

    def open(self, request=GET, end=b"\r\n\r\n"):
        """The client's socket, the server's socket, and the request as the server got it."""
        client = self.send(request)
        server = self._stack.enter_context(self.listener.accept()[0])
        server.settimeout(20)
        return client, server, until(server, end)


def until(connection, end=None):
    """What arrives up to `end`, or else up to the hang-up."""
    data = b""
    while not (end and data.endswith(end)) and (byte := connection.recv(1)):
        data += byte
    return data


@pytest.fixture
def wire():
    with contextlib.ExitStack() as stack:
        yield Wire(stack)


@pytest.mark.parametrize("transport, revision, reply", EVERY_KIND)
def test_two_clients_at_once_are_served_and_told_apart(running, transport, revision, reply):  # noqa: F811
    with MockServer(transport=transport, revision=revision, reply=reply) as mock:
        tap, both = running(Tapped(mock.target)), threading.Barrier(2, timeout=20)

        def talk(name):
            with mcpref.connect(tap.url, transport=transport, protocol_version=revision) as client:
                both.wait()
                return [client.call_tool("echo", {"text": name}).text for _ in range(3)]

        with ThreadPoolExecutor(2) as pool:
            assert list(pool.map(talk, ["ann", "bob"])) == [["ann"] * 3, ["bob"] * 3]
        assert sorted(map(json.dumps, tap.messages("send"))) == sorted(map(json.dumps, mock.received))

    scope = "exchange" if revision in MODERN else "connection"
    messages = [record for record in tap.records if record["kind"] == "message"]
    replies = {(r[scope], r["message"]["id"]): r["message"]["result"] for r in messages if "result" in r["message"]}
    calls = [record for record in messages if record["message"].get("method") == "tools/call"]
    for call in calls:
        text = call["message"]["params"]["arguments"]["text"]
        assert replies[call[scope], call["message"]["id"]]["content"][0]["text"] == text
    connections = {record.get("connection") for record in tap.records}
    assert len(calls) == 6 and (connections == {None} if revision in MODERN else len(connections - {None}) == 2)
    assert revision in MODERN or None not in connections


def outcome(url, transport):
    try:
        with mcpref.connect(url, transport=transport, timeout=20) as client:
            return client.call_tool("echo", {"text": "hi"}).text
    except mcpref.Error as error:
        return type(error), error.maybe_sent, getattr(error, "status", None)


IN_BOTH = "gzip deflate redirect-307 redirect-308 redirect-elsewhere redirect-loop connection-close interim-responses"
IN_BOTH += " accepted-200 accepted-204 http-401 http-500 http-502 web-page"
STREAMABLE = "chunked-json json-as-text odd-content-type redirect-302 http-303 session-expires sessionless post-only"
STREAMABLE += " get-web-page get-no-headers sse-breaks-resumably sse-polling cut-off-reply invalid-json events-as-json"
FAULTY = [(HTTP, fault) for fault in f"{IN_BOTH} {STREAMABLE}".split()]
FAULTY += [("sse", fault) for fault in f"{IN_BOTH} absolute-endpoint absolute-endpoint+gzip foreign-endpoint".split()]


@pytest.mark.parametrize("transport, faults", FAULTY)
def test_a_fault_has_the_same_outcome_through_the_tap(running, transport, faults, caplog):  # noqa: F811
    with MockServer(transport=transport, faults=faults.split("+")) as mock:
        direct = outcome(mock.target, transport)
    with MockServer(transport=transport, faults=faults.split("+")) as mock:
        tap = running(Tapped(mock.target))
        assert outcome(tap.url, transport) == direct
        requests = [record for record in tap.records if record["kind"] == "http" and record["direction"] == "send"]
        posts = [request for request in mock.requests if request.method == "POST"]
        assert [request["method"] for request in requests].count("POST") == len(posts)  # None went around the tap.
    assert direct != "hi" or '"text": "hi"' in json.dumps(tap.messages("receive"))
    assert "could not be recorded" not in caplog.text


def test_a_clients_cookies_are_passed_on_and_not_kept_for_the_next(running):  # noqa: F811
    with MockServer(transport=HTTP, revision="2025-11-25", faults=["sticky-balancer"]) as mock:
        tap = running(Tapped(mock.target))
        for _ in range(2):
            with mcpref.connect(tap.url, protocol_version="2025-11-25") as client:
                assert client.call_tool("echo", {"text": "hi"}).text == "hi"
    without = [request.rpc_method for request in mock.requests if "cookie" not in request.headers]
    assert without == ["initialize"] * 2
    assert mock.requests[-1].headers["cookie"].partition("=")[2] not in str(tap.records)


def test_cancelling_reaches_a_modern_server(running):  # noqa: F811
    with MockServer(transport=HTTP) as mock, mcpref.connect((tap := running(Tapped(mock.target))).url) as client:
        call = client.submit("wait", {"seconds": 100})
        mock.wait_for("tools/call")
        call.cancel()
        mock.wait_for("tools/call", kind="cancelled")
        assert tap.next_end() == ("client", False)


def test_only_what_names_the_tap_or_the_hop_is_changed(wire):
    ends = b"X-Twice: 1\r\nX-Twice: 2\r\nx-odd: \xe9\r\nContent-Length: 2\r\n\r\n{}"
    hop = b"Connection: X-Hop\r\nX-Hop: 1\r\nKeep-Alive: timeout=5\r\n"
    start = b"PATCH /a%2Fb?c=%20 HTTP/1.1\r\n"
    client, server, got = wire.open(start + b"Host: localhost:1\r\nOrigin: http://localhost:1\r\n" + hop + ends, b"{}")
    assert got == start + b"Host: %b\r\nOrigin: http://%b\r\n" % (wire.host, wire.host) + ends
    server.sendall(b"HTTP/1.1 307 Over There\r\nLocation: http://%b/b?c\r\n" % wire.host + hop + ends)
    assert until(client, b"{}") == b"HTTP/1.1 307 Over There\r\nLocation: http://localhost:1/b?c\r\n" + ends

    # Both connections serve again. Another page on loopback is for the server to judge.
    rest = b"\r\nOrigin: http://localhost:2\r\n"
    chunks = b"Transfer-Encoding: chunked\r\n\r\n1;x\r\n[\r\n1\r\n]\r\n0\r\n\r\n"
    client.sendall(b"POST / HTTP/1.1\r\nHost: localhost:1" + rest + chunks)
    assert until(server, b"[]") == b"POST / HTTP/1.1\r\nHost: " + wire.host + rest + b"Content-Length: 2\r\n\r\n[]"


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_an_endpoint_is_moved_however_it_arrives_and_nothing_else_is(wire, newline):
    client, server, _ = wire.open()
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server.sendall(STREAM + b"\r\n: hi\n")
    assert until(client, b": hi\n") == STREAM + b"\r\n: hi\n"
    other = b"event: other\ndata: http://%b/\n\n" % wire.host
    stream = (other + b'data: http://%b/post?s=1\nevent: endpoint\n\ndata: {"half').replace(b"\n", newline)
    for byte in stream % wire.host:
        server.sendall(bytes([byte]))
    assert until(client, b"half") == stream % b"localhost"


@pytest.mark.parametrize(
    "response", [b"", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{", STREAM + b"Transfer-Encoding: chunked\r\n\r\n"]
)
@pytest.mark.parametrize("who", ["client", "server"])
def test_a_hang_up_is_passed_on_as_it_is(wire, who, response):
    client, server, _ = wire.open()
    server.sendall(response)
    assert not response or until(client, response) == response
    leaving, staying = (client, server) if who == "client" else (server, client)
    leaving.close()
    assert (until(staying), wire.tap.next_end()) == (b"", (who, False))


@pytest.mark.parametrize("reset", [False, pytest.param(True, marks=needs_tcp_reset)])
def test_a_body_that_ends_by_closing_still_shows_whether_it_is_whole(wire, reset):
    client, server, _ = wire.open()
    server.sendall(STREAM + b"\r\ndata: {")
    until(client, b"{")
    server.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("HH" if WINDOWS else "ii", reset, 0))
    server.close()
    with pytest.raises(ConnectionResetError) if reset else contextlib.nullcontext():
        assert until(client) == b""
    assert wire.tap.next_end() == ("server", not reset)


@pytest.mark.parametrize(
    "status, request_",
    [
        (403, b"GET /mcp HTTP/1.1\r\nHost: localhost.example.test\r\n\r\n"),
        (403, b"GET /mcp HTTP/1.1\r\nHost: localhost\r\nHost: example.test\r\n\r\n"),
        (403, b"GET /mcp HTTP/1.0\r\n\r\n"),
        (403, b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nOrigin: http://example.test\r\nContent-Length: 2\r\n\r\n{}"),
        (403, b"GET /mcp HTTP/1.1\r\nHost: localhost\r\nOrigin: null\r\n\r\n"),
        (400, b"GET http://SERVER/mcp HTTP/1.1\r\nHost: localhost\r\n\r\n"),
        (400, b"GET @SERVER/mcp HTTP/1.1\r\nHost: localhost\r\n\r\n"),
        (400, b"CONNECT SERVER HTTP/1.1\r\nHost: localhost\r\n\r\n"),
        (400, b"GET /mcp HTTP/1.1\r\nHost: localhost\r\nno header\r\nOrigin: null\r\n\r\n"),
        (400, b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: -1\r\n\r\n"),
        (400, b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n"),
        (413, b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\n"),
        (400, b'{"jsonrpc": "2.0", "id": 1}\n'),
    ],
)
def test_a_refused_request_goes_no_further(wire, status, request_):
    answer = until(wire.send(request_.replace(b"SERVER", wire.host)))
    assert answer.startswith(b"HTTP/1.1 %d " % status) and b"mcpref tap: " in answer
    assert [record["kind"] for record in wire.tap.records] == ["note"]
    assert wire.open()[2].startswith(b"GET /mcp HTTP/1.1\r\nHost: 127.0.0.1")  # It is the first that the server gets.


def test_a_path_that_looks_like_a_host_stays_a_path(wire):
    with socket.create_server(("127.0.0.1", 0)) as other:
        host = b"127.0.0.1:%d" % other.getsockname()[1]
        assert b"/%b/mcp HTTP/1.1" % host in wire.open(GET.replace(b"/mcp", b"//%b/mcp" % host))[2]


def test_an_unreachable_server_is_a_502_and_a_record(running):  # noqa: F811
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        tap = running(Tapped(f"http://127.0.0.1:{unused.getsockname()[1]}/mcp?key=hunter2"))
        with pytest.raises(mcpref.Error, match="502.*cannot reach"):
            mcpref.connect(tap.url)
    assert tap.next_end() == ("server", False) and "hunter2" not in json.dumps(tap.records)


def test_https_and_proxies_are_set_up_as_for_the_client(running, ca, tmp_path, monkeypatch):  # noqa: F811
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    with MockServer(transport="sse") as mock:
        url = running(Relay(mock.target, server_context(ca))).url
        with pytest.raises(mcpref.Error, match="REQUESTS_CA_BUNDLE"):
            mcpref.connect(running(Tapped(url)).url, transport="sse")
        proxy = running(Proxy(url))
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
        monkeypatch.setenv("HTTPS_PROXY", proxy.origin)
        assert outcome(running(Tapped(url)).url, "sse") == "hi"
        assert proxy.heads[0].startswith("CONNECT 127.0.0.1")


def test_the_systems_store_is_trusted(running, ca, system_store):  # noqa: F811
    with MockServer(transport="sse") as mock:
        url = running(Relay(mock.target, server_context(ca))).url
        assert outcome(running(Tapped(url)).url, "sse") == "hi"


def test_a_token_passes_but_a_login_is_bound_to_the_servers_own_url(running, caplog):  # noqa: F811
    with MockServer(transport=HTTP, oauth=AuthorizationServer(clients={"app": "hunter2"})) as mock:
        tap = running(Tapped(mock.target))
        login = {"client_id": "app", "client_secret": "hunter2", "grant": "client_credentials"}
        with pytest.raises(mcpref.AuthRequired, match="not this server"):
            mcpref.connect(tap.url, auth=OAuth(tap.url, **login))
        assert "give the client a token" in caplog.text
        mcpref.connect(mock.target, auth=OAuth(mock.target, **login)).close()
        token = mock.requests[-1].headers["authorization"]
        with mcpref.connect(tap.url, headers={"Authorization": token}) as client:
            assert client.call_tool("echo", {"text": token}).text == token
    assert token.split()[1] not in json.dumps(tap.records)


@needs_signals
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_command_prints_its_url_and_a_signal_ends_it_in_mid_stream(tmp_path, number):
    recording, pipes = str(tmp_path / "tap.jsonl"), {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    env = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
    with MockServer(transport="sse") as mock:
        command = [sys.executable, "-m", "mcpref", "tap", mock.target.removeprefix("http://"), "--record", recording]
        with subprocess.Popen(command, env=env, cwd=tmp_path, **pipes) as process:
            try:
                with mcpref.connect(process.stdout.readline().strip(), transport="sse") as client:
                    client.ping()
                    process.send_signal(number)
                    assert (*process.communicate(timeout=20), process.returncode) == ("", "", 0)
            finally:
                process.kill()
    records = read(recording)
    assert "ping" in [record.get("message", {}).get("method") for record in records]
    assert "end" not in [record["kind"] for record in records]  # Neither side is blamed.


@pytest.mark.parametrize(
    "words, cause",
    [
        (["http://127.0.0.1:TAKEN/", "--port", "TAKEN"], "the server's own"),
        (["demo", "--port", "TAKEN"], "cannot listen on port"),
        (["demo", "--port", "70000"], "cannot listen on port"),
        (["demo", "--", "server"], "either a URL or"),
        (["--port", "1", "--", "server"], "--port goes with a URL"),
        (["local"], "is a stdio server"),
    ],
)
def test_a_mistake_is_named(words, cause, capsys, tmp_path, monkeypatch):
    (tmp_path / "mcp.json").write_text('{"mcpServers": {"local": {"command": "server"}}}')
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["tap", "--trace", *(word.replace("TAKEN", str(taken.getsockname()[1])) for word in words)]) == 2
    assert cause in capsys.readouterr().err
