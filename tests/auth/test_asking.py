"""When the user is asked for consent, and what a program is told when nobody can be."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import mcpref
from mcpref.auth import FileStore, MemoryStore, OAuth
from mcpref.auth.oauth import for_server
from mcpref.mock.web import Response
from tests.auth.site import AUTHORIZE, REGISTER, TOKEN, approve, browse


def test_a_library_call_names_the_command_and_asks_nobody(site, monkeypatch, token_file):
    monkeypatch.setattr("webbrowser.open", pytest.fail)
    with pytest.raises(mcpref.AuthRequired, match=re.escape(f"run `mcpref login {site.url}`")) as caught:
        site.echo(OAuth(site.url))
    assert caught.value.status == 401 and "resource_metadata" in caught.value.challenge
    assert {request.path for request in site.mock.requests} == {"/mcp"}
    assert not token_file.parent.exists()


@pytest.mark.parametrize("own", ["memory", "file", "settings"])
def test_the_command_is_not_the_cure_where_its_login_would_not_be_used(site, tmp_path, own):
    options = {"memory": {"store": MemoryStore()}, "file": {"store": FileStore(tmp_path / "x")}}.get(
        own, {"scope": "mcp"}
    )
    auth = OAuth(site.url, **options)
    with pytest.raises(mcpref.AuthRequired, match=re.escape("call login() on the OAuth object")):
        site.echo(auth)
    auth.login(open_browser=browse)
    site.echo(auth)


@pytest.mark.parametrize(("file", "words"), [(None, "site"), ("my servers.json", "site -c 'my servers.json'")])
def test_a_configured_server_is_named_with_its_file(site, file, words):
    with pytest.raises(mcpref.AuthRequired, match=f"run `mcpref login {words}`"):
        site.echo(for_server(site.url, {"scope": "mcp"}, name="site", config_file=file))


def test_refreshed_tokens_that_the_server_refuses_end_in_the_login_command(site):
    site.oauth().login()
    site.answer("/mcp", 401)
    with pytest.raises(mcpref.AuthRequired, match=f"run `mcpref login {site.url}`"):
        site.echo(site.oauth(on_authorize=None))


@pytest.mark.parametrize("approves", [True, False])
def test_requests_that_are_refused_together_ask_the_user_once(site, approves):
    auth, asked, together = site.oauth(on_authorize=lambda url: user(url)), [], threading.Barrier(6)

    def user(url):
        asked.append(url)
        return approve(url) + ("" if approves or len(asked) == 1 else "&error=access_denied")

    def held(request):
        refusal = site.provider(request)
        if refusal and request.rpc_method == "tools/call":
            together.wait(20)
        return refusal

    with mcpref.connect(site.url, auth=auth) as client, ThreadPoolExecutor(6) as pool:
        client.list_tools()
        auth.logout()
        site.routes["/mcp"] = held
        calls = [pool.submit(client.call_tool, "echo", {"text": "hi"}) for _ in range(6)]
        assert all(call.result().text == "hi" if approves else "denied" in str(call.exception()) for call in calls)
        site.routes.clear()
        assert len(asked) == 2


@pytest.mark.parametrize("revision", ["2026-07-28", "2025-11-25"])
def test_a_user_who_is_slower_than_the_probe_is_asked_once(serve, revision):
    site = serve(revision=revision)

    def slow(url):
        site.mock.wait_for("POST", kind="http", count=3)  # the probe, the registration, and now `initialize`
        return approve(url)

    with mcpref.connect(site.url, auth=site.oauth(on_authorize=slow)) as client:
        assert client.protocol_version == revision and client.list_tools()
    assert len(site.seen(AUTHORIZE)) == 1


@pytest.mark.parametrize("trouble", ["denied", "token refused"])
def test_a_user_who_was_asked_in_vain_is_left_alone_until_a_login(site, trouble):
    auth = site.oauth()
    if trouble == "denied":
        site.routes[AUTHORIZE] = lambda request: request.query.update(scope="unknown") or site.provider(request)
    else:
        site.answer("/mcp", 401)
    for message in ("invalid_scope|even a new token", "not asked again until login"):
        with pytest.raises(mcpref.AuthRequired, match=message):
            site.echo(auth)
    assert len(site.seen(AUTHORIZE)) == 1
    site.routes.clear()
    auth.login()
    site.provider.forget_clients()
    site.echo(auth)


@pytest.mark.parametrize(("user", "message"), [(lambda url: 1 / 0, "ZeroDivisionError"), (len, "int, not a string")])
def test_a_broken_callback_is_reported_and_not_tried_again(site, user, message):
    with pytest.raises(mcpref.AuthRequired, match=message):
        site.echo(site.oauth(on_authorize=user))
    assert len(site.seen(REGISTER)) == 1


def test_trouble_at_the_token_endpoint_does_not_ask_the_user_twice(site):
    site.answer(TOKEN, 503)
    with pytest.raises(mcpref.TransportError, match="token: HTTP 503"):
        site.echo(site.oauth())
    assert len(site.seen(AUTHORIZE)) == 1


def test_closing_asks_for_no_consent(serve):
    site = serve(revision="2025-11-25")
    site.amend(TOKEN, refresh_token=None)
    with mcpref.connect(site.url, auth=site.oauth()):
        site.routes["/mcp"] = lambda request: Response(401) if request.method == "DELETE" else site.provider(request)
    assert site.mock.wait_for("DELETE", kind="http") and len(site.seen(AUTHORIZE)) == 1
