"""The mock's authorization server judges the other tests, so here it is shown to refuse what it should."""

import base64
import hashlib
from urllib.parse import parse_qsl, urlencode

import pytest
import requests

from tests.auth.site import AUTHORIZE, REGISTER, TOKEN, get

BACK, VERIFIER = "http://127.0.0.1/back", "v" * 43  # no test follows the redirect
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


@pytest.fixture
def site(serve):
    return serve(clients={"app": None, "other": None, "robot": "secret"})


def post(url, **options):
    with requests.Session() as session:
        session.trust_env = False
        return session.post(url, timeout=20, **options)


def authorize(site, **changes):
    query = {"response_type": "code", "client_id": "app", "redirect_uri": BACK, "resource": site.url}
    query.update({"code_challenge": CHALLENGE, "code_challenge_method": "S256", **changes})
    status, location, _ = get(f"{site.origin}{AUTHORIZE}?{urlencode(query)}")
    return dict(parse_qsl(location.partition("?")[2])) if location else status


def token(site, **changes):
    form = {"grant_type": "authorization_code", "client_id": "app", "redirect_uri": BACK, "resource": site.url}
    return post(site.origin + TOKEN, data={**form, "code_verifier": VERIFIER, **changes}).json()


def test_a_bad_authorization_request_is_refused(site):
    assert authorize(site, client_id="nobody") == 401
    assert authorize(site, redirect_uri="https://other.example/") == 400
    assert authorize(site, code_challenge_method="plain")["error"] == "invalid_request"
    assert authorize(site, response_type="token")["error"] == "unsupported_response_type"
    assert authorize(site, resource="")["error"] == "invalid_target"
    asked = {"redirect_uris": [BACK], "token_endpoint_auth_method": "none"}
    assert post(site.origin + REGISTER, json=asked).status_code == 400
    client_id = post(site.origin + REGISTER, json={**asked, "application_type": "native"}).json()["client_id"]
    assert "code" in authorize(site, client_id=client_id)
    assert authorize(site, client_id=client_id, redirect_uri=BACK + "2") == 400


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"code_verifier": "w" * 43}, "invalid_grant"),
        ({"redirect_uri": BACK + "2"}, "invalid_grant"),
        ({"client_id": "other"}, "invalid_grant"),
        ({"resource": None}, "invalid_target"),
        ({"grant_type": "password"}, "unsupported_grant_type"),
        ({"grant_type": "client_credentials"}, "unauthorized_client"),
        ({"grant_type": "client_credentials", "client_id": "robot"}, "invalid_client"),
        ({"grant_type": "client_credentials", "client_id": "robot", "client_secret": "guess"}, "invalid_client"),
    ],
)
def test_a_bad_token_request_is_refused(site, changes, error):
    assert token(site, code=authorize(site)["code"], **changes)["error"] == error


def test_codes_and_refresh_tokens_work_once(site):
    code = authorize(site)["code"]
    refresh = {"grant_type": "refresh_token", "refresh_token": token(site, code=code)["refresh_token"]}
    assert "access_token" in token(site, **refresh)
    assert token(site, **refresh)["error"] == token(site, code=code)["error"] == "invalid_grant"


def test_a_token_ends_with_its_lifetime(serve):
    site = serve(clients={"app": None}, lifetime=0)
    issued = token(site, code=authorize(site)["code"])["access_token"]
    refusal = post(site.url, headers={"Authorization": f"Bearer {issued}"})
    assert refusal.status_code == 401 and 'error="invalid_token"' in refusal.headers["WWW-Authenticate"]
