"""The public methods. Each is one Operation: it has one deadline, and its errors name the server and the step."""

from __future__ import annotations

import copy
import time
from collections.abc import Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, TypeVar

from ..errors import InvalidArguments, RemoteError, ToolError
from ..masking import mask_url
from ..protocol.callbacks import OnProgress
from ..protocol.dialect import Dialect
from ..protocol.inbox import Cancellation
from ..protocol.operation import Operation
from ..protocol.tasks import TaskState
from ..transports.target import Target
from ..wire import content, jsonrpc
from ..wire.content import Completion, PromptResult, ResourceResult, ToolResult
from ..wire.jsonrpc import Message
from ..wire.listings import Prompt, Resource, ResourceTemplate, Tool
from ..wire.revisions import LOG_LEVELS
from . import paging
from . import params as build
from .base import BaseClient, total_deadline
from .params import Headers, Meta
from .tasks import Task
from .tool_call import ToolCall

if TYPE_CHECKING:
    from .keywords import ClientOptions, Unpack

T = TypeVar("T")


class Client(BaseClient):
    """One MCP server, safe to share between threads. A list is a command, never a shell line; a string is a URL.

    Making a Client does no I/O. Call `connect`, or use it in a `with` block. Times are seconds.
    """

    def list_tools(self, *, timeout: float | None = None) -> list[Tool]:
        """Every tool, from every page."""
        with self._operation("tools/list", timeout, repeatable=True) as operation:
            return self._tools.list_all(operation, cached=True)

    def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        timeout: float | None = None,
        total_timeout: float | None = None,
        on_progress: OnProgress = None,
        meta: Meta | None = None,
        headers: Headers | None = None,
        validate: str | None = None,
        raise_on_error: bool = True,
    ) -> ToolResult:
        """Call a tool. A result that is marked as an error raises ToolError, unless `raise_on_error` is False."""
        total = total_deadline(total_timeout)
        with self._operation(f"tools/call {name}", timeout, total, on_progress, meta, headers) as operation:
            call = ToolCall(self._tools, operation, build.call_tool(name, arguments, meta), validate)
            return self._accepted(call.start().result(), raise_on_error)

    def submit(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        timeout: float | None = None,
        total_timeout: float | None = None,
        on_progress: OnProgress = None,
        meta: Meta | None = None,
        headers: Headers | None = None,
        validate: str | None = None,
        raise_on_error: bool = True,
    ) -> Future[ToolResult]:
        """`call_tool` in the background. The future's `cancel` works while the call runs, and tells the server."""
        step, total = f"tools/call {name}", total_deadline(total_timeout)

        def run(cancellation: Cancellation) -> ToolResult:
            operation = self._operation(step, timeout, total, on_progress, meta, headers, cancellation=cancellation)
            with operation:
                call = ToolCall(self._tools, operation, params, validate)
                return self._accepted(call.start().result(), raise_on_error)

        with self._operation(step, timeout, headers=headers) as checking:
            self._supervisor.check_usable()
            # These are copies, because the caller may go on to change what it has given.
            params, headers = copy.deepcopy(build.call_tool(name, arguments, meta)), checking.headers
            meta = params.get("_meta")
            return self._submitter.submit(run)

    def start_task(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        timeout: float | None = None,
        total_timeout: float | None = None,
        meta: Meta | None = None,
        headers: Headers | None = None,
        validate: str | None = None,
    ) -> Task:
        """Start a tool as a task, and return without waiting for its end. The Task keeps `meta` and `headers`."""
        total = total_deadline(total_timeout)
        with self._operation(f"tools/call {name}", timeout, total, None, meta, headers) as operation:
            call = ToolCall(self._tools, operation, build.call_tool(name, arguments, meta), validate, detach=True)
            call.start()
            return self._task(call.task, call, meta, operation.headers)

    def task(self, id: str, *, meta: Meta | None = None, headers: Headers | None = None) -> Task:
        """The task with this id, which another connection may have started. This does no I/O."""
        with self._operation("task", None, headers=headers) as checking:
            state = TaskState(build.string("id", id), build.mapping("meta", meta))
            return self._task(state, None, meta, checking.headers)

    def list_resources(self, *, timeout: float | None = None) -> list[Resource]:
        """Every resource, from every page."""
        return self._list(paging.RESOURCES, timeout)

    def list_resource_templates(self, *, timeout: float | None = None) -> list[ResourceTemplate]:
        """Every resource template, from every page."""
        return self._list(paging.RESOURCE_TEMPLATES, timeout)

    def read_resource(
        self,
        uri: str,
        *,
        timeout: float | None = None,
        total_timeout: float | None = None,
        on_progress: OnProgress = None,
        meta: Meta | None = None,
        headers: Headers | None = None,
    ) -> ResourceResult:
        """The contents of a resource."""
        step, total = f"resources/read {mask_url(str(uri))}", total_deadline(total_timeout)
        with self._operation(step, timeout, total, on_progress, meta, headers, repeatable=True) as operation:
            return self._cache.read_resource(operation, build.read_resource(uri, meta))

    def list_prompts(self, *, timeout: float | None = None) -> list[Prompt]:
        """Every prompt, from every page."""
        return self._list(paging.PROMPTS, timeout)

    def get_prompt(
        self,
        name: str,
        arguments: Mapping[str, str] | None = None,
        *,
        timeout: float | None = None,
        total_timeout: float | None = None,
        on_progress: OnProgress = None,
        meta: Meta | None = None,
        headers: Headers | None = None,
    ) -> PromptResult:
        """A prompt with its arguments, which are strings, filled in."""
        step, total = f"prompts/get {name}", total_deadline(total_timeout)
        with self._operation(step, timeout, total, on_progress, meta, headers, repeatable=True) as operation:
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

    def subscribe(
        self,
        uri: str,
        *,
        timeout: float | None = None,
        total_timeout: float | None = None,
        meta: Meta | None = None,
        headers: Headers | None = None,
    ) -> None:
        """Get an `mcp.resource_updated` event whenever the resource changes, across reconnects."""
        step, total = f"subscribe {mask_url(str(uri))}", total_deadline(total_timeout)
        with self._operation(step, timeout, total, None, meta, headers, repeatable=True) as operation:
            uri, its_meta = build.string("uri", uri), build.mapping("meta", meta)
            self._resender.run(operation, lambda dialect: dialect.subscribe(operation, uri, its_meta))
            self._supervisor.subscriptions.add(uri, its_meta, operation)

    def unsubscribe(
        self,
        uri: str,
        *,
        timeout: float | None = None,
        total_timeout: float | None = None,
        meta: Meta | None = None,
        headers: Headers | None = None,
    ) -> None:
        """End a subscription. Without one, this does nothing."""
        step, total = f"unsubscribe {mask_url(str(uri))}", total_deadline(total_timeout)
        with self._operation(step, timeout, total, None, meta, headers, repeatable=True) as operation:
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
        total_timeout: float | None = None,
        on_progress: OnProgress = None,
        meta: Meta | None = None,
        headers: Headers | None = None,
    ) -> dict[str, Any]:
        """Send any request, and return its result as it came. It is never sent twice if it may have run."""
        total = total_deadline(total_timeout)
        with self._operation(str(method), timeout, total, on_progress, meta, headers) as operation:
            method, params = build.string("method", method), build.any_request(params, meta)
            operation.takes_any_result = True
            if method == "tools/call" and params:
                return self._tools.call_raw(operation, params)
            return self._resender.request(operation, method, params)

    def list_exactly(self, kind: paging.ListKind[Any]) -> list[Message]:
        """Not public. A list's items as they came, for a snapshot. It raises where the other lists leave one out."""
        with self._operation(kind.method, None, repeatable=True) as operation:
            return [item.raw for item in self._pager.list_all(operation, kind, exact=True)]

    def list_afresh(self, kind: paging.ListKind[T], timeout: float | None) -> list[T]:
        """Not public. An extension's list, which never comes from the cache."""
        with self._operation(kind.method, timeout, repeatable=True) as operation:
            return self._pager.list_all(operation, kind)

    def read_afresh(self, method: str, uri: str, timeout: float | None) -> Message:
        """Not public. An extension's harmless request for a URI, which never comes from the cache."""
        with self._operation(f"{method} {mask_url(str(uri))}", timeout, repeatable=True) as operation:
            return self._resender.request(operation, method, {"uri": build.string("uri", uri)})

    def _list(self, kind: paging.ListKind[T], timeout: float | None) -> list[T]:
        with self._operation(kind.method, timeout, repeatable=True) as operation:
            return self._pager.list_all(operation, kind, cached=True)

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

    def _task(self, state: TaskState | None, call: ToolCall | None, meta: Meta | None, headers: Headers) -> Task:
        def begin(step: str, timeout: float | None, total_timeout: float | None) -> Operation:
            return self._operation(step, timeout, total_deadline(total_timeout), None, meta, headers, repeatable=True)

        def read(operation: Operation, raw: Message, raise_on_error: bool) -> ToolResult:
            # Only the call that started the task knows the tool, and so its outputSchema.
            result = call.read(operation, raw) if call else content.tool_result(raw, self._tracer.forgive)
            return self._accepted(result, raise_on_error)

        return Task(self._tools.follower, begin, read, state, call.answer if call and not state else None)

    def _accepted(self, result: ToolResult, raise_on_error: bool) -> ToolResult:
        if result.is_error and raise_on_error:
            reason = self._tracer.secrets.excerpt(result.text, 2000)
            raise ToolError(reason or "the tool failed, with no text to say why", result=result)
        return result


def connect(target: Target, **options: Unpack[ClientOptions]) -> Client:
    """`Client(target, **options).connect()`."""
    return Client(target, **options).connect()
