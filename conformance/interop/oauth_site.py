"""The tests' side of oauth_provider.mjs: a real provider, the MCP server that it protects, a user, and commands."""

import json
import re
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urljoin

import pytest
import requests

import mcpref
from conformance.official.signing import base64url
from mcpref.auth import OAuth

MACHINE = {"client_id": "nightly", "client_secret": "the machine's +secret%"}
MCPREF = [sys.executable, "-m", "mcpref"]
LEGACY, MODERN = "2025-11-25", "2026-07-28"
CODE, REFRESH, MACHINE_GRANT = "authorization_code", "refresh_token", "client_credentials"
RACERS = 4

each_connection = pytest.mark.parametrize(
    ("transport", "revision"), [("streamable_http", MODERN), ("streamable_http", LEGACY), ("sse", None)]
)


@dataclass
class Options:
    lists_scopes: bool = True  # Whether `read` and `write` are among the provider's own scopes.
    revocation: bool = True  # Whether the provider revokes tokens.
    first_lifetime: int = 3600  # The seconds that the first access token of a login lasts.
    token_format: str = "opaque"  # Or "jwt".
    hides_pkce: bool = False  # Whether the provider's metadata leaves out PKCE, which it still enforces.
    alias: bool = False  # Whether the gateway names the provider as ISSUER/common, as a server for many tenants would.
    provider_nonce: bool = False  # Whether a DPoP proof for the provider needs a nonce.
    server_nonce: str = ""  # The same for the gateway: "fixed", or "rolling" for a new one in each response.
    require_dpop: bool = False  # Whether the gateway refuses bearer tokens.


class Site:
    """A new provider that knows MACHINE and `clients`, and a new gateway to the MCP server at `upstream`."""

    def __init__(self, control_port, upstream, clients=(), **options):
        self._control = f"http://127.0.0.1:{control_port}/{uuid.uuid4().hex}"
        clients = [{**MACHINE, "grant_types": [MACHINE_GRANT]}, *clients]
        addresses = self.command("addresses", upstream=upstream, clients=clients, **vars(Options(**options)))
        self.url, self.issuer = addresses["url"], addresses["issuer"]
        self.consents = 0

    def command(self, name, **parameters):
        return requests.post(f"{self._control}/{name}", json=parameters, timeout=60).json()

    def events(self, at, **fields):
        """The events so far that have these fields.

        The provider's are at "registration", "token" and "revocation". The gateway's are at "refused", or else at
        "accepted" and then "answered".
        """
        return _matching(self.command("events", at_least=0), at=at, **fields)

    def wait_for(self, at, **fields):
        events = []
        while not (found := _matching(events, at=at, **fields)):
            events = self.command("events", at_least=len(events) + 1)
        return found[0]

    def grants(self):
        """Each request for a token: its grant type, or the error that it got."""
        return [event.get("error", event["grant"]) for event in self.events("token")]

    def refusals(self):
        """Why the gateway refused each request that had a token."""
        return [event["why"] for event in self.events("refused") if event["why"] != "no token"]

    def last_call(self):
        """The last tool call that was let through, with what the provider said of its token."""
        return self.events("accepted", rpc="tools/call")[-1]

    def consent(self, url):
        """Sign in and approve, as a browser would. Returns the address outside the provider that it is sent to."""
        self.consents += 1
        with requests.Session() as browser:
            while url.startswith(self.issuer + "/"):
                page = browser.get(url, allow_redirects=False, timeout=60)
                if page.status_code == 200:
                    form = {"prompt": re.search(r'name="prompt" value="(\w+)"', page.text)[1], "login": "ada"}
                    page = browser.post(url, form, allow_redirects=False, timeout=60)
                assert page.is_redirect, page.text
                url = urljoin(url, page.headers["Location"])
        return url


def _matching(events, **fields):
    return [event for event in events if all(event.get(name) == value for name, value in fields.items())]


def signed_jwt(signer, header, claims):
    parts = ({"alg": signer.algorithm, **header}, {"iat": int(time.time()), "jti": uuid.uuid4().hex, **claims})
    text = ".".join(base64url(json.dumps(part).encode()) for part in parts)
    return f"{text}.{base64url(signer.sign(text.encode()))}"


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
