import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlencode

import pytest
import requests

import mcpref
from mcpref.auth import MemoryStore, OAuth
from mcpref.auth.oauth import for_server
from mcpref.mock.oauth import AuthorizationServer
from mcpref.mock.web import Response
from tests.auth.site import AUTHORIZE, METADATA, REGISTER, RESOURCE, TOKEN, approve

AWKWARD = "s3cret: +/%&=é"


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


def test_a_library_call_names_the_command_and_asks_nobody(site, monkeypatch, token_file):
    monkeypatch.setattr("webbrowser.open", pytest.fail)
    with pytest.raises(mcpref.AuthRequired, match=re.escape(f"run `mcpref login {site.url}`")) as caught:
        site.echo(OAuth(site.url))
    assert caught.value.status == 401 and "resource_metadata" in caught.value.challenge
    assert {request.path for request in site.mock.requests} == {"/mcp"}
    assert not token_file.parent.exists()


def test_plain_requests_can_use_it(site):
    auth, discover = site.oauth(), {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    with requests.Session() as session:
        session.trust_env = False
        for _ in range(2):
            assert session.post(site.url, json=discover, auth=auth, timeout=20).status_code not in (401, 403)
            site.provider.expire_tokens()
    assert site.provider.grants == ["authorization_code", "refresh_token"]


@pytest.mark.parametrize("method", ["none", "client_secret_basic", "client_secret_post"])
@pytest.mark.parametrize("registered", [True, False])
def test_the_token_endpoint_auth_methods(serve, method, registered, token_file):
    secret = None if method == "none" else AWKWARD
    site = serve(auth_methods=[method], clients={"my:app": secret})
    auth = site.oauth(client_id="my:app", client_secret=secret) if registered else site.oauth()
    site.echo(auth)
    site.provider.expire_tokens()
    site.echo(auth)
    assert site.provider.grants == ["authorization_code", "refresh_token"]
    assert len(site.seen(REGISTER)) == (not registered)
    assert "s3cret" not in token_file.read_text()


def test_a_setting_chooses_the_method_where_the_metadata_is_silent(serve):
    site = serve(auth_methods=["client_secret_post"], clients={"app": AWKWARD})
    site.amend(METADATA, token_endpoint_auth_methods_supported=None)
    with pytest.raises(mcpref.AuthRequired, match="not by client_secret_basic"):
        site.echo(site.oauth(client_id="app", client_secret=AWKWARD))
    site.echo(site.oauth(client_id="app", client_secret=AWKWARD, token_endpoint_auth_method="client_secret_post"))


@pytest.mark.parametrize("supported", [True, False])
def test_a_metadata_document_is_preferred_to_registering(site, supported):
    site.amend(METADATA, client_id_metadata_document_supported=supported)
    site.echo(site.oauth(client_metadata_url="https://app.example/client.json"))
    assert (site.forms()[0]["client_id"] == "https://app.example/client.json") == supported
    assert bool(site.seen(REGISTER)) != supported


@pytest.mark.parametrize(
    ("changes", "promised", "message"),
    [
        ({"state": "another"}, True, "`state`"),
        ({"state": None}, True, "`state`"),
        ({"iss": None}, True, "`iss` is missing"),
        ({"iss": "https://other.example"}, False, "`iss` is"),
        ({"iss": "{issuer}/"}, True, "`iss` is"),
        ({"iss": ""}, False, "`iss` is"),
        ({"iss": "https://other.example", "error": "UNTRUSTED"}, True, "`iss` is"),
        ({"code": None}, True, "one `code`"),
        ({"error": "access_denied", "error_description": "no\x1b[2J"}, True, re.escape(r"access_denied no\x1b[2J")),
    ],
)
def test_a_wrong_redirect_is_not_redeemed(site, changes, promised, message):
    def tamper(url):
        address, _, query = approve(url).partition("?")
        query = {**dict(parse_qsl(query)), **changes}
        return f"{address}?" + urlencode({k: v.format(issuer=site.issuer) for k, v in query.items() if v is not None})

    site.amend(METADATA, authorization_response_iss_parameter_supported=promised)
    with pytest.raises(mcpref.AuthRequired, match=message) as caught:
        site.echo(site.oauth(on_authorize=tamper))
    assert "UNTRUSTED" not in str(caught.value) and not site.seen(TOKEN)


def test_iss_may_be_absent_if_it_was_not_promised(site):
    site.amend(METADATA, authorization_response_iss_parameter_supported=None)
    site.echo(site.oauth(on_authorize=lambda url: re.sub("&iss=[^&]*", "", approve(url))))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"access_token": None}, "no access token"),
        ({"access_token": "a\r\nX-Injected: 1"}, "no access token"),
        ({"token_type": "DPoP"}, "only Bearer"),
        ({"error": "bad_verification_code"}, "HTTP 200: bad_verification_code"),
    ],
)
def test_an_unusable_token_is_not_kept(site, changes, message):
    site.amend(TOKEN, **changes)
    with pytest.raises(mcpref.AuthRequired, match=message):
        site.echo(site.oauth())
    assert site.oauth().bindings() == 0


