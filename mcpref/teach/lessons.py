"""The lessons of the tour, in their order. `tour.py` runs them.

- A lesson's code is the same in both eras. Only the messages differ, which is the point.
- People refer to a lesson by its name or its number, so a new one goes at the end.
- Each `command` must work as it is printed, in an empty directory.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..errors import RemoteError, ToolError
from ..protocol.callbacks import Progress
from ..trace import Record
from ..wire.revisions import CLIENT_INFO, LEGACY, MODERN, PROTOCOL_VERSION, SERVER_INFO
from . import tool_loop
from .tour import RECURRING, Act, Lesson, Scene, Setup

LESSONS: dict[str, Lesson] = {}


def _lesson(name: str, title: str, text: str, *sources: str, **options: Any) -> Callable[[Act], None]:
    def add(act: Act) -> None:
        LESSONS[name] = Lesson(name, title, " ".join(text.split()), sources, act, **options)

    return add


def _probe_was_answered_first(records: list[Record]) -> bool:
    """If the mock starts late, the client sends `initialize` while its probe is still open."""
    return records[1].get("direction") == "receive"


@_lesson(
    "opening",
    "Opening",
    """MCP is JSON-RPC 2.0 between a client and a server. In the legacy era (2024-11-05 to 2025-11-25) a handshake
    settles the revision and the capabilities once, for a session. In the modern era (2026-07-28) there is no session:
    every request carries them in _meta. A client that speaks both asks server/discover first, and takes silence, or a
    refusal that is not in modern terms, to mean a legacy server. Later lessons skip this part, and write ... for
    icons and the recurring part of _meta.""",
    "protocol/negotiate.py",
    "protocol/legacy.py",
    "protocol/modern.py",
    command="mcpref info demo --revision 2024-11-05 --trace",
    probes=True,
    folds=("icons",),
    lists_first=False,
    whole=True,
    is_typical=_probe_was_answered_first,
)
def _opening(setup: Setup) -> None:
    """Connecting is the whole lesson."""


@_lesson(
    "listing",
    "Listing and paging",
    """A server offers tools, resources and prompts, and all are listed alike. A page may end with nextCursor. The
    client hands that back unread, until a page comes without one. A modern result also says how long it is fresh.""",
    "client/paging.py",
    "wire/listings.py",
    command="mcpref tools --trace -- mcpref mock --page-size 5",
    lists_first=False,
    page_size=2,
)
def _listing(setup: Setup) -> None:
    setup.client.list_prompts()


@_lesson(
    "calling",
    "Calling, and each shape of content",
    """A tool's definition has an inputSchema for its arguments. If it has an outputSchema too, its result adds
    structuredContent. Every result is a list of content blocks, in order: text, an image, audio, a link to a resource,
    or a resource itself, as text or as a blob. Binary data is base64.""",
    "client/tools.py",
    "wire/content.py",
    command="mcpref call demo show kind=image --format json",
    lists_first=False,
    page_size=2,
)
def _calling(setup: Setup) -> None:
    setup.client.request("tools/list")  # one page is enough to see a definition; `call_tool` would fetch them all
    setup.client.request("tools/call", {"name": "add", "arguments": {"a": 2, "b": 3}})
    setup.client.request("tools/call", {"name": "show", "arguments": {"kind": "all"}})


@_lesson(
    "errors",
    "The two kinds of error",
    """A tool that runs and fails gives an ordinary result with isError, so that a model can read it and try something
    else; mcpref raises ToolError. A request that cannot be served at all gets a JSON-RPC error in place of a result;
    mcpref raises RemoteError.""",
    "wire/jsonrpc.py",
    "errors.py",
    command="mcpref send demo no/such/method",
    hint="It fails on purpose, with a JSON-RPC error. This gives the other kind:\n  mcpref call demo fail",
)
def _errors(setup: Setup) -> None:
    with suppress(ToolError):
        setup.client.call_tool("fail")
    with suppress(RemoteError):
        setup.client.request("tools/call", {"name": "missing"})


class _Enough(Exception):
    pass


@_lesson(
    "progress",
    "Progress and cancellation",
    """A request that carries a progressToken may get notifications that quote it. A client that stops waiting says so
    with notifications/cancelled, and no reply follows. Only modern HTTP differs: there the client hangs up instead.""",
    "protocol/connection.py",
    command="mcpref call demo work steps=10 seconds=1 --trace",
    hint="On a terminal, the call asks for progress. Press Ctrl-C to see it cancelled.",
)
def _progress(setup: Setup) -> None:
    def give_up(progress: Progress) -> None:
        raise _Enough

    setup.client.call_tool("work", {"steps": 2}, on_progress=lambda progress: None)
    with suppress(_Enough):
        setup.client.call_tool("wait", on_progress=give_up)


def _answer(params: dict[str, Any]) -> dict[str, Any]:
    return {"action": "accept", "content": {"name": "world", "shout": True}}


@_lesson(
    "elicitation",
    "When the server needs input",
    """A legacy server sends a request of its own, while the client's call stays open. A modern server never sends
    requests: it ends the call with input_required, and the client calls again with the answers. Sampling and roots,
    which 2026-07-28 deprecates, travel in the same two ways.""",
    "protocol/handlers.py",
    "protocol/modern.py",
    command="mcpref call demo ask",
    hint="You answer the question, so it needs a terminal.",
    on_elicit=_answer,
)
def _elicitation(setup: Setup) -> None:
    setup.client.call_tool("ask")


@_lesson(
    "subscriptions",
    "Following changes",
    """A legacy subscription is state in the session, which one request adds and another removes. A modern one is itself
    a request, which stays open until it is cancelled. Either way a notification says only that something changed.""",
    "protocol/legacy.py",
    "protocol/modern.py",
    command=r"printf 'watch mock://counter\ncall count\n' | mcpref shell demo --trace",
    hint="One connection subscribes to the counter, and then changes it.",
)
def _subscriptions(setup: Setup) -> None:
    setup.client.subscribe("mock://counter")
    setup.client.call_tool("count")
    setup.client.unsubscribe("mock://counter")


@_lesson(
    "transports",
    "The three transports",
    """On stdio each message is a line on a child process's pipes. On Streamable HTTP each is a POST, answered with JSON
    or an event stream. The legacy era adds a session id, a closing DELETE and, if there is something to listen for, a
    GET stream. The modern era repeats the method and the name in headers, for gateways. On the old HTTP+SSE transport,
    which has no modern form, one GET stream carries every reply, and its first event says where to POST.""",
    "transports/stdio.py",
    "transports/http.py",
    "transports/http_session.py",
    "transports/http_sse.py",
    scenes=(
        Scene("legacy stdio", LEGACY[-1]),
        Scene("modern stdio", MODERN[-1]),
        Scene("legacy Streamable HTTP", LEGACY[-1], "streamable_http"),
        Scene("modern Streamable HTTP", MODERN[-1], "streamable_http"),
        Scene("legacy HTTP+SSE", LEGACY[0], "sse"),
    ),
    command="mcpref call demo echo text=hi --transport sse --trace",
    whole=True,
    bodies=False,
    lists_first=False,
)
def _transports(setup: Setup) -> None:
    setup.client.request("tools/call", {"name": "work", "arguments": {"steps": 1}}, on_progress=lambda progress: None)


@_lesson(
    "host",
    "The host and the model's tool loop",
    """A model never speaks MCP. The host, which is the application that the user runs, lists a server's tools and
    describes them to the model. When the model asks for one, the host calls it and hands back the result, until the
    model answers in words. A real host also lets the user refuse a call. There is no real model here: a short script
    plays its part, and makes one mistake on purpose. The lines marked * happen inside the host, unseen by the
    server.""",
    "teach/tool_loop.py",
    "hub/export.py",
    command="mcpref tools demo --format openai",
    hint="This prints the tools as a host gives them to a model.",
    lists_first=False,
    folds=(*RECURRING, "tools"),
)
def _host(setup: Setup) -> None:
    tool_loop.converse(setup.client, tool_loop.scripted_model, "What is two plus three?", setup.note)


@_lesson(
    "resources",
    "Resources and prompts",
    """The model chooses a tool, the host chooses a resource, and the user chooses a prompt. A resource is data with a
    URI, which the client reads. A template describes many URIs at once, and the client fills it in. A prompt is a list
    of messages for the model, which the server builds from the user's arguments. While the user types one, the server
    can suggest values.""",
    "client/client.py",
    "wire/content.py",
    command="mcpref prompt demo review code='x = 1' --trace",
    lists_first=False,
)
def _resources(setup: Setup) -> None:
    setup.client.list_resources()
    setup.client.read_resource("mock://readme")
    setup.client.list_resource_templates()
    setup.client.read_resource("mock://colours/red")
    setup.client.complete("language", "py", prompt="review")
    setup.client.get_prompt("review", {"code": "x = 1", "language": "python"})


def _polled_once_too_early(records: list[Record]) -> bool:
    """On a busy machine the task may end before the first poll, or during either."""
    messages = [record["message"] for record in records if record["kind"] == "message"]
    after_polls = [after for poll, after in zip(messages, messages[1:]) if poll.get("method") == "tasks/get"]
    return [message.get("result", {}).get("status") for message in after_polls] == ["working", "completed"]


@_lesson(
    "tasks",
    "Tasks",
    """For slow work, a server can answer a call at once with a task's id. The client polls with tasks/get, and need not
    keep a request open. In 2025-11-25 the client asks for a task in the call's params, and fetches the outcome with
    tasks/result. In 2026-07-28 tasks are an extension: the client declares it, the server decides, and the last poll
    holds the result. In both, tasks/cancel asks the server to stop.""",
    "protocol/tasks.py",
    "client/tasks.py",
    command="mcpref call report seconds=1 poll_ms=400 --trace -- mcpref mock --tasks",
    tasks=True,
    folds=(PROTOCOL_VERSION, CLIENT_INFO, SERVER_INFO, "createdAt", "lastUpdatedAt"),  # The capabilities matter here.
    is_typical=_polled_once_too_early,
)
def _tasks(setup: Setup) -> None:
    task = setup.client.start_task("report", {"seconds": 0.2, "poll_ms": 400})
    task.status()
    task.result()


@_lesson(
    "oauth",
    "OAuth step by step",
    """An HTTP server may demand an access token. Its 401 leads the client to an authorization server, where the client
    registers, the user consents, and a code is exchanged for tokens. This happens outside JSON-RPC and alike in both
    eras, so only one is shown. Here the mock is the authorization server too, and consents without asking. No browser
    opens, the tokens stay in memory, and secrets are shown as ***.""",
    "auth/oauth.py",
    "auth/discovery.py",
    "auth/registration.py",
    "auth/consent.py",
    "auth/token_endpoint.py",
    command="mcpref mock --transport streamable_http --oauth",
    hint="It prints a URL, and serves until Ctrl-C. In another terminal, log in with your browser:\n"
    "  mcpref login URL\n  mcpref tools URL\n  mcpref logout URL",
    scenes=(Scene("modern", MODERN[-1], "streamable_http"),),
    oauth=True,
    whole=True,
    bodies=False,
    lists_first=False,
)
def _oauth(setup: Setup) -> None:
    """Connecting has already logged in."""
    setup.authorization_server.expire_tokens()
    setup.note("the lesson makes the access token expire, as it would after an hour")
    setup.note("the client will read both metadata documents again, which is not shown")
    setup.client.request("tools/call", {"name": "echo", "arguments": {"text": "hi"}})
