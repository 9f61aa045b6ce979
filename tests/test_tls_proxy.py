"""TLS, client certificates and proxies, with a real TLS server and a real proxy on loopback."""

import base64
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
from mcpref.auth import OAuth
from mcpref.cli import main
from mcpref.mock import AuthorizationServer, MockServer
from tests.auth.site import approve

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


@over_each_transport
def test_verify_names_the_ca(https, ca, pem):
    assert echo(https, verify=pem(ca.cert_pem)) == "hi"


@pytest.mark.parametrize("variable", CA_VARIABLES)
def test_a_variable_names_the_ca(https, ca, pem, monkeypatch, variable):
    monkeypatch.setenv(variable, pem(ca.cert_pem))
    assert echo(https) == "hi"


@pytest.fixture
def system_store(ca, monkeypatch):
    """Adds the CA to what `ssl` loads by default, without touching this machine's store."""

    def load_default_certs(context, load=ssl.SSLContext.load_default_certs):
        load(context)
        ca.configure_trust(context)

    monkeypatch.setattr(ssl.SSLContext, "load_default_certs", load_default_certs)
    monkeypatch.setenv("SSL_CERT_DIR", f"unused-{id(ca)}")  # What other tests have loaded is not used again.


@pytest.mark.parametrize("proxy_scheme", [None, "http", "https"])
def test_the_systems_store_is_trusted(system_store, https, ca, running, proxy_scheme):
    proxy = running(Proxy(https, server_context(ca) if proxy_scheme == "https" else None))
    assert echo(https, proxies={"https": proxy.origin} if proxy_scheme else {}) == "hi"
    assert bool(proxy.heads) == bool(proxy_scheme)


def test_a_login_trusts_the_systems_store(system_store, ca, running, monkeypatch):
    with MockServer(transport="streamable_http", oauth=(provider := AuthorizationServer())) as mock:
        front = running(Relay(mock.target, server_context(ca)))
        monkeypatch.setattr("mcpref.mock.oauth._origin", lambda request: front.origin)
        auth = OAuth(
            front.url, on_authorize=lambda url: approve(url.replace(front.origin, mock.target.removesuffix("/mcp"), 1))
        )
        assert echo(front.url, auth=auth) == "hi"
    assert provider.grants == ["authorization_code"]


def test_the_checker_trusts_the_systems_store(system_store, https, mock, monkeypatch):
    lookups = []
    monkeypatch.setattr("requests.utils.get_environ_proxies", lookups.append)
    assert main(["check", https, "--only", "tools*"]) == 0
    assert lookups == [https]  # It is slow, and a check makes many connections.
    assert "tools/list" in [request.rpc_method for request in mock.requests]


def test_a_damaged_systems_store_leaves_the_bundle_trusted(https, ca, pem, monkeypatch):
    # Python loads a Windows store in one piece, so that one bad certificate in it raises an error.
    monkeypatch.setattr(ssl.SSLContext, "load_default_certs", lambda self: self.load_verify_locations(cadata=b"bad"))
    monkeypatch.setattr("requests.adapters.DEFAULT_CA_BUNDLE_PATH", pem(ca.cert_pem))
    assert echo(https) == "hi"


def test_the_bundle_of_requests_is_trusted_too(https, ca, pem, monkeypatch):
    monkeypatch.setattr("requests.adapters.DEFAULT_CA_BUNDLE_PATH", pem(ca.cert_pem))
    assert echo(https) == "hi"


