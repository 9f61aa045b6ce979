"""Many servers behind one set of names: config, catalog, policy, identity, events and registry."""

from ..config.files import load_config
from ..config.policy import Policy
from ..config.server_config import ServerConfig
from .descriptor import Descriptor, ToolView
from .events import EventBus, HubEvent
from .hub import Hub
from .identity import Identity
from .listing import Dropped
from .loaders import Discovery, load_mcp_tools_http, load_mcp_tools_stdio
from .registry import Registry
from .views import Health, LatencySample, ProbeResult, Reconnect, RefreshResult, ServerPage, ServerView

__all__ = [
    "Descriptor",
    "Discovery",
    "Dropped",
    "EventBus",
    "Health",
    "Hub",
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