@pytest.mark.parametrize("lifetime", [None, "3600", 0, -1, 1e999, "9" * 5000, [], 3599.5])
def test_any_expires_in_is_borne(site, lifetime):
    site.amend(TOKEN, expires_in=lifetime, token_type="bearer")
    site.echo(site.oauth())
    assert site.provider.grants == ["authorization_code"]


def test_a_provider_that_refuses_resource_needs_the_setting_that_the_error_names(site):
    def no_resource(request):
        if "resource" in request.query or b"resource" in request.body:
            return Response.json(400, {"error": "invalid_request", "error_description": "'resource' is not supported"})
        request.query["resource"] = site.url
        request.body += b"&" + urlencode({"resource": site.url}).encode()
        return site.provider(request)

    site.routes[TOKEN] = no_resource
    with pytest.raises(mcpref.AuthRequired, match="set `send_resource: false`"):
        site.echo(site.oauth())
    site.routes[AUTHORIZE] = no_resource
    site.echo(site.oauth(send_resource=False))
    site.provider.expire_tokens()
    site.echo(site.oauth(on_authorize=None))


@pytest.mark.parametrize(
    ("setting", "challenged", "supported", "offline", "expected"),
    [
        (None, "mcp a", ["mcp", "b"], False, "mcp a"),
        (None, None, ["mcp", "b"], False, "mcp b"),
        (None, None, None, True, None),
        (None, "mcp", None, True, "mcp offline_access"),
        ("mcp b", "mcp a", None, True, "mcp b"),
    ],
)
def test_scope_selection(serve, setting, challenged, supported, offline, expected):
    site = serve(tool_scopes={"x": "a", "y": "b", "z": "offline_access"})
    site.challenge(f'Bearer scope="{challenged}"' if challenged else "Bearer")
    site.amend(RESOURCE, scopes_supported=supported)
    site.amend(METADATA, scopes_supported=["offline_access"] if offline else None)
    site.echo(site.oauth(scope=setting))
    assert site.scopes() == [expected]


def test_a_step_up_keeps_the_scopes_and_registers_for_them(serve):
    site = serve(tool_scopes={"echo": "write"})
    site.echo(site.oauth())
    assert site.scopes() == [request.message["scope"] for request in site.seen(REGISTER)] == ["mcp", "mcp write"]


def test_a_registration_is_used_again_and_asks_for_the_form_before_basic(serve):
    site = serve(auth_methods=["client_secret_basic", "client_secret_post"])
    site.amend(TOKEN, refresh_token=None)
    for _ in range(2):
        site.echo(site.oauth())
        site.provider.expire_tokens()
    assert [request.message["token_endpoint_auth_method"] for request in site.seen(REGISTER)] == ["client_secret_post"]
    assert site.provider.grants == ["authorization_code"] * 2


def test_a_step_up_without_a_user_names_the_command_and_keeps_the_login(serve):
    site = serve(tool_scopes={"echo": "write;$(x)"})
    site.oauth().login()
    with mcpref.connect(site.url, auth=site.oauth(on_authorize=None)) as client:
        with pytest.raises(mcpref.AuthRequired, match=re.escape("`mcpref login site '--scope=write;$(x)'`")) as caught:
            client.call_tool("echo", {"text": "hi"})
        assert caught.value.status == 403 and not caught.value.maybe_sent
        assert client.list_tools()
        site.oauth().login(scope="write;$(x)")
        assert client.call_tool("echo", {"text": "hi"}).text == "hi"


