"""Asking a server for its skills. No file is fetched here.

- Nothing is asked of a server that has not declared the extension ("Capability Negotiation").
- A list may be partial, so a skill that it lacks may still be had by its URI.
- Only the URI tells a server's skills apart. Two may have the same name, and both are kept.
"""

from __future__ import annotations

from typing import Any

from ..client.client import Client
from ..client.paging import ListKind
from ..errors import NotFound, ProtocolError
from ..masking import mask_url
from ..wire.jsonrpc import member
from .entry import EXTENSION, read_entry
from .skill import Skill, step


def list_skills(client: Client, *, timeout: float | None = None) -> list[Skill]:
    """Every skill that the server lists, from every page. Raises NotFound if it does not declare the extension."""
    _require_extension(client)
    kind = ListKind("skills/list", "skills", "uri", lambda raw, warn: _skill(client, raw), is_promised=True)
    return client.list_afresh(kind, timeout)


def get_skill(client: Client, uri: str, *, timeout: float | None = None) -> Skill:
    """The skill whose SKILL.md has this URI, as it is now. The server need not list it."""
    _require_extension(client)
    with step(client, f"skills/get {mask_url(str(uri))}"):
        raw = client.read_afresh("skills/get", uri, timeout).get("skill")
        try:
            skill = _skill(client, raw)
        except ProtocolError as error:
            raise ProtocolError(f"the skill's entry is not valid: {error.cause}") from None
        if skill.uri != uri:
            raise ProtocolError(f"the server answered with another skill, {skill.uri!r}")
        return skill


def _require_extension(client: Client) -> None:
    if member(client.capabilities.get("extensions"), EXTENSION, dict) is None:
        raise NotFound(f"the server does not declare the extension {EXTENSION}").at(client.name, "find skills")


def _skill(client: Client, raw: Any) -> Skill:
    return Skill(**vars(read_entry(raw)), server=client.name, _client=client)
