"""What one JSON-RPC message says. Whatever shows a failure is looked for before anything is called a success."""

from __future__ import annotations

from typing import Any

from ..wire.revisions import REVISIONS
from . import sentences
from .sentences import MESSAGES, TOPICS, UNKNOWN, Malformed, Told, Topic, brief, fill, member, quoted

_SUBJECTS = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
_TASK_NEWS = ("notifications/tasks", "notifications/tasks/status")
_EITHER_SIDE = ("ping", "notifications/progress", "notifications/cancelled", "notifications/tasks/status")
_ASKED_BY_SERVER = ("elicitation/create", "sampling/createMessage", "roots/list")
_TOLD_BY_CLIENT = ("notifications/initialized", "notifications/roots/list_changed")


def invalid(message: Any) -> Told:
    lack = "has no method, result or error" if isinstance(message, dict) else "is not a JSON object"
    return Told("not JSON-RPC", f"This {lack}, so it is not a message.", MESSAGES, failed=True)


def request(message: dict[str, Any], sender: str) -> Told:
    """A request or a notification. `sender` is "client" or "server"."""
    method, params = message["method"], message.get("params")
    topic, subject = TOPICS.get(method, UNKNOWN), member(params, _SUBJECTS.get(method, ""))
    title = f"{method} {brief(subject)}" if method in _SUBJECTS and subject is not None else method
    if topic is UNKNOWN:
        return Told(title, topic.says, topic)
    is_notification = method.startswith("notifications/")
    is_servers = method not in _TOLD_BY_CLIENT if is_notification else method in _ASKED_BY_SERVER
    if is_servers != (sender == "server") and method not in _EITHER_SIDE and not method.startswith("tasks/"):
        return Told(title, f"The {sender} sends a method that only the other side may send.", topic, failed=True)
    if is_notification == ("id" in message):
        mistake = "a notification, but has an id" if is_notification else "a request, but has no id to be answered by"
        return Told(title, f"This should be {mistake}.", MESSAGES, failed=True)
    try:
        if method in _TASK_NEWS:
            return _task(title, params, topic)
        sentence = fill(topic.says, params)
    except Malformed as lack:
        return Told(title, f"The params are malformed: {lack}.", topic, failed=True)
    if not isinstance(params, dict):
        return Told(title, sentence, topic)
    if params.get("cursor") is not None:
        return Told(title, sentences.NEXT_PAGE.says, sentences.NEXT_PAGE)
    if method in _SUBJECTS and (params.get("inputResponses") is not None or params.get("requestState") is not None):
        return Told(title, sentences.INPUT_REQUIRED.says, sentences.INPUT_REQUIRED)
    if isinstance(params.get("task"), dict):
        return Told(title, f"{sentence} {sentences.NEW_TASK.says}", sentences.NEW_TASK)
    return Told(title, sentence, topic)


def reply(message: dict[str, Any], method: str | None, sender: str) -> Told:
    """A result or an error. `method` is that of its request, if one was waiting."""
    topic = TOPICS.get(method or "", UNKNOWN)
    if message.get("error") is not None:
        return _error(message, topic, sender)
    try:
        return _result(message.get("result"), method, topic)
    except Malformed as lack:
        return Told("result: malformed", f"The result is malformed: {lack}.", topic, failed=True)


def _error(message: dict[str, Any], topic: Topic, sender: str) -> Told:
    error = message["error"]
    code = member(error, "code")
    sentence = f"The {sender} reports an error{quoted(member(error, 'message') or error)}"
    if type(code) is not int:
        sentence += " It lacks the whole number that an error must have as its `code`."
    elif code in sentences.ERRORS:
        sentence += f" This code means that {sentences.ERRORS[code]}."
    elif code == -32002 and topic.page.startswith("server/resources"):  # Elsewhere, servers use it as they please.
        sentence += " This code means that there is no such resource."
    if message.get("result") is not None:
        sentence += " It sends a result too, although a reply may have only one of the two."
    return Told("error" if code is None else f"error {brief(code)}", sentence, topic, failed=True)


def _result(result: Any, method: str | None, topic: Topic) -> Told:
    if not isinstance(result, dict):
        raise Malformed("it is not an object")
    kind = result.get("resultType")
    if kind == "input_required":
        return Told("result: input_required", sentences.INPUT_REQUIRED.reply, sentences.INPUT_REQUIRED)
    if kind == "task" or (method != "tasks/get" and member(result, "task", "taskId") is not None):
        told = _task("result", result if kind == "task" else result["task"], sentences.NEW_TASK)
        return told._replace(sentence=f"{sentences.NEW_TASK.reply} {told.sentence}")
    if kind not in (None, "complete"):
        raise Malformed(f"no revision has the `resultType` {brief(kind)}")
    if result.get("isError"):
        sentence = sentences.TOOL_ERROR.reply + quoted(_first_text(result))
        return Told("result: isError", sentence, sentences.TOOL_ERROR, failed=True)
    if result.get("is_error"):
        raise Malformed("it marks a failure with `is_error`, but clients look for `isError`")
    if method is None:
        return Told("result", "", topic)
    if method == "tasks/get" or (method == "tasks/cancel" and "status" in result):
        return _task("result", result, topic)
    if method == "elicitation/create" and (action := fill("{action}", result)) != "accept":
        if action not in sentences.ACTIONS:
            raise Malformed("`action` is not accept, decline or cancel")
        return Told(f"result: {action}", sentences.ACTIONS[action], topic)
    if method == "tasks/result":
        if result.keys() <= {"_meta"}:
            raise Malformed("it is empty, so it does not show what came of the task")
        if "content" in result:
            return Told("result", f"{topic.reply} {fill(TOPICS['tools/call'].reply, result)}", topic)
    sentence = fill(topic.reply, result)
    if method == "initialize" and result["protocolVersion"] not in REVISIONS:
        sentence = (
            f"The server answers with {brief(result['protocolVersion'])}, which is no revision that mcpref knows."
        )
        return Told("result", sentence, topic, failed=True)
    if result.get("structuredContent") is not None:
        sentence += " The structured content is for programs."
    if result.get("nextCursor") is not None:
        sentence += " The cursor means that more may follow."
    return Told("result", sentence, topic)


def _task(title: str, task: Any, topic: Topic) -> Told:
    """The state of a task. In the extension it also holds the task's result or error."""
    name, status = fill("The task {taskId}", task), fill("{status}", task)
    if status not in sentences.TASK_STATUSES:
        raise Malformed(f"no task can have the `status` {status}")
    reason = member(task, "error", "message") or task.get("statusMessage")
    sentence = f"{name} {sentences.TASK_STATUSES[status]}{quoted(reason)}"
    failed = status == "failed"
    if status == "completed" and "result" in task:
        inner = reply({"result": task["result"]}, "tools/call", "server")
        sentence, failed = f"{sentence} {inner.sentence}", inner.failed
    elif status == "input_required" and isinstance(task.get("inputRequests"), dict):
        sentence += fill(" Its questions, for tasks/update to answer: {inputRequests:keys}.", task)
    return Told(f"{title}: task {status}", sentence, topic, failed)


def _first_text(result: dict[str, Any]) -> Any:
    content = result.get("content")
    return member(content[0], "text") if content and isinstance(content, list) else content
