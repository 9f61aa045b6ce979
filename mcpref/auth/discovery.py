"""From a server's challenge to the authorization server behind it.

    resource_metadata in the challenge, else the two well-known places      RFC 9728
      -> the issuer's metadata, OAuth's before OpenID's                     RFC 8414, OpenID Connect Discovery

A server with no resource metadata is read as revision 2025-03-26 says: its origin is the issuer, and without metadata
there, the endpoints are /authorize, /token and /register.

- A document is believed only about the URL from which it was derived.
- Only a document that is absent leads to the next place. One that is wrong, or a server in trouble, ends the search.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..errors import AuthRequired
from ..masking import mask_url
from . import urls
from .fetch import Fetcher, shown


@dataclass(frozen=True)
class Provider:
    """An authorization server, and what the MCP server wants from it."""

    issuer: str
    metadata: dict[str, Any]
    resource: str
    scope: str
    local: bool  # whether its endpoints may be plain HTTP on loopback

    def endpoint(self, name: str) -> str:
        return _trusted(self.metadata.get(name), f"the {name} of {self.issuer}", self.local)

    def supported(self, name: str) -> list[str]:
        return _strings(self.metadata.get(f"{name}_supported"))


def discover(
    fetch: Fetcher, url: str, challenge: dict[str, str] | None, *, pinned: str | None, previous: str | None
) -> Provider:
    """`challenge` is None if the server let us in. `pinned` is the `issuer` setting, `previous` the last login's."""
    hint = (challenge or {}).get("resource_metadata")
    local = urls.is_loopback(url)
    places = [_trusted(hint, "the challenge's resource_metadata", local)] if hint else _resource_places(url)
    document = _first(fetch, places, {})
    if document is None and hint:
        raise AuthRequired(f"the server names {mask_url(hint)} as its resource metadata, but there is none")
    resource = document.get("resource") if document else urls.origin(url) + urls.path(url)
    if not (urls.is_plain(resource) and urls.covers(str(resource), url)):
        raise AuthRequired(f"the resource metadata is about {shown(resource)}, which is not this server")

    offered = _strings(document.get("authorization_servers")) if document else [pinned or urls.origin(url)]
    if not offered:
        raise AuthRequired("the resource metadata names no authorization server")
    known = pinned or previous or ""
    listed = known.rstrip("/") in [each.rstrip("/") for each in offered]
    if pinned and not listed:
        raise AuthRequired(f"the `issuer` setting is {pinned}, but the server's issuer is {shown(offered[0])}")
    local = local or bool(pinned and urls.is_loopback(pinned))
    # The last login's spelling is kept, because only the user's own setting can have made it differ.
    issuer = _trusted(known if known and listed else offered[0], "the issuer", local)

    # Only 2025-03-26 asks for this header, and only its servers lack resource metadata.
    metadata = _first(fetch, _issuer_places(issuer), {} if document else {"MCP-Protocol-Version": "2025-03-26"})
    if metadata is None and document is None and issuer == urls.origin(url):
        if challenge is None:
            raise AuthRequired("this server asks for no login, and publishes no OAuth metadata")
        metadata = {
            "issuer": issuer,
            "authorization_endpoint": f"{issuer}/authorize",
            "token_endpoint": f"{issuer}/token",
            "registration_endpoint": f"{issuer}/register",
            "code_challenge_methods_supported": ["S256"],  # that revision requires PKCE
        }
    if metadata is None:
        raise AuthRequired(f"the issuer {issuer} publishes neither OAuth nor OpenID metadata")
    claimed = metadata.get("issuer")
    if claimed != issuer:
        problem = f"the metadata of the issuer {issuer} gives its issuer as {shown(claimed)}"
        if isinstance(claimed, str) and claimed.rstrip("/") == issuer.rstrip("/"):
            problem += f"; to accept that final slash, set `issuer: {claimed}` in this server's oauth settings"
        raise AuthRequired(problem)
    scope = " ".join(_strings((document or {}).get("scopes_supported")))
    return Provider(issuer, metadata, str(resource), scope, local)


def _resource_places(url: str) -> list[str]:
    root = f"{urls.origin(url)}/.well-known/oauth-protected-resource"
    return [root + urls.path(url), root]


def _issuer_places(issuer: str) -> list[str]:
    origin, path = urls.origin(issuer), urls.path(issuer)
    return [
        f"{origin}/.well-known/oauth-authorization-server{path}",
        f"{origin}/.well-known/openid-configuration{path}",
        f"{origin}{path}/.well-known/openid-configuration",
    ]


def _first(fetch: Fetcher, places: list[str], headers: dict[str, str]) -> dict[str, Any] | None:
    return next(filter(None, (fetch.document(place, headers) for place in dict.fromkeys(places))), None)


def _trusted(url: object, what: str, local: bool) -> str:
    """A remote server may not point at plain HTTP, which also keeps it away from the services on this machine."""
    if not urls.is_plain(url):
        raise AuthRequired(f"{what} is {shown(url)}, not an HTTP URL")
    if not urls.origin(str(url)).startswith("https:") and not (local and urls.is_loopback(str(url))):
        raise AuthRequired(f"{what} is {mask_url(str(url))}; HTTPS is required unless all parties are on loopback")
    return str(url)


def _strings(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []
