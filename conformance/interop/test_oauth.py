"""OAuth against the real oidc-provider, in front of a server on the official Python SDK. See oauth_site.py."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import pytest
import requests

import mcpref
from conformance.interop import peers, toolchain
from conformance.interop.oauth_site import MACHINE, Site
from mcpref.auth import OAuth

MCPREF = [sys.executable, "-m", "mcpref"]
LEGACY, MODERN = "2025-11-25", "2026-07-28"
CODE, REFRESH, MACHINE_GRANT = "authorization_code", "refresh_token", "client_credentials"
RACERS = 4

pytestmark = [pytest.mark.timeout(300), pytest.mark.xdist_group("oidc-provider")]


@pytest.fixture(scope="module")
def running():
    """The port of oauth_provider.mjs, and the URL of the unprotected MCP server for each transport."""
    provider = [*toolchain.confined_node(peers.HERE / "oauth_provider.mjs"), str(toolchain.oidc_modules())]
    with ExitStack() as stack:
        upstreams = {each: stack.enter_context(peers.start("python-2.4.1", each)) for each in peers.PATHS}
        yield stack.enter_context(peers.listening(provider)), upstreams


@pytest.fixture
def serve(running, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(peers.HERE.parents[1]))
    port, upstreams = running
    with ExitStack() as stack:

        def serve(transport="streamable_http", **options):
            site = Site(port, upstreams[transport], **options)
            stack.callback(site.command, "stop")
            return site

        yield serve


def user(site, **settings):
    return OAuth(site.url, on_authorize=site.consent, **settings)


def echo(client):
    assert client.call_tool("echo", {"text": "hi"}).text == "hi"


def add(client):
    """The tool that needs the scope `write`."""
    assert client.call_tool("add", {"a": 2, "b": 3}).text == "5"


def call_once(site, auth, tool=echo):
    with mcpref.connect(site.url, auth=auth) as client:
        tool(client)
    return site.last_call()


@contextmanager
def started(command):
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process, typed="", code=0):
    """All that a process prints from now on."""
    stdout, stderr = process.communicate(typed)
    assert process.returncode == code and "Traceback" not in stderr, stderr
    return stdout + stderr


def run(*words, code=0):
    with started([*MCPREF, *words]) as process:
        return finish(process, code=code)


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


@pytest.mark.parametrize(
    ("transport", "revision"), [("streamable_http", MODERN), ("streamable_http", LEGACY), ("sse", None)]
)
def test_one_client_logs_in_refreshes_and_steps_up(serve, transport, revision):
    site = serve(transport)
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


def test_a_browser_comes_back_to_the_loopback_listener(serve):
    site = serve(token_format="jwt")
    OAuth(site.url).login(open_browser=lambda url: requests.get(site.consent(url)))
    assert call_once(site, OAuth(site.url))["sub"] == "ada"


def test_the_command_logs_in_and_says_how_to_step_up(serve):
    site = serve()
    assert f"mcpref login {site.url}" in run("tools", site.url, code=1)
    log_in(site, site.url)
    assert run("call", site.url, "echo", "text=hi") == "hi\n"
    assert f"mcpref login {site.url} --scope=write" in run("call", site.url, "add", "a=2", "b=3", code=1)
    log_in(site, site.url, "--scope=write")
    assert run("call", site.url, "add", "a=2", "b=3") == "5\n"


def test_a_token_that_has_run_out_is_refreshed_before_it_is_sent(serve):
    site = serve(first_lifetime=1)
    auth = user(site)
    auth.login()
    time.sleep(1)  # Here the passing of time is the event.
    call_once(site, auth)
    assert site.grants() == [CODE, REFRESH]
    assert site.refusals() == []


def test_processes_that_race_spend_each_refresh_token_once(serve):
    site = serve()
    user(site).login()
    for _ in range(2):
        race(site, [*MCPREF, "call", site.url, "echo", "text=hi"])
    assert site.grants() == [CODE, REFRESH, REFRESH]

    # This is what a lost race would have cost: the provider ends the whole grant.
    assert refresh_by_hand(site)["error"] == "invalid_grant"
    with pytest.raises(mcpref.AuthRequired, match="wants a new login"):
        call_once(site, OAuth(site.url))


@pytest.mark.parametrize("method", [None, "client_secret_post"])
def test_client_credentials(serve, method):
    site = serve()
    auth = OAuth(site.url, grant=MACHINE_GRANT, token_endpoint_auth_method=method, **MACHINE)
    assert call_once(site, auth)["client_id"] == "nightly"
    site.command("expire_tokens")
    assert call_once(site, auth, add)["scope"] == "read write"
    assert site.grants() == [MACHINE_GRANT] * 3


def test_the_command_uses_client_credentials_from_a_config_file(serve):
    site = serve()
    assert run("call", *configure(site, grant=MACHINE_GRANT, **MACHINE), "echo", "text=hi") == "hi\n"
    wrong = configure(site, grant=MACHINE_GRANT, client_id="stranger", client_secret="a-wrong-secret")
    assert "invalid_client" in run("tools", *wrong, code=1)
