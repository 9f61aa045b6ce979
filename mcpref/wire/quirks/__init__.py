"""What real servers get wrong, and mcpref forgives. None of this is MCP, so a reader who is learning it can skip it.

- A mistake is forgiven only where its meaning is clear.
- It is reported through `warn`, which logs each kind once for each server.
- Each function names the mock faults that prove it. `mcpref mock --fault NAME` shows one.
"""

from __future__ import annotations

from typing import Protocol


class Warn(Protocol):
    def __call__(self, what: str, detail: str | bytes = "") -> None:
        """`what` is the kind of mistake, and `detail` shows this case of it."""


def ignore(what: str, detail: str | bytes = "") -> None:
    """A Warn for values that have been reported already, or that did not come from a server."""
