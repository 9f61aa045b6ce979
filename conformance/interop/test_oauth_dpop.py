"""DPoP against the real oidc-provider, and a gateway that verifies each proof. See oauth_site.py."""

import hashlib
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

import mcpref
from conformance.interop.oauth_site import (
    CODE,
    LEGACY,
    MACHINE,
    MACHINE_GRANT,
    RACERS,
    REFRESH,
    add,
    call_once,
    each_connection,
    echo,
    run,
    signed_jwt,
    user,
)
from conformance.official.signing import base64url, new_signer
from mcpref.auth import OAuth

pytestmark = [pytest.mark.timeout(300), pytest.mark.xdist_group("oidc-provider")]

NONCES = {"no nonces": {}, "nonces": {"provider_nonce": True, "server_nonce": "fixed"}}
each_way_with_nonces = pytest.mark.parametrize("nonces", NONCES.values(), ids=NONCES)


@each_way_with_nonces
@each_connection
def test_dpop_through_login_refresh_step_up_and_logout(new_site, transport, revision, nonces):
    site = new_site(transport, require_dpop=True, **nonces)
    auth = user(site, dpop=new_signer())
    with mcpref.connect(site.url, auth=auth, protocol_version=revision) as client:
        echo(client)
        site.command("change_nonce")
        site.command("expire_tokens")
        echo(client)
        add(client)
    assert [grant for grant in site.grants() if grant != "use_dpop_nonce"] == [CODE, REFRESH, CODE]
    assert ("use_dpop_nonce" in site.grants()) == bool(nonces)
    assert set(site.refusals()) == {"not active", "scope", *(["nonce"] if nonces else [])}
    assert auth.logout() and [event.get("error") for event in site.events("revocation")][:1] == [None]


@each_way_with_nonces
def test_dpop_with_client_credentials(new_site, nonces):
    site, signer = new_site(require_dpop=True, **nonces), new_signer()
    auth = OAuth(site.url, grant=MACHINE_GRANT, dpop=signer, **MACHINE)
    first = call_once(site, auth)
    site.command("expire_tokens")
    assert call_once(site, auth, add)["jkt"] == first["jkt"]
    assert site.grants() == (["use_dpop_nonce"] if nonces else []) + [MACHINE_GRANT] * 3


def test_a_client_assertion_is_made_anew_when_the_provider_demands_a_nonce(new_site):
    key = new_signer()
    client = {"client_id": "signing", "grant_types": [MACHINE_GRANT], "token_endpoint_auth_method": "private_key_jwt"}
    site = new_site(provider_nonce=True, clients=[{**client, "jwks": {"keys": [key.public_jwk]}}])

    def assertion(issuer):
        return signed_jwt(key, {}, {"iss": "signing", "sub": "signing", "aud": issuer, "exp": int(time.time()) + 60})

    auth = OAuth(site.url, grant=MACHINE_GRANT, client_id="signing", client_assertion=assertion, dpop=new_signer())
    assert call_once(site, auth)["client_id"] == "signing"
    assert site.grants() == ["use_dpop_nonce", MACHINE_GRANT]


def test_dpop_on_the_legacy_stream_and_on_the_end_of_a_session(new_site):
    site = new_site(require_dpop=True, server_nonce="fixed")
    handlers = {"roots": ["file:///work"]}  # A client opens the stream if the server may have a request for it.
    with mcpref.connect(site.url, auth=user(site, dpop=new_signer()), protocol_version=LEGACY, **handlers):
        assert site.wait_for("answered", method="GET")["status"] == 200
        site.command("change_nonce")
    assert [event["why"] for event in site.events("refused", method="DELETE")] == ["nonce"]
    assert [event["status"] for event in site.events("answered", method="DELETE")] == [200]


def test_dpop_takes_up_a_nonce_that_comes_with_a_success(new_site):
    site = new_site(require_dpop=True, server_nonce="rolling")
    with mcpref.connect(site.url, auth=user(site, dpop=new_signer())) as client:
        for _ in range(10):
            echo(client)
    assert site.refusals() == ["nonce"]


def test_dpop_threads_share_one_refresh_and_no_proof(new_site):
    site = new_site(require_dpop=True, **NONCES["nonces"])
    with mcpref.connect(site.url, auth=user(site, dpop=new_signer())) as client, ThreadPoolExecutor(RACERS) as pool:
        site.command("change_nonce")
        site.command("expire_tokens")
        site.command("hold_refusals", count=RACERS)
        list(pool.map(echo, [client] * RACERS))
    assert site.grants() == ["use_dpop_nonce", CODE, REFRESH]
    assert set(site.refusals()) == {"nonce", "not active"}


def test_a_program_without_the_key_does_not_spoil_a_dpop_login(new_site):
    site, signer = new_site(), new_signer()
    assert call_once(site, user(site, dpop=signer))["jkt"]
    site.command("expire_tokens")
    run("tools", site.url, code=1)
    with pytest.raises(mcpref.AuthRequired):
        call_once(site, OAuth(site.url, dpop=new_signer()))
    call_once(site, OAuth(site.url, dpop=signer))
    assert site.grants() == [CODE, REFRESH]


def test_the_gateway_refuses_each_flaw_in_a_token_or_a_proof(new_site):
    """The tests above mean something only if it does. These requests are made without mcpref."""
    site, ours, theirs = new_site(server_nonce="fixed"), new_signer(), new_signer()

    def proof(key=ours, signer=None, **claims):
        header = {"typ": "dpop+jwt", "jwk": key.public_jwk}
        return signed_jwt(signer or key, header, {"htm": "POST", "htu": site.url, **claims})

    def send(resource=site.url, scheme="DPoP", **flaws):
        form, address = {"grant_type": MACHINE_GRANT, "scope": "read", "resource": resource}, f"{site.issuer}/token"
        token = requests.post(address, {**form, **MACHINE}, headers={"DPoP": proof(htu=address)}).json()["access_token"]
        claims = {"ath": base64url(hashlib.sha256(token.encode()).digest()), **flaws}
        return requests.post(site.url, headers={"Authorization": f"{scheme} {token}", "DPoP": proof(**claims)})

    nonce = send().headers["DPoP-Nonce"]
    send(nonce=nonce, jti="once")
    flaws = {
        "wrong audience": {"resource": f"{site.url}/other"},
        "wrong scheme": {"scheme": "Bearer"},
        "ERR_JWS_SIGNATURE_VERIFICATION_FAILED": {"signer": theirs},
        "ERR_JWT_EXPIRED": {"iat": 1},
        "jkt": {"key": theirs},
        "htm": {"htm": "GET"},
        "htu": {"htu": site.issuer},
        "ath": {"ath": "other"},
        "jti": {"jti": "once"},
    }
    for flaw in flaws.values():
        send(nonce=nonce, **flaw)
    assert site.refusals() == ["nonce", *flaws] and len(site.events("accepted")) == 1
