"""The server to check, and how long to wait for it.

A timeout may be `math.inf`. That applies to a reply which the server owes. The checker also waits for things that a
server may never send, and those waits use the `finite_` timeouts, so that they always end.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..system.deadline import positive_seconds
from ..trace import Tracer
from ..transports.target import ServerTarget

if TYPE_CHECKING:
    from ..system.http_pool import HttpPool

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

    @functools.cached_property
    def model_pool(self) -> HttpPool:
        """It looks up the proxies once for a check's many pools, and sends nothing itself."""
        return self.target.http_pool(self.tracer, limit=0)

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
