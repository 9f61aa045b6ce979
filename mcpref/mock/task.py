"""A task, the job that it does, and the tools that can run as one.

A task is a tool call that goes on after its request has been answered. It works for a while, asks its questions if
it has any, and ends. Its states are the same in both forms of the protocol; `task_methods` puts them on the wire.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Mapping
from typing import Any, Callable, NamedTuple

from .call import Call, Tool
from .context import INTERNAL_ERROR, RpcError, Signal, mapping
from .revisions import Json
from .validation import problems

POLL_MS = 50


class Job(NamedTuple):
    """What one call has to do, whether or not it becomes a task."""

    # Makes the outcome from the client's answers, which have the keys of `questions`.
    finish: Callable[[Json], Json | RpcError]
    seconds: float = 0
    # Requests for elicitation by a form, all asked at once after the work.
    questions: Mapping[str, Json] = {}
    # Under the extension, the questions are settled by `input_required` results before there is a task.
    asks_first: bool = False
    poll_ms: int = POLL_MS
    # The server forgets the task as soon as it has created it.
    is_lost: bool = False


class TaskTool(Tool):
    """A tool that may run as a task, or must. `plan` makes its job from the arguments of a call."""

    def __init__(
        self,
        name: str,
        plan: Callable[[Json], Job],
        description: str,
        inputs: Json,
        *,
        needs_task: bool = False,
        **fields: Any,
    ) -> None:
        inputs = {**inputs, "additionalProperties": False}
        execution = {"taskSupport": "required" if needs_task else "optional"}
        super().__init__(name, description=description, inputSchema=inputs, execution=execution, **fields)
        self.plan, self.needs_task = plan, needs_task

    def run(self, call: Call) -> Json:
        """Do the job without a task."""
        job = self.plan(call.arguments)
        call.wait(job.seconds)
        outcome = job.finish({name: call.ask(each["method"], each["params"]) for name, each in job.questions.items()})
        if isinstance(outcome, RpcError):
            raise outcome
        return outcome


def is_answer(question: Json, answer: Json) -> bool:
    """Whether this is a result that the specification allows for the question."""
    if answer.get("action") == "accept":
        return not any(problems(question["params"]["requestedSchema"], mapping(answer.get("content"))))
    return answer.get("action") in ("decline", "cancel")


def _now() -> str:
    seconds, milliseconds = divmod(int(time.time() * 1000), 1000)
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{milliseconds:03}Z"


class Task:
    """`owner` is the Authorization header that created it. `on_change` is called after each change of status."""

    def __init__(self, job: Job, owner: str | None, on_change: Callable[[Task], None]) -> None:
        self.id = os.urandom(16).hex()
        self.owner = owner
        self.poll_ms = job.poll_ms
        self.created_at = self.updated_at = _now()
        self.status = "working"
        # What the call would have been answered with had it been no task. It is None until the task ends.
        self.outcome: Json | RpcError | None = None
        self.asked, self.ended = Signal(), Signal()
        # Held to change or read the status and the outcome together, and to report changes in their order.
        self.lock = threading.RLock()
        self._job, self._on_change = job, on_change
        self._answers: Json = {}

    def open_questions(self) -> dict[str, Json]:
        with self.lock:
            if self.status != "input_required":
                return {}
            return {name: each for name, each in self._job.questions.items() if name not in self._answers}

    def work(self, closing: Signal) -> None:
        """Run on a thread of its own, which a cancellation or the server's `closing` frees at once."""
        interrupted = threading.Event()
        self.ended.then(interrupted.set)
        closing.then(interrupted.set)
        if interrupted.wait(self._job.seconds):
            return
        if not self._job.questions:
            self.end(self._job.finish({}))
        elif self._move("input_required"):
            self.asked.set()

    def answer(self, name: str, answer: Json) -> None:
        """Take the first answer to a question. The last question's answer ends the task."""
        with self.lock:
            self._answers.setdefault(name, answer)
            is_complete = self._answers.keys() == self._job.questions.keys()
        if is_complete:
            self.end(self._job.finish(self._answers))

    def end(self, outcome: Json | RpcError) -> None:
        if self._move("failed" if isinstance(outcome, RpcError) else "completed", outcome):
            self.ended.set()

    def cancel(self) -> bool:
        """Return False if it had already ended."""
        cancelled = self._move("cancelled", RpcError(INTERNAL_ERROR, "The task was cancelled."))
        self.ended.set()
        return cancelled

    def _move(self, status: str, outcome: Json | RpcError | None = None) -> bool:
        with self.lock:
            if self.outcome is not None:  # A task that has ended never changes again.
                return False
            self.status, self.outcome, self.updated_at = status, outcome, _now()
            self._on_change(self)
            return True
