"""The snapshot format, version 1: taking one from a server, writing it, and reading it back.

- A snapshot is whole or it is an error. A list that lacked an item would pass for one whose item was removed.
- Items are kept as the server sent them, with members that mcpref does not know.
- Only the secrets that the server was given are masked. To mask whatever is named like one, as a trace does, would hide
  a change to the default of an argument called `token`.
"""

from __future__ import annotations

import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ..client import paging
from ..client.client import Client
from ..config.documents import read_document
from ..errors import ConfigError, ProtocolError
from ..masking import Secrets, visible
from ..wire.jsonrpc import check_nesting, member
from ..wire.revisions import MODERN
from ..wire.schema.keywords import is_number
from . import canonical
from .canonical import Json, Mask

VERSION = 1
MASK = "***masked***"  # The usual three stars are also Markdown, which descriptions are often written in.
LISTS = (paging.TOOLS, paging.PROMPTS, paging.RESOURCES, paging.RESOURCE_TEMPLATES)

_MAX_SIZE = 64 * 1024 * 1024
_MAX_NESTING = 200
# What describes the server, in the order of the file. The lists follow.
_HEAD: dict[str, tuple[Any, str]] = {
    "server": (dict, "an object"),
    "revision": (str, "text"),
    "revisions": (list, "a list"),
    "capabilities": (dict, "an object"),
    "instructions": ((str, type(None)), "text or null"),
}


class Snapshot:
    """All that a server offered at one moment. `take` and `load` make one."""

    def __init__(self, document: Json, secrets: Secrets | None = None) -> None:
        self._document, self._secrets = document, secrets

    @classmethod
    def take(cls, client: Client) -> Snapshot:
        """Ask a connected client's server for every list. If one cannot be had in full, that is raised."""
        if not isinstance(client, Client):
            raise ConfigError("take needs a connected Client, such as mcpref.connect(target)")
        document: Json = {kind.member: client.list_exactly(kind) for kind in LISTS}
        revisions = [client.protocol_version]  # A handshake names only the revision that was agreed on.
        if client.protocol_version in MODERN:
            revisions += member(client.request("server/discover"), "supportedVersions", list) or ()
        document.update(
            server=client.server.raw,
            revision=client.protocol_version,
            revisions=sorted(set(map(str, revisions))),
            capabilities=client.capabilities,
            instructions=client.instructions,
        )
        if _is_too_deep(document):
            raise ProtocolError(f"a snapshot has at most {_MAX_NESTING} levels").at(client.name, "snapshot")
        return cls(canonical.copy(document), client.secrets)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Snapshot:
        """Read a snapshot's file. One that is missing or damaged raises ConfigError."""
        document, syntax = read_document(Path(path), _MAX_SIZE, parse_float=float)
        if syntax != "json":
            raise ConfigError(f"{path}: is not a snapshot, which is JSON as `mcpref snapshot` writes it")
        if problem := _problem(document):
            raise ConfigError(f"{path}: {problem}")
        return cls(document)

    def to_json(self) -> str:
        """The text of its file, without secrets. It is the same for as long as the server offers the same."""
        # ASCII survives any shell's redirection, and leaves no character invisible to whoever reviews the file.
        return json.dumps(self.document(), indent=2) + "\n"

    def document(self, approved: Collection[str] = ()) -> Json:
        """The masked content in canonical form. `masker` says what `approved` is for."""
        mask = masker(self._secrets, approved)
        document: Json = {"version": VERSION, **{name: canonical.copy(self._document[name], mask) for name in _HEAD}}
        for kind in LISTS:
            items = {item.get(kind.key): item for item in canonical.copy(self._document[kind.member], mask)}
            if None in items or len(items) < len(self._document[kind.member]):
                raise ProtocolError(f"the server's {kind.member} cannot be told apart once their secrets are masked")
            document[kind.member] = [items[name] for name in sorted(items)]
        for tool in document["tools"]:
            canonical.sort_sets(tool)
        return {name: json.loads(canonical.spell(value)) for name, value in document.items()}


def masker(secrets: Secrets | None, approved: Collection[str]) -> Mask:
    """Masks every text except the `approved` ones, which an older snapshot has as they are.

    A password may be an ordinary word. If it became one after the snapshot was taken, masking it now would make every
    description with that word look changed.
    """
    if secrets is None:
        return str

    def mask(text: str) -> str:
        # The server's own copy of the mask is respelled, so that it cannot be exchanged for a secret unnoticed.
        text = text.replace(MASK, MASK.replace("*", r"\*"))
        return text if text in approved else secrets.replace(text, MASK)

    return mask


def _problem(document: Any) -> str | None:
    """Why a file's content is not a snapshot. Members that a later release may add are ignored."""
    if document is None:
        return "is empty; write it with `mcpref snapshot SERVER`"
    version = document.get("version") if isinstance(document, dict) else None
    if not is_number(version):
        return 'is not a snapshot: it has no "version" number'
    if version != VERSION:
        return f"is a snapshot of version {version}, and this mcpref reads version {VERSION}"
    if _is_too_deep(document):
        return f"is nested more than {_MAX_NESTING} levels deep"
    for name, (form, words) in {**_HEAD, **{kind.member: (list, "a list") for kind in LISTS}}.items():
        if name not in document or not isinstance(document[name], form):
            return f'is not a whole snapshot: "{name}" must be {words}'
    if not all(isinstance(revision, str) for revision in document["revisions"]):
        return 'is damaged: each of "revisions" must be text'
    for kind in LISTS:
        seen = set()
        for index, item in enumerate(document[kind.member]):
            key = member(item, kind.key, str)
            if not key:
                return f'is damaged: {kind.member}[{index}] has no "{kind.key}"'
            if key in seen:
                return f'is damaged: "{kind.member}" has "{visible(key[:100])}" twice'
            seen.add(key)
    return None


def _is_too_deep(document: Json) -> bool:
    try:
        check_nesting([document], _MAX_NESTING)
    except ProtocolError:
        return True
    return False
