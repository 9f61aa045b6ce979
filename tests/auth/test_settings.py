"""A config's `oauth` block, and the same options in code."""

import pytest

import mcpref
from mcpref.auth import MemoryStore
from mcpref.auth.oauth import for_server
from tests.auth.site import AWKWARD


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
        ({"grant": "jwt_bearer"}, "needs assertion or assertion_file"),
        ({"grant": "jwt_bearer", "assertion": "hunter2", "assertion_file": "jwt"}, "not both"),
        ({"assertion": "hunter2"}, "needs `grant: jwt_bearer`"),
        ({"idp_client_secret": "hunter2"}, "needs idp_client_id"),
        ({"idp_client_id": "app"}, "needs idp_token_endpoint"),
        ({"grant": "jwt_bearer", "assertion": "a", "idp_token_endpoint": "http://idp.example"}, "must be an HTTPS"),
        ({"dpop": True}, "must be a mcpref.auth.Signer"),
        ({"assume_pkce": "yes"}, "true or false"),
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


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"store": "tokens.json"}, {}, "store must be"),
        ({"store": MemoryStore}, {}, "store must be"),
        ({"on_authorize": True}, {}, "on_authorize must be"),
        ({"timeout": 0}, {}, "timeout must be"),
        ({}, {"wait": "60"}, "wait must be"),
        ({}, {"scope": ["a", "b"]}, "scope must be"),
    ],
)
def test_bad_arguments_are_named(site, options, arguments, message):
    with pytest.raises(mcpref.ConfigError, match=message):
        site.oauth(**options).login(**arguments)
    assert not site.mock.requests
