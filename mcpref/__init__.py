"""mcpref: a synchronous reference client for the Model Context Protocol.

The hub and the recorder are loaded on first use, so the core works with their folders deleted.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from .client.client import Client, connect
from .client.events import Event
from .client.tasks import Task
from .errors import (
    AuthRequired,
    ConfigError,
    Error,
    IdentityMissing,
    InvalidArguments,
    NotConnected,
    NotFound,
    ProtocolError,
    RemoteError,
    SchemaError,
    Timeout,
    ToolError,
    TransportError,
)
from .limits import Limits
from .protocol.callbacks import Progress
from .version import __version__
from .wire.content import (
    Audio,
    Completion,
    Embedded,
    Image,
    Link,
    PromptMessage,
    PromptResult,
    ResourceResult,
    Text,
    ToolResult,
    Unknown,
)
from .wire.listings import Icon, Prompt, PromptArgument, Resource, ResourceTemplate, ServerInfo, Tool

if TYPE_CHECKING:
    from .hub import (
        Descriptor,
        Discovery,
        Dropped,
        EventBus,
        Health,
        Hub,
        HubCall,
        HubEvent,
        Identity,
        LatencySample,
        Policy,
        ProbeResult,
        Reconnect,
        RefreshResult,
        Registry,
        ServerConfig,
        ServerPage,
        ServerView,
        ToolView,
        load_config,
        load_mcp_tools_http,
        load_mcp_tools_stdio,
    )
    from .recording import Recorder

__all__ = [
    "Audio",
    "AuthRequired",
    "Client",
    "Completion",
    "ConfigError",
    "Descriptor",
    "Discovery",
    "Dropped",
    "Embedded",
    "Error",
    "Event",
    "EventBus",
    "Health",
    "Hub",
    "HubCall",
    "HubEvent",
    "Icon",
    "Identity",
    "IdentityMissing",
    "Image",
    "InvalidArguments",
    "LatencySample",
    "Limits",
    "Link",
    "NotConnected",
    "NotFound",
    "Policy",
    "ProbeResult",
    "Progress",
    "Prompt",
    "PromptArgument",
    "PromptMessage",
    "PromptResult",
    "ProtocolError",
    "Reconnect",
    "Recorder",
    "RefreshResult",
    "Registry",
    "RemoteError",
    "Resource",
    "ResourceResult",
    "ResourceTemplate",
    "SchemaError",
    "ServerConfig",
    "ServerInfo",
    "ServerPage",
    "ServerView",
    "Task",
    "Text",
    "Timeout",
    "Tool",
    "ToolError",
    "ToolResult",
    "ToolView",
    "TransportError",
    "Unknown",
    "__version__",
    "connect",
    "load_config",
    "load_mcp_tools_http",
    "load_mcp_tools_stdio",
]


def __getattr__(name: str) -> Any:
    if name in ("auth", "check", "mock", "snapshots"):
        return importlib.import_module(f".{name}", __name__)
    if name in __all__:
        return getattr(importlib.import_module(".recording" if name == "Recorder" else ".hub", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
