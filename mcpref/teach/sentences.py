"""What each message means, in a sentence, and where the specification says so.

A sentence is a template over the message's params or result: ``{a.b}`` is a member, ``{a#}`` counts a list.
A recording may hold anything, so a member that is missing reads as "?".
"""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from ..wire.revisions import REVISIONS

MODERN = "2026-07-28"


class Topic(NamedTuple):
    page: str  # as the last revision that has the method names it
    says: str
    reply: str = "Done."
    since: str = "2024-11-05"
    until: str = "9999"


def _legacy(page: str, says: str, reply: str = "Done.", since: str = "2024-11-05") -> Topic:
    return Topic(page, says, reply, since, until="2025-11-25")


TOPICS = {
    "server/discover": Topic(
        "server/discover",
        "The client asks what the server speaks and offers. Only a modern server knows this method.",
        "The server speaks {supportedVersions} and offers {capabilities}. No handshake follows.",
        since=MODERN,
    ),
    "initialize": _legacy(
        "basic/lifecycle#initialization",
        "The client ({clientInfo.name}) opens a session and proposes revision {protocolVersion}.",
        "The server ({serverInfo.name}) settles on {protocolVersion} and offers {capabilities}.",
    ),
    "notifications/initialized": _legacy("basic/lifecycle#initialization", "The client accepts; the session is open."),
    "ping": _legacy("basic/utilities/ping", "Is the other side still there?", "It is."),
    "tools/list": Topic("server/tools#listing-tools", "The client asks for the tools.", "The server lists {tools#}."),
    "tools/call": Topic(
        "server/tools#calling-tools", "The client calls the tool {name}.", "The tool returns {content}."
    ),
    "resources/list": Topic(
        "server/resources#listing-resources", "The client asks for the resources.", "The server lists {resources#}."
    ),
    "resources/templates/list": Topic(
        "server/resources#resource-templates",
        "The client asks for the patterns of URI that it may fill in and read.",
        "The server lists {resourceTemplates#}.",
    ),
    "resources/read": Topic(
        "server/resources#reading-resources", "The client reads {uri}.", "The server returns the resource's contents."
    ),
    "resources/subscribe": _legacy(
        "server/resources#subscriptions", "The client asks to be told when {uri} changes.", "The session is subscribed."
    ),
    "resources/unsubscribe": _legacy("server/resources#subscriptions", "The client stops following {uri}."),
    "subscriptions/listen": Topic(
        "basic/patterns/subscriptions#opening-a-stream",
        "The client sends a request that stays open, to carry notifications: {notifications}.",
        "The server ends the subscription.",
        since=MODERN,
    ),
    "notifications/subscriptions/acknowledged": Topic(
        "basic/patterns/subscriptions#acknowledgment", "The server agrees to send: {notifications}.", since=MODERN
    ),
    "prompts/list": Topic(
        "server/prompts#listing-prompts", "The client asks for the prompts.", "The server lists {prompts#}."
    ),
    "prompts/get": Topic(
        "server/prompts#getting-a-prompt", "The client asks for the prompt {name}.", "The prompt has {messages#}."
    ),
    "completion/complete": Topic(
        "server/utilities/completion",
        "The client asks how the argument {argument.name} could go on.",
        "The server suggests {completion.values#}.",
    ),
    "logging/setLevel": _legacy("server/utilities/logging", "The client asks for log messages from {level} up."),
    "elicitation/create": Topic(
        "client/elicitation",
        "The server sends a request of its own: a question for the user.",
        "The user's answer is: {action}.",
        since="2025-06-18",
    ),
    "notifications/elicitation/complete": _legacy(
        "client/elicitation", "The user has finished at the URL that the server gave.", since="2025-11-25"
    ),
    "sampling/createMessage": Topic(
        "client/sampling", "The server asks for a completion from the client's model.", "The model {model} answers."
    ),
    "roots/list": Topic("client/roots", "The server asks which folders it may work in.", "The client names {roots#}."),
    "notifications/roots/list_changed": _legacy("client/roots", "The client's roots have changed."),
    "notifications/progress": Topic(
        "basic/patterns/progress", "The request that carried the token {progressToken} has got as far as {progress}."
    ),
    "notifications/cancelled": Topic(
        "basic/patterns/cancellation", "Request {requestId} is withdrawn, and should get no reply."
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
    **{
        method: _legacy("basic/utilities/tasks", says, since="2025-11-25")
        for method, says in {
            "tasks/get": "How is the task {taskId} getting on?",
            "tasks/result": "The result of the task {taskId} is awaited.",
            "tasks/list": "Which tasks are there?",
            "tasks/cancel": "The task {taskId} is to stop.",
            "notifications/tasks/status": "The task {taskId} is now {status}.",
        }.items()
    },
}
UNKNOWN = Topic("basic", "This method is not in the specification; it may belong to an extension.", "It succeeded.")
INPUT_REQUIRED = Topic(
    "basic/patterns/mrtr", "", "Not a result yet: the server needs input, and the client is to ask again.", since=MODERN
)
TOOL_ERROR = Topic(
    "server/tools#error-handling", "", "The request succeeded, but the tool failed. The text is for a model to read."
)

ERRORS = {
    -32700: "what it got was not JSON",
    -32600: "the request is not valid here",
    -32601: "it has no such method",
    -32602: "the params are wrong, or name something that does not exist",
    -32603: "it failed inside",
    -32002: "there is no such resource",
    -32020: "the HTTP headers disagree with the body",
    -32021: "it needs a capability that the client did not declare",
    -32022: "it does not speak that revision",
    -32042: "the user must first visit a URL",
}


# HTTP is explained by what a record shows, since the same request means the same in every revision that has it.
POST = "Each message from the client is the body of a POST of its own."
REQUEST_HEADERS = {
    "last-event-id": "The client resumes a broken stream, after the last event that it saw.",
    "mcp-method": "Headers repeat the method, and any name, so that a gateway need not read the body.",
    "mcp-session-id": "Every later request names the session.",
}
GET = "The client opens a stream, on which the server can speak at any time."
DELETE = "The client ends the session."
NEW_SESSION = "The server starts a session, and gives it an id."
JSON_REPLY = "The reply is the body, as plain JSON."
STREAM = "The body is a stream of events, which can carry many messages."
STATUSES = {
    202: "Accepted. This response carries no message.",
    400: "The server rejects the request; the body may say why.",
    401: "The server wants credentials. WWW-Authenticate says where to get them.",
    403: "These credentials, or this Origin, are not allowed.",
    404: "The server does not know this URL, session or method.",
    405: "The server does not take this HTTP method here. For GET and DELETE it need not.",
    429: "The server asks the client to slow down.",
}
ENDPOINT = "The first event says where to POST. Every reply will come on this stream."
EVENT_ID = "With an event's id, the client could resume the stream if it broke."


def link(topic: Topic, revision: str | None) -> str:
    """The topic's page in that revision, or in the nearest one that has it."""
    revision = min(max(revision if revision and revision in REVISIONS else MODERN, topic.since), topic.until)
    page = topic.page if revision >= MODERN else topic.page.replace("basic/patterns/", "basic/utilities/")
    return f"https://modelcontextprotocol.io/specification/{revision}/{page}"


def fill(template: str, body: Any) -> str:
    def member(match: re.Match[str]) -> str:
        value = body
        for key in match[1].split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if match[2]:
            count = len(value) if isinstance(value, list) else 0
            noun = re.sub("(?=[A-Z])", " ", key).lower()
            return f"{count} {noun[:-1] if count == 1 else noun}"
        text = _words(value)
        return text if len(text) <= 120 else text[:117] + "..."

    return re.sub(r"{([\w.]+)(#?)}", member, template)


def _words(value: Any) -> str:
    """A list reads as its items, content blocks as their types, and an object as its keys."""
    if isinstance(value, (list, dict)):
        items = [item.get("type") if isinstance(item, dict) else item for item in value]
        return ", ".join(item if isinstance(item, str) else "?" for item in items) or "nothing"
    return value if isinstance(value, str) else "?" if value is None else json.dumps(value)
