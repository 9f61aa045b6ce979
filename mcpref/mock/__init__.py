"""MCP servers to test against: every transport, every revision, and named ways to misbehave.

This package uses only the standard library and shares no code with the client, so the two cannot share a mistake.
Without faults, a mock obeys the specification.
"""

from .call import Call, Tool
from .command import main
from .handle import MockServer
from .hooks import FAULTS, Fault

__all__ = ["FAULTS", "Call", "Fault", "MockServer", "Tool", "main"]
