import random
import threading
import time
from types import SimpleNamespace

import pytest
import requests

import mcpref
from mcpref.auth import discovery, urls
from mcpref.auth.challenge import parse_bearer
from mcpref.mock.web import Response
from tests.auth.site import AUTHORIZE, METADATA, REGISTER, RESOURCE, TOKEN

ROOT = "/.well-known/oauth-protected-resource"


def looked_up(site):
    return [request.path for request in site.mock.requests if "/.well-known/" in request.path]


def test_the_challenge_says_where_to_look(site):
    site.move(RESOURCE, "/elsewhere.json")
    site.challenge(f'Basic realm="a, b", Bearer resource_metadata="{site.origin}/elsewhere.json"')
    site.echo(site.oauth())
    assert looked_up(site) == [METADATA]


def test_the_well_known_places_are_tried_in_order(site):
    site.challenge(None)
    site.move(RESOURCE, ROOT)
    site.move(METADATA, "/oauth/.well-known/openid-configuration")
    site.echo(site.oauth())
    openid = ["/.well-known/openid-configuration/oauth", "/oauth/.well-known/openid-configuration"]
    assert looked_up(site) == [RESOURCE, ROOT, METADATA, *openid]


@pytest.mark.parametrize(
    "absent",
    [
        Response.text(200, "<html>Welcome</html>"),
        Response.json(200, [1]),
        Response.json(200, {"error": "not found"}),
        Response.text(401, "log in first"),
    ],
)
def test_sites_have_many_ways_to_say_not_found(site, absent):
    site.move(METADATA, "/.well-known/openid-configuration/oauth")
    site.routes[METADATA] = lambda request: absent
    site.echo(site.oauth())


def test_a_redirect_to_another_origin_means_not_found(site, serve):
    other = serve()
    site.move(METADATA, "/.well-known/openid-configuration/oauth")
    site.answer(METADATA, 302, Location=other.origin + METADATA)
    site.echo(site.oauth())
    assert not other.mock.requests


@pytest.mark.parametrize("has_metadata", [True, False])
def test_a_2025_03_26_server_is_its_own_issuer(serve, has_metadata):
    site = serve(path="", revision="2025-03-26")
    site.challenge(None)
    site.answer(RESOURCE, 404)
    if not has_metadata:
        site.answer("/.well-known/oauth-authorization-server", 404)
    site.echo(site.oauth())
    assert site.provider.grants == ["authorization_code"]
    assert site.seen("/.well-known/oauth-authorization-server")[0].headers["mcp-protocol-version"] == "2025-03-26"


def test_the_issuer_setting_stands_in_for_missing_resource_metadata(site):
    site.challenge(None)
    site.answer(RESOURCE, 404)
    site.echo(site.oauth(issuer=site.issuer))


def test_a_server_in_trouble_is_not_taken_for_an_old_one(site):
    site.challenge(None)
    site.answer(RESOURCE, 503)
    with pytest.raises(mcpref.TransportError, match="oauth-protected-resource/mcp: HTTP 503") as caught:
        site.echo(site.oauth())
    assert not isinstance(caught.value, mcpref.AuthRequired) and not caught.value.maybe_sent
    assert set(looked_up(site)) == {RESOURCE}


@pytest.mark.parametrize(
    ("path", "changes", "message"),
    [
        (RESOURCE, {"resource": "https://other.example/mcp"}, "is not this server"),
        (RESOURCE, {"resource": "{origin}/mc"}, "is not this server"),
        (RESOURCE, {"resource": "{origin}/mcp/deeper"}, "is not this server"),
        (RESOURCE, {"resource": None}, "is about missing"),
        (RESOURCE, {"authorization_servers": []}, "names no authorization server"),
        (RESOURCE, {"authorization_servers": ["file:///issuer"]}, "not an HTTP URL"),
        (METADATA, {"issuer": "https://other.example"}, 'gives its issuer as "https://other.example"; if you know'),
        (METADATA, {"issuer": None}, "gives its issuer as missing"),
        (METADATA, {"code_challenge_methods_supported": None}, "does not declare PKCE"),
        (METADATA, {"code_challenge_methods_supported": ["plain"]}, "does not declare PKCE"),
        (METADATA, {"token_endpoint": 5}, "token_endpoint .* not an HTTP URL"),
        (METADATA, {"authorization_endpoint": "javascript:alert(1)"}, "not an HTTP URL"),
        (METADATA, {"authorization_endpoint": "{origin}/a b"}, "not an HTTP URL"),
        (METADATA, {"authorization_endpoint": "http://login.example/"}, "HTTPS is required"),
        (METADATA, {"registration_endpoint": None}, "no dynamic registration.*client_id"),
    ],
)
def test_wrong_metadata_ends_the_login_before_the_user_is_asked(site, path, changes, message):
    site.amend(path, **{key: v.format(origin=site.origin) if isinstance(v, str) else v for key, v in changes.items()})
    with pytest.raises(mcpref.AuthRequired, match=message):
        site.echo(site.oauth(on_authorize=pytest.fail))
    assert not site.seen(TOKEN)


def test_the_resource_is_sent_as_published(site):
    site.amend(RESOURCE, resource=site.origin)
    with pytest.raises(mcpref.AuthRequired, match="invalid_target"):  # the mock knows only its full URL
        site.echo(site.oauth())
    assert site.seen(AUTHORIZE)[0].query["resource"] == site.origin


