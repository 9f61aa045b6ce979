"""The lessons of the tour. Nothing is canned: each runs the real client against the mock, and keeps the trace.

A lesson's code is the same in both eras. Only the wire differs, which is the point.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from ..client.client import Client
from ..errors import RemoteError, ToolError
from ..mock import MockServer
from ..protocol.callbacks import Progress
from ..protocol.handlers import Handler
from ..trace import Record
from ..wire.revisions import LEGACY, MODERN


class Scene(NamedTuple):
    label: str
    revision: str
    transport: str = "stdio"


ERAS = (Scene("legacy", LEGACY[-1]), Scene("modern", MODERN[-1]))
Act = Callable[[Client], None]


class Lesson(NamedTuple):
    name: str
    title: str
    text: str
    sources: tuple[str, ...]  # relative to the package
    act: Act
    command: str  # one for the learner to try next
    scenes: tuple[Scene, ...] = ERAS
    probes: bool = False  # whether the client has to find the era for itself
    whole: bool = False  # whether the opening and the closing are shown too
    bodies: bool = True  # whether the messages are shown, or only named
    lists_first: bool = True  # whether the tools are listed out of sight, as `call_tool` needs
    page_size: int = 100
    on_elicit: Handler = None


LESSONS: dict[str, Lesson] = {}


def _lesson(name: str, title: str, text: str, *sources: str, **options: Any) -> Callable[[Act], None]:
    def add(act: Act) -> None:
        LESSONS[name] = Lesson(name, title, " ".join(text.split()), sources, act, **options)

    return add


def perform(lesson: Lesson, trace: Callable[[Record], None] | None = None) -> list[Record]:
    """Run a lesson in each of its scenes. A record's server is its scene's label. `trace` sees every record."""
    records: list[Record] = []
    for scene in lesson.scenes:
        for _ in range(5):
            take = _perform(lesson, scene, trace)
            # On a busy machine the mock starts late, and the client greets it twice. True, but not this lesson.
            if not lesson.probes or take[1].get("direction") == "receive":
                break
        records += take
    return records


def _perform(lesson: Lesson, scene: Scene, trace: Callable[[Record], None] | None) -> list[Record]:
    records: list[Record] = []

    def keep(record: Record) -> None:
        records.append(record)
        if trace:
            trace(record)

    known: dict[str, Any] = {} if lesson.probes else {"transport": scene.transport, "protocol_version": scene.revision}
    mock = MockServer(transport=scene.transport, revision=scene.revision, page_size=lesson.page_size, record=False)
    with mock, Client(mock.target, name=scene.label, trace=keep, on_elicit=lesson.on_elicit, **known) as client:
        if lesson.lists_first:
            client.list_tools()
        if not lesson.whole:
            records.clear()
        lesson.act(client)
        shown = list(records)
    return records if lesson.whole else shown


@_lesson(
    "opening",
    "Opening",
    """MCP is JSON-RPC 2.0 between a client and a server. In the legacy era (2024-11-05 to 2025-11-25) a handshake
    settles the revision and the capabilities once, for a session. In the modern era (2026-07-28) there is no session:
    every request carries them in _meta. A client that speaks both asks server/discover first, and takes silence, or a
    refusal that is not in modern terms, to mean a legacy server. Later lessons skip the opening, and write ... for
    icons and the recurring part of _meta.""",
    "protocol/negotiate.py",
    "protocol/legacy.py",
    "protocol/modern.py",
    command="mcpref info demo --revision 2024-11-05 --trace",
    probes=True,
    lists_first=False,
    whole=True,
)
def _opening(client: Client) -> None:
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
def _listing(client: Client) -> None:
    client.list_prompts()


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
def _calling(client: Client) -> None:
    client.request("tools/list")  # one page is enough to see a definition; `call_tool` would fetch them all
    client.request("tools/call", {"name": "add", "arguments": {"a": 2, "b": 3}})
    client.request("tools/call", {"name": "show", "arguments": {"kind": "all"}})


@_lesson(
    "errors",
    "The two kinds of error",
    """A tool that runs and fails gives an ordinary result with isError, so that a model can read it and try something
    else; mcpref raises ToolError. A request that cannot be served at all gets a JSON-RPC error in place of a result;
    mcpref raises RemoteError.""",
    "wire/jsonrpc.py",
    "errors.py",
    command="mcpref send demo no/such/method",
)
def _errors(client: Client) -> None:
    with suppress(ToolError):
        client.call_tool("fail")
    with suppress(RemoteError):
        client.request("tools/call", {"name": "missing"})


class _Enough(Exception):
    pass


@_lesson(
    "progress",
    "Progress and cancellation",
    """A request that carries a progressToken may get notifications that quote it. A client that stops waiting says so
    with notifications/cancelled, and no reply follows. Only modern HTTP differs: there the client hangs up instead.""",
    "protocol/connection.py",
    command="mcpref call demo work steps=20 --trace",
)
def _progress(client: Client) -> None:
    def give_up(progress: Progress) -> None:
        raise _Enough

    client.call_tool("work", {"steps": 2}, on_progress=lambda progress: None)
    with suppress(_Enough):
        client.call_tool("wait", on_progress=give_up)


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
    on_elicit=_answer,
)
def _elicitation(client: Client) -> None:
    client.call_tool("ask")


@_lesson(
    "subscriptions",
    "Following changes",
    """A legacy subscription is state in the session, which one request adds and another removes. A modern one is itself
    a request, which stays open until it is cancelled. Either way a notification says only that something changed.""",
    "protocol/legacy.py",
    "protocol/modern.py",
    command="mcpref watch demo mock://counter --trace",
)
def _subscriptions(client: Client) -> None:
    client.subscribe("mock://counter")
    client.call_tool("count")
    client.unsubscribe("mock://counter")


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
def _transports(client: Client) -> None:
    client.request("tools/call", {"name": "work", "arguments": {"steps": 1}}, on_progress=lambda progress: None)
