"""A small authorization server that stands in front of an HTTP mock, on the same port.

It is strict about what a client sends (PKCE, `resource`, redirect URIs, client authentication, single use), and has no
users: every valid authorization request is approved at once. It fetches nothing and verifies no signature, so any
HTTPS URL passes as a client ID metadata document, and a client's assertion must equal its secret.
"""

from __future__ import annotations

import base64
import hashlib
import re
import secrets
import threading
import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit

from .context import mapping
from .endpoint import PATHS
from .web import Request, Response

AUTH_METHODS = ("none", "client_secret_basic", "client_secret_post", "private_key_jwt")
BASE_SCOPE = "mcp"
_LOOPBACK = re.compile(r"http://(127\.0\.0\.1|\[::1\]|localhost)(:\d+)?(/[!-\"$-~]*)?")
_RESOURCE_METADATA = "/.well-known/oauth-protected-resource"
_ASSERTION = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
_CHALLENGES = {
    "": "no token; follow resource_metadata in WWW-Authenticate to get one, and send Authorization: Bearer TOKEN",
    "invalid_token": "the token is unknown, expired or for another URL; get a new one, and send it as a Bearer token",
    "insufficient_scope": "the token lacks a scope; authorize again, adding the scope in WWW-Authenticate",
}


class _Client(NamedTuple):
    secret: str | None
    method: str | None = None  # None: any that suits the secret
    redirect_uris: list[str] | None = None  # None: any on loopback
    scope: str | None = None  # None: any


class _Grant(NamedTuple):
    client_id: str
    scope: str
    resource: str
    expires: float
    redirect_uri: str = ""
    challenge: str = ""


class _Refusal(Exception):
    """Its arguments are an OAuth error code and a description."""


