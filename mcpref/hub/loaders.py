"""The tools of one server, with nothing to close: discovery and each call have a connection of their own."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..config.policy import Policy
from ..errors import ConfigError
from ..trace import log
from ..wire.content import ToolResult
from ..wire.listings import ServerInfo, Tool
from .descriptor import Descriptor
from .hub_client import HubClient
from .identity import meta_of
from .listing import Offer, filter_tools, log_line
from .middleware import read_options
from .size_cap import MAX_RESULT_SIZE


@dataclass(frozen=True)
class Discovery:
    """A server's callable `tools` under their own names, the `server`, and `tool_infos` with the names and icons."""

    tools: list[Descriptor]
    server: ServerInfo
    tool_infos: list[Tool]


def load_mcp_tools_http(
    server_url: str, *, headers: Mapping[str, str] | None = None, timeout: float = 30.0, transport: str = "sse"
) -> Discovery:
    """The tools at a URL. `transport` is "sse", "streamable_http" or "auto"."""
    return _load(server_url, timeout, transport, headers=dict(headers or {}))


def load_mcp_tools_stdio(
    command: str,
    args: Sequence[str],
    *,
    env: Mapping[str, str] | None = None,
    cwd: str | os.PathLike[str] | None = None,
    timeout: float = 30.0,
) -> Discovery:
    """The tools of a program, which is started anew for each call."""
    if isinstance(args, str):
        raise ConfigError("args must be a list, not one string")
    return _load([command, *args], timeout, "stdio", env=dict(env or {}), cwd=os.path.abspath(cwd or "."))


def _load(target: str | list[str], seconds: float, transport: str, **options: Any) -> Discovery:
    options.update(timeout=seconds, startup_timeout=seconds, reconnect=False, retry=False)
    client = HubClient(target, transport=transport, **options)
    with client:
        tools, dropped = filter_tools(client.name, client.list_tools(), lambda tool: None, client.secrets.mask)
        name, server, transport = client.name, client.server, client.transport
    for each in dropped:
        log.warning("%s", log_line(each))
    policy = Policy(timeout_ms=seconds * 1000, max_attempts=1)
    offers = {tool.name: Offer(name, "tool", tool.name, tool, policy) for tool in tools}

    def run(descriptor: Descriptor, arguments: Mapping[str, Any] | None, **given: Any) -> ToolResult:
        (call, waiting), offer = read_options(descriptor, arguments, **given), offers[descriptor.remote_name]
        meta_of(call.identity)
        fresh = HubClient(target, transport=transport, **options)
        with fresh, fresh.start_call(offer, call, waiting) as operation:
            result = fresh.attempt_call(operation, offer, call)
            return fresh.finish_call(result, MAX_RESULT_SIZE, waiting.raise_on_error)

    return Discovery([Descriptor(t.name, name, t.name, "tool", policy, t, run) for t in tools], server, tools)
