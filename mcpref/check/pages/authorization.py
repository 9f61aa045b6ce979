"""basic/authorization: the MCP server's part of it. The authorization server is never contacted.

A server may have a scheme of its own in place of OAuth. So the MUSTs here bind only one that shows resource metadata.
"""

from __future__ import annotations

import json
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ...auth.challenge import parse_bearer
from ...masking import mask_url
from ...wire.jsonrpc import member
from ..connections.base import Headers
from ..exchange import Exchange
from ..outcomes import Violation, does_not_apply, expect, no_answer, skip
from ..rules import BREAKS, HTTP, MINOR, MODERN, MUST, PROBE, SECURITY, SHOULD, SSE
from ..rules import check as any_check
from ..sample import NO_SUCH
from ..server_under_test import ServerUnderTest
from ..values import brief

PAGE = "basic/authorization"
LOCATION = f"{PAGE}#authorization-server-location"
check = partial(any_check, since="2025-06-18", over=HTTP + SSE, phase=PROBE)


class Protection(NamedTuple):
    """What a client without credentials is told."""

    refusal: Exchange
    challenge: dict[str, str]
    fetch: Exchange | None  # The request for the resource metadata, or None if that is on another origin.
    metadata: Any

    @property
    def is_oauth(self) -> bool:
        return "resource_metadata" in self.challenge or self.metadata is not None


def connect_anonymously(server: ServerUnderTest, headers: Headers) -> Exchange:
    connection = server.connect(anonymous=True, headers=headers)
    exchange = server.send_handshake(headers) if server.streamable_http else connection.exchanges[0]
    if not exchange.status:
        raise no_answer(exchange)
    return exchange


def protection(server: ServerUnderTest) -> Protection:
    refusal = connect_anonymously(server, {})
    if refusal.status < 400:
        does_not_apply("the server lets a client in without credentials")
    challenge = parse_bearer(refusal.headers.get("WWW-Authenticate"))
    parts = urlsplit(server.http_connection.url)
    root = f"{parts.scheme}://{parts.netloc}/.well-known/oauth-protected-resource"
    named = challenge.get("resource_metadata")
    if named and not server.http_connection.is_own_origin(named):
        return Protection(refusal, challenge, None, None)
    server.connect(anonymous=True, stream=False)
    for url in [named] if named else dict.fromkeys([root + parts.path.rstrip("/"), root]):
        fetch = server.fetch("GET", {"Accept": "application/json"}, url)
        with suppress(ValueError, RecursionError):
            if fetch.status == 200 and isinstance(metadata := json.loads(fetch.body), dict):
                return Protection(refusal, challenge, fetch, metadata)
    return Protection(refusal, challenge, fetch, None)  # pyright: ignore[reportPossiblyUnboundVariable]


def oauth_protection(server: ServerUnderTest) -> Protection:
    found = protection(server)
    return (
        found
        if found.is_oauth
        else does_not_apply("the server shows no resource metadata, so its scheme may be its own")
    )


@check("auth.discoverable", SHOULD, MINOR, spec=f"{PAGE}#protocol-requirements")
def uses_oauth(server: ServerUnderTest) -> None:
    """A server that wants credentials follows the authorization specification, and so has resource metadata.

    Fix: Serve `/.well-known/oauth-protected-resource`, so that clients can log in by themselves. If you use a fixed
    key, tell your users which header it goes in.
    """
    found = protection(server)
    if not found.is_oauth and found.refusal.status != 401:
        does_not_apply(f"a stranger gets HTTP {found.refusal.status}, which does not ask for credentials")
    saying = f"HTTP {found.refusal.status}, with none named in WWW-Authenticate or at the well-known addresses"
    expect(found.is_oauth, expected="resource metadata", actual=found.refusal, saying=saying)


@check("auth.challenge", MUST, BREAKS, spec=f"{PAGE}#error-handling")
def challenges_with_401(server: ServerUnderTest) -> None:
    """A request without a token gets 401. In 2025-06-18, its `WWW-Authenticate` also names the resource metadata.

    Fix: Answer with 401 and `WWW-Authenticate: Bearer resource_metadata="URL"`. Only that makes a client log in.
    """
    found = oauth_protection(server)
    expect(found.refusal.status == 401, expected="HTTP 401", actual=found.refusal)
    if server.revision == "2025-06-18":
        named = "resource_metadata" in found.challenge
        expect(named, expected="resource_metadata in WWW-Authenticate", actual=found.refusal, saying="it is not there")


@check("auth.metadata", MUST, BREAKS, spec=LOCATION)
def serves_resource_metadata(server: ServerUnderTest) -> None:
    """The resource metadata is a JSON object that names the resource and at least one authorization server.

    Fix: Serve a JSON object with `resource` and `authorization_servers` at that address.
    """
    found = oauth_protection(server)
    if found.fetch is None:
        where = brief(mask_url(found.challenge["resource_metadata"]), 200)
        skip(f"the metadata is at {where}, on another origin, which is never contacted")
    if not found.fetch.status:
        raise no_answer(found.fetch)
    issuers = member(found.metadata, "authorization_servers", list)
    expect(
        issuers and all(isinstance(each, str) for each in issuers), expected="authorization_servers", actual=found.fetch
    )
    expect(member(found.metadata, "resource", str), expected="a resource", actual=found.fetch)


@check("auth.invalid-token", MUST, SECURITY, since="2025-03-26", spec=f"{PAGE}#token-handling")
def refuses_an_invalid_token(server: ServerUnderTest) -> None:
    """An invalid token gets 401.

    Fix: Verify every token, with its audience and its expiry, and answer with 401 if that fails.
    """
    found = protection(server)
    if not found.is_oauth and not found.refusal.headers.get("WWW-Authenticate", "").lower().startswith("bearer"):
        does_not_apply("the server does not ask for a bearer token")
    exchange = connect_anonymously(server, {"Authorization": f"Bearer {NO_SUCH}-token"})
    if exchange.status != 401:
        # A refusal with another status lets nobody in, but a client whose token has expired does not log in again.
        raise Violation(
            exchange.summary, exchange, expected="HTTP 401", impact=BREAKS if exchange.status >= 400 else ""
        )


@check("auth.scope", SHOULD, MINOR, since="2025-11-25", spec=f"{PAGE}#scope-selection-strategy")
def names_the_scope(server: ServerUnderTest) -> None:
    """The challenge names the scope that is needed.

    Fix: Add `scope="..."` to `WWW-Authenticate`, so that clients ask for no more than they need.
    """
    found = oauth_protection(server)
    if not found.challenge.get("scope") and found.metadata and not found.metadata.get("scopes_supported"):
        does_not_apply("the server has no scopes")
    expect(
        found.challenge.get("scope"),
        expected="scope in WWW-Authenticate",
        actual=found.refusal,
        saying="it is not there",
    )


@check("auth.offline-access", SHOULD, MINOR, since=MODERN, spec=f"{PAGE}#refresh-tokens")
def does_not_ask_for_offline_access(server: ServerUnderTest) -> None:
    """Neither the challenge nor the resource metadata has the scope `offline_access`.

    Fix: Take `offline_access` out of the challenge and out of `scopes_supported`.
    """
    found = oauth_protection(server)
    scopes = [*found.challenge.get("scope", "").split(), *(member(found.metadata, "scopes_supported", list) or ())]
    expect("offline_access" not in scopes, expected="other scopes", actual=found.refusal, saying=brief(scopes))
