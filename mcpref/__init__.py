"""mcpref: a synchronous reference client for the Model Context Protocol.

The hub and the recorder are loaded on first use, so the core works with their folders deleted.
"""

from __future__ import annotations

import importlib
from typing import Any

from .client.client import Client, connect
from .client.events import Event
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
from .protocol.connection import Progress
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

__all__ = [
    "Audio",
    "AuthRequired",
    "Client",
    "Completion",
    "ConfigError",
    "Embedded",
    "Error",
    "Event",
    "Icon",
    "IdentityMissing",
    "Image",
    "InvalidArguments",
    "Limits",
    "Link",
    "NotConnected",
    "NotFound",
    "Progress",
    "Prompt",
    "PromptArgument",
    "PromptMessage",
    "PromptResult",
    "ProtocolError",
    "RemoteError",
    "Resource",
    "ResourceResult",
    "ResourceTemplate",
    "SchemaError",
    "ServerInfo",
    "Text",
    "Timeout",
    "Tool",
    "ToolError",
    "ToolResult",
    "TransportError",
    "Unknown",
    "__version__",
    "connect",
]


def __getattr__(name: str) -> Any:
    if name in ("auth", "check", "mock"):
        return importlib.import_module(f".{name}", __name__)
    if name[0].isupper() or name.startswith("load_"):
        module = importlib.import_module(".teach" if name == "Recorder" else ".hub", __name__)
        if name in module.__all__:
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
