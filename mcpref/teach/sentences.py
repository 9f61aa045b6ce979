"""What each method means, in a sentence, and where the specification says so.

A sentence is a template over the message's params or result. ``{a.b}`` is a member that must be a string, and
``{a:count}`` one that is read as `_READERS` says. A message that lacks what its sentence needs is `Malformed`, so no
sentence claims more than its message shows.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

from ..wire.revisions import REVISIONS

MODERN, LAST_LEGACY = "2026-07-28", "2025-11-25"
_SITE = "https://modelcontextprotocol.io"


class Topic(NamedTuple):
    page: str  # As the last revision that has the topic names it. With a leading "/" it is outside the specification.
    says: str = ""
    reply: str = "Done."
    since: str = "2024-11-05"
    until: str = "9999"
    legacy_page: str = ""  # Where it was before 2026-07-28, if it has moved.


class Told(NamedTuple):
    """What there is to say of one record."""

    title: str
    sentence: str = ""
    topic: Topic | None = None
    failed: bool = False


class Malformed(Exception):
    """A message lacks what a sentence needs. The text says what, as a clause."""


def _legacy(page: str, says: str, reply: str = "Done.", since: str = "2024-11-05") -> Topic:
    return Topic(page, says, reply, since, until=LAST_LEGACY)


def _task(section: str, says: str, reply: str = "Done.") -> Topic:
    """Tasks are a part of 2025-11-25, and an extension since then."""
    page = "/extensions/tasks/overview#how-tasks-work"
    if not section:
        return Topic(page, says, reply, since=MODERN)
    return Topic(page, says, reply, since=LAST_LEGACY, legacy_page=f"basic/utilities/tasks#{section}")


TOPICS = {
    "server/discover": Topic(
        "server/discover",
        "The client asks what the server speaks and offers. Only a modern server knows this method.",
        "The server speaks {supportedVersions:list} and offers {capabilities:keys}. No handshake follows.",
        since=MODERN,
    ),
    "initialize": _legacy(
        "basic/lifecycle#initialization",
        "The client ({clientInfo.name}) asks for a session and proposes revision {protocolVersion}.",
        "The server ({serverInfo.name}) settles on {protocolVersion} and offers {capabilities:keys}.",
    ),
    "notifications/initialized": _legacy(
        "basic/lifecycle#initialization", "The client says that it is ready, which ends the handshake."
    ),
    "ping": _legacy("basic/utilities/ping", "Is the other side still there?", "It is."),
    "tools/list": Topic(
        "server/tools#listing-tools", "The client asks for the tools.", "The server lists {tools:count}."
    ),
    "tools/call": Topic(
        "server/tools#calling-tools", "The client calls the tool {name}.", "The tool returns {content:blocks}."
    ),
    "resources/list": Topic(
        "server/resources#listing-resources",
        "The client asks for the resources.",
        "The server lists {resources:count}.",
    ),
    "resources/templates/list": Topic(
        "server/resources#resource-templates",
        "The client asks for the patterns of URI that it may fill in and read.",
        "The server lists {resourceTemplates:count}.",
    ),
    "resources/read": Topic(
        "server/resources#reading-resources", "The client asks to read {uri}.", "The server returns {contents:parts}."
    ),
    "resources/subscribe": _legacy(
        "server/resources#subscriptions", "The client asks to be told when {uri} changes.", "The session is subscribed."
    ),
    "resources/unsubscribe": _legacy("server/resources#subscriptions", "The client stops following {uri}."),
    "subscriptions/listen": Topic(
        "basic/patterns/subscriptions#opening-a-stream",
        "The client sends a request that stays open, to carry notifications: {notifications:keys}.",
        "The server ends the subscription.",
        since=MODERN,
    ),
    "notifications/subscriptions/acknowledged": Topic(
        "basic/patterns/subscriptions#acknowledgment", "The server agrees to send: {notifications:keys}.", since=MODERN
    ),
    "prompts/list": Topic(
        "server/prompts#listing-prompts", "The client asks for the prompts.", "The server lists {prompts:count}."
    ),
    "prompts/get": Topic(
        "server/prompts#getting-a-prompt", "The client asks for the prompt {name}.", "The prompt has {messages:count}."
    ),
    "completion/complete": Topic(
        "server/utilities/completion",
        "The client asks how the argument {argument.name} could go on.",
        "The server suggests {completion.values:count}.",
    ),
    "logging/setLevel": _legacy("server/utilities/logging", "The client asks for log messages from {level} up."),
    "elicitation/create": Topic(
        "client/elicitation",
        'The server sends a request of its own, a question for the user: "{message}"',
        "The user accepts.",
        since="2025-06-18",
    ),
    "notifications/elicitation/complete": _legacy(
        "client/elicitation", "The user has finished at the URL that the server gave.", since=LAST_LEGACY
    ),
    "sampling/createMessage": Topic(
        "client/sampling", "The server asks for a completion from the client's model.", "The model {model} answers."
    ),
    "roots/list": Topic(
        "client/roots", "The server asks which folders it may work in.", "The client names {roots:count}."
    ),
    "notifications/roots/list_changed": _legacy("client/roots", "The client's roots have changed."),
    "notifications/progress": Topic(
        "basic/patterns/progress",
        "The request that carried the token {progressToken:id} has got as far as {progress:number}.",
        legacy_page="basic/utilities/progress",
    ),
    "notifications/cancelled": Topic(
        "basic/patterns/cancellation",
        "Request {requestId:id} is withdrawn, and should get no reply.",
        legacy_page="basic/utilities/cancellation",
    ),
    "notifications/message": Topic("server/utilities/logging", "The server logs a message at level {level}."),
    "notifications/resources/updated": Topic(
        "server/resources#subscriptions", "{uri} has changed. The client must read it to learn how."
    ),
    **{
        f"notifications/{kind}/list_changed": Topic(
            f"server/{kind}#list-changed-notification", f"The server's {kind} have changed; any list of them is stale."
        )
        for kind in ("tools", "resources", "prompts")
    },
    "tasks/get": _task("getting-tasks", "How is the task {taskId} getting on?"),
    "tasks/cancel": _task(
        "cancelling-tasks",
        "The task {taskId} is asked to stop.",
        "The server has heard, which is no promise that the task stops.",
    ),
    "tasks/update": _task(
        "",
        "The client answers the questions of the task {taskId}: {inputResponses:keys}.",
        "The server has the answers.",
    ),
    "notifications/tasks": _task("", ""),
    "notifications/tasks/status": _legacy("basic/utilities/tasks#task-status-notification", "", since=LAST_LEGACY),
    "tasks/result": _legacy(
        "basic/utilities/tasks#retrieving-task-results",
        "What came of the task {taskId}? The reply is held back until the task ends.",
        "This is the result of the request that started the task.",
        since=LAST_LEGACY,
    ),
    "tasks/list": _legacy(
        "basic/utilities/tasks#listing-tasks",
        "Which tasks are there?",
        "The list has {tasks:count}.",
        since=LAST_LEGACY,
    ),
}
UNKNOWN = Topic(
    "basic", "This method is not in the specification; it may belong to an extension.", "The request gets a result."
)
MESSAGES = Topic("basic#messages", since="2025-03-26")
NEXT_PAGE = Topic("server/utilities/pagination", "The client hands the cursor back, to get the next page.")
INPUT_REQUIRED = Topic(
    "basic/patterns/mrtr",
    "The client repeats the request, with its answers and any state that the server gave it.",
    "Not a result yet: the client is to ask again, with any input that the server wants.",
    since=MODERN,
)
TOOL_ERROR = Topic("server/tools#error-handling", reply="The tool failed. Its text is for a model to read")
NEW_TASK = _task(
    "creating-tasks",
    "It asks for a task, so as to fetch the result later.",
    "Not a result yet, but a handle to poll with tasks/get.",
)

TASK_STATUSES = {
    "working": "is still working",
    "input_required": "is waiting for input",
    "completed": "has ended",
    "failed": "has failed",
    "cancelled": "was cancelled",
}
ACTIONS = {"decline": "The user declines to answer.", "cancel": "The user dismisses the question without choosing."}
ERRORS = {
    -32700: "what it got was not JSON",
    -32600: "the request is not valid here",
    -32601: "it has no such method",
    -32602: "the params are wrong, or name something that does not exist",
    -32603: "it failed inside",
    -32020: "the HTTP headers disagree with the body",
    -32021: "it needs a capability that the client did not declare",
    -32022: "it does not speak that revision",
    -32042: "the user must first visit a URL",
}


@lru_cache(maxsize=1000)
def link(topic: Topic, revision: str | None) -> str:
    """The topic's page in that revision, or in the nearest one that has it."""
    revision = min(max(revision if revision and revision in REVISIONS else MODERN, topic.since), topic.until)
    page = topic.legacy_page if topic.legacy_page and revision < MODERN else topic.page
    return _SITE + (page if page.startswith("/") else f"/specification/{revision}/{page}")


