"""The public verbs. Each has one deadline for all that it does, and each error names the server and the step."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Callable

from ..errors import CallbackFailed, ConfigError, Error, InvalidArguments, NotConnected, ToolError
from ..limits import Limits
from ..masking import Secrets, mask_url
from ..protocol.connection import OnProgress
from ..protocol.dialect import Dialect
from ..protocol.handlers import Handler, Handlers, Roots
from ..system.deadline import Deadline
from ..trace import TraceOption, Tracer
from ..wire import content, listings
from ..wire.content import Completion, PromptResult, ResourceResult, ToolResult
from ..wire.jsonrpc import Message
from ..wire.listings import Prompt, Resource, ResourceTemplate, ServerInfo, Tool
from ..wire.revisions import LOG_LEVELS
from .events import Event
from .link import ServerLink
from .options import Options, Path, Target, seconds
from .tools import Tools

Meta = Mapping[str, Any]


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
        web = {"auth": auth, "verify": verify, "cert": cert, "proxies": proxies}
        self._options = options = Options(
            target,
            transport,
            protocol_version,
            timeout,
            startup_timeout,
            keep_alive,
            reconnect,
            retry,
            limits or Limits(),
            env,
            cwd,
            headers,
            web,
        )
        self._tracer = Tracer(name or options.label(), trace, Secrets.of(options.target, options.headers, options.env))
        for option, callback in {"on_event": on_event, "on_elicit": on_elicit, "on_sample": on_sample}.items():
            if callback is not None and not callable(callback):
                raise ConfigError(f"{option} must be callable, not {type(callback).__name__}")
        self._link = ServerLink(options, Handlers(on_elicit, on_sample, roots), self._tracer, on_event)
        self._tools = Tools(self._link, self._tracer, validate)

    def connect(self, *, keep_trying: bool = False) -> Client:
        """Connect, unless connected. With `keep_trying`, a failure is raised but attempts go on in the background."""
        with self._step("connect", None):
            self._link.connect(keep_trying)
        return self

    def close(self) -> None:
        """End the connection, its threads and its process, for good. Calls under way raise NotConnected."""
        self._link.close()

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
        return self._link.supervisor.state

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
        with self._step("tools/list", timeout) as deadline:
            return self._tools.list_all(deadline)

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
        with self._step(f"tools/call {name}", timeout) as deadline:
            params = _params(meta, name=_string("name", name), arguments=_object("arguments", arguments))
            result = self._tools.call(params, validate, deadline, on_progress)
            if result.is_error and raise_on_error:
                reason = self._tracer.secrets.excerpt(result.text, 2000)
                raise ToolError(reason or "the tool failed, with no text to say why", result=result)
            return result

    def list_resources(self, *, timeout: float | None = None) -> list[Resource]:
        """Every resource, from every page."""
        with self._step("resources/list", timeout) as deadline:
            return self._link.pages("resources/list", "resources", listings.resource, "uri", deadline)

    def list_resource_templates(self, *, timeout: float | None = None) -> list[ResourceTemplate]:
        """Every resource template, from every page."""
        with self._step(method := "resources/templates/list", timeout) as deadline:
            return self._link.pages(method, "resourceTemplates", listings.resource_template, "uriTemplate", deadline)

    def read_resource(
        self, uri: str, *, timeout: float | None = None, on_progress: OnProgress = None, meta: Meta | None = None
    ) -> ResourceResult:
        """The contents of a resource."""
        with self._step(f"resources/read {mask_url(str(uri))}", timeout) as deadline:
            params = _params(meta, uri=_string("uri", uri))
            raw = self._link.request("resources/read", params, deadline, repeatable=True, on_progress=on_progress)
            return content.resource_result(raw)

    def list_prompts(self, *, timeout: float | None = None) -> list[Prompt]:
        """Every prompt, from every page."""
        with self._step("prompts/list", timeout) as deadline:
            return self._link.pages("prompts/list", "prompts", listings.prompt, "name", deadline)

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
        with self._step(f"prompts/get {name}", timeout) as deadline:
            params = _params(meta, name=_string("name", name), arguments=_strings("arguments", arguments))
            raw = self._link.request("prompts/get", params, deadline, repeatable=True, on_progress=on_progress)
            return content.prompt_result(raw)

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
        with self._step("completion/complete", timeout) as deadline:
            if (prompt is None) == (template is None):
                raise InvalidArguments("give either prompt= (a name) or template= (a URI template)")
            ref = (
                {"type": "ref/prompt", "name": prompt}
                if template is None
                else {"type": "ref/resource", "uri": template}
            )
            params: Message = {"ref": ref, "argument": {"name": argument, "value": _string("value", value)}}
            if context:
                params["context"] = {"arguments": _strings("context", context)}
            return content.completion(self._link.request("completion/complete", params, deadline, repeatable=True))

    def subscribe(self, uri: str, *, timeout: float | None = None, meta: Meta | None = None) -> None:
        """Get an `mcp.resource_updated` event whenever the resource changes, across reconnects."""
        with self._step(f"subscribe {mask_url(str(uri))}", timeout) as deadline:
            self._link.subscribe(_string("uri", uri), _object("meta", meta), deadline)

    def unsubscribe(self, uri: str, *, timeout: float | None = None, meta: Meta | None = None) -> None:
        """End a subscription. Without one, this does nothing."""
        with self._step(f"unsubscribe {mask_url(str(uri))}", timeout) as deadline:
            self._link.unsubscribe(_string("uri", uri), _object("meta", meta), deadline)

    def set_log_level(self, level: str, *, timeout: float | None = None) -> None:
        """Get the server's log messages of `level` and above as `mcp.log` events, across reconnects."""
        with self._step("set the log level", timeout) as deadline:
            if level not in LOG_LEVELS:
                raise InvalidArguments(f"level must be one of {', '.join(LOG_LEVELS)}, not {level!r}")
            self._link.set_log_level(level, deadline)

    def ping(self, *, timeout: float | None = None) -> float:
        """Check that the server answers. Returns the seconds that it took."""
        with self._step("ping", timeout) as deadline:
            return self._link.ping(deadline)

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
        with self._step(str(method), timeout) as deadline:
            body = _object("params", params)
            if meta:
                body["_meta"] = {**_object("_meta", body.get("_meta")), **_object("meta", meta)}
            return self._link.request(
                _string("method", method), body or None, deadline, repeatable=False, on_progress=on_progress
            )

    def _step(self, step: str, timeout: float | None) -> _Step:
        return _Step(self._tracer, step, self._options.timeout, timeout)

    def _latest(self) -> Dialect:
        if self._link.supervisor.latest is None:
            raise NotConnected("not connected; call connect() first").at(self.name, "describe the server")
        return self._link.supervisor.latest


