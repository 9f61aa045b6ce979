"""Tasks on the wire, in their two forms. Earlier revisions have no tasks.

|                       | 2025-11-25                       | The extension for 2026-07-28           |
|-----------------------|----------------------------------|----------------------------------------|
| A client allows one   | with the `task` param            | by declaring the extension each time   |
| The outcome comes in  | `tasks/result`, which blocks     | `tasks/get`                            |
| A question comes as   | a request, during `tasks/result` | `inputRequests`, for `tasks/update`    |
| A tool's own error is | `failed`                         | `completed`                            |
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Callable

from . import advice
from .admission import admit_name
from .call import ServedCall, Tool, lacks
from .context import INVALID_PARAMS, METHOD_NOT_FOUND, MISSING_CAPABILITY, Context, RpcError, Silence, key, mapping
from .demo import tool_error
from .revisions import META, Json
from .task import Job, Task, TaskTool, is_answer

_LEGACY_REVISION = "2025-11-25"
_EXTENSION = META + "tasks"
_RELATED_TASK = META + "related-task"
_BAD_ANSWER = "is not a result of its request; its action must be decline, cancel, or accept with the form in content"


def _has_tasks(ctx: Context) -> bool:
    return ctx.server.serves_tasks and ctx.revision >= _LEGACY_REVISION


def capabilities(ctx: Context) -> Json:
    """What the server adds to its capabilities."""
    if not _has_tasks(ctx):
        return {}
    if ctx.modern:
        return {"extensions": {_EXTENSION: {}}}
    # There is no `list`, because the specification advises against it where clients need not identify themselves.
    return {"tasks": {"cancel": {}, "requests": {"tools": {"call": {}}}}}


def methods(ctx: Context) -> dict[str, Callable[[Context], Json]]:
    """What the server adds to its methods."""
    if not _has_tasks(ctx):
        return {}
    if ctx.modern:
        return {"tasks/get": _get_modern, "tasks/update": _update, "tasks/cancel": _cancel_modern}
    return {"tasks/get": _get_legacy, "tasks/result": _result, "tasks/cancel": _cancel_legacy}


def listing(ctx: Context, entry: Json) -> Json:
    """A tool's entry in `tools/list`. Only 2025-11-25 has the field `execution`."""
    if ctx.server.serves_tasks and ctx.revision != _LEGACY_REVISION:
        return {field: value for field, value in entry.items() if field != "execution"}
    return entry


def as_task(ctx: Context, tool: Tool) -> TaskTool | None:
    """The tool, if this call of it becomes a task. A call that does not suit its tool is refused."""
    if not _has_tasks(ctx):
        return None
    task_tool = tool if isinstance(tool, TaskTool) else None
    needs_task = task_tool is not None and task_tool.needs_task
    if ctx.modern:
        if needs_task:
            require_extension(ctx)
        return task_tool if _declares_extension(ctx) else None
    if "task" not in ctx.params:
        if needs_task:
            raise RpcError(
                METHOD_NOT_FOUND, f'The tool {tool.name} must be called as a task; add "task": {{}} to params'
            )
        return None
    if task_tool is None:
        raise RpcError(METHOD_NOT_FOUND, f"The tool {tool.name} cannot be called as a task; leave out params.task")
    wanted = ctx.params["task"]
    if not isinstance(wanted, dict) or type(wanted.get("ttl", 0)) is not int:
        raise RpcError(INVALID_PARAMS, "Invalid params: task must be an object, and its ttl an integer")
    return task_tool


def create(ctx: Context, tool: TaskTool, arguments: Json, problem: str | None) -> Json:
    """Answer a call with a new task. `problem` is what is wrong with the arguments, and becomes the tool's error."""
    server = ctx.server
    job = Job(lambda answers: tool_error(problem)) if problem else tool.plan(arguments)
    if ctx.modern:
        for question in job.questions.values():
            if lacking := lacks(ctx, question):
                raise _missing_capability(ctx, lacking)
        if job.asks_first:
            job = _ask_first(ServedCall(ctx, arguments), job)
    task = Task(job, _authorization(ctx), lambda changed: _notify_status(ctx, changed))
    created = {"resultType": "task", **_modern_fields(task)} if ctx.modern else {"task": _legacy_fields(task)}
    if job.is_lost:
        return created
    with server.lock:
        server.state.setdefault("tasks", {})[task.id] = task
    # The task moves on only after the reply, so that no notification names an id that the client has not been sent.
    ctx.finished.then(lambda: server.spawn("task", lambda: task.work(server.closing)))
    return created


def _authorization(ctx: Context) -> str | None:
    return ctx.http.headers.get("authorization") if ctx.http else None


def _find(ctx: Context) -> Task:
    task_id = ctx.params.get("taskId")
    if not isinstance(task_id, str):
        raise RpcError(INVALID_PARAMS, advice.bad_param(ctx, "taskId", str))
    if ctx.modern:
        admit_name(ctx, "taskId")
        require_extension(ctx)
    task: Task | None = ctx.server.state.get("tasks", {}).get(task_id)
    # Someone else's task looks like no task, so that the answer does not confirm a guessed id.
    if task is None or task.owner != _authorization(ctx):
        raise RpcError(
            INVALID_PARAMS, "Task not found; use the taskId that tools/call returned, with the same credentials"
        )
    return task


def _common_fields(task: Task) -> Json:
    fields = {"taskId": task.id, "status": task.status, "createdAt": task.created_at, "lastUpdatedAt": task.updated_at}
    if isinstance(task.outcome, RpcError):
        fields["statusMessage"] = str(task.outcome)
    return fields


