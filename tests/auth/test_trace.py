"""A trace shows each step of a login, and none of its secrets."""

import json
from urllib.parse import parse_qsl, urlsplit

import pytest

import mcpref
from mcpref.mock.web import Response
from tests.auth.site import AUTHORIZE, METADATA, REGISTER, RESOURCE, TOKEN, approve

SECRET = "hunter2-hunter2"


def bodies(records, path, direction):
    exchanges = {each["exchange"] for each in records if each["kind"] == "http" and each["url"].endswith(path)}
    ours = [each for each in records if each["kind"] == "body" and each["exchange"] in exchanges]
    return [each["data"] for each in ours if each["direction"] == direction]


def test_each_step_is_readable(site):
    records, auth = [], site.oauth()
    site.echo(auth, trace=records.append)
    site.provider.expire_tokens()
    site.echo(auth, trace=records.append)

    mcp = {each["exchange"] for each in records if each["kind"] == "http" and each["url"] == site.url}
    assert all(each.get("oauth", False) == (each["exchange"] not in mcp) for each in records if "exchange" in each)
    first = [each for each in records if each["kind"] == "http" and each["exchange"] == records[0]["exchange"]]
    assert [each.get("status") for each in first] == [None, 401, None, 200]

    assert bodies(records, RESOURCE, "receive")[0]["authorization_servers"] == [site.issuer]
    assert bodies(records, METADATA, "receive")[0]["token_endpoint"] == site.origin + TOKEN
    assert bodies(records, REGISTER, "send") == [json.loads(site.seen(REGISTER)[0].body)]
    there, back = [each for each in records if each["kind"] == "note" and "data" in each]
    assert there["data"] == {**site.seen(AUTHORIZE)[0].query, "state": "***"}
    assert site.origin + AUTHORIZE in there["text"] and "code_challenge_method=S256" in there["text"]
    assert back["data"] == {"code": "***", "state": "***", "iss": site.issuer}
    code, refresh = site.forms()
    masked = [{**code, "code": "***", "code_verifier": "***"}, {**refresh, "refresh_token": "***"}]
    assert bodies(records, TOKEN, "send") == masked
    tokens = {"access_token": "***", "refresh_token": "***", "token_type": "Bearer", "expires_in": 3600, "scope": "mcp"}
    assert bodies(records, TOKEN, "receive") == [tokens, tokens]


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("none", {}),
        ("client_secret_post", {}),
        ("client_secret_basic", {}),
        ("client_secret_basic", {"client_id": "app", "client_secret": SECRET, "grant": "client_credentials"}),
        ("private_key_jwt", {"client_id": "app", "client_assertion": lambda issuer: SECRET}),
    ],
)
def test_no_secret_reaches_a_recording(serve, tmp_path, method, options):
    site, secrets = serve(auth_methods=[method], clients={"app": SECRET}), {SECRET}
    names = "code code_verifier state access_token refresh_token client_secret".split()

    def watched(request):
        response = site.provider(request)
        members = {**request.query, **dict(parse_qsl(request.body.decode())), **json.loads(response.body or "{}")}
        secrets.update(members[name] for name in names if members.get(name))
        secrets.update(request.headers.get("authorization", "").split()[1:])
        return response

    site.routes.update(dict.fromkeys([REGISTER, TOKEN], watched))
    auth = site.oauth(**options)
    with mcpref.Recorder(tmp_path / "login.jsonl") as recorder:
        site.echo(auth, trace=recorder)
        site.provider.expire_tokens()
        site.echo(auth, trace=recorder)
    secrets.update(request.query["state"] for request in site.seen(AUTHORIZE))
    recording = (tmp_path / "login.jsonl").read_text()
    assert len(secrets) > 3 and recording.count('"grant_type"') == 2
    assert not [secret for secret in secrets if secret in recording]


@pytest.mark.parametrize(
    "answer",
    [
        Response.json(200, {"data": {"jwt": SECRET}, "ticket": SECRET}),
        Response.json(400, {"id_token": SECRET, "error": "invalid_grant", "error_description": SECRET}),
        Response.json(200, [SECRET]),
        Response.text(200, SECRET),
        Response.text(200, f"access_token={SECRET}", {"Content-Type": "application/x-www-form-urlencoded"}),
    ],
)
def test_an_answer_of_unknown_shape_is_masked(site, answer):
    records, site.routes[TOKEN] = [], lambda request: answer
    with pytest.raises(mcpref.AuthRequired):
        site.oauth().login(trace=records.append)
    assert bodies(records, TOKEN, "receive") and "hunter2" not in json.dumps(records)


@pytest.mark.parametrize("is_genuine", [True, False])
def test_only_a_genuine_redirects_error_is_shown(site, is_genuine):
    def refuse(url):
        state, issuer = dict(parse_qsl(urlsplit(url).query))["state"], site.issuer if is_genuine else "other"
        return f"/callback?state={state}&iss={issuer}&error=access_denied"

    records = []
    with pytest.raises(mcpref.AuthRequired):
        site.oauth(on_authorize=refuse).login(trace=records.append)
    assert ("access_denied" in json.dumps(records)) == is_genuine


def test_a_code_that_is_pasted_without_its_address_is_masked(site):
    records = []
    with pytest.raises(mcpref.AuthRequired):
        site.oauth(on_authorize=lambda url: approve(url).partition("?")[2]).login(trace=records.append)
    assert "comes back" in records[-1]["text"] and "mock-code" not in json.dumps(records)