def connect(target: Target, **options: Any) -> Client:
    """`Client(target, **options).connect()`."""
    return Client(target, **options).connect()


class _Step:
    """Gives a verb its deadline, and names it in its errors. A class, because `contextmanager` is slow."""

    def __init__(self, tracer: Tracer, step: str, default: float, timeout: float | None) -> None:
        self._tracer, self._step, self._default, self._timeout = tracer, step, default, timeout

    def __enter__(self) -> Deadline:
        return Deadline(self._default if self._timeout is None else seconds("timeout", self._timeout))

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if isinstance(error, CallbackFailed):
            raise error.args[0] from error.args[0].__cause__
        if isinstance(error, Error):
            error.at(self._tracer.server, self._tracer.secrets.excerpt(self._step))


def _params(meta: Meta | None, **params: Any) -> Message:
    return {**params, "_meta": _object("meta", meta)} if meta else params


def _string(what: str, value: object) -> str:
    if not isinstance(value, str):
        raise InvalidArguments(f"{what} must be a string, not {type(value).__name__}")
    return value


def _object(what: str, value: object) -> Message:
    if value is not None and not isinstance(value, (dict, Mapping)):
        raise InvalidArguments(f"{what} must be a mapping, not {type(value).__name__}")
    return dict(value or {})


def _strings(what: str, value: object) -> Message:
    return {name: _string(f"{what}[{name!r}]", item) for name, item in _object(what, value).items()}
