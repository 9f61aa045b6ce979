"""OAuth for MCP servers, as a requests-style auth object: `mcpref.connect(url, auth=OAuth(url))`."""

from .dpop import Signer
from .file_store import FileStore
from .oauth import OAuth
from .store import MemoryStore, TokenStore

__all__ = ["FileStore", "MemoryStore", "OAuth", "Signer", "TokenStore"]
