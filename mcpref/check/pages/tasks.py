"""basic/utilities/tasks, which 2025-11-25 alone has. No task is ever created."""

from __future__ import annotations

from ...wire.jsonrpc import INVALID_PARAMS
from ..outcomes import does_not_apply, expect, expect_none, some
from ..rules import LEGACY, MINOR, MUST, PROBE, check
from ..sample import NO_SUCH
from ..server_under_test import ServerUnderTest
from .common import expect_error

PAGE = "basic/utilities/tasks"
ERRORS = f"{PAGE}#protocol-errors"


@check("tasks.unknown", MUST, MINOR, since=LEGACY, until=LEGACY, spec=ERRORS, phase=PROBE)
def refuses_an_unknown_task(server: ServerUnderTest) -> None:
    """Asking about a task that does not exist gets error -32602.

    Fix: Implement the methods of tasks, and answer with error -32602 to an id that you do not know.
    """
    server.needs("tasks", "requests")
    methods = ["tasks/get", "tasks/result"] + ["tasks/cancel"] * server.declares("tasks", "cancel")
    exchanges = [server.request(method, {"taskId": server.made_up("-task")}) for method in methods]
    wrong = [(f"{each.method} gave {each.summary}", each) for each in exchanges if each.code != INVALID_PARAMS]
    expect_none(wrong, expected="error -32602")


@check("tasks.list", MUST, MINOR, since=LEGACY, until=LEGACY, spec=ERRORS)
def lists_tasks(server: ServerUnderTest) -> None:
    """A server that declares `tasks.list` answers it, and refuses an invalid cursor with error -32602.

    Fix: Implement `tasks/list` and check its cursor, or take `list` out of the `tasks` capability.
    """
    server.needs("tasks", "list")
    exchange = server.request("tasks/list")
    expect(exchange.result is not None, expected="a result", actual=exchange)
    expect_error(server, server.request("tasks/list", {"cursor": f"{NO_SUCH}-cursor"}), INVALID_PARAMS)


@check("tasks.ignored", MUST, MINOR, since=LEGACY, until=LEGACY, spec=f"{PAGE}#task-support-and-handling")
def ignores_an_undeclared_task(server: ServerUnderTest) -> None:
    """A server that does not declare tasks for tool calls runs a call that asks for a task as an ordinary one.

    Fix: Ignore the `task` member of the params, and run the tool as usual.
    """
    if server.declares("tasks", "requests", "tools", "call"):
        does_not_apply("the server declares tasks for tool calls")
    worked = [each for each in server.sample.read_only_calls if each.worked]
    first = min(some(worked, "no read-only tool worked"), key=lambda each: each.seconds)
    exchange = server.request(
        "tools/call", {"name": first.params["name"], "arguments": first.params["arguments"], "task": {}}
    )
    expect(exchange.worked and "content" in (exchange.result or ()), expected="an ordinary result", actual=exchange)
