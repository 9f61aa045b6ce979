"""Asking a server for its skills. No file is fetched here.

- Nothing is asked of a server that has not declared the extension ("Capability Negotiation").
- A list may be partial, so a skill that it lacks may still be had by its URI.
- Only the URI tells a server's skills apart. Two may have the same name, and both are kept.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..client.client import Client
from ..client.params import string
from ..errors import NotFound, ProtocolError, Timeout, over_limit
from ..limits import Limits
from ..masking import mask_url
from ..system.deadline import Deadline, positive_seconds
from ..trace import log
from ..wire.jsonrpc import Message, member
from ..wire.quirks.results import page_items
from .entry import EXTENSION, read_entry
from .skill import Skill, step


def list_skills(client: Client, *, timeout: float | None = None) -> list[Skill]:
    """Every skill that the server lists, from every page. Raises NotFound if it does not declare the extension."""
    _require_extension(client)
    skills: dict[str, Skill] = {}
    problems = []
    with step(client, "skills/list"):
        for raw in _listed(client, Deadline(30 if timeout is None else positive_seconds("timeout", timeout))):
            try:
                skill = _skill(client, raw)
                skills.setdefault(skill.uri, skill)
            except ProtocolError as error:
                problems.append(f"{error.cause}: {raw!r}")
        if problems and not skills:
            raise ProtocolError(f"no item of the list could be read; {problems[0]}")
    if problems:
        _warn(client, f"leaving a malformed item out of skills/list: {problems[0]}")
    return list(skills.values())


def get_skill(client: Client, uri: str, *, timeout: float | None = None) -> Skill:
    """The skill whose SKILL.md has this URI, as it is now. The server need not list it."""
    _require_extension(client)
    with step(client, f"skills/get {mask_url(str(uri))}"):
        raw = client.request("skills/get", {"uri": string("uri", uri)}, timeout=timeout).get("skill")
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


def _listed(client: Client, deadline: Deadline) -> Iterator[Any]:
    cursors_seen: set[str] = set()
    params: Message | None = None
    max_pages = Limits().pages
    for _ in range(max_pages):
        if not (seconds := deadline.left()):
            raise Timeout(f"the list did not end within {deadline}")
        page = client.request("skills/list", params, timeout=seconds)
        yield from page_items(page, "skills", lambda what, detail="": _warn(client, what))
        cursor = page.get("nextCursor")
        if cursor is None:
            return
        if repr(cursor) in cursors_seen:
            return _warn(client, "skills/list repeats a cursor, so the list ends there")
        cursors_seen.add(repr(cursor))
        params = {"cursor": cursor}
    raise over_limit("the list has too many pages", "pages", max_pages)


def _warn(client: Client, problem: str) -> None:
    log.warning("mcp[%s]: %s", client.name, client.secrets.excerpt(problem))
