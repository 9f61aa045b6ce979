"""The tools `report` and `draft`, whose arguments choose the course that their task takes."""

from __future__ import annotations

from .context import INTERNAL_ERROR, RpcError
from .demo import form, schema, text, tool_error
from .revisions import Json
from .task import POLL_MS, Job, TaskTool

_QUESTION = form("Whom is the report for?", name={"type": "string"})
_ARGUMENTS = schema(
    seconds={"type": "number", "minimum": 0, "maximum": 3600, "default": 0, "description": "how long it works"},
    poll_ms={"type": "integer", "minimum": 0, "default": POLL_MS, "description": "the poll interval to suggest"},
    ask={"type": "boolean", "default": False, "description": "ask for a name after the work"},
    outcome={"type": "string", "enum": ["result", "tool_error", "error", "lost"], "default": "result"},
)


def _report(arguments: Json) -> Job:
    def finish(answers: Json) -> Json | RpcError:
        if arguments.get("outcome") == "error":
            return RpcError(INTERNAL_ERROR, "The report broke down.")
        if arguments.get("outcome") == "tool_error":
            return tool_error("The report failed.")
        if answers and answers["name"].get("action") == "accept":
            return {"content": [text(f"Report for {answers['name']['content']['name']} ready.")]}
        return {"content": [text("Report ready.")]}

    return Job(
        finish,
        seconds=arguments.get("seconds", 0),
        questions={"name": _QUESTION} if arguments.get("ask") else {},
        poll_ms=int(arguments.get("poll_ms", POLL_MS)),
        is_lost=arguments.get("outcome") == "lost",
    )


TASK_TOOLS = (
    TaskTool("report", _report, "Write a report, always as a task.", _ARGUMENTS, needs_task=True),
    TaskTool("draft", _report, "Write a report, as a task if the client allows one.", _ARGUMENTS),
)
