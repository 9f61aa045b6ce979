"""The JWT bearer grant: workload identity, and enterprise-managed authorization with its token exchange."""

import json
from urllib.parse import parse_qsl, urlencode

import pytest

import mcpref
from mcpref.auth import MemoryStore, OAuth
from mcpref.mock.web import Response
from tests.auth.site import AUTHORIZE, REGISTER, TOKEN

JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer"
ID_JAG = "urn:ietf:params:oauth:token-type:id-jag"
IDP = "/idp/token"


@pytest.fixture
def site(serve):
    """Its token endpoint takes any assertion but `a.bad.jwt`, and keeps each request's form in `offered`."""
    site = serve(clients={"robot": "hunter2"}, tool_scopes={"add": "write"})
    site.offered = []

    def token(request):
        form = dict(parse_qsl(request.body.decode()))
        site.offered.append(form)
        if form["assertion"] == "a.bad.jwt":
            return Response.json(400, {"error": "invalid_grant", "error_description": "a.bad.jwt has expired"})
        as_robot = {"grant_type": "client_credentials", "client_id": "robot", "client_secret": "hunter2"}
        request.body = urlencode({**form, **as_robot}).encode()
        return site.provider(request)

    site.routes[TOKEN] = token
    site.amend(TOKEN, refresh_token="never-to-be-used")
    return site


def test_a_file_is_read_for_each_token_and_needs_no_client(site, tmp_path, token_file):
    file = tmp_path / "jwt"
    file.write_text("the.first.jwt\n")
    with mcpref.connect(site.url, auth=OAuth(site.url, grant="jwt_bearer", assertion_file=file)) as client:
        file.write_bytes(b"\xef\xbb\xbfthe.second.jwt\r\n")
        site.provider.expire_tokens()
        client.call_tool("add", {"a": 1, "b": 2})
    assert site.offered == [
        {"grant_type": JWT_BEARER, "assertion": assertion, "scope": scope, "resource": site.url}
        for assertion, scope in [("the.first.jwt", "mcp"), ("the.second.jwt", "mcp"), ("the.second.jwt", "mcp write")]
    ]
    assert not site.seen(REGISTER) and not site.seen(AUTHORIZE) and not token_file.exists()


def test_two_callers_do_not_share_a_token(site):
    for name in ("one", "two"):
        site.echo(OAuth(site.url, grant="jwt_bearer", assertion={site.issuer: f"jwt.of.{name}"}.get))
    assert [form["assertion"] for form in site.offered] == ["jwt.of.one", "jwt.of.two"]


def test_its_token_does_not_stand_in_for_a_users(site):
    store = MemoryStore()
    auth = OAuth(site.url, store=store, grant="jwt_bearer", assertion="some.fixed.jwt")
    site.echo(auth)
    assert (auth.bindings(), OAuth(site.url, store=store).bindings()) == (1, 0)


def test_a_config_names_the_file_from_its_own_folder(site, tmp_path):
    (tmp_path / "jwt").write_text("from.the.config")
    entry = {"url": site.url, "oauth": {"grant": "jwt_bearer", "assertionFile": "jwt"}}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"jobs": entry}}))
    with mcpref.Hub.from_file(tmp_path / "mcp.json") as hub:
        assert hub.call("jobs_echo", {"text": "hi"}).text == "hi"
    assert site.offered[0]["assertion"] == "from.the.config"


def test_a_refused_assertion_is_neither_repeated_nor_shown(site):
    records = []
    with pytest.raises(mcpref.AuthRequired, match="invalid_grant.*has expired") as caught:
        site.echo(OAuth(site.url, grant="jwt_bearer", assertion=lambda audience: "a.bad.jwt"), trace=records.append)
    assert len(site.offered) == 1 and "a.bad.jwt" not in str(caught.value) + json.dumps(records)


def test_the_assertion_does_not_follow_the_server_to_another_issuer(site, serve):
    auth, other = OAuth(site.url, grant="jwt_bearer", assertion="some.fixed.jwt"), serve()
    site.echo(auth)
    site.provider.expire_tokens()
    site.amend("/.well-known/oauth-protected-resource/mcp", authorization_servers=[other.issuer])
    with pytest.raises(mcpref.AuthRequired, match="the assertion belongs to"):
        site.echo(auth)
    assert not other.seen(TOKEN)


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "cannot read"), (b"", "not hold a JWT"), (b"hunter2 \xff", "not hold a JWT"), (b"a." * 2**20, "1 MiB")],
    ids=["missing", "empty", "another file", "huge"],
)
def test_a_file_without_a_jwt_is_not_sent(site, tmp_path, content, message):
    if content is not None:
        (tmp_path / "jwt").write_bytes(content)
    with pytest.raises(mcpref.AuthRequired, match=message) as caught:
        site.echo(OAuth(site.url, grant="jwt_bearer", assertion_file=tmp_path / "jwt"))
    assert not site.offered and "hunter2" not in str(caught.value)


def test_a_jwt_in_place_of_its_file_is_not_shown():
    with pytest.raises(mcpref.ConfigError, match="goes into assertion") as caught:
        OAuth("https://jobs.example/mcp", grant="jwt_bearer", assertion_file="eyJhbGciOiJFUzI1NiJ9.eyJzdWIiOjF9.c2ln")
    assert "eyJ" not in str(caught.value)


def enterprise(site):
    idp = {"idp_token_endpoint": site.origin + IDP, "idp_client_id": "app", "idp_client_secret": "idp-secret"}
    return OAuth(site.url, grant="jwt_bearer", assertion=lambda audience: "the.id.token", scope="mcp write", **idp)


def test_an_id_token_is_exchanged_first_and_goes_to_nobody_else(site):
    site.answer(IDP, 200, {"access_token": "the.id.jag", "issued_token_type": ID_JAG, "scope": "mcp"})
    records = []
    site.echo(enterprise(site), trace=records.append)
    assert dict(parse_qsl(site.seen(IDP)[0].body.decode())) == {
        "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
        "requested_token_type": ID_JAG,
        "subject_token": "the.id.token",
        "subject_token_type": "urn:ietf:params:oauth:token-type:id_token",
        "audience": site.issuer,
        "resource": site.url,
        "scope": "mcp write",
        "client_id": "app",
        "client_secret": "idp-secret",
    }
    assert site.offered == [{"grant_type": JWT_BEARER, "assertion": "the.id.jag", "scope": "mcp", "resource": site.url}]
    assert not [each for each in ("the.id.token", "the.id.jag", "idp-secret") if each in json.dumps(records)]


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (400, {"error": "invalid_grant", "error_description": "not for you"}, "refused to exchange.*not for you"),
        (200, {"access_token": "for-the-idp", "issued_token_type": "urn:other"}, 'no ID-JAG.*"urn:other"'),
        (200, {"issued_token_type": ID_JAG}, "no ID-JAG"),
    ],
)
def test_without_a_grant_from_the_identity_provider_nothing_is_offered(site, status, body, message):
    site.answer(IDP, status, body)
    with pytest.raises(mcpref.AuthRequired, match=message):
        site.echo(enterprise(site))
    assert not site.offered
