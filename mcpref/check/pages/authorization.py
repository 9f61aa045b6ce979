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
from ...system.http import same_origin
from ...wire.jsonrpc import member
from ..links import Headers
from ..probe import Probe, lose
from ..rules import DISTURB, HTTP, MODERN, MUST, SHOULD, SSE, expect, skip
from ..rules import check as any_check
from ..tour import NO_SUCH
from ..turn import Turn, brief

PAGE = "basic/authorization"
LOCATION = f"{PAGE}#authorization-server-location"
check = partial(any_check, since="2025-06-18", over=HTTP + SSE, phase=DISTURB)


class Guard(NamedTuple):
    """What a stranger is told."""

    refusal: Turn
    challenge: dict[str, str]
    fetch: Turn | None  # of the resource metadata; None if it is on another origin
    metadata: Any

    @property
    def is_oauth(self) -> bool:
        return "resource_metadata" in self.challenge or self.metadata is not None


def knock(server: Probe, headers: Headers) -> Turn:
    link = server.connect(anonymous=True, headers=headers)
    turn = server.greet(headers) if server.http else link.turns[0]
    return turn if turn.status else lose(turn)


def guard(server: Probe) -> Guard:
    refusal = knock(server, {})
    if refusal.status < 400:
        skip("the server lets a client in without credentials")
    challenge = parse_bearer(refusal.headers.get("WWW-Authenticate"))
    parts = urlsplit(server.web.web.url)
    root = f"{parts.scheme}://{parts.netloc}/.well-known/oauth-protected-resource"
    named = challenge.get("resource_metadata")
    if named and not same_origin(root, named):
        return Guard(refusal, challenge, None, None)
    server.connect(anonymous=True, stream=False)
    for url in [named] if named else dict.fromkeys([root + parts.path.rstrip("/"), root]):
        fetch = server.fetch("GET", {"Accept": "application/json"}, url)
        with suppress(ValueError, RecursionError):
            if fetch.status == 200 and isinstance(metadata := json.loads(fetch.body), dict):
                return Guard(refusal, challenge, fetch, metadata)
    return Guard(refusal, challenge, fetch, None)


def oauth_guard(server: Probe) -> Guard:
    found = guard(server)
    return found if found.is_oauth else skip("the server shows no resource metadata, so its scheme may be its own")


@check("auth.discoverable", SHOULD, spec=f"{PAGE}#protocol-requirements")
def uses_oauth(server: Probe) -> None:
    """A server that wants credentials follows the authorization specification, and so has resource metadata."""
    found = guard(server)
    if not found.is_oauth and found.refusal.status != 401:
        skip(f"a stranger gets HTTP {found.refusal.status}, which does not ask for credentials")
    saying = f"HTTP {found.refusal.status}, with none named in WWW-Authenticate or at the well-known addresses"
    expect(found.is_oauth, expected="resource metadata", actual=found.refusal, saying=saying)


@check("auth.challenge", MUST, spec=f"{PAGE}#error-handling")
def challenges_with_401(server: Probe) -> None:
    """A request without a token gets 401. In 2025-06-18, its `WWW-Authenticate` also names the resource metadata."""
    found = oauth_guard(server)
    expect(found.refusal.status == 401, expected="HTTP 401", actual=found.refusal)
    if server.revision == "2025-06-18":
        named = "resource_metadata" in found.challenge
        expect(named, expected="resource_metadata in WWW-Authenticate", actual=found.refusal, saying="it is not there")


@check("auth.metadata", MUST, spec=LOCATION)
def serves_resource_metadata(server: Probe) -> None:
    """The resource metadata is a JSON object that names the resource and at least one authorization server."""
    found = oauth_guard(server)
    if found.fetch is None:
        where = brief(mask_url(found.challenge["resource_metadata"]), 200)
        skip(f"the metadata is at {where}, on another origin, which is never contacted")
    if not found.fetch.status:
        lose(found.fetch)
    issuers = member(found.metadata, "authorization_servers", list)
    expect(
        issuers and all(isinstance(each, str) for each in issuers), expected="authorization_servers", actual=found.fetch
    )
    expect(member(found.metadata, "resource", str), expected="a resource", actual=found.fetch)


@check("auth.invalid-token", MUST, since="2025-03-26", spec=f"{PAGE}#token-handling")
def refuses_an_invalid_token(server: Probe) -> None:
    """An invalid token gets 401."""
    found = guard(server)
    if not found.is_oauth and not found.refusal.headers.get("WWW-Authenticate", "").lower().startswith("bearer"):
        skip("the server does not ask for a bearer token")
    turn = knock(server, {"Authorization": f"Bearer {NO_SUCH}-token"})
    expect(turn.status == 401, expected="HTTP 401", actual=turn)


@check("auth.scope", SHOULD, since="2025-11-25", spec=f"{PAGE}#scope-selection-strategy")
def names_the_scope(server: Probe) -> None:
    """The challenge names the scope that is needed."""
    found = oauth_guard(server)
    if not found.challenge.get("scope") and found.metadata and not found.metadata.get("scopes_supported"):
        skip("the server has no scopes")
    expect(
        found.challenge.get("scope"),
        expected="scope in WWW-Authenticate",
        actual=found.refusal,
        saying="it is not there",
    )


@check("auth.offline-access", SHOULD, since=MODERN, spec=f"{PAGE}#refresh-tokens")
def does_not_ask_for_offline_access(server: Probe) -> None:
    """Neither the challenge nor the resource metadata has the scope `offline_access`."""
    found = oauth_guard(server)
    scopes = [*found.challenge.get("scope", "").split(), *(member(found.metadata, "scopes_supported", list) or ())]
    expect("offline_access" not in scopes, expected="other scopes", actual=found.refusal, saying=brief(scopes))
