"""The tools `report` and `draft`, and the task that does their work.

A task is a tool call that goes on after its request has been answered. It works for `seconds`, asks its question if
it has one, and ends. Its states are the same in both forms of the protocol; `task_methods` puts them on the wire.
"""

from __future__ import annotations

import os
import threading
import time
from typing import Callable

from .call import Call, Tool
from .context import INTERNAL_ERROR, RpcError, Signal, mapping
from .demo import schema, text, tool_error
from .revisions import Json

QUESTION: Json = {
    "method": "elicitation/create",
    "params": {"message": "Whom is the report for?", "requestedSchema": schema("name", name={"type": "string"})},
}
_POLL_MS = 50
_ARGUMENTS = schema(
    seconds={"type": "number", "minimum": 0, "maximum": 3600, "default": 0, "description": "how long it works"},
    poll_ms={"type": "integer", "minimum": 0, "default": _POLL_MS, "description": "the poll interval to suggest"},
    ask={"type": "boolean", "default": False, "description": "ask for a name after the work"},
    outcome={"type": "string", "enum": ["result", "tool_error", "error", "lost"], "default": "result"},
)


def is_answer(answer: Json) -> bool:
    """Whether this is a result that the specification allows for QUESTION."""
    if answer.get("action") == "accept":
        return isinstance(mapping(answer.get("content")).get("name"), str)
    return answer.get("action") in ("decline", "cancel")


def _outcome(arguments: Json, answer: Json) -> Json | RpcError:
    if arguments.get("outcome") == "error":
        return RpcError(INTERNAL_ERROR, "The report broke down.")
    if arguments.get("outcome") == "tool_error":
        return tool_error("The report failed.")
    if answer.get("action") == "accept":
        return {"content": [text(f"Report for {answer['content']['name']} ready.")]}
    return {"content": [text("Report ready.")]}


def _run_without_task(call: Call) -> Json:
    call.wait(call.arguments.get("seconds", 0))
    answer = call.ask(QUESTION["method"], QUESTION["params"]) if call.arguments.get("ask") else {}
    outcome = _outcome(call.arguments, answer)
    if isinstance(outcome, RpcError):
        raise outcome
    return outcome


def _tool(name: str, description: str, task_support: str) -> Tool:
    inputs = {**_ARGUMENTS, "additionalProperties": False}
    execution = {"taskSupport": task_support}
    return Tool(name, _run_without_task, description=description, inputSchema=inputs, execution=execution)


REPORT = _tool("report", "Write a report, always as a task.", "required")
DRAFT = _tool("draft", "Write a report, as a task if the client allows one.", "optional")
TASK_TOOLS = (REPORT, DRAFT)


def _now() -> str:
    seconds, milliseconds = divmod(int(time.time() * 1000), 1000)
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{milliseconds:03}Z"


class Task:
    """`owner` is the Authorization header that created it. `on_change` is called after each change of status."""

    def __init__(self, arguments: Json, owner: str | None, on_change: Callable[[Task], None]) -> None:
        self.id = os.urandom(16).hex()
        self.owner = owner
        self.poll_ms = int(arguments.get("poll_ms", _POLL_MS))
        self.created_at = self.updated_at = _now()
        self.status = "working"
        # What the call would have been answered with had it been no task. It is None until the task ends.
        self.outcome: Json | RpcError | None = None
        self.asked, self.ended = Signal(), Signal()
        # Held to change or read the status and the outcome together, and to report changes in their order.
        self.lock = threading.RLock()
        self._arguments, self._on_change = arguments, on_change

    def work(self, closing: Signal) -> None:
        """Run on a thread of its own, which a cancellation or the server's `closing` frees at once."""
        interrupted = threading.Event()
        self.ended.then(interrupted.set)
        closing.then(interrupted.set)
        if interrupted.wait(self._arguments.get("seconds", 0)):
            return
        if not self._arguments.get("ask"):
            self.end(_outcome(self._arguments, {}))
        elif self._move("input_required"):
            self.asked.set()

    def answer(self, answer: Json) -> None:
        self.end(_outcome(self._arguments, answer))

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
