"""basic/utilities/tasks, which 2025-11-25 alone has. No task is ever created."""

from __future__ import annotations

from ...wire.jsonrpc import INVALID_PARAMS
from ..probe import Probe
from ..rules import LEGACY, MUST, check, expect, expect_none, skip, some
from ..tour import NO_SUCH
from .common import expect_error

PAGE = "basic/utilities/tasks"
ERRORS = f"{PAGE}#protocol-errors"


@check("tasks.unknown", MUST, since=LEGACY, until=LEGACY, spec=ERRORS)
def refuses_an_unknown_task(server: Probe) -> None:
    """Asking about a task that does not exist gets error -32602."""
    server.needs("tasks", "requests")
    methods = ["tasks/get", "tasks/result"] + ["tasks/cancel"] * server.declares("tasks", "cancel")
    turns = [server.ask(method, {"taskId": f"{NO_SUCH}-task"}) for method in methods]
    wrong = [(f"{turn.method} gave {turn.summary}", turn) for turn in turns if turn.code != INVALID_PARAMS]
    expect_none(wrong, expected="error -32602")


@check("tasks.list", MUST, since=LEGACY, until=LEGACY, spec=ERRORS)
def lists_tasks(server: Probe) -> None:
    """A server that declares `tasks.list` answers it, and refuses an invalid cursor with error -32602."""
    server.needs("tasks", "list")
    turn = server.ask("tasks/list")
    expect(turn.result is not None, expected="a result", actual=turn)
    expect_error(server, server.ask("tasks/list", {"cursor": f"{NO_SUCH}-cursor"}), INVALID_PARAMS)


@check("tasks.ignored", MUST, since=LEGACY, until=LEGACY, spec=f"{PAGE}#task-support-and-handling")
def ignores_an_undeclared_task(server: Probe) -> None:
    """A server that does not declare tasks for tool calls runs a call that asks for a task as an ordinary one."""
    if server.declares("tasks", "requests", "tools", "call"):
        skip("the server declares tasks for tool calls")
    worked = [turn for turn in server.tour.calls if turn.result and not turn.result.get("isError")]
    first = min(some(worked, "no read-only tool worked"), key=lambda turn: turn.seconds)
    turn = server.ask("tools/call", {"name": first.params["name"], "arguments": first.params["arguments"], "task": {}})
    expect(turn.result is not None and "content" in turn.result, expected="an ordinary result", actual=turn)
