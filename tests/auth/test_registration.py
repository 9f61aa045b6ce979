"""How the client gets its ID and proves it, and to which issuer."""

import pytest

import mcpref
from mcpref.auth import OAuth
from mcpref.mock.oauth import AuthorizationServer
from mcpref.mock.web import Response
from tests.auth.site import AWKWARD, METADATA, REGISTER, TOKEN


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


def test_a_registration_asks_for_the_form_before_basic(serve):
    site = serve(auth_methods=["client_secret_basic", "client_secret_post"])
    site.echo(site.oauth())
    assert [request.message["token_endpoint_auth_method"] for request in site.seen(REGISTER)] == ["client_secret_post"]


def test_a_refused_registration_is_explained(site):
    with pytest.raises(mcpref.AuthRequired, match="invalid_redirect_uri: redirect_uris must be on loopback.*client-id"):
        site.echo(site.oauth(redirect_uri="https://app.example/back"))
    assert site.seen(REGISTER)[0].message["application_type"] == "web"


@pytest.mark.parametrize("refusal", ["invalid_client", "invalid_grant", "no refresh token"])
def test_a_forgotten_registration_is_renewed(site, refusal):
    if refusal == "no refresh token":
        site.amend(TOKEN, refresh_token=None)
    site.echo(site.oauth())
    site.provider.forget_clients()
    if refusal == "invalid_grant":  # a provider that looks at the token before the client
        refused = Response.json(400, {"error": refusal})
        site.routes[TOKEN] = lambda request: refused if b"refresh_token" in request.body else site.provider(request)
    site.echo(site.oauth())
    assert len(site.seen(REGISTER)) == 2


def test_a_registration_is_renewed_only_once(site):
    site.echo(site.oauth())
    site.provider.expire_tokens()
    site.answer(TOKEN, 401, {"error": "invalid_client"})
    with pytest.raises(mcpref.AuthRequired, match="invalid_client"):
        site.echo(site.oauth())
    assert len(site.seen(REGISTER)) == 2


def test_a_wrong_secret_does_not_cost_the_login(serve):
    site = serve(clients={"app": AWKWARD})
    site.oauth(client_id="app", client_secret=AWKWARD).login()
    site.provider.expire_tokens()
    with pytest.raises(mcpref.AuthRequired, match="invalid_client"):
        site.echo(OAuth(site.url, client_id="app", client_secret="mistyped"))
    site.echo(OAuth(site.url, client_id="app", client_secret=AWKWARD))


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
