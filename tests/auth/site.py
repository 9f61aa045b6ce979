"""A mock behind its authorization server, whose answers a test can alter, and a user who approves everything."""

import http.client
import json
from urllib.parse import parse_qsl, urlsplit

import mcpref
from mcpref.auth import OAuth
from mcpref.mock import MockServer
from mcpref.mock.oauth import AuthorizationServer
from mcpref.mock.web import Response

RESOURCE = "/.well-known/oauth-protected-resource/mcp"
METADATA = "/.well-known/oauth-authorization-server/oauth"
REGISTER, AUTHORIZE, TOKEN = "/oauth/register", "/oauth/authorize", "/oauth/token"
REVOKE = "/oauth/revoke"
AWKWARD = "s3cret: +/%&=é"


def get(url):
    """(status, Location, body) of a GET, through no proxy and no redirect."""
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=20)
    try:
        connection.request("GET", f"{parts.path}?{parts.query}")
        response = connection.getresponse()
        return response.status, response.getheader("Location"), response.read().decode()
    finally:
        connection.close()


def approve(url):
    status, location, body = get(url)
    assert status == 302, body
    return location


def browse(url):
    """What a browser does with the URL: follow the redirect."""
    return get(approve(url))


class Site:
    def __init__(self, *, transport="streamable_http", revision=None, **options):
        self.provider = AuthorizationServer(**options)
        self.routes = {}  # path -> function of the request, in place of the provider
        self.mock = MockServer(transport=transport, revision=revision, oauth=self._gate).start()
        self.url = self.mock.target
        self.origin = self.url.rpartition("/")[0]
        self.issuer = self.origin + "/oauth"

    def _gate(self, request):
        return self.routes.get(request.path, self.provider)(request)

    def answer(self, path, status, body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        self.routes[path] = lambda request: Response.json(status, body, headers)

    def amend(self, path, **changes):
        """Change members of the provider's answer at `path`. None removes one."""
        inner = self.routes.get(path, self.provider)

        def amended(request):
            response = inner(request)
            document = {**json.loads(response.body), **changes}
            return Response.json(response.status, {key: value for key, value in document.items() if value is not None})

        self.routes[path] = amended

    def move(self, path, to):
        """Serve at `to` what belongs at `path`."""
        inner = self.routes.get(path, self.provider)

        def moved(request):
            request.path, asked = path, request.path
            try:
                return inner(request)
            finally:
                request.path = asked

        self.routes[to] = moved
        self.answer(path, 404)

    def challenge(self, header):
        """Put this WWW-Authenticate in place of the provider's."""

        def guarded(request):
            return self.provider(request) and Response.text(401, "no", {"WWW-Authenticate": header} if header else {})

        self.routes["/mcp"] = guarded

    def offer_revocation(self):
        self.amend(METADATA, revocation_endpoint=self.origin + REVOKE)
        self.answer(REVOKE, 200, {})

    def seen(self, path):
        return [request for request in self.mock.requests if request.path == path]

    def forms(self):
        return [dict(parse_qsl(request.body.decode())) for request in self.seen(TOKEN)]

    def scopes(self):
        return [request.query.get("scope") for request in self.seen(AUTHORIZE)]

    def oauth(self, **options):
        return OAuth(self.url, **{"name": "site", "on_authorize": approve, **options})

    def echo(self, auth, **options):
        with mcpref.connect(self.url, auth=auth, **options) as client:
            assert client.call_tool("echo", {"text": "hi"}).text == "hi"
