"""OAuth with no thread to spare, and with no limit on time."""

import math
import socket

import pytest

import mcpref
from tests.auth.site import browse
from tests.check.scarcity import failing_thread


@pytest.mark.parametrize("nth", range(4), ids=["resource", "issuer", "registration", "token"])
def test_a_request_without_a_thread_fails_and_the_next_try_works(site, nth):
    auth = site.oauth()
    with failing_thread("mcpref-oauth", nth), pytest.raises(mcpref.TransportError, match="thread") as caught:
        site.echo(auth)
    assert not isinstance(caught.value, mcpref.AuthRequired) and not caught.value.maybe_sent
    site.echo(auth)


def test_a_refresh_without_a_thread_keeps_the_login(site):
    site.oauth().login()
    auth = site.oauth(on_authorize=None)
    site.provider.expire_tokens()
    with failing_thread("mcpref-oauth", 2), pytest.raises(mcpref.TransportError, match="POST .* thread"):
        site.echo(auth)
    site.echo(auth)
    assert site.provider.grants == ["authorization_code", "refresh_token"]


def test_a_browser_without_a_thread_ends_the_login_and_frees_the_port(site):
    with socket.create_server(("127.0.0.1", 0)) as free:
        redirect_uri = f"http://127.0.0.1:{free.getsockname()[1]}/callback"
    auth = site.oauth(on_authorize=None, redirect_uri=redirect_uri)
    with failing_thread("mcpref-browser", 0), pytest.raises(mcpref.TransportError, match="login: a thread"):
        auth.login(open_browser=browse)
    auth.login(open_browser=browse)
    assert auth.bindings() == 1


def test_the_timeouts_may_be_infinite(site):
    auth = site.oauth(on_authorize=None, timeout=math.inf)
    auth.login(open_browser=browse, wait=math.inf)
    site.provider.expire_tokens()
    site.echo(auth)
    assert site.provider.grants == ["authorization_code", "refresh_token"] and auth.logout()