# The form of 2025-11-25.


def _legacy_fields(task: Task) -> Json:
    with task.lock:
        fields = {**_common_fields(task), "ttl": None, "pollInterval": task.poll_ms}
        if isinstance(task.outcome, dict) and task.outcome.get("isError"):
            fields.update(status="failed", statusMessage=task.outcome["content"][0]["text"])
        return fields


def _notify_status(creator: Context, task: Task) -> None:
    server, session = creator.server, creator.session
    if not creator.modern and session in server.sessions:
        Context(server, session, session.channel, {}).notify("notifications/tasks/status", _legacy_fields(task))


def _get_legacy(ctx: Context) -> Json:
    return _legacy_fields(_find(ctx))


def _cancel_legacy(ctx: Context) -> Json:
    task = _find(ctx)
    if not task.cancel():
        raise RpcError(INVALID_PARAMS, "The task has already ended, so it cannot be cancelled; send tasks/result")
    return _legacy_fields(task)


def _result(ctx: Context) -> Json:
    """Leave the request open. The task's questions go out on it, and the task's end answers it."""
    task = _find(ctx)

    def reply() -> None:
        if isinstance(task.outcome, RpcError):
            ctx.fail(task.outcome)
        else:
            ctx.reply({**mapping(task.outcome), "_meta": _related(task)})

    def ask() -> None:
        for name, question in task.open_questions().items():
            _ask(ctx, task, name, question)

    task.ended.then(reply)
    task.asked.then(ask)
    raise Silence


def _related(task: Task) -> Json:
    return {_RELATED_TASK: {"taskId": task.id}}


def _ask(ctx: Context, task: Task, name: str, question: Json) -> None:
    if ctx.finished.is_set():  # The client has given up this request, and its next one will carry the question.
        return
    if lacking := lacks(ctx, question):
        task.end(tool_error(str(_missing_capability(ctx, lacking))))
        return
    request_id = f"mock-{next(ctx.session.ids)}"
    ctx.session.asked[key(request_id)] = lambda reply: _take_reply(task, name, question, reply)
    params = {**question["params"], "_meta": _related(task)}
    ctx.send({"jsonrpc": "2.0", "id": request_id, "method": question["method"], "params": params})


def _take_reply(task: Task, name: str, question: Json, reply: Json) -> None:
    """A reply cannot itself be refused, so one that breaks the specification fails the task."""
    answer = mapping(reply.get("result"))
    related_id = mapping(mapping(answer.get("_meta")).get(_RELATED_TASK)).get("taskId")
    if "error" in reply:
        task.end(tool_error(f"The client refused {question['method']}: {mapping(reply['error']).get('message')}"))
    elif related_id != task.id:
        problem = f"The _meta of the answer does not name the task in {_RELATED_TASK}"
        task.end(RpcError(INVALID_PARAMS, f"{problem}; copy that from the question"))
    elif not is_answer(question, answer):
        task.end(RpcError(INVALID_PARAMS, f"The answer {_BAD_ANSWER}"))
    else:
        task.answer(name, answer)


# The form of the extension.


def _declares_extension(ctx: Context) -> bool:
    return isinstance(mapping(ctx.capabilities.get("extensions")).get(_EXTENSION), dict)


def require_extension(ctx: Context) -> None:
    if not _declares_extension(ctx):
        raise _missing_capability(ctx, {"extensions": {_EXTENSION: {}}})


def _missing_capability(ctx: Context, lacking: Json) -> RpcError:
    message = advice.missing_capability(ctx, lacking)
    return RpcError(MISSING_CAPABILITY, message, {"requiredCapabilities": lacking}, status=400)


def _check_answers(questions: Mapping[str, Json], answers: Json) -> None:
    for name, answer in answers.items():
        if not is_answer(questions[name], mapping(answer)):
            raise RpcError(INVALID_PARAMS, f"The input response {name} {_BAD_ANSWER}")


def _ask_first(call: ServedCall, job: Job) -> Job:
    """Return what is left of the job. Until the client's retry brings the answers, this raises `InputRequired`."""
    answers = call.ask_all(dict(job.questions))
    _check_answers(job.questions, answers)
    return job._replace(questions={}, finish=lambda no_answers: job.finish(answers))


def _modern_fields(task: Task) -> Json:
    with task.lock:
        fields = {**_common_fields(task), "ttlMs": None, "pollIntervalMs": task.poll_ms}
        if task.status == "input_required":
            fields["inputRequests"] = task.open_questions()
        elif isinstance(task.outcome, dict):
            fields["result"] = {"resultType": "complete", **task.outcome}
        elif task.outcome and task.status == "failed":
            fields["error"] = task.outcome.error
        return fields


def _get_modern(ctx: Context) -> Json:
    return _modern_fields(_find(ctx))


def _update(ctx: Context) -> Json:
    task, responses = _find(ctx), ctx.params.get("inputResponses")
    if not isinstance(responses, dict):
        raise RpcError(INVALID_PARAMS, advice.bad_param(ctx, "inputResponses", dict))
    # The extension asks servers to ignore a response to anything that is not outstanding.
    questions = task.open_questions()
    answers = {name: answer for name, answer in responses.items() if name in questions}
    _check_answers(questions, answers)
    for name, answer in answers.items():
        task.answer(name, answer)
    return {}


def _cancel_modern(ctx: Context) -> Json:
    _find(ctx).cancel()  # Unlike 2025-11-25, the extension acknowledges this for a task that has ended too.
    return {}
