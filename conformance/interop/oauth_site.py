"""The tests' side of oauth_provider.mjs: a real provider, the MCP server that it protects, and a user who consents."""

import re
import uuid
from urllib.parse import urljoin

import requests

MACHINE = {"client_id": "nightly", "client_secret": "the machine's +secret%"}


class Site:
    """A new provider, and a new gateway to the MCP server at `upstream`. The options, with their defaults:

    lists_scopes=True     whether `read` and `write` are among the provider's own scopes, or only the resource's
    revocation=True       whether the provider revokes tokens
    dpop=True             whether it binds tokens to keys
    first_lifetime=3600   the seconds that the first access token of a login lasts
    token_format="opaque" or "jwt"
    metadata={}           changes to the provider's metadata, where None removes a field
    clients=[]            registered clients besides MACHINE
    provider_nonce=False  whether a proof for the provider needs a nonce
    server_nonce=None     the same for the gateway: "fixed", or "rolling" for a new one in each response
    require_dpop=False    whether the gateway refuses bearer tokens
    """

    def __init__(self, control_port, upstream, clients=(), **options):
        self._control = f"http://127.0.0.1:{control_port}/{uuid.uuid4().hex}"
        clients = [{**MACHINE, "grant_types": ["client_credentials"]}, *clients]
        addresses = self.command("addresses", upstream=upstream, clients=clients, **options)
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
