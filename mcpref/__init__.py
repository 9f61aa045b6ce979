"""mcpref: a synchronous reference client for the Model Context Protocol.

- Only the core is imported here. The other parts load on first use, and a vendored copy may lack any of them.
- A name from a missing part raises an AttributeError that names the part, and is left out of `__all__`.
- Type checkers see plain imports and no `__getattr__`, which would make them accept every misspelt name.
"""

from __future__ import annotations

import importlib.util
import sys
from typing import TYPE_CHECKING

from . import errors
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
    RemoteError,
    SchemaError,
    Timeout,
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
    # The comments are for a copy that lacks one of these parts.
    from . import auth as auth  # type: ignore[attr-defined, unused-ignore]
    from . import check as check  # type: ignore[attr-defined, unused-ignore]
    from . import mock as mock  # type: ignore[attr-defined, unused-ignore]
    from . import skills as skills  # type: ignore[attr-defined, unused-ignore]
    from . import snapshots as snapshots  # type: ignore[attr-defined, unused-ignore]
    from .config import Policy, ServerConfig, load_config  # type: ignore[import, unused-ignore]
    from .hub import (  # type: ignore[import, unused-ignore]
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
        ProbeResult,
        Reconnect,
        RefreshResult,
        Registry,
        ServerPage,
        ServerView,
        ToolView,
        load_mcp_tools_http,
        load_mcp_tools_stdio,
    )
    from .recording import Recorder  # type: ignore[import, unused-ignore]

    # `errors` comes before `wire` and cannot name a ToolResult, so the type of `result` is declared here.
    class ProtocolError(errors.ProtocolError):
        """The server broke the rules, or went past a limit. `result` is the ToolResult that broke its outputSchema."""

        result: ToolResult | None

    class ToolError(errors.ToolError):
        """The tool ran and reported a failure. `result` is its whole ToolResult."""

        result: ToolResult
else:
    from .errors import ProtocolError, ToolError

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

if not TYPE_CHECKING:
    # Which of these names a copy has is known only once its parts are imported, so `__getattr__` gives the list.
    _NAMES = globals().pop("__all__")
    _NOT_IN_HUB = {"Policy": "config", "ServerConfig": "config", "load_config": "config", "Recorder": "recording"}

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return [each for each in _NAMES if hasattr(sys.modules[__name__], each)]
        if name in ("auth", "check", "mock", "skills", "snapshots"):
            return _import_part(name, name)
        if name in _NAMES:
            return getattr(_import_part(_NOT_IN_HUB.get(name, "hub"), name), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def _import_part(part: str, wanted: str) -> object:
        spec = importlib.util.find_spec(f".{part}", __name__)
        if spec and spec.origin:  # It has none where git has removed the part but left its __pycache__.
            try:
                return importlib.import_module(spec.name)
            except ModuleNotFoundError as error:
                if not str(error.name).startswith(f"{__name__}."):
                    raise
                part = error.name.removeprefix(f"{__name__}.").partition(".")[0]  # The wanted part imports this one.
        raise AttributeError(f"{__name__}.{wanted} needs the part {part!r}, which this copy lacks; see vendor --with")