@pytest.mark.parametrize("source", ["verify", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_a_named_bundle_shuts_the_systems_store_out(system_store, https, pem, monkeypatch, source):
    other = pem(trustme.CA().cert_pem)
    monkeypatch.setenv(source, other)
    with pytest.raises(mcpref.TransportError, match=f"CERTIFICATE_VERIFY_FAILED.*only the CAs that {source} names"):
        echo(https, verify=other if source == "verify" else True)


@pytest.mark.parametrize("peer", ["server", "proxy"])
def test_the_systems_store_does_not_excuse_another_hosts_certificate(system_store, https, mock, ca, running, peer):
    wrong = running(Proxy(https, server_context(ca, "other.test")))
    with pytest.raises(mcpref.TransportError, match="mismatch|doesn't match"):
        echo(https, proxies={"https": wrong.origin}) if peer == "proxy" else echo(wrong.url)
    assert not wrong.heads


def test_a_client_certificate_stays_with_its_client(system_store, mock, ca, pem, running):
    front = running(Relay(mock.target, server_context(ca, clients_of=ca)))
    assert echo(front.url, cert=pem(ca.issue_cert("client.test").private_key_and_cert_chain_pem)) == "hi"
    with pytest.raises(mcpref.TransportError):
        echo(front.url)


def test_cas_are_loaded_once_and_never_for_plain_http(https, mock, ca, pem, monkeypatch):
    loads = []
    monkeypatch.setattr(ssl.SSLContext, "load_default_certs", lambda context: loads.append(context))
    monkeypatch.setenv("SSL_CERT_FILE", pem(ca.cert_pem))
    assert (echo(mock.target), len(loads)) == ("hi", 0)
    assert (echo(https), echo(https), len(loads)) == ("hi", "hi", 1)


def test_verify_wins_over_the_variables(https, ca, pem, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", pem(ca.cert_pem))
    with pytest.raises(mcpref.TransportError, match="CERTIFICATE_VERIFY_FAILED"):
        echo(https, verify=pem(trustme.CA().cert_pem))


@pytest.mark.parametrize("options", [{}, {"verify": None}])
def test_an_unknown_ca_is_refused_with_the_cure(https, mock, options):
    with pytest.raises(mcpref.TransportError, match="CERTIFICATE_VERIFY_FAILED.*REQUESTS_CA_BUNDLE") as caught:
        echo(https, **options)
    assert not caught.value.maybe_sent
    assert not mock.requests


def test_a_certificate_for_another_host_is_refused(mock, ca, pem, running):
    front = running(Relay(mock.target, server_context(ca, "other.test")))
    with pytest.raises(mcpref.TransportError, match="mismatch|doesn't match"):
        echo(front.url, verify=pem(ca.cert_pem))
    assert not mock.requests


@pytest.mark.filterwarnings("ignore:Unverified HTTPS request")
def test_verification_can_be_switched_off(https):
    assert echo(https, verify=False) == "hi"


@pytest.mark.parametrize("option", ["verify", "cert"])
def test_a_missing_file_is_named(https, tmp_path, option):
    with pytest.raises(mcpref.ConfigError, match="absent.pem"):
        echo(https, **{option: str(tmp_path / "absent.pem")})


@over_each_transport
@pytest.mark.parametrize("files", ["one file", "two files"])
def test_a_client_certificate(mock, ca, pem, running, files):
    front = running(Relay(mock.target, server_context(ca, clients_of=ca)))
    mine = ca.issue_cert("client.test")
    both = (pem(mine.cert_chain_pems[0]), pem(mine.private_key_pem))
    cert = both if files == "two files" else pem(mine.private_key_and_cert_chain_pem)
    assert echo(front.url, verify=pem(ca.cert_pem), cert=cert) == "hi"


def test_paths_may_be_path_objects(mock, ca, running, tmp_path):
    front = running(Relay(mock.target, server_context(ca, clients_of=ca)))
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    ca.issue_cert("client.test").private_key_and_cert_chain_pem.write_to_path(tmp_path / "me.pem")
    assert echo(front.url, verify=tmp_path / "ca.pem", cert=tmp_path / "me.pem") == "hi"


def test_a_server_that_wants_a_client_certificate_refuses_us_without(mock, ca, pem, running):
    front = running(Relay(mock.target, server_context(ca, clients_of=ca)))
    with pytest.raises(mcpref.TransportError):
        echo(front.url, verify=pem(ca.cert_pem))
    assert not mock.requests


@pytest.mark.parametrize("peer", ["server", "proxy"])
def test_a_peer_that_is_silent_while_connecting_times_out(peer):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        proxies = {"https": f"http://{address}"} if peer == "proxy" else None
        with pytest.raises(mcpref.Timeout):
            echo(f"https://{address}/mcp", proxies=proxies, startup_timeout=0.3)


@over_each_transport
@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY", "ALL_PROXY"])
def test_every_plain_request_goes_through_the_proxy(mock, running, monkeypatch, variable):
    proxy = running(Proxy(mock.target))
    monkeypatch.setenv(variable, proxy.origin)
    assert echo(mock.target) == "hi"
    assert len(proxy.heads) >= len(mock.requests) > 0  # an aborted request may have got only as far as the proxy
    assert all(head.split()[1].startswith(mock.target.rpartition("/")[0]) for head in proxy.heads)


@over_each_transport
@pytest.mark.parametrize("proxy_scheme", ["http", "https"])
def test_https_is_tunnelled_and_each_side_sees_only_its_own_secret(
    https, mock, ca, pem, running, monkeypatch, proxy_scheme
):
    proxy = running(Proxy(https, server_context(ca) if proxy_scheme == "https" else None))
    monkeypatch.setenv("HTTPS_PROXY", proxy.origin.replace("://", "://me:proxy-secret@"))
    assert echo(https, verify=pem(ca.cert_pem), headers={"X-Api-Key": "server-secret"}) == "hi"
    assert {tuple(head.split()[:2]) for head in proxy.heads} == {("CONNECT", urlsplit(https).netloc)}
    login = base64.b64encode(b"me:proxy-secret").decode()
    assert all(login in head and "server-secret" not in head for head in proxy.heads)
    assert {request.headers.get("x-api-key") for request in mock.requests} == {"server-secret"}
    assert not any("proxy-authorization" in request.headers for request in mock.requests)


@pytest.mark.parametrize("proxy_scheme", ["http", "https"])
def test_giving_up_hangs_up_inside_a_tunnel(https, mock, ca, pem, running, proxy_scheme):
    def give_up(progress):
        raise InterruptedError

    proxy = running(Proxy(https, server_context(ca) if proxy_scheme == "https" else None))
    with mcpref.connect(https, verify=pem(ca.cert_pem), proxies={"https": proxy.origin}) as client:
        with pytest.raises(InterruptedError):
            client.call_tool("wait", on_progress=give_up)
        mock.wait_for("tools/call", kind="cancelled")
        assert client.call_tool("echo", {"text": "hi"}).text == "hi"


@pytest.mark.parametrize(
    ("no_proxy", "proxied"), [("127.0.0.1", False), ("a.test, 127.0.0.0/8", False), ("*", False), ("a.test", True)]
)
def test_no_proxy(mock, running, monkeypatch, no_proxy, proxied):
    proxy = running(Proxy(mock.target))
    monkeypatch.setenv("HTTP_PROXY", proxy.origin)
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert echo(mock.target) == "hi"
    assert bool(proxy.heads) == proxied


def test_the_proxies_option_replaces_the_variables(mock, running, monkeypatch):
    from_variable, from_option = running(Proxy(mock.target)), running(Proxy(mock.target))
    monkeypatch.setenv("HTTP_PROXY", from_variable.origin)
    assert echo(mock.target, proxies={}) == echo(mock.target, proxies={"http": from_option.origin}) == "hi"
    assert from_option.heads and not from_variable.heads


@pytest.mark.parametrize("trouble", ["refuses", "is down"])
def test_a_failing_proxy_is_named_without_its_password(https, mock, running, trouble):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        down = f"http://127.0.0.1:{unused.getsockname()[1]}"
        origin = running(Proxy(https, refuse=True)).origin if trouble == "refuses" else down
        with pytest.raises(mcpref.TransportError, match="proxy.*(407|refused)") as caught:
            echo(https, proxies={"https": origin.replace("://", "://me:proxy-secret@")})
    assert "proxy-secret" not in str(caught.value)
    assert not caught.value.maybe_sent
    assert not mock.requests


def test_a_stdio_server_inherits_the_proxy_and_ca_variables(monkeypatch, tmp_path):
    names = ["HTTP_PROXY", "https_proxy", "NO_PROXY", *CA_VARIABLES]
    for name in names:
        monkeypatch.setenv(name, f"value-of-{name}")
    seen = tmp_path / "env"
    assert echo(["sh", "-c", 'env > "$0" && exec "$@"', str(seen), *MockServer().target]) == "hi"
    assert {f"{name}=value-of-{name}" for name in names} <= set(seen.read_text().splitlines())
