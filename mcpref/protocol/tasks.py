"""Tasks: a server answers `tools/call` with a handle at once, and the client asks for the result later.

| | 2025-11-25 | The extension, from 2026-07-28 |
| A task is asked for | by `task` in the params | by declaring the extension; the server then decides |
| The client knows that it must | from the tool's `execution.taskSupport` | from the error -32021 |
| The handle is | the result's `task` | a result whose `resultType` is "task" |
| The outcome comes | from `tasks/result` | in the answer to `tasks/get` |
| Questions come | as requests, while `tasks/result` is open | in the answer to `tasks/get`, for `tasks/update` |

In both forms `tasks/get` gives the status and `tasks/cancel` stops the work. This file has the messages, and
`client/tasks.py` decides when to send them.
"""

from __future__ import annotations

import copy
from typing import Any

from ..errors import Error, ProtocolError, RemoteError
from ..system.deadline import Deadline
from ..wire import jsonrpc
from ..wire.jsonrpc import Message, member
from ..wire.listings import Tool
from ..wire.revisions import CLIENT_CAPABILITIES, LEGACY, TASKS_EXTENSION
from .connection import Call
from .dialect import Dialect
from .operation import Operation

_FINAL = ("completed", "failed", "cancelled")
_STATUSES = ("working", "input_required", *_FINAL)

# Seconds between polls. The server may suggest an interval, but cannot make us spin.
_USUAL_INTERVAL, _SHORTEST_INTERVAL = 1.0, 0.1


class TaskState:
    """What is known of one task. It outlives connections. `meta` is the caller's, and goes with each request."""

    def __init__(self, task_id: str, meta: Message) -> None:
        self.id, self.meta = task_id, meta
        self.raw: Message = {}  # The server's latest description of it.
        self.next_poll = Deadline(0)
        self.result_request: Call | None = None  # A `tasks/result` that is open.
        # A question is listed in every poll until its answer has taken effect, and must be put to the user only once.
        self.answers: Message = {}
        self.delivered: set[str] = set()

    @property
    def params(self) -> Message:
        return jsonrpc.with_meta({"taskId": self.id}, self.meta)

    @property
    def status(self) -> str:
        return member(self.raw, "status", str) or ""

    @property
    def has_ended(self) -> bool:
        return self.status in _FINAL

    @property
    def has_outcome(self) -> bool:
        """Whether `tasks/result` has been answered, or has failed."""
        return self.result_request is not None and self.result_request.outcome is not None

    def schedule_poll(self, at_least: float = 0) -> None:
        milliseconds: Any = self.raw.get("pollIntervalMs", self.raw.get("pollInterval"))
        interval = _USUAL_INTERVAL
        if type(milliseconds) in (int, float):
            interval = min(max(milliseconds, 0), 1e12) / 1000  # An integer in JSON can be too large for a float.
        self.next_poll = Deadline(max(interval, _SHORTEST_INTERVAL, at_least))

    def copy(self) -> TaskState:
        duplicate = copy.copy(self)
        duplicate.answers, duplicate.delivered = dict(self.answers), set(self.delivered)
        if self.status != "working":
            duplicate.next_poll = Deadline(0)  # There is a question or an outcome to fetch.
        return duplicate

    def close_result_request(self) -> None:
        call, self.result_request = self.result_request, None
        if call is not None and call.outcome is None:
            call.cancel("the caller stopped waiting")


def tasks_of(dialect: Dialect) -> TaskMessages:
    return _LegacyTasks(dialect) if dialect.version in LEGACY else _TasksExtension(dialect)


def support(tool: Tool | None) -> str:
    """What a tool of 2025-11-25 says about running as a task: "required", "optional" or "forbidden"."""
    return member(tool and tool.raw.get("execution"), "taskSupport", str) or "forbidden"


class TaskMessages:
    """The messages about tasks on one connection, in the form that its era has."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect, self._secrets = dialect, dialect.context.tracer.secrets

    def obstacle(self, tool: Tool | None) -> str | None:
        """Why, by what the server has declared, this tool cannot run as a task."""
        raise NotImplementedError

    def ask(self, params: Message, tool: Tool | None) -> Message | None:
        """The params of a `tools/call` that asks for a task. None if the specification forbids asking."""
        raise NotImplementedError

    def handle_in(self, result: Message) -> Message | None:
        """The task in the result of such a call. None if that is the tool's own result."""
        raise NotImplementedError

    def advance(self, operation: Operation, task: TaskState) -> Message | Error | None:
        """Do what the task's status calls for. Returns the tool's result or error, or None if it is not known yet."""
        raise NotImplementedError

    def watch(self, operation: Operation, task: TaskState) -> None:
        """Have what the server sends about the task, of its own accord, count as part of this operation."""

    def get(self, operation: Operation, task: TaskState) -> None:
        raw = self._request(operation, "tasks/get", task.params)
        if raw.get("status") not in _STATUSES:
            raise ProtocolError(f"tasks/get gives no status that a task can have: {self._secrets.excerpt(repr(raw))}")
        task.raw = raw
        task.schedule_poll()

    def cancel(self, operation: Operation, task: TaskState) -> None:
        self._request(operation, "tasks/cancel", task.params)

    def _request(self, operation: Operation, method: str, params: Message) -> Message:
        return self._dialect.request(operation, method, params)

    def _ended_without_result(self, task: TaskState) -> RemoteError:
        what = "was cancelled" if task.status == "cancelled" else "has failed"
        message = member(task.raw, "statusMessage", str) or ""
        reason = f": {self._secrets.excerpt(message, 1000)}" if message else ""
        return RemoteError(f"the task {what}{reason}", message=message)


