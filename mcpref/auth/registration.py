"""Who this client is to an authorization server, in the specification's order (basic/authorization, "Client
Registration Approaches"):

    a pre-registered client, a client ID metadata document, dynamic registration (RFC 7591)

- A workload needs no client at all, so the JWT bearer grant never registers one.
- No credential that belongs to one issuer is shown to another.
- Each consent gets a dynamic registration of its own, which then serves its refreshes. An older one may be for other
  scopes or another port, or forgotten, and a provider would say so only in the browser.
"""

from __future__ import annotations

from dataclasses import replace

from ..errors import AuthRequired
from . import urls
from .discovery import Provider
from .fetch import Fetcher
from .login import Login, is_token
from .settings import AUTH_METHODS, Settings


def identify_client(
    fetch: Fetcher, provider: Provider, settings: Settings, redirect_uri: str, scope: str, previous: Login | None
) -> Login:
    """A login that has its client, and no tokens yet."""
    resource = provider.resource if settings.send_resource else ""
    token_endpoint = provider.endpoint(fetch, "token_endpoint")
    login = Login(provider.issuer, token_endpoint, resource=resource, scope=scope, scope_setting=settings.scope or "")
    # Unless the user has named the issuer, credentials stay bound to the first one that gave a token for them.
    has_credentials = settings.client_id or settings.uses_assertion
    if has_credentials and previous and previous.issuer != provider.issuer and not settings.issuer:
        owner = f"the client {settings.client_id}" if settings.client_id else "the assertion"
        raise AuthRequired(
            f"{owner} belongs to {previous.issuer}, but the server has another issuer now; "
            f"if it is meant for that one too, set `issuer: {provider.issuer}` in the oauth settings"
        )
    if settings.client_id:
        return replace(
            login,
            registration="pre_registered",
            client_id=settings.client_id,
            auth_method=_auth_method(provider, settings, has_secret=bool(settings.client_secret)),
            redirect_uri=settings.redirect_uri or "",
        )
    if settings.client_metadata_url and provider.metadata.get("client_id_metadata_document_supported") is True:
        return replace(login, registration="metadata_document", client_id=settings.client_metadata_url)
    return login if settings.uses_assertion else _register(fetch, provider, settings, redirect_uri, login)


def _register(fetch: Fetcher, provider: Provider, settings: Settings, redirect_uri: str, login: Login) -> Login:
    advice = "register a client with the provider, and give it as --client-id or as `client_id` in the oauth settings"
    if not provider.metadata.get("registration_endpoint"):
        raise AuthRequired(f"{provider.issuer} offers no dynamic registration; {advice}")
    # A program on the user's machine cannot keep a secret, so it asks for one only where it must.
    may_be_public = "none" in (provider.supported("token_endpoint_auth_methods") or ["none"])
    endpoint = provider.endpoint(fetch, "registration_endpoint")
    client = {
        "client_name": "mcpref",
        "application_type": "native" if urls.is_loopback(redirect_uri) else "web",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": _auth_method(provider, settings, has_secret=not may_be_public),
    }
    # Some providers hold a client to the scopes that it registers. Others refuse any but their own here, and still
    # grant the MCP server's scopes later. They have no common error code for that.
    answer = fetch.post(endpoint, document={**client, "scope": login.scope} if login.scope else client)
    if login.scope and not answer.ok:
        fetch.tracer.note("the registration is refused, so it is tried again without scopes")
        answer = fetch.post(endpoint, document=client)
    client_id, secret = answer.body.get("client_id"), answer.body.get("client_secret") or ""
    if not answer.ok or not is_token(client_id) or not isinstance(secret, str):
        raise AuthRequired(f"{provider.issuer} did not register this client ({answer.problem}); {advice}")
    method = answer.body.get("token_endpoint_auth_method") or _auth_method(provider, settings, has_secret=bool(secret))
    if method not in AUTH_METHODS:
        unknown = fetch.quote(method)
        raise AuthRequired(f"{provider.issuer} registered this client for {unknown}, which mcpref lacks; {advice}")
    return replace(login, registration="dynamic", client_id=str(client_id), client_secret=secret, auth_method=method)


def _auth_method(provider: Provider, settings: Settings, *, has_secret: bool) -> str:
    """How the client proves itself at the token endpoint. Where the metadata is no help, RFC 8414's default holds."""
    if settings.token_endpoint_auth_method:
        return settings.token_endpoint_auth_method
    if not has_secret:
        return "none"
    # A pre-registered client most likely has the default. Where we may choose, the form is safer: providers disagree
    # on whether Basic needs a client_id in the form too.
    order = AUTH_METHODS if settings.client_id else ("client_secret_post", *AUTH_METHODS)
    supported = provider.supported("token_endpoint_auth_methods")
    return next((method for method in order if method in supported), "client_secret_basic")
