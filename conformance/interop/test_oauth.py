"""OAuth against the real oidc-provider, in front of a server on the official Python SDK. See oauth_site.py."""

import json
import os
import sys
import time
from contextlib import ExitStack

import pytest
import requests

import mcpref
from conformance.interop import peers
from conformance.interop.oauth_site import (
    CODE,
    MACHINE,
    MACHINE_GRANT,
    MCPREF,
    RACERS,
    REFRESH,
    add,
    call_once,
    each_connection,
    echo,
    finish,
    run,
    started,
    user,
)
from conformance.interop.oauth_sqlite_app import SqliteStore
from mcpref.auth import OAuth

pytestmark = [pytest.mark.timeout(300), pytest.mark.xdist_group("oidc-provider")]


def log_in(site, *words):
    with started([*MCPREF, "login", "--no-browser", *words]) as process:
        url = next(line.strip() for line in process.stderr if line.startswith(site.issuer))
        assert "Logged in" in finish(process, site.consent(url) + "\n")


def configure(site, **settings):
    """The words that name this server in a config file, which is written anew."""
    with open("servers.json", "w") as file:
        json.dump({"mcpServers": {"notes": {"url": site.url, "oauth": settings}}}, file)
    return ["notes", "-c", "servers.json"]


def race(site, command):
    """Expire the token, and let several processes learn of it at the same moment."""
    site.command("expire_tokens")
    site.command("hold_refusals", count=RACERS)
    with ExitStack() as stack:
        processes = [stack.enter_context(started(command)) for _ in range(RACERS)]
        assert [finish(process) for process in processes] == ["hi\n"] * RACERS


def refresh_by_hand(site):
    """The provider's answer to the refresh token that it gave to the first login."""
    form = {"client_id": site.last_call()["client_id"], "refresh_token": site.events("token")[0]["refresh_token"]}
    return requests.post(f"{site.issuer}/token", {"grant_type": REFRESH, **form}).json()


# Login, refresh and step-up


@each_connection
def test_one_client_logs_in_refreshes_and_steps_up(new_site, transport, revision):
    site = new_site(transport)
    with mcpref.connect(site.url, auth=user(site), protocol_version=revision) as client:
        echo(client)
        assert (site.last_call()["sub"], site.last_call()["scope"]) == ("ada", "read")
        site.command("expire_tokens")
        echo(client)
        add(client)
        site.command("expire_tokens")
        add(client)
    assert site.last_call()["scope"] == "read write"
    assert site.grants() == [CODE, REFRESH, CODE, REFRESH]


def test_a_browser_comes_back_to_the_loopback_listener(new_site):
    site = new_site(token_format="jwt")
    OAuth(site.url).login(open_browser=lambda url: requests.get(site.consent(url)))
    assert call_once(site, OAuth(site.url))["sub"] == "ada"


def test_the_command_logs_in_and_says_how_to_step_up(new_site):
    site = new_site()
    assert f"mcpref login {site.url}" in run("tools", site.url, code=1)
    log_in(site, site.url)
    assert run("call", site.url, "echo", "text=hi") == "hi\n"
    assert f"mcpref login {site.url} --scope=write" in run("call", site.url, "add", "a=2", "b=3", code=1)
    log_in(site, site.url, "--scope=write")
    assert run("call", site.url, "add", "a=2", "b=3") == "5\n"


def test_a_token_that_has_run_out_is_refreshed_before_it_is_sent(new_site):
    site = new_site(first_lifetime=1)
    auth = user(site)
    auth.login()
    time.sleep(1)  # Here the passing of time is the event.
    call_once(site, auth)
    assert site.grants() == [CODE, REFRESH]
    assert site.refusals() == []


def test_processes_that_race_spend_each_refresh_token_once(new_site):
    site = new_site()
    user(site).login()
    for _ in range(2):
        race(site, [*MCPREF, "call", site.url, "echo", "text=hi"])
    assert site.grants() == [CODE, REFRESH, REFRESH]

    # This is what a lost race would have cost: the provider ends the whole grant.
    assert refresh_by_hand(site)["error"] == "invalid_grant"
    with pytest.raises(mcpref.AuthRequired, match="wants a new login"):
        call_once(site, OAuth(site.url))


@pytest.mark.parametrize("method", [None, "client_secret_post"])
def test_client_credentials(new_site, method):
    site = new_site()
    auth = OAuth(site.url, grant=MACHINE_GRANT, token_endpoint_auth_method=method, **MACHINE)
    assert call_once(site, auth)["client_id"] == "nightly"
    site.command("expire_tokens")
    assert call_once(site, auth, add)["scope"] == "read write"
    assert site.grants() == [MACHINE_GRANT] * 3