class AuthorizationServer:
    """Give one to `MockServer(oauth=...)`. Its issuer is the mock's origin followed by `path`.

    Every request needs the scope "mcp", and `tool_scopes` maps a tool's name to one more that calling it needs.
    `clients` maps pre-registered client IDs to their secrets, or to None. `auth_methods` are those that the token
    endpoint takes. Access tokens last `lifetime` seconds; refresh tokens work once.

    `grants` lists the grant type of each token that it has issued.
    """

    def __init__(
        self,
        *,
        path: str = "/oauth",
        lifetime: float = 3600,
        tool_scopes: Mapping[str, str] | None = None,
        clients: Mapping[str, str | None] | None = None,
        auth_methods: Iterable[str] = AUTH_METHODS,
    ) -> None:
        self._path, self._lifetime, self._tool_scopes = path, lifetime, dict(tool_scopes or {})
        self._methods = list(auth_methods)
        if not set(self._methods) <= set(AUTH_METHODS):
            raise ValueError(f"auth_methods must be among {', '.join(AUTH_METHODS)}")
        self._clients = {client_id: _Client(secret) for client_id, secret in (clients or {}).items()}
        self._codes: dict[str, _Grant] = {}
        self._access: dict[str, _Grant] = {}
        self._refresh: dict[str, _Grant] = {}
        self._lock = threading.Lock()
        self.grants: list[str] = []

    def expire_tokens(self) -> None:
        """Refuse every access token so far. Refresh tokens still work."""
        with self._lock:
            self._access.clear()

    def forget_clients(self) -> None:
        """Forget every token and every dynamic registration, as a restart of some real servers does."""
        with self._lock:
            self._clients = {name: client for name, client in self._clients.items() if not client.redirect_uris}
            self._access.clear()
            self._refresh.clear()

    def __call__(self, request: Request) -> Response | None:
        """Answer a request, or return None to let it through to the MCP server."""
        routes = {
            ("GET", _RESOURCE_METADATA + PATHS[request.server.transport]): self._resource_metadata,
            ("GET", f"/.well-known/oauth-authorization-server{self._path}"): self._metadata,
            ("POST", f"{self._path}/register"): self._register,
            ("GET", f"{self._path}/authorize"): self._authorize,
            ("POST", f"{self._path}/token"): self._token,
        }
        route = routes.get((request.method, request.path))
        if not route and "/.well-known/" in request.path:
            return Response.text(
                404,
                f"Not Found: start at {_RESOURCE_METADATA}{PATHS[request.server.transport]}, which names the issuer",
            )
        try:
            with self._lock:
                return route(request) if route else self._guard(request)
        except _Refusal as refusal:
            error, description = refusal.args
            return Response.json(
                401 if error == "invalid_client" else 400, {"error": error, "error_description": description}
            )

    def _guard(self, request: Request) -> Response | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        grant = self._access.get(token) if scheme.lower() == "bearer" else None
        if not grant or grant.expires <= time.monotonic() or grant.resource != _resource(request):
            return _challenge(request, 401, "invalid_token" if token else "", BASE_SCOPE)
        tool = mapping(mapping(request.message).get("params")).get("name") if request.rpc_method == "tools/call" else ""
        for scope in (BASE_SCOPE, self._tool_scopes.get(str(tool), BASE_SCOPE)):
            if scope not in grant.scope.split():
                return _challenge(request, 403, "insufficient_scope", scope)
        return None

    def _resource_metadata(self, request: Request) -> Response:
        document = {"resource": _resource(request), "authorization_servers": [_origin(request) + self._path]}
        return Response.json(200, {**document, "scopes_supported": [BASE_SCOPE]})

    def _metadata(self, request: Request) -> Response:
        issuer = _origin(request) + self._path
        document = {
            "issuer": issuer,
            "authorization_endpoint": f"{issuer}/authorize",
            "token_endpoint": f"{issuer}/token",
            "registration_endpoint": f"{issuer}/register",
            "response_types_supported": ["code"],
            "grant_types_supported": ["authorization_code", "refresh_token", "client_credentials"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": self._methods,
            "authorization_response_iss_parameter_supported": True,
            "client_id_metadata_document_supported": True,
        }
        return Response.json(200, document)

    def _register(self, request: Request) -> Response:
        asked = mapping(request.message)
        uris, method = asked.get("redirect_uris"), asked.get("token_endpoint_auth_method", "client_secret_basic")
        local = isinstance(uris, list) and uris and all(_LOOPBACK.fullmatch(str(uri)) for uri in uris)
        _require(
            local, "invalid_redirect_uri", "redirect_uris must be on loopback; send a JSON array of such http URLs"
        )
        _require(
            asked.get("application_type") == "native",
            "invalid_redirect_uri",
            "loopback is for native clients; set application_type to native",
        )
        _require(
            method in self._methods,
            "invalid_client_metadata",
            f"unsupported token_endpoint_auth_method; use {' or '.join(self._methods)}",
        )
        client_id, secret = f"client-{secrets.token_hex(4)}", None if method == "none" else _new("secret")
        self._clients[client_id] = _Client(secret, method, uris, str(asked.get("scope", BASE_SCOPE)))
        issued = {"client_secret": secret, "client_secret_expires_at": 0} if secret else {}
        return Response.json(201, {**asked, "client_id": client_id, "token_endpoint_auth_method": method, **issued})

    def _authorize(self, request: Request) -> Response:
        query = request.query
        client_id, uri = query.get("client_id", ""), query.get("redirect_uri", "")
        client = self._client(client_id)  # these two refusals must not be redirected
        known = _LOOPBACK.fullmatch(uri) if client.redirect_uris is None else uri in client.redirect_uris
        _require(
            known, "invalid_request", "this redirect_uri is not registered; send the loopback URL that was, unchanged"
        )
        try:
            _require(
                query.get("response_type") == "code",
                "unsupported_response_type",
                "only code is supported; send response_type=code",
            )
            challenge = query.get("code_challenge", "")
            _require(
                challenge and query.get("code_challenge_method") == "S256",
                "invalid_request",
                "S256 is required; send code_challenge and code_challenge_method=S256",
            )
            answer: dict[str, str] = {"code": _new("code")}
            scope, resource = self._scope(client, query), _target(request, query)
            self._codes[answer["code"]] = _Grant(client_id, scope, resource, time.monotonic() + 600, uri, challenge)
        except _Refusal as refusal:
            answer = dict(zip(("error", "error_description"), refusal.args))
        answer["iss"] = _origin(request) + self._path
        if "state" in query:
            answer["state"] = query["state"]
        return Response(302, {"Location": uri + ("&" if urlsplit(uri).query else "?") + urlencode(answer)})

    def _token(self, request: Request) -> Response:
        form = dict(parse_qsl(request.body.decode("latin-1")))
        client_id, kind = self._authenticate(request, form), form.get("grant_type", "")
        resource = _target(request, form)
        if kind == "client_credentials":
            _require(
                self._client(client_id).secret,
                "unauthorized_client",
                "a public client needs a user; use authorization_code",
            )
            scope = self._scope(self._client(client_id), form)
        elif kind == "refresh_token":
            scope = _spend(self._refresh, form.get("refresh_token"), client_id, resource).scope
        else:
            _require(
                kind == "authorization_code",
                "unsupported_grant_type",
                "unknown grant_type; use authorization_code, refresh_token or client_credentials",
            )
            code = _spend(self._codes, form.get("code"), client_id, resource)
            proof = base64.urlsafe_b64encode(hashlib.sha256(form.get("code_verifier", "").encode()).digest())
            _require(
                proof.decode().rstrip("=") == code.challenge,
                "invalid_grant",
                "wrong code_verifier; its SHA-256, in base64url without padding, must be the code_challenge",
            )
            _require(
                form.get("redirect_uri") == code.redirect_uri,
                "invalid_grant",
                "wrong redirect_uri; repeat that of the authorization request",
            )
            scope = code.scope
        tokens = {"access_token": _new("access")}
        self._access[tokens["access_token"]] = _Grant(client_id, scope, resource, time.monotonic() + self._lifetime)
        if kind != "client_credentials":
            tokens["refresh_token"] = _new("refresh")
            self._refresh[tokens["refresh_token"]] = _Grant(client_id, scope, resource, float("inf"))
        self.grants.append(kind)
        answer = {**tokens, "token_type": "Bearer", "expires_in": self._lifetime, "scope": scope}
        return Response.json(200, answer, {"Cache-Control": "no-store"})

    def _authenticate(self, request: Request, form: dict[str, str]) -> str:
        client_id, proofs = form.get("client_id", ""), {}
        if request.headers.get("authorization", "").startswith("Basic "):
            try:
                pair = base64.b64decode(request.headers["authorization"][6:]).decode()
                client_id, proofs["client_secret_basic"] = map(unquote_plus, pair.split(":"))
            except ValueError:
                raise _Refusal(
                    "invalid_client", "malformed Basic credentials; send base64 of id:secret, each form-encoded"
                ) from None
        if "client_secret" in form:
            proofs["client_secret_post"] = form["client_secret"]
        if form.get("client_assertion_type") == _ASSERTION:
            proofs["private_key_jwt"] = form.get("client_assertion", "")
        _require(len(proofs) <= 1, "invalid_request", "more than one way of authentication; send the secret once")
        client, (method, proof) = self._client(client_id), next(iter(proofs.items()), ("none", None))
        _require(
            method in self._methods and client.method in (None, method),
            "invalid_client",
            f"not by {method}; authenticate by {client.method or ' or '.join(self._methods)}",
        )
        _require(
            proof == client.secret,
            "invalid_client",
            "wrong credentials; send the secret that this client_id was given, if any",
        )
        return client_id

    def _client(self, client_id: str) -> _Client:
        _require(
            client_id in self._clients or client_id.startswith("https://"),
            "invalid_client",
            "unknown client; register, and send the client_id (form-encoded, in a token request)",
        )
        return self._clients.get(client_id, _Client(None))

    def _scope(self, client: _Client, parameters: dict[str, str]) -> str:
        scope = parameters.get("scope", BASE_SCOPE)
        _require(
            set(scope.split()) <= {BASE_SCOPE, *self._tool_scopes.values()},
            "invalid_scope",
            "unknown scope; ask for those in the WWW-Authenticate header",
        )
        _require(
            set(scope.split()) <= set((client.scope or scope).split()),
            "invalid_scope",
            "not registered for it; register again with this scope",
        )
        return scope


def _require(holds: object, error: str, description: str) -> None:
    if not holds:
        raise _Refusal(error, description)


def _new(kind: str) -> str:
    return f"mock-{kind}-{secrets.token_hex(16)}"


def _origin(request: Request) -> str:
    """As the client spells it: localhost and 127.0.0.1 are different origins."""
    return f"http://{request.headers['host']}" if "host" in request.headers else request.origin


def _resource(request: Request) -> str:
    return _origin(request) + PATHS[request.server.transport]


def _target(request: Request, parameters: dict[str, str]) -> str:
    _require(
        parameters.get("resource") == _resource(request),
        "invalid_target",
        f"resource must name this server; send resource={_resource(request)}",
    )
    return _resource(request)


def _spend(issued: dict[str, _Grant], value: str | None, client_id: str, resource: str) -> _Grant:
    grant = issued.pop(value or "", None)
    if not grant or (grant.client_id, grant.resource) != (client_id, resource) or grant.expires <= time.monotonic():
        raise _Refusal(
            "invalid_grant", "unknown, expired or already used; a code or refresh token works once, so authorize again"
        )
    return grant


def _challenge(request: Request, status: int, error: str, scope: str) -> Response:
    metadata = _origin(request) + _RESOURCE_METADATA + PATHS[request.server.transport]
    fields = {"error": error, "scope": scope, "resource_metadata": metadata}
    header = "Bearer " + ", ".join(f'{name}="{value}"' for name, value in fields.items() if value)
    body = {"error": error or "unauthorized", "error_description": _CHALLENGES[error]}
    return Response.json(status, body, {"WWW-Authenticate": header})
