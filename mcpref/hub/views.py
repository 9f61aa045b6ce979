"""What the registry answers with: snapshots that hold no secret.

Timestamps come from the registry's clock, and durations are in seconds.
"""

from __future__ import annotations

from dataclasses import dataclass

from ..config.policy import Policy

STATES = ("online", "reconnecting", "offline", "auth_pending", "error")


@dataclass(frozen=True)
class ServerView:
    """One server at one moment. docs/hub.md describes the fields."""

    name: str
    transport: str
    protocol_version: str | None
    url: str | None
    command: tuple[str, ...] | None
    state: str
    last_error: str | None
    last_discovery: float | None
    tool_count: int
    resource_count: int
    prompt_count: int
    latency: float | None
    errors_per_minute: int
    oauth_bindings: int
    raw_html_trusted: bool
    display_modes: tuple[str, ...]
    content_shapes: tuple[str, ...]
    policy: Policy


@dataclass(frozen=True)
class ServerPage:
    """Some servers, sorted by name. `next_page_token` is None on the last page."""

    servers: list[ServerView]
    next_page_token: str | None


@dataclass(frozen=True)
class RefreshResult:
    """What one discovery found. `id` differs for every discovery."""

    id: str
    tool_count: int
    resource_count: int
    prompt_count: int


@dataclass(frozen=True)
class ProbeResult:
    """Whether a server answered a ping, how long that took, and why not."""

    ok: bool
    latency: float
    error: str | None


@dataclass(frozen=True)
class LatencySample:
    """One request: when it ended, how long it took, and whether the transport carried it."""

    time: float
    latency: float
    ok: bool


@dataclass(frozen=True)
class Reconnect:
    """One loss of the connection: when and why, and when it was `restored` (None until then)."""

    time: float
    reason: str
    restored: float | None


@dataclass(frozen=True)
class Health:
    """A server's last `window` seconds. `error_rate` is the share of `samples` that are not ok, from 0 to 1."""

    window: float
    samples: list[LatencySample]
    reconnects: list[Reconnect]
    error_rate: float
