"""Holding a server's tools to the snapshot that its config names under `pin`.

A tool passes if the snapshot has it and every change to it is compatible. The reason for withholding one never quotes
the server's new text, because an error's message is often handed to a model.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..config.server_config import ServerConfig
from ..errors import ConfigError, ProtocolError
from ..masking import Secrets
from ..wire.jsonrpc import member
from . import canonical
from .changes import BREAKING, COMPATIBLE, REVIEW
from .offers import Comparison
from .snapshot import Snapshot, masker


def read_pin(config: ServerConfig) -> Pin | None:
    """The server's pin, or None if it has none. A snapshot that cannot be read raises ConfigError."""
    if config.pin is None:
        return None
    try:
        return Pin(config, Snapshot.load(config.pin))
    except ConfigError as error:
        raise ConfigError(f"pin: {error.cause}").at(config.name, "config") from None


class Pin:
    """Any thread may use one."""

    def __init__(self, config: ServerConfig, snapshot: Snapshot) -> None:
        document = snapshot.document()
        self._config = config
        self._revision: str = document["revision"]
        self._tools = {tool["name"]: tool for tool in document["tools"]}
        self._approved_texts = set(canonical.texts(document))
        self.content = canonical.spell([self._revision, self._tools])  # This is equal for pins that judge alike.

    def withholds(
        self, tool: Mapping[str, Any], secrets: Secrets, revision: str | None, *, read_only: bool | str = False
    ) -> str | None:
        """Why a tool, given as `Tool.raw` and listed in `revision`, is not to be offered. None if it is."""
        revision = revision or self._revision
        try:
            live = canonical.copy(dict(tool), masker(secrets, self._approved_texts))
        except (ProtocolError, RecursionError):
            return "it cannot be compared with the pinned snapshot"
        approved = self._tools.get(member(live, "name", str))
        if approved is None:
            return "it is not in the pinned snapshot"
        canonical.sort_sets(live)
        kinds = {each.kind for each in Comparison(self._revision, revision).item("tool", approved, live, "")}
        if kinds <= {COMPATIBLE}:
            # The oldest revision has no annotations. A tool that was pinned as one that writes stays one there.
            return self._config.hides({**approved, "name": tool["name"]}, read_only=read_only)
        reason = f"it differs from the pinned snapshot ({BREAKING if BREAKING in kinds else REVIEW})"
        if revision != self._revision:
            reason += f", which was taken in revision {self._revision} and not {revision}"
        return f"{reason}; `mcpref diff` shows how"
