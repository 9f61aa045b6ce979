import socket
import threading
from contextlib import ExitStack
from urllib.parse import parse_qs, urlsplit

import pytest

import mcpref
from mcpref.auth import OAuth
from mcpref.mock import MockServer
from tests.auth.site import AUTHORIZE, browse, get


def callback(url):
    return urlsplit(parse_qs(urlsplit(url).query)["redirect_uri"][0])


def test_stray_requests_and_idle_connections_do_not_end_or_block_the_wait(site):
    pages, done = [], threading.Event()

    def browser(url):
        address = callback(url)
        with ExitStack() as idle:
            for junk in [b"", b"GET /callback", b"\x16\x03\x01\r\n\r\n", *[b""] * 70]:
                idle.enter_context(socket.create_connection((address.hostname, address.port))).sendall(junk)
            pages.append(get(f"http://{address.netloc}/favicon.ico"))
            pages.append(get(f"{address.geturl()}?state=stale&error=<script>"))
            pages.append(browse(url))
        done.set()

    OAuth(site.url).login(open_browser=browser)
    assert done.wait(20)
    assert [status for status, _, _ in pages] == [400, 400, 200]
    assert "script" not in pages[1][2] and "Close this tab" in pages[2][2]
    site.echo(OAuth(site.url))


def test_a_browser_command_that_does_not_return_is_not_waited_for(site):
    closed = threading.Event()
    OAuth(site.url).login(open_browser=lambda url: (browse(url), closed.wait(60)))
    closed.set()
    assert site.provider.grants == ["authorization_code"]


def test_a_fixed_redirect_uri_is_listened_at_and_a_taken_port_is_explained(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        uri = f"http://localhost:{taken.getsockname()[1]}/back?to=me"
        with pytest.raises(mcpref.ConfigError, match="cannot listen at .*--no-browser"):
            OAuth(site.url, redirect_uri=uri).login(open_browser=browse)
    for _ in range(2):  # the port is free again at once
        OAuth(site.url, redirect_uri=uri).login(open_browser=browse)
    assert site.seen(AUTHORIZE)[0].query["redirect_uri"] == uri


def test_a_redirect_uri_elsewhere_needs_pasting(site):
    with pytest.raises(mcpref.ConfigError, match="--no-browser"):
        OAuth(site.url, redirect_uri="https://app.example/back").login(open_browser=browse)


def test_the_wait_ends(site):
    with pytest.raises(mcpref.AuthRequired, match="did not come back within 0.2 s"):
        OAuth(site.url).login(open_browser=lambda url: None, wait=0.2)


def test_a_machine_without_a_browser_says_so(site, monkeypatch):
    monkeypatch.setattr("webbrowser.open", lambda url: False)
    with pytest.raises(mcpref.AuthRequired, match="no browser could be opened"):
        OAuth(site.url).login()


def test_a_server_that_lets_guests_in_can_still_be_logged_in_to(site):
    site.routes["/mcp"] = lambda request: None
    OAuth(site.url).login(open_browser=browse)
    assert site.scopes() == ["mcp"]


def test_a_server_without_oauth_says_so():
    with MockServer(transport="streamable_http") as mock, pytest.raises(mcpref.AuthRequired, match="asks for no login"):
        OAuth(mock.target).login(open_browser=browse)
