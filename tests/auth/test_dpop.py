"""DPoP proofs and nonces. The signature here is a plain hash; conformance/ has peers that verify real ones."""

import base64
import hashlib
import json
import threading

import pytest
import requests

import mcpref
from mcpref.auth import OAuth, Signer
from mcpref.mock.web import Response
from tests.auth.site import AUTHORIZE, RESOURCE, TOKEN

KEY = {"kty": "EC", "crv": "P-256", "x": "some-x", "y": "some-y"}


def sign(data):
    return hashlib.sha512(data).digest()


SIGNER = Signer("ES256", KEY, sign)


def decode(part):
    return base64.urlsafe_b64decode(part + "==")


class Demanding:
    """Makes a site issue and take only DPoP tokens. It demands the `nonces` that a test gives it."""

    def __init__(self, site):
        self.site, self.nonces, self.proofs, self.refusals = site, {}, [], 0
        site.amend(TOKEN, token_type="DPoP")
        self._issue = site.routes[TOKEN]
        site.routes.update({TOKEN: self._token, **dict.fromkeys(("/mcp", "/sse", "/messages"), self._resource)})

    def _claims(self, request):
        signed, _, signature = request.headers["dpop"].rpartition(".")
        header, claims = (json.loads(decode(part)) for part in signed.split("."))
        assert decode(signature) == sign(signed.encode()) and header == {"typ": "dpop+jwt", "alg": "ES256", "jwk": KEY}
        assert (claims["htm"], claims["htu"]) == (request.method, self.site.origin + request.path)
        self.proofs.append(claims)
        return claims

    def _token(self, request):
        claims = self._claims(request)
        assert "ath" not in claims
        if claims.get("nonce") != self.nonces.get(TOKEN):
            self.refusals += 1
            return Response.json(400, {"error": "use_dpop_nonce"}, {"DPoP-Nonce": self.nonces[TOKEN]})
        return self._issue(request)

    def _resource(self, request):
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if token:
            claims = self._claims(request)
            assert scheme == "DPoP" and decode(claims["ath"]) == hashlib.sha256(token.encode()).digest()
            if claims.get("nonce") != self.nonces.get("resource"):
                self.refusals += 1
                demand = {"WWW-Authenticate": 'DPoP error="use_dpop_nonce"', "DPoP-Nonce": self.nonces["resource"]}
                return Response(401, demand)
            request.headers["authorization"] = f"Bearer {token}"
        if refusal := self.site.provider(request):
            refusal.headers["WWW-Authenticate"] = refusal.headers["WWW-Authenticate"].replace("Bearer", "DPoP")
        return refusal


@pytest.mark.parametrize(
    ("transport", "revision"), [("streamable_http", None), ("streamable_http", "2025-11-25"), ("sse", None)]
)
def test_every_request_has_a_proof_of_its_own(serve, transport, revision):
    site = serve(transport=transport, revision=revision, tool_scopes={"echo": "write"})
    server = Demanding(site)
    server.nonces = {TOKEN: "first", "resource": "second"}
    site.echo(site.oauth(dpop=SIGNER), transport=transport)
    assert site.scopes() == ["mcp", "mcp write"] and server.refusals == 2
    assert len({claims["jti"] for claims in server.proofs}) == len(server.proofs)


def test_new_nonces_cost_neither_the_token_nor_the_refresh_token(serve):
    site = serve(revision="2025-11-25")
    server = Demanding(site)
    with mcpref.connect(site.url, auth=site.oauth(dpop=SIGNER)) as client:
        for number in range(5):
            server.nonces["resource"] = f"nonce-{number}"
            client.ping()
        site.provider.expire_tokens()
        server.nonces[TOKEN] = "late"
        client.ping()
        server.nonces["resource"] = "for-the-delete"
    assert site.provider.grants == ["authorization_code", "refresh_token"]
    assert (server.proofs[-1]["htm"], server.proofs[-1]["nonce"]) == ("DELETE", "for-the-delete")


@pytest.mark.parametrize("error", ["use_dpop_nonce", "invalid_dpop_proof"])
@pytest.mark.parametrize("path", [TOKEN, "/mcp"])
def test_a_server_that_takes_no_proof_is_given_up_and_the_login_is_kept(site, path, error):
    Demanding(site)
    auth = site.oauth(dpop=SIGNER)
    auth.login()
    site.provider.expire_tokens()
    before = len(site.seen(path))
    challenge = {"WWW_Authenticate": f'DPoP error="{error}"', "DPoP_Nonce": "again"}
    site.answer(path, 400 if path == TOKEN else 401, {"error": error}, **challenge)
    with pytest.raises(mcpref.AuthRequired, match=error) as caught:
        site.echo(OAuth(site.url, dpop=SIGNER))
    assert len(site.seen(path)) - before <= 4 and not caught.value.maybe_sent and auth.bindings() == 1


