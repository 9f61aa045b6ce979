"""Following a task to its end by polling, and the handle that lets a user do so later.

Once there is a task, the tool is never started again. A poll does no harm, so one that is cut off is simply followed
by the next, on whatever connection there is by then.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Callable, Optional

from ..errors import AuthRequired, Error, RemoteError, SessionExpired, Timeout, TransportError
from ..protocol.dialect import Dialect
from ..protocol.operation import Operation
from ..protocol.tasks import TaskState, tasks_of
from ..wire.content import ToolResult
from ..wire.jsonrpc import INTERNAL_ERROR, Message
from .resend import Resender
from .supervisor import Supervisor

TIME_TO_CANCEL = 1.0  # Seconds that a call which has been given up may still take, to stop its task.
_MAX_SERVER_ERRORS = 3  # Of polls in a row. More are taken for the server's last word.


class TaskFollower:
    def __init__(self, supervisor: Supervisor, resender: Resender) -> None:
        self._supervisor, self._resender = supervisor, resender

    def get(self, operation: Operation, task: TaskState) -> None:
        with _about(operation, task):
            self._resender.run(operation, lambda dialect: tasks_of(dialect).get(operation, task))

    def cancel(self, operation: Operation, task: TaskState) -> None:
        with _about(operation, task):
            self._resender.run(operation, lambda dialect: tasks_of(dialect).cancel(operation, task))

    def result(self, operation: Operation, task: TaskState) -> Message:
        """Poll until the task ends, and return the tool's result. A failure here leaves the task running."""
        operation.task_id, operation.maybe_sent = task.id, True
        failure: Error | None = None  # Why the latest poll got no answer.
        server_errors = 0  # The polls in a row that the server has answered with an error.
        try:
            while True:
                self._await_next_poll(operation, task, failure)
                outcome, failure = self._poll(operation, task)
                server_errors = server_errors + 1 if isinstance(failure, RemoteError) else 0
                if failure is not None and server_errors > _MAX_SERVER_ERRORS:
                    raise failure
                if isinstance(outcome, Error):
                    raise outcome
                if outcome is not None:
                    return outcome
        finally:
            task.close_result_request()

    def abandon(self, operation: Operation, task: TaskState) -> bool:
        """Stop a task that nobody will ask about again, if that can be done quickly. Returns whether it was."""
        operation.cancel_request()
        operation.wind_down(TIME_TO_CANCEL)
        with suppress(Error):
            tasks_of(self._supervisor.dialect(operation)).cancel(operation, task)
            return not task.has_ended  # A legacy server may have shown that it was too late.
        return False

    def _await_next_poll(self, operation: Operation, task: TaskState, failure: Error | None) -> None:
        deadline = operation.deadline
        # After an answer, the pause is the server's own wish. After a failure, its silence goes on.
        limit = deadline if failure else deadline.total
        with nullcontext() if failure else deadline.our_turn():
            self._supervisor.pause(operation, limit.within(task.next_poll.left()), until=lambda: task.has_outcome)
        if deadline.expired:
            last_news = failure.cause if failure else f"its latest status is {task.status or 'unknown'}"
            if not failure and not task.next_poll.expired:
                last_news += f", and the server wants {task.next_poll} between polls"
            raise Timeout(f"the task did not end within {deadline} ({last_news})")

    def _poll(self, operation: Operation, task: TaskState) -> tuple[Message | Error | None, Error | None]:
        """The task's outcome if it has one, and the failure of this poll if the next may do better."""
        used: list[Dialect] = []

        def poll(dialect: Dialect) -> Message | Error | None:
            used.append(dialect)
            messages = tasks_of(dialect)
            messages.watch(operation, task)
            if not task.has_outcome:
                messages.get(operation, task)
            return messages.advance(operation, task)

        try:
            return self._resender.run(operation, poll), None
        except (TransportError, RemoteError) as error:
            connection_lost = any(dialect.connection.lost for dialect in used)
            if isinstance(error, AuthRequired) or not (connection_lost or _may_pass(error, operation.method)):
                raise
            task.schedule_poll(at_least=getattr(error, "retry_after", None) or 0)
            return None, error


def _may_pass(error: TransportError | RemoteError, method: str) -> bool:
    if isinstance(error, RemoteError):
        # The error of `tasks/result` is the tool's own.
        return method != "tasks/result" and (error.code == INTERNAL_ERROR or (error.status or 0) >= 500)
    if isinstance(error, SessionExpired):
        return False  # The connection has been kept, so only this caller is refused.
    return error.status is None or error.status in (408, 429) or error.status >= 500


@contextmanager
def _about(operation: Operation, task: TaskState) -> Iterator[None]:
    """Have an error name the task. Doing so beforehand would keep the request from being resent."""
    try:
        yield
    finally:
        operation.task_id = task.id


# Begins an operation, given its step, its `timeout` and its `total_timeout`.
Begin = Callable[[str, Optional[float], Optional[float]], Operation]
# Reads a tool's result, and raises if that is an error and the flag is set.
Read = Callable[[Operation, Message, bool], ToolResult]


class Task:
    """A tool call that the server runs in the background. `start_task` and `task` return one.

    `id` is None if the server gave the result at once, as it may. `raw` is its latest description of the task.
    """

    def __init__(
        self, follower: TaskFollower, begin: Begin, read: Read, state: TaskState | None, result: Message | None = None
    ) -> None:
        self._follower, self._begin, self._read, self._state, self._result = follower, begin, read, state, result
        self.id: str | None = state.id if state else None
        self.raw: Message = state.raw if state else {}

    def __repr__(self) -> str:
        return f"<Task {self.raw.get('status')!r}>"  # A server may take the id alone as proof of ownership.

    def status(self, *, timeout: float | None = None) -> str:
        """Ask the server: "working", "input_required", "completed", "failed" or "cancelled"."""
        if self._state is None:
            return "completed"
        with self._begin("tasks/get", timeout, None) as operation, self._own_state(self._state) as state:
            self._follower.get(operation, state)
            return state.status

    def result(
        self, *, timeout: float | None = None, total_timeout: float | None = None, raise_on_error: bool = True
    ) -> ToolResult:
        """Wait for the tool's result, and answer its questions meanwhile. After a Timeout the task is still running."""
        with self._begin("wait for a task", timeout, total_timeout) as operation:
            operation.task_id, operation.maybe_sent = self.id, True
            if self._result is None and self._state is not None:
                with self._own_state(self._state) as state:
                    self._result = self._follower.result(operation, state)
            return self._read(operation, self._result or {}, raise_on_error)

    def cancel(self, *, timeout: float | None = None) -> None:
        """Ask the server to stop. It may finish all the same. For a task that has ended, this does nothing."""
        if self._state is not None:
            with self._begin("tasks/cancel", timeout, None) as operation, self._own_state(self._state) as state:
                self._follower.cancel(operation, state)

    @contextmanager
    def _own_state(self, shared: TaskState) -> Iterator[TaskState]:
        """Several threads may use one Task, so each works on a copy."""
        state = shared.copy()
        try:
            yield state
        finally:
            self._state, self.raw = state, state.raw
