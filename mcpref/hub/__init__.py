"""Many servers behind one set of names.

A call goes from `hub` through `router`, the `catalog` and any `middleware` to `calling`. The `server_group` starts,
reloads and closes the servers. Each is an `attached_server`, whose `discovery` fills the catalog and whose `history`
the `registry` shows.
"""

from ..config.files import load_config
from ..config.policy import Policy
from ..config.server_config import ServerConfig
from .descriptor import Descriptor
from .events import EventBus, HubEvent
from .hub import Hub
from .identity import Identity
from .listing import Dropped
from .loaders import Discovery, load_mcp_tools_http, load_mcp_tools_stdio
from .middleware import HubCall
from .registry import Registry
from .tool_view import ToolView
from .views import Health, LatencySample, ProbeResult, Reconnect, RefreshResult, ServerPage, ServerView

__all__ = [
    "Descriptor",
    "Discovery",
    "Dropped",
    "EventBus",
    "Health",
    "Hub",
    "HubCall",
    "HubEvent",
    "Identity",
    "LatencySample",
    "Policy",
    "ProbeResult",
    "Reconnect",
    "RefreshResult",
    "Registry",
    "ServerConfig",
    "ServerPage",
    "ServerView",
    "ToolView",
    "load_config",
    "load_mcp_tools_http",
    "load_mcp_tools_stdio",
]
