"""The options of a Client, for the functions that pass them on as `**options`, so that a type checker knows them.

A test compares these with the signature of `Client`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypedDict

from ..limits import Limits
from ..protocol.handlers import Extensions, Handler, Roots
from ..trace import TraceOption
from ..transports.target import Auth, Cert, Env, Path
from .events import Event

if TYPE_CHECKING:
    # `typing` has this only since Python 3.11. Type checkers know the package even where it is not installed.
    from typing_extensions import Unpack as Unpack  # pyright: ignore[reportMissingModuleSource]
else:

    class Unpack:
        """Stands in at run time, where a framework may evaluate the annotations of what it is given to call."""

        def __class_getitem__(cls, options: type) -> object:
            return Any


class SharedOptions(TypedDict, total=False):
    """The options of a Client that a Hub gives to each of its servers."""

    verify: bool | Path | None
    cert: Cert
    proxies: Mapping[str, str] | None
    cache: bool
    limits: Limits | None
    on_elicit: Handler
    on_sample: Handler
    sampling_tools: bool
    roots: Roots
    extensions: Extensions
    trace: TraceOption


class ClientOptions(SharedOptions, total=False):
    """Every option of a Client."""

    name: str | None
    transport: str
    protocol_version: str | None
    timeout: float
    startup_timeout: float
    env: Env
    cwd: Path | None
    headers: Mapping[str, str] | None
    auth: Auth
    keep_alive: float
    reconnect: bool
    retry: bool
    validate: str | None
    on_event: Callable[[Event], object] | None
