"""Running a lesson of the tour. Nothing is canned: the real client talks to the mock, and its trace is kept.

- A lesson runs once in each of its scenes, with a new mock and a new client.
- A lesson uses nothing of the user's: no config file, no token store and no browser.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from http.client import HTTPConnection
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ..auth import MemoryStore, OAuth
from ..client.client import Client
from ..mock import AuthorizationServer, MockServer
from ..protocol.handlers import Handler
from ..trace import Record
from ..wire.revisions import CLIENT_CAPABILITIES, CLIENT_INFO, LEGACY, MODERN, PROTOCOL_VERSION, SERVER_INFO
from .explain import Step

_MOST_RUNS = 5  # Of one scene, in search of a typical one.


class Scene(NamedTuple):
    label: str
    revision: str
    transport: str = "stdio"


class Setup(NamedTuple):
    """What a lesson's code works with."""

    client: Client
    note: Callable[[str], None]  # Adds a line about something that no message shows.
    authorization_server: AuthorizationServer  # It guards the mock only in a lesson with `oauth`.


ERAS = (Scene("legacy", LEGACY[-1]), Scene("modern", MODERN[-1]))
Act = Callable[[Setup], None]
RECURRING = ("icons", PROTOCOL_VERSION, CLIENT_INFO, CLIENT_CAPABILITIES, SERVER_INFO)


class Lesson(NamedTuple):
    name: str
    title: str
    text: str
    sources: tuple[str, ...]  # relative to the package
    act: Act
    command: str  # one for the learner to try next
    hint: str = ""  # what to expect of that command
    scenes: tuple[Scene, ...] = ERAS
    probes: bool = False  # whether the client has to find the era for itself
    whole: bool = False  # whether connecting and closing are shown too
    bodies: bool = True  # whether the messages are shown, or only named
    folds: tuple[str, ...] = RECURRING  # the members of messages that are shown as "..."
    lists_first: bool = True  # whether the tools are listed out of sight, as `call_tool` needs
    # Timing can change the order of messages. Such a run is true, but it is not the lesson, so it is repeated.
    is_typical: Callable[[list[Record]], bool] | None = None
    page_size: int = 100
    tasks: bool = False
    oauth: bool = False
    on_elicit: Handler = None


def perform(lesson: Lesson, trace: Callable[[Record], None] | None = None) -> list[Record]:
    """Run a lesson in each of its scenes. A record's server is its scene's label. `trace` sees every record."""
    records: list[Record] = []
    for scene in lesson.scenes:
        for _ in range(_MOST_RUNS):
            run = list(_without_noise(_perform(lesson, scene, trace)))
            if lesson.is_typical is None or lesson.is_typical(run):
                break
        records += run  # pyright: ignore[reportPossiblyUnboundVariable]
    return records


def exchanges(steps: Sequence[Step]) -> list[list[Step]]:
    """One scene's steps in groups. A group begins when the client has heard the server, and starts something new."""
    groups: list[list[Step]] = [[]]
    for step in steps:
        starts_something = step.direction == "send" and step.kind not in ("result", "error")
        if starts_something and any(earlier.direction == "receive" for earlier in groups[-1]):
            groups.append([])
        groups[-1].append(step)
    return groups


def _without_noise(records: list[Record]) -> Iterator[Record]:
    """Leave out the ends of streams and processes, which matter only in a failure, and OAuth metadata read again."""
    first_reading: dict[str, Any] = {}  # The exchange in which each URL was first read.
    repeats = set()
    for record in records:
        reads_metadata = record.get("oauth") and record.get("method") == "GET"
        if reads_metadata and first_reading.setdefault(record["url"], record["exchange"]) != record["exchange"]:
            repeats.add(record["exchange"])
        if record["kind"] != "end" and record.get("exchange") not in repeats:
            yield record


def _perform(lesson: Lesson, scene: Scene, trace: Callable[[Record], None] | None) -> list[Record]:
    records: list[Record] = []

    def keep(record: Record) -> None:
        records.append(record)
        if trace:
            trace(record)

    def note(text: str) -> None:
        keep({"time": time.time(), "server": scene.label, "kind": "note", "text": text})

    authorization_server = AuthorizationServer()
    options: dict[str, Any] = {"name": scene.label, "trace": keep, "on_elicit": lesson.on_elicit}
    if not lesson.probes:
        options.update(transport=scene.transport, protocol_version=scene.revision)
    with MockServer(
        transport=scene.transport,
        revision=scene.revision,
        page_size=lesson.page_size,
        tasks=lesson.tasks,
        oauth=lesson.oauth and authorization_server,
        record=False,
    ) as mock:
        if lesson.oauth:
            options["auth"] = OAuth(str(mock.target), store=MemoryStore(), on_authorize=_visit)
        with Client(mock.target, **options) as client:
            if lesson.lists_first:
                client.list_tools()
            if not lesson.whole:
                records.clear()
            lesson.act(Setup(client, note, authorization_server))
            shown = list(records)
    return records if lesson.whole else shown


def _visit(url: str) -> str:
    """Play the user's browser: ask for the mock's consent page, and return the address to which it redirects."""
    parts = urlsplit(url)
    with closing(HTTPConnection(parts.netloc, timeout=30)) as browser:
        browser.request("GET", f"{parts.path}?{parts.query}")
        return browser.getresponse().getheader("Location", "")
