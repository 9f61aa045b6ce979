"""Closing ends every thread, even if the peer keeps its end open. On Windows, a shutdown alone wakes nobody."""

import contextlib
import socket
import ssl
import threading
from urllib.parse import urlsplit

import pytest
import trustme

import mcpref
from mcpref.cli import main
from mcpref.mock import MockServer
from mcpref.recording.http_tap import HttpTap
from mcpref.transports.target import ServerTarget

STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n: and no more\n\n"


@contextlib.contextmanager
def no_thread_stays():
    before = set(threading.enumerate())
    yield
    assert [thread.name for thread in set(threading.enumerate()) - before] == []


@contextlib.contextmanager
def stalling(says=b"", context=None):
    """Yields the address of a server that says this much on its first connection, reads nothing, and never hangs up."""
    reached = threading.Event()

    def serve():
        with contextlib.suppress(OSError):
            peer = stack.enter_context(listener.accept()[0])
            if context:
                peer = stack.enter_context(context.wrap_socket(peer, server_side=True))
            peer.recv(1)
            peer.sendall(says)
        reached.set()

    with socket.create_server(("127.0.0.1", 0)) as listener, contextlib.ExitStack() as stack:
        listener.settimeout(20)
        thread = threading.Thread(target=serve)
        thread.start()
        yield f"127.0.0.1:{listener.getsockname()[1]}", reached
        thread.join()


@pytest.mark.parametrize("stage", ["handshake", "sending", "headers", "stream", "stream in TLS"])
def test_a_client(stage, tmp_path):
    context, options = None, {"protocol_version": "2026-07-28", "proxies": {}}
    if stage == "stream in TLS":
        ca, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        ca.issue_cert("127.0.0.1").configure_cert(context)
        ca.cert_pem.write_to_path(tmp_path / "ca.pem")
        options["verify"] = tmp_path / "ca.pem"
    if stage == "sending":
        options["extensions"] = {"com.example/large": {"text": "x" * (16 << 20)}}
    scheme = "https" if context or stage == "handshake" else "http"
    with stalling(STREAM if "stream" in stage else b"", context) as (address, reached), no_thread_stays():
        client = mcpref.Client(f"{scheme}://{address}/mcp", **options)
        closer = threading.Thread(target=lambda: (reached.wait(20), client.close()))
        closer.start()
        with pytest.raises(mcpref.Error):
            client.connect()
        closer.join()
        assert reached.is_set()


def test_the_checker():
    with stalling(STREAM) as (address, reached), no_thread_stays():
        assert main(["check", f"http://{address}/mcp", "--timeout", "0.2"]) != 0
        assert reached.wait(5)


def test_the_tap():
    with stalling(STREAM) as (address, _), socket.socket() as client:
        target = ServerTarget(f"http://{address}/mcp", proxies={})
        with no_thread_stays(), HttpTap(target, None) as tap:
            client.connect(tap.server_address)
            client.sendall(b"POST /mcp HTTP/1.1\r\nHost: localhost\r\n\r\n")
            tap.handle_request()
            assert client.recv(12) == b"HTTP/1.1 200"


def test_the_mock():
    with socket.socket() as client, no_thread_stays(), MockServer(transport="sse") as mock:
        client.connect(("127.0.0.1", urlsplit(mock.target).port))
        client.sendall(b"GET /sse HTTP/1.1\r\n\r\n")
        assert client.recv(12) == b"HTTP/1.1 200"
