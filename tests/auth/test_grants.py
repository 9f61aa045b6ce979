"""The redirect and the token endpoint's answer."""

import re
from urllib.parse import parse_qsl, urlencode

import pytest

import mcpref
from mcpref.auth import OAuth
from mcpref.mock.web import Response
from tests.auth.site import AUTHORIZE, AWKWARD, METADATA, TOKEN, approve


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