def test_the_code_is_bound_to_the_thumbprint_and_no_private_member_is_sent(site):
    Demanding(site)
    site.echo(site.oauth(dpop=Signer("ES256", {"d": "private", "kid": "1", **KEY}, sign)))
    canonical = b'{"crv":"P-256","kty":"EC","x":"some-x","y":"some-y"}'
    assert decode(site.seen(AUTHORIZE)[0].query["dpop_jkt"]) == hashlib.sha256(canonical).digest()


def test_a_login_is_found_only_with_its_key(site):
    Demanding(site)
    site.oauth(dpop=SIGNER).login()
    other = Signer("ES256", {**KEY, "x": "other"}, sign)
    assert [OAuth(site.url, dpop=signer).bindings() for signer in (SIGNER, other, None)] == [1, 0, 0]


def test_a_token_that_is_not_bound_is_refused(site):
    with pytest.raises(mcpref.AuthRequired, match="not bound to the key; to accept that, leave out `dpop`"):
        site.echo(site.oauth(dpop=SIGNER))


def test_a_server_that_requires_dpop_says_so_before_the_user_is_asked(site):
    site.amend(RESOURCE, dpop_bound_access_tokens_required=True)
    with pytest.raises(mcpref.AuthRequired, match="`dpop` signer"):
        site.echo(site.oauth())
    assert not site.seen(AUTHORIZE)


def test_proofs_do_not_keep_a_sticky_cookie_from_coming_back(site):
    server, inner = Demanding(site), site.routes["/mcp"]
    site.oauth(dpop=SIGNER).login()
    planted = threading.Event()

    def balancer(request):
        if planted.is_set():
            return inner(request)
        planted.set()
        return Response(307, {"Location": "/mcp", "Set-Cookie": "backend=b"})

    site.routes["/mcp"] = balancer
    site.echo(site.oauth(dpop=SIGNER))
    assert site.seen("/mcp")[-1].headers["cookie"] == "backend=b" and server.proofs


def test_tokens_and_proofs_stay_out_of_the_trace(site, token_file):
    Demanding(site).nonces = {TOKEN: "first", "resource": "second"}
    records = []
    site.echo(site.oauth(dpop=SIGNER), trace=records.append)
    (login,) = json.loads(token_file.read_text())["logins"].values()
    proofs = [request.headers["dpop"] for request in site.mock.requests if "dpop" in request.headers]
    trace = json.dumps(records)
    assert "dpop_jkt" in trace and not [each for each in [login["access_token"], *proofs] if each in trace]


@pytest.mark.parametrize(("path", "status"), [(TOKEN, 400), ("/mcp", 401)])
def test_a_proof_that_a_server_repeats_is_masked(site, path, status):
    def repeat(request):
        problem = {"error": "invalid_dpop_proof", "error_description": f"bad {request.headers['dpop']}"}
        challenge = "DPoP " + ", ".join(f'{name}="{value}"' for name, value in problem.items())
        return Response.json(status, problem, {"WWW-Authenticate": challenge})

    Demanding(site)
    site.oauth(dpop=SIGNER).login()
    site.provider.expire_tokens()
    site.routes[path] = repeat
    with pytest.raises(mcpref.AuthRequired, match=r"bad \*\*\*(;|$)"):
        site.echo(OAuth(site.url, dpop=SIGNER))


def test_plain_requests_gets_proofs_without_the_query(site):
    server = Demanding(site)
    requests.post(site.url + "?a=1", json={}, auth=site.oauth(dpop=SIGNER), timeout=30)
    assert server.proofs[-1]["htu"] == site.url


@pytest.mark.parametrize(
    ("signs", "message"),
    [(lambda data: b"0" * 71, "71 bytes.*not DER"), (lambda data: "text", "not bytes"), ({}.pop, "failed: KeyError")],
)
def test_a_signer_that_fails_is_named(site, signs, message):
    with pytest.raises(mcpref.AuthRequired, match=f"the DPoP signer .*{message}"):
        site.echo(site.oauth(dpop=Signer("ES256", KEY, signs)))


@pytest.mark.parametrize(
    "arguments",
    [
        ("none", KEY, sign),
        ("HS256", KEY, sign),
        ("ES256", {"kty": "oct", "k": "hunter2"}, sign),
        ("ES256", {"kty": "EC", "d": "hunter2"}, sign),
        ("ES256", "hunter2", sign),
        ("ES256", KEY, b"hunter2"),
    ],
)
def test_a_bad_signer_is_refused(arguments):
    with pytest.raises(mcpref.ConfigError, match="a Signer's") as caught:
        Signer(*arguments)
    assert "hunter2" not in str(caught.value)
