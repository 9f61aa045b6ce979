"""Scope selection, and the bounded step-up."""

import re

import pytest

import mcpref
from mcpref.auth import OAuth
from mcpref.mock.oauth import AuthorizationServer
from mcpref.mock.web import Response
from tests.auth.site import AUTHORIZE, METADATA, REGISTER, RESOURCE, TOKEN


@pytest.mark.parametrize(
    ("setting", "challenged", "supported", "offline", "expected"),
    [
        (None, "mcp a", ["mcp", "b"], False, "mcp a"),
        (None, None, ["mcp", "b"], False, "mcp b"),
        (None, None, None, True, None),
        (None, "mcp", None, True, "mcp offline_access"),
        ("mcp b", "mcp a", None, True, "mcp b offline_access"),
        ("mcp b", "mcp a", None, False, "mcp b"),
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


def test_a_step_up_without_a_user_names_the_command_and_keeps_the_login(serve):
    site = serve(tool_scopes={"echo": "write;$(x)"})
    site.oauth().login()
    with mcpref.connect(site.url, auth=site.oauth(on_authorize=None)) as client:
        with pytest.raises(
            mcpref.AuthRequired, match=re.escape(f"`mcpref login {site.url} '--scope=write;$(x)'`")
        ) as caught:
            client.call_tool("echo", {"text": "hi"})
        assert caught.value.status == 403 and not caught.value.maybe_sent
        assert client.list_tools()
        site.oauth().login(scope="write;$(x)")
        assert client.call_tool("echo", {"text": "hi"}).text == "hi"


def test_a_scope_that_a_401_asks_for_is_in_the_command(serve):
    site = serve(tool_scopes={"echo": "write"})
    site.oauth().login()
    site.challenge('Bearer scope="mcp write"')
    with pytest.raises(mcpref.AuthRequired, match=f"run `mcpref login {site.url} --scope=write`"):
        site.echo(OAuth(site.url))


def test_a_scope_that_the_provider_withdrew_is_shed_as_the_error_says(serve):
    site = serve(tool_scopes={"x": "old"})
    site.oauth().login(scope="old")
    site.provider = AuthorizationServer()
    with pytest.raises(mcpref.AuthRequired, match='invalid_scope.*"mcp old".*log out'):
        site.oauth().login()
    site.oauth().logout()
    site.echo(site.oauth())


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


def test_a_registration_that_is_refused_for_its_scopes_is_tried_without(site):
    refusal = Response.json(400, {"error": "invalid_client_metadata"})
    site.routes[REGISTER] = lambda request: refusal if "scope" in request.message else site.provider(request)
    site.echo(site.oauth())
    assert [request.message.get("scope") for request in site.seen(REGISTER)] == ["mcp", None]
    assert site.scopes() == ["mcp"]


def test_offline_access_is_dropped_where_it_is_refused_or_unwanted(serve):
    site = serve(clients={"app": None})
    site.amend(METADATA, scopes_supported=["offline_access"])
    site.echo(site.oauth(client_id="app", scope="mcp"))
    site.oauth(client_id="app", offline_access=False).login()
    assert site.scopes() == ["mcp offline_access", "mcp", "mcp"]


@pytest.mark.parametrize("before", [{"scope": "mcp a"}, {}])
def test_a_narrower_setting_reaches_every_later_token(serve, before):
    site = serve(tool_scopes={"x": "a", "y": "offline_access"})
    site.amend(METADATA, scopes_supported=["offline_access"])
    site.oauth(**before).login(scope="a")
    for _ in range(2):
        site.provider.expire_tokens()
        site.echo(OAuth(site.url, scope="mcp"))
    site.oauth(scope="mcp").login()
    assert [form["scope"] for form in site.forms()[1:3]] == ["mcp offline_access"] * 2
    assert site.scopes()[-1] == "mcp offline_access"


@pytest.mark.parametrize(("setting", "asked_for"), [("mcp b", "mcp"), ("mcp a b c", None)])
def test_a_refresh_asks_for_no_scope_that_was_withheld(serve, setting, asked_for):
    site = serve(tool_scopes={"x": "a", "y": "b"})
    site.amend(TOKEN, scope="mcp a")
    site.oauth(scope="mcp a b").login()
    site.routes.clear()
    for _ in range(2):
        site.provider.expire_tokens()
        site.echo(OAuth(site.url, scope=setting))
    assert [form.get("scope") for form in site.forms()[1:]] == [asked_for] * 2


def test_a_narrower_setting_reaches_a_machine(serve):
    site = serve(clients={"robot": "hunter2"}, tool_scopes={"x": "a"})
    for scope in ("mcp a", "mcp"):
        site.provider.expire_tokens()
        site.echo(OAuth(site.url, grant="client_credentials", client_id="robot", client_secret="hunter2", scope=scope))
    assert [form["scope"] for form in site.forms()] == ["mcp a", "mcp"]


def test_an_unchanged_setting_keeps_the_scopes_of_a_step_up(serve):
    site = serve(tool_scopes={"echo": "write"})
    site.echo(site.oauth(scope="mcp"))
    site.provider.expire_tokens()
    site.echo(OAuth(site.url, scope="mcp"))
    site.oauth(scope="mcp").login()
    assert site.scopes() == ["mcp", "mcp write", "mcp write"] and "scope" not in site.forms()[2]


def test_a_program_gets_back_the_scopes_that_another_has_narrowed(serve):
    site = serve(tool_scopes={"echo": "write"})
    site.oauth().login(scope="write")
    site.provider.expire_tokens()
    mcpref.connect(site.url, auth=OAuth(site.url, scope="mcp")).close()
    refusals = [Response(403, {"WWW-Authenticate": 'Bearer error="insufficient_scope", scope="write"'})]
    site.routes["/mcp"] = lambda request: refusals.pop() if refusals else site.provider(request)
    site.echo(OAuth(site.url))
    assert [form.get("scope") for form in site.forms()[1:]] == ["mcp", None]