def test_the_command_uses_client_credentials_from_a_config_file(new_site):
    site = new_site()
    assert run("call", *configure(site, grant=MACHINE_GRANT, **MACHINE), "echo", "text=hi") == "hi\n"
    wrong = configure(site, grant=MACHINE_GRANT, client_id="stranger", client_secret="a-wrong-secret")
    assert "invalid_client" in run("tools", *wrong, code=1)


# Scopes, and providers that need a setting


def test_registration_when_the_provider_does_not_list_the_servers_scopes(new_site):
    site = new_site(lists_scopes=False)
    assert call_once(site, user(site))["scope"] == "read"
    refused, accepted = site.events("registration")
    assert refused["error"] == "invalid_client_metadata" and "error" not in accepted
    site.command("expire_tokens")
    assert call_once(site, user(site), add)["scope"] == "read write"
    assert site.grants() == [CODE, REFRESH, CODE]


def test_a_login_with_the_scope_setting_is_refreshed_and_can_be_narrowed(new_site):
    site = new_site()
    for scope in ("read write", "read"):
        server = configure(site, scope=scope)
        log_in(site, *server)
        site.command("expire_tokens")
        assert run("call", *server, "echo", "text=hi") == "hi\n"
        assert site.last_call()["scope"] == scope
    assert site.grants() == [CODE, REFRESH] * 2


@pytest.mark.parametrize("grant", [{}, {"grant": MACHINE_GRANT, **MACHINE}], ids=["user", "machine"])
def test_narrowing_the_scope_setting_narrows_the_next_token(new_site, grant):
    site = new_site()
    for scope in ("read write", "read"):
        assert call_once(site, user(site, scope=scope, **grant))["scope"] == scope
        site.command("expire_tokens")


def test_a_client_that_may_not_have_offline_access_logs_in_without(new_site):
    callback = "http://127.0.0.1/callback"
    client = {"client_id": "app", "client_secret": "the-apps-secret"}
    allowed = {"scope": "read", "grant_types": [CODE, REFRESH], "response_types": ["code"], "redirect_uris": [callback]}
    site = new_site(clients=[{**client, **allowed}])
    assert call_once(site, user(site, scope="read", redirect_uri=callback, **client))["client_id"] == "app"
    assert "refresh_token" not in site.events("token")[0]


@pytest.mark.parametrize(("oddity", "setting"), [("hides_pkce", "assume_pkce"), ("alias", "metadata_issuer")])
def test_odd_metadata_needs_the_setting_that_the_error_names(new_site, oddity, setting):
    site = new_site(**{oddity: True})
    with pytest.raises(mcpref.AuthRequired, match=setting):
        user(site).login()
    value = {"assume_pkce": True, "metadata_issuer": site.issuer}[setting]
    for _ in range(2):
        call_once(site, user(site, **{setting: value}))
        site.command("expire_tokens")
    assert site.grants() == [CODE, REFRESH]


# Revocation


@pytest.mark.parametrize("token_format", ["opaque", "jwt"])
def test_logout_revokes_the_refresh_token(new_site, token_format):
    site = new_site(token_format=token_format)
    call_once(site, user(site))
    assert "The refresh token was revoked" in run("logout", site.url)
    assert refresh_by_hand(site)["error"] == "invalid_grant"
    assert OAuth(site.url).bindings() == 0


def test_logout_revokes_a_machines_access_token(new_site):
    site = new_site()
    auth = OAuth(site.url, grant=MACHINE_GRANT, **MACHINE)
    call_once(site, auth)
    assert auth.logout() is True and auth.logout() is False
    requests.post(site.url, headers={"Authorization": f"Bearer {site.events('token')[0]['access_token']}"})
    assert site.refusals() == ["not active"]


@pytest.mark.parametrize("trouble", ["no revocation", "provider down"])
def test_a_login_that_cannot_be_revoked_is_forgotten_and_the_user_is_told(new_site, trouble):
    site = new_site(revocation=trouble != "no revocation")
    call_once(site, user(site))
    if trouble == "provider down":
        site.command("break_provider")
    assert "not revoked" in run("logout", site.url)
    assert OAuth(site.url).bindings() == 0


# An application's own store


def test_processes_that_share_a_database_spend_each_refresh_token_once(new_site):
    site, store = new_site(), SqliteStore("app.db")
    auth = user(site, store=store)
    auth.login()
    for _ in range(2):
        race(site, [sys.executable, str(peers.HERE / "oauth_sqlite_app.py"), site.url, store.path])
    assert site.grants() == [CODE, REFRESH, REFRESH]
    assert not os.path.exists(os.environ["MCPREF_TOKEN_FILE"])
    assert auth.logout() and store.run("SELECT * FROM logins") == []
    assert refresh_by_hand(site)["error"] == "invalid_grant"
