"""Requests through HTTP and HTTPS proxies."""

import base64
import json
import socket
import sys
from urllib.parse import urlsplit

import pytest

import mcpref
from mcpref.mock import MockServer
from tests.network.support import CA_VARIABLES, Proxy, echo, over_each_transport, server_context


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
    program = (
        "import json, os, pathlib, subprocess, sys;"
        f"pathlib.Path(sys.argv[1]).write_text(json.dumps([os.environ.get(name) for name in {names}]));"
        "subprocess.run(sys.argv[2:])"
    )
    assert echo([sys.executable, "-c", program, str(seen), *MockServer().target]) == "hi"
    assert json.loads(seen.read_text()) == [f"value-of-{name}" for name in names]
