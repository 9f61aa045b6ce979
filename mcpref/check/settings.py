"""The server to check, and how long to wait for it.

A timeout may be `math.inf`. That applies to a reply which the server owes. The checker also waits for things that a
server may never send, and those waits use the `finite_` timeouts, so that they always end.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..system.deadline import positive_seconds
from ..trace import Tracer
from ..transports.target import ServerTarget

TIMEOUT = 10.0
STARTUP_TIMEOUT = 60.0


@dataclass(frozen=True, repr=False)
class Settings:
    target: ServerTarget
    tracer: Tracer
    timeout: float  # For each reply.
    startup_timeout: float  # For the first reply on a connection, which may have to wait for a process to start.

    def __post_init__(self) -> None:
        positive_seconds("timeout", self.timeout)
        positive_seconds("startup_timeout", self.startup_timeout)

    @property
    def finite_timeout(self) -> float:
        return TIMEOUT if self.timeout == math.inf else self.timeout

    @property
    def finite_startup_timeout(self) -> float:
        return STARTUP_TIMEOUT if self.startup_timeout == math.inf else self.startup_timeout

    @property
    def grace(self) -> float:
        """How long to wait for something that, if it comes at all, comes at once."""
        return min(1.0, self.timeout / 10)
