"""Scope selection, and the bounded step-up."""

import re

import pytest

import mcpref
from mcpref.auth import OAuth
from mcpref.mock.oauth import AuthorizationServer
from mcpref.mock.web import Response
from tests.auth.site import AUTHORIZE, METADATA, REGISTER, RESOURCE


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