def test_a_final_slash_in_the_issuer_needs_the_setting_that_the_error_names(site):
    site.amend(RESOURCE, authorization_servers=[site.issuer + "/"])
    with pytest.raises(mcpref.AuthRequired, match=f"set `issuer: {site.issuer}`"):
        site.echo(site.oauth())
    site.echo(site.oauth(issuer=site.issuer))
    site.provider.expire_tokens()
    site.echo(site.oauth(on_authorize=None))
    assert site.provider.grants == ["authorization_code", "refresh_token"]


def test_the_issuer_setting_chooses_among_several_and_refuses_others(site):
    site.amend(RESOURCE, authorization_servers=[site.origin + "/first", site.issuer])
    with pytest.raises(mcpref.AuthRequired, match="the `issuer` setting is"):
        site.echo(site.oauth(issuer=site.origin + "/third"))
    site.echo(site.oauth(issuer=site.issuer))


def test_a_remote_server_cannot_point_at_plain_http(site):
    class Documents:
        def get_document(self, url, headers):
            assert url.startswith("https://mcp.example/")
            return {"resource": "https://mcp.example", "authorization_servers": [site.issuer]}

    settings = SimpleNamespace(issuer=None, dpop=None)
    for challenge in ({}, {"resource_metadata": site.origin + RESOURCE}):
        with pytest.raises(mcpref.AuthRequired, match="HTTPS is required"):
            discovery.discover(Documents(), "https://mcp.example/mcp", challenge, settings, None)


@pytest.mark.parametrize("path", [RESOURCE, METADATA, REGISTER, TOKEN])
def test_a_trickle_does_not_outlast_the_timeout(site, path):
    def trickle(request):
        def pieces():
            while True:
                time.sleep(0.02)
                yield b" "

        return Response(200, {}, pieces())

    site.routes[path] = trickle
    with pytest.raises(mcpref.TransportError, match="no answer within 0.5 s"):
        site.echo(site.oauth(timeout=0.5))


@pytest.mark.parametrize("path", [METADATA, TOKEN])
def test_an_endless_answer_is_refused(site, path):
    site.routes[path] = lambda request: Response(200, {}, iter(lambda: b" " * 65536, None))
    with pytest.raises(mcpref.TransportError, match=f"{path}: .*1 MiB"):
        site.echo(site.oauth())


def test_closing_the_client_ends_a_discovery_that_hangs(site):
    release = threading.Event()
    site.routes[METADATA] = lambda request: release.wait(60) and None
    try:
        with pytest.raises(mcpref.Timeout):
            site.echo(site.oauth(), startup_timeout=1)
        for thread in threading.enumerate():
            if thread.name == "mcpref-oauth":
                thread.join(10)
                assert not thread.is_alive()
    finally:
        release.set()


def test_a_token_request_is_not_redirected_to_another_origin(site, serve):
    other = serve()
    site.answer(TOKEN, 307, Location=other.origin + TOKEN)
    with pytest.raises(mcpref.TransportError, match="redirects to"):
        site.echo(site.oauth())
    assert not other.mock.requests


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (None, {}),
        ("Bearer", {}),
        ('bearer SCOPE="a b",error=invalid_token', {"scope": "a b", "error": "invalid_token"}),
        ('Basic realm="x", scope="theirs", Bearer scope = "ours", DPoP algs="ES256"', {"scope": "ours"}),
        ('Negotiate YWJj==, Bearer scope="a"', {"scope": "a"}),
        ('Bearer realm="say \\"scope=x\\", ok" scope=a', {"realm": 'say "scope=x", ok', "scope": "a"}),
        ("Bearer resource_metadata=https://a.example/m?x=1", {"resource_metadata": "https://a.example/m?x=1"}),
        ('Bearer scope="unended', {"scope": "unended"}),
    ],
)
def test_challenges(header, expected):
    assert parse_bearer(header) == expected


@pytest.mark.parametrize("seed", range(5))
def test_any_quoted_parameters_survive_among_other_challenges(seed):
    rng = random.Random(seed)
    for _ in range(200):
        values = {f"k{n}": "".join(rng.choices([*' ,="\\aB', "Bearer "], k=rng.randrange(9))) for n in range(3)}
        text = ", ".join('{}="{}"'.format(k, v.replace("\\", "\\\\").replace('"', '\\"')) for k, v in values.items())
        assert parse_bearer(f"Basic {text.replace('k', 'b')}, Bearer {text}, DPoP {text.replace('k', 'd')}") == values
        assert set(parse_bearer("Bearer " + text[: rng.randrange(len(text))])) <= set(values)


@pytest.mark.parametrize("seed", range(5))
def test_an_unambiguous_url_means_the_same_host_to_requests(seed):
    rng = random.Random(seed)
    pieces = ["localhost", "a.example", "127.0.0.1", "[::1]", ":80", ":8", *"@\\/?#.:[]% "]
    accepted = 0
    for _ in range(500):
        url = "http://" + "".join(rng.choices(pieces, k=rng.randrange(1, 5)))
        if urls.is_unambiguous(url):
            try:
                sent = requests.Request("GET", url).prepare().url
            except ValueError:
                continue
            assert urls.origin(sent) == urls.origin(url)
            accepted += 1
    assert accepted > 20
