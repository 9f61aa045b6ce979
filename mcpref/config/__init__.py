"""From the config files that MCP hosts use to ServerConfig objects. The hub and the command line both start here."""

from .files import load_config
from .policy import Policy
from .server_config import ServerConfig

__all__ = ["Policy", "ServerConfig", "load_config"]
