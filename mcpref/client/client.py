"""The public methods. Each is one Operation: it has one deadline, and its errors name the server and the step."""

from __future__ import annotations

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Callable, TypeVar

from ..errors import ConfigError, InvalidArguments, NotConnected, RemoteError, ToolError
from ..limits import Limits
from ..masking import mask_url
from ..protocol.dialect import Dialect
from ..protocol.handlers import Handler, Handlers, Roots
from ..protocol.operation import OnProgress, Operation
from ..system.deadline import Deadline, positive_seconds
from ..trace import TraceOption, Tracer
from ..transports.target import Path, ServerTarget, Target
from ..wire import content, jsonrpc
from ..wire.content import Completion, PromptResult, ResourceResult, ToolResult
from ..wire.listings import Prompt, Resource, ResourceTemplate, ServerInfo, Tool
from ..wire.revisions import LOG_LEVELS
from . import paging
from . import params as build
from .events import Event
from .options import Options
from .params import Meta
from .resend import Resender
from .supervisor import Supervisor
from .tools import Tools

T = TypeVar("T")


class Client:
    """One MCP server, safe to share between threads. A list is a command, never a shell line; a string is a URL.

    Making a Client does no I/O. Call `connect`, or use it in a `with` block. Times are seconds.
    """

    def __init__(
        self,
        target: Target,
        *,
        name: str | None = None,
        transport: str = "auto",
        protocol_version: str | None = None,
        timeout: float = 30,
        startup_timeout: float = 60,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        headers: Mapping[str, str] | None = None,
        auth: Any = None,
        verify: bool | Path = True,
        cert: Path | tuple[Path, Path] | None = None,
        proxies: Mapping[str, str] | None = None,
        keep_alive: float = 0,
        reconnect: bool = True,
        retry: bool = True,
        validate: str | None = None,
        limits: Limits | None = None,
        on_event: Callable[[Event], object] | None = None,
        on_elicit: Handler = None,
        on_sample: Handler = None,
        roots: Roots = None,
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
        options = Options(server, timeout, startup_timeout, keep_alive, reconnect, retry, limits or Limits())
        for option, callback in {"on_event": on_event, "on_elicit": on_elicit, "on_sample": on_sample}.items():
            if callback is not None and not callable(callback):
                raise ConfigError(f"{option} must be callable, not {type(callback).__name__}")
        self._timeout = timeout
        self._tracer = tracer = Tracer(name or server.label(), trace, server.secrets())
        self._supervisor = Supervisor(options, Handlers(on_elicit, on_sample, roots), tracer, on_event)
        self._resender = Resender(self._supervisor, options, tracer)
        self._pager = paging.Pager(self._supervisor, self._resender, options.limits, tracer)
        self._tools = Tools(self._supervisor, self._resender, self._pager, tracer, validate)

    def connect(self, *, keep_trying: bool = False) -> Client:
        """Connect, unless connected. With `keep_trying`, a failure is raised but attempts go on in the background."""
        with self._operation("connect", None):
            self._supervisor.connect(keep_trying)
        return self

    def close(self) -> None:
        """End the connection, its threads and its process, for good. Calls under way raise NotConnected."""
        self._supervisor.close()

    def __del__(self) -> None:
        # No thread refers to the Client itself, so one that was never closed does become garbage.
        with suppress(AttributeError):  # `__init__` may have failed.
            self._supervisor.abandon()

    def __enter__(self) -> Client:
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
        return self._supervisor.status.state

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

    def list_tools(self, *, timeout: float | None = None) -> list[Tool]:
        """Every tool, from every page."""
        with self._operation("tools/list", timeout, repeatable=True) as operation:
            return self._tools.list_all(operation)

    def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        timeout: float | None = None,
        on_progress: OnProgress = None,
        meta: Meta | None = None,
        validate: str | None = None,
        raise_on_error: bool = True,
    ) -> ToolResult:
        """Call a tool. A result that is marked as an error raises ToolError, unless `raise_on_error` is False."""
        with self._operation(f"tools/call {name}", timeout, on_progress) as operation:
            result = self._tools.call(operation, build.call_tool(name, arguments, meta), validate)
            if result.is_error and raise_on_error:
                raise self._tool_error(result)
            return result

    def list_resources(self, *, timeout: float | None = None) -> list[Resource]:
        """Every resource, from every page."""
        return self._list(paging.RESOURCES, timeout)

    def list_resource_templates(self, *, timeout: float | None = None) -> list[ResourceTemplate]:
        """Every resource template, from every page."""
        return self._list(paging.RESOURCE_TEMPLATES, timeout)

    def read_resource(
        self, uri: str, *, timeout: float | None = None, on_progress: OnProgress = None, meta: Meta | None = None
    ) -> ResourceResult:
        """The contents of a resource."""
        step = f"resources/read {mask_url(str(uri))}"
        with self._operation(step, timeout, on_progress, repeatable=True) as operation:
            raw = self._resender.request(operation, "resources/read", build.read_resource(uri, meta))
            return content.resource_result(raw, self._tracer.forgive)

    def list_prompts(self, *, timeout: float | None = None) -> list[Prompt]:
        """Every prompt, from every page."""
        return self._list(paging.PROMPTS, timeout)

    def get_prompt(
        self,
        name: str,
        arguments: Mapping[str, str] | None = None,
        *,
        timeout: float | None = None,
        on_progress: OnProgress = None,
        meta: Meta | None = None,
    ) -> PromptResult:
        """A prompt with its arguments, which are strings, filled in."""
        with self._operation(f"prompts/get {name}", timeout, on_progress, repeatable=True) as operation:
            raw = self._resender.request(operation, "prompts/get", build.get_prompt(name, arguments, meta))
            return content.prompt_result(raw, self._tracer.forgive)

    def complete(
        self,
        argument: str,
        value: str = "",
        *,
        prompt: str | None = None,
        template: str | None = None,
        context: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> Completion:
        """Ways to go on from `value`, for an argument of a `prompt` or a `template`. `context` has the others."""
        with self._operation("completion/complete", timeout, repeatable=True) as operation:
            params = build.complete(argument, value, prompt, template, context)
            raw = self._resender.request(operation, "completion/complete", params)
            return content.completion(raw, self._tracer.forgive)

    def subscribe(self, uri: str, *, timeout: float | None = None, meta: Meta | None = None) -> None:
        """Get an `mcp.resource_updated` event whenever the resource changes, across reconnects."""
        with self._operation(f"subscribe {mask_url(str(uri))}", timeout, repeatable=True) as operation:
            uri, its_meta = build.string("uri", uri), build.mapping("meta", meta)
            self._resender.run(operation, lambda dialect: dialect.subscribe(operation, uri, its_meta))
            self._supervisor.subscriptions.add(uri, its_meta)

    def unsubscribe(self, uri: str, *, timeout: float | None = None, meta: Meta | None = None) -> None:
        """End a subscription. Without one, this does nothing."""
        with self._operation(f"unsubscribe {mask_url(str(uri))}", timeout, repeatable=True) as operation:
            uri, its_meta = build.string("uri", uri), build.mapping("meta", meta)
            self._supervisor.check_usable()
            if self._supervisor.subscriptions.remove(uri):
                self._resender.run(operation, lambda dialect: dialect.unsubscribe(operation, uri, its_meta))

    def set_log_level(self, level: str, *, timeout: float | None = None) -> None:
        """Get the server's log messages of `level` and above as `mcp.log` events, across reconnects."""
        with self._operation("set the log level", timeout, repeatable=True) as operation:
            if level not in LOG_LEVELS:
                raise InvalidArguments(f"level must be one of {', '.join(LOG_LEVELS)}, not {level!r}")
            self._supervisor.subscriptions.log_level = level
            self._resender.run(operation, lambda dialect: dialect.set_log_level(operation, level))

    def ping(self, *, timeout: float | None = None) -> float:
        """Check that the server answers. Returns the seconds that it took."""
        with self._operation("ping", timeout, repeatable=True) as operation:
            return self._ping(operation)

    def request(
        self,
        method: str,
        params: Mapping[str, Any] | None = None,
        *,
        timeout: float | None = None,
        on_progress: OnProgress = None,
        meta: Meta | None = None,
    ) -> dict[str, Any]:
        """Send any request, and return its result as it came. It is never sent twice if it may have run."""
        with self._operation(str(method), timeout, on_progress) as operation:
            return self._resender.request(operation, build.string("method", method), build.any_request(params, meta))

    def _operation(
        self, step: str, timeout: float | None, on_progress: OnProgress = None, *, repeatable: bool = False
    ) -> Operation:
        deadline = Deadline(self._timeout if timeout is None else positive_seconds("timeout", timeout))
        return Operation(self._tracer, step, deadline, on_progress, repeatable=repeatable)

    def _list(self, kind: paging.ListKind[T], timeout: float | None) -> list[T]:
        with self._operation(kind.method, timeout, repeatable=True) as operation:
            return self._pager.list_all(operation, kind)

    def _ping(self, operation: Operation) -> float:
        def timed_ping(dialect: Dialect) -> float:
            start = time.perf_counter()
            try:
                dialect.ping(operation)
            except RemoteError as error:
                # A server that does not know the method has answered all the same.
                if error.code not in (jsonrpc.METHOD_NOT_FOUND, jsonrpc.INVALID_PARAMS):
                    raise
            return time.perf_counter() - start

        return self._resender.run(operation, timed_ping)

    def _tool_error(self, result: ToolResult) -> ToolError:
        reason = self._tracer.secrets.excerpt(result.text, 2000)
        return ToolError(reason or "the tool failed, with no text to say why", result=result)

    def _latest(self) -> Dialect:
        if self._supervisor.latest is None:
            raise NotConnected("not connected; call connect() first").at(self.name, "describe the server")
        return self._supervisor.latest


def connect(target: Target, **options: Any) -> Client:
    """`Client(target, **options).connect()`."""
    return Client(target, **options).connect()