class _LegacyTasks(TaskMessages):
    def obstacle(self, tool: Tool | None) -> str | None:
        tools = member(member(self._dialect.capabilities.get("tasks"), "requests", dict), "tools", dict)
        if member(tools, "call", dict) is None:
            return "the server does not offer tasks"
        return None if support(tool) in ("required", "optional") else "the server does not offer this tool as a task"

    def ask(self, params: Message, tool: Tool | None) -> Message | None:
        return None if self.obstacle(tool) else {**params, "task": {}}

    def handle_in(self, result: Message) -> Message | None:
        return member(result, "task", dict)

    def watch(self, operation: Operation, task: TaskState) -> None:
        self._dialect.connection.watch_task(task.id, operation)

    def advance(self, operation: Operation, task: TaskState) -> Message | Error | None:
        connection = self._dialect.connection
        if task.status == "cancelled":
            return self._ended_without_result(task)
        if (call := task.result_request) and call.outcome is None and connection.pending(call.id) is not call:
            task.close_result_request()  # It was sent on an earlier connection.
        if task.result_request is None and task.status != "working":
            # The server answers this only at the task's end. Until then it is the channel for the task's questions.
            task.result_request = connection.start(operation, "tasks/result", task.params)
        if task.result_request is None or not (task.has_ended or task.has_outcome):
            return None
        try:
            result = task.result_request.result()
        finally:
            task.close_result_request()
        # A task that fails outside its tool has no result, and some servers then send an empty one.
        if result.keys() <= {"_meta"} and not task.has_ended:
            self.get(operation, task)
        if task.status in ("failed", "cancelled") and not result.get("isError"):
            return self._ended_without_result(task)
        return result

    def cancel(self, operation: Operation, task: TaskState) -> None:
        try:
            super().cancel(operation, task)
        except RemoteError as error:
            if error.code != jsonrpc.INVALID_PARAMS:
                raise
            # In this form it is an error to cancel a task that has ended, and the same one as for an unknown task.
            self.get(operation, task)
            if not task.has_ended:
                raise


class _TasksExtension(TaskMessages):
    def obstacle(self, tool: Tool | None) -> str | None:
        is_offered = TASKS_EXTENSION in (member(self._dialect.capabilities, "extensions", dict) or {})
        return None if is_offered else "the server does not offer tasks"

    def ask(self, params: Message, tool: Tool | None) -> Message:
        meta = member(params, "_meta", dict) or {}
        ours = self._dialect.context.handlers.capabilities(self._dialect.version)
        capabilities = member(meta, CLIENT_CAPABILITIES, dict) or ours
        extensions = {TASKS_EXTENSION: {}, **(member(capabilities, "extensions", dict) or {})}
        return {**params, "_meta": {**meta, CLIENT_CAPABILITIES: {**capabilities, "extensions": extensions}}}

    def handle_in(self, result: Message) -> Message | None:
        kind = result.get("resultType")
        if kind not in (None, "complete", "task"):
            raise ProtocolError(f"unknown resultType {self._secrets.excerpt(repr(kind))}")
        return result if kind == "task" else None

    def advance(self, operation: Operation, task: TaskState) -> Message | Error | None:
        if task.status == "input_required":
            self._answer(operation, task)
        if not task.has_ended:
            return None
        if task.status == "completed":
            result = member(task.raw, "result", dict)
            return ProtocolError("the task has completed, but has no result") if result is None else result
        if task.status == "failed" and isinstance(task.raw.get("error"), dict):
            return jsonrpc.outcome(task.raw, self._secrets)  # Its `error` is that of a response.
        return self._ended_without_result(task)

    def _answer(self, operation: Operation, task: TaskState) -> None:
        questions = member(task.raw, "inputRequests", dict) or {}
        handlers, version = self._dialect.context.handlers, self._dialect.version
        for key, question in questions.items():
            if key not in task.delivered and key not in task.answers:
                task.answers[key] = handlers.answer(operation, question, version, self._secrets)
        if task.answers:
            self._request(operation, "tasks/update", {**task.params, "inputResponses": task.answers})
            task.delivered.update(task.answers)
            task.answers = {}

    def _request(self, operation: Operation, method: str, params: Message) -> Message:
        # There is no session to remember the declaration, so every request about a task repeats it.
        return super()._request(operation, method, self.ask(params, None))