def member(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def brief(value: Any) -> str:
    """Any value, short enough to stand in a sentence."""
    text = value if isinstance(value, str) else json.dumps(value)
    return text if len(text) <= 120 else text[:117] + "..."


def quoted(text: Any) -> str:
    """The end of a sentence, which quotes `text` if there is any."""
    if not text or not isinstance(text, str):
        return "."
    text = brief(text.strip())
    return f': "{text}"' + ("" if text.endswith((".", "!", "?")) else ".")


def fill(template: str, body: Any) -> str:
    sentence, fields = _parsed(template)
    for name, path, reader, literal in fields:
        value = member(body, *path)
        kind, types, read = _READERS[reader]
        if type(value) not in types:
            raise Malformed(f"`{name}` is missing" if value is None else f"`{name}` is not {kind}")
        sentence += brief(read(value, name)) + literal
    return sentence


@cache
def _parsed(template: str) -> tuple[str, list[tuple[str, list[str], str, str]]]:
    """The text before the first field, and each field's name, path and reader with the text after it."""
    start, *rest = re.split(r"{([\w.]+):?(\w*)}", template)
    return start, [(name, name.split("."), how, text) for name, how, text in zip(rest[::3], rest[1::3], rest[2::3])]


def _count(items: list[Any], name: str) -> str:
    noun = re.sub("(?=[A-Z])", " ", name.rpartition(".")[2]).lower()
    return f"{len(items)} {noun[:-1] if len(items) == 1 else noun}"


def _listed(items: Any, name: str) -> str:
    return ", ".join(map(brief, items)) or "nothing"


def _blocks(blocks: list[Any], name: str) -> str:
    for block in blocks:
        if not isinstance(member(block, "type"), str):
            raise Malformed(f"a block of `{name}` has no `type`")
        if block["type"] == "text" and not isinstance(block.get("text"), str):
            raise Malformed("a text block has no string in `text`")
    return _listed((block["type"] for block in blocks), name)


# What a member must be, in words and in types, and how it reads.
_READERS: dict[str, tuple[str, tuple[type, ...], Callable[[Any, str], Any]]] = {
    "": ("a string", (str,), lambda value, name: value),
    "id": ("a string or a number", (str, int, float), lambda value, name: value),
    "number": ("a number", (int, float), lambda value, name: value),
    "count": ("a list", (list,), _count),
    "parts": ("a list", (list,), lambda items, name: "the resource in " + _count(items, "parts")),
    "list": ("a list", (list,), _listed),
    "keys": ("an object", (dict,), _listed),
    "blocks": ("a list", (list,), _blocks),
}
