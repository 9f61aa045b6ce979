"""One call of a tool: what is sent, when a task is asked for, and whether the result can be accepted.

    result = ToolCall(tools, operation, params, validate).start().result()

A server can change a tool without our having heard. So the call is corrected and sent once more if the server says that
its headers are wrong, or that it needs a task. Either comes before the tool runs.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from ..errors import Error, NoTasks, ProtocolError, RemoteError
from ..protocol.dialect import Dialect
from ..protocol.operation import Operation
from ..protocol.tasks import TaskMessages, TaskState, tasks_of
from ..wire import content, headers, jsonrpc
from ..wire.content import ToolResult
from ..wire.jsonrpc import Message, member
from ..wire.listings import Tool
from ..wire.revisions import TASKS_EXTENSION
from .tasks import TIME_TO_CANCEL
from .tools import Tools


class ToolCall:
    """With `detach`, the caller wants a task. Otherwise one is used only if the server requires it.

    `admit` is shown the tool as the server now lists it, or None, just before each send. It raises to stop the call.
    """

    def __init__(
        self,
        tools: Tools,
        operation: Operation,
        params: Message,
        validate: str | None,
        *,
        detach: bool = False,
        admit: Callable[[Tool | None], None] | None = None,
    ) -> None:
        self._admit = admit
        self._tools, self._operation, self._params, self._detach = tools, operation, params, detach
        self._directions, self._remembered = tools.directions_for(validate), tools.listing
        self._definition = tools.definition_for(operation, params, self._remembered, validate="in" in self._directions)
        self._needs_task = detach or self._definition.requires_task
        # `start` sets these two.
        self.answer: Message = {}
        self.task: TaskState | None = None  # If there is one, the answer is only its handle.

    def start(self) -> ToolCall:
        """Send the call, and return once the server has answered with a result or a task."""
        tools, operation, has_listed_again = self._tools, self._operation, False
        while True:
            try:
                self.answer = tools.resender.run(operation, self._send)
                return self
            except RemoteError as error:
                # Where no headers are mirrored, this code is a server's own.
                if error.code == jsonrpc.HEADER_MISMATCH and not has_listed_again and tools.mirrors_headers(operation):
                    tools.tracer.note("the server found the headers wrong, so the tools are listed again")
                    self._definition, has_listed_again = tools.fresh_definition(operation, self._params["name"]), True
                elif jsonrpc.demands_extension(error, TASKS_EXTENSION) and not self._needs_task:
                    tools.tracer.note("the server requires a task, so the call is sent again with that extension")
                    self._needs_task = True
                else:
                    raise
                if not operation.may_resend():
                    raise

    def result(self) -> ToolResult:
        """The tool's result. If the wait for a task is given up, so is the task, since the caller has no handle."""
        operation, follower = self._operation, self._tools.follower
        if self.task is None:
            return self.read(operation, self.answer)
        try:
            raw = follower.result(operation, self.task)
        except BaseException as error:
            if not self.task.has_ended and follower.abandon(operation, self.task) and isinstance(error, Error):
                error.cause += "; the server was told to cancel it"
            raise
        return self.read(operation, raw)

    def read(self, operation: Operation, raw: Message) -> ToolResult:
        tools, definition = self._tools, self._definition
        result = content.tool_result(raw, tools.tracer.forgive)
        if "out" in self._directions and (problem := definition.result_error(result, operation.deadline)):
            with suppress(Error):  # Whatever goes wrong now, the caller must hear that the tool ran.
                if newer := tools.newer_definition(operation, self._params["name"], definition, self._remembered):
                    problem = newer.result_error(result, operation.deadline)
            if problem:
                raise problem
        return result

    def _send(self, dialect: Dialect) -> Message:
        operation, definition, params = self._operation, self._definition, self._params
        if self._admit:
            self._admit(self._tools.current_definition(operation, params["name"]).tool)
        operation.repeatable = definition.repeatable
        if definition.mirrors or operation.param_headers:
            operation.param_headers = headers.param_headers(definition.mirrors, params["arguments"])
        if self._needs_task or dialect.declares_tasks:
            messages = tasks_of(dialect)
            if self._detach and (obstacle := messages.obstacle(definition.tool)):
                error = NoTasks(f"{obstacle}; use call_tool")
                error.obstacle = obstacle
                raise error
            if asking := messages.ask(params, definition.tool):
                return self._ask_for_task(dialect, messages, asking)
        return dialect.request(operation, "tools/call", params)

    def _ask_for_task(self, dialect: Dialect, messages: TaskMessages, params: Message) -> Message:
        operation = self._operation
        if operation.wants_progress:  # A legacy task reports it after this request's own stream has ended.
            dialect.connection.transport.listen(operation.deadline)
        operation.takes_any_result = True
        try:
            answer = dialect.request(operation, "tools/call", params)
        except Error:
            raise
        except BaseException:
            self._cancel_task_on_its_way(messages)
            raise
        finally:
            operation.takes_any_result = False
        operation.maybe_sent = True
        self.task = self._task_in(messages, answer)
        if self.task is not None:
            operation.task_id, operation.param_headers = self.task.id, {}
        return answer

    def _cancel_task_on_its_way(self, messages: TaskMessages) -> None:
        """Cancelling the request would not stop a task that the server has just made. That takes the task's id."""
        operation, request = self._operation, self._operation.request
        if request is None:
            return
        operation.wind_down(TIME_TO_CANCEL)
        if self._needs_task:  # Otherwise this is probably an ordinary call, which should be cancelled at once.
            operation.inbox.wait(operation.deadline, until=lambda: request.outcome is not None)
        with suppress(Error):
            if isinstance(request.outcome, dict) and (task := self._task_in(messages, request.outcome)):
                self._tools.follower.abandon(operation, task)

    def _task_in(self, messages: TaskMessages, answer: Message) -> TaskState | None:
        handle = messages.handle_in(answer)
        if handle is None:
            return None
        task_id = member(handle, "taskId", str)
        if not task_id:
            raise ProtocolError("the server answered with a task that has no taskId")
        task = TaskState(task_id, self._params.get("_meta", {}))
        task.raw = handle
        if task.status == "working":  # Otherwise there is something to fetch at once.
            task.schedule_poll()
        return task
