"""From a server's challenge to the authorization server behind it.

    resource_metadata in the challenge, else the two well-known places      RFC 9728
      -> the issuer's metadata, OAuth's before OpenID's                     RFC 8414, OpenID Connect Discovery

A server with no resource metadata is read as revision 2025-03-26 says: its origin is the issuer, and without metadata
there, the endpoints are /authorize, /token and /register.

- A document is believed only about the URL from which it was derived.
- Only a document that is absent leads to the next place. One that is wrong, or a server in trouble, ends the search.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from ..errors import AuthRequired
from ..masking import mask_url
from . import urls
from .fetch import Fetcher
from .settings import Settings


@dataclass(frozen=True)
class Provider:
    """An authorization server, and what the MCP server wants from it."""

    issuer: str
    metadata: dict[str, Any]
    resource: str  # The MCP server's name for itself, to which tokens are bound (RFC 8707).
    scope: str  # The scopes that the MCP server's resource metadata lists.
    allows_loopback: bool  # Whether its endpoints may be plain HTTP on loopback.

    def endpoint(self, fetch: Fetcher, name: str) -> str:
        return _trusted_url(fetch, self.metadata.get(name), f"the {name} of {self.issuer}", self.allows_loopback)

    def supported(self, name: str) -> list[str]:
        return _strings(self.metadata.get(f"{name}_supported"))

    def calls_itself(self, iss: str) -> bool:
        """Whether `iss` is the issuer in the metadata.

        Only the `metadata_issuer` setting lets that differ from `issuer`. Entra ID's endpoints for many tenants have
        the placeholder {tenantid} there, which stands for the tenant of the user who logs in.
        """
        own = str(self.metadata["issuer"])
        if own == self.issuer:
            return iss == own
        return bool(re.fullmatch(r"[\w-]+".join(map(re.escape, own.split("{tenantid}"))), iss))


def discover(
    fetch: Fetcher, url: str, challenge: dict[str, str] | None, settings: Settings, previous: str | None
) -> Provider:
    """`challenge` is None if the server let us in. `previous` is the issuer of the last login."""
    pinned = settings.issuer
    resource_metadata = _resource_metadata(fetch, url, challenge or {})
    if resource_metadata:
        resource = resource_metadata.get("resource")
        offered = _strings(resource_metadata.get("authorization_servers"))
        scope = " ".join(_strings(resource_metadata.get("scopes_supported")))
        headers = {}
    else:
        resource, offered, scope = urls.origin(url) + urls.path(url), [pinned or urls.origin(url)], ""
        # Only 2025-03-26 asks for this header, and only its servers lack resource metadata.
        headers = {"MCP-Protocol-Version": "2025-03-26"}
    # Otherwise a server could have us fetch a token for another, and then use it (RFC 9728 section 3.3).
    if not (urls.is_unambiguous(resource) and urls.covers(str(resource), url)):
        raise AuthRequired(f"the resource metadata is about {fetch.quote(resource)}, which is not this server")
    needs_dpop = resource_metadata and resource_metadata.get("dpop_bound_access_tokens_required") is True
    if needs_dpop and not settings.dpop:
        raise AuthRequired("the server takes only DPoP tokens; give OAuth a `dpop` signer, which only a program can do")

    allows_loopback = _allows_loopback(url, pinned)
    issuer = _trusted_url(fetch, _choose_issuer(fetch, offered, pinned, previous), "the issuer", allows_loopback)
    metadata = _first_document(fetch, _issuer_metadata_urls(issuer), headers)
    if metadata is None and resource_metadata is None and issuer == urls.origin(url):
        if challenge is None:
            raise AuthRequired("this server asks for no login, and publishes no OAuth metadata")
        metadata = _default_metadata(issuer)
    return Provider(issuer, _checked(fetch, issuer, metadata, settings), str(resource), scope, allows_loopback)


def provider_of(fetch: Fetcher, url: str, issuer: str, settings: Settings) -> Provider:
    """The authorization server of a stored login, found without asking the MCP server at `url`."""
    allows_loopback = _allows_loopback(url, issuer)
    _trusted_url(fetch, issuer, "the issuer", allows_loopback)
    metadata = _first_document(fetch, _issuer_metadata_urls(issuer), {})
    return Provider(issuer, _checked(fetch, issuer, metadata, settings), "", "", allows_loopback)


def _allows_loopback(url: str, trusted_issuer: str | None) -> bool:
    return urls.is_loopback(url) or bool(trusted_issuer and urls.is_loopback(trusted_issuer))


def _resource_metadata(fetch: Fetcher, url: str, challenge: dict[str, str]) -> dict[str, Any] | None:
    named = challenge.get("resource_metadata")
    if not named:
        root = f"{urls.origin(url)}/.well-known/oauth-protected-resource"
        return _first_document(fetch, [root + urls.path(url), root], {})
    named = _trusted_url(fetch, named, "the challenge's resource_metadata", urls.is_loopback(url))
    document = fetch.get_document(named, {})
    if not document:
        raise AuthRequired(f"the server names {mask_url(named)} as its resource metadata, but there is none")
    return document


def _choose_issuer(fetch: Fetcher, offered: list[str], pinned: str | None, previous: str | None) -> str:
    if not offered:
        raise AuthRequired("the resource metadata names no authorization server")
    known = pinned or previous
    if known and known.rstrip("/") in [each.rstrip("/") for each in offered]:
        # Our spelling of the final slash is kept, because only the user's own setting can have made it differ.
        return known
    if pinned:
        raise AuthRequired(f"the `issuer` setting is {pinned}, but the server's issuer is {fetch.quote(offered[0])}")
    return offered[0]


def _default_metadata(issuer: str) -> dict[str, Any]:
    """What 2025-03-26 lets a client assume of a server without metadata. That revision also requires PKCE."""
    return {
        "issuer": issuer,
        "authorization_endpoint": f"{issuer}/authorize",
        "token_endpoint": f"{issuer}/token",
        "registration_endpoint": f"{issuer}/register",
        "code_challenge_methods_supported": ["S256"],
    }


def _checked(fetch: Fetcher, issuer: str, metadata: dict[str, Any] | None, settings: Settings) -> dict[str, Any]:
    """Metadata that names another issuer must not be used (RFC 8414 section 3.3), unless the user has allowed it."""
    if metadata is None:
        raise AuthRequired(f"the issuer {issuer} publishes neither OAuth nor OpenID metadata")
    claimed = metadata.get("issuer")
    if claimed == issuer:
        return metadata
    problem = f"the metadata of the issuer {issuer} gives its issuer as {fetch.quote(claimed)}"
    if not urls.is_unambiguous(claimed):
        raise AuthRequired(problem)
    claimed = str(claimed)
    # The MCP server chooses the issuer. It must not be able to name a host of its own that poses as the allowed one.
    host_is_trusted = bool(settings.issuer) or urls.origin(claimed) == urls.origin(issuer)
    if claimed == settings.metadata_issuer and host_is_trusted:
        return metadata
    if claimed.rstrip("/") == issuer.rstrip("/"):
        advice = f"to accept that final slash, set `issuer: {claimed}`"
    else:
        both = "" if host_is_trusted else f" and `issuer: {issuer}`"
        advice = f"if you know that they are one provider, set `metadata_issuer: {claimed}`{both}"
    raise AuthRequired(f"{problem}; {advice} in this server's oauth settings")


def _issuer_metadata_urls(issuer: str) -> list[str]:
    origin, path = urls.origin(issuer), urls.path(issuer)
    return [
        f"{origin}/.well-known/oauth-authorization-server{path}",
        f"{origin}/.well-known/openid-configuration{path}",
        f"{origin}{path}/.well-known/openid-configuration",
    ]


def _first_document(fetch: Fetcher, candidates: list[str], headers: dict[str, str]) -> dict[str, Any] | None:
    for url in dict.fromkeys(candidates):  # Without a path, some of the candidates are the same.
        if document := fetch.get_document(url, headers):
            return document
    return None


def _trusted_url(fetch: Fetcher, value: object, what: str, allows_loopback: bool) -> str:
    """A remote server may not point at plain HTTP, which also keeps it away from the services on this machine."""
    if not urls.is_unambiguous(value):
        raise AuthRequired(f"{what} is {fetch.quote(value)}, not an HTTP URL")
    url = str(value)
    is_https = urls.origin(url).startswith("https:")
    if not is_https and not (allows_loopback and urls.is_loopback(url)):
        raise AuthRequired(f"{what} is {mask_url(url)}; HTTPS is required unless all parties are on loopback")
    return url


def _strings(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []
