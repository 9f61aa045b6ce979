"""OAuth for MCP servers, as a requests-style auth object: `mcpref.connect(url, auth=OAuth(url))`."""

from .oauth import OAuth
from .store import FileStore, MemoryStore

__all__ = ["FileStore", "MemoryStore", "OAuth"]
