"""Which requests carry a token, and where tokens and secrets may go."""

import json
import re

import pytest
import requests

import mcpref
from mcpref.auth import MemoryStore, OAuth
from mcpref.masking import Secrets
from mcpref.mock.web import Response
from tests.auth.site import AUTHORIZE, METADATA, REGISTER, RESOURCE, TOKEN


@pytest.mark.parametrize(
    ("transport", "revision"), [("streamable_http", "2026-07-28"), ("streamable_http", "2025-06-18"), ("sse", None)]
)
def test_one_consent_serves_every_request(serve, transport, revision):
    site = serve(transport=transport, revision=revision)
    auth = site.oauth(store=MemoryStore())
    site.echo(auth)
    site.echo(auth)
    assert site.provider.grants == ["authorization_code"]
    assert auth.bindings() == 1


def test_plain_requests_can_use_it(site):
    auth, discover = site.oauth(), {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    with requests.Session() as session:
        session.trust_env = False
        for _ in range(2):
            assert session.post(site.url, json=discover, auth=auth, timeout=20).status_code not in (401, 403)
            site.provider.expire_tokens()
    assert site.provider.grants == ["authorization_code", "refresh_token"]


def test_an_sse_session_outlives_its_token(serve):
    site = serve(transport="sse")
    with mcpref.connect(site.url, auth=site.oauth()) as client:
        site.provider.expire_tokens()
        assert client.call_tool("echo", {"text": "hi"}).text == "hi"
    assert site.provider.grants == ["authorization_code", "refresh_token"]


def test_another_403_is_no_reason_to_log_in(site):
    site.answer("/mcp", 403)
    with pytest.raises(mcpref.TransportError, match="403"):
        site.echo(site.oauth())
    assert not site.seen(RESOURCE)


def test_tokens_go_only_to_their_server(site, serve):
    other, auth = serve(), site.oauth()
    site.echo(auth)
    for url in (other.url, site.origin + "/another"):
        with pytest.raises(mcpref.ConfigError, match="each server needs its own"):
            mcpref.connect(url, auth=auth)
    assert "Authorization" not in requests.Request("GET", other.url, auth=auth).prepare().headers
    assert "Authorization" in requests.Request("GET", site.url, auth=auth).prepare().headers
    assert OAuth(other.url).bindings() == OAuth(site.origin + "/another").bindings() == 0
    assert OAuth(site.url.replace("http", "HTTP") + "/").bindings() == 1


def test_the_users_headers_stay_with_the_mcp_server(site):
    site.echo(site.oauth(), headers={"X-Api-Key": "for the server"})
    assert {each.path for each in site.mock.requests if "x-api-key" in each.headers} == {"/mcp"}


def test_plain_http_is_refused_except_on_loopback(site, token_file):
    url = "http://mcp.example/mcp"  # reached only through the mock, which plays the proxy
    site.oauth().login()
    token_file.write_text(token_file.read_text().replace(site.url, url))

    def proxy(request):
        return Response(401, {"WWW-Authenticate": "Bearer"})

    site.routes[url] = proxy
    with pytest.raises(mcpref.AuthRequired, match="requires HTTPS"):
        mcpref.connect(url, auth=OAuth(url), proxies={"http": site.origin}, headers={"Host": "localhost"})
    assert site.seen(url) and not [each for each in site.seen(url) if "authorization" in each.headers]


def test_the_proxy_carries_the_oauth_requests_too(site):
    def relay(path):
        def relayed(request):
            request.path = path
            request.headers["via"] = "proxy"
            return site.provider(request)

        return relayed

    site.routes.update({site.origin + path: relay(path) for path in ("/mcp", RESOURCE, METADATA, REGISTER, TOKEN)})
    site.echo(site.oauth(), proxies={"http": site.origin})
    assert {each.path for each in site.mock.requests if "via" not in each.headers} == {AUTHORIZE}


def test_no_secret_shows(serve, token_file):
    site, records = serve(clients={"app": "hunter2-hunter2"}, auth_methods=["client_secret_post"]), []
    auth = site.oauth(client_id="app", client_secret="hunter2-hunter2", on_authorize=None)
    site.oauth(client_id="app", client_secret="hunter2-hunter2").login(trace=records.append)
    site.provider.expire_tokens()
    site.echo(auth, trace=records.append)
    site.provider.expire_tokens()
    site.routes[TOKEN] = lambda r: Response.json(
        400, {"error": "invalid_request", "error_description": r.body.decode()}
    )
    with pytest.raises(mcpref.AuthRequired, match=r"refresh_token=\*\*\*") as caught:
        site.echo(auth, trace=records.append)
    shown = f"{json.dumps(records)} {caught.value!r} {auth!r} {vars(auth)} {auth._tokens.stored(Secrets())}"
    assert TOKEN in shown
    assert not re.search("hunter2|mock-(access|refresh|code)", shown)
