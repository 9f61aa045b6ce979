"""Logging out: the login is forgotten whatever happens, and the caller hears whether it was revoked too."""

import json
import threading
from urllib.parse import parse_qsl

import pytest
import requests

from mcpref.auth import OAuth
from tests.auth.site import METADATA, REVOKE, TOKEN


def logout(auth, **options):
    told = []
    assert auth.logout(on_revocation=lambda *outcome: told.append(outcome), **options) is True
    assert auth.bindings() == 0
    return told


def test_both_tokens_are_revoked_without_the_mcp_server(site, token_file):
    site.offer_revocation()
    site.oauth().login()
    (login,) = json.loads(token_file.read_text())["logins"].values()
    before, records = len(site.mock.requests), []
    told = logout(OAuth(site.url), trace=records.append)
    assert told == [(True, f"The refresh token was revoked at {site.issuer}, and forgotten here.")]
    assert [request.path for request in site.mock.requests[before:]] == [METADATA, REVOKE, REVOKE]
    assert [dict(parse_qsl(request.body.decode())) for request in site.seen(REVOKE)] == [
        {"token": login[kind], "token_type_hint": kind, "client_id": login["client_id"]}
        for kind in ("refresh_token", "access_token")
    ]
    assert "token_type_hint" in json.dumps(records) and login["refresh_token"] not in json.dumps(records)


def test_a_machine_proves_itself_and_revokes_its_access_token(serve):
    site = serve(clients={"robot": "hunter2"})
    site.offer_revocation()
    auth = OAuth(site.url, grant="client_credentials", client_id="robot", client_secret="hunter2")
    auth.login()
    assert "access token was revoked" in logout(auth)[0][1]
    assert [request.headers["authorization"] for request in site.seen(REVOKE)] == ["Basic cm9ib3Q6aHVudGVyMg=="]


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [
        (lambda site: site.amend(METADATA, revocation_endpoint=None), "offers no revocation"),
        (lambda site: site.amend(METADATA, revocation_endpoint="ftp://x"), "not an HTTP URL"),
        (lambda site: site.amend(METADATA, issuer=site.origin), "gives its issuer as"),
        (lambda site: site.answer(REVOKE, 401, {"error": "invalid_client"}), "HTTP 401: invalid_client"),
        (lambda site: site.answer(REVOKE, 503), "HTTP 503"),
        (lambda site: site.mock.stop(), "cannot reach"),
    ],
)
def test_a_login_that_cannot_be_revoked_is_forgotten(site, trouble, reason):
    site.offer_revocation()
    site.oauth().login()
    trouble(site)
    ((revoked, sentence),) = logout(OAuth(site.url))
    assert not revoked and "forgotten here, but not revoked" in sentence and reason in sentence


def test_by_default_a_failure_is_logged(site, caplog):
    site.oauth().login()
    assert OAuth(site.url).logout() is True
    assert [record.levelname for record in caplog.records if "not revoked" in record.getMessage()] == ["WARNING"]


def test_without_revoke_nobody_is_contacted(site):
    site.oauth().login()
    before = len(site.mock.requests)
    assert logout(OAuth(site.url), revoke=False) == [] and len(site.mock.requests) == before


def test_a_misspelled_option_ends_no_login(site):
    site.oauth().login()
    with pytest.raises(TypeError, match="no_revoke"):
        OAuth(site.url).logout(no_revoke=True)
    assert OAuth(site.url).bindings() == 1


def test_a_refresh_under_way_ends_first_and_its_token_is_the_one_revoked(site):
    site.offer_revocation()
    site.oauth().login()
    site.provider.expire_tokens()
    issued, leaving = [], threading.Thread(target=OAuth(site.url).logout)

    def token(request):
        leaving.start()
        issued.append(site.provider(request))
        return issued[0]

    site.routes[TOKEN] = token
    requests.post(site.url, json={}, auth=OAuth(site.url), timeout=60)
    leaving.join()
    assert json.loads(issued[0].body)["refresh_token"].encode() in site.seen(REVOKE)[0].body
    assert OAuth(site.url).bindings() == 0
