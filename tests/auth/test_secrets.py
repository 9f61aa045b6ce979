"""Each secret is masked from the first response on, even one that has not been sent to anybody yet."""

import json
from urllib.parse import parse_qsl, urlsplit

import pytest
import requests

import mcpref
from mcpref.check import run
from mcpref.mock.web import Response
from tests.auth.site import METADATA, REGISTER, RESOURCE, TOKEN, approve

SECRET = "hunter2-hunter2"


def connect(site, auth, trace):
    mcpref.connect(site.url, auth=auth, trace=trace)


def login(site, auth, trace):
    auth.login(trace=trace)


def plain_request(site, auth, trace):
    with requests.Session() as http:
        http.trust_env = False
        http.post(site.url, json={}, auth=auth, timeout=20)


def check(site, auth, trace):
    raise mcpref.Error(run(site.url, auth=auth, trace=trace, only="ping").render("json"))


def shown_by(use, site, auth):
    records = []
    with pytest.raises(mcpref.Error) as caught:
        use(site, auth, records.append)
    return f"{caught.value} {caught.value!r} {json.dumps(records)}"


@pytest.mark.parametrize("use", [connect, login, check])
@pytest.mark.parametrize("setting", ["client_secret", "client_assertion"])
def test_the_mcp_server_repeats_a_configured_secret(site, use, setting):
    site.routes["/mcp"] = lambda request: Response.text(400, f"I know {SECRET}", {"X-Known": SECRET})
    shown = shown_by(use, site, site.oauth(client_id="app", **{setting: SECRET}))
    assert "I know ***" in shown and "hunter2" not in shown


@pytest.mark.parametrize("use", [connect, login, check])
def test_the_mcp_server_repeats_the_stored_login(serve, token_file, use):
    site = serve(auth_methods=["client_secret_post"])
    site.oauth().login()
    (stored,) = json.loads(token_file.read_text())["logins"].values()
    secrets = [stored[name] for name in ("access_token", "refresh_token", "client_secret")]
    site.routes["/mcp"] = lambda request: Response.text(400, f"I know {' '.join(secrets)}")
    shown = shown_by(use, site, site.oauth())
    assert "I know *** *** ***" in shown and not [secret for secret in secrets if secret in shown]


@pytest.mark.parametrize("use", [connect, login, check, plain_request])
@pytest.mark.parametrize("place", ["resource", "issuer", "issuer's path", "redirect", "token_type"])
def test_a_step_of_the_login_repeats_a_configured_secret(serve, use, place):
    site = serve(clients={"app": SECRET})
    options = {"client_id": "app", "client_secret": SECRET}
    at_the_cut = "x" * 290 + SECRET  # An excerpt has 300 characters.
    if place == "resource":
        site.amend(RESOURCE, resource=at_the_cut)
    elif place == "issuer":
        site.amend(METADATA, issuer=at_the_cut)
    elif place == "issuer's path":
        site.amend(RESOURCE, authorization_servers=[f"{site.origin}/{SECRET}"])
    elif place == "token_type":
        site.amend(TOKEN, token_type=at_the_cut)
    else:
        site.amend(METADATA, authorization_response_iss_parameter_supported=None)
        options["on_authorize"] = lambda url: f"/?state={dict(parse_qsl(urlsplit(url).query))['state']}&error={SECRET}"
    shown = shown_by(use, site, site.oauth(**options))
    assert "***" in shown and "hunter2" not in shown


@pytest.mark.parametrize("use", [connect, login, plain_request])
@pytest.mark.parametrize(
    ("path", "issued", "repeated_in"),
    [(TOKEN, "refresh_token", "token_type"), (REGISTER, "client_secret", "token_endpoint_auth_method")],
)
def test_the_answer_that_issues_a_secret_repeats_it(site, use, path, issued, repeated_in):
    site.amend(path, **{issued: SECRET, repeated_in: SECRET})
    shown = shown_by(use, site, site.oauth())
    assert '"***"' in shown and "hunter2" not in shown


@pytest.mark.parametrize("place", ["url", "auth"])
def test_a_login_still_reaches_the_server_with_other_credentials(site, place):
    if place == "url":
        mcpref.auth.OAuth(site.url.replace("//", "//me:pw@"), on_authorize=approve).login()
    else:
        site.oauth().login(auth=("me", "pw"))
    assert site.seen("/mcp")[0].headers["authorization"] == "Basic bWU6cHc="
