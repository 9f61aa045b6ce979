"""A client's options and its life, from connecting to closing. `client.py` adds what can be asked of the server."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Callable, TypeVar

from ..errors import ConfigError, InvalidArguments, NotConnected
from ..limits import Limits
from ..masking import Secrets
from ..protocol.callbacks import OnProgress
from ..protocol.dialect import Dialect
from ..protocol.handlers import Extensions, Handler, Handlers, Roots
from ..protocol.inbox import Cancellation
from ..protocol.operation import Operation
from ..system.deadline import Deadline, SilenceDeadline, positive_seconds
from ..system.threads import never_reentered
from ..trace import TraceOption, Tracer
from ..transports.target import Auth, Cert, Env, Path, ServerTarget, Target
from ..wire.listings import ServerInfo
from . import params as build
from .cache import Cache
from .events import Event
from .options import Options
from .paging import Pager
from .params import Headers, Meta
from .resend import Resender
from .submit import Submitter
from .supervisor import Supervisor
from .tools import Tools

Self = TypeVar("Self", bound="BaseClient")


class BaseClient:
    def __init__(
        self,
        target: Target,
        *,
        name: str | None = None,
        transport: str = "auto",
        protocol_version: str | None = None,
        timeout: float = 30,
        startup_timeout: float = 60,
        env: Env = None,
        cwd: Path | None = None,
        headers: Mapping[str, str] | None = None,
        auth: Auth = None,
        verify: bool | Path | None = True,
        cert: Cert = None,
        proxies: Mapping[str, str] | None = None,
        keep_alive: float = 0,
        reconnect: bool = True,
        retry: bool = True,
        validate: str | None = None,
        cache: bool = False,
        limits: Limits | None = None,
        on_event: Callable[[Event], object] | None = None,
        on_elicit: Handler = None,
        on_sample: Handler = None,
        sampling_tools: bool = False,
        roots: Roots = None,
        extensions: Extensions = None,
        trace: TraceOption = None,
    ) -> None:
        server = ServerTarget(
            target,
            transport=transport,
            protocol_version=protocol_version,
            env=env,
            cwd=cwd,
            headers=headers,
            auth=auth,
            verify=verify,
            cert=cert,
            proxies=proxies,
        )
        options = Options(server, timeout, startup_timeout, keep_alive, reconnect, retry, limits or Limits(), cache)
        for option, callback in {"on_event": on_event, "on_elicit": on_elicit, "on_sample": on_sample}.items():
            if callback is not None and not callable(callback):
                raise ConfigError(f"{option} must be callable, not {type(callback).__name__}")
        self._timeout, self._has_url = timeout, isinstance(server.address, str)
        trace = never_reentered(trace) if callable(trace) else trace  # `close` makes records too.
        self._tracer = tracer = Tracer(name or server.label(), trace, server.secrets())
        handlers = Handlers(on_elicit, on_sample, roots, extensions, sampling_tools)
        self._supervisor = Supervisor(options, handlers, tracer, on_event)
        self._resender = Resender(self._supervisor, options, tracer)
        self._cache = Cache(self._supervisor, self._resender, options, tracer)
        self._pager = Pager(self._supervisor, self._cache, options.limits, tracer)
        self._tools = Tools(self._supervisor, self._resender, self._pager, tracer, validate)
        self._submitter = Submitter(options.limits.calls_in_flight)

    def connect(self: Self, *, keep_trying: bool = False) -> Self:
        """Connect, unless connected. With `keep_trying`, a failure is raised but attempts go on in the background."""
        with self._operation("connect", None) as operation:
            self._supervisor.connect(operation, keep_trying)
        return self

    def close(self) -> None:
        """End the connection, its threads and its process, for good. Calls under way raise NotConnected."""
        self._submitter.await_cancellations()
        self._supervisor.close()
        self._submitter.join()

    def clear_cache(self) -> None:
        """Forget what `cache=True` has kept, so that the next list or read asks the server."""
        self._supervisor.cached.clear()

    def __del__(self) -> None:
        # No thread refers to the Client itself, so one that was never closed does become garbage.
        with suppress(AttributeError):  # `__init__` may have failed.
            self._supervisor.abandon()

    def __enter__(self: Self) -> Self:
        return self.connect()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Client {self.name} {self.state}>"

    @property
    def name(self) -> str:
        """What errors, events and traces call this server."""
        return self._tracer.server

    @property
    def state(self) -> str:
        """One of "online", "reconnecting", "offline", "auth_pending" and "error"."""
        return self._supervisor.state

    @property
    def server(self) -> ServerInfo:
        """How the server describes itself."""
        return self._latest().server

    @property
    def protocol_version(self) -> str:
        """The revision in use."""
        return self._latest().version

    @property
    def transport(self) -> str:
        """The transport in use: "stdio", "streamable_http" or "sse"."""
        return self._latest().connection.transport.name

    @property
    def capabilities(self) -> dict[str, Any]:
        """What the server declares that it offers."""
        return self._latest().capabilities

    @property
    def instructions(self) -> str | None:
        """The server's advice to a model on how to use it."""
        return self._latest().instructions

    @property
    def secrets(self) -> Secrets:
        """Not public. Only the client knows the tokens that a login has brought."""
        return self._tracer.secrets

    def _operation(
        self,
        step: str,
        timeout: float | None,
        total: Deadline | None = None,
        on_progress: OnProgress = None,
        meta: Meta | None = None,
        headers: Headers | None = None,
        *,
        repeatable: bool = False,
        cancellation: Cancellation | None = None,
    ) -> Operation:
        seconds = self._timeout if timeout is None else positive_seconds("timeout", timeout)
        deadline = Deadline(seconds) if total is None else SilenceDeadline(seconds, total)
        operation = Operation(
            self._tracer, step, deadline, on_progress, repeatable=repeatable, cancellation=cancellation
        )
        if meta or headers is not None:
            try:
                self._supervisor.check_usable()  # After a fork, the lock on the secrets may be held for ever.
                operation.give_credentials(build.headers(headers, over_http=self._has_url), build.mapping("meta", meta))
            except (InvalidArguments, NotConnected) as error:
                raise error.at(self.name, self._tracer.secrets.excerpt(step)) from None
        return operation

    def _latest(self) -> Dialect:
        if self._supervisor.latest is None:
            raise NotConnected("not connected; call connect() first").at(self.name, "describe the server")
        return self._supervisor.latest


def total_deadline(total_timeout: float | None) -> Deadline | None:
    return None if total_timeout is None else Deadline(positive_seconds("total_timeout", total_timeout))
