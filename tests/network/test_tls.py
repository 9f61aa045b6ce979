"""Which certificates a client trusts, and those that it presents."""

import socket
import ssl

import pytest
import trustme

import mcpref
from mcpref.auth import OAuth
from mcpref.cli import main
from mcpref.mock import AuthorizationServer, MockServer
from tests.auth.site import approve
from tests.network.support import CA_VARIABLES, Proxy, Relay, echo, over_each_transport, server_context


@over_each_transport
def test_verify_names_the_ca(https, ca, pem):
    assert echo(https, verify=pem(ca.cert_pem)) == "hi"


@pytest.mark.parametrize("variable", CA_VARIABLES)
def test_a_variable_names_the_ca(https, ca, pem, monkeypatch, variable):
    monkeypatch.setenv(variable, pem(ca.cert_pem))
    assert echo(https) == "hi"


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
