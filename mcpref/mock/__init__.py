"""MCP servers to test against: every transport, every revision, and named ways to misbehave.

This package uses only the standard library and shares no code with the client, so the two cannot share a mistake.
Without faults, a mock obeys the specification.
"""

from typing import TYPE_CHECKING

from .call import Call, Prompt, Resource, Tool
from .command import main
from .handle import MockServer
from .hooks import FAULTS, Fault

if TYPE_CHECKING:
    from .oauth import AuthorizationServer

__all__ = ["FAULTS", "AuthorizationServer", "Call", "Fault", "MockServer", "Prompt", "Resource", "Tool", "main"]

if not TYPE_CHECKING:  # A type checker that saw this would accept every misspelt name.

    def __getattr__(name: str) -> object:
        if name != "AuthorizationServer":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .oauth import AuthorizationServer  # it needs sockets, which a stdio mock starts faster without

        return AuthorizationServer
