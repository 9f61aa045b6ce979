"""Many servers behind one set of names: config, catalog, policy, identity, events and registry."""

from .config import load_config
from .policy import Policy
from .server_config import ServerConfig

__all__ = ["Policy", "ServerConfig", "load_config"]
