"""Violations of the tasks extension. Each brings `--fixtures`, which has a read-only tool that runs as a task."""

from __future__ import annotations

from functools import partial

from .. import hooks
from ..context import INTERNAL_ERROR, INVALID_PARAMS, METHOD_NOT_FOUND, Context, RpcError, Silence, mapping
from ..demo import tool_error
from ..methods import open_subscription
from ..revisions import META, MODERN, Json

on_incoming = partial(hooks.on_incoming, revisions=MODERN, fixtures=True)
on_result = partial(hooks.on_result, revisions=MODERN, fixtures=True)
on_error = partial(hooks.on_error, revisions=MODERN, fixtures=True)

METHODS = ("tasks/get", "tasks/update", "tasks/cancel")
EXTENSION = META + "tasks"


def _assume_the_extension(ctx: Context) -> None:
    mapping(ctx.meta.get(META + "clientCapabilities"))["extensions"] = {EXTENSION: {}}


@on_result("tools/call")
def handle_with_ttl(ctx: Context, result: Json) -> None:
    """Spells a handle's ttlMs as 2025-11-25 does."""
    if "ttlMs" in result:
        result["ttl"] = result.pop("ttlMs")


@on_incoming("tasks/get")
def task_stored_late(ctx: Context) -> None:
    """Does not find a task the first time that it is asked for."""
    if ctx.server.once(f"asked for {ctx.params.get('taskId')}"):
        raise RpcError(INVALID_PARAMS, "Task not found")


@on_result("tasks/get")
def completed_without_result(ctx: Context, result: Json) -> None:
    """Leaves the result out of a completed task."""
    result.pop("result", None)


@on_result("tasks/get")
def tool_error_fails_task(ctx: Context, result: Json) -> None:
    """Ends each task in a tool's error, and calls that failed."""
    if result["status"] == "completed":
        result.update(status="failed", result=tool_error("The work failed."))


@on_result("tasks/cancel")
def cancels_ended_task(ctx: Context, result: Json) -> None:
    """Marks a task as cancelled even after it has ended."""
    ctx.server.state["tasks"][ctx.params["taskId"]].status = "cancelled"


@on_result("tasks/update", "tasks/cancel")
def acknowledges_with_task(ctx: Context, result: Json) -> None:
    """Answers tasks/update and tasks/cancel with the task's id and status."""
    task = ctx.server.state["tasks"][ctx.params["taskId"]]
    result.update(taskId=task.id, status=task.status)


@on_result("tools/call")
def sequential_task_ids(ctx: Context, result: Json) -> None:
    """Numbers its tasks."""
    tasks = ctx.server.state.get("tasks", {})
    if task := tasks.get(result.get("taskId")):
        with ctx.server.lock:
            task.id = result["taskId"] = f"task-{len(tasks):08}"
            tasks[task.id] = task


@on_incoming("tools/call", *METHODS)
def assumes_tasks(ctx: Context) -> None:
    """Treats every client as one that has declared the tasks extension."""
    _assume_the_extension(ctx)


@on_incoming("subscriptions/listen")
def tells_anyone_of_tasks(ctx: Context) -> None:
    """Agrees to send notifications of tasks to a client without the extension."""
    _assume_the_extension(ctx)
    open_subscription(ctx, ["toolsListChanged", "taskIds"])
    raise Silence


@on_incoming("tools/call")
def task_required_as_before(ctx: Context) -> None:
    """Runs slow_compute only as a task, and says so with the error of 2025-11-25."""
    if ctx.params.get("name") == "slow_compute" and EXTENSION not in mapping(ctx.capabilities.get("extensions")):
        raise RpcError(METHOD_NOT_FOUND, "This tool must be called as a task")


@on_result("server/discover")
def keeps_tasks_capability(ctx: Context, result: Json) -> None:
    """Declares the tasks capability of 2025-11-25 beside the extension."""
    result["capabilities"] = {**result["capabilities"], "tasks": {"requests": {"tools": {"call": {}}}}}


@on_incoming("tasks/result")
def keeps_tasks_result(ctx: Context) -> None:
    """Still has the method tasks/result, though it finds no task."""
    raise RpcError(INVALID_PARAMS, "Task not found")


@on_incoming("tools/call")
def obeys_task_parameter(ctx: Context) -> None:
    """Takes the task parameter of 2025-11-25 as permission to make a task."""
    if "task" in ctx.params:
        _assume_the_extension(ctx)


@on_error(*METHODS)
def unknown_task_is_internal(ctx: Context, error: Json) -> None:
    """Gives error -32603 for a task that it does not know."""
    if error["code"] == INVALID_PARAMS:
        error["code"] = INTERNAL_ERROR


@on_incoming(*METHODS, over=("streamable_http",))
def ignores_task_header(ctx: Context) -> None:
    """Does not compare Mcp-Name with the id of a task."""
    if ctx.http:
        ctx.http.headers["mcp-name"] = str(ctx.params.get("taskId"))
