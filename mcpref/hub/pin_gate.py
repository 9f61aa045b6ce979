"""A server's pin as the hub applies it: to each listing, and again to each call."""

from __future__ import annotations

from ..masking import Secrets
from ..snapshots.pin import Pin
from ..wire import listings
from ..wire.listings import Tool


class PinGate:
    def __init__(self, pin: Pin, read_only: bool | str) -> None:
        self._pin, self._read_only = pin, read_only
        # For each name, the last Tool that passed, so that a call need not compare it again. It takes no lock, because
        # reading or setting one key of a dict is atomic.
        self._passed: dict[str, Tool] = {}

    def withholds(self, tool: Tool, secrets: Secrets, revision: str | None) -> str | None:
        if self._passed.get(tool.name) is tool:
            return None
        # The pin judges `raw` and the hub offers the fields. In a Tool from `record_discovery`, the two may disagree.
        if tool.raw.get("name") != tool.name or listings.tool(tool.raw) != tool:
            return "it is pinned, and is not as a server listed it"
        reason = self._pin.withholds(tool.raw, secrets, revision, read_only=self._read_only)
        if reason is None:
            self._passed[tool.name] = tool
        return reason