@pytest.mark.parametrize(
    ("status", "scopes", "consents", "message"),
    [
        (403, "aaaaa", 1, "asked for but not granted"),
        (403, "abcde", 3, "even a new token"),
        (401, "aaaaa", 1, "even a"),
    ],
)
def test_a_server_that_is_never_satisfied_is_given_up(serve, status, scopes, consents, message):
    site, wanted = serve(tool_scopes={name: name for name in scopes}), iter(scopes)
    header = 'Bearer error="insufficient_scope", scope="{}"'
    site.routes["/mcp"] = lambda request: Response(status, {"WWW-Authenticate": header.format(next(wanted))})
    with pytest.raises(mcpref.AuthRequired, match=message):
        site.echo(site.oauth())
    assert len(site.seen(AUTHORIZE)) == consents


def test_another_403_is_no_reason_to_log_in(site):
    site.answer("/mcp", 403)
    with pytest.raises(mcpref.TransportError, match="403"):
        site.echo(site.oauth())
    assert not site.seen(RESOURCE)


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


@pytest.mark.parametrize("noticed_by", ["refresh", "code"])
def test_a_forgotten_registration_is_renewed(site, noticed_by):
    if noticed_by == "code":
        site.amend(TOKEN, refresh_token=None)
    site.echo(site.oauth())
    site.provider.expire_tokens()

    def user(url):
        redirect = approve(url)
        if len(site.seen(REGISTER)) == 1:
            site.provider.forget_clients()
        return redirect

    if noticed_by == "refresh":
        site.provider.forget_clients()
    site.echo(site.oauth(on_authorize=user))
    assert len(site.seen(REGISTER)) == 2


def test_a_registration_is_renewed_only_once(site):
    site.amend(TOKEN, refresh_token=None)
    site.echo(site.oauth())
    site.provider.expire_tokens()
    site.answer(TOKEN, 401, {"error": "invalid_client"})
    with pytest.raises(mcpref.AuthRequired, match="invalid_client"):
        site.echo(site.oauth())
    assert len(site.seen(REGISTER)) == 2


def test_login_does_not_depend_on_a_stored_registration(site):
    site.oauth().login()
    site.provider.forget_clients()
    site.oauth().login()
    site.echo(site.oauth(on_authorize=None))


def test_a_new_issuer_sees_nothing_of_the_old_one(site):
    site.echo(site.oauth())
    old = site.forms()[0]["client_id"]
    site.provider = AuthorizationServer(path="/new")
    site.echo(site.oauth())
    assert site.provider.grants == ["authorization_code"] and len(site.seen(TOKEN)) == 1
    assert not [each for each in site.mock.requests if "/new" in each.path and old in f"{each.query}{each.body}"]


@pytest.mark.parametrize("grant", ["authorization_code", "client_credentials"])
def test_a_registered_secret_goes_to_a_new_issuer_only_if_the_user_says_so(serve, grant):
    site, settings = serve(clients={"app": AWKWARD}), {"client_id": "app", "client_secret": AWKWARD, "grant": grant}
    site.echo(site.oauth(**settings))
    site.provider = AuthorizationServer(path="/new", clients={"app": AWKWARD})
    with pytest.raises(mcpref.AuthRequired, match=f"belongs to {site.issuer}.*`issuer: {site.origin}/new`"):
        site.echo(site.oauth(**settings))
    assert not site.seen("/new/token")
    site.echo(site.oauth(**settings, issuer=site.origin + "/new"))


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


@pytest.mark.parametrize("proof", ["client_secret", "client_assertion", "callable"])
def test_a_machine_needs_no_user(serve, proof):
    site = serve(clients={"robot": AWKWARD}, tool_scopes={"echo": "write"})
    settings = {proof: AWKWARD} if proof != "callable" else {"client_assertion": {site.issuer: AWKWARD}.get}
    auth = OAuth(site.url, grant="client_credentials", client_id="robot", **settings)
    site.echo(auth)
    site.provider.expire_tokens()
    site.echo(auth)
    assert [form["scope"] for form in site.forms()] == ["mcp", "mcp write", "mcp write"]
    assert site.provider.grants == ["client_credentials"] * 3
    assert (auth.bindings(), OAuth(site.url).bindings()) == (1, 0)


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
    shown = f"{json.dumps(records)} {caught.value!r} {auth!r} {vars(auth)} {auth._keeper.stored()}"
    assert TOKEN in shown
    assert not re.search("hunter2|mock-(access|refresh|code)", shown)


