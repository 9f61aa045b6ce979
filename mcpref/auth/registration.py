"""Who this client is to an authorization server, in the specification's order of preference:

    a pre-registered client, a client ID metadata document, dynamic registration (RFC 7591)

- No credential that belongs to one issuer is shown to another.
- Each consent gets a dynamic registration of its own, which then serves its refreshes. An older one may be for other
  scopes or another port, or forgotten, and a provider would say so only in the browser.
"""

from __future__ import annotations

from dataclasses import replace

from ..errors import AuthRequired
from . import urls
from .discovery import Provider
from .fetch import Fetcher, shown
from .settings import METHODS, Settings
from .store import Login, is_token


def identify(
    fetch: Fetcher, provider: Provider, settings: Settings, redirect_uri: str, scope: str, last: Login | None
) -> Login:
    """A login that has its client, and no tokens yet."""
    resource = provider.resource if settings.send_resource else ""
    login = Login(provider.issuer, provider.endpoint("token_endpoint"), resource=resource, scope=scope)
    if settings.client_id:
        if last and last.client_id == settings.client_id and last.issuer != provider.issuer and not settings.issuer:
            raise AuthRequired(
                f"the client {settings.client_id} belongs to {last.issuer}, but the server has another issuer now; "
                f"if the client is registered there too, set `issuer: {provider.issuer}` in the oauth settings"
            )
        method = _method(provider, settings, bool(settings.client_secret))
        chosen = settings.redirect_uri or ""
        return replace(
            login, registration="pre_registered", client_id=settings.client_id, auth_method=method, redirect_uri=chosen
        )
    if settings.client_metadata_url and provider.metadata.get("client_id_metadata_document_supported") is True:
        return replace(login, registration="metadata_document", client_id=settings.client_metadata_url)
    return _register(fetch, provider, settings, redirect_uri, login)


def _register(fetch: Fetcher, provider: Provider, settings: Settings, redirect_uri: str, login: Login) -> Login:
    cure = "register a client with the provider, and give it as --client-id or as `client_id` in the oauth settings"
    if not provider.metadata.get("registration_endpoint"):
        raise AuthRequired(f"{provider.issuer} offers no dynamic registration; {cure}")
    # A program on the user's machine cannot keep a secret, so it asks for one only where it must.
    public = "none" in (provider.supported("token_endpoint_auth_methods") or ["none"])
    answer = fetch.post(
        provider.endpoint("registration_endpoint"),
        document={
            "client_name": "mcpref",
            "application_type": "native" if urls.is_loopback(redirect_uri) else "web",
            "redirect_uris": [redirect_uri],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": _method(provider, settings, not public),
            **({"scope": login.scope} if login.scope else {}),  # some providers hold a client to these
        },
    )
    client_id, secret = answer.body.get("client_id"), answer.body.get("client_secret") or ""
    if not answer.ok or not is_token(client_id) or not isinstance(secret, str):
        raise AuthRequired(f"{provider.issuer} did not register this client ({answer.problem}); {cure}")
    method = answer.body.get("token_endpoint_auth_method") or _method(provider, settings, bool(secret))
    if method not in METHODS:
        raise AuthRequired(f"{provider.issuer} registered this client for {shown(method)}, which mcpref lacks; {cure}")
    return replace(login, registration="dynamic", client_id=str(client_id), client_secret=secret, auth_method=method)


def _method(provider: Provider, settings: Settings, has_secret: bool) -> str:
    """How the client proves itself at the token endpoint. Where the metadata is no help, RFC 8414's default holds."""
    if settings.token_endpoint_auth_method:
        return settings.token_endpoint_auth_method
    if not has_secret:
        return "none"
    # A pre-registered client most likely has the default. Where we may choose, the form is safer: providers disagree
    # on whether Basic needs a client_id in the form too.
    order = METHODS if settings.client_id else ("client_secret_post", *METHODS)
    return next((each for each in order if each in provider.supported("token_endpoint_auth_methods")), METHODS[0])
