"""TLS and a proxy in front of a mock, on loopback. A test module imports the fixtures that it uses."""

import contextlib
import os
import re
import select
import socket
import ssl
import threading
from urllib.parse import urlsplit

import pytest
import trustme

import mcpref
from mcpref.mock import MockServer

CA_VARIABLES = ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"]


class Relay:
    """Passes bytes on to one mock, and to nothing else. With a context it speaks TLS to its clients."""

    def __init__(self, url, context=None):
        self._behind, self._context = urlsplit(url), context
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._stopped, self._stop = socket.socketpair()
        self.origin = f"{'https' if context else 'http'}://127.0.0.1:{self._listener.getsockname()[1]}"
        self.url = self.origin + self._behind.path
        self._threads = [threading.Thread(target=self._accept)]
        self._threads[0].start()

    def close(self):
        self._stop.close()
        for thread in self._threads:  # the first adds the others
            thread.join()
        self._listener.close()
        self._stopped.close()

    def forward(self, data, client):
        return data

    def _readable(self, *sockets):
        ready = select.select([self._stopped, *sockets], [], [])[0]
        return None if self._stopped in ready else ready[0]

    def _accept(self):
        while self._readable(self._listener):
            self._threads.append(threading.Thread(target=self._serve, args=[self._listener.accept()[0]]))
            self._threads[-1].start()

    def _serve(self, client):
        with contextlib.suppress(OSError), contextlib.ExitStack() as sockets:
            sockets.enter_context(client).settimeout(30)
            if self._context:
                client = sockets.enter_context(self._context.wrap_socket(client, server_side=True))
            server = sockets.enter_context(socket.create_connection(("127.0.0.1", self._behind.port)))
            while (source := self._readable(client, server)) and (data := source.recv(65536)):
                server.sendall(self.forward(data, client)) if source is client else client.sendall(data)


class Proxy(Relay):
    """A forward proxy. `heads` has each request that it could read: a CONNECT, or one in plain HTTP."""

    def __init__(self, url, context=None, *, refuse=False):
        self.heads, self._refuse = [], refuse
        super().__init__(url, context)

    def forward(self, data, client):
        # A client that does not pipeline begins each request with a write of its own.
        if not re.match(rb"(CONNECT|GET|POST|DELETE) ", data):
            return data
        while b"\r\n\r\n" not in data:
            data += client.recv(65536)
        self.heads.append(data.partition(b"\r\n\r\n")[0].decode())
        if self._refuse:
            client.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
            return b""
        if data.startswith(b"CONNECT"):
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            return b""
        return re.sub(rb" http://[^/]*", b" ", data, count=1)


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name in [*CA_VARIABLES, "SSL_CERT_DIR"]:
            monkeypatch.delenv(name)


@pytest.fixture
def running():
    """Closes each relay that it is given when the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda relay: stack.enter_context(contextlib.closing(relay))


@pytest.fixture(scope="module")
def ca():
    return trustme.CA()


@pytest.fixture
def pem(tmp_path):
    """Writes a certificate or a key to a new file, and returns its path."""

    def write(blob):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.pem"
        blob.write_to_path(path)
        return str(path)

    return write


def server_context(ca, name="127.0.0.1", *, clients_of=None):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ca.issue_cert(name).configure_cert(context)
    if clients_of:
        clients_of.configure_trust(context)
        context.verify_mode = ssl.CERT_REQUIRED
    return context


@pytest.fixture
def mock(request):
    with MockServer(**getattr(request, "param", {"transport": "streamable_http"})) as server:
        yield server


# The legacy transports make requests of their own, which must take the same route: a GET stream, a DELETE.
over_each_transport = pytest.mark.parametrize(
    "mock",
    [
        pytest.param({"transport": "streamable_http"}, id="modern"),
        pytest.param({"transport": "streamable_http", "revision": "2025-11-25", "reply": "sse"}, id="session"),
        pytest.param({"transport": "sse"}, id="sse"),
    ],
    indirect=True,
)


@pytest.fixture
def https(mock, ca, running):
    return running(Relay(mock.target, server_context(ca))).url


def echo(url, **options):
    with mcpref.connect(url, **options) as client:
        return client.call_tool("echo", {"text": "hi"}).text


@pytest.fixture
def system_store(ca, monkeypatch):
    """Adds the CA to what `ssl` loads by default, without touching this machine's store."""

    def load_default_certs(context, load=ssl.SSLContext.load_default_certs):
        load(context)
        ca.configure_trust(context)

    monkeypatch.setattr(ssl.SSLContext, "load_default_certs", load_default_certs)
    monkeypatch.setenv("SSL_CERT_DIR", f"unused-{id(ca)}")  # What other tests have loaded is not used again.