def test_a_config_block_as_other_clients_spell_it(serve):
    site = serve(clients={"app": AWKWARD}, tool_scopes={"x": "read"})
    block = {"enabled": True, "clientId": "app", "clientSecret": AWKWARD, "scopes": ["mcp", "read"], "tokenUrl": "x"}
    site.echo(for_server(site.url, {**block, "callbackPort": 8080, "grant": "client_credentials"}, name="site"))
    assert site.forms()[0]["scope"] == "mcp read"


def test_a_password_in_the_url_is_left_to_do_its_job():
    assert for_server("https://me:pw@mcp.example/mcp", None, name="x") is None


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ({"clientid": "x"}, "'clientid' is not a setting; there are grant, client_id"),
        ({"store": "x"}, "'store' is not a setting"),
        ({"client_id": 5}, "client_id must be a string"),
        ({"client_id": "a", "client_secret": ""}, "client_secret must be a string that is not empty"),
        ({"client_secret": "hunter2"}, "needs its client_id"),
        ({"grant": "password"}, "grant must be"),
        ({"grant": "client_credentials", "client_id": "a"}, "needs client_secret or client_assertion"),
        ({"client_id": "a", "client_secret": "hunter2", "client_assertion": "c"}, "not both"),
        ({"client_id": "a", "token_endpoint_auth_method": "client_secret_post"}, "needs client_secret"),
        ({"token_endpoint_auth_method": "tls"}, "must be one of"),
        ({"send_resource": "no"}, "true or false"),
        ({"issuer": "http://login.example"}, "issuer must be an HTTPS"),
        ({"redirect_uri": "http://app.example/cb"}, "redirect_uri must be an HTTPS"),
        ({"client_metadata_url": "https://app.example/"}, "with a path"),
    ],
)
def test_bad_settings_are_named(block, message):
    with pytest.raises(mcpref.ConfigError, match=rf"mcp\[docs\]: oauth settings: .*{message}") as caught:
        for_server("https://mcp.example/mcp", block, name="docs")
    assert "hunter2" not in str(caught.value)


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


@pytest.mark.parametrize("revision", ["2026-07-28", "2025-11-25"])
def test_a_user_who_is_slower_than_the_probe_is_asked_once(serve, revision):
    site = serve(revision=revision)

    def slow(url):
        site.mock.wait_for("POST", kind="http", count=3)  # the probe, the registration, and now `initialize`
        return approve(url)

    with mcpref.connect(site.url, auth=site.oauth(on_authorize=slow), startup_timeout=6) as client:
        assert client.protocol_version == revision and client.list_tools()
    assert len(site.seen(AUTHORIZE)) == 1


def test_closing_asks_for_no_consent(serve):
    site = serve(revision="2025-11-25")
    site.amend(TOKEN, refresh_token=None)
    with mcpref.connect(site.url, auth=site.oauth()):
        site.routes["/mcp"] = lambda request: Response(401) if request.method == "DELETE" else site.provider(request)
    assert site.mock.wait_for("DELETE", kind="http") and len(site.seen(AUTHORIZE)) == 1


def test_an_sse_session_outlives_its_token(serve):
    site = serve(transport="sse")
    with mcpref.connect(site.url, auth=site.oauth()) as client:
        site.provider.expire_tokens()
        assert client.call_tool("echo", {"text": "hi"}).text == "hi"
    assert site.provider.grants == ["authorization_code", "refresh_token"]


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


def test_refreshed_tokens_that_the_server_refuses_end_in_the_login_command(site):
    site.oauth().login()
    site.answer("/mcp", 401)
    with pytest.raises(mcpref.AuthRequired, match="run `mcpref login site`"):
        site.echo(site.oauth(on_authorize=None))
