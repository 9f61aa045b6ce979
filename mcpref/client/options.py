"""A client's options, checked before anything is started, and the transports that they stand for."""

from __future__ import annotations

from dataclasses import dataclass

from ..errors import ConfigError
from ..limits import Limits
from ..system.deadline import positive_seconds
from ..trace import Tracer
from ..transports.base import Transport
from ..transports.target import ServerTarget


@dataclass(repr=False)  # The target holds secrets.
class Options:
    target: ServerTarget
    timeout: float
    startup_timeout: float
    keep_alive: float  # 0 turns it off.
    reconnect: bool
    retry: bool
    limits: Limits
    cache: bool

    def __post_init__(self) -> None:
        positive_seconds("timeout", self.timeout)
        positive_seconds("startup_timeout", self.startup_timeout)
        if self.keep_alive:
            positive_seconds("keep_alive", self.keep_alive)
        if not isinstance(self.limits, Limits):
            raise ConfigError(f"limits must be a Limits, not {type(self.limits).__name__}")
        if not isinstance(self.cache, bool):
            raise ConfigError(f"cache must be True or False, not {type(self.cache).__name__}")

    def make_transport(self, tracer: Tracer, name: str, legacy: bool) -> Transport:
        # The imports are here so that a program pays only for the transports that it uses.
        if name == "stdio":
            from ..transports.stdio import Stdio

            return Stdio(self.target, self.limits, tracer)
        from ..system.http_cookies import Cookies
        from ..transports.http import Http
        from ..transports.http_session import HttpSession
        from ..transports.http_sse import HttpSse

        pool = self.target.http_pool(tracer, self.limits.message_size, Cookies(self.target.cookies))
        if name == "sse":
            return HttpSse(pool, self.limits, self.retry)
        return HttpSession(pool, self.limits, self.retry) if legacy else Http(pool, self.limits, self.retry)
